package configsync

import (
	"fmt"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// Spec is what a mirror and one of its topics ask of that topic's copy.
type Spec struct {
	api.Configs
	api.CopySettings
}

// SpecOf returns what is in force for a topic of the mirror.
func SpecOf(mirror api.MirrorSpec, topic api.TopicSpec) Spec {
	return Spec{mirror.Configs, mirror.SettingsOf(topic)}
}

// Replicas returns the replication factor as a CreateTopics request takes it.
func (s Spec) Replicas() int16 {
	if s.ReplicationFactor == 0 {
		return -1
	}
	return s.ReplicationFactor
}

// rules is a [Spec] in the form that decisions need.
type rules struct {
	mode    api.ConfigMode
	exclude api.Matcher
	// chosen holds the user's config overrides. They apply in either mode, whatever is excluded.
	chosen settings
}

func (s Spec) rules() (rules, error) {
	exclude, err := api.Filter{Exclude: s.Exclude}.Compile()
	if err != nil {
		return rules{}, fmt.Errorf("configs: %w", err)
	}
	return rules{s.Mode, exclude, chosenSettings(s.ConfigOverrides)}, nil
}

func chosenSettings(overrides api.ConfigOverrides) settings {
	chosen := settings{}
	for name, value := range overrides {
		chosen[name] = setting{value, true}
	}
	return chosen
}

func (r rules) chooses(name string) bool { return r.chosen[name].override }

// follows reports that the copy may take the config from its source.
func (r rules) follows(name string) bool { return !r.chooses(name) && !r.exclude.Excludes(name) }

// leaves reports that the config is left to whoever owns the destination's topic.
func (r rules) leaves(name string) bool { return !r.chooses(name) && r.exclude.Excludes(name) }

func (r rules) syncsRetention() bool {
	return r.mode != api.ConfigCheck && !r.leaves(retentionMs) && !r.leaves(retentionBytes)
}
