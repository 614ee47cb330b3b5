package metasync

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// Task keeps one kind of metadata in sync.
type Task interface {
	// Run does the task's background work, and returns at the latest when ctx ends.
	Run(ctx context.Context)
	// Report returns this engine's share of a mirror's task status and problems, and asks no broker. A task that
	// serves one mirror ignores the name. It may leave out the problems of other topics than the given ones (nil: all).
	Report(mirror string, topics []string) ([]api.TaskStatus, []api.Problem)
}

const (
	// debounce lets a burst of changes, such as many new topics, share a round.
	debounce = 50 * time.Millisecond
	// recheck is how soon a task notices what the view does not announce: a lease that began.
	recheck = time.Second
	// retryAfter is the longest wait after a failed round.
	retryAfter = 5 * time.Second
)

// Signal is the channel, with a buffer of one, through which [timing.Wake] wakes a task's loop.
type Signal chan struct{}

// Watch notifies the signal whenever a spec, a claim or a copy changes.
func (s Signal) Watch(view *state.View) (stop func()) {
	return view.Watch(func(key state.Key) {
		switch key.Table {
		case state.Mirrors.Name(), state.Topics.Name(), state.Copies.Name():
			timing.Wake(s)
		}
	})
}

// Wait returns after a notification, at the due time, or after a second, whichever is first.
func (s Signal) Wait(ctx context.Context, due time.Time) {
	longest := recheck
	if left := time.Until(due); left > 0 {
		longest = min(left, recheck)
	}
	select {
	case <-ctx.Done():
	case <-time.After(longest):
	case <-s:
		time.Sleep(debounce)
	}
}

// NextRound returns when a round is due if nothing changes.
func NextRound(began time.Time, interval time.Duration, err error) time.Time {
	if err != nil {
		interval = min(interval, retryAfter)
	}
	// Rounds that outlast their interval still leave the brokers a pause.
	return began.Add(max(interval, time.Since(began)+interval/10))
}

// Scheduler runs the rounds of one mirror's task: at its interval, and at once when its inputs or the mirror's spec change.
type Scheduler struct {
	Env      Env
	Recorder *Recorder
	Interval func(api.MirrorSpec) api.Duration
	// Active, if set, reports whether this engine has the task to do now.
	Active func(state.Mirror) bool
	// Inputs names what a round would work on. When it changes, a round runs at once.
	Inputs func(state.Mirror) []string
	Round  func(context.Context, state.Mirror) Outcome
}

// Run runs rounds until ctx ends.
func (s Scheduler) Run(ctx context.Context) {
	changed := make(Signal, 1)
	defer changed.Watch(s.Env.Store.View())()
	var (
		due  time.Time
		last []string
	)
	for ; ctx.Err() == nil; changed.Wait(ctx, due) {
		mirror, ok := s.Env.StoredMirror()
		if !ok || s.Env.Store.View().Outdated(mirror) {
			continue
		}
		if s.Active != nil && !s.Active(mirror) {
			last = nil
			continue
		}
		inputs := append(s.Inputs(mirror), mirror.ID, fmt.Sprint(mirror.Generation))
		if !slices.Equal(inputs, last) || !time.Now().Before(due) {
			last, due = inputs, s.once(ctx, mirror)
		}
	}
}

// once runs a round and returns when the next is due. A new generation ends
// the round early, so that a failover never waits for a dead source's timeout.
func (s Scheduler) once(ctx context.Context, mirror state.Mirror) time.Time {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer s.Env.Store.View().Watch(func(key state.Key) {
		if key.Table != state.Mirrors.Name() {
			return
		}
		if current, _ := s.Env.StoredMirror(); current.Generation != mirror.Generation {
			cancel()
		}
	})()
	began := time.Now()
	result := s.Round(ctx, mirror)
	if ctx.Err() != nil {
		return began
	}
	s.Recorder.Record(mirror.Generation, began, result)
	return NextRound(began, s.Interval(mirror.Spec.WithDefaults()).Value(), result.Err)
}
