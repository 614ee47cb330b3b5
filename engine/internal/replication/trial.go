package replication

import (
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

const (
	// fullRequest and fullRound are the bytes from which the fixed cost of a request, and of a round of replication,
	// no longer matters. They count the batches of all partitions that go to one broker meanwhile.
	fullRequest = 32 << 10
	fullRound   = 512 << 10
	// fewestBatches keeps a single slow write from being taken for a measurement.
	fewestBatches = 16
	// A partition that sends small requests of its own for shortSample begins a trial at once, if its backlog would last for longBacklog.
	shortSample = 50 * time.Millisecond
	longBacklog = time.Second
	// worthMerging is how many times as fast merging must prove to be.
	worthMerging = 1.2
	// provenFor is how long a trial that merging has won counts, since other partitions may have become busy meanwhile.
	provenFor = time.Minute
)

// trialPause is the wait after a trial that merging has lost.
var trialPause = timing.Curve{Shortest: 5 * time.Second, Longest: 10 * time.Minute, Growth: 4}

// sample is what a partition wrote in some time.
type sample struct {
	offsets         int64
	batches, rounds int
	// busy is the time that the writes took, and carried the bytes that their broker took from the engine in it.
	busy    time.Duration
	carried int64
	// bytes is the partition's own part of carried.
	bytes int64
}

// promising reports that larger batches could help: the partition spends its time on writes, and few bytes share each.
func (s sample) promising(elapsed time.Duration, full int64) bool {
	return s.batches >= fewestBatches && s.busy > elapsed/2 && s.carried < int64(s.batches)*full
}

// full returns the bytes from which the fixed cost of one of the sample's batches no longer matters.
func (s sample) full() int64 {
	if s.rounds > s.batches/2 {
		// Old records get no windows.
		return fullRound
	}
	return fullRequest
}

// standing is how a partition stands against its source.
type standing struct {
	// lagging is set until it has caught up, and overrun while passing batches through cannot bring that about in time.
	lagging, overrun bool
	// left counts the offsets of its backlog.
	left int64
}

type trialStage int

const (
	// passing measures the speed of batches that are passed through.
	passing trialStage = iota
	// trying measures that of merged ones.
	trying
	// proven merges until the partition has caught up, or for [provenFor].
	proven
)

// trial decides whether batches that are not tiny are merged. Merging them costs much CPU and saves little unless
// requests are small, so it has to prove faster each time that the partition falls behind.
type trial struct {
	stage trialStage
	// current is what was written since the measurement began. since is zero while there is none.
	current sample
	since   time.Time
	// wroteAt is when the last write ended.
	wroteAt time.Time
	// toBeat is the offsets a second of the last measurement without merging.
	toBeat float64
	// lost counts the trials in a row that merging has lost, and notBefore is the earliest time for the next.
	lost      int
	notBefore time.Time
}

func (t *trial) add(s sample, now time.Time) {
	t.wroteAt = now
	c := &t.current
	c.offsets, c.batches, c.rounds, c.busy, c.carried = c.offsets+s.offsets, c.batches+s.batches, c.rounds+s.rounds, c.busy+s.busy, c.carried+s.carried
	c.bytes += s.bytes
}

// decide reports whether to merge the next batches.
func (t *trial) decide(at standing, now time.Time) bool {
	elapsed := now.Sub(t.since)
	speed := float64(t.current.offsets) / elapsed.Seconds()
	switch {
	case !at.lagging:
		t.begin(passing, time.Time{})
	case t.since.IsZero(), now.Sub(t.wroteAt) > paceWindow, t.stage == proven && elapsed > provenFor:
		t.begin(passing, now)
	case t.stage == passing && !now.Before(t.notBefore) && t.worthTrying(at, elapsed, speed):
		t.toBeat = speed
		t.begin(trying, now)
	case t.stage == proven || elapsed < paceWindow || t.stage == passing && t.current.batches < fewestBatches:
	case t.stage == passing:
		t.begin(passing, now)
	case speed >= worthMerging*t.toBeat:
		t.stage, t.lost = proven, 0
	default:
		t.lost++
		t.notBefore = now.Add(trialPause.Delay(t.lost))
		t.begin(passing, now)
	}
	return t.stage != passing
}

// worthTrying judges the batches that were passed through. No trial begins for the last of a backlog, when the other
// partitions have finished and no longer fill the requests.
func (t *trial) worthTrying(at standing, elapsed time.Duration, speed float64) bool {
	if at.overrun && elapsed >= paceWindow {
		return t.current.promising(elapsed, t.current.full())
	}
	alone := t.current.carried < 2*t.current.bytes
	return alone && elapsed >= shortSample && float64(at.left) > speed*longBacklog.Seconds() && t.current.promising(elapsed, fullRequest)
}

func (t *trial) begin(stage trialStage, at time.Time) {
	t.stage, t.since, t.current = stage, at, sample{}
}
