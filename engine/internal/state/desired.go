package state

import "github.com/kafka-mirror/terraform-provider-kafka/engine/api"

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
