package reconciler

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/aclsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/configsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/lifecycle"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// lastCopyWithin bounds a promotion's final copy from the source, which had no writes a moment ago.
const lastCopyWithin = 10 * time.Second

// stopper carries out the steps of a failover. Apart from a promotion's last copy, they need only the destination.
type stopper struct{ *topic }

// copyLastRecords copies what reached the source after the promotion was checked. If it fails, the partition's status keeps the lag.
func (s stopper) copyLastRecords(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastCopyWithin)
	defer cancel()
	s.ungated.Store(true)
	defer s.ungated.Store(false)
	err := s.partitions.each(ctx, func(p *replication.Partition, ctx context.Context) error {
		stable, err := p.Observe(ctx)
		if err != nil || p.Status().DestinationOffset >= stable {
			return err
		}
		copying, done := context.WithCancel(ctx)
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			defer done()
			err = p.Copy(copying)
		}()
		for copying.Err() == nil && p.Status().DestinationOffset < stable {
			_ = timing.Sleep(copying, 20*time.Millisecond)
		}
		done()
		if <-ended; p.Status().DestinationOffset >= stable {
			return nil
		}
		return err
	})
	if err != nil {
		s.log.Warn("could not copy the source's last records before the promotion", "error", err)
	}
}

// halt ends the copy: it finishes what the partitions have begun, seals the partitions with a write in flight, stores where each one stopped,
// and leaves the offset gap.
func (s stopper) halt(ctx context.Context) (lifecycle.Finding, error) {
	var gone atomic.Bool
	found, err := s.metadata.destination(ctx)
	if _, failed := errors.AsType[*state.Failure](err); failed {
		gone.Store(true)
		err = nil
	} else if err == nil {
		err = s.admin.ensurePartitions(ctx, s.name, found, len(s.partitions.all()))
	}
	if err == nil {
		s.awaitLastPoint(ctx)
		err = s.haltPartitions(ctx, &gone)
	}
	if gone.Load() {
		return lifecycle.Gone, err
	}
	return lifecycle.Nothing, err
}

// haltPartitions sets gone if the topic has been deleted. It restores the configs while the gap is padded, if it can.
func (s stopper) haltPartitions(ctx context.Context, gone *atomic.Bool) error {
	// A promotion has copied all that the source has, so it needs no gap.
	failingOver := s.goals.current().desired == api.Stopped
	var halting sync.WaitGroup
	halting.Add(len(s.partitions.all()))
	ended := make(chan error, 1)
	go func() {
		ended <- s.partitions.each(ctx, func(p *replication.Partition, ctx context.Context) error {
			there, err := p.Halt(ctx, s.target(p.Record().Partition), failingOver)
			gone.CompareAndSwap(false, !there)
			if halting.Done(); err != nil || !there {
				return err
			}
			return p.LeaveGap(ctx, failingOver)
		})
	}()
	if halting.Wait(); failingOver && !gone.Load() && s.padsWithoutOverrides() {
		// After an error, the step that restores the configs tries again and reports it.
		_ = s.configs.restore(ctx)
	}
	return <-ended
}

// padsWithoutOverrides reports that only an offset gap is left to write, and that it needs none of the config overrides.
func (s stopper) padsWithoutOverrides() bool {
	copied := s.records.copy()
	_, lifted := configsync.LiftedSizeLimit(copied.Configs)
	running := s.partitions.some(func(p *replication.Partition) bool { return p.Record().Stop == nil })
	return s.records.spec().FailoverOffsetGap.Value() > 0 && !running && copied.Hold == state.HoldMirroring && !lifted
}

// removeFiller trims the logs. Repeats stay, since only the log cleaner can remove them and consumers can do with them.
func (s stopper) removeFiller(ctx context.Context) error {
	// No filler was written under overrides that the destination refuses.
	if err := s.configs.apply(ctx, false); err != nil && !errors.Is(err, configsync.ErrRequired) {
		return err
	}
	return s.partitions.each(ctx, (*replication.Partition).Trim)
}

// restoreConfigs gives the topic its own configs back. halted says that it is known to be the topic that was mirrored into.
func (s stopper) restoreConfigs(ctx context.Context, halted bool) error {
	copied := s.records.copy()
	found, err := s.mirror.Destination.Topic(ctx, s.name)
	if err != nil {
		return err
	}
	if !halted && (!found.Exists() || (copied.DestinationTopicID != "" && found.ID != copied.DestinationTopicID)) {
		return s.records.edit(ctx, func(c *state.Copy) { c.Configs = state.ConfigLedger{} })
	}
	// The user's overrides may have changed with the stop. A topic that this mirror never took does not get them.
	if len(copied.Configs.Held) == 0 && (!halted || s.configs.hasChosen()) {
		return nil
	}
	if err := s.raiseSizeLimit(ctx); err != nil {
		return err
	}
	return s.configs.restore(ctx)
}

// grantWrites asks ACL sync to create the withheld Write ACLs, and waits for that. If there are none, the stop's last commit is enough.
func (s stopper) grantWrites(ctx context.Context) error {
	// After an interrupted restart the rest of the stop is stored already, so no other commit follows.
	if aclsync.InSyncOnceWritable(s.records.view, s.name) && !s.records.copy().Stopped {
		s.records.stage(func(c *state.Copy) { c.Writable = true })
		return nil
	}
	err := s.records.update(ctx, func(tx *state.Tx, c *state.Copy) {
		c.Writable = true
		s.records.replacePartitions(tx, nil, s.partitions.records())
	})
	if err != nil {
		return err
	}
	return s.awaitACLs(ctx)
}

// finish stores that the stop is complete.
func (s stopper) finish(ctx context.Context) error {
	records := s.partitions.records()
	for i := range records {
		if err := replication.FinishStop(&records[i]); err != nil {
			return err
		}
	}
	err := s.records.update(ctx, func(tx *state.Tx, c *state.Copy) {
		c.Stopped, c.Hold, c.GroupsSyncedAt = true, state.HoldNone, s.mirror.Groups.SyncedAt(s.name)
		c.Late.TimeRange = c.Late.Union(s.late.unstored())
		s.records.replacePartitions(tx, nil, records)
	})
	if err != nil {
		return err
	}
	s.log.Info("stopped the topic; it is writable")
	for _, p := range s.partitions.all() {
		err = errors.Join(err, p.Stopped())
	}
	return err
}

// stay waits for another goal. Meanwhile it watches the repeats go, and after a promotion it watches the source for writes.
func (s stopper) stay(ctx context.Context, g goal) error {
	var watch sync.WaitGroup
	defer watch.Wait()
	if s.partitions.some(hasRepeats) {
		watch.Go(func() { aligner(s).watchRepeats(ctx) })
	}
	if g.desired == api.Promoted {
		watch.Go(func() { oldSourceWatch(s).run(ctx) })
	}
	return s.status.idle(ctx, g, "")
}

// release removes the mirror's claim on the topic.
func (s stopper) release(ctx context.Context) error {
	if s.records.copy().Discarded {
		return s.forgetDiscarded(ctx)
	}
	err := s.records.update(ctx, func(tx *state.Tx, c *state.Copy) {
		c.MirrorID, c.Handled = s.records.claim.MirrorID, state.Handled{}
		if claim, _ := state.Topics.Get(tx, s.records.home, ""); claim.MirrorID == s.records.claim.MirrorID {
			c.Forgotten, c.OldSource = c.Forgotten || claim.Forgotten, nil
			state.Topics.Delete(tx, s.records.home, "")
		}
	})
	if err == nil {
		s.log.Info("released the topic; its records stay")
	}
	return err
}
