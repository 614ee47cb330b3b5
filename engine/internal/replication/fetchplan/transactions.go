package fetchplan

import (
	"maps"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency/point"
)

// Marker is a commit marker, with its own producer ID and epoch.
type Marker struct {
	point.ID
	Offset int64
}

// Buffered is the steps that follow the destination's log end.
type Buffered struct {
	Steps []Step
	// Next is the offset after them.
	Next int64
	// AtHighWatermark is set if the source had nothing after them, so that no marker can be still to come.
	AtHighWatermark bool
}

// Transactions returns the committed transactions that have records among the steps, in the order of their first ones.
func (b Buffered) Transactions() (all []point.Transaction) {
	open := map[int64]int{}
	for _, step := range b.Steps {
		for _, marker := range step.Markers {
			if i, ok := open[marker.Producer]; ok {
				all[i].Marker, all[i].Named = marker.Offset, marker.Epoch == all[i].Epoch+1
				delete(open, marker.Producer)
			}
		}
		if !step.Transactional {
			continue
		}
		if _, ok := open[step.Producer]; !ok {
			open[step.Producer] = len(all)
			all = append(all, point.Transaction{ID: step.ID, First: step.Offset, Marker: point.Unknown})
		}
		all[open[step.Producer]].Last = step.End() - 1
	}
	if b.AtHighWatermark {
		for _, i := range open {
			all[i].Marker = all[i].Last
		}
	}
	return all
}

// LastPlain returns the offset of the last record that is in no transaction, or [point.Unknown].
func (b Buffered) LastPlain() int64 {
	for _, step := range slices.Backward(b.Steps) {
		if step.HasRecords() && !step.Transactional {
			return step.End() - 1
		}
	}
	return point.Unknown
}

// Ending is the last steps of a copy.
type Ending struct {
	Steps []Step
	// LeftOut is the first offset at which the steps pad over a committed record, or [point.Unknown].
	LeftOut int64
	// Whole is set if the log then holds no part of a transaction.
	Whole bool
}

// Until returns the steps below an offset, with padding in place of each transaction that keep refuses.
func (b Buffered) Until(end int64, keep func(point.Transaction) bool) Ending {
	ending := Ending{LeftOut: point.Unknown, Whole: true}
	transactions, current := b.Transactions(), map[int64]point.Transaction{}
	for _, step := range b.Steps {
		if step.Offset >= end {
			break
		}
		if len(transactions) > 0 && transactions[0].First == step.Offset {
			current[step.Producer], transactions = transactions[0], transactions[1:]
		}
		if step.Transactional && !keep(current[step.Producer]) {
			if step = (Step{Kind: Skipped, Offset: step.Offset, Count: step.Count, SourceEpoch: step.SourceEpoch}); ending.LeftOut == point.Unknown {
				ending.LeftOut = step.Offset
			}
		}
		if !step.HasRecords() {
			step.Count = min(step.Count, end-step.Offset)
		}
		if last := len(ending.Steps) - 1; step.Kind == Skipped && last >= 0 && ending.Steps[last].Kind == Skipped && ending.Steps[last].SourceEpoch == step.SourceEpoch {
			ending.Steps[last].Count += step.Count
			ending.Steps[last].Markers = slices.Concat(ending.Steps[last].Markers, step.Markers)
		} else {
			ending.Steps = append(ending.Steps, step)
		}
	}
	return ending
}

// Begun knows of which transactions the destination's log has some records and not yet the marker's offset. Its zero value is none.
type Begun struct {
	// DoubtBelow is set where that is not known for the first transaction of each producer. All that were begun have their markers below it.
	DoubtBelow int64
	// producers is true for those that are in such a transaction. While in doubt, it is false for those that are surely not.
	producers map[int64]bool
}

// None reports that the log surely ends between transactions.
func (b *Begun) None() bool { return b.DoubtBelow == 0 && len(b.producers) == 0 }

func (b *Begun) set(producer int64, begun bool) {
	if !begun && b.DoubtBelow == 0 {
		delete(b.producers, producer)
		return
	}
	if b.producers == nil {
		b.producers = map[int64]bool{}
	}
	b.producers[producer] = begun
}

