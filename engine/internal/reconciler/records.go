package reconciler

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/configsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// records reads and writes what the state topic holds of one topic, under one claim and one lease.
type records struct {
	claim state.Topic
	home  state.Home
	view  *state.View
	lease state.Lease
	// staged holds the changes of [records.stage] that no commit has stored yet, or nil.
	staged atomic.Pointer[[]func(*state.Copy)]
}

func (r *records) copy() state.Copy {
	staged := r.staged.Load()
	copied, _ := state.Copies.Get(r.view, r.home, "")
	applyAll(staged, &copied)
	return copied
}

// stage saves a commit: its change shows at once, and is stored by the next update. The end of the pass discards it, as a
// crash does, so it must be one that the next pass makes again. Only the runner's own goroutine may call it.
func (r *records) stage(change func(*state.Copy)) {
	var earlier []func(*state.Copy)
	if staged := r.staged.Load(); staged != nil {
		earlier = slices.Clip(*staged)
	}
	r.staged.Store(new(append(earlier, change)))
}

func (r *records) discardStaged() { r.staged.Store(nil) }

func applyAll(changes *[]func(*state.Copy), to *state.Copy) {
	if changes == nil {
		return
	}
	for _, change := range *changes {
		change(to)
	}
}

func (r *records) partitions() []state.Partition { return r.view.Partitions(r.claim.Name) }

func (r *records) mirror() state.Mirror {
	mirror, _ := state.Mirrors.Get(r.view, state.MirrorHome(r.claim.Mirror), "")
	return mirror
}

func (r *records) spec() api.MirrorSpec { return r.mirror().Spec.WithDefaults() }

// copySpec returns what the mirror and the topic's latest claim ask of the copy.
func (r *records) copySpec() configsync.Spec {
	claim, _ := state.Topics.Get(r.view, r.home, "")
	if claim.MirrorID != r.claim.MirrorID {
		claim = r.claim
	}
	return configsync.SpecOf(r.spec(), claim.Spec)
}

// checkLease precedes each request that changes the destination.
func (r *records) checkLease() error {
	if !r.lease.Valid() {
		return state.ErrNotOwner
	}
	return nil
}

// edit changes the topic's [state.Copy] record.
func (r *records) edit(ctx context.Context, change func(*state.Copy)) error {
	return r.update(ctx, func(_ *state.Tx, c *state.Copy) { change(c) })
}

// update changes that record and any others in one transaction.
func (r *records) update(ctx context.Context, change func(*state.Tx, *state.Copy)) error {
	staged := r.staged.Load()
	err := r.lease.Update(ctx, func(tx *state.Tx) error {
		copied, _ := state.Copies.Get(tx, r.home, "")
		applyAll(staged, &copied)
		change(tx, &copied)
		if mirror := r.mirror(); mirror.ID == r.claim.MirrorID && !r.view.Ahead(r.claim.Name, mirror) {
			copied.Seen = state.MirrorVersion{ID: mirror.ID, Generation: mirror.Generation}
		}
		state.Copies.Put(tx, r.home, "", copied)
		return nil
	})
	if err == nil {
		r.staged.CompareAndSwap(staged, nil)
	}
	return kafka.Destination.Wrap("store the topic's state", err)
}

// replacePartitions removes the old records and writes the new ones.
func (r *records) replacePartitions(tx *state.Tx, old, partitions []state.Partition) {
	for _, record := range old {
		replication.Delete(tx, r.claim.Name, record.Partition)
	}
	for _, record := range partitions {
		replication.Put(tx, r.claim.Name, record)
	}
}
