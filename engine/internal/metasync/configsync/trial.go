package configsync

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/creation"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// topicsPerCheck keeps a request, and its reply, of a size that a broker takes.
const topicsPerCheck = 500

// Trial asks the destination whether it would accept the overrides of some topics. It changes nothing.
// A topic that does not exist yet is tried as a creation, since a broker validates no change to it.
type Trial struct {
	Source, Destination *kgo.Client
	Topics              []TrialTopic
	// Optional asks about the optional overrides too.
	Optional bool
}

// TrialTopic is a topic that is mirrored, or is about to be.
type TrialTopic struct {
	Name       string
	Partitions int32
	Spec       Spec
	// Filling is set if a partition has yet to be brought to its first offset.
	Filling bool
	Applied state.ConfigLedger
}

// OverrideCheck is the outcome of a [Trial]. It leaves out a topic that the engine may not describe, create or change.
type OverrideCheck struct {
	// Refused holds, by topic, the error for a required override.
	Refused map[string]error
	// Dropped holds the topics that go without each optional override.
	Dropped map[api.Skip][]string
	// Lagging lists the compacted topics whose own min.compaction.lag.ms keeps the cleaner from being hurried.
	Lagging []string
	// Untiered holds a problem for each tiered topic whose copy is not tiered.
	Untiered []api.Problem
}

// candidate is a topic in a trial.
type candidate struct {
	TrialTopic
	rules       rules
	source, own settings
	// destination is nil for a topic that does not exist, which would be created with initial.
	destination settings
	initial     map[string]*string
	wanted      []override
}

// Run makes the trial.
func (t Trial) Run(ctx context.Context) (OverrideCheck, error) {
	check := OverrideCheck{Refused: map[string]error{}, Dropped: map[api.Skip][]string{}}
	for topics := range slices.Chunk(t.Topics, topicsPerCheck) {
		candidates, err := t.describe(ctx, topics)
		if err != nil {
			return OverrideCheck{}, err
		}
		for _, c := range candidates {
			if c.wanted = t.overridesOf(c); c.own.policy("compact") && lagsTooLong(c.own) {
				check.Lagging = append(check.Lagging, c.Name)
			}
			if c.rules.untiered(c.source, c.own) {
				check.Untiered = append(check.Untiered, NotTiered(c.Name))
			}
		}
		if err := t.search(ctx, candidates, &check); err != nil {
			return OverrideCheck{}, err
		}
	}
	for _, topics := range check.Dropped {
		slices.Sort(topics)
	}
	slices.Sort(check.Lagging)
	return check, nil
}

// describe finds the configs that each topic would have without overrides.
func (t Trial) describe(ctx context.Context, topics []TrialTopic) ([]*candidate, error) {
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = topic.Name
	}
	sources, err := describeSource(ctx, t.Source, names)
	if err != nil {
		return nil, metasync.FromSource(err)
	}
	destinations, err := describeConfigs(ctx, t.Destination, names)
	if err != nil {
		return nil, err
	}
	var candidates []*candidate
	var absent []creation.Topic
	for _, topic := range topics {
		c := &candidate{TrialTopic: topic}
		if c.rules, err = topic.Spec.rules(); err != nil {
			return nil, err
		}
		if c.source, err = sources[c.Name].result(nil); err != nil {
			continue
		}
		if c.destination, err = destinations[c.Name].result(nil); err != nil {
			absent = append(absent, creation.Topic{Name: c.Name, Partitions: c.Partitions, Replicas: c.Spec.Replicas(), Configs: creationConfigs(c.source, c.rules)})
		} else {
			c.own = ownConfigs(c.destination, c.Applied).with(c.rules.chosen)
		}
		candidates = append(candidates, c)
	}
	answers, err := tryCreation(ctx, t.Destination, absent)
	if err != nil {
		return nil, err
	}
	candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return answers[c.Name].err != nil })
	for _, c := range candidates {
		if answer, isAbsent := answers[c.Name]; isAbsent {
			c.destination, c.initial, c.own = nil, answer.Configs, answer.settings()
		}
		for _, unit := range planSync(c.source, c.own, nil, c.rules).units {
			c.own = c.own.with(unit)
		}
	}
	return candidates, nil
}

// overridesOf returns the overrides that the topic may come to ask for, and does not have now.
func (t Trial) overridesOf(c *candidate) []override {
	var profiles []state.Hold
	if c.own.policy("compact") && !lagsTooLong(c.own) {
		profiles = append(profiles, state.HoldRolling)
	}
	if c.Filling {
		profiles = append(profiles, state.HoldFilling)
	}
	need := needOf(Request{Follow: true}, c.rules, c.source, c.destination, c.own)
	var wanted []override
	for _, profile := range append(profiles, state.HoldMirroring) {
		for _, o := range planOverrides(profile, c.own, need) {
			if (o.required || t.Optional) && !c.destination.has(o.name, setting{o.value, true}) && !slices.Contains(wanted, o) {
				wanted = append(wanted, o)
			}
		}
	}
	return wanted
}

// search tries all of each topic's overrides together, and then one at a time where that is refused.
func (t Trial) search(ctx context.Context, candidates []*candidate, check *OverrideCheck) error {
	changes := map[*candidate]settings{}
	for _, c := range candidates {
		if len(c.wanted) > 0 {
			changes[c] = valuesOf(c.wanted)
		}
	}
	suspects, err := t.refusals(ctx, changes)
	for i := 0; err == nil && len(changes) > 0; i++ {
		clear(changes)
		for c := range suspects {
			if i < len(c.wanted) {
				changes[c] = c.wanted[i].change()
			}
		}
		var refused map[*candidate]error
		refused, err = t.refusals(ctx, changes)
		for c, reason := range refused {
			if o := c.wanted[i]; !o.required {
				check.Dropped[o.skip(reason)] = append(check.Dropped[o.skip(reason)], c.Name)
			} else if check.Refused[c.Name] == nil {
				check.Refused[c.Name] = refusedRequired(o, reason)
			}
		}
	}
	return err
}

// refusals returns the broker's reason for each topic whose changes it refuses.
func (t Trial) refusals(ctx context.Context, changes map[*candidate]settings) (map[*candidate]error, error) {
	var absent []creation.Topic
	alterations := map[*candidate]*alteration{}
	for c, change := range changes {
		if c.destination != nil {
			alterations[c] = &alteration{c.Name, change, func() bool { return true }}
			continue
		}
		all, topic := settings{}, creation.Topic{Name: c.Name, Partitions: c.Partitions, Replicas: c.Spec.Replicas()}
		for name, value := range c.initial {
			all[name] = setting{*value, true}
		}
		for name, s := range all.with(change) {
			topic.Configs = append(topic.Configs, creation.Config{Name: name, Value: s.value})
		}
		absent = append(absent, topic)
	}
	altered, err := alterConfigs(ctx, t.Destination, slices.Collect(maps.Values(alterations)), true)
	if err != nil {
		return nil, err
	}
	answers, err := validateAll(ctx, t.Destination, absent)
	refused := map[*candidate]error{}
	for c := range changes {
		reason := answers[c.Name].err
		if c.destination != nil {
			reason = altered[alterations[c]]
		}
		if creation.MayConcernConfigs(reason) {
			refused[c] = reason
		}
	}
	return refused, err
}
