package lifecycle

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// twoBrokers is a cluster on which a topic's only in-sync replica can be lost.
func twoBrokers(version kafkatest.Version) kafkatest.Options {
	return kafkatest.Options{Version: version, Brokers: 2, Properties: map[string]string{
		"unclean.leader.election.enable": "true", "default.replication.factor": "2", "replica.lag.time.max.ms": "3000",
		"auto.leader.rebalance.enable": "false",
	}}
}

// awaitInSync waits until exactly these brokers, one of them the leader, are in sync on partition 0 of the topics.
func awaitInSync(t *testing.T, cluster *kafkatest.Cluster, topics []string, brokers ...int32) {
	t.Helper()
	admin := kadm.NewClient(cluster.Client(t, kgo.SeedBrokers(cluster.Broker(brokers[0]).Address())))
	kafkatest.Eventually(t, fmt.Sprint("the in-sync replicas are ", brokers), func() error {
		details, err := admin.ListTopics(t.Context(), topics...)
		if err != nil {
			return err
		}
		for _, topic := range topics {
			p := details[topic].Partitions[0]
			if !slices.Equal(slices.Sorted(slices.Values(p.ISR)), brokers) || !slices.Contains(brokers, p.Leader) {
				return fmt.Errorf("%s has leader %d and the in-sync replicas %v", topic, p.Leader, p.ISR)
			}
		}
		return nil
	})
}

// electUncleanly runs doomed while only broker 1 is up, then loses that broker, and with it what doomed wrote.
func electUncleanly(t *testing.T, cluster *kafkatest.Cluster, topics []string, doomed func()) {
	t.Helper()
	awaitInSync(t, cluster, topics, 1, 2)
	cluster.Broker(2).Stop(t)
	// On Kafka 2.1, a stopped follower can stay in the ISR of an idle partition, so the writes come before the wait.
	doomed()
	awaitInSync(t, cluster, topics, 1)
	cluster.Broker(1).Kill()
	cluster.Broker(2).Restart(t)
	awaitInSync(t, cluster, topics, 2)
}

func TestAnUncleanElectionFailsOrRebuildsAsTheMirrorSays(t *testing.T) {
	t.Parallel()
	testUncleanElection(t, kafkatest.Latest)
}

// The source loses offsets 20 to 29 of three topics. Unseen by the engine, two of them then grow past 30.
func testUncleanElection(t *testing.T, version kafkatest.Version) {
	src, dst := kafkatest.Start(t, twoBrokers(version)), kafkatest.Destination(t)
	link, engine := src.Proxy(t), enginetest.Start(t, dst, enginetest.Options{})
	failing, following, shorter := src.NewTopic(t, 1), src.NewTopic(t, 1), src.NewTopic(t, 1)
	// With broker 2 as its first leader, its doomed records get a leader epoch that the elected replica has never seen.
	// Kafka places a topic at random, and 2.1 has no request that moves a leader.
	for src.Partition(t, shorter, 0).Leader != 2 {
		shorter = src.NewTopic(t, 1)
	}
	topics := []string{failing, following, shorter}
	spec := enginetest.Spec(link.Cluster)
	strict := engine.CreateMirror(t, spec, failing)
	spec.OnSourceTruncation = api.TruncationRebuild
	lenient := engine.CreateMirror(t, spec, following, shorter)

	lost := map[string][]*kgo.Record{}
	for _, topic := range topics {
		engine.DeleteAtCleanup(sideTopic(topic))
		write(t, src, topic, 20)
	}
	electUncleanly(t, src, topics, func() {
		for _, topic := range topics {
			write(t, src, topic, 10)
			kafkatest.WaitMirrored(t, src, dst, topic)
			lost[topic] = kafkatest.From(read(t, dst, topic), 20)
		}
		link.Down()
	})
	write(t, src, failing, 15)
	write(t, src, following, 15)
	link.Up()

	must.Mention(t, strict.WaitFailed(t, failing, 0, api.CauseSourceTruncated).ErrorMessage, "20", "30", "rebuild")
	must.Succeed(t, kafkatest.Diff(lost[failing], kafkatest.From(read(t, dst, failing), 20)))
	dst.AssertEnds(t, failing, 30)

	lenient.WaitPartition(t, shorter, 0, "is cut back", func(s api.PartitionStatus) bool { return s.DestinationOffset == 20 })
	lenient.WaitCaughtUp(t, src, following, shorter)
	strict.Rebuild(t)
	strict.WaitCaughtUp(t, src, failing)
	for _, topic := range topics {
		savedAre(t, dst, topic, lost[topic])
	}
	lenient.Run(t, api.CommandStop)
	allIn(t, lenient, api.StateStopped)
}
