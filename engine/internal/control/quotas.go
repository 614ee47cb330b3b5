package control

import (
	"context"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/quotasync"
)

// checkQuotaSync makes sure that client quotas can follow, before a mirror begins to rely on it.
func (r *clusterReview) checkQuotaSync(ctx context.Context, c *changeSet) error {
	if !c.whole || !quotasync.Follows(c.mirror) || c.stored != nil && quotasync.Follows(*c.stored) {
		return nil
	}
	refusal := func(side api.Side, err error) error {
		return api.Errorf(api.CodeUnsupported, "client quotas cannot be synced. On the %s: %v", side, err).At("syncClientQuotas")
	}
	if err := r.quotas.Check(ctx); err != nil {
		return refusal(api.SideDestination, err)
	}
	if err := r.connector.connect(ctx, c); err != nil {
		return c.tolerateInDryRun(err)
	}
	if err := quotasync.CheckSource(ctx, c.source.client); err != nil {
		return refusal(api.SideSource, err)
	}
	return nil
}