// Pass notes that the steps have been written up to an offset. With repeats, a hole begins its original's transaction.
func (b *Begun) Pass(steps []Step, end int64, repeats bool) {
	for i := 0; i < len(steps) && steps[i].Offset < end; i++ {
		step := steps[i]
		if step.Kind == Hole && repeats && Packs(steps[i:]) {
			step = steps[i+original(steps[i:])]
		}
		if step.Transactional {
			b.set(step.Producer, true)
		}
		for _, marker := range step.Markers {
			if marker.Offset < end {
				b.set(marker.Producer, false)
			}
		}
	}
	if b.DoubtBelow != 0 && end >= b.DoubtBelow {
		b.DoubtBelow = 0
		maps.DeleteFunc(b.producers, func(_ int64, begun bool) bool { return !begun })
	}
}

// firstMarkers returns the offset of each producer's first marker among the steps.
func (b Buffered) firstMarkers() map[int64]int64 {
	first := map[int64]int64{}
	for _, step := range slices.Backward(b.Steps) {
		for _, marker := range slices.Backward(step.Markers) {
			first[marker.Producer] = marker.Offset
		}
	}
	return first
}

// continues returns a test for whether the log has the beginning of a transaction or, with doubtful, may have it.
func (b *Begun) continues(buffered Buffered, doubtful bool) func(point.Transaction) bool {
	markers := buffered.firstMarkers()
	return func(t point.Transaction) bool {
		if marker, ok := markers[t.Producer]; ok && marker < t.First {
			return false
		}
		begun, known := b.producers[t.Producer]
		return begun || doubtful && !known && t.Marker != point.Unknown && t.Marker < b.DoubtBelow
	}
}

// Undecided returns the first transaction that must wait for its marker, because a stop could not finish it.
func (b *Begun) Undecided(buffered Buffered, transactions []point.Transaction) (point.Transaction, bool) {
	unmarked := func(t point.Transaction) bool { return t.Marker == point.Unknown }
	if !slices.ContainsFunc(transactions, unmarked) {
		return point.Transaction{}, false
	}
	continues := b.continues(buffered, false)
	if i := slices.IndexFunc(transactions, func(t point.Transaction) bool { return unmarked(t) && !continues(t) }); i >= 0 {
		return transactions[i], true
	}
	return point.Transaction{}, false
}

// Finish returns the steps that complete the begun transactions. If it can, it completes those that lie between their
// records too, so that the log stays a prefix of the source's. Otherwise it pads over them.
func (b *Begun) Finish(buffered Buffered) Ending {
	transactions, continues := buffered.Transactions(), b.continues(buffered, true)
	end := finishedAt(transactions, continues)
	ending := buffered.Until(end, func(t point.Transaction) bool { return continues(t) || t.Marker != point.Unknown && t.Last < end })
	markers := buffered.firstMarkers()
	for producer, begun := range b.producers {
		_, marked := markers[producer]
		ending.Whole = ending.Whole && (!begun || marked || buffered.AtHighWatermark)
	}
	ending.Whole = ending.Whole && buffered.Next >= b.DoubtBelow
	return ending
}

// finishedAt returns the offset after the records of the begun transactions, and of those that overlap with them if all have their markers.
func finishedAt(transactions []point.Transaction, begun func(point.Transaction) bool) int64 {
	var needed int64
	for _, t := range transactions {
		if begun(t) {
			needed = max(needed, t.Last+1)
		}
	}
	end := needed
	for _, t := range transactions {
		if t.First >= end {
			break
		}
		if t.Marker == point.Unknown && !begun(t) {
			return needed
		}
		end = max(end, t.Last+1)
	}
	return end
}

// Needs returns an offset from which [Begun.Finish] uses no step, wherever up to sent the log turns out to end.
func (b *Begun) Needs(buffered Buffered, sent int64) int64 {
	if b.DoubtBelow != 0 {
		return buffered.Next
	}
	// The repeats in a hole begin the transaction of the record after it.
	if i := slices.IndexFunc(buffered.Steps, func(s Step) bool { return s.HasRecords() && s.End() >= sent }); i >= 0 {
		sent = buffered.Steps[i].End()
	}
	needs, markers := sent, buffered.firstMarkers()
	for producer := range b.producers {
		marker, fetched := markers[producer]
		if !fetched {
			return buffered.Next
		}
		needs = max(needs, marker+1)
	}
	transactions, continues := buffered.Transactions(), b.continues(buffered, false)
	begun := func(t point.Transaction) bool { return t.First < sent || continues(t) }
	end := finishedAt(transactions, begun)
	for _, t := range transactions {
		switch {
		case t.First >= end:
		case t.Marker == t.Last, t.Marker == point.Unknown && begun(t):
			// Either only the end of the steps shows that no marker is to come, or any of them may be the transaction's.
			return buffered.Next
		default:
			needs = max(needs, t.Marker+1)
		}
	}
	return min(needs, buffered.Next)
}
