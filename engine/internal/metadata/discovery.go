package metadata

import (
	"context"
	"fmt"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Discovery claims the source topics that a mirror's patterns select, and stops those that they no longer do.
type Discovery struct {
	env     Env
	journal *journal
	// selected holds the matching topics of the latest listing, in every shard.
	selected []string
}

// NewDiscovery returns the discovery of one mirror.
func NewDiscovery(env Env) *Discovery {
	return &Discovery{env: env, journal: newJournal(api.TaskTopics, env.Log)}
}

// Run works until ctx ends.
func (d *Discovery) Run(ctx context.Context) {
	periodic{
		env: d.env, journal: d.journal, inputs: d.pending, round: d.round,
		interval: func(spec api.MirrorSpec) api.Duration { return spec.RefreshInterval },
	}.run(ctx)
}

// Status returns the record of the rounds so far.
func (d *Discovery) Status() []api.TaskStatus { return []api.TaskStatus{d.journal.read()} }

// pending names the topics that are known to need a round, as after a shard has arrived.
func (d *Discovery) pending(mirror state.Mirror) []string {
	patterns, err := mirror.Spec.Topics.Compile()
	if err != nil {
		return nil
	}
	free, _ := d.unclaimed(mirror)
	return append(free, d.unselected(mirror, patterns)...)
}

func (d *Discovery) round(ctx context.Context, mirror state.Mirror) outcome {
	patterns, err := mirror.Spec.Topics.Compile()
	if err != nil {
		return outcome{err: fmt.Errorf("topics: %w", err)}
	}
	// Stopping comes first: it needs no source.
	if err := d.stop(ctx, mirror, patterns); err != nil {
		return outcome{err: err}
	}
	if mirror.Desired().FailedOver() || len(mirror.Spec.Topics.Include) == 0 {
		d.selected = nil
		return outcome{}
	}
	if d.selected, err = d.list(ctx, patterns); err != nil {
		return outcome{err: err}
	}
	free, skipped := d.unclaimed(mirror)
	return outcome{skipped, d.claim(ctx, mirror, free)}
}

func (d *Discovery) list(ctx context.Context, patterns api.Matcher) ([]string, error) {
	source, err := d.env.source(ctx)
	if err != nil {
		return nil, err
	}
	listing, err := describeTopics(ctx, source, nil)
	if err != nil {
		return nil, fromSource(err)
	}
	var selected []string
	for _, topic := range listing.Topics {
		if name := text(topic.Topic); !topic.IsInternal && !api.InternalTopic(name) && patterns.Match(name) {
			selected = append(selected, name)
		}
	}
	slices.Sort(selected)
	return selected, nil
}

func (d *Discovery) unclaimed(mirror state.Mirror) (free []string, skipped []api.Skip) {
	for _, topic := range d.selected {
		if !d.env.holds(topic) {
			continue
		}
		if ok, reason := Claimable(d.env.Store.View(), mirror, topic); ok {
			free = append(free, topic)
		} else if reason != "" {
			skipped = append(skipped, api.Skip{Name: topic, Reason: reason})
		}
	}
	return free, skipped
}

func (d *Discovery) unselected(mirror state.Mirror, patterns api.Matcher) []string {
	var topics []string
	for _, claim := range d.env.claims(mirror) {
		if Dropped(claim, patterns) {
			topics = append(topics, claim.Name)
		}
	}
	return topics
}

func (d *Discovery) claim(ctx context.Context, mirror state.Mirror, topics []string) error {
	return d.change(ctx, mirror, topics, "discovered topics", func(tx *state.Tx, topic string) {
		if ok, _ := Claimable(tx, mirror, topic); ok {
			state.Topics.Put(tx, state.TopicHome(topic), "", state.Topic{
				Name: topic, Mirror: mirror.Name, MirrorID: mirror.ID, Generation: 1, Spec: api.TopicSpec{}.WithDefaults(),
			})
		}
	})
}

func (d *Discovery) stop(ctx context.Context, mirror state.Mirror, patterns api.Matcher) error {
	topics := d.unselected(mirror, patterns)
	return d.change(ctx, mirror, topics, "stopping topics that the patterns no longer select", func(tx *state.Tx, topic string) {
		home := state.TopicHome(topic)
		if claim, _ := state.Topics.Get(tx, home, ""); claim.MirrorID == mirror.ID && Dropped(claim, patterns) {
			claim.Latch = api.Stopped
			claim.Generation++
			state.Topics.Put(tx, home, "", claim)
		}
	})
}

// change edits each topic's records, unless the spec that the edit was decided on has been replaced.
func (d *Discovery) change(ctx context.Context, mirror state.Mirror, topics []string, what string, edit func(*state.Tx, string)) error {
	if len(topics) == 0 {
		return nil
	}
	writes := make([]write, len(topics))
	for i, topic := range topics {
		writes[i] = write{state.TopicHome(topic), func(tx *state.Tx) {
			current, _ := state.Mirrors.Get(tx, state.MirrorHome(mirror.Name), "")
			if current.ID == mirror.ID && current.Generation == mirror.Generation {
				edit(tx, topic)
			}
		}}
	}
	d.env.Log.InfoContext(ctx, what, "count", len(topics), "first", topics[0])
	return save(ctx, d.env.Store, writes)
}
