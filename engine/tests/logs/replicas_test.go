package logs

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

func TestAClusterThatRedirectsConsumersToFollowers(t *testing.T) {
	t.Parallel()
	replicated := kafkatest.Start(t, kafkatest.Options{
		Brokers: 2, CombinedController: true, Plugins: []kafkatest.Plugin{kafkatest.FollowerSelector},
		Properties: map[string]string{"replica.selector.class": string(kafkatest.FollowerSelector), "default.replication.factor": "2"},
	})
	t.Run("gives every record as a source", func(t *testing.T) {
		t.Parallel()
		mirrorRestartAndPromote(t, replicated, kafkatest.Destination(t))
	})
	t.Run("is checked and promoted as a destination", func(t *testing.T) {
		t.Parallel()
		mirrorRestartAndPromote(t, kafkatest.Source(t), replicated)
	})
	t.Run("gives copies the replication factor that the user chose", func(t *testing.T) {
		t.Parallel()
		chooseReplicationFactors(t, kafkatest.Source(t), replicated)
	})
	t.Run("has not truncated a log whose new replica lacks a cleaned leader epoch", func(t *testing.T) {
		t.Parallel()
		loseALeaderEpoch(t, replicated, kafkatest.Destination(t))
	})
}

// mirrorRestartAndPromote takes a compacted and a plain topic through everything that reads a log: the copy, the tail check, verify and adoption.
func mirrorRestartAndPromote(t *testing.T, source, destination *kafkatest.Cluster) {
	t.Helper()
	topics := []string{source.NewTopic(t, 1, compact), source.NewTopic(t, 1)}
	fill := func() {
		for _, topic := range topics {
			source.Fill(t, topic, 100)
		}
	}
	fill()
	m := startMirror(t, source, destination, topics...)
	m.WaitCaughtUp(t, source, topics...)

	m.Engine.Terminate(t)
	fill()
	m.Engine.Restart(t)
	m.WaitCaughtUp(t, source, topics...)
	requireEqual(t, "the records that verify compared", 400, requireVerified(t, m))

	m.Run(t, api.CommandStop)
	m.Run(t, api.CommandStart)
	m.Run(t, api.CommandPromote)
	destination.AssertNextOffset(t, topics[0], 0, 200)
}

// loseALeaderEpoch has the cleaner remove all that the last mirrored epoch wrote. A new
// replica learns the epochs from the batches that are left, so it has never heard of that one.
func loseALeaderEpoch(t *testing.T, source, destination *kafkatest.Cluster) {
	t.Helper()
	topic := source.NewTopic(t, 1, eagerCleaner...)
	write := func(key string) {
		// The cleaner would keep an idempotent producer's last batch, empty.
		source.Produce(t, []*kgo.Record{keyed(topic, key, []byte("value"))}, kgo.DisableIdempotentWrite())
	}
	write("kept")
	source.MoveLeader(t, topic, 0)
	write("overwritten")
	m := startMirror(t, source, destination, topic)
	m.WaitCaughtUp(t, source, topic)
	m.Run(t, api.CommandPause)

	source.Reassign(t, topic, 0, 1)
	write("overwritten")
	write("later")
	cleanUntil(t, source, topic, 1)
	source.Reassign(t, topic, 0, 2)
	m.Run(t, api.CommandResume)

	end := source.EndOffsets(t, topic)[0]
	p := m.WaitPartition(t, topic, 0, "goes on or fails", func(p api.PartitionStatus) bool { return p.DestinationOffset == end || p.RetryAttempt == -1 })
	requireEqual(t, "the partition's error", "", p.ErrorMessage)
	requireVerified(t, m)
}
