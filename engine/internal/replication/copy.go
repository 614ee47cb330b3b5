package replication

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/lifecycle"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/fetchplan"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// starvedAfter is how long a lagging partition receives no records before it looks for a hole at the end of the log.
const starvedAfter = 700 * time.Millisecond

// copier is the copy loop: it runs a partition's fetched steps in order, and waits for more.
type copier struct {
	shared
	verifier *verifier
	appender *appender
	repeater *repeater
	batcher  *batcher
	holder   *holder
	retrier  *retrier
	idle     *idleMark

	checkDue chan struct{}
	// noHoleBelow is just past the last position at which a check for a hole found a batch.
	noHoleBelow int64
	// vacantFrom is an offset from which the source's log was found to be empty, or 0.
	vacantFrom int64
}

func (c *copier) requestCheck() { timing.Wake(c.checkDue) }

// open verifies the position, and starts to fetch the steps that follow it.
func (c *copier) open(ctx context.Context) (verifiedPosition, *fetchBuffer, error) {
	r, err := c.appender.beginAttempt(ctx)
	if err != nil {
		return r, nil, err
	}
	if r.start < c.record.get().Start {
		return r, nil, ErrNeedsFiller
	}
	if c.retrier.retrying() || r.ends.stable <= c.writer.End() {
		c.status.dateBacklog(ctx, c.topic)
	}
	if c.record.get().LeftOut != nil {
		// The stop that stored it was withdrawn in time, or the tail check would have failed.
		if err := c.record.store(ctx, func(r *state.Partition) { r.LeftOut = nil }); err != nil {
			return r, nil, err
		}
	}
	c.holder.moveTo(c.writer.End(), r.ends.end)
	how := planning{keyedBelow: c.appender.keyedBelow, compacted: c.repeatsHoles(), relayed: c.topic.Settings().Relayed}
	f, err := r.source.Fetchers.open(ctx, r.source.Leader, c.writer.End(), how, r.ends, c.status.sawSource)
	if err == nil {
		c.holder.opened(f)
	}
	return r, f, err
}

// repeatsHoles reports whether holes get repeats, which only the log cleaner removes, instead of padding.
func (c *copier) repeatsHoles() bool {
	record := c.record.get()
	return c.topic.Settings().Compacted && (record.Filler == nil || record.Remains().Stage != state.Repeating)
}

// attempt copies from the destination's log end, until an error.
func (c *copier) attempt(ctx context.Context) error {
	r, f, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer c.holder.closed(f)
	defer c.batcher.setMerging(false)
	return c.copyLoop(ctx, r, f)
}

// writable returns the buffer's state, with only the steps that may be written now.
func (c *copier) writable(f *fetchBuffer) bufferState {
	// The gate is read first, so that no change of it is missed.
	gate := c.topic.Gate(c.number)
	o := f.snapshot()
	o = o.below(c.holder.limit(f, o, gate))
	if o.gateChanged, o.gated = gate.Changed, gate.Shut && gate.Limit < o.fetched; len(o.steps) == 0 {
		return o
	}
	// A hole waits for its original, if that is held back or has yet to be fetched.
	unfetched := !o.atEnd && o.fetched != c.vacantFrom && (!o.complete || o.err != nil)
	if head := o.steps[0]; f.compacted && head.Kind == fetchplan.Hole && !fetchplan.Packs(o.steps) && (o.next < o.fetched || unfetched) ||
		head.Kind == fetchplan.Data && head.End() > o.next {
		return o.below(head.Offset)
	}
	return o
}

// copyLoop writes the buffered steps in order, until an error ends the attempt.
func (c *copier) copyLoop(ctx context.Context, r verifiedPosition, f *fetchBuffer) error {
	var shown *state.AlignmentStage
	for receivedAt := time.Now(); ; {
		began, o := time.Now(), c.writable(f)
		if len(o.steps) > 0 || o.complete || !o.answered || time.Since(receivedAt) > starvedAfter {
			receivedAt = time.Now()
		}
		if err := c.proceed(ctx, r, f, o); err != nil {
			return err
		}
		stage := c.repeater.stage()
		if o.answered && (shown == nil || *shown != stage) {
			if err := c.markRunning(ctx, stage); err != nil {
				return err
			}
			shown = new(stage)
		}
		if stage == state.Repeating {
			c.status.track(api.AlignmentFilling, r.end, c.writer.End(), o.stable)
		}
		if err := c.await(ctx, &r, f, o, receivedAt); err != nil {
			return err
		}
		c.status.waited(o.bottleneck(f.fetcher), time.Since(began))
	}
}

// proceed makes one write, or deals with the reason why there is none to make.
func (c *copier) proceed(ctx context.Context, r verifiedPosition, f *fetchBuffer, o bufferState) error {
	idle := len(o.steps) == 0
	switch {
	case idle && errors.Is(o.err, errStarved):
		return cmp.Or(c.crossLastHole(ctx, r, o), o.err)
	case idle && o.err != nil:
		return o.err
	case f.compacted:
		if err := c.repeater.beginAlignment(ctx, o); err != nil {
			return err
		}
	}
	switch held := c.repeater.heldFrom(o); {
	case held <= c.writer.End():
		c.status.track(api.AlignmentFilling, r.end, c.writer.End(), o.stable)
		return ErrNeedsRoll
	case !idle:
		return c.write(ctx, r, f, o, min(held, o.next))
	case o.complete && o.next == o.fetched:
		c.reachedEnd()
	}
	return nil
}

