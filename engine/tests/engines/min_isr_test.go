package engines

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// underMinISR has the hung broker take three things below their minimum ISR: two topics, a shard
// of the state, and the partition of the offsets topic that the broker short leads.
func underMinISR(t *testing.T, h *hang, well, short int32) story {
	t.Helper()
	const shards, sound, sick, offsets = 2, 0, 1, "__consumer_offsets"
	source := kafkatest.Source(t)
	engine := enginetest.Start(t, h.cluster, enginetest.Options{Shards: shards, StateTopic: h.cluster.GroupAt(t, "__kafka_mirror_state", well)})
	mirror := &enginetest.Mirror{Name: nameInShard(state.MirrorHome, sound, shards), Engine: engine}
	mirror.Put(t, enginetest.Spec(source))
	sickMirror := &enginetest.Mirror{Name: nameInShard(state.MirrorHome, sick, shards), Engine: engine}
	sickMirror.Put(t, enginetest.Spec(source))
	add := func(shard int32) string {
		topic := nameInShard(state.TopicHome, shard, shards)
		source.CreateTopic(t, topic, 3)
		source.Fill(t, topic, 10)
		mirror.PutTopic(t, topic, api.TopicSpec{})
		mirror.WaitCaughtUp(t, source, topic)
		return topic
	}
	healthy, idle, written, consumed, inSickShard := add(sound), add(sound), add(sound), add(sound), add(sick)
	groups := map[string]string{healthy: h.cluster.GroupAt(t, "group", well), consumed: h.cluster.GroupAt(t, "group", short)}
	for topic, group := range groups {
		source.Commit(t, group, topic, 0, 5)
		h.cluster.WaitCommitted(t, group, topic, 0, 5)
	}
	h.cluster.SetTopicConfigs(t, idle, "min.insync.replicas=3")
	h.cluster.SetTopicConfigs(t, written, "min.insync.replicas=3")
	h.cluster.Reassign(t, engine.Options.StateTopic, sick, well, h.broker.ID)
	offsetsPartition := int32(slices.IndexFunc([]int32{0, 1, 2}, func(p int32) bool { return h.cluster.Partition(t, offsets, p).Leader == short }))
	h.cluster.Reassign(t, offsets, offsetsPartition, short, h.broker.ID)
	h.cluster.RestoreLeaders(t)
	shortage := func(topic string, partition, leader int32) string {
		return fmt.Sprintf("partition %s-%d is under its minimum ISR on the destination (ISR [%d], min.insync.replicas=2)", topic, partition, leader)
	}
	ofState, ofOffsets := shortage(engine.Options.StateTopic, sick, well), shortage(offsets, offsetsPartition, short)

	return story{
		// If written were idle, it would also wait for a state write, and send its next batch only once the broker is fenced.
		before: keepBusy(source, mirror, healthy, idle, written, consumed, inSickShard),
		frozen: func(t *testing.T) {
			// The leaders append these, and can never replicate them far enough.
			source.Fill(t, written, 10)
			<-h.fenced
			problem := mirror.WaitProblem(t, api.ProblemUnderMinISR, idle)
			must.Mention(t, problem.Detail, idle+"-2", "ISR [1 3]", "min.insync.replicas=3")
			status := mirror.WaitStatus(t, "the internal partitions are named", func(status api.MirrorStatus) error {
				if all := fmt.Sprint(status.Problems); !strings.Contains(all, ofState) || !strings.Contains(all, ofOffsets) {
					return fmt.Errorf("the problems are %s", all)
				}
				return nil
			})
			if problem.Count != 3 || status.FailoverReady {
				t.Errorf("%d partitions are counted, and the mirror is ready: %t", problem.Count, status.FailoverReady)
			}
			kafkatest.Eventually(t, "/readyz names the state's partition", func() error {
				if err := readiness(t, engine, writable); !strings.Contains(fmt.Sprint(err), ofState) {
					return fmt.Errorf("it says: %w", err)
				}
				return nil
			})
			waitReady(t, engine, "")

			source.Commit(t, groups[consumed], consumed, 0, 8)
			source.Commit(t, groups[healthy], healthy, 0, 8)
			h.others().WaitCommitted(t, groups[healthy], healthy, 0, 8)
			must.Mention(t, fmt.Sprint(stop(t, sickMirror)), ofState)

			assertStalls := func() {
				err := stop(t, mirror)
				if api.CodeOf(err) != api.CodeStalled {
					t.Fatalf("the stop ended with %v", err)
				}
				must.Mention(t, err.Error(), "partition "+written+"-", "(ISR [1 3], min.insync.replicas=3)", consumed, ofOffsets, inSickShard, ofState)
				if strings.Contains(err.Error(), healthy) || strings.Contains(err.Error(), idle) || mirror.Status(t).Settled {
					t.Errorf("the mirror counts as settled, or the error names a topic that has failed over: %v", err)
				}
				mirror.WaitState(t, healthy, api.StateStopped)
				mirror.WaitState(t, idle, api.StateStopped)
			}
			assertStalls()
			// An engine that starts cannot take the sick shard, and serves the rest.
			engine.Restart(t)
			assertStalls()
		},
		thawed: func(t *testing.T) {
			for _, topic := range []string{written, consumed, inSickShard} {
				mirror.WaitState(t, topic, api.StateStopped)
			}
			// The log ends differ, since a stop after a crash of the engine seals each partition.
			for partition := range int32(3) {
				want := source.Read(t, inSickShard, partition, kafkatest.ReadCommitted)
				must.Succeed(t, kafkatest.Diff(want, h.cluster.Read(t, inSickShard, partition, kafkatest.ReadCommitted)))
			}
			if committed := h.cluster.Committed(t, groups[consumed], consumed, 0); committed != 8 {
				t.Errorf("the group is at %d", committed)
			}
			mirror.WaitNoProblem(t, api.ProblemUnderMinISR, "")
			must.Succeed(t, stop(t, mirror))
		},
	}
}
