package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/configsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// checkOverrides refuses to start a topic that needs a config override which the destination refuses. It follows [estimateAlignment].
func (r *clusterReview) checkOverrides(ctx context.Context, c *changeSet, starting []*topicChange, found map[string]lookup.Topic) error {
	check, err := r.overrideTrial(c, starting, found).Run(ctx)
	switch {
	case errors.Is(err, metasync.ErrSource):
		return c.source.failed(ctx, "read the topics' configs", err)
	case err != nil:
		return destinationUnavailable("validate the topics' configs", err)
	case len(check.Refused) > 0:
		return api.Errorf(api.CodeUnsupported, "cannot mirror %s", RefusedOverrides(check)).At(c.topicField())
	}
	c.warnings = append(c.warnings, api.ProblemWarnings(c.mirror.Name, check.Untiered)...)
	return nil
}

// RefusedOverrides names the topics for which a required override is refused, with the broker's reasons and the remedy.
func RefusedOverrides(check configsync.OverrideCheck) string {
	var refused []string
	for _, name := range slices.Sorted(maps.Keys(check.Refused)) {
		refused = append(refused, fmt.Sprintf("%q (%v)", name, check.Refused[name]))
	}
	return reasons(refused) + ". Allow that config on the destination, or leave the topic out"
}

func (r *clusterReview) overrideTrial(c *changeSet, topics []*topicChange, found map[string]lookup.Topic) configsync.Trial {
	trial := configsync.Trial{Source: c.source.client, Destination: r.destination}
	for _, t := range topics {
		name := t.claim.Name
		copied, _ := state.Copies.Get(r.records.view, state.TopicHome(name), "")
		trial.Topics = append(trial.Topics, configsync.TrialTopic{
			Name: name, Partitions: found[name].Partitions, Filling: t.alignment > 0 || copied.Hold == state.HoldFilling, Applied: copied.Configs,
			Spec: c.specOf(t),
		})
	}
	return trial
}

// CheckOverrides tries the topics' overrides, the optional ones too.
func (r *DryRun) CheckOverrides(ctx context.Context, topics []string) (configsync.OverrideCheck, error) {
	if len(topics) == 0 {
		return configsync.OverrideCheck{}, nil
	}
	if _, err := r.AlignmentOffsets(ctx, topics); err != nil {
		return configsync.OverrideCheck{}, err
	}
	found, err := lookup.Topics(ctx, r.change.source.client, topics)
	if err != nil {
		return configsync.OverrideCheck{}, r.change.source.failed(ctx, "describe the topics", err)
	}
	trial := r.clusters.overrideTrial(r.change, r.change.topics, found)
	trial.Optional = true
	for i, topic := range trial.Topics {
		trial.Topics[i].Spec = r.SpecOf(topic.Name)
	}
	return trial.Run(ctx)
}
