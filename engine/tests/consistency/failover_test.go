package consistency

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func TestAGroupFailsOverToOnePoint(t *testing.T) {
	t.Parallel()
	l := start(t)
	l.toSource.Down()
	status := l.awaitStatus(t, "says why its point is old", func(s api.ConsistencyStatus) bool { return s.Waiting != "" && *s.PointAgeSeconds > 1 })
	if status.Guarantee != api.ExactlyOnce {
		t.Errorf("without the source the status is %+v", status)
	}
	l.failOver(t, api.ExactlyOnce)
}

func TestAGroupUnderPrefixesFailsOverToOnePoint(t *testing.T) {
	t.Parallel()
	l := newLoop(t, kafkatest.Source(t))
	l.spec.TopicPrefix, l.spec.GroupPrefix = "east.", "from-east-"
	l.feed(t)
	l.process(t)
	l.mirror(t, enginetest.Start(t, l.destination, enginetest.Options{}))
	l.Engine.DeleteAtCleanup("east."+l.input, "east."+l.output)
	l.await(t, api.ExactlyOnce)
	l.failOver(t, api.ExactlyOnce)
}

func TestAStopThatNamesAllTheGroupsTopicsEndsAtOnePoint(t *testing.T) {
	t.Parallel()
	l := start(t)
	l.Run(t, api.CommandStop, l.input, l.output)
	l.checkFailedOver(t, api.ExactlyOnce)
}

func TestAGroupSpansEnginesAndOutlastsTheLossOfEach(t *testing.T) {
	t.Parallel()
	const shards = 2
	l := newLoop(t, kafkatest.Source(t))
	for state.TopicHome(l.input).Shard(shards) == state.TopicHome(l.output).Shard(shards) {
		l.output = l.source.NewTopic(t, partitions)
	}
	l.spec.ConsistencyGroups[0].Topics = []string{l.input, l.output}
	l.feed(t)
	l.process(t)
	a := enginetest.Start(t, l.destination, enginetest.Options{Shards: shards})
	b := enginetest.Start(t, l.destination, a.Options)
	enginetest.WaitShared(t, a, b)
	l.mirror(t, a)
	for _, engine := range []*enginetest.Engine{a, b} {
		l.await(t, api.ExactlyOnce)
		engine.Kill()
		engine.Restart(t)
		enginetest.WaitShared(t, a, b)
	}
	since := time.Now()
	l.awaitStatus(t, "has a new point", func(s api.ConsistencyStatus) bool { return s.Guarantee == api.ExactlyOnce && s.PointAt.After(since) })

	l.failOver(t, api.ExactlyOnce)
}

func TestAnEngineThatDiesWithTheSourceClaimsNoMoreThanHolds(t *testing.T) {
	t.Parallel()
	l := start(t)
	l.awaitSafeOffsets(t)
	l.Engine.Kill()
	l.toSource.Down()
	l.Engine.Restart(t)
	l.Run(t, api.CommandStop)

	achieved := l.Status(t).ConsistencyGroups[0]
	if achieved.Guarantee == api.GuaranteeNone {
		t.Fatalf("the failover achieved %+v", achieved)
	}
	l.checkFailedOver(t, achieved.Guarantee)
}

func TestAnIdleGroupStaysExactThroughARestartWithoutTheSource(t *testing.T) {
	t.Parallel()
	l := start(t)
	l.stop()
	l.WaitCaughtUp(t, l.source, l.input, l.output)
	l.awaitNextPoint(t)
	l.Engine.Kill()
	l.toSource.Down()
	l.Engine.Restart(t)

	l.failOver(t, api.ExactlyOnce)
}

func TestAPausedGroupFailsOverToItsPoint(t *testing.T) {
	t.Parallel()
	l := start(t)
	l.Run(t, api.CommandPause)
	l.Run(t, api.CommandResume)
	since := time.Now()
	l.awaitStatus(t, "goes on", func(s api.ConsistencyStatus) bool { return s.Guarantee == api.ExactlyOnce && s.PointAt.After(since) })
	l.Run(t, api.CommandPause)

	l.failOver(t, api.ExactlyOnce)
}

func TestAGroupIsPromotedRestartedAndRebuilt(t *testing.T) {
	t.Parallel()
	l := start(t)
	l.Engine.DeleteAtCleanup(api.SideTopic(l.output))
	l.stop()
	l.Run(t, api.CommandPromote)
	l.checkFailedOver(t, api.ExactlyOnce)
	kafkatest.AssertMirrored(t, l.source, l.destination, l.output)

	l.Run(t, api.CommandStart)
	l.await(t, api.ExactlyOnce)
	l.destination.Produce(t, kafkatest.Records(l.output, 0, 1))
	l.WaitFailed(t, l.output, 0, api.CauseDiverged)
	must.Mention(t, l.await(t, api.GuaranteeNone).Reason, l.output+"-0 differs")
	l.Rebuild(t, l.output)
	l.await(t, api.ExactlyOnce)

	l.failOver(t, api.ExactlyOnce)
}

