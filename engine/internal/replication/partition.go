// Package replication copies partitions at identical offsets. It is the counterpart of KIP-1279's MirrorFetcherThread.
//
// [Fetchers] reads raw batches from the source into a buffer for each partition, where fetchplan turns them into steps.
// In [Partition.Copy], the copier runs the steps, and the appender has a [logwriter.Writer] append each batch and pad
// each gap. The batcher picks the steps that are written together, and merges batches where that is needed to keep up.
// Padding is abort markers, one for each offset. The repeater instead fills the holes of a compacted log with
// repeats of the next record, which the log cleaner removes. The filler takes up the offsets before the first record
// with records that it trims again. The retrier tries every operation indefinitely, and each attempt begins with the
// verifier, which reads the destination's log end and checks what lies below it.
//
// A write cannot be undone, so the holder keeps records in memory until their transaction's marker has been fetched, and
// until they are inside their consistency group's point. At a stop, the finisher completes from there what was begun,
// and the gapper then pads past the offsets that the source may have used.
//
// # Lock order
//
// The engine's main locks are taken in this order, so a goroutine that holds one takes only those further down:
//
//  1. configs.mu or tombstoneGuard.mu in reconciler, storedRecord.storing, or the coordinator's lock on a shard's check
//     for lost records. These are held while the state view changes, which runs its watchers, and one of those takes the next.
//  2. Supervisor.mu, then mirror.mu, in supervisor. From here down, no lock may be held across a state commit.
//  3. holder.mu, or Fetchers.mu and then fetcher.mu; then fetchBuffer.mu.
//  4. Any one of shownStatus.mu, Budget.mu and Limiter.mu, or of status.mu and metadata.mu in reconciler.
//  5. storedRecord.mu, or the lock of the [state.View], which is released before its watchers are called.
package replication

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency/point"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/lifecycle"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/logdiff"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/logwriter"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// Topic is what a partition needs of its topic. An error that wraps a
// [state.Failure] fails the partition; any other is retried.
type Topic interface {
	// Source finds the partition on the source, and checks that its topic has not been re-created.
	Source(ctx context.Context, partition int32) (Source, error)
	// Destination does the same on the destination.
	Destination(ctx context.Context, partition int32) (Destination, error)
	// Reconfigure applies the engine's config overrides again, with size limits that allow a batch of batchBytes.
	Reconfigure(ctx context.Context, batchBytes int32) error
	// BothCompacted syncs the topic's configs, and reports whether it is compacted on both clusters.
	BothCompacted(ctx context.Context) (bool, error)
	// CanHurryCleaner reports whether config overrides can make the log cleaner remove repeats at once.
	CanHurryCleaner(ctx context.Context) bool
	// Gate is asked before each write, and must be quick.
	Gate(partition int32) Gate
	// KeepFrom returns the lowest offset that a consumer of the topic's consistency group would read after a failover.
	KeepFrom(partition int32) int64
	// Succession returns the shard's [state.Owner.Succession].
	Succession() string
	// Settings may change from call to call.
	Settings() TopicSettings
	// Merges reports whether batches may be merged.
	Merges() bool
	// CrossHole is called before an offset that the source's cleaner emptied is passed.
	CrossHole(ctx context.Context) error
	// Purged returns the offset below which missing records were deleted on request, after every group had consumed them.
	Purged(ctx context.Context, missing Missing) (int64, error)
}

// Source is a partition on the source.
type Source struct {
	logdiff.Log
	Fetchers *Fetchers
}

// Destination is a partition on the destination.
type Destination struct {
	Log              kafka.Log
	Replicas, InSync []int32
}

func (d Destination) reader() logdiff.Log {
	return logdiff.Log{Cluster: d.Log.Cluster, Leader: d.Log.Leader}
}

// TopicSettings are the facts about a topic that change how it is copied.
type TopicSettings struct {
	Refresh   time.Duration
	Compacted bool
	// OwnRetention keeps the destination from following the source's log start.
	OwnRetention bool
	// Recovering is set while the topic is rebuilt after the source's truncation.
	Recovering bool
	// OffsetGap is the mirror's failover_offset_gap, or 0.
	OffsetGap time.Duration
	// Relayed is [state.Copy.Relayed], for a compacted topic.
	Relayed bool
}

// Partition copies one partition. Its operations are carried out by parts that each have one job, and their own fields.
// Status, Record, CaughtUpAt, CopiedLate, Progress, RequestCheck and Observe are safe to call at any time. Calls of the other
// methods must not overlap, because only what those read has a lock. One call of CheckRepeats may run beside them.
type Partition struct {
	shared
	verifier *verifier
	idle     *idleMark
	appender *appender
	retrier  *retrier
	copier   *copier
	filler   *filler
	cleaner  *cleanerWatch
	holder   *holder
	finisher *finisher
	stopper  *stopper
	gapper   *gapper
}

