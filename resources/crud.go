package resources

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

const adviceIfUnfinished = "Terraform marks the resource as tainted. Run `terraform untaint` on it to keep it, or destroy it. " +
	"A plan to replace it is refused, because that would fail its topics over."

func timeoutsAttribute(ctx context.Context) schema.Attribute {
	fallback := " Default: `" + api.DefaultTimeout.String() + "`."
	return timeouts.Attributes(ctx, timeouts.Opts{
		Create:            true,
		Update:            true,
		Delete:            true,
		CreateDescription: "How long to wait until the topics exist and are being copied. Catching up is never waited for." + fallback,
		UpdateDescription: "How long to wait for a change, including a promotion's wait for zero lag." + fallback,
		DeleteDescription: "How long to wait until the topics are writable and released." + fallback,
	})
}

// withTimeout applies one of a resource's timeouts.
func withTimeout(
	ctx context.Context, timeout func(context.Context, time.Duration) (time.Duration, diag.Diagnostics), diags *diag.Diagnostics,
) (context.Context, context.CancelFunc) {
	limit, timeoutDiags := timeout(ctx, api.DefaultTimeout)
	diags.Append(timeoutDiags...)
	return context.WithTimeout(ctx, limit)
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

// connect returns the engine's client, unless that or anything before it has failed.
func (r reporter) connect(ctx context.Context, engine *Engine) (*api.Client, bool) {
	if r.diags.HasError() {
		return nil, false
	}
	client, err := engine.connect(ctx)
	return client, !r.failed(ctx, err)
}

// connectToRead lets a refresh keep the prior state while the provider's
// configuration is unknown. An import has none to keep, and fails.
func (r reporter) connectToRead(ctx context.Context, engine *Engine, req resource.ReadRequest) (*api.Client, bool) {
	if engine == nil && loadHistory(ctx, req.Private, r.diags).tracked() {
		return nil, false
	}
	return r.connect(ctx, engine)
}

// refreshState returns the refreshed value of `state`, and updates its history.
func refreshState(ctx context.Context, resp *resource.ReadResponse, prior types.String, stored, latch api.DesiredState) api.DesiredState {
	state, h := loadHistory(ctx, resp.Private, &resp.Diagnostics).refreshed(api.DesiredState(prior.ValueString()), stored, latch)
	h.save(ctx, resp.Private, &resp.Diagnostics)
	return state
}
