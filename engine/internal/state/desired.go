package state

import (
	"cmp"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// Claim returns the mirror's first claim on a topic, by its name on the destination.
func (m Mirror) Claim(topic string) Topic {
	claim := Topic{Name: topic, Mirror: m.Name, MirrorID: m.ID, Spec: api.TopicSpec{}.WithDefaults()}
	if source := m.Spec.TopicRenaming().SourceName(topic); source != topic {
		claim.SourceName = source
	}
	return claim
}

// Source returns the topic's name on the source.
func (t Topic) Source() string { return cmp.Or(t.SourceName, t.Name) }

// Desired returns the state in force for a mirror.
func (m Mirror) Desired() api.DesiredState {
	if m.Deleting {
		return api.Stopped
	}
	return api.Further(m.Spec.State, m.Latch)
}

// Desired returns the state in force for a topic of the mirror.
func (t Topic) Desired(m Mirror) api.DesiredState {
	if t.Deleting {
		return api.Stopped
	}
	return api.Further(m.Desired(), t.Spec.State, t.Latch)
}
