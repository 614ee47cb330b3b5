//go:build full

package compare

import (
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

var (
	repeats = flag.Int("repeats", 3, "how often each copy is measured, once it is warm")
	warmUps = flag.Int("warmups", 6, "the most backlogs that a contender warms up on")
	scale   = flag.Float64("scale", 1, "a factor on the size of every backlog, and on the duration of the transactional load")
	chart   = flag.String("chart", "", "a file to draw the throughputs on the replicated destination to, as SVG")
)

// BenchmarkSideBySide copies each workload with each contender, and prints the tables of the manual.
// Its parts are named DESTINATION/WORKLOAD.
func BenchmarkSideBySide(b *testing.B) {
	running := chosen(b, byDefault, tuned, bare, baseline, engine)
	source, programs := kafkatest.Start(b, fullSpeed(1)), b.TempDir()
	results := map[string][]result{}
	for _, kind := range destinationKinds {
		b.Run(kind.name, func(b *testing.B) {
			destination := kind.onDemand(b)
			for _, w := range kind.workloads {
				b.Run(w.name, func(b *testing.B) {
					// The bare copy cannot write a batch with holes.
					able := slices.DeleteFunc(slices.Clone(running), func(c contender) bool { return c == bare && w.compacted })
					j := job{workload: w, source: source, destination: destination(b), programs: programs}
					results[kind.name] = append(results[kind.name], result{w, measure(b, j, able)})
				})
			}
		})
		if rows := results[kind.name]; len(rows) > 0 {
			printTables(os.Stdout, kind.title, rows)
		}
	}
	if *chart != "" {
		if len(results[replicated.name]) == 0 {
			b.Fatal("-chart draws the rows of the replicated destination, and none was measured")
		}
		must.Succeed(b, os.WriteFile(*chart, drawChart(results[replicated.name]), 0o600))
	}
}
