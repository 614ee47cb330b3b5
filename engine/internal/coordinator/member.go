package coordinator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// participate keeps the engine in the group, one session after another, until ctx ends.
func (c *Coordinator) participate(ctx context.Context, admin *kgo.Client) error {
	// Heartbeats have a client to themselves, so that they never queue behind other requests.
	client, err := c.newClient(kgo.ClientID(groupClientID()))
	if err != nil {
		return err
	}
	defer client.Close()
	g := &group{coordinator: newLocator(client, c.cfg.Topic), name: c.cfg.Topic, shards: c.cfg.Shards, balancer: kgo.CooperativeStickyBalancer()}
	for {
		m := &member{c: c, group: g, session: newSession(ctx), owned: map[int32]ownedShard{}}
		c.session.Store(m.session)
		m.run(ctx)
		if timing.Sleep(ctx, retries.Delay(1)) != nil {
			return nil
		}
		c.cfg.Log.Warn("lost its place in the group and all its shards; joining again", "cause", context.Cause(m.session.ctx))
		if err := c.retry(ctx, func() error { return c.recheck(ctx, admin) }); err != nil {
			return err
		}
	}
}

// member owns the shards that the group assigns to one session.
type member struct {
	c       *Coordinator
	group   *group
	session *session
	owned   map[int32]ownedShard
}

// ownedShard is a shard that the group must not give to another engine until done is closed.
type ownedShard struct {
	revoke context.CancelFunc
	done   chan struct{}
}

// run returns when ctx ends or the session is lost, with every lease ended.
func (m *member) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.session.ctx, cancel)()
	var heartbeats sync.WaitGroup
	heartbeats.Go(func() {
		for timing.Sleep(m.session.ctx, heartbeatInterval) == nil {
			m.heartbeat(m.session.ctx)
		}
	})
	for ctx.Err() == nil {
		_ = m.c.retry(ctx, func() error { return m.follow(ctx) })
	}
	m.release(m.shards())
	m.session.end(context.Canceled)
	heartbeats.Wait()
	if id := m.session.identity().memberID; id != "" {
		m.group.remove(context.WithoutCancel(ctx), id)
	}
}

func (m *member) heartbeat(ctx context.Context) {
	err := m.group.heartbeat(ctx, m.session)
	switch valid := m.session.valid(); {
	case err == nil && valid:
		m.c.connectErrors.clear()
	case errors.Is(err, context.DeadlineExceeded) && !valid:
		// A diagnosis would wait on the same silent broker, and delay the heartbeat that finds its successor.
		m.c.connectErrors.report(fmt.Errorf("%s: %w", m.c.cfg.Destination, err))
	case err != nil && !valid && ctx.Err() == nil:
		m.c.connectErrors.report(m.c.explain(ctx, err))
	}
}

// follow takes part in one rebalance, acts on it, and waits until another is due.
func (m *member) follow(ctx context.Context) error {
	assigned, err := m.group.rebalance(ctx, m.session, m.shards())
	if errors.Is(err, kerr.UnknownMemberID) {
		m.session.end(err)
		<-ctx.Done()
	}
	if err != nil {
		return err
	}
	revoked := slices.DeleteFunc(m.shards(), func(shard int32) bool { return slices.Contains(assigned, shard) })
	added := m.acquire(ctx, assigned)
	if added > 0 || len(revoked) > 0 {
		m.c.cfg.Log.Info("shards assigned", "holds", len(assigned), "added", added, "revoked", len(revoked), "of", m.c.cfg.Shards)
	}
	m.heartbeat(ctx)
	m.c.noteAcquired()
	if len(revoked) > 0 {
		// Another engine gets them in the next rebalance, once we no longer claim them.
		m.release(revoked)
		return nil
	}
	select {
	case <-ctx.Done():
	case <-m.session.rejoin:
	}
	return nil
}

func (m *member) shards() []int32 { return slices.Sorted(maps.Keys(m.owned)) }

// acquire starts to take over the newly assigned shards, and counts them.
func (m *member) acquire(ctx context.Context, assigned []int32) int {
	added := slices.DeleteFunc(slices.Clone(assigned), func(shard int32) bool {
		_, owned := m.owned[shard]
		return owned || shard < 0 || shard >= m.c.cfg.Shards
	})
	for _, shard := range added {
		m.c.slots[shard].assigned.Store(true)
	}
	for _, shard := range added {
		ctx, revoke := context.WithCancel(ctx)
		h := ownedShard{revoke, make(chan struct{})}
		m.owned[shard] = h
		go func() {
			defer close(h.done)
			defer m.c.slots[shard].assigned.Store(false)
			m.c.own(ctx, m.session, shard)
		}()
	}
	return len(added)
}

func (m *member) release(shards []int32) {
	for _, shard := range shards {
		m.owned[shard].revoke()
	}
	for _, shard := range shards {
		<-m.owned[shard].done
		delete(m.owned, shard)
	}
}
