package replication

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/fetchplan"
)

const (
	// mostWrites bounds the writes that are planned at once, and mergedAtOnce their bytes if they have to be merged first.
	mostWrites   = 256
	mergedAtOnce = 1 << 20
	// A call of write is slow if it takes slowAfter, and moves under slowBelow bytes a second.
	slowAfter = 250 * time.Millisecond
	slowBelow = 512 << 10
)

var mergers = sync.Pool{New: func() any { return new(fetchplan.Merger) }}

// batcher writes the source's batches, and the markers between them, many at a time. It merges batches if the partition
// cannot keep up otherwise.
type batcher struct {
	shared
	appender *appender
	repeater *repeater

	pace  pace
	trial trial
	// merging is the value that the status currently shows.
	merging bool
	// halvings counts the merged batches that were too large for the topic.
	halvings int
	// quick is set if the last call of write succeeded and was not slow.
	quick bool
}

// write begins with the buffer's first step, which is Data. It stays below the offset end.
func (b *batcher) write(ctx context.Context, log kafka.Log, f *fetchBuffer, o bufferState, end int64) error {
	steps := b.writableTogether(o.steps, end, f.compacted)
	if first := steps[0]; first.Relayed && f.compacted {
		if err := b.repeater.announce(ctx, api.OffsetRange{From: first.Offset, To: steps[len(steps)-1].End()}, o.stable, false); err != nil {
			return err
		}
	}
	began, carried := time.Now(), log.Carried()
	how := b.howToMerge(steps[0], o.stable, began)
	f.readFurther(aheadFor(how, b.quick))
	b.quick = false
	writes, leftOver := f.planned.take(steps)
	if len(writes) == 0 || how.Below == 0 {
		var err error
		leftOver = false
		if writes, err = planWrites(steps, how); err != nil {
			return err
		}
	}
	var ahead sync.WaitGroup
	var next []write
	if rest := steps[stepsBelow(steps, writes[len(writes)-1].End()):]; b.merging && !leftOver && len(rest) > 1 && rest[0].Kind == fetchplan.Data {
		// The next batches are merged while these are in flight. After an error, the next call meets it again.
		ahead.Go(func() { next, _ = planWrites(rest, how) })
	}
	outcome, err := b.appender.append(ctx, writes)
	ahead.Wait()
	made, left := writes[:outcome.Acknowledged], writes[outcome.Acknowledged:]
	if err != nil {
		if len(left) > 0 && left[0].divisible && tooLarge(err) {
			b.halvings++
		}
		return err
	}
	if how.Below > 0 {
		f.planned = plannedWrites{slices.Concat(left, next), len(left) > 0}
	}
	b.measure(made, sample{busy: time.Since(began), rounds: outcome.Rounds, carried: log.Carried() - carried})
	return nil
}

// aheadFor returns how many bytes a partition buffers. One with slow writes would only keep that memory from the others.
func aheadFor(how fetchplan.Merging, quick bool) int {
	switch {
	case how.Below > fetchplan.Tiny:
		return mergingAhead
	case quick:
		return writingAhead
	}
	return readAhead
}

// plannedWrites is the next writes, with their batches already merged. Merging is costly, so none is done twice.
type plannedWrites struct {
	writes []write
	// leftOver is set if the last window had no time for some of them. No more are then planned ahead.
	leftOver bool
}

// take empties the plan. It returns the writes from the first of the steps on, if they lie within those.
func (p *plannedWrites) take(steps []fetchplan.Step) (writes []write, leftOver bool) {
	was := *p
	*p = plannedWrites{}
	// Padding at the front has been written on its own meanwhile.
	i := slices.IndexFunc(was.writes, func(w write) bool { return w.Offset == steps[0].Offset })
	if i < 0 || was.writes[len(was.writes)-1].End() > steps[len(steps)-1].End() {
		return nil, false
	}
	return was.writes[i:], was.leftOver
}

