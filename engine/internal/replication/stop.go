package replication

import (
	"context"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency/point"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/lifecycle"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// stopper ends a partition's copy for a failover, without the source.
type stopper struct {
	shared
	verifier *verifier

	// tailCheckEnds is when it gives up reading the tail from remote storage.
	tailCheckEnds time.Time
	// checked is the position of the stop that was just stored, if no foreign write was found there. The offset gap begins from it.
	checked *destinationPosition
}

// seal fences off an unacknowledged write with a marker. It omits the marker if the position shows that the write has
// landed, so that both logs end at the same offset whenever possible.
func (s *stopper) seal(ctx context.Context) error {
	if !s.writer.InFlight() {
		return nil
	}
	at, err := s.verifier.readPosition(ctx)
	if err != nil && foreignWrite(err) == nil {
		return err
	}
	if !s.writer.InFlight() {
		return nil
	}
	if s.record.get().Unsealed == nil {
		if err := s.record.store(ctx, func(r *state.Partition) { r.Unsealed = &at.end }); err != nil {
			return err
		}
	}
	if err := s.writer.Seal(ctx, at.Log); err != nil {
		return err
	}
	s.log.Info("sealed the log against an unacknowledged write")
	return nil
}

func (s *stopper) storeStop(ctx context.Context, ended finished, failingOver bool) error {
	at, err := s.verifier.readPosition(ctx)
	if err == nil && !s.verifier.verified(at) {
		err = s.checkForeignWritesBriefly(ctx, at)
	}
	foreign := foreignWrite(err)
	if err != nil && foreign == nil {
		return err
	}
	stop := state.Stop{LastMirrored: at.end, LogEnd: at.end}
	if from := s.uncheckedFrom(at, ended); from < at.end {
		if stop.LastMirrored, err = at.reader().RecordsEnd(ctx, min(max(from, at.start), at.end), at.end); err != nil {
			return err
		}
	}
	record := s.record.get()
	if stop.Cut, stop.Point = !ended.whole, ended.point; ended.at != point.Unknown && (stop.LastMirrored != ended.at || foreign != nil) {
		// Something has landed after the last write.
		stop.Cut, stop.Point = record.Transactional, 0
	}
	if record.LeftOut != nil {
		stop.LastMirrored = min(stop.LastMirrored, *record.LeftOut)
	}
	for _, failure := range []*state.Failure{foreign, record.Failure} {
		if failure != nil && failure.Offset >= 0 {
			stop.LastMirrored = min(stop.LastMirrored, failure.Offset)
		}
	}
	if foreign != nil && (record.Failure == nil || record.Failure.Cause != api.CauseDiverged) {
		stop.Divergence = foreign.Detail()
	}
	stop.Incomparable = record.Failure.Incomparable()
	s.status.noteSource(&stop, foreign == nil && record.LeftOut == nil && (record.Failure == nil || !record.Failure.Cause.NeedsRebuild()))
	if failingOver {
		stop.Gap = s.gapAfter(stop.LogEnd)
	}
	if err = s.record.transition(ctx, lifecycle.Stop, stopAt(stop)); err == nil && foreign == nil {
		s.checked = &at
	}
	return err
}

// position returns the one that the stop has checked, but only once. Padding from an outdated position does no harm: it
// fails, or the log's end shows it.
func (s *stopper) position(ctx context.Context) (destinationPosition, error) {
	if at := s.checked; at != nil {
		s.checked = nil
		return *at, nil
	}
	return s.verifier.readPosition(ctx)
}

// uncheckedFrom returns the offset from which only batches count as mirrored. A marker there may be the seal, or may
// have taken the place of a batch that the leader lost.
func (s *stopper) uncheckedFrom(at destinationPosition, ended finished) int64 {
	from := at.end
	if verified := s.verifier.verifiedEnd; ended.at != point.Unknown {
		from = min(from, ended.at)
	} else if verified >= 0 {
		from = verified
	}
	if unsealed := s.record.get().Unsealed; unsealed != nil {
		from = min(from, *unsealed)
	}
	return from
}

// checkForeignWritesBriefly is checkForeignWrites for a stop, which must finish even if the log's tail lies in remote
// storage that cannot be read. A later adoption or verify still compares that tail with the source.
func (s *stopper) checkForeignWritesBriefly(ctx context.Context, at destinationPosition) error {
	remote, err := at.Log.Cluster.Remote(ctx, at.Log.Leader, max(at.end-1, at.start))
	if err != nil {
		return err
	}
	checking := ctx
	if remote {
		if s.tailCheckEnds.IsZero() {
			s.tailCheckEnds = time.Now().Add(kafka.ReadPatience)
		}
		var cancel context.CancelFunc
		checking, cancel = context.WithDeadline(ctx, s.tailCheckEnds)
		defer cancel()
	}
	if _, err = s.verifier.checkForeignWrites(checking, at); err == nil || foreignWrite(err) != nil || checking.Err() == nil || ctx.Err() != nil {
		return err
	}
	s.log.Warn("stopping without a check for foreign writes, because the log's tail cannot be read from remote storage", "error", err)
	return nil
}
