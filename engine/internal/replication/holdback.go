package replication

import (
	"context"
	"crypto/rand"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency/point"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/fetchplan"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Gate is how far a consistency group lets a partition copy. The zero value is that of a partition in no group.
type Gate struct {
	Grouped bool
	// Shut is set if the partition is to wait at Limit.
	Shut  bool
	Limit int64
	// Changed is closed once the gate may be another.
	Changed <-chan struct{}
}

// holder keeps fetched records in memory for as long as a stop could not undo their write: until their transaction's
// marker has been fetched, and until they are inside their consistency group's point. What does not fit is written all the same.
type holder struct {
	shared
	owner  string
	strays atomic.Int64

	// mu guards the two buffers, which progress reads. kept is what an earlier attempt had fetched, for a stop without the source.
	mu         sync.Mutex
	open, kept *fetchBuffer

	// begun describes the log up to the offset at.
	begun fetchplan.Begun
	at    int64
	// decidedBelow is where the first transaction began that had to wait, when the open buffer ended at decidedAt.
	decidedBelow, decidedAt int64
	// streamedBelow lies just after the first record of the last transaction that was too large to wait.
	streamedBelow int64
	// overflowed is set from when the point's records did not fit until the partition has caught up.
	overflowed bool
	// transactional is set once a transaction has been fetched.
	transactional bool
	// thinnedBelow is the offset below which every hole was fetched before the last thinning was counted.
	thinnedBelow int64
}

func newHolder(s shared) *holder { return &holder{shared: s, owner: rand.Text(), at: point.Unknown} }

// moveTo takes note of a log end that was read from the broker. sourceEnd is the source's high watermark, if it is known.
func (h *holder) moveTo(position, sourceEnd int64) {
	if kept := h.kept; kept != nil && position > h.at {
		// A write has landed without a reply.
		if o := kept.snapshot(); position <= o.next {
			h.passed(kept, o, position)
		}
	}
	if h.kept != nil && h.kept.position() != position {
		h.release()
	}
	if record := h.record.get(); position != h.at {
		if h.begun, h.at = (fetchplan.Begun{}), position; record.Transactional && record.WholeAt != position {
			h.begun.DoubtBelow = math.MaxInt64
		}
	}
	if h.begun.DoubtBelow == math.MaxInt64 && sourceEnd != api.UnknownOffset {
		h.begun.DoubtBelow = max(sourceEnd, 1)
		h.begun.Pass(nil, position, false)
	}
}

// opened begins an attempt.
func (h *holder) opened(f *fetchBuffer) {
	h.decidedBelow, h.decidedAt, h.thinnedBelow = 0, 0, 0
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open = f
}

// closed ends an attempt, and keeps its steps if a stop may need them.
func (h *holder) closed(f *fetchBuffer) {
	// A write that failed may still begin a transaction, and so may a window that was cut short.
	// Only the steps can show that it did not, even if all of the partition's transactions came before this owner.
	transactional := h.transactional || h.record.get().Transactional
	needed := h.topic.Gate(h.number).Grouped || !h.begun.None() || transactional && (h.writer.NeedsFence() || h.writer.OwnReach() > h.at)
	if h.kept != nil && h.kept.snapshot().next < f.snapshot().next {
		h.release()
	}
	keeps := needed && h.kept == nil && h.keep(f)
	h.mu.Lock()
	if h.open = nil; keeps {
		h.kept = f
	}
	h.mu.Unlock()
	if !keeps {
		f.close()
	}
}

// keep holds the steps that a stop may need, if the budget has room for them. What was only read ahead must not take that room.
func (h *holder) keep(f *fetchBuffer) bool {
	f.endFetching()
	// A consistency group's point may include any of the steps.
	if h.topic.Gate(h.number).Grouped && f.hold(true) {
		return true
	}
	// If there is no room for all that a previous owner's write may need, this owner's writes can still be finished.
	for _, reach := range []int64{h.writer.Reach(), h.writer.OwnReach()} {
		if f.dropFrom(h.begun.Needs(f.snapshot().buffered(), reach)); f.hold(true) {
			return true
		}
	}
	return false
}

// release frees what was kept.
func (h *holder) release() {
	h.mu.Lock()
	kept := h.kept
	h.kept = nil
	h.mu.Unlock()
	if kept != nil {
		kept.close()
	}
}

// limit returns the first offset that may not be written yet. It lets the buffer grow while records wait there.
func (h *holder) limit(f *fetchBuffer, o bufferState, gate Gate) int64 {
	if h.kept != nil && o.answered && o.next >= h.kept.snapshot().next {
		h.release()
	}
	h.overflowed = h.overflowed && !o.atEnd
	if len(o.steps) == 0 {
		f.unhold()
		return math.MaxInt64
	}
	head := o.steps[0]
	if gate.Shut && !h.overflowed && gate.Limit < o.next {
		blocked := head.Offset >= gate.Limit || head.Kind == fetchplan.Data && head.End() > gate.Limit
		switch {
		case f.hold(blocked), !blocked:
			return min(gate.Limit, h.decided(f, o, gate.Limit))
		default:
			h.overflowed = true
			h.log.Debug("copying past the consistency group's point, because the records after it do not fit in memory")
		}
	}
	limit := h.decided(f, o, math.MaxInt64)
	if limit > head.Offset {
		f.unhold()
	}
	return limit
}

// decided returns the first offset of a transaction that waits for its marker. It does not look at or beyond another limit.
func (h *holder) decided(f *fetchBuffer, o bufferState, other int64) int64 {
	// waitsAt reports that the first step must wait if the one at an offset does. A hole waits together with its original.
	waitsAt := func(offset int64) bool {
		return offset <= o.steps[0].Offset || o.steps[0].Kind == fetchplan.Hole && !fetchplan.Packs(o.below(offset).steps)
	}
	for position := o.steps[0].Offset; position < other && (h.decidedAt != o.next || waitsAt(h.decidedBelow)); {
		buffered := o.buffered()
		transactions := buffered.Transactions()
		h.transactional = h.transactional || len(transactions) > 0
		undecided, waits := h.begun.Undecided(buffered, slices.DeleteFunc(transactions, func(t point.Transaction) bool { return t.First < h.streamedBelow }))
		if h.decidedBelow, h.decidedAt = o.next, o.next; waits {
			h.decidedBelow = undecided.First
		}
		if !waits || !waitsAt(undecided.First) {
			break
		}
		if h.decidedBelow = position; f.hold(true) {
			break
		}
		h.log.Debug("copying a transaction before its marker has been fetched, because it does not fit in memory", "offset", undecided.First)
		h.streamedBelow = undecided.First + 1
	}
	return max(h.decidedBelow, o.steps[0].Offset)
}

// beforeWrite must precede each write of the steps, which stays below the offset end.
func (h *holder) beforeWrite(ctx context.Context, o bufferState, end int64) error {
	gate := h.topic.Gate(h.number)
	if !gate.Shut || min(end, o.next) > gate.Limit {
		h.strays.Add(1)
	}
	if (h.transactional || o.steps[0].Transactional) && !h.record.get().Transactional {
		if err := h.record.store(ctx, func(r *state.Partition) { r.Transactional = true }); err != nil {
			return err
		}
	}
	if o.holes == 0 || o.fetched <= h.thinnedBelow {
		return nil
	}
	err := h.noteThinning(ctx)
	if err == nil {
		h.thinnedBelow = o.fetched
	}
	return err
}

// noteThinning must precede a write that passes records which the source has removed.
func (h *holder) noteThinning(ctx context.Context) error {
	if !h.topic.Gate(h.number).Grouped {
		return nil
	}
	return h.record.store(ctx, func(r *state.Partition) { r.Thinnings++ })
}

// passed drops the steps of a buffer that have been written, up to the log end.
func (h *holder) passed(f *fetchBuffer, o bufferState, end int64) {
	h.begun.Pass(o.steps, end, f.compacted)
	h.at = end
	if h.kept != nil && f == h.open {
		// The two may come from different leaders of the source, and must not be mixed.
		h.release()
	} else if h.kept != nil && f != h.kept {
		h.kept.advance(end)
	}
	f.advance(end)
}

// whole reports that the log ends between transactions.
func (h *holder) whole() bool { return h.at == h.writer.End() && h.begun.None() }

// progress is safe to call at any time. With details it lists the transactions.
func (h *holder) progress(status api.PartitionStatus, details bool) point.Snapshot {
	record := h.record.get()
	p := point.Snapshot{
		Partition: point.Partition{Topic: status.Topic, Number: h.number}, LastPlain: point.Unknown, OpenTransaction: point.Unknown,
		Position: status.DestinationOffset, Fetched: status.DestinationOffset, SourceEnd: status.SourceOffset, Trouble: status.Detail(),
		Diverged: record.Failure != nil && record.Failure.Cause.NeedsRebuild(),
	}
	if status.OpenTransactionOffset != nil {
		p.OpenTransaction = *status.OpenTransactionOffset
	}
	h.mu.Lock()
	longest := h.open
	if longest == nil || h.kept != nil && h.kept.snapshot().next > longest.snapshot().next {
		longest = h.kept
	}
	h.mu.Unlock()
	if longest != nil {
		longest.describe(&p, details)
	}
	// These are read last, because they are raised before a write.
	p.History = point.History{Owner: h.owner, Strays: h.strays.Load(), Thinnings: h.record.get().Thinnings}
	return p
}
