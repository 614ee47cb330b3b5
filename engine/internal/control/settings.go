package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/configsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

const (
	factorField    = "replicationFactor"
	overridesField = "configOverrides"
	// standInTopic is tried in place of the topics that a mirror has yet to get.
	standInTopic = "kafka-mirror-settings-check"
)

// settingsChange is a topic's replication factor and config overrides, before and after a change.
type settingsChange struct {
	name          string
	before, after configsync.Spec
	rebuilt       bool

	effect configsync.Effect
	// replicas is what the topic has, or would get by default. It is 0 if unknown.
	replicas int
}

func (s settingsChange) changesFactor() bool {
	return s.before.ReplicationFactor != s.after.ReplicationFactor
}

func (s settingsChange) changes() bool {
	return s.changesFactor() || !maps.Equal(s.before.ConfigOverrides, s.after.ConfigOverrides)
}

func (c *changeSet) specOf(t *topicChange) configsync.Spec {
	return configsync.SpecOf(c.mirror.Spec, t.claim.Spec)
}

// specs returns the way to what is asked of each of the topics' copies.
func (c *changeSet) specs(topics []*topicChange) func(topic string) configsync.Spec {
	own := map[string]api.TopicSpec{}
	for _, t := range topics {
		own[t.claim.Name] = t.claim.Spec
	}
	return func(topic string) configsync.Spec { return configsync.SpecOf(c.mirror.Spec, own[topic]) }
}

// settingsChanges returns the topics that get other settings, or begin to be copied under some.
func (c *changeSet) settingsChanges() (changes []*settingsChange) {
	stored := cmp.Or(c.stored, &state.Mirror{}).Spec
	var over []string
	for _, t := range c.topics {
		s := &settingsChange{name: t.claim.Name, after: c.specOf(t), rebuilt: t.rebuild}
		s.before = configsync.SpecOf(stored, cmp.Or(t.stored, &state.Topic{}).Spec)
		switch {
		case !t.running() && !t.starts():
			over = appendIf(over, s.changes(), s.name)
		case s.changes() || t.starts() && (s.after.ReplicationFactor != 0 || len(s.after.ConfigOverrides) > 0):
			changes = append(changes, s)
		}
	}
	c.noteIfAny(over, "Topics that have failed over keep their settings", "The engine no longer changes the configs or replicas of %s. The new settings apply if they are mirrored again.")
	whole := &settingsChange{name: standInTopic, before: configsync.SpecOf(stored, api.TopicSpec{}), after: configsync.SpecOf(c.mirror.Spec, api.TopicSpec{})}
	return appendIf(changes, len(changes) == 0 && whole.changes() && !c.mirror.Desired().FailedOver(), whole)
}

// checkSettings refuses a replication factor or config overrides that the copies cannot have, and says what the others do.
func (r *clusterReview) checkSettings(ctx context.Context, c *changeSet) error {
	changes := c.settingsChanges()
	if len(changes) == 0 {
		return nil
	}
	if err := r.checkBrokerCount(ctx, changes); err != nil {
		return err
	}
	if err := r.previewSettings(ctx, c, changes); err != nil {
		return err
	}
	if s := changes[0]; s.name == standInTopic && errors.Is(s.effect.RefusedOverride, kerr.PolicyViolation) {
		// A policy may go by the topic's name.
		c.warn(api.Warning{Summary: "Topics may be refused", Field: overridesField, Detail: fmt.Sprintf(
			"The mirror has no topic yet, and the destination refuses a trial of %v. A topic for which it does so is not copied.", s.effect.RefusedOverride)})
		return nil
	}
	if err := cmp.Or(refusedSettings(changes), checkMinInSync(changes)); err != nil {
		return err
	}
	r.warnOfSettings(ctx, c, changes)
	return nil
}

// checkBrokerCount also covers the topics that exist, whose factor no broker is asked about before a rebuild.
func (r *clusterReview) checkBrokerCount(ctx context.Context, changes []*settingsChange) error {
	var most int16
	for _, s := range changes {
		if s.changesFactor() {
			most = max(most, s.after.ReplicationFactor)
		}
	}
	if most <= 1 {
		return nil
	}
	cluster, err := metasync.DescribeTopics(ctx, r.destination, []string{})
	if err != nil {
		return destinationUnavailable("list the brokers", err)
	}
	if int(most) > len(cluster.Brokers) {
		return api.Errorf(api.CodeUnsupported, "a replication factor of %d needs as many brokers, and the destination has %d up", most, len(cluster.Brokers)).At(factorField)
	}
	return nil
}

