package resources_test

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

var benchmarkTopics = flag.String("topics", "100,1000", "numbers of kafka_mirror_topic resources to benchmark, separated by commas")

// BenchmarkTopicResources times whole Terraform commands, at the default parallelism, on a mirror with a resource for each topic.
func BenchmarkTopicResources(b *testing.B) {
	for size := range strings.SplitSeq(*benchmarkTopics, ",") {
		count, err := strconv.Atoi(size)
		if err != nil {
			b.Fatalf("-topics: %v", err)
		}
		b.Run("topics="+size, func(b *testing.B) {
			seconds := map[string]float64{}
			for b.Loop() {
				timeTopicResources(b, count, seconds)
			}
			for step, total := range seconds {
				b.ReportMetric(total/float64(b.N), step+"-s")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func timeTopicResources(b *testing.B, count int, seconds map[string]float64) {
	b.Helper()
	f := newFixture(b)
	f.Timeout = time.Hour
	proxy := f.proxySource(b)
	names := make([]string, count)
	for i := range names {
		names[i] = f.source.NewTopic(b, 1)
	}
	f.engine.DeleteAtCleanup(names...)
	write := func(state string) {
		f.Write(b,
			block("kafka_cluster_mirror", "m", `name = "dr"`, "source = { bootstrap_servers = "+list(f.servers...)+" }", state),
			// Terraform evaluates for_each again for each instance, so the set is built once, in a local.
			fmt.Sprintf("locals {\n  topics = toset(%s)\n}\n", list(names...)),
			block("kafka_mirror_topic", "t", "for_each = local.topics", "mirror = "+mirrorAddress+".name", "topic = each.key"))
	}
	timed := func(step string, run func()) {
		start := time.Now()
		run()
		seconds[step] += time.Since(start).Seconds()
	}

	write(mirroring)
	timed("first-plan", func() { f.Plan(b) })
	timed("first-apply", func() { f.TryApplySaved(b).Succeeded(b) })
	timed("empty-plan", func() { f.Plan(b).Empty(b) })
	proxy.Down()
	write(stopped)
	timed("failover-plan", func() { f.Plan(b).Does(b, changes{mirrorAddress: "update"}) })
	timed("failover-apply", func() { f.TryApplySaved(b).Succeeded(b) })
}
