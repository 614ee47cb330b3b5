//go:build full

package compare

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

const (
	steadyRate = 10_000
	steadyFor  = 5 * time.Second
)

// BenchmarkAddedLatency measures how much later a consumer sees a record on the destination than on the source.
func BenchmarkAddedLatency(b *testing.B) {
	clusters := kafkatest.StartAll(b, fullSpeed(1), fullSpeed(1))
	// MirrorMaker 2's default is no linger.
	for _, contender := range chosen(b, byDefault, baseline, engine) {
		b.Run(string(contender), func(b *testing.B) {
			j := job{workload: lz4, source: clusters[0], destination: clusters[1], topic: clusters[0].NewTopic(b, 16)}
			j.start(b, contender)
			j.awaitRunning(b, j.source)
			var medians, tails []float64
			for repeat := -3; repeat < *repeats; repeat++ {
				if added := j.steady(b); repeat >= 0 {
					medians, tails = append(medians, added[len(added)/2]), append(tails, added[len(added)*99/100])
				}
			}
			same := func(v float64) float64 { return v }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(medians, same), "median-ms")
			b.ReportMetric(median(tails, same), "p99-ms")
			b.Logf("medians %.2f, 99th percentiles %.2f", medians, tails)
		})
	}
}

// steady writes at an even rate, and returns each record's added latency in milliseconds, sorted.
func (j job) steady(b *testing.B) []float64 {
	const count, tick = int(steadyRate * steadyFor / time.Second), 10 * time.Millisecond
	ctx, cancel := context.WithTimeout(b.Context(), kafkatest.Patience)
	defer cancel()
	var seen [2][]time.Time
	var consumers sync.WaitGroup
	for side, cluster := range []*kafkatest.Cluster{j.source, j.destination} {
		offsets := map[int32]kgo.Offset{}
		for p, end := range cluster.EndOffsets(b, j.topic) {
			offsets[int32(p)] = kgo.NewOffset().At(end)
		}
		client := cluster.Client(b, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{j.topic: offsets}))
		defer client.Close()
		seen[side] = make([]time.Time, count)
		consumers.Go(func() {
			for left := count; left > 0 && ctx.Err() == nil; {
				fetches, now := client.PollFetches(ctx), time.Now()
				fetches.EachRecord(func(r *kgo.Record) { seen[side][binary.BigEndian.Uint32(r.Key)], left = now, left-1 })
			}
		})
	}
	producer, random := j.source.Client(b, kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ManualFlushing()), rand.New(rand.NewPCG(1279, 2))
	defer producer.Close()
	for i, began := 0, time.Now(); i < count; time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / steadyRate))) {
		for range int(steadyRate * tick / time.Second) {
			key := binary.BigEndian.AppendUint32(nil, uint32(i))
			producer.Produce(ctx, &kgo.Record{Topic: j.topic, Partition: int32(i) % j.partitions, Key: key, Value: order(random)}, nil)
			i++
		}
		must.Succeed(b, producer.Flush(ctx))
	}
	consumers.Wait()
	must.Succeed(b, ctx.Err())
	added := make([]float64, count)
	for i := range added {
		if seen[1][i].IsZero() {
			b.Fatalf("record %d never reached the destination", i)
		}
		added[i] = seen[1][i].Sub(seen[0][i]).Seconds() * 1000
	}
	slices.Sort(added)
	return added
}