// shared is what every part of a [Partition] works with. Its fields never change.
type shared struct {
	number int32
	topic  Topic
	log    *slog.Logger
	record *storedRecord
	status *shownStatus
	writer *logwriter.Writer
}

// NewPartition takes over a stored partition. After an unclean handover, a write of its previous owner may still be in flight.
func NewPartition(name string, record state.Partition, topic Topic, lease state.Lease, cleanHandover bool, log *slog.Logger) *Partition {
	s := shared{number: record.Partition, topic: topic, log: log.With("partition", record.Partition)}
	s.record, s.status = newStoredRecord(name, record, lease, s.log), newShownStatus(name, record)
	succession := topic.Succession()
	s.writer = logwriter.NewWriter(s.record, cleanHandover || markedIdle(record, succession))
	if s.writer.NeedsFence() {
		s.record.report(lifecycle.Unacknowledged)
	}
	p := &Partition{shared: s}
	p.verifier = &verifier{shared: s, verifiedEnd: -1, lastInspectedEnd: -1, leaderEpoch: -1}
	p.holder = newHolder(s)
	p.idle = &idleMark{shared: s, succession: succession, holder: p.holder, wroteAt: time.Now()}
	p.appender = &appender{shared: s, verifier: p.verifier, idle: p.idle}
	p.retrier = &retrier{shared: s, appender: p.appender, idle: p.idle, cancelFailureTimer: func() {}}
	repeater := &repeater{shared: s, appender: p.appender}
	p.copier = &copier{
		shared: s, verifier: p.verifier, appender: p.appender, retrier: p.retrier, idle: p.idle,
		holder: p.holder, repeater: repeater, batcher: &batcher{shared: s, appender: p.appender, repeater: repeater}, checkDue: make(chan struct{}, 1),
	}
	p.filler = &filler{shared: s, verifier: p.verifier, appender: p.appender, retrier: p.retrier}
	p.cleaner = newCleanerWatch(s)
	p.finisher = &finisher{shared: s, verifier: p.verifier, copier: p.copier, holder: p.holder}
	p.stopper = &stopper{shared: s, verifier: p.verifier}
	p.gapper = &gapper{shared: s, verifier: p.verifier, appender: p.appender, stopper: p.stopper}
	return p
}

// Record returns the partition's stored record, with the end of an offset gap that has yet to be stored.
func (p *Partition) Record() state.Partition { return p.record.get() }

// Status returns the partition's current status.
func (p *Partition) Status() api.PartitionStatus { return p.status.snapshot(p.record) }

// CaughtUpAt returns when the partition last had nothing to copy.
func (p *Partition) CaughtUpAt() time.Time { return p.status.caughtUpAt() }

// CopiedLate returns this owner's share of [state.Copy.Late].
func (p *Partition) CopiedLate() state.TimeRange { return p.appender.late.found() }

// Progress describes the partition to its consistency group's coordinator. With details it lists the buffered transactions.
func (p *Partition) Progress(details bool) point.Snapshot {
	return p.holder.progress(p.Status(), details)
}

// Close frees what the partition has kept in memory for a stop.
func (p *Partition) Close() { p.holder.release() }

// Fire changes the state that the partition shows, and stores nothing. An illegal event is an error.
func (p *Partition) Fire(event lifecycle.Event) error { return p.record.fire(event) }

// InFlight reports that an unacknowledged write may still reach the log.
func (p *Partition) InFlight() bool { return p.writer.InFlight() }

// Lingers reports a write that whoever copies next must allow for. Beside one in flight, that is one which a later batch
// has passed: the broker would store it again after old records had made it expire the producer.
func (p *Partition) Lingers() bool {
	return p.InFlight() || p.writer.Lingers() > 0 && p.Record().Stop == nil
}

// RequestCheck asks a copying partition to check both logs.
func (p *Partition) RequestCheck() { p.copier.requestCheck() }

// Observe reads the source's end for the status of a partition that is not
// being fetched, and returns the last stable offset.
func (p *Partition) Observe(ctx context.Context) (int64, error) {
	source, err := p.topic.Source(ctx, p.number)
	if err != nil {
		return 0, err
	}
	ends, err := p.status.readSource(ctx, source)
	return ends.stable, err
}

