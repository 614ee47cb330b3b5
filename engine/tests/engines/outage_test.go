package engines

import (
	"flag"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

var outage = flag.Duration("outage", 20*time.Second, "how long the destination is down, or a partition stuck")

// backlog is 50 MB, which an engine that buffered without bound would show.
const backlog = 1000

// fixedPace keeps the collector's target at twice the live heap.
var fixedPace = []string{"GOGC=100"}

// footprint is what an engine holds at one time.
type footprint struct {
	goroutines, files float64
	// heap is the collector's target, which follows the live heap and not the garbage.
	heap  float64
	lines int
}

func measure(t *testing.T, engine *enginetest.Engine) footprint {
	t.Helper()
	return footprint{
		engine.Metric(t, "go_goroutines"), engine.Metric(t, "process_open_fds"),
		engine.Metric(t, "go_memstats_next_gc_bytes"), strings.Count(engine.Log(), "\n"),
	}
}

// staysFlat runs meanwhile again and again for the length of an outage, and compares the engine with what it was before.
func staysFlat(t *testing.T, engine *enginetest.Engine, before footprint, meanwhile func()) {
	t.Helper()
	began := time.Now()
	for ; time.Since(began) < *outage; time.Sleep(time.Second) {
		meanwhile()
	}
	after := measure(t, engine)
	t.Logf("before: %+v; after %s: %+v", before, time.Since(began).Round(time.Second), after)
	if allowed := 15 * (1 + int(time.Since(began).Minutes())); after.lines > before.lines+allowed {
		t.Errorf("the engine floods its log:\n%s", engine.Log())
	}
	// A sample may fall amid a round of retries. Only what the engine keeps while the outage goes on is a leak.
	kafkatest.Eventually(t, "the engine holds about what it did", func() error {
		now := measure(t, engine)
		if now.goroutines > before.goroutines+40 || now.files > before.files+20 || now.heap > before.heap+32<<20 {
			return fmt.Errorf("it grew from %+v to %+v", before, now)
		}
		return nil
	})
}

func TestAnEngineStaysFlatWhileTheDestinationIsDown(t *testing.T) {
	t.Parallel()
	source, proxy := kafkatest.Source(t), kafkatest.Destination(t).Proxy(t)
	topic := source.NewTopic(t, 20)
	source.Fill(t, topic, 1)
	engine := enginetest.Start(t, kafkatest.Destination(t), enginetest.Options{Bootstrap: proxy.Bootstrap(), Env: fixedPace})
	mirror := engine.CreateMirror(t, enginetest.Spec(source), topic)
	mirror.WaitCaughtUp(t, source, topic)

	before := measure(t, engine)
	proxy.Down()
	bulk(t, source, topic, backlog)
	staysFlat(t, engine, before, func() { source.Fill(t, topic, 1) })
	proxy.Up()
	mirror.WaitCaughtUp(t, source, topic)
}

func TestAStuckPartitionCostsLittleAndHoldsNothingElseUp(t *testing.T) {
	t.Parallel()
	source, destination := kafkatest.Source(t), kafkatest.Destination(t)
	proxy := destination.Proxy(t)
	stuck, other := source.NewTopic(t, 2), source.NewTopic(t, 1)
	engine := enginetest.Start(t, destination, enginetest.Options{Bootstrap: proxy.Bootstrap(), Env: fixedPace})
	mirror := engine.CreateMirror(t, enginetest.Spec(source), stuck)
	engine.CreateMirror(t, enginetest.Spec(source), other)
	flows := func() {
		source.Produce(t, append(kafkatest.Records(other, 0, 1), kafkatest.Records(stuck, 1, 1)...))
		kafkatest.WaitMirrored(t, source, destination, other)
		end := source.EndOffsets(t, stuck)[1]
		mirror.WaitPartition(t, stuck, 1, "goes on", func(p api.PartitionStatus) bool { return p.DestinationOffset == end })
	}
	flows()

	before := measure(t, engine)
	mend := jam(t, proxy, destination, stuck)
	bulk(t, source, stuck, backlog)
	mirror.WaitFailed(t, stuck, 0, api.CauseDestinationUnavailable)
	staysFlat(t, engine, before, flows)
	mend()
	mirror.WaitCaughtUp(t, source, stuck)
}

func TestAPartitionWithSlowWritesLeavesTheBufferToTheOthers(t *testing.T) {
	t.Parallel()
	source, destination := kafkatest.Source(t), kafkatest.Destination(t)
	proxy, topic := destination.Proxy(t), source.NewTopic(t, 1)
	proxy.RewriteReplies(func(request kmsg.Request, _ kmsg.Response) {
		if kafkatest.Writes(topic)(request) {
			time.Sleep(400 * time.Millisecond)
		}
	})
	bulk(t, source, topic, backlog/10)
	spec := enginetest.Spec(source)
	spec.Batching = api.BatchingPreserve
	engine := enginetest.Start(t, destination, enginetest.Options{Bootstrap: proxy.Bootstrap()})
	engine.CreateMirror(t, spec, topic).WaitPartition(t, topic, 0, "has copied a few batches", func(p api.PartitionStatus) bool { return p.DestinationOffset >= 3 })

	if buffered := engine.Metric(t, "kafka_mirror_buffered_bytes"); buffered == 0 || buffered > 2<<20 {
		t.Errorf("the partition buffers %.0f bytes, want two fetches at most", buffered)
	}
}

// jam makes the topic's first partition look as if its broker's disk had failed.
func jam(t testing.TB, proxy *kafkatest.Proxy, destination *kafkatest.Cluster, topic string) (mend func()) {
	t.Helper()
	var mended atomic.Bool
	topics, err := destination.Admin(t).ListTopics(t.Context(), topic)
	if err != nil {
		t.Fatal(err)
	}
	fail := func(name string, partition int32, code *int16) {
		if name == topic && partition == 0 && !mended.Load() {
			*code = kerr.KafkaStorageError.Code
		}
	}
	proxy.RewriteReplies(func(_ kmsg.Request, reply kmsg.Response) {
		switch r := reply.(type) {
		case *kmsg.ProduceResponse:
			for _, t := range r.Topics {
				if t.TopicID == topics[topic].ID {
					t.Topic = topic
				}
				for i := range t.Partitions {
					fail(t.Topic, t.Partitions[i].Partition, &t.Partitions[i].ErrorCode)
				}
			}
		case *kmsg.ListOffsetsResponse:
			for _, t := range r.Topics {
				for i := range t.Partitions {
					fail(t.Topic, t.Partitions[i].Partition, &t.Partitions[i].ErrorCode)
				}
			}
		}
	})
	return func() { mended.Store(true) }
}
