package logs

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// awaitRetentionCheck returns once the cluster has applied retention to its logs.
func awaitRetentionCheck(t *testing.T, cluster *kafkatest.Cluster) {
	t.Helper()
	// The first topic may expire in a round that had already passed the others.
	for range 2 {
		canary := cluster.NewTopic(t, 1, "retention.ms=1")
		cluster.Fill(t, canary, 1)
		kafkatest.Eventually(t, "retention is checked", func() error {
			if cluster.StartOffsets(t, canary)[0] == 0 {
				return errors.New("an expired record is still there")
			}
			return nil
		})
	}
}

func TestPaddingEvictsNoRecord(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	const limit = "2000000"
	topic, group := source.NewTopic(t, 1, "retention.bytes="+limit, "segment.bytes=1048576"), kafkatest.Name("group")
	source.Fill(t, topic, 1000)
	// These take a few bytes each on the source, and 78 as padding.
	aborted := make([]*kgo.Record, 60_000)
	for i := range aborted {
		aborted[i] = &kgo.Record{Topic: topic}
	}
	transactor := source.Transactor(t)
	transactor.Produce(t, aborted)
	transactor.Abort(t)
	source.Fill(t, topic, 1)
	source.Commit(t, group, topic, 0, 500)

	m := startMirror(t, source, destination, topic)
	m.WaitCaughtUp(t, source, topic)
	awaitRetentionCheck(t, destination)
	requireEqual(t, "the records that verify compared", 1001, requireVerified(t, m))

	m.Run(t, api.CommandPromote)
	awaitRetentionCheck(t, destination)
	kafkatest.AssertMirrored(t, source, destination, topic)
	requireEqual(t, "the group's offset", 500, destination.Committed(t, group, topic, 0))
	must.Mention(t, m.WaitProblem(t, api.ProblemRetentionRaised, topic).Detail, limit, destination.TopicConfigs(t, topic)["retention.bytes"])
}

func TestASizeLimitIsFollowedAndGivenBack(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 1, "retention.bytes=1048576", "segment.bytes=1048576")
	m := startMirror(t, source, destination, topic)
	for range 8 {
		source.Fill(t, topic, 3000)
		end := source.EndOffsets(t, topic)[0]
		m.WaitPartition(t, topic, 0, "catches up", func(p api.PartitionStatus) bool { return p.DestinationOffset == end })
	}
	awaitRetentionCheck(t, source)

	kafkatest.Eventually(t, "the copy starts where the source does", func() error {
		if got, want := destination.StartOffsets(t, topic)[0], source.StartOffsets(t, topic)[0]; got != want || want == 0 {
			return fmt.Errorf("they start at %d and %d", got, want)
		}
		return nil
	})
	m.Run(t, api.CommandPromote)
	requireOwnConfigs(t, source, destination, topic)

	// The limit may now delete a segment that ends later than the source's first.
	destination.DeleteRecords(t, topic, 0, source.StartOffsets(t, topic)[0]+100)
	requireVerified(t, m)
	m.Run(t, api.CommandStart)
	m.Run(t, api.CommandPromote)
}

// requireDropped checks that the loss of the offsets below start reaches every decision.
func requireDropped(t *testing.T, m *enginetest.Mirror, topic string, start int64) {
	t.Helper()
	problem := m.WaitProblem(t, api.ProblemRecordsDropped, topic)
	requireEqual(t, "the offsets dropped", start, problem.Count)
	requireEqual(t, "whether the mirror is ready", false, m.Status(t).FailoverReady)
	p := verify(t, m).Partitions[0]
	if p.Difference == nil || p.Difference.Kind != api.DifferenceMissing || p.Difference.Offset != 0 {
		t.Errorf("verify says %+v, with difference %+v", p, p.Difference)
	}
	_, err := m.Engine.API(t).Run(t.Context(), m.Name, api.CommandPromote, api.CommandRequest{}, api.Options{})
	must.Mention(t, fmt.Sprint(err), problem.Detail)
}

func TestRecordsDeletedWhileTheEngineIsDownAreMissed(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 1)
	source.Fill(t, topic, 100)
	m := startMirror(t, source, destination, topic)
	m.WaitCaughtUp(t, source, topic)
	m.Engine.Terminate(t)
	destination.DeleteRecords(t, topic, 0, 40)
	m.Engine.Restart(t)

	requireDropped(t, m, topic, 40)

	m.Rebuild(t)
	m.WaitNoProblem(t, api.ProblemRecordsDropped, topic)
	m.WaitCaughtUp(t, source, topic)
}

func TestAnAdoptedTopicThatStartsLateIsMissingRecords(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 1)
	source.Fill(t, topic, 100)
	first := startMirror(t, source, destination, topic)
	first.WaitCaughtUp(t, source, topic)
	first.Delete(t, api.Options{})
	destination.DeleteRecords(t, topic, 0, 40)

	m := first.Engine.CreateMirror(t, enginetest.Spec(source), topic)
	requireDropped(t, m, topic, 40)

	m.Engine.CLI(t, "acknowledge", "--mirror", m.Name, "--yes")
	m.WaitNoProblem(t, api.ProblemRecordsDropped, topic)
	requireEqual(t, "the records that verify compared", 60, requireVerified(t, m))
	m.Run(t, api.CommandPromote)
}

func TestAPromotionLooksAtTheLogStartsItself(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 1)
	source.Fill(t, topic, 100)
	m := startUnrefreshedMirror(t, source, destination, topic)
	m.WaitCaughtUp(t, source, topic)
	destination.DeleteRecords(t, topic, 0, 40)

	_, err := m.Engine.API(t).Run(t.Context(), m.Name, api.CommandPromote, api.CommandRequest{}, api.Options{})

	must.Mention(t, fmt.Sprint(err), "offsets 0 to 39 of "+topic)
	requireEqual(t, "the mirror's state", api.Mirroring, m.Status(t).State)
}

func TestAShorterRetentionOfTheUsersOwnIsAcknowledgedOnce(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 1)
	source.Fill(t, topic, 100)
	spec := enginetest.Spec(source)
	spec.Configs.Exclude = []string{"retention.ms"}
	m := enginetest.Start(t, destination, enginetest.Options{}).CreateMirror(t, spec, topic)
	m.WaitCaughtUp(t, source, topic)
	destination.SetTopicConfigs(t, topic, "retention.ms=1000")
	requireDropped(t, m, topic, 100)

	m.Engine.CLI(t, "acknowledge", "--mirror", m.Name, "--yes")
	source.Fill(t, topic, 100)
	m.WaitPartition(t, topic, 0, "catches up", func(p api.PartitionStatus) bool { return p.DestinationOffset == 200 })
	kafkatest.Eventually(t, "the new records expire too", func() error {
		if start := destination.StartOffsets(t, topic)[0]; start != 200 {
			return fmt.Errorf("the copy starts at %d", start)
		}
		return nil
	})

	requireVerified(t, m)
	m.Run(t, api.CommandPromote)
}

func TestRecordsPastTheSourcesRetentionMayGoFirstOnTheDestination(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 1, "retention.ms=3600000")
	// The source keeps the old records because they share a segment with new ones.
	records := kafkatest.Records(topic, 0, 100)
	for _, r := range records[:40] {
		r.Timestamp = time.Now().Add(-2 * time.Hour)
	}
	source.Produce(t, records)
	m := startMirror(t, source, destination, topic)
	m.WaitCaughtUp(t, source, topic)

	destination.DeleteRecords(t, topic, 0, 40)

	requireEqual(t, "the records that verify compared", 60, requireVerified(t, m))
	m.Run(t, api.CommandPromote)
}
