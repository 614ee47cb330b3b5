package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/batch"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/logdiff"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/logwriter"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// destinationPosition is a partition at the destination's current leader, with its log start and log end.
type destinationPosition struct {
	Destination
	start, end int64
}

// verifiedPosition is a partition on both clusters, after the destination's log has been checked against the source's.
type verifiedPosition struct {
	destinationPosition
	source Source
	ends   sourceEnds
}

// verifier reads the destination's position, and checks that the log below it is the source's.
type verifier struct {
	shared
	// verifiedEnd is the log end up to which the destination is known to match the source, or -1.
	verifiedEnd int64
	// lastAckedEnd is the last log end that the broker reported, to a read or in its response to a batch.
	lastAckedEnd int64
	// lastInspectedEnd is the log end at which the tail was last found to have no foreign write, or -1.
	lastInspectedEnd int64
	// leaderEpoch is the highest seen on the destination; older metadata is not acted on.
	leaderEpoch int32
	// retimed is set from a [logwriter.ErrRetimed] until the tail has been checked.
	retimed bool
}

// appended notes the end of a replicated batch whose offset the broker has acknowledged.
func (v *verifier) appended(end int64) { v.verifiedEnd, v.lastAckedEnd = end, end }

// trustBelow sets the offset below which the destination counts as matching the source.
func (v *verifier) trustBelow(offset int64) { v.verifiedEnd = offset }

func (v *verifier) verified(at destinationPosition) bool { return at.end == v.verifiedEnd }

// readPosition reads the destination's log start and log end. If the log end keeps moving, it looks for another
// producer's writes. If it finds some, it returns the position together with that failure.
func (v *verifier) readPosition(ctx context.Context) (at destinationPosition, err error) {
	if at.Destination, err = v.topic.Destination(ctx, v.number); err != nil {
		return at, err
	}
	leader := at.Log.Leader
	if leader.Epoch < v.leaderEpoch {
		return at, kafka.Destination.Wrap("find the leader", kerr.FencedLeaderEpoch)
	}
	v.leaderEpoch = leader.Epoch
	if at.start, err = at.Log.Cluster.Offset(ctx, leader, lookup.LogStart); err != nil {
		return at, err
	}
	err = v.writer.Sync(ctx, at.Log)
	at.end, v.lastAckedEnd = v.writer.End(), v.writer.End()
	if moving := err; errors.Is(err, logwriter.ErrMoved) || errors.Is(err, logwriter.ErrUnreplicated) {
		if at.end, err = at.Log.HighWatermark(ctx); err == nil {
			_, err = v.checkForeignWrites(ctx, at)
		}
		err = cmp.Or(err, moving)
	}
	if err == nil || foreignWrite(err) != nil {
		v.status.edit(func(s *api.PartitionStatus) { s.DestinationOffset = at.end })
	}
	return at, err
}

// foreignWrite returns the failure that checkForeignWrites found, or nil.
func foreignWrite(err error) *state.Failure {
	if failure, ok := errors.AsType[*state.Failure](err); ok && failure.Cause == api.CauseDiverged {
		return failure
	}
	return nil
}

// verifyPosition reads the destination's log end and checks what lies below it: that no other producer has written,
// that the source has not been truncated, and that the tail matches the source.
func (v *verifier) verifyPosition(ctx context.Context) (r verifiedPosition, err error) {
	if r.destinationPosition, err = v.readPosition(ctx); err != nil {
		return r, err
	}
	from, err := v.checkForeignWrites(ctx, r.destinationPosition)
	if err != nil {
		return r, err
	}
	if r.source, err = v.topic.Source(ctx, v.number); err != nil {
		return r, err
	}
	if r.ends, err = v.status.readSource(ctx, r.source); err != nil {
		return r, err
	}
	if err := v.checkEpoch(ctx, r.source); err != nil {
		return r, err
	}
	return r, v.checkTail(ctx, r, from)
}

