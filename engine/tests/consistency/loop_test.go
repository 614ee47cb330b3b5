package consistency

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

const (
	partitions = 2
	groupName  = "loop"
)

// loop is two feeders and an application on the source, and their mirror. Each transaction of a feeder writes one value to
// every partition of the input. The application writes one output for each input record, which names its partition and offset.
type loop struct {
	source, destination  *kafkatest.Cluster
	toSource             *kafkatest.Proxy
	input, output, group string
	spec                 api.MirrorSpec
	*enginetest.Mirror

	running context.Context
	stop    func()
	workers sync.WaitGroup
}

func newLoop(t *testing.T, source *kafkatest.Cluster) *loop {
	t.Helper()
	l := &loop{source: source, destination: kafkatest.Destination(t), toSource: source.Proxy(t), group: kafkatest.Name("application")}
	l.input, l.output = source.NewTopic(t, partitions), source.NewTopic(t, partitions)
	l.spec = enginetest.Spec(l.toSource.Cluster)
	l.spec.Groups.Include = []string{l.group}
	l.spec.ConsistencyGroups = []api.ConsistencyGroup{{Name: groupName, Topics: []string{l.input, regexp.QuoteMeta(l.output) + ".*"}, Groups: []string{l.group}}}
	running, cancel := context.WithCancel(t.Context())
	l.running, l.stop = running, func() {
		cancel()
		l.workers.Wait()
	}
	t.Cleanup(l.stop)
	return l
}

// start runs the feeders, the exactly-once application and a mirror on one engine, until that gives exactly once.
func start(t *testing.T) *loop {
	t.Helper()
	l := newLoop(t, kafkatest.Source(t))
	l.feed(t)
	l.process(t)
	l.mirror(t, enginetest.Start(t, l.destination, enginetest.Options{}))
	l.await(t, api.ExactlyOnce)
	return l
}

func (l *loop) mirror(t *testing.T, engine *enginetest.Engine) {
	t.Helper()
	l.Mirror = engine.CreateMirror(t, l.spec, l.input, l.output)
}

// repeat lets each step end by itself, so that no transaction stays open.
func (l *loop) repeat(t *testing.T, step func() error) {
	l.workers.Go(func() {
		for l.running.Err() == nil {
			if err := step(); err != nil && t.Context().Err() == nil {
				t.Errorf("the source's load failed: %v", err)
				return
			}
		}
	})
}

// feed runs two producers whose transactions overlap all the time. Every fifth is aborted.
func (l *loop) feed(t *testing.T) {
	for feeder := range 2 {
		client, n := l.source.Client(t, kgo.TransactionalID(kafkatest.Name("feeder"))), 0
		l.repeat(t, func() error {
			if err := client.BeginTransaction(); err != nil {
				return err
			}
			n++
			for i := range int32(2 * partitions) {
				record := &kgo.Record{Topic: l.input, Partition: i % partitions, Value: fmt.Appendf(nil, "%d-%d", feeder, n)}
				if err := client.ProduceSync(t.Context(), record).FirstErr(); err != nil {
					return err
				}
				time.Sleep(10 * time.Millisecond)
			}
			return client.EndTransaction(t.Context(), n%5 != 0)
		})
	}
}

func (l *loop) outputOf(r *kgo.Record) *kgo.Record {
	return &kgo.Record{Topic: l.output, Partition: int32(r.Offset % partitions), Value: []byte(place(r))}
}

func place(r *kgo.Record) string { return fmt.Sprintf("%d@%d", r.Partition, r.Offset) }

func (l *loop) consumerOptions() []kgo.Opt {
	return []kgo.Opt{
		kgo.SeedBrokers(l.source.Servers()...), kgo.ConsumerGroup(l.group), kgo.ConsumeTopics(l.input), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.FetchMaxWait(100 * time.Millisecond), kgo.ProducerLinger(0),
	}
}

// process runs the application, with its output and its offsets in one transaction.
func (l *loop) process(t *testing.T) {
	session, err := kgo.NewGroupTransactSession(append(l.consumerOptions(), kgo.TransactionalID(l.group))...)
	must.Succeed(t, err)
	context.AfterFunc(t.Context(), session.Close)
	l.repeat(t, func() error {
		records := session.PollFetches(l.running).Records()
		if len(records) == 0 {
			return nil
		}
		if err := session.Begin(); err != nil {
			return err
		}
		for _, r := range records {
			if err := session.ProduceSync(t.Context(), l.outputOf(r)).FirstErr(); err != nil {
				return err
			}
		}
		_, err := session.End(t.Context(), kgo.TryCommit)
		return err
	})
}

