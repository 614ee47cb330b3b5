package replication

import (
	"context"
	"errors"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency/point"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/fetchplan"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// finishWithin bounds the writes of a stop or a pause. It allows for a fence.
const finishWithin = 8 * time.Second

var errMarkerLanded = errors.New("a late marker has taken a record's offset")

// Target is where a partition's consistency group is to end. The zero value is that of a partition without such a point.
type Target struct {
	point.Target
	Serial  int64
	Outside []point.ID
}

// finished says how a partition's log ends, if it ends at the offset at.
type finished struct {
	at    int64
	whole bool
	// point is the serial of the point at which it ends, or 0.
	point int64
}

// finisher writes from memory what a copy needs in order to end well: the rest of its consistency group's point, or
// else of the transactions that it has begun. It fetches nothing.
type finisher struct {
	shared
	verifier *verifier
	copier   *copier
	holder   *holder

	// A stop that is interrupted or repeated keeps to its plan, and to its result.
	plan   *ending
	result *finished
}

// forget must be called before the partition copies again.
func (f *finisher) forget() { f.plan, f.result = nil, nil }

// finish never fails, because a stop must go on without it. With prefixOnly it pads over no record, so that the copy can be resumed.
func (f *finisher) finish(ctx context.Context, target Target, prefixOnly bool) finished {
	record := f.record.get()
	if f.result != nil {
		return *f.result
	}
	if !record.Transactional && target.Serial == 0 {
		return finished{at: point.Unknown, whole: true}
	}
	ctx, cancel := context.WithTimeout(ctx, finishWithin)
	defer cancel()
	if prefixOnly {
		defer f.forget()
	}
	for retries := (timing.Backoff{}); ; {
		err := f.attempt(ctx, target, prefixOnly)
		if err == nil {
			f.result = &finished{at: f.writer.End(), whole: f.plan.Whole, point: f.plan.point}
			return *f.result
		}
		_, permanent := errors.AsType[*state.Failure](err)
		if permanent || errors.Is(err, errMarkerLanded) || timing.Sleep(ctx, retries.Fail()) != nil {
			f.log.Warn("could not finish the transactions that were begun", "error", err)
			return finished{at: point.Unknown, whole: !f.record.get().Transactional}
		}
	}
}

// ending is a plan that is being carried out.
type ending struct {
	fetchplan.Ending
	rest  *fetchBuffer
	point int64
}

func (f *finisher) attempt(ctx context.Context, target Target, prefixOnly bool) error {
	at, err := f.verifier.readPosition(ctx)
	if err != nil {
		return err
	}
	if f.plan == nil {
		if err := f.checkLanded(ctx, at, f.holder.kept); err != nil {
			return err
		}
		f.holder.moveTo(at.end, api.UnknownOffset)
		f.plan = f.makePlan(target, prefixOnly)
	}
	rest := f.plan.rest
	if err := f.checkLanded(ctx, at, rest); err != nil {
		return err
	}
	if f.holder.passed(rest, rest.snapshot(), at.end); len(rest.snapshot().steps) == 0 {
		return nil
	}
	if !f.verifier.verified(at) {
		if _, err := f.verifier.checkForeignWrites(ctx, at); err != nil {
			return err
		}
	}
	if leftOut := f.plan.LeftOut; leftOut != point.Unknown && f.record.get().LeftOut == nil {
		if err := f.record.store(ctx, func(r *state.Partition) { r.LeftOut = &leftOut }); err != nil {
			return err
		}
	}
	for o := rest.snapshot(); len(o.steps) > 0; o = rest.snapshot() {
		if err := f.copier.write(ctx, verifiedPosition{destinationPosition: at}, rest, o, o.next); err != nil {
			return err
		}
	}
	return nil
}

// checkLanded takes the place of the tail check where the log has grown over a buffer's steps without a reply.
func (f *finisher) checkLanded(ctx context.Context, at destinationPosition, buffer *fetchBuffer) error {
	// Where there are no steps, any marker that has not been checked may be in a record's place.
	from, recordsEnd := f.verifier.verifiedEnd, at.end
	if buffer != nil {
		o := buffer.snapshot()
		if from = max(from, o.next); from >= at.end {
			from, recordsEnd = -1, -1
		}
		landed := o.below(at.end).steps
		for _, step := range landed {
			if step.HasRecords() {
				from, recordsEnd = landed[0].Offset, max(recordsEnd, min(step.End(), at.end))
			}
		}
	}
	if from < 0 || from >= at.end {
		return nil
	}
	end, err := at.reader().RecordsEnd(ctx, max(from, at.start), at.end)
	if err == nil && end < recordsEnd {
		return errMarkerLanded
	}
	return err
}

func (f *finisher) makePlan(target Target, prefixOnly bool) *ending {
	position, kept := f.writer.End(), f.holder.kept
	buffered, how := fetchplan.Buffered{Next: position}, planning{}
	if kept != nil && f.record.get().Failure == nil {
		buffered, how = kept.snapshot().buffered(), kept.planning
	}
	progress := f.holder.progress(api.PartitionStatus{DestinationOffset: position}, false)
	progress.Fetched = buffered.Next
	var plan ending
	switch member := func(t point.Transaction) bool { return target.Holds(t, target.Outside) }; {
	case target.Serial == 0 || !progress.Reaches(target.Target):
		if plan.Ending = f.holder.begun.Finish(buffered); prefixOnly && plan.LeftOut != point.Unknown {
			plan.Ending = fetchplan.Ending{LeftOut: point.Unknown}
		}
	case prefixOnly:
		plan.Ending = buffered.Until(target.Limit, member)
		plan.Whole = target.Limit == target.End
	default:
		plan.Ending, plan.point = buffered.Until(target.End, member), target.Serial
	}
	plan.rest = detachedBuffer(how, position, plan.Steps)
	return &plan
}
