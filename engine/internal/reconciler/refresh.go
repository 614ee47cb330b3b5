package reconciler

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/configsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/lifecycle"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/logdiff"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// refresher looks at both clusters' topics at each refresh interval, for what the partitions do not notice.
type refresher struct {
	*topic
	// starts holds the destination's log starts at the last refresh.
	starts map[*replication.Partition]int64
	// keeps is the retention that was in force then.
	keeps configsync.Lifetime
	// link and source are from the refresh that found [lifecycle.Grown].
	link   *Link
	source kafka.Topic
	// altered holds the failures of the refresh that found [lifecycle.Altered].
	altered map[*replication.Partition]*state.Failure
}

// run refreshes the topic until ctx ends, or it needs a step for which the partitions must stop copying.
func (r *refresher) run(ctx context.Context, g goal, asked bool) lifecycle.Finding {
	if ctx.Err() != nil || r.truncated() {
		return lifecycle.Nothing
	}
	// A promotion takes an observed generation as proof, so for one it counts only after a complete refresh.
	w := r.goals.current()
	due := w.promoting()
	if !due && asked {
		r.status.observe(w, g, r.partitions.failure())
	} else if !due {
		r.status.observe(w, g, "")
	}
	for began := time.Now(); !r.truncated(); w = r.goals.current() {
		found, err := r.refresh(ctx)
		if found != lifecycle.Nothing || ctx.Err() != nil {
			return found
		}
		if err := r.configs.applyChosen(ctx); err != nil {
			r.log.Debug("could not apply the config overrides", "error", err)
		}
		interval := r.records.spec().RefreshInterval.Value()
		if due && err != nil && w.promoting() {
			r.status.waitFor("the two logs could not be checked: " + err.Error())
		} else if due {
			r.status.observe(w, g, "")
			due = false
		}
		if due || w.promoting() || r.records.copy().Rebuild != nil {
			interval = time.Second
		}
		renumbered := r.await(ctx, interval, began)
		if ctx.Err() != nil {
			return lifecycle.Nothing
		}
		due = due || renumbered
		for _, p := range r.partitions.all() {
			p.RequestCheck()
		}
	}
	return lifecycle.Nothing
}

// await returns at the next tick of the interval, when ctx ends, or with true when the goal has a new generation.
func (r *refresher) await(ctx context.Context, interval time.Duration, began time.Time) bool {
	for tick := time.After(timing.UntilTick(interval)); ; {
		select {
		case <-nextLateLook(began):
			r.late.store(ctx)
		case <-r.goals.renumbered:
			return true
		case <-tick:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

// truncated reports that on_source_truncation calls for a rebuild now.
func (r *refresher) truncated() bool {
	if r.records.spec().OnSourceTruncation != api.TruncationRebuild {
		return false
	}
	t := r.describe(goal{}, lifecycle.Observed{})
	return t.RebuildIfTruncated && t.Truncated
}

// refresh follows the source's partitions and configs, and looks for what an
// admin has done to the destination's topic. An error only postpones it: the
// partitions and the config task report their own.
func (r *refresher) refresh(ctx context.Context) (lifecycle.Finding, error) {
	r.late.store(ctx)
	destination, err := r.metadata.destination(ctx)
	if err != nil {
		return lifecycle.Nothing, err
	}
	if r.rebuilt(destination) {
		return lifecycle.Rebuilt, nil
	}
	link, source, err := r.metadata.source(ctx)
	if err != nil {
		return lifecycle.Nothing, err
	}
	r.status.factors.note(source, destination)
	r.altered = map[*replication.Partition]*state.Failure{}
	switch have, known, want := len(destination.Partitions), len(r.partitions.all()), len(source.Partitions); {
	case have > max(known, want) && r.partitions.some(working):
		for _, p := range r.partitions.all() {
			r.altered[p] = logdiff.Failure(api.CauseDestinationChanged, -1,
				fmt.Sprintf("partitions were added to the destination's topic: it has %d, the source's %d", have, want))
		}
		return lifecycle.Altered, nil
	case want > known:
		r.link, r.source = link, source
		return lifecycle.Grown, nil
	}
	if keeps := r.configs.last().Keeps; keeps != r.keeps {
		// An earlier retention may have moved the log starts since they were read.
		r.starts, r.keeps = nil, keeps
	}
	// This comes before a change of configs, so that it sees the retention that was in force.
	unchecked := r.checkStarts(ctx, link, source, destination)
	if len(r.altered) > 0 {
		return lifecycle.Altered, nil
	}
	if err := r.configs.apply(ctx, true); err != nil {
		r.log.Debug("could not refresh the topic", "error", err)
	}
	r.late.expire(ctx)
	return lifecycle.Nothing, unchecked
}

// rebuilt reports that the new topic has all that the old one shared with the
// source and, after a truncation, that every assigned replica is in sync.
func (r *refresher) rebuilt(destination kafka.Topic) bool {
	rebuild := r.records.copy().Rebuild
	if rebuild == nil || r.records.copy().Filling() {
		return false
	}
	if rebuild.Truncation && slices.ContainsFunc(destination.Partitions, func(p kafka.Partition) bool { return len(p.InSync) < len(p.Replicas) }) {
		return false
	}
	return !r.partitions.some(func(p *replication.Partition) bool {
		s := p.Status()
		return working(p) && p.CaughtUpAt().IsZero() && saved(rebuild) &&
			int(s.Partition) < len(rebuild.Old.Agreed) && s.DestinationOffset < rebuild.Old.Agreed[s.Partition]
	})
}

func (r *refresher) failAltered(ctx context.Context) error {
	err := r.partitions.each(ctx, func(p *replication.Partition, ctx context.Context) error {
		if failure := r.altered[p]; failure != nil {
			return p.Fail(ctx, failure)
		}
		return nil
	})
	if err == nil {
		// A recovery goes on from the present log start.
		maps.DeleteFunc(r.starts, func(p *replication.Partition, _ int64) bool { return r.altered[p] != nil })
	}
	return err
}

// grow stores the source's new partitions. The next pass creates them.
func (r *refresher) grow(ctx context.Context) error {
	known := r.partitions.all()
	var records []state.Partition
	for _, p := range r.source.Partitions[len(known):] {
		record, err := replication.Started(state.Partition{Partition: p.Partition})
		if err == nil {
			record.Start, err = r.link.Source.Offset(ctx, p.Leader, lookup.LogStart)
		}
		if err != nil {
			return err
		}
		records = append(records, record)
	}
	err := r.records.update(ctx, func(tx *state.Tx, c *state.Copy) {
		c.Partitions = int32(len(r.source.Partitions))
		r.records.replacePartitions(tx, nil, records)
	})
	if err == nil {
		r.partitions.load(records, true, known...)
		r.log.Info("following the source's new partitions", "partitions", len(r.source.Partitions))
	}
	return err
}
