package control

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/configsync"
)

// ReplicaWarnings says which of the topics would have fewer replicas on the destination than on the source.
// It leaves out those whose factor the user chose. It refuses nothing: where the destination does not tell, the running topic reports the problem.
func ReplicaWarnings(ctx context.Context, destination *kgo.Client, topics []string, source map[string]lookup.Topic, specOf func(string) configsync.Spec) []api.Warning {
	topics = slices.DeleteFunc(slices.Clone(topics), func(name string) bool { return source[name].Replicas <= 1 || specOf(name).ReplicationFactor != 0 })
	if len(topics) == 0 {
		return nil
	}
	factors, err := lookup.ReplicationFactors(ctx, destination, topics)
	if err != nil {
		return []api.Warning{{Summary: "Replication factors were not compared", Detail: fmt.Sprintf(
			"The destination did not say how many replicas the copies will have: %v. Status reports a copy that has fewer than its source.", err)}}
	}
	var fewer []string
	for _, name := range topics {
		ours, theirs := factors[name], source[name].Replicas
		fewer = appendIf(fewer, ours < theirs, fmt.Sprintf("topic %q has a replication factor of %d on the source and will have %d", name, theirs, ours))
	}
	if len(fewer) == 0 {
		return nil
	}
	return []api.Warning{{Summary: api.ProblemFewerReplicas.Summary(), Detail: fmt.Sprintf(
		"The copies will survive fewer broker failures: %s. A new topic gets the destination's default.replication.factor, "+
			"unless you set replication_factor.", reasons(fewer))}}
}
