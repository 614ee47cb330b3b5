//go:build full

package compare

import (
	"fmt"
	"runtime/debug"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

const (
	// warmGain is the factor by which a warm-up has to beat the best before it to count as faster.
	warmGain = 1.05
	// flatWarmUps is how many in a row must not be faster, since one may only have been unlucky.
	flatWarmUps = 2
	// longestWarmUp caps the records of a backlog that only warms up.
	longestWarmUp = 800_000
	// shortestQuarter keeps a backlog from becoming so short that its time is only the latency of its release.
	shortestQuarter = 25_000
	// compactedSegment is the segment.ms of a compacted topic. It outlasts the writing of a backlog.
	compactedSegment = time.Minute
)

// sample is one copy of one backlog.
type sample struct{ recordsPerSecond, cpuPerGB, peakMiB float64 }

// batchCounts counts the source's batches that the engine has copied.
type batchCounts struct{ all, reencoded int64 }

// measurement is what one contender did with one workload.
type measurement struct {
	samples []sample
	warmUps int
	// warm is false if the warm-ups ended at their cap.
	warm bool
	// batches covers the measured backlogs, and only the engine has it.
	batches     batchCounts
	commitRates []float64
}

// measure keeps one process of each contender for all backlogs, so that a JVM is measured warm. Once all are warm they take
// turns, since the speed of the brokers and of a shared machine drifts by more than the contenders differ.
func measure(b *testing.B, j job, contenders []contender) map[contender]measurement {
	emptyAtCleanup(b, j.source, j.destination)
	var trials []*trial
	for _, contender := range contenders {
		t := startTrial(b, j, contender)
		t.warmUp(b)
		trials = append(trials, t)
	}
	for range *repeats {
		for _, t := range trials {
			t.samples = append(t.samples, t.copyBacklog(b, true))
		}
	}
	b.ReportMetric(0, "ns/op")
	measured := map[contender]measurement{}
	for _, t := range trials {
		measured[t.contender] = t.finish(b)
	}
	return measured
}

// warmUp copies backlogs until they no longer get faster, and leaves the trial ready to be measured.
func (t *trial) warmUp(b *testing.B) {
	records := t.records
	if t.contender == byDefault {
		records = max(records/4, min(records, shortestQuarter))
	}
	t.backlog.records = min(records, longestWarmUp)
	for best, flat := 0.0, 0; !t.warm && t.warmUps < *warmUps; t.warmUps++ {
		speed := t.copyBacklog(b, false).recordsPerSecond
		if flat++; speed > best*warmGain {
			flat = 0
		}
		t.warm, best = flat == flatWarmUps, max(best, speed)
	}
	t.backlog.records, t.backlog.commitRates, t.warmUpBatches = records, nil, t.countBatches(b)
}

// finish checks and reports the measured backlogs.
func (t *trial) finish(b *testing.B) measurement {
	counts := t.countBatches(b)
	t.batches, t.commitRates = batchCounts{counts.all - t.warmUpBatches.all, counts.reencoded - t.warmUpBatches.reencoded}, t.backlog.commitRates
	if t.passesThrough() && t.batches.reencoded > 0 {
		b.Errorf("%s re-encoded %d of %d batches, which should all pass through", titles[t.contender], t.batches.reencoded, t.batches.all)
	}
	if t.age > 0 {
		checkRetained(b, t.source, t.topic, t.age)
		checkRetained(b, t.destination, t.topic, t.age)
	}
	b.ReportMetric(median(t.samples, speed), string(t.contender)+"-records/s")
	b.ReportMetric(median(t.samples, cost), string(t.contender)+"-CPU-s/GB")
	b.ReportMetric(median(t.samples, memory), string(t.contender)+"-MiB")
	return t.measurement
}

// trial is a running contender that is given one backlog after another.
type trial struct {
	job
	measurement
	contender contender
	backlog   *backlog
	pid       int
	// mirror is nil unless the contender is an engine.
	mirror *enginetest.Mirror
	gate   *kgo.Client
	proxy  *kafkatest.Proxy
	// copied returns the sum of the destination's high watermarks.
	copied func() int64
	// backlogs and released count the backlogs so far and their records.
	backlogs      int
	released      int64
	warmUpBatches batchCounts
}

func startTrial(b *testing.B, j job, contender contender) *trial {
	source := j.source
	var configs []string
	if j.compacted {
		configs = []string{"cleanup.policy=compact", fmt.Sprint("segment.ms=", compactedSegment.Milliseconds()), "min.cleanable.dirty.ratio=0"}
	}
	j.topic = source.NewTopic(b, j.partitions, configs...)
	t := &trial{job: j, contender: contender, backlog: newBacklog(b, j.workload, source)}
	if j.compacted || j.distance > 0 {
		t.proxy = source.Proxy(b)
		t.proxy.RewriteReplies(func(kmsg.Request, kmsg.Response) { time.Sleep(t.distance) })
		j.source = t.proxy.Cluster
	}
	t.pid, t.mirror = j.start(b, contender)
	j.awaitRunning(b, source)
	t.gate = source.Client(b, kgo.TransactionalID(kafkatest.Name("gate")), kgo.TransactionTimeout(10*time.Minute))
	admin := j.destination.Admin(b)
	t.copied = func() int64 { return totalEnd(b, admin, j.topic) }
	return t
}

// copyBacklog writes a backlog and times its copy. Unless the two are compared, the sample has only a speed.
func (t *trial) copyBacklog(b *testing.B, compare bool) sample {
	release := holdBack(b, t.job, t.gate, t.proxy)
	from, to := t.source.EndOffsets(b, t.topic), t.destination.EndOffsets(b, t.topic)
	records := t.backlog.write(b, t.topic, t.backlogs)
	var want []summary
	var bytes int64
	// Only a read tells how many records the cleaner has left.
	if compare || t.compacted {
		want, records = read(b, t.source, t.topic, from), 0
		for _, part := range want {
			records, bytes = records+part.records, bytes+part.bytes
		}
	}
	t.backlogs, t.released = t.backlogs+1, t.released+records
	if t.copied() != sum(to) {
		b.Fatal("the copy began before the backlog was released")
	}
	goal, sameOffsets := sum(to)+records, t.contender.keepsOffsets()
	if sameOffsets {
		goal = sum(t.source.EndOffsets(b, t.topic))
	}
	idle := int64(-1)
	if t.compacted {
		// A contender may be backing off from the proxy's hang.
		idle = sum(to)
	}
	// The benchmark's own garbage must not compete with the copy.
	debug.FreeOSMemory()
	before := enginetest.Usage(b, t.pid)
	took := timeCopy(b, release, t.copied, idle, goal)
	after := enginetest.Usage(b, t.pid)
	if sameOffsets {
		timeCopy(b, func() {}, t.copied, -1, sum(t.source.EndOffsets(b, t.topic)))
	}
	s := sample{recordsPerSecond: float64(records) / took.Seconds()}
	if compare {
		check(b, want, read(b, t.destination, t.topic, to), sameOffsets)
		s.cpuPerGB, s.peakMiB = (after.CPU-before.CPU).Seconds()/(float64(bytes)/1e9), after.PeakMiB
	}
	return s
}

// countBatches returns the engine's counts, once its status covers all the records that were released.
func (t *trial) countBatches(b *testing.B) (counts batchCounts) {
	if t.mirror == nil {
		return counts
	}
	t.mirror.WaitTopic(b, t.topic, "the status counts every record", func(status api.TopicStatus) bool {
		var records int64
		counts = batchCounts{}
		for _, p := range status.Partitions {
			records += p.Copied.Records
			counts = batchCounts{counts.all + p.Copied.Batches, counts.reencoded + p.Copied.ReencodedBatches}
		}
		return records >= t.released
	})
	return counts
}

// holdBack keeps what is written next from the contender: behind an open
// transaction or, since the cleaner would wait for that too, a proxy that hangs.
// The transaction is aborted. If it were committed, the engine would buffer the backlog in search of its marker before it wrote anything.
func holdBack(b *testing.B, j job, gate *kgo.Client, proxy *kafkatest.Proxy) (release func()) {
	if j.compacted {
		proxy.Hang()
		// The fetch that is out must come back empty.
		time.Sleep(time.Second)
		return proxy.Up
	}
	var records []*kgo.Record
	for p := range j.partitions {
		records = append(records, kafkatest.Records(j.topic, p, 1)...)
	}
	must.Succeed(b, gate.BeginTransaction())
	must.Succeed(b, gate.ProduceSync(b.Context(), records...).FirstErr())
	return func() { must.Succeed(b, gate.EndTransaction(b.Context(), kgo.TryAbort)) }
}

// timeCopy releases a backlog, and returns the time until the copy is at goal. Time at idle does not count.
func timeCopy(b *testing.B, release func(), copied func() int64, idle, goal int64) time.Duration {
	released := make(chan struct{})
	defer func() { <-released }()
	began := time.Now()
	go func() {
		defer close(released)
		release()
	}()
	for deadline := began.Add(5 * time.Minute); time.Now().Before(deadline); {
		at := time.Now()
		switch now := copied(); {
		case now >= goal:
			return time.Since(began)
		case now == idle:
			began = at
		}
		// Looking costs the brokers time, so it is done no more often than the precision needs.
		time.Sleep(max(time.Since(began)/50, 2*time.Millisecond))
	}
	b.Fatalf("the copy ended at %d of %d offsets", copied(), goal)
	return 0
}

func sum(offsets []int64) (total int64) {
	for _, offset := range offsets {
		total += offset
	}
	return total
}
