// Package configsync copies topic configs from the source, and sets the temporary overrides that mirroring needs.
// The user's config overrides are called chosen here: they are part of a topic's own configs, and stay after a stop.
// A topic's reconciler passes a [Request] to [Task.Apply], which stores each original value before it overrides it.
package configsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/coalesce"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Task copies and temporarily overrides the configs of a mirror's topics. Calls for
// different topics may run at once, and then share their requests.
type Task struct {
	*taskStatus
	source      *coalesce.Group[string, described]
	destination *coalesce.Group[string, described]
	everywhere  *coalesce.Group[string, []described]
	validations *coalesce.Group[*alteration, error]
	alterations *coalesce.Group[*alteration, error]
	cleaner     cleanerCache
}

// Request says what a destination topic's configs should be.
type Request struct {
	Topic string
	Spec  Spec
	// Follow asks for the source's configs. Without it the source is never contacted.
	Follow bool
	// Profile selects the temporary overrides.
	Profile state.Hold
	// BatchBytes is the size of a batch that the topic must accept, or 0.
	BatchBytes int32
	// Applied records the copied and overridden configs, as last saved. Save stores a new record durably.
	Applied state.ConfigLedger
	Save    func(state.ConfigLedger) error
	// Note, unless it is nil, takes the place of Save for the record that follows the change.
	Note func(state.ConfigLedger)
	// Valid reports that this engine still owns the topic.
	Valid func() bool
}

// Result describes the topic's own configs, without the temporary overrides.
type Result struct {
	// SourceCompacted is false unless the source was read.
	Compacted, SourceCompacted bool
	// OwnRetention reports that the destination decides for itself how long records live.
	OwnRetention bool
	// NoRoom is the broker's reason if it refuses the limits that [Request.BatchBytes] needs. The rest of the request was applied.
	NoRoom error
	// Keeps changes whenever the topic's retention does.
	Keeps Lifetime
	// Refused lists the user's overrides that the destination refuses. The rest of the request was applied.
	Refused []api.Skip
	// Untiered reports a tiered source whose copy is not tiered. It is false unless the source was read.
	Untiered bool
}

// New returns the config sync of one mirror.
func New(env metasync.Env) *Task {
	alter := func(validateOnly bool) *coalesce.Group[*alteration, error] {
		return coalesce.New(func(ctx context.Context, alterations []*alteration) (map[*alteration]error, error) {
			return alterConfigs(ctx, env.Destination, alterations, validateOnly)
		})
	}
	return &Task{
		taskStatus: &taskStatus{
			env: env, status: api.TaskStatus{Task: api.TaskConfigs},
			errors: map[string]error{}, skipped: map[string][]api.Skip{}, dropped: map[string]map[override]refusal{},
		},
		source: coalesce.New(func(ctx context.Context, topics []string) (map[string]described, error) {
			source, err := env.CheckedSource(ctx)
			if err != nil {
				return nil, err
			}
			return describeSource(ctx, source, topics)
		}),
		destination: coalesce.New(func(ctx context.Context, topics []string) (map[string]described, error) {
			return describeConfigs(ctx, env.Destination, topics)
		}),
		everywhere: coalesce.New(func(ctx context.Context, topics []string) (map[string][]described, error) {
			return describeEverywhere(ctx, env.Destination, topics)
		}),
		validations: alter(true),
		alterations: alter(false),
	}
}

// Run returns at once. Config sync has no rounds, because each topic's reconciler calls [Task.Apply] when it needs to.
func (*Task) Run(context.Context) {}

// Apply brings the topic's configs in line with the request in one atomic
// change, and returns once every broker shows it. It is idempotent.
// An error of the source wraps [metasync.ErrSource], and one of a required override [ErrRequired]. Nothing was changed then.
// An optional override that is refused is left out, and an original that is refused stays in the record.
func (c *Task) Apply(ctx context.Context, req Request) (Result, error) {
	began := time.Now()
	result, skipped, err := c.apply(ctx, req)
	if ctx.Err() == nil {
		c.record(req, began, metasync.Outcome{Skipped: skipped, Err: err})
	}
	return result, err
}

func (c *Task) apply(ctx context.Context, req Request) (Result, []api.Skip, error) {
	r, err := req.Spec.rules()
	if err != nil {
		return Result{}, nil, err
	}
	var source settings
	if req.Follow {
		if source, err = c.readSource(ctx, req.Topic); err != nil {
			return Result{}, nil, err
		}
	}
	destination, err := c.readDestination(ctx, req.Topic)
	if err != nil {
		return Result{}, nil, err
	}
	own := ownConfigs(destination, req.Applied)
	chosen, refused, err := c.choose(ctx, req, r, own)
	if err != nil {
		return Result{}, nil, err
	}
	own = own.with(chosen)
	var plan syncPlan
	synced := r.chosenNames(req.Applied.Synced, own)
	if req.Follow {
		plan = planSync(source, own, synced, r)
		accepted, err := c.validate(ctx, req, &plan, source.with(r.chosen), own, chosen)
		if err != nil {
			return Result{}, nil, err
		}
		own = own.with(accepted)
		synced = stillSynced(synced, plan.inPlace, accepted, own, r)
	}
	steps, noRoom, err := c.negotiate(ctx, req, destination, own, needOf(req, r, source, destination, own), synced)
	if err != nil {
		return Result{}, nil, err
	}
	return Result{
		Compacted: own.policy("compact"), SourceCompacted: source.policy("compact"), OwnRetention: r.ownRetention(own, source),
		Keeps: lifetimeOf(own), NoRoom: noRoom, Refused: refused, Untiered: r.untiered(source, own),
	}, plan.skipped, c.execute(ctx, req, steps)
}

