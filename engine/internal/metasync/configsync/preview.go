package configsync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/creation"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Preview works out what the user's settings would do to some topics. It changes nothing.
type Preview struct {
	// Source is nil if it is not at hand. Topics that have no copy yet are then tried as if it kept everything.
	Source, Destination *kgo.Client
	Topics              []PreviewTopic
}

// PreviewTopic is a topic with the settings that it is to have.
type PreviewTopic struct {
	Name string
	Spec Spec
	// Earlier holds the overrides that the topic had before the change.
	Earlier api.ConfigOverrides
	Applied state.ConfigLedger
}

// Effect is what its settings would do to one topic.
type Effect struct {
	// Exists is set if the destination has the topic.
	Exists bool
	// RefusedFactor and RefusedOverride are the destination's reasons to refuse a setting.
	RefusedFactor, RefusedOverride error
	// MinInSync is the topic's min.insync.replicas, or 0 if the broker does not tell.
	MinInSync int64
	// Shortened lists the limits that fall below the copy's present ones or, for a new copy, below the source's.
	Shortened []LimitChange
	// Inherited lists the limits of an existing copy that fall because it takes the source's.
	Inherited []LimitChange
	// FollowsStart is set if the engine deletes what lies below the source's log start.
	FollowsStart bool
	// Lengthened lists the overrides of retention that give way to a higher limit.
	Lengthened []LimitChange
	// Unforeseen lists the overrides of a limit that give way to the value of a source that was not asked.
	Unforeseen []string
	// Deferred lists the overrides that the engine's own stand in for until the failover.
	Deferred []string
}

// LimitChange is a change of a config that decides how long records live.
type LimitChange struct {
	Name     string
	From, To int64
}

func (c LimitChange) String() string {
	text := func(limit int64) string {
		if limit == math.MaxInt64 {
			return "unlimited"
		}
		return decimal(limit)
	}
	return fmt.Sprintf("%s of %s in place of %s", c.Name, text(c.To), text(c.From))
}

// ByAge reports that the config is retention.ms.
func (c LimitChange) ByAge() bool { return c.Name == retentionMs }

// NeedsSource reports that the topic gives up an override which decides how long records live.
func (t PreviewTopic) NeedsSource() bool { return len(t.givenUp()) > 0 }

func (t PreviewTopic) givenUp() []string {
	return slices.DeleteFunc(t.Earlier.Names(), func(name string) bool { return !decidesLifetime(name) || t.Spec.ConfigOverrides[name] != "" })
}

// Run returns each topic's effect. It leaves out a topic that the engine may not describe or create.
func (p Preview) Run(ctx context.Context) (map[string]Effect, error) {
	effects := map[string]Effect{}
	for topics := range slices.Chunk(p.Topics, topicsPerCheck) {
		found, err := p.describe(ctx, topics)
		if err == nil {
			err = errors.Join(p.tryNew(ctx, found), p.tryExisting(ctx, found))
		}
		if err != nil {
			return nil, err
		}
		for _, t := range found {
			if t.own != nil || t.RefusedFactor != nil || t.RefusedOverride != nil {
				effects[t.Name] = t.effect()
			}
		}
	}
	return effects, nil
}

// previewed is a topic in a preview. Its source is nil if that was not read, and its own configs until they are known.
type previewed struct {
	PreviewTopic
	Effect
	rules       rules
	source, own settings
}

func (p Preview) describe(ctx context.Context, topics []PreviewTopic) (found []*previewed, err error) {
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = topic.Name
	}
	var sources map[string]described
	if p.Source != nil {
		if sources, err = describeSource(ctx, p.Source, names); err != nil {
			return nil, metasync.FromSource(err)
		}
	}
	destinations, err := describeConfigs(ctx, p.Destination, names)
	if err != nil {
		return nil, err
	}
	for _, topic := range topics {
		t := &previewed{PreviewTopic: topic}
		if t.rules, err = topic.Spec.rules(); err != nil {
			return nil, err
		}
		if source, err := sources[t.Name].result(nil); err == nil {
			t.source = source
		}
		if destination, err := destinations[t.Name].result(nil); err == nil {
			t.Exists, t.own = true, ownConfigs(destination, t.Applied)
		}
		found = append(found, t)
	}
	return found, nil
}

