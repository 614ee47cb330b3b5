//go:build full

package compare

import (
	"flag"
	"os"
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
// Its parts are named DESTINATION/WORKLOAD/CONTENDER.
func BenchmarkSideBySide(b *testing.B) {
	// MirrorMaker 2 goes first, so that nobody is measured on brokers that are less warm than they were for it.
	running := chosen(b, byDefault, tuned, bare, baseline, engine)
	source, programs := kafkatest.Start(b, fullSpeed(1)), b.TempDir()
	results := map[string][]result{}
	for _, kind := range destinationKinds {
		b.Run(kind.name, func(b *testing.B) {
			destination := kind.onDemand(b)
			for _, w := range kind.workloads {
				b.Run(w.name, func(b *testing.B) {
					r := result{workload: w, by: map[contender]measurement{}}
					for _, contender := range running {
						// The bare copy cannot write a batch with holes.
						if contender == bare && w.compacted {
							continue
						}
						b.Run(string(contender), func(b *testing.B) {
							r.by[contender] = measure(b, job{workload: w, source: source, destination: destination(b), programs: programs}, contender)
						})
					}
					if len(r.by) > 0 {
						results[kind.name] = append(results[kind.name], r)
					}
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