func TestATopicThatJoinsLaterIsMissedUntilItIsMirrored(t *testing.T) {
	t.Parallel()
	l := start(t)
	later := l.output + "-later"
	l.source.CreateTopic(t, later, 1)
	l.source.Fill(t, later, 10)
	must.Mention(t, l.await(t, api.GuaranteeNone).Reason, later, "not mirrored")

	l.PutTopic(t, later, api.TopicSpec{})
	l.awaitStatus(t, "has the topic", func(s api.ConsistencyStatus) bool { return s.Guarantee == api.ExactlyOnce && len(s.Topics) == 3 })

	l.failOver(t, api.ExactlyOnce)
	l.destination.AssertEnds(t, later, 10)
}

func TestAnApplicationWithoutTransactionsGetsAtLeastOnce(t *testing.T) {
	t.Parallel()
	l := newLoop(t, kafkatest.Source(t))
	l.feed(t)
	l.processPlainly(t)
	l.mirror(t, enginetest.Start(t, l.destination, enginetest.Options{}))
	l.awaitStatus(t, "names the cause", func(s api.ConsistencyStatus) bool {
		return s.Reason == fmt.Sprintf("consumer group %q commits outside transactions, or its client or the brokers are older than Kafka 4.0", l.group)
	})
	l.await(t, api.AtLeastOnce)

	l.failOver(t, api.AtLeastOnce)
}

func TestAnOpenTransactionDelaysThePointAndABacklogLosesIt(t *testing.T) {
	t.Parallel()
	l := newLoop(t, kafkatest.Source(t))
	bulk := l.output + "-bulk"
	l.source.CreateTopic(t, bulk, 1)
	l.feed(t)
	l.process(t)
	l.mirror(t, enginetest.Start(t, l.destination, enginetest.Options{Args: []string{"--max-buffer-bytes", "4194304"}}))
	l.PutTopic(t, bulk, api.TopicSpec{})
	l.awaitStatus(t, "has all its topics", func(s api.ConsistencyStatus) bool { return s.Guarantee == api.ExactlyOnce && len(s.Topics) == 3 })
	l.await(t, api.ExactlyOnce)

	open := l.source.Transactor(t)
	open.Produce(t, []*kgo.Record{{Topic: l.input, Value: []byte("open")}})
	l.awaitStatus(t, "names the transaction", func(s api.ConsistencyStatus) bool {
		return s.Guarantee == api.ExactlyOnce && s.Waiting != "" && s.Waiting[:min(len(s.Waiting), 21)] == "a transaction is open"
	})
	for range 12 {
		l.source.Produce(t, []*kgo.Record{{Topic: bulk, Value: make([]byte, 500_000)}}, kgo.ProducerBatchCompression(kgo.NoCompression()))
	}

	must.Mention(t, l.await(t, api.AtLeastOnce).Reason, "does not fit in memory")
	l.failOver(t, api.AtLeastOnce)
	open.Abort(t)
}

// Kafka Streams purges a repartition topic as soon as it has committed.
func TestWhatTheSourcePurgesIsKeptWhileAFailoverWouldReadIt(t *testing.T) {
	t.Parallel()
	l := newLoop(t, kafkatest.Source(t))
	l.source.Fill(t, l.input, 100)
	l.source.Commit(t, l.group, l.input, 0, 40)
	l.mirror(t, enginetest.Start(t, l.destination, enginetest.Options{}))
	l.WaitCaughtUp(t, l.source, l.input)
	l.destination.WaitCommitted(t, l.group, l.input, 0, 40)

	// The output for offsets 40 to 89 is held back behind an open transaction.
	open := l.source.Transactor(t)
	open.Produce(t, kafkatest.Records(l.output, 0, 1))
	l.source.Fill(t, l.output, 50)
	l.source.Commit(t, l.group, l.input, 0, 90)
	l.source.DeleteRecords(t, l.input, 0, 90)
	awaitStart := func(want int64) {
		t.Helper()
		kafkatest.Eventually(t, "the copy follows the source's log start", func() error {
			if start := l.destination.StartOffsets(t, l.input)[0]; start > want {
				t.Fatalf("the copy starts at %d, and the group would go on from %d", start, want)
			} else if start < want {
				return fmt.Errorf("it starts at %d", start)
			}
			return nil
		})
	}
	awaitStart(40)
	l.destination.WaitCommitted(t, l.group, l.input, 0, 40)

	open.Abort(t)
	awaitStart(90)
	l.destination.WaitCommitted(t, l.group, l.input, 0, 90)
}
