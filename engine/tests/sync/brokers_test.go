package sync_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

// raiseEpoch moves the partition's leader from broker to broker, and leaves it on broker 2.
func raiseEpoch(t testing.TB, c *kafkatest.Cluster, topic string, to int32) {
	t.Helper()
	admin, leader := c.Admin(t), int32(2)
	kafkatest.Eventually(t, "a high leader epoch", func() error {
		topics, err := admin.ListTopics(t.Context(), topic)
		now := topics[topic].Partitions[0]
		if err != nil || now.Leader == 2 && now.LeaderEpoch >= to {
			return err
		}
		if now.Leader == leader {
			leader = 5 - leader
		}
		_, moveErr := admin.AlterPartitionAssignments(t.Context(), kadm.AlterPartitionAssignmentsReq{topic: {0: {leader, 5 - leader, 1}}})
		_, electErr := admin.ElectLeaders(t.Context(), kadm.ElectPreferredReplica, kadm.TopicsSet{topic: {0: {}}})
		return errors.Join(moveErr, electErr, fmt.Errorf("it is %d, on broker %d", now.LeaderEpoch, now.Leader))
	})
}

// javaReads runs one of Kafka's console consumers, and returns the values that it printed.
func javaReads(t testing.TB, c *kafkatest.Cluster, tool, group, topic string, count int) string {
	t.Helper()
	return strings.TrimSpace(kafkatest.RunTool(t, kafkatest.Latest, "org.apache.kafka.tools.consumer."+tool,
		"--bootstrap-server", c.Bootstrap(), "--group", group, "--topic", topic, "--max-messages", fmt.Sprint(count), "--timeout-ms", "90000"))
}

func TestJavaConsumersResumeAfterTheSourceLostABrokerAndItsEpochRanAhead(t *testing.T) {
	t.Parallel()
	src := kafkatest.Start(t, kafkatest.Options{Brokers: 3, CombinedController: true})
	p := newPair(t, src, kafkatest.Destination(t))
	m, topic := p.mirrored(t, p.spec(), 10, "segment.ms=123456")
	group, share := src.GroupAt(t, "group", 2), kafkatest.Name("share")
	raiseEpoch(t, src, topic, 12)
	src.Fill(t, topic, 10)
	consumer := join(t, src, group, topic)
	consumer.consume(t, 15)
	consumer.Close()
	src.SetShareStart(t, share, topic, 13)
	p.dst.WaitCommitted(t, group, topic, 0, 15)
	p.dst.WaitShareStart(t, share, topic, 13)

	// Broker 2 leads the partition and coordinates the group. Until the others have given it up, the group is stale.
	src.Broker(2).Freeze()
	// The round may fail, or outlast the wait: either way it must not count as a success.
	waitTask(t, m, api.TaskGroups, "shows its age", func(s api.TaskStatus) bool {
		return !s.LastSuccess.IsZero() && time.Since(s.LastSuccess) > 3*time.Second
	})
	src.Broker(2).Kill()
	src.Fill(t, topic, 10)
	src.Commit(t, group, topic, 0, 25)
	p.dst.WaitCommitted(t, group, topic, 0, 25)
	m.WaitCaughtUp(t, src, topic)
	fullRound(t, m, api.TaskGroups)
	src.Kill()
	m.Run(t, api.CommandStop)

	records := p.dst.Read(t, topic, 0, kafkatest.ReadCommitted)
	expect(t, "segment.ms", p.dst.TopicConfigs(t, topic)["segment.ms"], "123456")
	expect(t, "the consumer's first record", javaReads(t, p.dst, "ConsoleConsumer", group, topic, 1), string(records[25].Value))
	expect(t, "its first after a restart", javaReads(t, p.dst, "ConsoleConsumer", group, topic, 1), string(records[26].Value))
	expect(t, "the share consumer's first record", javaReads(t, p.dst, "ConsoleShareConsumer", share, topic, 1), string(records[13].Value))
}
