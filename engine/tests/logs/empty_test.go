package logs

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func TestAnEmptyReplyIsNotTakenForAGap(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 1, compact)
	source.Fill(t, topic, 10)
	proxy := source.Proxy(t)
	m := startMirror(t, proxy.Cluster, destination, topic)
	m.WaitCaughtUp(t, source, topic)
	var withheld atomic.Bool
	withheld.Store(true)
	proxy.RewriteReplies(func(_ kmsg.Request, response kmsg.Response) {
		if fetch, ok := response.(*kmsg.FetchResponse); ok && withheld.Load() {
			for _, topic := range fetch.Topics {
				for i := range topic.Partitions {
					topic.Partitions[i].RecordBatches = []byte{}
				}
			}
		}
	})

	source.Fill(t, topic, 100)

	p := m.WaitPartition(t, topic, 0, "moves or says why not", func(p api.PartitionStatus) bool { return p.DestinationOffset != 10 || p.State == api.StateFailed })
	destination.AssertEnds(t, topic, 10)
	requireEqual(t, "the cause", api.CauseSourceUnavailable, p.Cause)
	must.Mention(t, p.ErrorMessage, "no records", "offset 10")
	withheld.Store(false)
	m.WaitCaughtUp(t, source, topic)
}

func TestSlowTieredReadsAreWaitedFor(t *testing.T) {
	t.Parallel()
	// This release gives a remote read only as long as the fetch asks to wait.
	tiered := kafkatest.StartTiered(t, kafkatest.V3_7)
	t.Run("and a copy that is not tiered is named", func(t *testing.T) { tierACopy(t, tiered.Cluster) })
	testTieredReads(t, tiered, func(*testing.T) {})
}

// testTieredReads mirrors from and to a cluster whose records take over a second to read. hurry is called where the test waits for such reads.
func testTieredReads(t *testing.T, tiered *kafkatest.Tiered, hurry func(*testing.T)) {
	t.Helper()
	source, destination := sharedClusters(t)
	from, to := tiered.NewTopic(t, 1), source.NewTopic(t, 1)
	tiered.Fill(t, from, 100)
	source.Fill(t, to, 100)
	inbound := startMirror(t, source, tiered.Cluster, to)
	inbound.WaitCaughtUp(t, source, to)
	tiered.Offload(t, from)
	tiered.Offload(t, to)
	slowly := func(what string, step func()) {
		t.Log(what)
		// No wait of a fetch may end just as the delay does. Kafka 3.7 then interrupts the read in the segment's
		// cached transaction index, which closes that file, and fails every later read.
		tiered.DelayReads(t, 1350*time.Millisecond)
		hurry(t)
		step()
	}
	reaches := func(m *enginetest.Mirror, topic string) {
		p := m.WaitPartition(t, topic, 0, "is copied or fails", func(p api.PartitionStatus) bool {
			return p.State == api.StateMirroring && p.DestinationOffset == 100 || p.RetryAttempt == -1
		})
		requireEqual(t, "the partition's error", "", p.ErrorMessage)
	}

	var outbound *enginetest.Mirror
	slowly("the first copy", func() {
		outbound = startMirror(t, tiered.Cluster, destination, from)
		reaches(outbound, from)
	})
	for topic, m := range map[string]*enginetest.Mirror{from: outbound, to: inbound} {
		slowly("verify", func() { requireEqual(t, "the records that verify compared", 100, requireVerified(t, m)) })
		slowly("the tail check, a stop and adoption", func() {
			m.Engine.Terminate(t)
			m.Engine.Restart(t)
			reaches(m, topic)
			m.Run(t, api.CommandStop)
			m.Run(t, api.CommandStart)
			reaches(m, topic)
		})
	}
}