// tryNew leaves a refusal that has nothing to do with the settings to [CheckCreation].
func (p Preview) tryNew(ctx context.Context, topics []*previewed) error {
	topics = slices.DeleteFunc(slices.Clone(topics), func(t *previewed) bool { return t.Exists })
	asked := make([]creation.Topic, len(topics))
	for i, t := range topics {
		asked[i] = creation.Topic{Name: t.Name, Partitions: 1, Replicas: t.Spec.Replicas(), Configs: creationConfigs(settings{}.with(t.source), t.rules)}
		for j, config := range asked[i].Configs {
			asked[i].Configs[j].Required = t.rules.chooses(config.Name)
		}
	}
	answers, err := tryCreation(ctx, p.Destination, asked)
	if err != nil {
		return err
	}
	for _, t := range topics {
		answer := answers[t.Name]
		switch refusal, refused := errors.AsType[creation.Refusal](answer.err); {
		case refused:
			t.RefusedOverride = fmt.Errorf("%s: %w", refusal.Config, refusal.Reason)
		case t.Spec.ReplicationFactor != 0 && errors.Is(answer.err, kerr.InvalidReplicationFactor):
			t.RefusedFactor = answer.err
		case answer.err == nil:
			t.own = answer.settings()
		}
	}
	return nil
}

func (p Preview) tryExisting(ctx context.Context, topics []*previewed) error {
	asked := map[*alteration]*previewed{}
	for _, t := range topics {
		switch changes, unlisted := t.rules.lacking(t.own); {
		case !t.Exists:
		case len(unlisted) > 0:
			t.RefusedOverride = fmt.Errorf("%s: %w", unlisted[0], errUnlisted)
		case len(changes) > 0:
			asked[&alteration{t.Name, changes, func() bool { return true }}] = t
		}
	}
	answers, err := alterConfigs(ctx, p.Destination, slices.Collect(maps.Keys(asked)), true)
	for a, reason := range answers {
		if metasync.Refused(reason) {
			asked[a].RefusedOverride = fmt.Errorf("%s: %w", a.changes, reason)
		} else if err == nil {
			err = reason
		}
	}
	return err
}

func (t *previewed) effect() Effect {
	effect, before, after := t.Effect, t.own, t.own.with(t.rules.chosen)
	if t.source != nil {
		for _, unit := range planSync(t.source, after, t.Applied.Synced, t.rules).units {
			after = after.with(unit)
		}
	} else if t.Exists {
		effect.Unforeseen = t.givenUp()
	}
	if !t.Exists {
		if before = t.source; before.untold() {
			before = keepEverything()
		}
	}
	effect.MinInSync = after.number(minInSync, 0)
	effect.FollowsStart = after.policy("delete") && !t.rules.ownRetention(after, t.source)
	was, now := limitsOf(before), limitsOf(after)
	for _, name := range slices.Sorted(maps.Keys(now)) {
		from, applied := was[name]
		switch change := (LimitChange{name, from, now[name]}); {
		case before == nil || !applied:
		case !t.rules.chooses(name) && t.Earlier[name] == "":
			if t.Exists && change.To < change.From {
				effect.Inherited = append(effect.Inherited, change)
			}
		case change.To < change.From:
			effect.Shortened = append(effect.Shortened, change)
		case change.To > change.From && t.Exists && t.Earlier[name] != "" && (name == retentionMs || name == retentionBytes):
			effect.Lengthened = append(effect.Lengthened, change)
		}
	}
	for _, o := range planOverrides(state.HoldMirroring, after, capacity{allowed: t.source.number(maxMessageBytes, 0)}) {
		if t.rules.chooses(o.name) {
			effect.Deferred = append(effect.Deferred, o.name)
		}
	}
	return effect
}

// limitsOf returns the configs whose lowering removes records sooner, as far as the topic's cleanup policy uses them.
func limitsOf(s settings) map[string]int64 {
	kept := lifetimeOf(s)
	limits := map[string]int64{retentionMs: kept.millis, retentionBytes: kept.bytes}
	if s.policy("compact") {
		limits[deleteRetention], limits[minCompactionLag] = tombstoneMillis(s), kept.uncompactedMillis
	}
	return limits
}