// needOf takes a source that is nil if it was not read.
func needOf(req Request, r rules, source, destination, own settings) capacity {
	need, held := capacity{batch: int64(req.BatchBytes), allowed: source.number(maxMessageBytes, 0)}, overriddenNames(req.Applied)
	if slices.Contains(held, maxMessageBytes) {
		// The limit is lowered only at the stop, because the batch that needed it may still be in the source's log.
		need.held = destination.number(maxMessageBytes, 0)
	}
	if need.padding = slices.Contains(held, retentionBytes); req.Follow {
		need.padding = !r.ownRetention(own, source)
	}
	need.padding = need.padding && r.mayLiftSizeLimit(own)
	return need
}

func (c *Task) readSource(ctx context.Context, topic string) (settings, error) {
	found, err := c.source.Do(ctx, topic)
	source, err := found.result(err)
	if err != nil && !errors.Is(err, metasync.ErrSource) {
		err = metasync.FromSource(err)
	}
	if err != nil {
		return nil, fmt.Errorf("read the configs of %q: %w", topic, err)
	}
	return source, nil
}

func (c *Task) readDestination(ctx context.Context, topic string) (settings, error) {
	// A topic that was just created takes a moment to reach every broker.
	const appearWithin = 3 * time.Second
	var (
		destination settings
		err         error
	)
	began := time.Now()
	_ = metasync.Await(ctx, func() error {
		found, shared := c.destination.Do(ctx, topic)
		if destination, err = found.result(shared); errors.Is(err, kerr.UnknownTopicOrPartition) && time.Since(began) < appearWithin {
			return err
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the configs of %q on the destination: %w", topic, err)
	}
	return destination, nil
}

// validate returns the changes that the destination accepts together with the chosen ones, and adds the rest
// to the plan's skips. A value that is temporarily overridden is validated too, so that it cannot fail the stop that restores it.
func (c *Task) validate(ctx context.Context, req Request, plan *syncPlan, source, own, chosen settings) (settings, error) {
	accepted := chosen
	for _, unit := range plan.units {
		accepted = accepted.with(unit)
	}
	if err := send(ctx, c.validations, req, accepted); !metasync.Refused(err) {
		return accepted, err
	}
	accepted = chosen
	for _, unit := range plan.units {
		part, err := c.acceptedPart(ctx, req, plan, accepted, unit)
		if err != nil {
			return nil, err
		}
		if len(part) < len(unit) && unsafeInPart(own, own.with(part), source) {
			plan.skipAll(part, "without the config that the destination refuses, this one would make it drop records that the source keeps")
		} else {
			accepted = accepted.with(part)
		}
	}
	return accepted, nil
}

// acceptedPart returns the changes of a unit that the destination takes on top of earlier ones, and adds the rest to the plan's skips.
func (c *Task) acceptedPart(ctx context.Context, req Request, plan *syncPlan, earlier, unit settings) (settings, error) {
	if len(unit) > 1 {
		if err := send(ctx, c.validations, req, earlier.with(unit)); !metasync.Refused(err) {
			return unit, err
		}
	}
	part := settings{}
	for _, name := range unit.names() {
		switch err := send(ctx, c.validations, req, earlier.with(part).with(settings{name: unit[name]})); {
		case err == nil:
			part[name] = unit[name]
		case metasync.Refused(err):
			plan.skip(name, reasonRefused+errors.Unwrap(err).Error())
		default:
			return nil, err
		}
	}
	return part, nil
}

func (c *Task) execute(ctx context.Context, req Request, steps changeSteps) error {
	saved := req.Applied
	keep := func(applied state.ConfigLedger) error {
		if sameApplied(saved, applied) {
			return nil
		}
		saved = applied
		return req.Save(applied)
	}
	if len(steps.changes) > 0 {
		if err := keep(steps.before); err != nil {
			return err
		}
		if err := send(ctx, c.alterations, req, steps.changes); err != nil {
			return err
		}
		if err := metasync.Await(ctx, func() error { return c.visible(ctx, req.Topic, steps.changes) }); err != nil {
			return fmt.Errorf("confirm the configs of %q on the destination: %w", req.Topic, err)
		}
	}
	if req.Note != nil {
		req.Note(steps.after)
		return nil
	}
	return keep(steps.after)
}

func send(ctx context.Context, to *coalesce.Group[*alteration, error], req Request, changes settings) error {
	if len(changes) == 0 {
		return nil
	}
	own, shared := to.Do(ctx, &alteration{req.Topic, changes, func() bool { return ctx.Err() == nil && req.Valid() }})
	if err := cmp.Or(shared, own); err != nil {
		return fmt.Errorf("set %s on the destination's topic %q: %w", changes, req.Topic, err)
	}
	return nil
}

func (c *Task) visible(ctx context.Context, topic string, changes settings) error {
	views, err := c.everywhere.Do(ctx, topic)
	if err != nil {
		return err
	}
	for _, view := range views {
		current, err := view.result(nil)
		if err != nil {
			return err
		}
		for name, change := range changes {
			if !current.has(name, change) {
				return fmt.Errorf("a broker still shows %s=%s", name, current[name].value)
			}
		}
	}
	return nil
}
