package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// connectToRead lets a refresh keep the prior state while the provider's
// configuration is unknown. An import has none to keep, and fails.
func (r reporter) connectToRead(ctx context.Context, engine *Engine, req resource.ReadRequest) (*api.Client, bool) {
	if engine == nil && loadHistory(ctx, req.Private, r.diags).tracked() {
		return nil, false
	}
	return r.connect(ctx, engine)
}

// refreshState returns the refreshed value of `state`, and updates its history.
func refreshState(ctx context.Context, resp *resource.ReadResponse, prior types.String, stored revision) api.DesiredState {
	state, h := loadHistory(ctx, resp.Private, &resp.Diagnostics).refreshed(api.DesiredState(prior.ValueString()), stored)
	h.save(ctx, resp.Private, &resp.Diagnostics)
	return state
}

// forget drops a resource that the engine is sure it does not have. Its history
// goes too, or the next plan would take the new resource for a replacement.
func forget(ctx context.Context, resp *resource.ReadResponse) {
	resp.State.RemoveResource(ctx)
	history{}.save(ctx, resp.Private, &resp.Diagnostics)
}

// warnOfDeletion is for a resource that stays in the state until its stop is complete.
func warnOfDeletion(diags *diag.Diagnostics, what string) {
	diags.AddWarning("Being deleted", "The engine is deleting "+what+". It cannot be changed, and leaves the state once that is complete.")
}
