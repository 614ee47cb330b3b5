//go:build full

package compare

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/batch"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

var sharedPartitions = flag.Int("partitions", 4, "the number of partitions that every transactional producer writes to")

const (
	producerCount  = 50
	commitInterval = 100 * time.Millisecond
	// perPartition is the number of records that a transaction writes to each partition.
	perPartition = 5
	// The load warms up for loadWarmUp and is measured for loadMeasured, both times -scale.
	loadWarmUp, loadMeasured = 15 * time.Second, 30 * time.Second
)

// BenchmarkTransactionalProducers measures whether a copy to a replicated destination keeps up with
// many transactional producers that share their partitions. A lag that grows is reported, and is no failure.
func BenchmarkTransactionalProducers(b *testing.B) {
	if *sharedPartitions < 1 {
		b.Fatalf("-partitions is %d, and must be at least 1", *sharedPartitions)
	}
	running := chosen(b, tuned, bare, engine)
	source, destination := kafkatest.Start(b, fullSpeed(1)), replicated.onDemand(b)
	for _, contender := range running {
		b.Run(string(contender), func(b *testing.B) {
			j := job{workload: workload{codec: batch.LZ4, partitions: int32(*sharedPartitions)}, source: source, destination: destination(b), programs: b.TempDir()}
			emptyAtCleanup(b, j.source, j.destination)
			j.topic = source.NewTopic(b, j.partitions)
			j.start(b, contender)
			j.awaitRunning(b, source)
			j.followTransactions(b, contender)
		})
	}
}

// followTransactions reports the lag of a running contender under the load, and then compares the copy with the source.
func (j job) followTransactions(b *testing.B, contender contender) {
	from, to := j.source.EndOffsets(b, j.topic), j.destination.EndOffsets(b, j.topic)
	sourceAdmin, destinationAdmin := j.source.Admin(b), j.destination.Admin(b)
	var commits atomic.Int64
	written := func() int64 { return totalEnd(b, sourceAdmin, j.topic) - sum(from) }
	copied := func() int64 { return totalEnd(b, destinationAdmin, j.topic) - sum(to) }
	unit, perCommit := "offsets", (perPartition+1)*int64(j.partitions)
	if !contender.keepsOffsets() {
		// MirrorMaker 2 leaves out the markers, so its log ends compare only with a count of the committed records.
		unit, perCommit = "records", perPartition*int64(j.partitions)
		written = func() int64 { return commits.Load() * perCommit }
	}
	scaled := func(d time.Duration) time.Duration { return time.Duration(float64(d) * *scale) }
	watch := lagWatch{written: written, copied: copied}
	stop := j.startProducers(b, &commits)
	watch.sample(scaled(loadWarmUp))
	began, before, copiedBefore := time.Now(), commits.Load(), copied()
	lags := watch.sample(scaled(loadMeasured))
	rate := float64(commits.Load()-before) / time.Since(began).Seconds()
	copyRate := float64(copied()-copiedBefore) / float64(perCommit) / time.Since(began).Seconds()
	must.Succeed(b, stop())

	kafkatest.Eventually(b, "every transaction has its markers", func() error {
		if stable, ends := j.source.StableOffsets(b, j.topic), j.source.EndOffsets(b, j.topic); !slices.Equal(stable, ends) {
			return fmt.Errorf("the last stable offsets are %v, and the logs end at %v", stable, ends)
		}
		return nil
	})
	first, last := medianLag(lags[:len(lags)/3]), medianLag(lags[len(lags)-len(lags)/3:])
	verdict := "stayed flat"
	if last.grewFrom(first) {
		verdict = "grew"
	}
	fmt.Printf("\n%s: the source committed %s of %d transactions a second. The lag %s: its median was %s %s (%s s) in the first third, and %s %[6]s (%[9]s s) in the last.\n",
		titles[contender], figure(rate), producerCount*int(time.Second/commitInterval), verdict,
		figure(first.count), unit, figure(first.seconds), figure(last.count), figure(last.seconds))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rate, "commits/s")
	b.ReportMetric(copyRate, "copied/s")
	b.ReportMetric(first.seconds, "first-lag-s")
	b.ReportMetric(last.seconds, "last-lag-s")

	timeCopy(b, func() {}, copied, -1, written())
	check(b, read(b, j.source, j.topic, from), read(b, j.destination, j.topic, to), contender.keepsOffsets())
}

// startProducers counts commits until stop, which lets every open transaction finish.
// A producer whose transaction takes longer than the interval commits less often.
func (j job) startProducers(b *testing.B, commits *atomic.Int64) (stop func() error) {
	var partitions []int32
	for p := range j.partitions {
		partitions = append(partitions, p)
	}
	values := orders(10_000)
	running, cancel := context.WithCancel(b.Context())
	var producers errgroup.Group
	stop = func() error {
		cancel()
		return producers.Wait()
	}
	b.Cleanup(func() { _ = stop() })
	var began time.Time
	ready := make(chan struct{})
	defer close(ready)
	for i := range producerCount {
		client := transactionalProducer(b, j.source)
		producers.Go(func() error {
			<-ready
			// Each producer has its own moment in the interval, and the ticker keeps it there.
			time.Sleep(time.Until(began.Add(commitInterval * time.Duration(i) / producerCount)))
			ticker := time.NewTicker(commitInterval)
			defer ticker.Stop()
			for round := i; running.Err() == nil; round += producerCount {
				if err := transact(b.Context(), client, j.topic, values[round*perPartition%len(values):][:perPartition], partitions...); err != nil {
					return err
				}
				commits.Add(1)
				<-ticker.C
			}
			return nil
		})
	}
	began = time.Now()
	return stop
}
