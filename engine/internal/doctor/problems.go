package doctor

import (
	"context"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/control"
)

// checkProblems reports what the engines have found wrong with an existing mirror. A copy that differs from its source is an error.
func (v *visit) checkProblems(context.Context) {
	found := v.on(api.CheckProblems, "")
	if v.status == nil {
		found.skip("the mirror does not exist yet")
		return
	}
	for _, summary := range api.SummarizeProblems(v.status.Mirror, v.status.Problems) {
		if slices.Contains(v.told, summary.Kind) {
			continue
		}
		say := found.warn
		if summary.Kind.BlocksPromotion() {
			say = found.fail
		}
		say("%s", summary)
	}
	if len(v.status.Problems) > 0 {
		found.otherwise("The engines report no problem besides those above.")
	}
	found.otherwise("The engines report no problem.")
}

// checkReplicas looks at the topics that have no copy yet. The others report their own problem.
func (v *visit) checkReplicas(ctx context.Context) {
	if v.destination.client == nil {
		return
	}
	for _, warning := range control.ReplicaWarnings(ctx, v.destination.client, v.topics.fresh, v.source.topics, v.specOf) {
		v.on(api.CheckTopics, api.SideDestination).warn("%s. %s", warning.Summary, warning.Detail)
	}
}
