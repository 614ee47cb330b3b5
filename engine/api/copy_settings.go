package api

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The limits of [ConfigOverrides]. Kafka has fewer than fifty topic configs.
const (
	MaxConfigOverrides   = 100
	MaxConfigValueLength = 1024
)

// ConfigOverrides holds topic configs that a copy has in place of its source's, by name.
type ConfigOverrides map[string]string

// Names returns the names of the configs in order.
func (o ConfigOverrides) Names() []string { return slices.Sorted(maps.Keys(o)) }

// With returns the overrides with others on top, of which an empty value removes one. It is nil if none is left.
func (o ConfigOverrides) With(others ConfigOverrides) ConfigOverrides {
	merged := ConfigOverrides{}
	maps.Copy(merged, o)
	maps.Copy(merged, others)
	if maps.DeleteFunc(merged, func(_, value string) bool { return value == "" }); len(merged) == 0 {
		return nil
	}
	return merged
}

// CopySettings is how a topic's copy is asked to differ from its source.
type CopySettings struct {
	// ReplicationFactor is 0 for the destination's default.
	ReplicationFactor int16
	ConfigOverrides   ConfigOverrides
}

// SettingsOf returns the settings in force for a topic of the mirror: the topic's own, and for the rest the mirror's.
func (s MirrorSpec) SettingsOf(topic TopicSpec) CopySettings {
	return CopySettings{cmp.Or(topic.ReplicationFactor, s.ReplicationFactor), s.ConfigOverrides.With(topic.Overrides())}
}

// Overrides returns the topic's own config overrides.
func (s TopicSpec) Overrides() ConfigOverrides {
	if s.ConfigOverrides == nil {
		return nil
	}
	return *s.ConfigOverrides
}

// WithOverrides returns the spec with these config overrides in place of its own.
func (s TopicSpec) WithOverrides(overrides ConfigOverrides) TopicSpec {
	if s.ConfigOverrides = nil; len(overrides) > 0 {
		s.ConfigOverrides = &overrides
	}
	return s
}

var configName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// ValidateConfigOverride checks what can be checked of an override without a broker.
func ValidateConfigOverride(name, value string) error {
	switch {
	case !configName.MatchString(name):
		return fmt.Errorf(`%.40q is not the name of a topic config, such as "retention.ms"`, name)
	case value == "" || value != strings.TrimSpace(value):
		return fmt.Errorf("%s needs a value, without spaces around it", name)
	case len(value) > MaxConfigValueLength:
		return fmt.Errorf("the value of %s is %d characters long; the limit is %d", name, len(value), MaxConfigValueLength)
	case name == "cleanup.policy":
		return errors.New("cleanup.policy cannot be overridden: a copy keeps its source's records and offsets only if it is cleaned in the same way")
	case name == "message.timestamp.type" && value != "CreateTime":
		return errors.New("message.timestamp.type must be CreateTime, or the broker would replace the records' timestamps")
	case name == "message.format.version":
		return errors.New("message.format.version cannot be overridden: offsets are kept equal with the transaction markers of the current format")
	case strings.HasSuffix(name, ".replication.throttled.replicas"):
		return fmt.Errorf("%s cannot be overridden: it belongs to a reassignment, which sets and removes it", name)
	}
	return nil
}

func (s CopySettings) validate() error {
	if s.ReplicationFactor < 0 {
		return Invalid("replicationFactor", fmt.Errorf("%d is not a replication factor: use 1 or more, or leave it out", s.ReplicationFactor))
	}
	if len(s.ConfigOverrides) > MaxConfigOverrides {
		return Invalid("configOverrides", fmt.Errorf("there are %d overrides; the limit is %d", len(s.ConfigOverrides), MaxConfigOverrides))
	}
	for _, name := range s.ConfigOverrides.Names() {
		if err := ValidateConfigOverride(name, s.ConfigOverrides[name]); err != nil {
			return Invalid("configOverrides", err)
		}
	}
	return nil
}

// ChangesSettings reports whether the request gives its topics a replication factor or config overrides.
func (r CommandRequest) ChangesSettings() bool {
	return r.ReplicationFactor != 0 || len(r.ConfigOverrides) > 0
}

func (r CommandRequest) validateSettings() error {
	if r.ChangesSettings() && len(r.Topics) == 0 {
		return Invalid("topics", errors.New("name the topics that get the replication factor or the config overrides"))
	}
	return CopySettings{r.ReplicationFactor, r.ConfigOverrides.With(nil)}.validate()
}
