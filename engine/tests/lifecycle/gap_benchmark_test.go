package lifecycle

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// startSites starts a primary of one broker, and a standby of three with three replicas of everything.
func startSites(b *testing.B) (primary, standby *kafkatest.Cluster) {
	clusters := kafkatest.StartAll(b, kafkatest.Options{JVM: kafkatest.FullSpeed()}, kafkatest.Options{
		JVM: kafkatest.FullSpeed(), Brokers: 3, CombinedController: true,
		Properties: map[string]string{"default.replication.factor": "3", "min.insync.replicas": "2"},
	})
	return clusters[0], clusters[1]
}

// BenchmarkOffsetGap times a failover with a gap of 10 s, of 1,000 partitions that take 20,000 records/s in all.
// The brokers are new for the first one, and their JVMs compile its code on the same cores meanwhile.
func BenchmarkOffsetGap(b *testing.B) {
	src, dst := startSites(b)
	engine := enginetest.Start(b, dst, enginetest.Options{RealDefaults: true})
	for _, round := range []string{"new", "warm"} {
		b.Run(round, func(b *testing.B) { failOverWithAGap(b, src, dst, engine, round) })
	}
}

func failOverWithAGap(b *testing.B, src, dst *kafkatest.Cluster, engine *enginetest.Engine, round string) {
	const topics, partitions, perSecond, target = 100, 10, 20, 10 * time.Second
	names := make([]string, topics)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", round, i)
		src.CreateTopic(b, names[i], partitions)
	}
	spec := api.MirrorSpec{Source: api.Source{BootstrapServers: src.Servers()}, Topics: api.Filter{Include: []string{round + "-.*"}}, FailoverOffsetGap: "10s"}
	m := engine.CreateMirror(b, spec)
	for _, name := range names {
		m.WaitState(b, name, api.StateMirroring)
	}
	written := loadSteadily(b, src, names, partitions, perSecond)
	src.Kill()

	began := time.Now()
	result := m.Put(b, inState(spec, api.Stopped))
	took := time.Since(began)
	var skipped int64
	status := m.Status(b)
	for _, topic := range status.Topics {
		for _, p := range topic.Partitions {
			if p.OffsetGap == nil || p.OffsetGap.To <= written {
				b.Fatalf("%s-%d has the gap %v", p.Topic, p.Partition, p.OffsetGap)
			}
			skipped += p.OffsetGap.To - p.OffsetGap.From
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took.Seconds(), "s/failover")
	b.ReportMetric(float64(result.Plan.GapSeconds), "planned-s")
	b.ReportMetric(float64(skipped), "offsets")
	if _, incomplete := enginetest.FindProblem(status, api.ProblemGapIncomplete, ""); incomplete || took > target {
		b.Errorf("the failover took %s, and the target is %s; %d offsets were skipped, and the problems are %v", took, target, skipped, status.Problems)
	}
	m.Delete(b, api.Options{})
	src.Restart(b)
	for _, cluster := range []*kafkatest.Cluster{src, dst} {
		_, err := cluster.Admin(b).DeleteTopics(b.Context(), names...)
		must.Succeed(b, err)
	}
}

// loadSteadily writes to every partition once a second, for 40 s and until the last 20 s have kept that pace. It returns
// the records of one partition. It never makes up for a stall, which would raise the peak that the gap follows.
func loadSteadily(b *testing.B, cluster *kafkatest.Cluster, topics []string, partitions int32, perSecond int) int64 {
	const shortest, longest, judged = 40, 120, 20
	total := len(topics) * int(partitions) * perSecond
	producer := cluster.Client(b, kgo.ManualFlushing(), kgo.MaxBufferedRecords(2*total))
	var began [longest]time.Time
	for second := range longest {
		began[second] = time.Now()
		for _, topic := range topics {
			for p := range partitions {
				for _, r := range kafkatest.Records(topic, p, perSecond) {
					producer.Produce(b.Context(), r, nil)
				}
			}
		}
		must.Succeed(b, producer.Flush(b.Context()))
		if pace := judged / began[second].Sub(began[max(second-judged, 0)]).Seconds(); second >= shortest && pace >= 0.98 {
			b.ReportMetric(pace*float64(total), "records/s")
			return int64((second + 1) * perSecond)
		}
		time.Sleep(time.Until(began[second].Add(time.Second)))
	}
	b.Fatalf("the source never took %d records/s for %d s", total, judged)
	return 0
}

// BenchmarkFailback counts what a failback copies of 5 GB, where the old primary has a tail and the new one 20 MB more.
func BenchmarkFailback(b *testing.B) {
	const topic, partitions, recordBytes, total, written, tail = "orders", 8, 10_000, 5_000_000_000, 20_000_000, 5_000_000
	src, dst := startSites(b)
	src.CreateTopic(b, topic, partitions)
	value := make([]byte, recordBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value)
	fill := func(cluster *kafkatest.Cluster, bytes int) {
		producer := cluster.Client(b, kgo.ProducerBatchCompression(kgo.NoCompression()))
		for i := range bytes / recordBytes {
			producer.Produce(b.Context(), &kgo.Record{Topic: topic, Partition: int32(i % partitions), Value: value}, func(_ *kgo.Record, err error) {
				if err != nil {
					b.Error(err)
				}
			})
		}
		must.Succeed(b, producer.Flush(b.Context()))
	}
	caughtUp := func(m *enginetest.Mirror) (copied int64) {
		ctx, cancel := context.WithTimeout(b.Context(), 10*time.Minute)
		defer cancel()
		for behind := true; behind; time.Sleep(100 * time.Millisecond) {
			must.Succeed(b, ctx.Err())
			behind, copied = false, 0
			for _, p := range m.Status(b).Topics[0].Partitions {
				behind, copied = behind || p.Lag != 0 || p.State != api.StateMirroring, copied+p.Copied.Bytes+markerBytes*p.Copied.Padding
			}
		}
		return copied
	}
	fill(src, total-written)
	link := src.Proxy(b)
	spec := enginetest.Spec(link.Cluster)
	spec.FailoverOffsetGap = "10s"
	forward := enginetest.Start(b, dst, enginetest.Options{RealDefaults: true}).CreateMirror(b, spec, topic)
	caughtUp(forward)
	fill(src, written)
	caughtUp(forward)
	link.Down()
	fill(src, tail)
	forward.Run(b, api.CommandStop)
	fill(dst, written)

	began := time.Now()
	back := enginetest.Start(b, src, enginetest.Options{RealDefaults: true}).CreateMirror(b, enginetest.Spec(dst), topic)
	moved := caughtUp(back)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(time.Since(began).Seconds(), "s/failback")
	b.ReportMetric(100*float64(moved)/total, "%-moved")
	src.AssertEnds(b, topic, dst.EndOffsets(b, topic)...)
	must.Mention(b, back.Engine.CLI(b, "describe"), "kept tail")
	if moved >= total/100 {
		b.Errorf("the failback moved %d bytes; the target is under 1%% of %d", moved, total)
	}
}

// markerBytes is what one offset of padding takes in a log.
const markerBytes = 78