// retryOrFail is retry that stores a permanent failure and then returns nil. It does nothing for a failed partition.
func (p *Partition) retryOrFail(ctx context.Context, attempt func(context.Context) error) error {
	if err := p.withdrawStop(); err != nil || p.Record().Failure != nil {
		return err
	}
	err := p.retrier.retry(ctx, attempt)
	if failure, ok := errors.AsType[*state.Failure](err); ok {
		return p.Fail(ctx, failure)
	}
	return err
}

func (s *shared) failure(cause api.Cause, offset int64, format string, args ...any) *state.Failure {
	return logdiff.Failure(cause, offset, fmt.Sprintf("partition %d: ", s.number)+fmt.Sprintf(format, args...))
}

// Fail stores a failure, which lasts until an operator asks for a recovery. An earlier failure is kept.
func (p *Partition) Fail(ctx context.Context, failure *state.Failure) error {
	if p.Record().Failure != nil {
		return nil
	}
	stored := *failure
	status := p.Status()
	if stored.Before = status.State; status.State == api.StateFailed {
		stored.Before = status.PreviousState
	}
	if err := p.record.prepare(ctx, lifecycle.Fail, func(r *state.Partition) { r.Failure = &stored }); err != nil {
		return err
	}
	p.retrier.healthy()
	p.status.untrack()
	p.log.Error("partition failed", "cause", stored.Cause, "error", stored.Error())
	return p.Fire(lifecycle.Fail)
}

// Recover clears a stored failure, so that the next attempt checks everything again.
func (p *Partition) Recover(ctx context.Context) error {
	failure := p.Record().Failure
	if failure == nil {
		return nil
	}
	err := p.record.transition(ctx, lifecycle.Retry, func(r *state.Partition) {
		r.Failure = nil
		if failure.Cause == api.CauseRecordsExpired && len(r.Lost) > 0 {
			r.Start = r.Lost[len(r.Lost)-1].To
		}
	})
	if err != nil {
		return err
	}
	if p.appender.forgetRejections(); failure.Offset >= 0 {
		// The offsets that failed must be compared again, however far back they lie.
		p.verifier.trustBelow(failure.Offset)
	}
	return nil
}

// Copy mirrors until ctx ends or the partition fails. It may return [ErrNeedsFiller] or [ErrNeedsRoll].
func (p *Partition) Copy(ctx context.Context) error {
	p.finisher.forget()
	return p.retryOrFail(ctx, p.copier.attempt)
}

// Fill writes filler up to the first record and trims it, under the config overrides of [state.HoldFilling].
// With wrapUp it only trims the filler that there is.
func (p *Partition) Fill(ctx context.Context, wrapUp bool) error {
	if wrapUp {
		return p.retryOrFail(ctx, p.filler.trim)
	}
	return p.retryOrFail(ctx, p.filler.fill)
}

// Roll makes the write that a copy held back when it returned [ErrNeedsRoll], under the overrides of [state.HoldRolling].
// If it cannot do so in time, the alignment goes on without the roll, so that the topic is not interrupted again and again.
func (p *Partition) Roll(ctx context.Context, within time.Duration) error {
	rolling, cancel := context.WithTimeout(ctx, within+p.writer.Lingers())
	defer cancel()
	err := p.retryOrFail(rolling, p.copier.roll)
	if err == nil || ctx.Err() != nil {
		return err
	}
	p.log.Warn("could not roll the segment, so the log cleaner may not reach its repeats yet", "error", err)
	return p.copier.repeater.rolled(ctx, p.writer.End())
}

// CheckRepeats looks for the repeats that the log cleaner has yet to remove, and does not contact the source.
func (p *Partition) CheckRepeats(ctx context.Context) error {
	before := p.Record().Repeats.Stage
	err := p.cleaner.check(ctx)
	if p.Record().Repeats.Stage != before {
		p.RequestCheck()
	}
	return err
}

// Pause leaves a partition that is no longer copying as PAUSED. One that has failed stays so. If it can, it first
// copies on to an offset at which a later stop needs nothing from memory.
func (p *Partition) Pause(ctx context.Context, target Target) error {
	p.retrier.healthy()
	p.status.untrack()
	return p.retryOrFail(ctx, func(ctx context.Context) error {
		if err := p.Fire(lifecycle.Pause); err != nil {
			return err
		}
		var change func(*state.Partition)
		if ended := p.finisher.finish(ctx, target, true); ended.whole && ended.at > p.Record().WholeAt {
			change = func(r *state.Partition) { r.WholeAt = ended.at }
		}
		if err := p.verifier.inspect(ctx); err != nil {
			return err
		}
		return p.record.transition(ctx, lifecycle.Drained, change)
	})
}

