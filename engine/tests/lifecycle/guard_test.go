package lifecycle

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// keepWriting writes a record, stamped so long ago, at each interval. stop returns those that were acknowledged.
func keepWriting(t *testing.T, cluster *kafkatest.Cluster, topic string, interval, age time.Duration) (stop func() []*kgo.Record) {
	t.Helper()
	client := cluster.Client(t, kgo.ProducerLinger(0))
	var written []*kgo.Record
	send := func() error {
		record := kafkatest.Records(topic, 0, 1)[0]
		record.Timestamp = time.Now().Add(-age)
		err := client.ProduceSync(t.Context(), record).FirstErr()
		if err == nil {
			written = append(written, record)
		}
		return err
	}
	must.Succeed(t, send())
	running, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for tick := time.Tick(interval); ; {
			select {
			case <-running.Done():
				return
			case <-tick:
				if send() != nil {
					return
				}
			}
		}
	})
	return func() []*kgo.Record {
		cancel()
		writer.Wait()
		return written
	}
}

// drilled returns a mirror back to the primary, after a drill with one write, and a spec that would rebuild the primary's topic.
func drilled(t *testing.T) (p *pair, back *enginetest.Mirror, spec api.MirrorSpec) {
	t.Helper()
	p = mirrored(t, 1, 6)
	p.Run(t, api.CommandStop)
	write(t, p.dst, p.topic, 1)
	spec = enginetest.Spec(p.dst)
	spec.Topics.Include, spec.RebuildVersion, spec.PromoteQuietPeriod = []string{regexp.QuoteMeta(p.topic)}, 1, ""
	return p, reverse(t, p.Mirror, p.dst, p.src, p.topic), spec
}

func TestARebuildRefusesATopicThatProductionWritesToUnlessItIsForced(t *testing.T) {
	t.Parallel()
	p, back, spec := drilled(t)
	stop := keepWriting(t, p.src, p.topic, 3*time.Second, 0)
	for _, o := range []api.Options{{DryRun: true}, {}} {
		_, err := put(t, back, spec, o)
		refused(t, err, api.CodeInUse, p.topic+"-0 is taking writes", "force_rebuild")
	}
	written := stop()
	must.Succeed(t, kafkatest.Diff(written, kafkatest.From(read(t, p.src, p.topic), 6)))

	stop = keepWriting(t, p.src, p.topic, 10*time.Millisecond, 0)
	spec.ForceRebuild = []string{p.topic}
	warns(t, back.Put(t, spec), "The rebuild is forced")
	written = append(written, stop()...)
	back.WaitCaughtUp(t, p.dst, p.topic)
	savedAre(t, p.src, p.topic, written)

	// The name that is left in the spec forces no later rebuild.
	keepWriting(t, p.src, p.topic, 100*time.Millisecond, 0)
	back.WaitFailed(t, p.topic, 0, api.CauseDiverged)
	spec.RebuildVersion++
	_, err := put(t, back, spec, api.Options{DryRun: true})
	refused(t, err, api.CodeInUse, "forces nothing")
}

func TestCreateRebuildsATopicInUseOnlyIfItIsForced(t *testing.T) {
	t.Parallel()
	p, back, _ := drilled(t)
	own := write(t, p.src, p.topic, 1)
	open := kafkatest.Records(p.topic, 0, 2)
	p.src.Transactor(t).Produce(t, open)
	back.Name = "forced"
	create := []string{"create", "--mirror", back.Name, "--source-bootstrap-server", p.dst.Bootstrap(), "--topics", p.topic, "--rebuild"}
	must.Mention(t, back.Engine.TryCLI(t, create...).Stderr, "open transaction", "--force-rebuild")
	back.Engine.CLI(t, append(create, "--force-rebuild", p.topic)...)
	back.WaitCaughtUp(t, p.dst, p.topic)
	savedAre(t, p.src, p.topic, slices.Concat(own, open))
}

func TestARebuildsPlanCountsItsWorkAndNamesTheReaders(t *testing.T) {
	t.Parallel()
	p, _ := diverged(t)
	group := kafkatest.Name("reader")
	must.Succeed(t, p.dst.Client(t, kgo.ConsumerGroup(group), kgo.ConsumeTopics(p.topic)).PollFetches(patient(t)).Err())
	p.spec.RebuildVersion = 1
	result, err := put(t, p.Mirror, p.spec, api.Options{DryRun: true})
	must.Succeed(t, err)
	if plan := result.Plan.Topics[0]; plan.SavedOffsets != 3 || plan.RecopiedOffsets != 15 {
		t.Errorf("the plan is %+v, want 3 offsets saved and 15 copied", plan)
	}
	warns(t, result, "3 offsets to save", "15 to copy again", group)
}

func TestARebuildDoesNotTrustOldTimestamps(t *testing.T) {
	t.Parallel()
	p := mirrored(t, 1, 0)
	p.Run(t, api.CommandStop)
	stop := keepWriting(t, p.dst, p.topic, 3*time.Second, time.Hour)
	p.spec.RebuildVersion, p.spec.PromoteQuietPeriod = 1, ""
	// Whether the plan or the engine sees a write first is a race.
	_, err := put(t, p.Mirror, p.spec, api.Options{Restart: true})
	if err == nil {
		t.Fatal("the topic was rebuilt")
	}
	must.Mention(t, err.Error(), "is taking writes")
	must.Succeed(t, kafkatest.Diff(stop(), read(t, p.dst, p.topic)))
}