// checkEpoch detects that the source has truncated records that were already copied, even if it has grown past them since.
func (v *verifier) checkEpoch(ctx context.Context, source Source) error {
	record, position := v.record.get(), v.writer.End()
	last := record.Epoch
	if last != nil && last.From >= position {
		last = record.PreviousEpoch
	}
	if last == nil || last.From >= position {
		return nil
	}
	found, err := source.Cluster.EpochEnd(ctx, source.Leader, last.Epoch)
	if err != nil || found.End < 0 {
		return err
	}
	if found.Epoch >= 0 && found.Epoch < last.Epoch {
		// A new replica learns the leader epochs from the batches, so it lacks an epoch that the log cleaner has emptied. If
		// the earlier epoch reaches past the position, only a batch among the copied offsets proves a truncation.
		if found.End >= position {
			other, err := source.Find(ctx, max(last.From, v.status.lastSource().start), position, func(batch.Batch) bool { return true })
			if err != nil || other == nil {
				return err
			}
		}
		found.End = min(found.End, last.From)
	}
	if found.End >= position {
		return nil
	}
	return v.truncated(source, found.End, fmt.Sprintf(
		"the source's log was cut at offset %d, after the offsets up to %d had been copied from its leader epoch %d", found.End, position, last.Epoch))
}

func (v *verifier) truncated(source Source, offset int64, what string) *state.Failure {
	cause := "An unclean leader election does that"
	if source.Leader.TopicID == [16]byte{} {
		cause = "The source's topic was re-created, or had an unclean leader election"
	}
	return v.failure(api.CauseSourceTruncated, offset, "%s. %s", what, cause)
}

// checkTail compares the last batch, the padding after it, and all that is new since the last check.
func (v *verifier) checkTail(ctx context.Context, r verifiedPosition, from int64) error {
	var failure error
	record := v.record.get()
	pair := logdiff.Pair{Source: r.source.Log, Destination: r.reader(), Keyless: record.Keyless.OffsetRange, Kept: record.Kept}
	err := pair.Compare(ctx, max(from, record.Start), v.writer.End(), func(d logdiff.Difference) bool {
		switch d.Kind {
		case logdiff.Unconfirmed:
		case logdiff.Covered, logdiff.Open:
			failure = logdiff.Diverged(api.CauseDiverged, v.number, d)
		case logdiff.Changed, logdiff.Beyond:
			failure = v.explainMismatch(r, d)
		}
		return failure == nil
	})
	if err := errors.Join(failure, err); err != nil {
		return err
	}
	v.verifiedEnd, v.retimed = v.writer.End(), false
	return nil
}

// explainMismatch returns the failure for a write of the engine's that the source does not have at that offset. The
// engine itself can cause that only by a late marker; anything else means that the source was truncated.
func (v *verifier) explainMismatch(r verifiedPosition, d logdiff.Difference) *state.Failure {
	if v.retimed {
		return v.failure(api.CauseDiverged, d.Offset,
			"the destination replaced the timestamps from offset %d on, because its message.timestamp.type was changed to LogAppendTime", d.Offset)
	}
	if d.Record == nil && d.Offset >= v.verifiedEnd && (v.verifiedEnd >= 0 || v.writer.NeedsFence()) {
		return logdiff.Diverged(api.CauseDiverged, v.number, d)
	}
	return v.truncated(r.source, d.Offset, fmt.Sprintf("%s; the source ends at %d and the destination at %d", d, r.ends.end, v.writer.End()))
}

// checkForeignWrites checks that only the partition's own producer wrote the log's tail, and that no batch in doubt is
// misplaced there. It returns where that tail begins, and does not contact the source.
func (v *verifier) checkForeignWrites(ctx context.Context, at destinationPosition) (int64, error) {
	log, record, start, end := at.reader(), v.record.get(), at.start, at.end
	if v.verifiedEnd >= 0 && start > max(v.verifiedEnd, v.writer.MaxPossibleEnd()) {
		return 0, v.failure(api.CauseDiverged, v.verifiedEnd,
			"something else wrote to the destination from offset %d, and its log now starts at %d", v.verifiedEnd, start)
	}
	from, err := log.TailStart(ctx, start, end)
	if err != nil {
		return 0, err
	}
	if v.verifiedEnd >= 0 {
		from = min(from, v.verifiedEnd)
	}
	floor := max(start, record.Adopted)
	first, err := log.Find(ctx, max(from, floor), end, func(b batch.Batch) bool { return v.foreign(b) || v.writer.Misplaced(b) != nil })
	if err != nil || first == nil {
		return from, err
	}
	if !v.foreign(*first) {
		e := v.writer.Misplaced(*first)
		return 0, v.failure(api.CauseDiverged, min(e.Want, e.Got), "the destination's log end moved before a batch arrived, so %v", e)
	}
	// Search back for where the foreign writes began.
	for span := int64(16); first.BaseOffset <= from && from > floor; span *= 8 {
		from = max(floor, from-span)
		earlier, err := log.Find(ctx, from, first.BaseOffset, v.foreign)
		if err != nil {
			return 0, err
		}
		if earlier != nil {
			first = earlier
		}
	}
	return 0, v.failure(api.CauseDiverged, first.BaseOffset,
		"something else wrote to the destination at offset %d; its log now ends at %d", first.BaseOffset, end)
}

