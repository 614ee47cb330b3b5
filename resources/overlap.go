package resources

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// The engine compares a change with the mirrors that it has. Only the provider sees the others of the same plan.

// warnOfOverlaps names the other changed mirrors of this plan whose patterns select a name that this one's do.
func (p planning) warnOfOverlaps(ctx context.Context, name string, spec api.MirrorSpec, plan api.Plan) {
	others := p.engine.plannedMirrors()
	for _, other := range slices.Sorted(maps.Keys(others)) {
		theirs := others[other].spec
		if other == name || theirs == nil || theirs.TopicRenaming() != spec.TopicRenaming() || theirs.State.FailedOver() || spec.State.FailedOver() {
			continue
		}
		shared, found := spec.WithDefaults().Topics.Overlap(theirs.WithDefaults().Topics)
		if warning := api.OverlapWarning(name, other, shared); found && !slices.Contains(plan.Warnings, warning) {
			p.warnings(ctx, api.Plan{Warnings: []api.Warning{warning}})
		}
	}
}

// refuseSecondTaker fails a plan that gives one topic to two mirrors, since the apply of the second would be refused.
func (p planning) refuseSecondTaker(ctx context.Context, mirror, field string, plan api.Plan) {
	var contested []string
	for _, topic := range plan.Topics {
		if topic.Action != api.ActionTake {
			continue
		}
		if first := p.engine.notePlannedOwner(topic.Topic, mirror); first != mirror {
			contested = append(contested, fmt.Sprintf("topic %q to mirror %q", topic.Topic, first))
		}
	}
	if len(contested) > 0 {
		p.failed(ctx, api.Errorf(api.CodeCollision, "this plan also gives %s. A topic of the destination has one mirror: exclude it from one of the two, or set topic_prefix",
			api.Some(contested, ", and ")).At(field))
	}
}
