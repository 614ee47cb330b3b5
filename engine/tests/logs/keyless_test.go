package logs

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func TestARecordWithoutAKeyDoesNotBlockACompactedTopic(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 1)
	early := kafkatest.Records(topic, 0, 5)
	early[1].Key, early[4].Key = nil, nil
	source.Produce(t, early, kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	source.SetTopicConfigs(t, topic, compact)
	reaches := func(m *enginetest.Mirror, end int64) {
		m.WaitPartition(t, topic, 0, "catches up", func(p api.PartitionStatus) bool {
			return p.State == api.StateMirroring && p.DestinationOffset == end
		})
	}

	m := startMirror(t, source, destination, topic)
	reaches(m, 5)
	// Both of these compare the log's tail, which is the padding for the last record.
	m.Engine.Restart(t)
	reaches(m, 5)
	m.Run(t, api.CommandPause)
	m.Engine.Terminate(t)
	m.Engine.Restart(t)
	m.Run(t, api.CommandResume)
	source.Fill(t, topic, 3)
	reaches(m, 8)
	m.Run(t, api.CommandStop)
	m.Run(t, api.CommandStart)

	keyed := slices.DeleteFunc(source.Read(t, topic, 0, kafkatest.ReadCommitted), func(r *kgo.Record) bool { return r.Key == nil })
	must.Succeed(t, kafkatest.Diff(keyed, destination.Read(t, topic, 0, kafkatest.ReadCommitted)))
	problem := m.WaitProblem(t, api.ProblemKeylessRecords, topic)
	requireEqual(t, "the records left out", 2, problem.Count)
	must.Mention(t, problem.Detail, topic+"-0", "offsets 1 to 4")
	requireEqual(t, "the records that verify compared", 6, requireVerified(t, m))
}

func TestARecordWithoutAKeyIsCopiedOnceTheSourceIsNoLongerCompacted(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 1, compact)
	// The record must come before config sync does.
	m := startUnrefreshedMirror(t, source, destination, topic)
	m.WaitCaughtUp(t, source, topic)

	source.SetTopicConfigs(t, topic, "cleanup.policy=delete")
	source.Produce(t, []*kgo.Record{{Topic: topic, Value: []byte("no key")}})

	m.WaitCaughtUp(t, source, topic)
}
