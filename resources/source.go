package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

type sourceModel struct {
	BootstrapServers []string `tfsdk:"bootstrap_servers"`
}

// sourceValues are the three views of the source attribute during a change.
type sourceValues struct {
	// Plan is wholly known.
	Plan types.Object
	// Config alone holds the write-only values, which may be unknown in a plan.
	Config types.Object
	// Prior is null for a new mirror.
	Prior types.Object
}

func sourceAttribute() schema.SingleNestedAttribute {
	return schema.SingleNestedAttribute{
		MarkdownDescription: "How the engine reaches the source cluster. It never writes there.",
		Required:            true,
		Attributes: map[string]schema.Attribute{
			"bootstrap_servers": schema.ListAttribute{
				MarkdownDescription: "Brokers of the source, each as `host:port`.",
				ElementType:         types.StringType,
				Required:            true,
				Validators: []validator.List{
					listvalidator.SizeAtLeast(1),
					listvalidator.NoNullValues(),
					listvalidator.ValueStringsAre(stringvalidator.LengthAtLeast(1)),
				},
			},
		},
	}
}

// sourceToAPI returns the source to send to the engine, for a dry run or for real.
func sourceToAPI(ctx context.Context, values sourceValues) (api.Source, diag.Diagnostics) {
	var plan sourceModel
	diags := values.Plan.As(ctx, &plan, basetypes.ObjectAsOptions{})
	return api.Source{BootstrapServers: plan.BootstrapServers}, diags
}

// sourceFromAPI returns the attribute for a stored source. What the engine does
// not return comes from prior, which is null on import.
func sourceFromAPI(ctx context.Context, source api.Source, prior types.Object) (types.Object, diag.Diagnostics) {
	return types.ObjectValueFrom(ctx, prior.AttributeTypes(ctx), sourceModel{BootstrapServers: source.BootstrapServers})
}
