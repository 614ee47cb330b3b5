// Package metasync is KIP-1279's MirrorMetadataManager: it keeps everything but the records in sync with a source.
//
// Each [Task] has a package of its own: topicsync discovers topics, configsync copies topic configs, groupsync copies
// group offsets, aclsync copies ACLs, and quotasync client quotas; scramcheck only compares users. A task decides in pure functions (its plan.go), and stores in the state topic
// what it is about to do before it asks the destination. This package has what the tasks share: the [Env] that they
// work in, the [Scheduler] that runs their rounds, and the [Recorder] of their status.
package metasync

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/isr"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// ErrSource marks an error that came from the source cluster.
var ErrSource = errors.New("source")

// Env is what the tasks of one mirror work with. They read the mirror's spec
// from the view, and act on the topics whose shard this engine owns.
type Env struct {
	Store  state.Store
	Mirror string
	// Source returns the current client of the source. The tasks never close it.
	Source func() (*kgo.Client, error)
	// SourcePrincipal returns the mirror's own principal on the source, or "" if that is not known.
	SourcePrincipal func() string
	Destination     *kgo.Client
	// StateTopic is the name that the source's own state topic would have.
	StateTopic string
	// ISR may be nil.
	ISR *isr.Watch
	Log *slog.Logger
	// Lanes lends further clients of the destination, for the commits of many groups.
	Lanes *clients.Pool
}

// StoredMirror returns the mirror's current record, if it still exists.
func (e Env) StoredMirror() (state.Mirror, bool) {
	return e.Store.View().Mirror(e.Mirror)
}

// CheckedSource returns the source's client, after checking that its cluster ID is the mirror's.
func (e Env) CheckedSource(ctx context.Context) (*kgo.Client, error) {
	mirror, ok := e.StoredMirror()
	if !ok {
		return nil, fmt.Errorf("mirror %q no longer exists", e.Mirror)
	}
	client, err := e.Source()
	if err == nil {
		err = CheckCluster(ctx, client, mirror)
	}
	if err != nil {
		return nil, FromSource(err)
	}
	return client, nil
}

// FromSource wraps an error in [ErrSource]. It returns nil for nil.
func FromSource(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrSource, err)
}

// Owns reports that this engine has the lease of the topic's shard, and that the shard has no unreviewed loss of state.
func (e Env) Owns(topic string) bool {
	mirror, _ := state.Mirrors.Get(e.Store.View(), state.MirrorHome(e.Mirror), "")
	_, ok := e.Store.Lease(state.TopicHome(topic))
	return ok && !e.Store.View().LostSince(state.TopicHome(topic), mirror.Reviewed)
}

// Claims returns the mirror's topics in the shards that this engine owns, by name.
func (e Env) Claims(mirror state.Mirror) []state.Topic {
	return slices.DeleteFunc(e.Store.View().Claims(mirror.ID), func(claim state.Topic) bool { return !e.Owns(claim.Name) })
}

// MirroredTopics names the mirror's topics that have not failed over, whichever engine owns them.
func (e Env) MirroredTopics(mirror state.Mirror) (topics []string) {
	for _, claim := range e.Store.View().Claims(mirror.ID) {
		if !claim.Desired(mirror).FailedOver() {
			topics = append(topics, claim.Name)
		}
	}
	return topics
}

// Write is a change to the records at one home.
type Write struct {
	Home   state.Home
	Change func(*state.Tx)
}

// writesPerUpdate keeps a transaction short, since a shard's other writers wait behind it.
const writesPerUpdate = 2000

// Save commits the writes, in their order within each shard and the shards in parallel.
func Save(ctx context.Context, store state.Store, writes []Write) error {
	byShard := map[int32][]Write{}
	for _, w := range writes {
		shard := store.Shard(w.Home)
		byShard[shard] = append(byShard[shard], w)
	}
	var shards errgroup.Group
	for _, writes := range byShard {
		shards.Go(func() error { return saveShard(ctx, store, writes) })
	}
	if err := shards.Wait(); err != nil {
		return fmt.Errorf("write to the state topic: %w", err)
	}
	return nil
}

func saveShard(ctx context.Context, store state.Store, writes []Write) error {
	lease, ok := store.Lease(writes[0].Home)
	if !ok {
		return state.ErrNotOwner
	}
	for chunk := range slices.Chunk(writes, writesPerUpdate) {
		err := lease.Update(ctx, func(tx *state.Tx) error {
			for _, w := range chunk {
				w.Change(tx)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// LeaseValid reports that this engine's lease on the home's shard has not expired, so no other engine can own it.
func LeaseValid(store state.Store, home state.Home) bool {
	lease, ok := store.Lease(home)
	return ok && lease.Valid()
}

// CopyOf returns the topic's copy record, and whether the copy's offsets are those of the mirror's source.
func CopyOf(view *state.View, mirror state.Mirror, topic string) (state.Copy, bool) {
	copied, _ := state.Copies.Get(view, state.TopicHome(topic), "")
	return copied, copied.Established && copied.MirrorID == mirror.ID && copied.Rebuild == nil
}
