//go:build full

package network

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// followerEnd returns the high watermark that the follower offers to consumers, in the partition's current leader epoch.
func (r racked) followerEnd(t *testing.T, topic string) (end int64) {
	t.Helper()
	client := r.Client(t, kgo.SeedBrokers(r.Broker(follower).Address()))
	kafkatest.Eventually(t, "the follower serves "+topic, func() error {
		topics, err := r.Admin(t).ListTopics(t.Context(), topic)
		if err != nil {
			return err
		}
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.CurrentLeaderEpoch, partition.PartitionMaxBytes = topics[topic].Partitions[0].LeaderEpoch, 1
		req := kmsg.NewPtrFetchRequest()
		req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: topics[topic].ID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
		resp, err := req.RequestWith(t.Context(), client.SeedBrokers()[0])
		if err != nil {
			return err
		}
		end = resp.Topics[0].Partitions[0].HighWatermark
		return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	})
	return end
}

func (r racked) waitInSync(t *testing.T, topic string, want ...int32) {
	t.Helper()
	kafkatest.Eventually(t, fmt.Sprint("the in-sync replicas are ", want), func() error {
		if p := r.Partition(t, topic, 0); !slices.Equal(slices.Sorted(slices.Values(p.ISR)), want) || !slices.Contains(want, p.Leader) {
			return fmt.Errorf("broker %d leads %v", p.Leader, p.ISR)
		}
		return nil
	})
}

func TestAMirrorLeavesAFollowerThatFailsAndReturnsToIt(t *testing.T) {
	r := startRacked(t, kafkatest.Options{Brokers: 2, CombinedController: true})
	near, others := r.Broker(follower), r.Without(r.Broker(follower))
	for name, fault := range map[string]struct{ begin, end func() }{
		"dies":  {near.Kill, func() { near.Restart(t) }},
		"hangs": {near.Freeze, near.Thaw},
	} {
		t.Run(name, func(t *testing.T) {
			topic := r.newTopic(t)
			m := r.mirror(t, topic)
			waitFetchingFrom(t, m, follower)
			fault.begin()
			waitFetchingFrom(t, m, leader)
			others.Fill(t, topic, 10)
			m.WaitPartition(t, topic, 0, "goes on", func(p api.PartitionStatus) bool { return p.DestinationOffset == 30 })
			fault.end()
			waitFetchingFrom(t, m, follower)
			r.Fill(t, topic, 10)
			m.WaitCaughtUp(t, r.Cluster, topic)
		})
	}
	t.Run("becomes the leader", func(t *testing.T) {
		topic := r.newTopic(t)
		m, stop := r.mirror(t, topic), r.Load(t, topic)
		for range 4 {
			r.MoveLeader(t, topic, 0)
			kafkatest.WaitProgress(t, r.Cluster, r.destination, topic)
		}
		stop()
		m.WaitCaughtUp(t, r.Cluster, topic)
		waitFetchingFrom(t, m, follower)
	})
}

// A follower learns of a high watermark with the reply to its next fetch, which the leader here holds back for long.
func TestAFollowerThatLagsInsideTheISRHoldsUpNoPromotion(t *testing.T) {
	r := startRacked(t, kafkatest.Options{Brokers: 2, CombinedController: true, Properties: map[string]string{
		"replica.fetch.wait.max.ms": "25000", "replica.lag.time.max.ms": "120000", "replica.socket.timeout.ms": "60000",
	}})
	topic := r.newTopic(t)
	m := r.mirror(t, topic)
	waitFetchingFrom(t, m, follower)
	r.Produce(t, kafkatest.Records(topic, 0, 1))
	m.Run(t, api.CommandPromote)
	if end := r.followerEnd(t, topic); end > 20 {
		t.Errorf("the follower has reached offset %d, so the promotion may have waited for it", end)
	}
	r.waitInSync(t, topic, leader, follower)
	r.destination.AssertNextOffset(t, topic, 0, 21)
}

// Brokers 1 and 2 hold offsets 20 to 29, which the election of broker 3 drops. Broker 2 then
// follows in the new leader epoch, and cannot reach its leader to learn where to cut its log.
func TestAFollowerThatKeepsWhatAnUncleanElectionDroppedIsNotCopied(t *testing.T) {
	r := startRacked(t, kafkatest.Options{Brokers: 3, Properties: map[string]string{"unclean.leader.election.enable": "true"}})
	copied, spared := r.newTopic(t), r.newTopic(t)
	ahead, behind, elected := r.mirror(t, copied), r.mirror(t, spared), r.Broker(3)
	behind.Run(t, api.CommandPause)

	elected.Stop(t)
	for _, topic := range []string{copied, spared} {
		r.waitInSync(t, topic, leader, follower)
		r.Fill(t, topic, 10)
	}
	ahead.WaitCaughtUp(t, r.Cluster, copied)
	wantAllBytesFrom(t, ahead, follower, leader)
	ahead.Run(t, api.CommandPause)
	r.Broker(leader).Stop(t)
	r.Broker(follower).Stop(t)
	elected.CutFollowers()
	elected.Restart(t)
	for _, topic := range []string{copied, spared} {
		r.waitInSync(t, topic, elected.ID)
		r.Fill(t, topic, 15)
	}
	r.Broker(follower).Restart(t)
	if end := r.followerEnd(t, spared); end != 30 {
		t.Fatalf("the follower offers offsets up to %d, and should still offer the dropped ones up to 30", end)
	}

	behind.Run(t, api.CommandResume)
	behind.WaitCaughtUp(t, r.Cluster, spared)
	_, err := r.engine.API(t).Run(t.Context(), ahead.Name, api.CommandResume, api.CommandRequest{}, api.Options{})
	must.Succeed(t, err)
	ahead.WaitFailed(t, copied, 0, api.CauseSourceTruncated)
	r.destination.AssertEnds(t, copied, 30)

	elected.AdmitFollowers()
	waitFetchingFrom(t, behind, follower)
	r.Fill(t, spared, 5)
	r.promote(t, behind, spared)
}

func TestDoctorNamesARackOnBrokersWithoutASelector(t *testing.T) {
	source := kafkatest.Start(t, kafkatest.Options{Racks: []string{nearRack}})
	out := enginetest.Start(t, kafkatest.Destination(t), enginetest.Options{}).TryCLI(t,
		"doctor", "--source-bootstrap-server", source.Bootstrap(), "--source-rack", nearRack)
	must.Mention(t, words(out.Stdout), "has no effect, because the brokers have no replica.selector.class")
}