// stepsBelow returns how many of the steps end at or below an offset.
func stepsBelow(steps []fetchplan.Step, offset int64) int {
	n, _ := slices.BinarySearchFunc(steps, offset+1, func(s fetchplan.Step, offset int64) int { return cmp.Compare(s.End(), offset) })
	return n
}

// writableTogether returns the first step, and those after it for which nothing must be stored or fenced first.
func (b *batcher) writableTogether(steps []fetchplan.Step, end int64, compacted bool) []fetchplan.Step {
	first, record := steps[0], b.record.get()
	// Under filler, the first marker is held back to roll the segment.
	pads, n := record.Padded && record.Filler == nil && !b.writer.NeedsFence() && (!compacted || !first.Relayed), 1
	for ; n < len(steps) && steps[n].End() <= end && steps[n].SourceEpoch == first.SourceEpoch; n++ {
		step := &steps[n]
		batch := step.Kind == fetchplan.Data && (record.Transactional || !step.Transactional) && (!compacted || step.Relayed == first.Relayed)
		// Only one request of padding follows a batch, since the tail check looks no further back.
		padding := pads && step.Kind == fetchplan.Skipped && step.Count <= kafka.MaxMarkers && steps[n-1].Kind == fetchplan.Data
		if !batch && !padding {
			break
		}
	}
	return steps[:n]
}

// howToMerge decides which batches are merged now. It returns the zero value for none.
func (b *batcher) howToMerge(first fetchplan.Step, stable int64, now time.Time) (how fetchplan.Merging) {
	behind, tiny := b.pace.decide(first, stable, now), len(first.Batch) < fetchplan.Tiny
	lagging := (behind || b.pace.noticeable && !tiny) && b.topic.Merges()
	switch bytes := packedBytes >> b.halvings; {
	case b.trial.decide(standing{lagging, b.pace.overrun, stable - first.Offset}, now):
		how = fetchplan.Merging{Bytes: bytes, Below: bytes / 2}
	case lagging && tiny:
		how = fetchplan.Merging{Bytes: bytes, Below: min(fetchplan.Tiny, bytes/2)}
	}
	b.setMerging(how.Below > len(first.Batch))
	return how
}

// planWrites turns the first of the steps into writes.
func planWrites(steps []fetchplan.Step, how fetchplan.Merging) ([]write, error) {
	merger, _ := mergers.Get().(*fetchplan.Merger)
	defer mergers.Put(merger)
	writes := make([]write, 0, min(len(steps), mostWrites))
	for bytes := 0; len(steps) > 0 && len(writes) < mostWrites && (how.Below == 0 || bytes < mergedAtOnce); {
		step, n, err := merger.Merge(steps, how)
		if err != nil {
			return nil, err
		}
		writes, steps, bytes = append(writes, write{Step: step, batches: n, divisible: n > 1}), steps[n:], bytes+len(step.Batch)
	}
	return writes, nil
}

// measure completes the sample with what was written, and passes it to those that decide on merging.
func (b *batcher) measure(made []write, s sample) {
	merged := false
	for _, w := range made {
		if s.offsets += w.Count; w.Batch != nil {
			s.batches, s.bytes, merged = s.batches+1, s.bytes+int64(len(w.Batch)), merged || w.divisible
		}
	}
	b.quick = s.busy < slowAfter || float64(s.bytes) >= slowBelow*s.busy.Seconds()
	if !merged {
		b.pace.timed(s.batches, s.busy)
	}
	b.trial.add(s, time.Now())
}

func (b *batcher) reachedEnd() { b.setMerging(b.merging && b.pace.load > busyLoad) }

// checked clears the status of a partition that has had nothing to write for a while.
func (b *batcher) checked(idle bool) {
	b.setMerging(b.merging && (!idle || time.Since(b.pace.since) < 2*paceWindow))
}

func (b *batcher) setMerging(merging bool) {
	if merging != b.merging {
		b.merging = merging
		b.status.edit(func(s *api.PartitionStatus) { s.Merging = merging })
	}
}
