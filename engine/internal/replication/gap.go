package replication

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

const (
	// GapWithin bounds the time that a stop spends on the offset gap, since a failover must finish.
	GapWithin = time.Minute
	// gapStallsAfter is how long markers may be refused before the gap is given up. It outlasts the fencing of a hung broker.
	gapStallsAfter = 20 * time.Second
	// WidestLag is the lag from which no gap is begun, because the padding would not reach the source's log end in time.
	WidestLag = 5_000_000
	// tailGuardedFor is how long a kept tail, of which there is no other copy, holds the destination's log start back.
	// It has to end, since that is all that bounds a copy whose source is limited by size.
	tailGuardedFor = 7 * 24 * time.Hour
)

var errMarkersInFlight = errors.New("markers of the offset gap may still be in flight")

// gapper leaves the offset gap after a halted partition's last record. The markers need no exact places, so it may seal
// after any error and go on.
type gapper struct {
	shared
	verifier *verifier
	appender *appender
	stopper  *stopper

	// giveUpAt is the end of its time, and paddedAt when it last got further.
	giveUpAt, paddedAt time.Time
	// sealedLate is set once a seal was tried after the time had run out.
	sealedLate bool
}

// gapAfter returns the gap that a failover is to leave after a log end, or nil if the mirror or the partition needs none.
func (s *shared) gapAfter(logEnd int64) *state.Gap {
	length, pace := s.topic.Settings().OffsetGap, s.status.pace()
	to := pace.GapEnd(length, logEnd, time.Now())
	if length == 0 || to == logEnd {
		return nil
	}
	return &state.Gap{From: logEnd, To: to, Ended: to == api.UnknownOffset || pace.End-logEnd > WidestLag}
}

// stopAt returns the change that stores a stop, and with it that its gap will be padded.
func stopAt(stop state.Stop) func(*state.Partition) {
	return func(r *state.Partition) { r.Stop, r.Padded = &stop, r.Padded || stop.Gap != nil && !stop.Gap.Ended }
}

// plan stores a gap for a partition that was halted without one, as by a promotion that has since become a stop.
func (g *gapper) plan(ctx context.Context) error {
	stop := *g.record.get().Stop
	if stop.Gap = g.gapAfter(stop.LogEnd); stop.Gap == nil {
		return nil
	}
	return g.record.store(ctx, stopAt(stop))
}

// attempt pads while wanted holds and the time lasts, and then stores where the log ends. The end of a complete gap is left
// to the commit that makes the topic writable, since another attempt would write nothing and find the same.
func (g *gapper) attempt(ctx context.Context, wanted func() bool) error {
	if err := g.settle(ctx); err != nil {
		return err
	}
	at, moving := g.stopper.position(ctx)
	if moving != nil && foreignWrite(moving) == nil {
		return moving
	}
	stop := *g.record.get().Stop
	gap := *stop.Gap
	foreign, err := at.reader().Find(ctx, max(gap.From, at.start), at.end, g.verifier.foreign)
	switch stop.LogEnd = at.end; {
	case foreign != nil:
		// An application has taken that offset, so it is too late for the rest.
		stop.LogEnd = max(foreign.BaseOffset, gap.From)
	case err == nil && moving == nil:
		stop.LogEnd, err = g.pad(ctx, at, gap.To, wanted)
	}
	if err != nil {
		return err
	}
	gap.Ended, stop.Gap = true, &gap
	end := func(r *state.Partition) { r.Stop = &stop }
	if stop.GapIncomplete() || !wanted() {
		return g.record.store(ctx, end)
	}
	g.record.stage(end)
	return nil
}

// settle seals the log after markers without a reply. If seals get none either, it waits until nothing can be in flight.
func (g *gapper) settle(ctx context.Context) error {
	switch {
	case !g.writer.InFlight():
		return nil
	case g.sealedLate:
		return errMarkersInFlight
	}
	g.sealedLate = !g.hasTime()
	return g.stopper.seal(ctx)
}

// pad returns the log end that it has reached.
func (g *gapper) pad(ctx context.Context, at destinationPosition, to int64, wanted func() bool) (int64, error) {
	var count int64
	for g.writer.End() < to && wanted() && g.hasTime() {
		from := g.writer.End()
		if err := g.appender.pad(ctx, to); err != nil {
			return 0, err
		}
		g.paddedAt, count = time.Now(), g.writer.End()-from
	}
	if count > 1 {
		// The writer reads the log's end after several markers, which shows that nobody else has written.
		return g.writer.End(), nil
	}
	end, err := at.Log.HighWatermark(ctx)
	if err == nil && end != g.writer.End() {
		err = errStalePosition
	}
	return end, err
}

func (g *gapper) hasTime() bool {
	return time.Now().Before(g.giveUpAt) && time.Since(g.paddedAt) < gapStallsAfter
}

// storePace keeps the source's pace for a later owner. A failure must not hold up the copy, and the next refresh tries again.
func (s *shared) storePace(ctx context.Context) {
	pace, stored := s.status.pace(), s.record.get().Pace
	unchanged := pace.SeenAt.Equal(stored.SeenAt) || !stored.SeenAt.IsZero() && pace.End == stored.End && pace.PerSecond+stored.PerSecond == 0
	if s.topic.Settings().OffsetGap == 0 || unchanged {
		return
	}
	if err := s.record.store(ctx, func(r *state.Partition) { r.Pace = pace }); err != nil {
		s.log.Debug("could not store the source's pace", "error", err)
	}
}

// guardedFrom returns the offset of the first kept tail that following the source's log start must not delete yet.
func (s *shared) guardedFrom() int64 {
	from := int64(math.MaxInt64)
	for _, tail := range s.record.get().Kept {
		if !tail.OnSource && time.Since(tail.KeptAt) < tailGuardedFor {
			from = min(from, tail.From)
		}
	}
	return from
}

// forgetTails drops the kept tails that lie below both logs' starts.
func (s *shared) forgetTails(ctx context.Context, start int64) {
	gone := func(tail api.KeptTail) bool { return tail.To <= start }
	if !slices.ContainsFunc(s.record.get().Kept, gone) {
		return
	}
	if err := s.record.store(ctx, func(r *state.Partition) { r.Kept = slices.DeleteFunc(slices.Clone(r.Kept), gone) }); err != nil {
		s.log.Debug("could not forget the deleted tails", "error", err)
	}
}
