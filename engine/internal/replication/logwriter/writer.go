package logwriter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/batch"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

const (
	// lastEpoch is where a producer ID is retired, well before its 16 bits run out.
	lastEpoch = 30_000
	// oldAfter is the age from which a batch's timestamps may make a broker expire the producer, if it does not tell
	// its producer.id.expiration.ms. The default is a day.
	oldAfter = 10 * time.Minute
)

var errNoPosition = errors.New("the position must be read before the next write")

// Writer appends to one partition. It is not safe for concurrent use. After any error it refuses to write until
// [Writer.Sync] has succeeded.
type Writer struct {
	identity Identity
	log      kafka.Log
	synced   bool
	end      int64
	// maxPossibleEnd is the highest log end that this writer's failed or unchecked writes can have produced.
	maxPossibleEnd int64
	epoch          int16
	sequence       int32
	unacked        unacknowledged
	// reservedEpoch is a fence epoch that is stored and known not to be in flight, so it can still be used; 0 if none.
	reservedEpoch int16
	// syncedAt is when the last read of the position began.
	syncedAt time.Time
	anchor   anchor
	// syncedEnd is the log end that the last read of the position found.
	syncedEnd int64
	// doubtful holds the batches that were not acknowledged at their offsets, until a later write succeeds.
	doubtful map[batchID]placement
}

// NewWriter returns a writer. After an unclean handover, a write of the previous owner may still be in flight.
func NewWriter(identity Identity, cleanHandover bool) *Writer {
	w := &Writer{identity: identity}
	if !cleanHandover && identity.Producer().Assigned {
		w.unacked.inherit()
	}
	return w
}

// End returns the offset that the next write takes. All below it is replicated, unless the last call failed.
func (w *Writer) End() int64 { return w.end }

// MaxPossibleEnd returns the highest log end that this writer's failed or unchecked writes can have produced.
func (w *Writer) MaxPossibleEnd() int64 { return w.maxPossibleEnd }

// Reach returns an offset that no write so far can take the log end beyond. A previous owner's write may have any length.
func (w *Writer) Reach() int64 {
	if w.unacked.inherited {
		return math.MaxInt64
	}
	return w.OwnReach()
}

// OwnReach is [Writer.Reach] for this owner's writes alone.
func (w *Writer) OwnReach() int64 { return max(w.end, w.maxPossibleEnd) }

// NeedsFence reports an unacknowledged write, because of which the next gap must begin with a [Writer.Fence].
func (w *Writer) NeedsFence() bool { return w.unacked.pending() }

// InFlight reports that an unacknowledged write is recent enough to still reach the log.
func (w *Writer) InFlight() bool {
	return w.unacked.lingers() && (w.unacked.pending() || w.fenceMissing())
}

// fenceMissing reports a fence that may have been sent, and that the broker does not have. Its epoch is
// above that of the batches, so it can land even after they have passed its offset.
func (w *Writer) fenceMissing() bool {
	return w.identity.Producer().Epoch > w.epoch && w.reservedEpoch != w.epoch+1
}

// Lingers returns how long an unacknowledged write may still arrive, even one that a later batch has passed. A batch that
// is not recent waits that long, since it could make the broker expire the producer and take that write again.
func (w *Writer) Lingers() time.Duration { return max(w.unacked.timeLeft(), 0) }

// Sync reads the log end and the producer's state, and directs later writes to this log. The log end alone does not
// prove that the records below it are the source's: the caller must check them.
func (w *Writer) Sync(ctx context.Context, log kafka.Log) error {
	w.log, w.synced, w.syncedAt, w.anchor = log, false, time.Now(), anchor{}
	at, err := w.readPosition(ctx)
	if err != nil {
		return err
	}
	if err := w.locateInherited(ctx, at.end); err != nil {
		return err
	}
	stored := w.identity.Producer()
	w.unacked.resolve(at, stored.Epoch)
	switch {
	case at.producer != nil:
		w.epoch, w.sequence = at.producer.Epoch, advance(at.producer.LastSequence, 1)
	case at.end != w.end || w.epoch != stored.Epoch:
		// The broker has no state for the producer, and the writer has no sequence number for this log end and epoch.
		w.epoch, w.sequence = stored.Epoch, firstSequence(at.end)
	default:
		// Nothing has moved. Reuse the sequence number, so that the broker deduplicates a retry of a batch in flight.
	}
	w.end, w.syncedEnd, w.synced = at.end, at.end, true
	return nil
}

// firstSequence returns the sequence number for a producer that the broker has forgotten, and from which it therefore
// accepts any. The number is the log end, folded into 1..2^30 so that it fits an int32 and never wraps to 0.
//
// It depends only on the log end so that owners in this case choose alike, and the broker sees one's batch as a
// duplicate of another's. It is 0 only for an empty log, because a late marker can land first and make the broker
// remember the producer. The broker would then accept 0, at the wrong offset, but rejects any other as out of order.
func firstSequence(logEnd int64) int32 { return int32(min(logEnd, 1+logEnd%(1<<30))) }

