package replication

import (
	"context"
	"math"
	"sync"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/lifecycle"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/fetchplan"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

const (
	// packedBytes is the uncompressed size of a merged batch, and of one with repeats. It fits the default max.message.bytes in any codec.
	// Merged tiny batches may reach it compressed; if the broker then refuses one, the size is halved.
	packedBytes = 960 << 10
	// worthAligning is how many repeats a partition that has been MIRRORING must need in one catch-up before it aligns again.
	worthAligning = 250_000
	// rollsBySize is how large a segment must be for [state.HoldRolling] to roll it whatever its timestamps are.
	rollsBySize = 1 << 20
)

var packers = sync.Pool{New: func() any { return new(fetchplan.Packer) }}

// repeater fills the holes of a compacted log with repeats of the next record, and stores where they are.
//
// Where the log cleaner can be hurried, it also takes the partition through the stages of [state.AlignmentStage]. The
// cleaner skips the active segment, which only an append rolls. So the copy holds back its last write, until the topic
// has the overrides of [state.HoldRolling].
type repeater struct {
	shared
	appender *appender

	// repeats and bytes count what was written since the partition last had no lag.
	repeats, bytes int64
	// asked is set once the topic has been asked, since then, whether its cleaner can be hurried.
	asked bool
	// last spans the last batch with repeats, up to the last of them, until that is stored.
	last api.OffsetRange
	// halvings counts the batches that were too large for the topic.
	halvings int
}

func (p *repeater) stage() state.AlignmentStage { return p.record.get().Remains().Stage }

func (p *repeater) reachedEnd() { p.repeats, p.bytes, p.asked = 0, 0, false }

// beginAlignment enters [state.Repeating] if the buffered holes call for it. A partition that is LOG_ALIGNMENT anyway
// does so for any hole.
func (p *repeater) beginAlignment(ctx context.Context, o bufferState) error {
	if o.holes == 0 || p.asked {
		return nil
	}
	record := p.record.get()
	if record.Remains().Stage != state.NotAligning || (record.State != api.StateLogAlignment && p.repeats+o.holes < worthAligning) {
		return nil
	}
	if !p.topic.CanHurryCleaner(ctx) {
		p.asked = true
		return ctx.Err()
	}
	return p.record.transition(ctx, lifecycle.LargeGap, func(r *state.Partition) { r.Repeats.Stage = state.Repeating })
}

// heldFrom returns the offset from which the copy must wait for the roll.
func (p *repeater) heldFrom(o bufferState) int64 {
	record := p.record.get()
	switch {
	case record.Repeats.RollAgain && len(o.steps) > 0:
		return o.steps[0].Offset
	case record.Remains().Stage != state.Repeating:
		return math.MaxInt64
	case record.Filler != nil && len(o.steps) > 0 && !o.steps[0].HasRecords():
		// Filler carries the time of its writing, so only a marker is late enough to roll its segment.
		return o.steps[0].Offset
	case !o.atEnd:
		return math.MaxInt64
	case len(o.steps) == 0:
		// Records that wait for a marker or a point will do for the roll.
		return o.fetched
	}
	// A marker carries the present time, so it rolls a segment whose first batch is a marker too. It must follow the last original.
	for i := len(o.steps) - 1; i >= 0 && o.steps[i].Kind != fetchplan.Hole; i-- {
		if step := o.steps[i]; step.Kind == fetchplan.Skipped && (i > 0 && o.steps[i-1].HasRecords() || i == 0 && p.last.To != step.Offset) {
			return step.Offset
		}
	}
	if last := o.steps[len(o.steps)-1]; last.Kind == fetchplan.Data {
		return last.Offset
	}
	return o.next - 1
}

// write appends one batch for steps of which [fetchplan.Packs] is true. It stays below the offset end.
func (p *repeater) write(ctx context.Context, o bufferState, end int64) error {
	record := p.record.get()
	if o.steps[0].Kind == fetchplan.Hole && p.writer.NeedsFence() && record.Padded {
		// The write in flight may be a marker for this offset, which no sequence number keeps from landing late.
		return p.appender.pad(ctx, o.steps[0].End())
	}
	packer, _ := packers.Get().(*fetchplan.Packer)
	packed, err := packer.Pack(o.steps, fetchplan.Packing{
		End: end, Bytes: packedBytes >> p.halvings, Merge: p.topic.Merges(),
		// Null repeats must be gone before anybody reads the partition, so the roll has to be certain.
		Null: record.Unread && record.Repeats.Stage == state.Repeating && p.bytes >= rollsBySize,
	})
	if packers.Put(packer); err != nil {
		return err
	}
	if packed.Repeats > 0 {
		if err := p.topic.CrossHole(ctx); err != nil {
			return err
		}
	}
	if packed.RepeatsEnd > 0 {
		if err := p.announce(ctx, api.OffsetRange{From: packed.Offset, To: packed.RepeatsEnd}, o.stable, packed.Null); err != nil {
			return err
		}
	}
	_, err = p.appender.append(ctx, []write{{Step: packed.Step, batches: packed.Batches, repeats: packed.Repeats, divisible: packed.Count > 1}})
	if err == nil {
		p.repeats, p.bytes = p.repeats+packed.Repeats, p.bytes+int64(len(packed.Batch))
	} else if tooLarge(err) && packed.Count > 1 {
		p.halvings++
	}
	return err
}

// announce must precede a batch with repeats. It stores a range that reaches the source's last stable offset, so that
// a long copy needs one commit, and narrow shortens it afterwards.
func (p *repeater) announce(ctx context.Context, batch api.OffsetRange, stable int64, null bool) error {
	p.last = batch
	if known := p.record.get().Repeats; known.To >= batch.To && known.Last == 0 && (known.Null || !null) {
		return nil
	}
	return p.record.store(ctx, func(r *state.Partition) {
		if !r.Repeats.Any() {
			r.Repeats.From = batch.From
		}
		r.Repeats.To, r.Repeats.Last, r.Repeats.Null = max(stable, batch.To), 0, r.Repeats.Null || null
	})
}

// narrow stores where the last repeat is, once the copy has passed the announced range.
func (p *repeater) narrow(ctx context.Context) error {
	if p.last.To == 0 || p.writer.End() < p.record.get().Repeats.To {
		return nil
	}
	return p.storeLast(ctx, func(*state.Repeats) {})
}

// rolled stores that the write at an offset has rolled the segment, or would have if there was one.
func (p *repeater) rolled(ctx context.Context, at int64) error {
	return p.storeLast(ctx, func(r *state.Repeats) {
		if r.Stage, r.RolledAt, r.RollAgain = state.Cleaning, at, false; r.To >= at {
			// The last repeat will stay, so it says nothing of the others.
			r.Last = 0
		}
		if !r.Any() {
			*r = state.Repeats{}
		}
	})
}

func (p *repeater) storeLast(ctx context.Context, change func(*state.Repeats)) error {
	err := p.record.store(ctx, func(r *state.Partition) {
		if r.Filler != nil && !r.Repeats.Any() {
			r.Repeats = r.Remains()
			r.Repeats.To = max(r.Repeats.To, p.writer.End())
		}
		if r.Repeats.Any() && p.last.To > r.Repeats.From {
			// An alignment that is waiting for earlier repeats must not go by these.
			if r.Repeats.To = p.last.To; r.Repeats.Stage != state.Cleaning {
				r.Repeats.Last = p.last.From
			}
		}
		change(&r.Repeats)
	})
	if err == nil {
		p.last = api.OffsetRange{}
	}
	return err
}