func TestARebuildRefusesAnOpenTransactionAndAForcedOneSavesItsRecords(t *testing.T) {
	t.Parallel()
	p, own := diverged(t)
	open := kafkatest.Records(p.topic, 0, 2)
	p.dst.Transactor(t).Produce(t, open)
	behind := write(t, p.dst, p.topic, 1)
	out := p.Engine.TryCLI(t, "recover", "--mirror", p.Name, "--rebuild")
	must.Mention(t, out.Stderr, "open transaction from offset 13", "--force-rebuild")
	p.Engine.CLI(t, "recover", "--mirror", p.Name, "--rebuild", "--force-rebuild", p.topic)
	p.WaitCaughtUp(t, p.src, p.topic)
	savedAre(t, p.dst, p.topic, slices.Concat(own, open, behind))
}

func TestARebuildGivesWayToAProducerThatComesDuringTheSave(t *testing.T) {
	t.Parallel()
	p := mirrored(t, 1, 10)
	p.Run(t, api.CommandStop)
	write(t, p.dst, p.topic, 3)
	configs := p.dst.TopicConfigs(t, p.topic)
	saving := p.dstLink.HoldReply(kafkatest.Writes(sideTopic(p.topic)))
	result, err := p.Engine.API(t).Run(patient(t), p.Name, api.CommandStart, api.CommandRequest{Rebuild: true}, api.Options{})
	must.Succeed(t, err)
	saving.Wait(t)
	write(t, p.dst, p.topic, 1)
	saving.Release()
	refused(t, p.Engine.API(t).Wait(patient(t), result.Target), api.CodeStalled, "was not rebuilt", "is taking writes")
	if now := p.dst.TopicConfigs(t, p.topic); !maps.Equal(now, configs) {
		t.Errorf("the configs are %v, and were %v", now, configs)
	}
	p.dst.AssertNextOffset(t, p.topic, 0, 14)

	p.Rebuild(t)
	p.WaitCaughtUp(t, p.src, p.topic)
}

func TestARebuildThatCannotCloseItsTopicStillGivesWay(t *testing.T) {
	t.Parallel()
	p, _ := diverged(t)
	p.dstLink.RewriteReplies(func(_ kmsg.Request, response kmsg.Response) {
		if altered, ok := response.(*kmsg.IncrementalAlterConfigsResponse); ok {
			altered.Resources[0].ErrorCode = kerr.PolicyViolation.Code
		}
	})
	closing := p.dstLink.HoldReply(kafkatest.HasKey(kmsg.IncrementalAlterConfigs))
	result, err := p.Engine.API(t).Run(patient(t), p.Name, api.CommandRecover, api.CommandRequest{Rebuild: true}, api.Options{})
	must.Succeed(t, err)
	closing.Wait(t)
	// The broker has no such policy, so the test undoes what it has carried out.
	p.dst.SetTopicConfigs(t, p.topic, "max.message.bytes=1048588")
	write(t, p.dst, p.topic, 1)
	closing.Release()

	refused(t, p.Engine.API(t).Wait(patient(t), result.Target), api.CodeStalled, "was not rebuilt", "is taking writes")
	p.dst.AssertEnds(t, p.topic, 14)
}

func TestNoWriteIsAcknowledgedBetweenTheLastSaveAndTheDeletion(t *testing.T) {
	t.Parallel()
	p, own := diverged(t)
	deleting := p.dstLink.HoldRequest(kafkatest.HasKey(kmsg.DeleteTopics))
	askForRebuild(t, p)
	deleting.Wait(t)
	err := p.dst.Client(t).ProduceSync(patient(t), kafkatest.Records(p.topic, 0, 1)...).FirstErr()
	deleting.Release()
	if !errors.Is(err, kerr.MessageTooLarge) {
		t.Errorf("a write just before the deletion gives %v", err)
	}
	p.WaitCaughtUp(t, p.src, p.topic)
	savedAre(t, p.dst, p.topic, own)
}

func TestARebuildAfterATruncationWaitsUntilTheTopicIsUnused(t *testing.T) {
	t.Parallel()
	p := mirrored(t, 2, 10)
	p.spec.OnSourceTruncation = api.TruncationRebuild
	p.Put(t, p.spec)
	transaction := p.dst.Transactor(t)
	transaction.Produce(t, kafkatest.Records(p.topic, 1, 1))
	var truncated atomic.Bool
	truncated.Store(true)
	p.srcLink.RewriteReplies(func(_ kmsg.Request, response kmsg.Response) {
		if epochs, ok := response.(*kmsg.OffsetForLeaderEpochResponse); ok && truncated.Load() {
			for i := range epochs.Topics[0].Partitions {
				epochs.Topics[0].Partitions[i].EndOffset = 5
			}
		}
	})
	p.Engine.Restart(t)
	must.Mention(t, p.WaitTopic(t, p.topic, "is not rebuilt", func(s api.TopicStatus) bool { return s.Stalled != "" }).Stalled, "open transaction")
	p.dst.AssertEnds(t, p.topic, 10, 11)

	truncated.Store(false)
	transaction.Commit(t)
	p.WaitCaughtUp(t, p.src, p.topic)
}
