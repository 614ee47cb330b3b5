// Package fetchplan turns a fetch response into the steps that continue a destination log at the source's offsets.
// [Plan] returns a [Step] for each batch to append and each gap to fill, and a [Packer] fills the holes of a compacted
// log with repeats. The package does no I/O and keeps no state between calls.
package fetchplan

import (
	"fmt"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency/point"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/batch"
)

// Kind says what a source holds in a range of offsets.
type Kind uint8

// The kinds of step.
const (
	// Data is committed records, one at each offset.
	Data Kind = iota
	// Hole is offsets that the cleaner emptied, or an upstream engine's filler.
	Hole
	// Skipped is transaction markers and aborted records.
	Skipped
	// Keyless is committed records without a key, which [batch.Fetched.KeyedBelow] left out.
	Keyless
	// Survivors is Data that is decoded and waits for a [Packer]; see [batch.Fetched.Compacted].
	Survivors
)

// String names the kind.
func (k Kind) String() string {
	return [...]string{"data", "hole", "skipped", "keyless", "survivors"}[k]
}

// Step covers Count offsets from Offset on.
type Step struct {
	Offset int64
	Count  int64
	// Batch is set for Data, and needs batch.Restamp. Unless Reencoded, it aliases the fetched data.
	Batch []byte
	// Records is set for Survivors.
	Records []batch.Record
	// ID is that of the transaction, for Transactional records. Markers lists the commit markers among Skipped offsets.
	point.ID
	Markers []Marker
	// Size is the memory that Batch or Records took when the step was planned.
	Size int
	// SourceEpoch is the leader epoch of the batch that the step comes from, or
	// -1. A hole between batches has that of the batch after it.
	SourceEpoch int32
	Kind        Kind
	// Codec is that of the source's batch, for a step with records.
	Codec                    batch.Codec
	Reencoded, Transactional bool
	// Relayed is set if one of the records is a repeat that the source holds; see [batch.Fetched.Relayed].
	Relayed bool
}

// HasRecords reports whether the step is Data or Survivors.
func (s Step) HasRecords() bool { return s.Kind == Data || s.Kind == Survivors }

// From returns the rest of a gap or of Survivors from an offset inside it.
func (s Step) From(offset int64) Step {
	if s.Kind == Survivors {
		s.Records = s.Records[offset-s.Offset:]
	}
	s.Offset, s.Count = offset, s.End()-offset
	return s
}

// End returns the offset after the step.
func (s Step) End() int64 { return s.Offset + s.Count }

const (
	// maxExpansion is about the most memory that one plan takes beyond the fetched data and its last batch.
	maxExpansion = 8 << 20
	// runOverhead is what a re-encoded run and the hole after it cost besides the batch.
	runOverhead = 192
	// recordOverhead is what a decoded record costs besides its bytes.
	recordOverhead = 96
	// mostReserved bounds the steps for which a plan reserves room, since a run of markers takes only one.
	mostReserved = 4096
)

// Plan returns contiguous steps from position on, which may lie inside a batch.
// It may cover less than was fetched, when re-encoding has taken much memory.
// With an error it returns the steps before the batch at fault.
//
// Restamping a step's batch changes f.Data, which cannot be planned again after that.
func Plan(position int64, f batch.Fetched) ([]Step, error) {
	p := plan{steps: slices.Grow([]Step(nil), min(batch.Count(f.Data), mostReserved)), next: position, aborted: newAbortedSet(f.Aborted), fetched: f}
	if f.Vacant {
		p.gap(Hole, f.LastStable, -1)
	}
	// A batch's CRC does not cover its offset. So a batch that follows a gap is unconfirmed until the next batch agrees
	// with it; certain is the offset below which all is confirmed.
	previousEnd, certain := int64(-1), position
	for b, err := range batch.Each(f.Data) {
		if err != nil {
			return p.steps, err
		}
		if b.BaseOffset < previousEnd {
			return p.before(certain), fmt.Errorf("%w: a batch begins at offset %d, but the one before it ends at %d",
				batch.ErrCorrupt, b.BaseOffset, previousEnd-1)
		}
		if b.BaseOffset == f.LastStable {
			p.gap(Hole, b.BaseOffset, b.LeaderEpoch)
		}
		if b.LastOffset >= f.LastStable {
			return p.steps, p.checkUnstable(b, f.LastStable)
		}
		start := p.next
		if err := p.add(b); err != nil {
			return p.before(start), err
		}
		if p.full() {
			break
		}
		previousEnd, certain = b.LastOffset+1, start
		if b.BaseOffset == start {
			certain = p.next
		}
	}
	return p.steps, nil
}

// plan is the steps so far. next is the offset after them.
type plan struct {
	steps   []Step
	next    int64
	aborted abortedSet
	fetched batch.Fetched
	// run holds the consecutive records that are not in a step yet.
	run      []batch.Record
	builder  batch.Builder
	expanded int
}

func (p *plan) full() bool { return p.expanded >= maxExpansion }