// processPlainly runs an application that commits its offsets after its output, without transactions.
func (l *loop) processPlainly(t *testing.T) {
	client, err := kgo.NewClient(append(l.consumerOptions(), kgo.DisableAutoCommit())...)
	must.Succeed(t, err)
	context.AfterFunc(t.Context(), client.Close)
	l.repeat(t, func() error {
		records := client.PollFetches(l.running).Records()
		for _, r := range records {
			if err := client.ProduceSync(t.Context(), l.outputOf(r)).FirstErr(); err != nil {
				return err
			}
		}
		return client.CommitRecords(t.Context(), records...)
	})
}

// await returns the group's status once it has the guarantee, at a point with some output.
func (l *loop) await(t *testing.T, want api.Guarantee) api.ConsistencyStatus {
	t.Helper()
	return l.awaitStatus(t, "gives "+string(want), func(s api.ConsistencyStatus) bool {
		return s.Guarantee == want && l.destination.Committed(t, l.spec.GroupPrefix+l.group, l.spec.TopicPrefix+l.input, 0) > 0
	})
}

func (l *loop) awaitNextPoint(t *testing.T) {
	t.Helper()
	since := time.Now()
	l.awaitStatus(t, "has a new point", func(s api.ConsistencyStatus) bool { return s.PointAt.After(since) })
}

// awaitSafeOffsets returns once the group has stored offsets to fall back on. They come after its first point, when the
// copy has passed the log ends that were read for that.
func (l *loop) awaitSafeOffsets(t *testing.T) {
	t.Helper()
	for _, topic := range []string{l.input, l.output} {
		ends := l.source.EndOffsets(t, topic)
		kafkatest.Eventually(t, "the copy passes the source's log ends", func() error {
			for partition, end := range l.destination.EndOffsets(t, topic) {
				if end < ends[partition] {
					return fmt.Errorf("partition %d of %s is at %d of %d", partition, topic, end, ends[partition])
				}
			}
			return nil
		})
	}
	l.awaitNextPoint(t)
}

func (l *loop) awaitStatus(t *testing.T, what string, check func(api.ConsistencyStatus) bool) api.ConsistencyStatus {
	t.Helper()
	return l.WaitStatus(t, "the consistency group "+what, func(status api.MirrorStatus) error {
		if len(status.ConsistencyGroups) != 1 || !check(status.ConsistencyGroups[0]) {
			return fmt.Errorf("it is %+v", status.ConsistencyGroups)
		}
		return nil
	}).ConsistencyGroups[0]
}

// failOver stops the mirror without its source, and checks that the destination has what the stop claims, which is want.
func (l *loop) failOver(t *testing.T, want api.Guarantee, topics ...string) api.ConsistencyStatus {
	t.Helper()
	l.toSource.Down()
	l.Run(t, api.CommandStop, topics...)
	return l.checkFailedOver(t, want)
}

func (l *loop) checkFailedOver(t *testing.T, want api.Guarantee) api.ConsistencyStatus {
	t.Helper()
	achieved := l.Status(t).ConsistencyGroups[0]
	if !achieved.FailedOver || achieved.Guarantee != want {
		t.Fatalf("the failover achieved %+v, want %s", achieved, want)
	}
	if found, why := l.found(t); found.WeakerThan(want) {
		t.Fatalf("the failover claims %s, but %s", want, why)
	}
	return achieved
}

// found returns the guarantee that the destination's records and offsets show, and why it is not stronger.
func (l *loop) found(t *testing.T) (guarantee api.Guarantee, why string) {
	t.Helper()
	outputs, fed := map[string]bool{}, map[string]int{}
	for partition := range int32(partitions) {
		for _, r := range l.destination.Read(t, l.spec.TopicPrefix+l.output, partition, kafkatest.ReadUncommitted) {
			outputs[string(r.Value)] = true
		}
	}
	guarantee = api.ExactlyOnce
	for partition := range int32(partitions) {
		committed := l.destination.Committed(t, l.spec.GroupPrefix+l.group, l.spec.TopicPrefix+l.input, partition)
		for _, r := range l.destination.Read(t, l.spec.TopicPrefix+l.input, partition, kafkatest.ReadUncommitted) {
			if fed[string(r.Value)]++; r.Offset < committed && !outputs[place(r)] {
				return api.GuaranteeNone, "the consumed record " + place(r) + " has no output"
			}
			if r.Offset < committed {
				delete(outputs, place(r))
			}
		}
	}
	for output := range outputs {
		return api.AtLeastOnce, "the output for " + output + " would be written again"
	}
	for value, count := range fed {
		if count != 2*partitions {
			return api.AtLeastOnce, "the feeder's transaction " + value + " has " + strconv.Itoa(count) + " records"
		}
	}
	return guarantee, ""
}
