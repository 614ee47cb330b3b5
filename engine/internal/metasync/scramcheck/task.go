package scramcheck

import (
	"context"
	"errors"
	"math/bits"
	"strconv"
	"sync/atomic"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Task repeats the check for one mirror, on the engine that owns the mirror's shard. It copies nothing, so it has
// problems to report and no status.
type Task struct {
	env metasync.Env
	// users is what the source told last. It stays while the source is down and after a failover, when it matters most.
	users    Users
	problems atomic.Pointer[[]api.Problem]
}

// New returns the check of one mirror.
func New(env metasync.Env) *Task { return &Task{env: env} }

// Run implements [metasync.Task].
func (t *Task) Run(ctx context.Context) {
	metasync.Scheduler{
		Env: t.env, Recorder: metasync.NewRecorder("", t.env.Log), Active: t.active, Round: t.round,
		// A mirror may take thousands of topics one by one, so a round is due early only when their number has doubled.
		Inputs: func(m state.Mirror) []string {
			return []string{strconv.Itoa(bits.Len(uint(len(t.env.MirroredTopics(m)))))}
		},
		Interval: func(spec api.MirrorSpec) api.Duration { return spec.RefreshInterval },
	}.Run(ctx)
}

func (t *Task) active(mirror state.Mirror) bool {
	_, owned := t.env.Store.Lease(state.MirrorHome(mirror.Name))
	return owned
}

// Report implements [metasync.Task].
func (t *Task) Report(string, []string) ([]api.TaskStatus, []api.Problem) {
	problems := t.problems.Load()
	if mirror, _ := t.env.StoredMirror(); problems == nil || !t.active(mirror) {
		return nil, nil
	}
	return nil, *problems
}

func (t *Task) round(ctx context.Context, mirror state.Mirror) metasync.Outcome {
	unread := t.readSource(ctx, mirror)
	problems, err := t.users.Missing(ctx, t.env.Destination)
	if err == nil || untold(err) {
		t.problems.Store(&problems)
	}
	if err := errors.Join(unread, err); err != nil {
		t.env.Log.Debug("could not compare the SCRAM users", "error", err)
	}
	return metasync.Outcome{}
}

func (t *Task) readSource(ctx context.Context, mirror state.Mirror) error {
	topics := t.env.MirroredTopics(mirror)
	if len(topics) == 0 {
		return nil
	}
	source, err := t.env.CheckedSource(ctx)
	if err != nil {
		return err
	}
	users, err := Mirrored(ctx, source, mirror.Spec, topics, t.env.SourcePrincipal())
	if err == nil || untold(err) {
		t.users = users
	}
	return err
}

func untold(err error) bool { return errors.Is(err, ErrHidden) || errors.Is(err, ErrUnsupported) }