// Append stores a batch of count records at the log end, with acks=all. It may change the header in raw.
func (w *Writer) Append(ctx context.Context, raw []byte, count int64) error {
	if err := w.recheckBeforeAppend(ctx, raw); err != nil {
		return err
	}
	id, err := w.begin(ctx)
	if err != nil {
		return err
	}
	ack, err := w.log.Append(ctx, w.stamp(raw, w.end, id, w.sequence))
	if err := w.appended(count, ack, err); err != nil {
		return err
	}
	w.unacked.overtake(w.end)
	w.anchor = anchor{confirmedAt: time.Now(), timestamp: timestamp(raw)}
	return nil
}

// stamp gives a batch the producer's ID, epoch and sequence. One for an offset that a failed write has covered is
// copied first, because an abandoned request may still hold its bytes, and must keep the header that it was given.
func (w *Writer) stamp(raw []byte, offset, id int64, sequence int32) kafka.Batch {
	if offset < w.maxPossibleEnd {
		raw = slices.Clone(raw)
	}
	batch.Restamp(raw, id, w.epoch, sequence)
	return kafka.Batch{Raw: raw, Offset: offset}
}

func timestamp(raw []byte) time.Time { return time.UnixMilli(batch.MaxTimestamp(raw)) }

// appended moves the log end over a batch, if the broker has acknowledged it there.
func (w *Writer) appended(count int64, ack kafka.Ack, err error) error {
	if err != nil || ack.BaseOffset != w.end {
		w.doubt()
	}
	switch {
	case err != nil:
		return w.failed(err, count)
	case ack.BaseOffset != w.end:
		return &MisplacedError{Want: w.end, Got: ack.BaseOffset, Count: count}
	case ack.Retimed:
		return w.failed(ErrRetimed, count)
	}
	w.sequence = advance(w.sequence, count)
	w.done(count)
	return nil
}

// recheckBeforeAppend reads the position again in the four cases where the sequence number may give no protection.
// First, a broker expires a producer by its records' timestamps, so it can forget one that copies old records at any
// moment, and then accept a late batch a second time. Second, a marker may be in flight for an offset that the log no
// longer reaches, and would take the batch's place. Third, a broker accepts sequence 0 after any write of an earlier epoch.
// Fourth, the sequence may have been restarted.
func (w *Writer) recheckBeforeAppend(ctx context.Context, raw []byte) error {
	if !w.synced {
		return errNoPosition
	}
	if err := w.tellNextOwner(ctx); err != nil {
		return err
	}
	if w.unacked.unsettled() || w.unacked.lingers() {
		oldest, err := w.oldestRemembered(ctx)
		if err != nil {
			return err
		}
		if timestamp(raw).Before(oldest) {
			return w.outwait(ctx)
		}
	}
	if w.sequenceRestarted() {
		return w.outwait(ctx)
	}
	if w.unacked.mayLandBeyond(w.end, w.syncedAt) {
		if err := w.unacked.awaitLanding(ctx); err != nil {
			return err
		}
		return w.expect(ctx, w.end)
	}
	if w.sequence == 0 {
		return w.expect(ctx, w.end)
	}
	return nil
}

// outwait returns once no unacknowledged write can arrive any more. It returns [ErrMoved] soon after one has.
func (w *Writer) outwait(ctx context.Context) error {
	for {
		// The last read of the position must begin after that time.
		over := !w.unacked.lingers()
		if err := w.expect(ctx, w.end); err != nil || over {
			return err
		}
		if err := timing.Sleep(ctx, min(FenceDelay, w.unacked.timeLeft())); err != nil {
			return err
		}
	}
}

// oldestRemembered returns the timestamp below which a batch may make the broker expire the producer. Half of the
// broker's time is kept in reserve, for a late request and for a clock that is ahead.
func (w *Writer) oldestRemembered(ctx context.Context) (time.Time, error) {
	expiration, err := w.log.ProducerExpiration(ctx)
	return time.Now().Add(-cmp.Or(expiration/2, oldAfter)), err
}

// Pad fills count offsets, at most [kafka.MaxMarkers], with abort markers, which no consumer sees.
func (w *Writer) Pad(ctx context.Context, count int64) error {
	return w.pad(ctx, count, time.Time{}, time.Time{})
}

