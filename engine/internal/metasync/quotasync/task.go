// Package quotasync copies the client quotas of the users who may use a mirror's topics. It records each quota before it
// sets it, changes no other, and sets none that could apply to the engine.
package quotasync

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/aclsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Task is the quota sync of one mirror. It works on the engine that owns the shard of [state.QuotaHome].
type Task struct {
	env      metasync.Env
	target   *Target
	recorder *metasync.Recorder
}

// New returns the quota sync of one mirror.
func New(env metasync.Env, target *Target) *Task {
	return &Task{env, target, metasync.NewRecorder(api.TaskQuotas, env.Log)}
}

// Run implements [metasync.Task].
func (t *Task) Run(ctx context.Context) {
	metasync.Scheduler{
		Env: t.env, Recorder: t.recorder, Active: t.active, Inputs: t.env.MirroredTopics, Round: t.round,
		Interval: func(spec api.MirrorSpec) api.Duration { return spec.RefreshInterval },
	}.Run(ctx)
}

func (t *Task) active(mirror state.Mirror) bool {
	_, owned := t.env.Store.Lease(state.QuotaHome)
	return owned && Follows(mirror)
}

// Report implements [metasync.Task].
func (t *Task) Report(string, []string) ([]api.TaskStatus, []api.Problem) {
	if mirror, _ := t.env.StoredMirror(); !t.active(mirror) {
		return nil, nil
	}
	return []api.TaskStatus{t.recorder.Status()}, nil
}

// CheckSource fails unless a source tells all that quota sync needs.
func CheckSource(ctx context.Context, source *kgo.Client) error {
	_, _, err := readSource(ctx, source)
	return err
}

func readSource(ctx context.Context, source *kgo.Client) (listing, aclsync.Grants, error) {
	found, err := describeQuotas(ctx, source)
	if err != nil {
		return listing{}, nil, err
	}
	grants, err := readGrants(ctx, source)
	return found, grants, err
}

func (t *Task) round(ctx context.Context, mirror state.Mirror) metasync.Outcome {
	// The topics are listed first, so that one which fails over during the round is not taken for one that has left.
	topics := t.env.MirroredTopics(mirror)
	client, err := t.env.CheckedSource(ctx)
	if err != nil {
		return metasync.Outcome{Err: err}
	}
	source, grants, err := readSource(ctx, client)
	if err != nil {
		return metasync.Outcome{Err: metasync.FromSource(err)}
	}
	f := facts{mirror: mirror, source: source.ofUsers}
	if f.mirrored, err = grants.MirroredUsers(mirror.Spec, topics); err != nil {
		return metasync.Outcome{Err: err}
	}
	skipped, err := t.sync(ctx, f)
	others := metasync.SkipAll(source.others, "only the quotas of named users are copied, since others would also apply to the destination's own clients")
	return metasync.Outcome{Skipped: append(skipped, others...), Err: err}
}

func (t *Task) sync(ctx context.Context, f facts) ([]api.Skip, error) {
	t.target.mu.Lock()
	defer t.target.mu.Unlock()
	engines, err := t.target.enginePrincipals(ctx)
	if err != nil {
		return nil, err
	}
	// The source's quota for the mirror's own user limits the copy, and would limit a failback.
	engines = append(engines, t.env.SourcePrincipal())
	f.engine = func(user string) bool {
		return slices.ContainsFunc(engines, func(principal string) bool { return clients.MayBeUser(principal, user) })
	}
	present, err := describeQuotas(ctx, t.target.Client)
	if err != nil {
		return nil, err
	}
	view := t.env.Store.View()
	f.present, f.keepsOthers = present.ofUsers, mayHaveFailedOver(view, f.mirror)
	f.ledger, f.mirrors = map[state.Quota]state.QuotaEntry{}, map[string]state.Mirror{}
	for _, entry := range state.QuotaLedger.At(view, state.QuotaHome) {
		f.ledger[entry.Quota] = entry
	}
	for _, mirror := range state.Mirrors.All(view) {
		f.mirrors[mirror.ID] = mirror
	}
	p := planQuotas(f)
	refused, err := t.target.carryOut(ctx, t.env.Store, p.steps)
	return append(p.skipped, refused...), err
}

// mayHaveFailedOver reports that a topic of the mirror has failed over, even one that has left it since, or that lost state could hide that.
func mayHaveFailedOver(view *state.View, mirror state.Mirror) bool {
	if slices.ContainsFunc(view.Claims(mirror.ID), func(claim state.Topic) bool { return claim.Desired(mirror).FailedOver() }) {
		return true
	}
	for _, copied := range state.Copies.All(view) {
		if copied.MirrorID == mirror.ID && copied.Stopped {
			return true
		}
	}
	return len(view.LostShards(mirror.Reviewed)) > 0
}
