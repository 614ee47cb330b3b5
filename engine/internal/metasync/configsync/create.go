package configsync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/creation"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Create returns the configs to create a topic with: the user's overrides, and those that decide which
// data lives. Which others the destination knows, and which need a temporary override, shows
// only on the topic itself, so [Task.Apply] must follow before the first write.
func (c *Task) Create(ctx context.Context, topic string, spec Spec) ([]creation.Config, state.ConfigLedger, error) {
	r, err := spec.rules()
	if err != nil {
		return nil, state.ConfigLedger{}, err
	}
	source, err := c.readSource(ctx, topic)
	if err != nil {
		return nil, state.ConfigLedger{}, err
	}
	var applied state.ConfigLedger
	configs := creationConfigs(source, r)
	for _, config := range configs {
		applied.Synced = append(applied.Synced, config.Name)
	}
	return configs, applied, nil
}

func creationConfigs(source settings, r rules) []creation.Config {
	if source.untold() {
		source = keepEverything()
	}
	var configs []creation.Config
	copied := copiedConfigs(source, r)
	for _, name := range copied.names() {
		if pinned(source, name) {
			configs = append(configs, creationConfig(source, name, copied[name].value))
		}
	}
	for _, name := range r.chosen.names() {
		configs = append(configs, creation.Config{Name: name, Value: r.chosen[name].value, Purpose: "the copy has its config override", Required: true})
	}
	return configs
}

// creationConfig requires a config unless the destination's default keeps records at least as long as the source does.
func creationConfig(source settings, name, value string) creation.Config {
	config := creation.Config{Name: name, Value: value, Purpose: "the copy keeps every record that the source keeps"}
	switch name {
	case cleanupPolicy:
		config.Required, config.SafeDefault = true, func(other string) bool { return other == value }
	case retentionMs, retentionBytes:
		config.Required, config.SafeDefault = source.policy("delete"), noLowerThan(value)
	case deleteRetention, minCompactionLag:
		config.Required, config.SafeDefault = true, noLowerThan(value)
	}
	return config
}

// noLowerThan compares limits, of which a negative one is none.
func noLowerThan(wanted string) func(string) bool {
	parse := func(text string) (int64, bool) {
		limit, err := strconv.ParseInt(text, 10, 64)
		if limit < 0 {
			limit = math.MaxInt64
		}
		return limit, err == nil
	}
	return func(other string) bool {
		least, known := parse(wanted)
		limit, alsoKnown := parse(other)
		return known && alsoKnown && limit >= least
	}
}

// partitionsPerCheck stays well below what a controller takes in one request.
const partitionsPerCheck = 2000

// CreationCheck is what would come of creating copies. Both maps are by topic.
type CreationCheck struct {
	// Refused has no entry for a missing ACL.
	Refused map[string]error
	// Skipped holds the configs in which a copy would differ from its source.
	Skipped map[string][]api.Skip
}

// CheckCreation asks the destination whether it would create copies of the source's topics, which are given
// with their partition counts, as a runner does. It changes nothing.
func CheckCreation(ctx context.Context, source, destination *kgo.Client, partitions map[string]int32, specOf func(topic string) Spec) (CreationCheck, error) {
	if len(partitions) == 0 {
		return CreationCheck{}, nil
	}
	names := slices.Sorted(maps.Keys(partitions))
	described, err := describeSource(ctx, source, names)
	if err != nil {
		return CreationCheck{}, metasync.FromSource(err)
	}
	check, topics := CreationCheck{Refused: map[string]error{}, Skipped: map[string][]api.Skip{}}, make([]creation.Topic, len(names))
	for i, name := range names {
		spec := specOf(name)
		r, err := spec.rules()
		if err != nil {
			return CreationCheck{}, err
		}
		topics[i] = creation.Topic{Name: name, Partitions: partitions[name], Replicas: spec.Replicas()}
		if configs, err := described[name].result(nil); err == nil {
			topics[i].Configs, check.Skipped[name] = creationConfigs(configs, r), knownSkips(configs, r)
		}
	}
	answers, err := tryCreation(ctx, destination, topics)
	for name, answer := range answers {
		for _, dropped := range answer.Dropped {
			check.Skipped[name] = append(check.Skipped[name], api.Skip{Name: dropped.Config.Name, Reason: reasonRefused + dropped.Reason.Error()})
		}
		if err := answer.err; err != nil && !kerr.IsRetriable(err) && !errors.Is(err, kerr.TopicAlreadyExists) && !errors.Is(err, kerr.TopicAuthorizationFailed) {
			check.Refused[name] = err
		}
	}
	return check, err
}

// created is how the destination would create a topic, or why it would not.
type created struct {
	creation.Accepted
	err error
}

// settings returns the configs that the topic would have.
func (c created) settings() settings {
	own := settings{}
	for name, value := range c.InForce {
		own[name] = setting{value: value}
	}
	for name, value := range c.Configs {
		own[name] = setting{*value, true}
	}
	return own
}

// tryCreation is [creation.Topic.Validate] for many topics.
func tryCreation(ctx context.Context, destination *kgo.Client, topics []creation.Topic) (map[string]created, error) {
	answers, err := validateAll(ctx, destination, topics)
	if err != nil {
		return nil, err
	}
	// The search for the refused configs takes several requests, so topics that are alike and refused alike share one.
	passed := map[string]created{}
	for _, topic := range topics {
		if !creation.MayConcernConfigs(answers[topic.Name].err) {
			continue
		}
		kind := fmt.Sprint(topic.Partitions, topic.Replicas, topic.Configs, answers[topic.Name].err)
		answer, known := passed[kind]
		if !known {
			answer.Accepted, answer.err = topic.Validate(ctx, destination)
		}
		if answers[topic.Name] = answer; answer.err == nil {
			passed[kind] = answer
		} else if !metasync.Refused(answer.err) {
			return nil, answer.err
		}
	}
	return answers, nil
}

// validateAll returns the destination's answer for each topic with all of its configs.
func validateAll(ctx context.Context, destination *kgo.Client, topics []creation.Topic) (map[string]created, error) {
	answers, req, size := map[string]created{}, kmsg.NewPtrCreateTopicsRequest(), int32(0)
	req.ValidateOnly = true
	for i, topic := range topics {
		asked := kmsg.CreateTopicsRequestTopic{Topic: topic.Name, NumPartitions: topic.Partitions, ReplicationFactor: topic.Replicas}
		for _, config := range topic.Configs {
			asked.Configs = append(asked.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: config.Name, Value: &config.Value})
		}
		answers[topic.Name] = created{Accepted: creation.Accepted{Configs: creation.Values(topic.Configs), InForce: map[string]string{}}}
		if req.Topics, size = append(req.Topics, asked), size+topic.Partitions; size < partitionsPerCheck && i+1 < len(topics) {
			continue
		}
		resp, err := metasync.Ask(ctx, destination, req)
		if err != nil {
			return nil, err
		}
		for _, answer := range resp.Topics {
			result, asked := answers[answer.Topic]
			if !asked {
				continue
			}
			for _, config := range answer.Configs {
				result.InForce[config.Name] = lookup.Text(config.Value)
			}
			answers[answer.Topic] = created{result.Accepted, lookup.BrokerError(answer.ErrorCode, answer.ErrorMessage)}
		}
		req.Topics, size = nil, 0
	}
	return answers, nil
}