// pad is Pad after batches that may not be replicated yet. If it cannot send its markers by sendBy, it first
// waits for the replicas. nextBy is [kafka.Markers.NextBy].
func (w *Writer) pad(ctx context.Context, count int64, sendBy, nextBy time.Time) error {
	if w.unacked.pending() {
		return errors.New("padding must wait for a fence")
	}
	id, err := w.begin(ctx)
	if err != nil {
		return err
	}
	markers := kafka.Markers{ProducerID: id, Epoch: w.epoch, Count: int(count), SendBy: sendBy, NextBy: nextBy}
	if err = w.log.Mark(ctx, markers); errors.Is(err, kafka.ErrTooLate) {
		if err := w.awaitReplicas(ctx, replicasPatience); err != nil {
			return err
		}
		markers.SendBy = time.Time{}
		err = w.log.Mark(ctx, markers)
	}
	if err != nil {
		return w.failed(err, count)
	}
	w.anchor.confirmedAt = time.Now()
	if count > 1 {
		// The response has one error code for all the markers, so only the log shows that each was written.
		end, err := w.log.HighWatermark(ctx)
		if err != nil {
			w.maxPossibleEnd = max(w.maxPossibleEnd, w.end+count)
			return err
		}
		if end != w.end+count {
			return fmt.Errorf("%w to %d, where padding should have brought it to %d", ErrMoved, end, w.end+count)
		}
	}
	w.done(count)
	return nil
}

// Fence fills one offset of a gap with a marker of a higher epoch, after which the broker rejects every earlier write.
// It first gives those writes time to land. If one did, it writes nothing and returns [ErrMoved].
func (w *Writer) Fence(ctx context.Context) error {
	if err := w.unacked.awaitLanding(ctx); err != nil {
		return err
	}
	if _, err := w.begin(ctx); err != nil {
		return err
	}
	if _, err := w.nextEpoch(ctx); err != nil {
		return err
	}
	if err := w.expect(ctx, w.end); err != nil {
		return err
	}
	if err := w.Seal(ctx, w.log); err != nil {
		return err
	}
	return w.expect(ctx, w.end+1)
}

// Seal writes a fence marker wherever the log ends. A stop uses it, since no mirrored batch follows that the marker
// could displace. It needs no position, which other producers may keep moving.
func (w *Writer) Seal(ctx context.Context, log kafka.Log) error {
	if !w.synced {
		// A fence that got an error may be in the log, where it would pass for this one.
		w.reservedEpoch = 0
	}
	w.synced = false
	epoch, err := w.nextEpoch(ctx)
	if err != nil {
		return err
	}
	w.unacked.fenced = true
	if err := log.Mark(ctx, kafka.Markers{ProducerID: w.identity.Producer().ID, Epoch: epoch, Count: 1}); err != nil {
		if errors.Is(err, kafka.ErrOutcomeUnknown) {
			w.reservedEpoch = 0
		}
		return w.failed(err, 1)
	}
	w.unacked.forget()
	w.reservedEpoch, w.maxPossibleEnd = 0, max(w.maxPossibleEnd, w.end+1)
	return nil
}

// nextEpoch stores and returns an epoch above every epoch that any owner may have sent.
func (w *Writer) nextEpoch(ctx context.Context) (int16, error) {
	if w.reservedEpoch > w.epoch {
		return w.reservedEpoch, nil
	}
	stored := w.identity.Producer()
	highest := max(stored.Epoch, w.epoch)
	if highest >= math.MaxInt16-1 {
		return 0, errors.New("the producer epoch is exhausted; a new producer ID is requested once no write can be in flight")
	}
	stored.Epoch = highest + 1
	if err := w.identity.StoreProducer(ctx, stored, w.end); err != nil {
		return 0, err
	}
	w.reservedEpoch = stored.Epoch
	return stored.Epoch, nil
}

// expect reads the position, and returns [ErrMoved] unless the log ends at end.
func (w *Writer) expect(ctx context.Context, end int64) error {
	if err := w.Sync(ctx, w.log); err != nil {
		return err
	}
	if w.end != end {
		w.synced = false
		return fmt.Errorf("%w from %d to %d", ErrMoved, end, w.end)
	}
	return nil
}

// begin returns the producer ID for a write. It gets a new ID if there is none, or if the epoch is nearly exhausted and
// no write is in flight. The writer is out of sync from here until done, so any error forces a [Writer.Sync].
func (w *Writer) begin(ctx context.Context) (int64, error) {
	if !w.synced {
		return 0, errNoPosition
	}
	w.synced = false
	stored := w.identity.Producer()
	if stored.Assigned && (stored.Epoch < lastEpoch || w.InFlight()) {
		return stored.ID, nil
	}
	id, err := w.log.NewProducerID(ctx)
	if err != nil {
		return 0, err
	}
	if err := w.identity.StoreProducer(ctx, state.Producer{ID: id, Assigned: true}, w.end); err != nil {
		return 0, err
	}
	w.epoch, w.sequence, w.reservedEpoch, w.anchor = 0, 0, 0, anchor{}
	return id, nil
}

func (w *Writer) done(count int64) {
	w.end += count
	w.synced, w.doubtful = true, nil
}

func (w *Writer) failed(err error, count int64) error {
	w.maxPossibleEnd = max(w.maxPossibleEnd, w.end+count)
	if w.unacked.failed(); errors.Is(err, kafka.ErrOutcomeUnknown) {
		w.unacked.add(w.end, count)
	}
	return err
}

// advance adds to a sequence number, which wraps to 0 after the largest int32, as in Kafka.
func advance(sequence int32, by int64) int32 {
	return int32((int64(sequence) + by) & math.MaxInt32)
}