// roll is one attempt of [Partition.Roll].
func (c *copier) roll(ctx context.Context) error {
	r, f, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer c.holder.closed(f)
	o := c.writable(f)
	for ; len(o.steps) == 0 && (!o.complete || o.waits()); o = c.writable(f) {
		select {
		case <-o.gateChanged:
		case <-f.ready:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	at := c.writer.End()
	switch {
	case len(o.steps) > 0 && o.steps[0].HasRecords():
		err = c.write(ctx, r, f, o, min(o.steps[0].End(), o.next))
	case len(o.steps) > 0:
		err = c.write(ctx, r, f, o, at+1)
	default:
		err = o.err
	}
	if err != nil {
		return err
	}
	return c.repeater.rolled(ctx, at)
}

// await waits for the next fetch if the partition is idle, and runs any check that is due.
func (c *copier) await(ctx context.Context, r *verifiedPosition, f *fetchBuffer, o bufferState, receivedAt time.Time) error {
	idle := len(o.steps) == 0
	if !idle {
		select {
		case <-c.checkDue:
			return c.check(ctx, r, idle)
		default:
			return nil
		}
	}
	var starved <-chan time.Time
	if o.answered && !o.complete && c.topic.Settings().Compacted && o.fetched >= c.noHoleBelow {
		starved = time.After(starvedAfter - time.Since(receivedAt))
	}
	select {
	case <-c.idle.idleDue():
		c.idle.markIdle(ctx)
		return nil
	case <-starved:
		return c.crossLastHole(ctx, *r, o)
	case <-f.ready:
		return nil
	case <-o.gateChanged:
		return nil
	case <-c.checkDue:
		return c.check(ctx, r, idle)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *copier) check(ctx context.Context, r *verifiedPosition, idle bool) error {
	c.batcher.checked(idle)
	return c.verifier.recheck(ctx, r, idle)
}

// crossLastHole pads a hole that reaches the source's log end, if that is why no records arrive. Older log cleaners leave one.
func (c *copier) crossLastHole(ctx context.Context, r verifiedPosition, o bufferState) error {
	first, err := r.source.Cluster.Fetch(ctx, r.source.Leader, o.fetched, 1)
	if len(first.Data) > 0 {
		// The partition is only waiting for its turn to be fetched. Another check would use up a quota or a rate limit.
		c.noHoleBelow = o.fetched + 1
	}
	if err != nil || !first.Vacant {
		return err
	}
	if c.vacantFrom = o.fetched; c.writer.End() < o.fetched {
		// The steps that waited for a record go first.
		return nil
	}
	hole := fetchplan.Step{Kind: fetchplan.Hole, Offset: o.fetched, SourceEpoch: -1}
	if err := cmp.Or(c.holder.noteThinning(ctx), c.appender.beforeStep(ctx, r, hole)); err != nil {
		return err
	}
	return cmp.Or(c.appender.padTo(ctx, first.LastStable), errStalePosition)
}

// markRunning moves the partition to its running state, once both clusters have served it. That of an alignment is LOG_ALIGNMENT.
func (c *copier) markRunning(ctx context.Context, stage state.AlignmentStage) error {
	var read func(*state.Partition)
	event, record := lifecycle.Running, c.record.get()
	switch {
	case stage != state.NotAligning:
		event = lifecycle.LargeGap
	case c.topic.Settings().Recovering:
		event = lifecycle.Truncate
	}
	if record.Unread && stage == state.NotAligning {
		read = func(r *state.Partition) { r.Unread = false }
	}
	if err := c.record.prepare(ctx, event, read); err != nil {
		return err
	}
	c.retrier.healthy()
	switch stage {
	case state.NotAligning:
		c.status.untrack()
	case state.Cleaning:
		c.status.track(api.AlignmentCleaning, record.Repeats.From, record.Repeats.From, record.Repeats.RolledAt)
	case state.Repeating:
	}
	return c.record.fire(event)
}

func (c *copier) reachedEnd() {
	c.repeater.reachedEnd()
	c.batcher.reachedEnd()
	c.status.sawNoLag()
}

// write begins with the buffer's first step: it appends batches, or pads some of a gap. It stays below the offset end.
func (c *copier) write(ctx context.Context, r verifiedPosition, f *fetchBuffer, o bufferState, end int64) error {
	step := o.steps[0]
	if step.Kind != fetchplan.Data && f.compacted != c.repeatsHoles() {
		// The topic's cleanup.policy has changed, so the steps must be planned again.
		return errStalePosition
	}
	if err := c.holder.beforeWrite(ctx, o, end); err != nil {
		return err
	}
	err := c.appender.beforeStep(ctx, r, step)
	switch {
	case err != nil:
	case f.compacted && fetchplan.Packs(o.steps):
		err = c.repeater.write(ctx, o, end)
	case step.Kind == fetchplan.Data:
		err = c.batcher.write(ctx, r.Log, f, o, end)
	default:
		err = c.appender.pad(ctx, min(step.End(), end))
	}
	if confirmed := c.verifier.verifiedEnd; err != nil && confirmed > step.Offset && confirmed <= o.next {
		// A window was cut short.
		c.holder.passed(f, o, confirmed)
	}
	if err != nil {
		return err
	}
	c.holder.passed(f, o, c.writer.End())
	return c.repeater.narrow(ctx)
}