// checkUnstable turns what would be a silent stall into an error: stable
// offsets remain, yet the first batch on offer reaches past them.
func (p *plan) checkUnstable(b batch.Batch, lastStable int64) error {
	if len(p.steps) > 0 || p.next >= lastStable {
		return nil
	}
	return fmt.Errorf("%w: the batch for offset %d is labelled with offsets %d to %d, beyond the last stable offset %d",
		batch.ErrCorrupt, p.next, b.BaseOffset, b.LastOffset, lastStable)
}

func (p *plan) add(b batch.Batch) error {
	aborted, err := p.aborted.observe(b)
	if err != nil || b.LastOffset < p.next {
		return err
	}
	end := b.LastOffset + 1
	p.gap(Hole, b.BaseOffset, b.LeaderEpoch)
	switch {
	case b.Records == 0, batch.IsFiller(b.Raw):
		p.gap(Hole, end, b.LeaderEpoch)
	case b.Control, aborted:
		return p.skip(b)
	case b.PassesThrough() && b.BaseOffset == p.next && (b.BaseOffset >= p.fetched.KeyedBelow || !batch.HasKeyless(b.Raw)):
		step := Step{Kind: Data, Count: int64(b.Records), Batch: b.Raw, Size: len(b.Raw), Codec: b.Codec, SourceEpoch: b.LeaderEpoch}
		if p.fetched.Relayed {
			_, step.Relayed = b.FirstRepeat(0)
		}
		p.pushRecords(step, b)
	default:
		return p.reencode(b)
	}
	return nil
}

// reencode plans a batch as runs of consecutive records, with holes between them.
func (p *plan) reencode(b batch.Batch) error {
	const usualRecords = 4096
	p.run = slices.Grow(p.run, min(int(b.Records), usualRecords))
	for record, err := range b.All() {
		if err != nil {
			return err
		}
		if record.Offset < p.next {
			continue
		}
		leftOut := record.Key == nil && record.Offset < p.fetched.KeyedBelow
		if leftOut || record.Offset != p.next+int64(len(p.run)) {
			p.finishRun(b)
			if p.full() {
				return nil
			}
			p.gap(Hole, record.Offset, b.LeaderEpoch)
		}
		if leftOut {
			p.gap(Keyless, record.Offset+1, b.LeaderEpoch)
		} else {
			p.run = append(p.run, record)
		}
	}
	p.finishRun(b)
	p.gap(Hole, b.LastOffset+1, b.LeaderEpoch)
	return nil
}

func (p *plan) finishRun(b batch.Batch) {
	count := len(p.run)
	if count == 0 {
		return
	}
	step := Step{Kind: Data, Count: int64(count), Codec: b.Codec, SourceEpoch: b.LeaderEpoch, Reencoded: true}
	step.Relayed = p.fetched.Relayed && slices.ContainsFunc(p.run, func(r batch.Record) bool {
		_, repeats := r.Repeats()
		return repeats
	})
	if p.fetched.Compacted {
		step.Kind, step.Records, p.run = Survivors, p.run[:count:count], p.run[count:]
		for _, r := range step.Records {
			step.Size += r.Size() + recordOverhead
		}
	} else {
		for _, r := range p.run {
			p.builder.Add(r)
		}
		step.Batch, p.run = p.builder.Finish(b.Codec), p.run[:0]
		step.Size = cap(step.Batch)
	}
	p.expanded += step.Size + runOverhead
	p.pushRecords(step, b)
}

func (p *plan) pushRecords(step Step, b batch.Batch) {
	if b.Transactional {
		step.Transactional, step.ID = true, point.ID{Producer: b.ProducerID, Epoch: b.ProducerEpoch}
	}
	p.push(step)
}

// skip plans a marker or aborted records.
func (p *plan) skip(b batch.Batch) error {
	aborts, err := b.Aborts()
	if p.gap(Skipped, b.LastOffset+1, b.LeaderEpoch); b.Control && !aborts && err == nil {
		last := &p.steps[len(p.steps)-1]
		last.Markers = append(last.Markers, Marker{point.ID{Producer: b.ProducerID, Epoch: b.ProducerEpoch}, b.BaseOffset})
	}
	return err
}

// gap plans the offsets up to end, if there are any.
func (p *plan) gap(kind Kind, end int64, epoch int32) {
	if end <= p.next {
		return
	}
	if last := len(p.steps) - 1; last >= 0 && p.steps[last].Kind == kind && p.steps[last].SourceEpoch == epoch {
		p.steps[last].Count += end - p.next
		p.next = end
		return
	}
	p.push(Step{Kind: kind, Count: end - p.next, SourceEpoch: epoch})
}

func (p *plan) push(step Step) {
	step.Offset = p.next
	p.steps = append(p.steps, step)
	p.next = step.End()
}

// before returns the steps below offset, at which a source batch ended. Only a merged gap can span it.
func (p *plan) before(offset int64) []Step {
	steps := p.steps
	for len(steps) > 0 && steps[len(steps)-1].Offset >= offset {
		steps = steps[:len(steps)-1]
	}
	if last := len(steps) - 1; last >= 0 {
		steps[last].Count = offset - steps[last].Offset
	}
	return steps
}
