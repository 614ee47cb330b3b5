package replication

import (
	"context"
	"sync"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/batch"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// progress follows a partition through one step of an alignment.
type progress struct {
	step                string
	from, first, at, to int64
	began               time.Time
}

// shownStatus is what a partition reports, apart from its state and its record.
type shownStatus struct {
	mu       sync.Mutex
	row      api.PartitionStatus
	source   sourceEnds
	backlog  backlog
	trend    trend
	peak     peak
	progress progress
	caughtUp time.Time
}

func newShownStatus(topic string, record state.Partition) *shownStatus {
	return &shownStatus{
		peak:   newPeak(record.Pace),
		row:    api.PartitionStatus{Topic: topic, Partition: record.Partition, DestinationOffset: api.UnknownOffset},
		source: sourceEnds{api.UnknownOffset, api.UnknownOffset, api.UnknownOffset},
	}
}

func (s *shownStatus) snapshot(stored *storedRecord) api.PartitionStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	row := s.row
	record := stored.describe(&row)
	row.Lost, row.LostOffsets, row.SourcePeakRate, row.KeptTails = record.Lost, record.LostOffsets, s.peak.pace().PerSecond, record.Kept
	if f := record.Failure; f != nil && row.State == api.StateFailed {
		row.RetryAttempt = -1
		row.SetFailure(f.Cause, f.Offset, f.Detail())
	}
	if record.Stop != nil {
		record.Stop.Describe(&row)
	} else {
		s.describeLag(&row, record.Failure)
	}
	row.Alignment = s.progress.report()
	if repeats, some := record.RepeatedRange(); some {
		row.Repeats = &repeats
	}
	return row
}

// describeLag says how far a partition that has not stopped is behind. failure may be nil. The caller holds s.mu.
func (s *shownStatus) describeLag(row *api.PartitionStatus, failure *state.Failure) {
	row.SourceOffset, row.SourceSeenAt, row.Lag = s.source.end, s.backlog.seenAt, api.UnknownOffset
	if s.source.stable < s.source.end {
		row.OpenTransactionOffset = new(s.source.stable)
	}
	copied := row.DestinationOffset
	if row.SourceOffset < 0 || copied < 0 || failure.Incomparable() {
		return
	}
	if failure != nil && failure.Cause.NeedsRebuild() {
		// What lies beyond the point of divergence is not the source's, and the age of what it displaced is not known.
		row.Lag = max(row.SourceOffset-min(copied, failure.Offset), 0)
		return
	}
	wait := s.backlog.wait(copied, row.Cause.Retried(), time.Now())
	row.Lag, row.LagSeconds, row.RecoveryPointAt = max(row.SourceOffset-copied, 0), new(float64(wait.Milliseconds())/1000), s.backlog.recoveryPoint(copied)
	if row.State == api.StateMirroring || row.State == api.StateLogAlignment || row.State == api.StateULERecovery {
		row.LagGrowth = s.trend.report(wait)
	}
}

// noteSource puts into a stop what was last seen of the source. intact says that the log is the source's up to its last record.
func (s *shownStatus) noteSource(stop *state.Stop, intact bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stop.SourceOffset, stop.SourceSeenAt = s.source.end, s.backlog.seenAt.UTC(); intact {
		stop.RecoveryPointAt = s.backlog.recoveryPoint(stop.LastMirrored).UTC()
	}
}

func (g progress) report() *api.Alignment {
	if g.step == "" {
		return nil
	}
	a := &api.Alignment{Step: g.step, Done: g.at - g.from, Total: max(g.to, g.at) - g.from, SecondsLeft: -1}
	if g.at > g.first {
		a.SecondsLeft = int64(time.Since(g.began).Seconds() * float64(a.Total-a.Done) / float64(g.at-g.first))
	}
	return a
}

// track records the progress of an alignment step, which runs between two offsets and has reached at.
func (s *shownStatus) track(step string, from, at, to int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progress.step != step {
		s.progress = progress{step: step, from: from, first: at, began: time.Now()}
	}
	s.progress.at, s.progress.to = at, to
}

// trackTo moves the step that is being tracked on, within one large gap.
func (s *shownStatus) trackTo(at int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progress.at = at
}

// untrack ends the alignment step.
func (s *shownStatus) untrack() { s.track("", 0, 0, 0) }

func (s *shownStatus) sawNoLag() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.caughtUp = time.Now()
}

func (s *shownStatus) caughtUpAt() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.caughtUp
}

func (s *shownStatus) readSource(ctx context.Context, source Source) (ends sourceEnds, err error) {
	if ends.stable, err = source.Cluster.Offset(ctx, source.Leader, lookup.LastStable); err != nil {
		return ends, err
	}
	if ends.start, ends.end, err = source.Bounds(ctx); err == nil {
		s.sawSource(ends)
	}
	return ends, err
}

func (s *shownStatus) sawSource(ends sourceEnds) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.source = ends
	copied, now := s.row.DestinationOffset, time.Now()
	s.backlog.saw(ends.end, copied, now)
	s.peak.saw(ends.end, now)
	if copied >= 0 {
		s.trend.saw(max(ends.end-copied, 0), now)
	}
}

// waited notes how long a turn of the copy loop took, and why.
func (s *shownStatus) waited(bottleneck api.Bottleneck, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trend.waited(bottleneck, took)
}

// dateBacklog fetches one batch to learn the age of a backlog that predates this owner and is not moving. After an
// error, the next call retries.
func (s *shownStatus) dateBacklog(ctx context.Context, topic Topic) {
	s.mu.Lock()
	undated, position := s.backlog.undated(s.row.DestinationOffset), max(s.row.DestinationOffset, s.source.start)
	s.mu.Unlock()
	if !undated {
		return
	}
	source, err := topic.Source(ctx, s.row.Partition)
	if err != nil {
		return
	}
	fetched, err := source.Cluster.FetchRaw(ctx, source.Leader, position, 1)
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Records without a timestamp must not be fetched again and again.
	s.backlog.stamp = time.Now()
	for b, err := range batch.Each(fetched.Data) {
		if err == nil {
			s.backlog.date(b.MaxTimestamp)
		}
		break
	}
}

func (s *shownStatus) pace() state.SourcePace {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peak.pace()
}

func (s *shownStatus) lastSource() sourceEnds {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.source
}

// wrote updates the destination's log end and the counters. newest is the highest timestamp of a copied batch, or 0.
func (s *shownStatus) wrote(end, newest int64, count func(*api.Counters)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.row.DestinationOffset = end
	s.backlog.date(newest)
	count(&s.row.Copied)
}

func (s *shownStatus) edit(change func(*api.PartitionStatus)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.row)
}
