package consistency

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

const (
	// watchEvery is how often the coordinator looks at the partitions and the specs while it has nothing else to do.
	watchEvery = 100 * time.Millisecond
	// openAfter is how long partitions wait for a new point once the last is lost.
	openAfter = 2 * time.Second
	// splitAfter is how long a group may have failed over in part before its other topics are let go on.
	splitAfter = 30 * time.Second
	// safeEvery spaces the changes of the record that only bring new safe offsets.
	safeEvery = 500 * time.Millisecond
)

var errSuperseded = errors.New("another engine has changed the consistency group's record")

// coordinator keeps one group's record. It runs one cycle after another in a goroutine of their own, so that a source
// which hangs holds up neither the status nor a failover.
type coordinator struct {
	config Config
	mirror state.Mirror
	spec   api.ConsistencyGroup
	shown  atomic.Pointer[api.ConsistencyStatus]

	log    *slog.Logger
	topics api.Matcher
	record state.Consistency
	// draft is the record with the changes that are yet to be stored.
	draft    state.Consistency
	storedAt time.Time
	seen     survey
	cycles   cycles
	// confirmedAt is when the source was last at the stored point, and splitAt when the group was first found to be split.
	confirmedAt, splitAt time.Time
}

func (c *coordinator) run(ctx context.Context) {
	c.log = c.config.Log.With("mirror", c.mirror.Name, "consistencyGroup", c.spec.Name)
	c.topics, _ = c.mirror.Spec.MemberMatchers(c.spec)
	c.record, _ = state.Consistencies.Get(c.config.Store.View(), c.home(), c.spec.Name)
	if c.draft = c.record; !c.record.IsFor(c.mirror) {
		c.draft = state.Consistency{
			MirrorID: c.mirror.ID, Spec: c.spec, Version: c.record.Version, Open: true,
			Point: state.GroupPoint{Serial: c.record.Point.Serial + 1}, Transactional: c.record.Transactional,
		}
	}
	c.confirmedAt = c.draft.Point.At
	c.cycles = newCycles(newSourceReader(c.mirror.Spec, c.spec), c.draft.Transactional)
	defer c.cycles.abandon()
	for {
		wait, err := c.step(ctx)
		if err != nil {
			if ctx.Err() == nil {
				c.log.Debug("the coordinator starts anew", "error", err)
			}
			return
		}
		select {
		case <-c.cycles.ready:
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

func (c *coordinator) home() state.Home { return state.MirrorHome(c.mirror.Name) }

// step brings the record up to date with the specs, the partitions and the cycle. It returns when to look again.
func (c *coordinator) step(ctx context.Context) (time.Duration, error) {
	view := c.config.Store.View()
	mirror, _ := state.Mirrors.Get(view, c.home(), "")
	if mirror.ID != c.mirror.ID {
		return 0, errors.New("the mirror was deleted")
	}
	c.mirror = mirror
	claims := slices.DeleteFunc(view.Claims(mirror.ID), func(claim state.Topic) bool { return !c.topics.Match(claim.Name) })
	over := 0
	for _, claim := range claims {
		if claim.Desired(mirror).FailedOver() {
			over++
		}
	}
	if over > 0 {
		return 5 * watchEvery, c.close(ctx, over < len(claims))
	}
	if c.draft.Closed, c.splitAt = false, (time.Time{}); !c.draft.IsFor(mirror) {
		return 0, errors.New("the group has changed")
	}
	c.follow(claims)
	c.seen = c.survey(ctx, c.cycles.wantsDetails())
	wait := c.advance(ctx)
	if lost := c.draft.Point.Guarantee == "" || c.seen.misses(c.draft); lost && c.cycles.stalledFor() > openAfter {
		c.draft.Open = true
	}
	err := c.store(ctx)
	c.shown.Store(new(c.status()))
	return wait, err
}

// follow lists the claimed topics in the draft. A cycle that began with other topics is given up.
func (c *coordinator) follow(claims []state.Topic) {
	var members []state.Member
	for _, claim := range claims {
		member, _ := c.draft.Member(claim.Name)
		member.Name = claim.Name
		copied, _ := state.Copies.Get(c.config.Store.View(), state.TopicHome(claim.Name), "")
		members = append(members, member.Of(copied))
	}
	if !slices.EqualFunc(members, c.draft.Members, func(a, b state.Member) bool { return a.Name == b.Name && a.TopicID == b.TopicID }) {
		c.cycles.abandon()
	}
	c.draft.Members = members
}

// close makes the stored point the last. If only some topics have failed over, it lets the others go on after a while.
func (c *coordinator) close(ctx context.Context, split bool) error {
	c.cycles.abandon()
	if c.splitAt.IsZero() {
		c.splitAt = time.Now()
	}
	c.draft = c.record
	c.draft.Closed, c.draft.Open = true, c.draft.Open || split && time.Since(c.splitAt) > splitAfter
	if c.shown.Store(nil); split {
		c.shown.Store(&api.ConsistencyStatus{Name: c.spec.Name, Guarantee: api.GuaranteeNone, Reason: "some of its topics have failed over"})
	}
	if c.record.MirrorID != c.mirror.ID {
		return nil
	}
	return c.store(ctx)
}

// store writes the draft if it differs from the record. It refuses a new point once the mirror has failed over, in the
// same transaction. So an engine that has seen such a failover has also seen the last point.
func (c *coordinator) store(ctx context.Context) error {
	onlySafe := c.draft
	onlySafe.Safe, onlySafe.SafeAt, onlySafe.SafeAfter = c.record.Safe, c.record.SafeAt, c.record.SafeAfter
	onlySafe.Members = slices.Clone(c.draft.Members)
	for i, member := range onlySafe.Members {
		stored, _ := c.record.Member(member.Name)
		onlySafe.Members[i].SafeFrom = stored.SafeFrom
	}
	if reflect.DeepEqual(c.draft, c.record) || reflect.DeepEqual(onlySafe, c.record) && time.Since(c.storedAt) < safeEvery {
		return nil
	}
	lease, owned := c.config.Store.Lease(c.home())
	if !owned {
		return state.ErrNotOwner
	}
	next := c.draft
	next.Version++
	err := lease.Update(context.WithoutCancel(ctx), func(tx *state.Tx) error {
		mirror, _ := state.Mirrors.Get(tx, c.home(), "")
		stored, _ := state.Consistencies.Get(tx, c.home(), c.spec.Name)
		if mirror.ID != c.mirror.ID || stored.Version != c.record.Version || mirror.Desired().FailedOver() && !next.Closed {
			return errSuperseded
		}
		state.Consistencies.Put(tx, c.home(), c.spec.Name, next)
		return nil
	})
	if errors.Is(err, state.ErrTooLarge) {
		c.shown.Store(&api.ConsistencyStatus{Name: c.spec.Name, Guarantee: api.GuaranteeNone, Reason: "its point does not fit into a record of the state topic"})
		_ = timing.Sleep(ctx, 5*time.Second)
	}
	if err != nil {
		return fmt.Errorf("store the point: %w", err)
	}
	c.record, c.draft, c.storedAt = next, next, time.Now()
	return nil
}
