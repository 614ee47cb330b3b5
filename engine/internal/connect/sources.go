package connect

import (
	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Sources opens the source clusters of mirrors.
type Sources struct{}

// Open returns the way to a stored mirror's source.
func (s *Sources) Open(mirror state.Mirror) (Cluster, error) {
	return Plaintext(mirror.Spec.Source.BootstrapServers...), nil
}

// Prepared is a requested source, ready to be tried and stored.
type Prepared struct {
	// Public and Secrets are for the mirror's record.
	Public  api.Source
	Secrets []byte
	// Changed reports settings that differ from the stored ones, and so must be tried first.
	Changed bool
	// Cluster is usable unless Unusable says why not, such as a secret that was not given.
	Cluster  Cluster
	Unusable error
}

// Prepare splits a requested source into what is stored. previous is nil for a new mirror.
func (s *Sources) Prepare(_ string, source api.Source, previous *state.Mirror) (Prepared, error) {
	cluster := Plaintext(source.BootstrapServers...)
	changed := previous == nil || Plaintext(previous.Spec.Source.BootstrapServers...).String() != cluster.String()
	return Prepared{Public: source, Changed: changed, Cluster: cluster}, nil
}