// withdrawStop takes the partition out of STOPPING if it is to copy again before a stop has halted it: the stop was
// given up, or a promotion repeats its last copy after an error.
func (p *Partition) withdrawStop() error {
	switch record := p.Record(); {
	case p.Status().State != api.StateStopping || record.Stop != nil:
		return nil
	case record.Failure != nil:
		return p.Fire(lifecycle.Fail)
	}
	return p.Fire(lifecycle.Start)
}

const watchEvery = 5 * time.Second

// Watch keeps the status of a paused or failed partition current until ctx ends. It fails a paused partition whose
// topic someone else has written to, deleted or re-created.
func (p *Partition) Watch(ctx context.Context) error {
	for {
		ours := p.verifier.inspect(ctx)
		_, theirs := p.Observe(ctx)
		if failure, ok := errors.AsType[*state.Failure](errors.Join(ours, theirs)); ok {
			if err := p.Fail(ctx, failure); err != nil {
				return err
			}
		}
		p.status.dateBacklog(ctx, p.topic)
		if time.Since(p.Record().Pace.SeenAt) >= p.topic.Settings().Refresh {
			p.storePace(ctx)
		}
		p.idle.markIdle(ctx)
		if err := timing.Sleep(ctx, timing.UntilTick(min(p.topic.Settings().Refresh, watchEvery))); err != nil {
			return err
		}
	}
}

// Halt finishes the target, or else the transactions that were begun. It then seals the log if a write may still be in
// flight, and stores the last mirrored offset, with the plan of [Partition.LeaveGap] if failingOver holds. It does not
// contact the source, and is idempotent. It reports whether the destination still has the topic that was mirrored into.
func (p *Partition) Halt(ctx context.Context, target Target, failingOver bool) (bool, error) {
	p.retrier.healthy()
	if p.Record().Stop != nil {
		return true, nil
	}
	ended := p.finisher.finish(ctx, target, false)
	if ctx.Err() != nil {
		return true, ctx.Err()
	}
	p.holder.release()
	err := p.retrier.retry(ctx, func(ctx context.Context) error {
		if err := p.stopper.seal(ctx); err != nil {
			return err
		}
		return p.stopper.storeStop(ctx, ended, failingOver)
	})
	if _, gone := errors.AsType[*state.Failure](err); gone {
		var stop state.Stop
		p.status.noteSource(&stop, false)
		return false, p.record.transition(ctx, lifecycle.Stop, func(r *state.Partition) {
			r.Start, r.Filler, r.Repeats, r.Stop = 0, nil, state.Repeats{}, &stop
		})
	}
	return true, err
}

// LeaveGap pads a halted partition past the offsets that the source may have used, if failingOver holds and the mirror has
// an offset gap. It ends a gap that was begun in any case. It does not contact the source, and is idempotent.
// The caller must store [Partition.Record] when it makes the topic writable.
func (p *Partition) LeaveGap(ctx context.Context, failingOver bool) error {
	defer func() { p.stopper.checked = nil }()
	wanted := func() bool { return failingOver && p.topic.Settings().OffsetGap > 0 }
	if p.gapper.paddedAt = time.Now(); p.gapper.giveUpAt.IsZero() {
		p.gapper.giveUpAt = time.Now().Add(GapWithin)
	}
	if p.Record().Stop.Gap == nil && wanted() {
		if err := p.gapper.plan(ctx); err != nil {
			return err
		}
	}
	switch gap := p.Record().Stop.Gap; {
	case gap == nil, gap.Ended && failingOver:
		return nil
	case gap.Ended:
		// The stop that would have stored the gap's end may have been withdrawn.
		return p.record.store(ctx, func(*state.Partition) {})
	}
	err := p.retrier.retry(ctx, func(ctx context.Context) error { return p.gapper.attempt(ctx, wanted) })
	if _, deleted := errors.AsType[*state.Failure](err); deleted {
		return nil
	}
	return err
}

// Trim deletes the filler before a halted partition's first record. It needs the overrides of [state.HoldFilling].
func (p *Partition) Trim(ctx context.Context) error {
	err := p.retrier.retry(ctx, p.filler.trim)
	if _, deleted := errors.AsType[*state.Failure](err); deleted {
		// The filler went with its topic.
		return nil
	}
	return err
}

// Stopped updates the partition, in any state, once its topic has stored the result of [FinishStop].
func (p *Partition) Stopped() error {
	p.retrier.healthy()
	p.status.untrack()
	return p.record.stopped()
}