func (r *clusterReview) previewSettings(ctx context.Context, c *changeSet, changes []*settingsChange) error {
	preview, topics := configsync.Preview{Destination: r.destination}, make([]string, len(changes))
	for i, s := range changes {
		topics[i] = s.name
		preview.Topics = append(preview.Topics, configsync.PreviewTopic{
			Name: s.name, Spec: s.after, Earlier: s.before.ConfigOverrides, Applied: r.records.copyOf(s.name).Configs,
		})
	}
	if slices.ContainsFunc(c.topics, (*topicChange).starts) {
		if err := c.tolerateInDryRun(r.connector.connect(ctx, c)); err != nil {
			return err
		}
	} else if slices.ContainsFunc(preview.Topics, configsync.PreviewTopic.NeedsSource) && !slices.ContainsFunc(c.topics, (*topicChange).failsOver) {
		// The settings can change while the source is down. The plan then says what it could not foresee.
		_ = r.connector.connect(ctx, c)
	}
	if c.source != nil {
		preview.Source = c.source.client
	}
	effects, err := preview.Run(ctx)
	if errors.Is(err, metasync.ErrSource) {
		return c.source.failed(ctx, "read the topics' configs", err)
	} else if err != nil {
		return destinationUnavailable("validate the topics' settings", err)
	}
	// Status reports a copy with other replicas, if the destination does not tell now.
	factors, _ := lookup.ReplicationFactors(ctx, r.destination, topics)
	for _, s := range changes {
		s.effect, s.replicas = effects[s.name], factors[s.name]
	}
	return nil
}

// alike gathers the topics of which the same is to be said.
type alike map[string][]string

func (a alike) add(text string, s *settingsChange) { a[text] = append(a[text], s.name) }

func (a alike) String() string {
	var parts []string
	for _, text := range slices.Sorted(maps.Keys(a)) {
		if slices.Equal(a[text], []string{standInTopic}) {
			parts = append(parts, "for the mirror's topics, "+text)
		} else {
			parts = append(parts, "for "+Quoted(a[text])+", "+text)
		}
	}
	return reasons(parts)
}

func refusedSettings(changes []*settingsChange) error {
	factors, overrides := alike{}, alike{}
	for _, s := range changes {
		if err := s.effect.RefusedFactor; err != nil {
			factors.add(err.Error(), s)
		} else if err := s.effect.RefusedOverride; err != nil {
			overrides.add(err.Error(), s)
		}
	}
	if len(factors) > 0 {
		return api.Errorf(api.CodeUnsupported, "the destination refuses the replication factor: %s", factors).At(factorField)
	}
	if len(overrides) > 0 {
		return api.Errorf(api.CodeUnsupported, "the destination refuses a config override: %s. Change or remove it", overrides).At(overridesField)
	}
	return nil
}

// checkMinInSync refuses settings under which a partition could never have enough replicas in sync to take a write.
func checkMinInSync(changes []*settingsChange) error {
	short, field := alike{}, factorField
	for _, s := range changes {
		replicas := int(s.after.ReplicationFactor)
		if s.after.ConfigOverrides["min.insync.replicas"] != "" {
			if field = overridesField; replicas == 0 || s.effect.Exists && s.replicas > 0 && s.replicas < replicas {
				replicas = s.replicas
			}
		}
		if replicas > 0 && int64(replicas) < s.effect.MinInSync {
			short.add(fmt.Sprintf("it is %d with a replication factor of %d", s.effect.MinInSync, replicas), s)
		}
	}
	if len(short) == 0 {
		return nil
	}
	return api.Errorf(api.CodeUnsupported, "min.insync.replicas would exceed the replicas, which can keep a partition from taking writes: %s. "+
		"Override it with a lower value, or give the topics more replicas", short).At(field)
}

// CheckSettings tries the topics' replication factors and config overrides. Its warnings are those of the topics that the mirror does not have yet.
func (r *DryRun) CheckSettings(ctx context.Context, topics []string) ([]api.Warning, error) {
	c := *r.change
	c.topics, c.warnings = r.claimedTopics(topics), nil
	if err := r.clusters.checkSettings(ctx, &c); err != nil {
		return nil, err
	}
	return c.warnings, nil
}

// SpecOf returns what is asked of a topic's copy.
func (r *DryRun) SpecOf(topic string) configsync.Spec {
	return r.change.specOf(r.claimedTopics([]string{topic})[0])
}

// claimedTopics returns the topics with their stored claims, where the mirror has them.
func (r *DryRun) claimedTopics(topics []string) []*topicChange {
	c := changeSet{stored: r.change.stored, mirror: r.change.mirror}
	for _, name := range topics {
		if claim, ok := r.clusters.records.claim(name); ok && claim.MirrorID == c.mirror.ID {
			c.add(claim)
		} else {
			c.addNew(name)
		}
	}
	c.resolve()
	return c.topics
}