func (v *verifier) foreign(b batch.Batch) bool {
	producer := v.record.get().Producer
	return !producer.Assigned || b.ProducerID != producer.ID
}

// errStalePosition ends an attempt whose leader or log end is out of date.
var errStalePosition = errors.New("the partition's leader or log end changed")

// recheck runs at each refresh. It detects the changes that an append would reveal but an idle partition would miss,
// and follows the source's log start.
func (v *verifier) recheck(ctx context.Context, r *verifiedPosition, idle bool) error {
	destination, err := v.topic.Destination(ctx, v.number)
	if err != nil {
		return err
	}
	source, err := v.topic.Source(ctx, v.number)
	if err != nil {
		return err
	}
	if destination.Log.Leader != r.Log.Leader || source != r.source {
		return errStalePosition
	}
	if idle {
		if end, err := destination.Log.End(ctx); err != nil {
			return err
		} else if end != v.writer.End() {
			return errStalePosition
		}
		if source.Leader.TopicID == [16]byte{} {
			// Without topic IDs, only the records show that a topic was re-created.
			if *r, err = v.verifyPosition(ctx); err != nil {
				return err
			}
		}
	}
	v.followStart(ctx, r, min(v.status.lastSource().start, v.writer.End(), v.topic.KeepFrom(v.number), v.guardedFrom()))
	v.forgetTails(ctx, min(r.start, v.status.lastSource().start))
	v.storePace(ctx)
	return nil
}

func (v *verifier) followStart(ctx context.Context, r *verifiedPosition, start int64) {
	if start <= r.start || v.topic.Settings().OwnRetention {
		return
	}
	v.writer.BeforeTrim()
	// A topic with cleanup.policy=compact alone rejects DeleteRecords, and keeps the older records.
	err := r.Log.Cluster.Trim(ctx, r.Log.Leader, start)
	if err == nil || errors.Is(err, kerr.PolicyViolation) {
		r.start = start
		return
	}
	v.log.Warn("could not follow the source's log start", "offset", start, "error", err)
}

// checkAck returns the failure for an error that reports a misplaced batch. It leaves a retimed one to the tail check.
func (v *verifier) checkAck(ctx context.Context, err error) *state.Failure {
	v.retimed = v.retimed || errors.Is(err, logwriter.ErrRetimed)
	e, misplaced := errors.AsType[*logwriter.MisplacedError](err)
	if !misplaced {
		return nil
	}
	if e.Got > e.Want {
		at := v.displacedAt(ctx, e.Want)
		return v.failure(api.CauseDiverged, at, "something else wrote to the destination at offset %d, so %v", at, e)
	}
	_, err = v.topic.Destination(ctx, v.number)
	if failure, ok := errors.AsType[*state.Failure](err); ok {
		return failure
	}
	return v.failure(api.CauseDiverged, e.Got, "the destination lost the end of its log, so %v", e)
}

// displacedAt returns the start of the foreign write that displaced a batch from want. The response to a single marker
// has no offset, so that write may have come before the last markers.
func (v *verifier) displacedAt(ctx context.Context, want int64) int64 {
	destination, err := v.topic.Destination(ctx, v.number)
	if err != nil {
		return v.lastAckedEnd
	}
	switch first, err := destination.reader().Find(ctx, v.lastAckedEnd, want, v.foreign); {
	case err != nil:
		return v.lastAckedEnd
	case first != nil:
		return first.BaseOffset
	}
	return want
}

// inspect reads the position of a partition that is not copying, and checks that nobody else has written.
func (v *verifier) inspect(ctx context.Context) error {
	at, err := v.readPosition(ctx)
	if err != nil || at.end == v.verifiedEnd || at.end == v.lastInspectedEnd || v.record.get().Failure != nil {
		return err
	}
	if _, err = v.checkForeignWrites(ctx, at); err == nil {
		v.lastInspectedEnd = at.end
	}
	return err
}
