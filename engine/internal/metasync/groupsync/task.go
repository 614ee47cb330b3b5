// Package groupsync copies the offsets of consumer groups and share groups. In each round its [Task] reads the source's
// offsets (source.go), decides what to commit (plan.go), stores that decision (destination.go), and commits (commit.go).
// After a stopped topic is restarted, it resets the groups that committed on the destination meanwhile (restart.go).
//
// A group's history, a [state.GroupLedger], records the source's last offsets and which commits were the engine's own.
package groupsync

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/coalesce"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
)

// Task makes the destination's consumer groups and share groups follow the source's.
type Task struct {
	env metasync.Env
	// Each kind has its own rounds, so that neither waits for the other.
	kinds       []*syncer
	flushes     *coalesce.Group[string, error]
	consumption *coalesce.Group[string, consumed]
	discards    *coalesce.Group[string, struct{}]
}

// New returns the group sync of one mirror.
func New(env metasync.Env) *Task {
	g := &Task{env: env, kinds: []*syncer{newSyncer(env, consumerGroups), newSyncer(env, shareGroups)}}
	g.consumption, g.discards = coalesce.New(g.readConsumed), coalesce.New(g.discard)
	g.flushes = coalesce.New(func(ctx context.Context, topics []string) (map[string]error, error) {
		g.beforeStop(ctx, topics)
		failed := map[string]error{}
		for _, kind := range g.kinds {
			report := kind.flush(ctx, topics)
			for _, topic := range topics {
				failed[topic] = cmp.Or(failed[topic], report.retryFor(topic))
			}
		}
		return failed, nil
	})
	return g
}

// Run works until ctx ends.
func (g *Task) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, kind := range g.kinds {
		rounds := metasync.Scheduler{
			Env: g.env, Recorder: kind.recorder, Inputs: kind.inputs, Round: kind.round,
			Interval: func(spec api.MirrorSpec) api.Duration { return spec.Groups.Interval },
		}
		running.Go(func() { rounds.Run(ctx) })
	}
	g.cleanUpRestarts(ctx)
	running.Wait()
}

// Report implements [metasync.Task]. Each kind of group has a status of its own.
func (g *Task) Report(_ string, topics []string) ([]api.TaskStatus, []api.Problem) {
	statuses := make([]api.TaskStatus, len(g.kinds))
	for i, kind := range g.kinds {
		statuses[i] = kind.recorder.Status()
	}
	return statuses, g.problems(topics)
}

// SyncNow syncs the groups of those topics that this engine owns (nil: all) from the source as it is now.
// It returns the groups that would repeat records on the destination.
func (g *Task) SyncNow(ctx context.Context, topics []string) ([]api.Skip, error) {
	var unsynced []api.Skip
	for _, kind := range g.kinds {
		report := kind.follow(ctx, func(topic string) bool { return topics == nil || slices.Contains(topics, topic) })
		if report.err != nil {
			return nil, report.err
		}
		unsynced = append(unsynced, report.behind...)
	}
	return metasync.BoundSkips(unsynced), nil
}

// SyncedAt returns when the source had the consumer groups' offsets that were last synced for a topic, or zero if this
// engine has synced none.
func (g *Task) SyncedAt(topic string) time.Time {
	stored, _ := g.kinds[0].synced.Load(topic)
	at, _ := stored.(time.Time)
	return at.UTC()
}

// Flush moves a stopping topic's groups forward to the source's offsets as they
// were last seen, even before a restart. It needs only the destination. It fails
// only where a retry can help: a group that the destination refuses never delays a failover.
func (g *Task) Flush(ctx context.Context, topic string) error {
	own, shared := g.flushes.Do(ctx, topic)
	return cmp.Or(shared, own)
}
