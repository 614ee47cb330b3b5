package sync_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/must"
)

// setShareStart sets the start offset of a share group that has no members.
func setShareStart(t testing.TB, c *kafkatest.Cluster, group, topic string, offset int64) {
	t.Helper()
	client := c.Client(t)
	req := &kmsg.AlterShareGroupOffsetsRequest{GroupID: group, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{
		{Topic: topic, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{StartOffset: offset}}},
	}}
	waitFor(t, "the start offset of "+group, func() int64 {
		_, _ = req.RequestWith(t.Context(), client)
		return shareStart(t, client, group, topic)
	}, offset)
}

// shareStart returns the start offset in partition 0, or -1.
func shareStart(t testing.TB, client *kgo.Client, group, topic string) int64 {
	described, _ := kadm.NewClient(client).DescribeShareGroupOffsets(t.Context(), group)
	if offset, ok := described[group].Offsets[topic][0]; ok && offset.Err == nil {
		return offset.StartOffset
	}
	return -1
}

func waitShareStart(t testing.TB, c *kafkatest.Cluster, group, topic string, want int64) {
	t.Helper()
	client := c.Client(t)
	waitFor(t, "the start offset of "+group, func() int64 { return shareStart(t, client, group, topic) }, want)
}

func accept(t testing.TB, client *kgo.Client, count int) {
	t.Helper()
	for _, record := range poll(t, client, count) {
		record.Ack(kgo.AckAccept)
	}
	must.Succeed(t, client.FlushAcks(t.Context()))
}

func TestAShareGroupIsSkippedWhileActiveCatchesUpWhenIdleAndFreezesAtTheStop(t *testing.T) {
	p, group := plainPair(t), kafkatest.Name("share")
	m, topic := p.mirrored(t, p.spec(), 10)
	setShareStart(t, p.src, group, topic, 0)
	onSource := p.src.Client(t, kgo.ShareGroup(group), kgo.ConsumeTopics(topic))
	accept(t, onSource, 10)
	waitShareStart(t, p.dst, group, topic, 10)

	onDestination := p.dst.Client(t, kgo.ShareGroup(group), kgo.ConsumeTopics(topic))
	waitSkip(t, m, api.TaskShareGroups, group, "has members")
	p.src.Fill(t, topic, 20)
	accept(t, onSource, 20)
	m.WaitCaughtUp(t, p.src, topic)
	fullRound(t, m, api.TaskShareGroups)
	expect(t, "the active group", shareStart(t, p.dst.Client(t), group, topic), 10)

	onDestination.Close()
	waitShareStart(t, p.dst, group, topic, 30)
	p.src.Fill(t, topic, 5)
	m.WaitCaughtUp(t, p.src, topic)
	m.Run(t, api.CommandStop)
	accept(t, onSource, 5)
	fullRound(t, m, api.TaskShareGroups)
	expect(t, "the group after the stop", shareStart(t, p.dst.Client(t), group, topic), 30)
}
