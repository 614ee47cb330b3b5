package resources

import (
	"context"
	"math"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

const overridesAttributeName = "config_overrides"

// copySettingsModel is the attributes that a mirror and a topic share.
type copySettingsModel struct {
	ReplicationFactor *int16              `tfsdk:"replication_factor"`
	ConfigOverrides   api.ConfigOverrides `tfsdk:"config_overrides"`
}

func (m copySettingsModel) factor() int16 {
	if m.ReplicationFactor == nil {
		return 0
	}
	return *m.ReplicationFactor
}

// withStored returns the model with the engine's values. The engine keeps no difference between an empty map and none.
func (m copySettingsModel) withStored(factor int16, overrides api.ConfigOverrides) copySettingsModel {
	if m.ReplicationFactor = nil; factor != 0 {
		m.ReplicationFactor = &factor
	}
	if len(overrides)+len(m.ConfigOverrides) > 0 {
		m.ConfigOverrides = overrides
	}
	return m
}

func storedCopySettings(ctx context.Context, spec api.MirrorSpec, prior priorValues, diags *diag.Diagnostics) (m copySettingsModel) {
	diags.Append(prior.GetAttribute(ctx, path.Root(overridesAttributeName), &m.ConfigOverrides)...)
	return m.withStored(spec.ReplicationFactor, spec.ConfigOverrides)
}

func replicationFactorAttribute(whose, fallback string) schema.Attribute {
	return schema.Int64Attribute{
		MarkdownDescription: "The number of replicas with which " + whose + " created or rebuilt. A topic that exists keeps its replicas until you reassign them. " +
			"Default: " + fallback + ".",
		Optional:   true,
		Validators: []validator.Int64{int64validator.Between(1, math.MaxInt16)},
	}
}

func configOverridesAttribute(description string) schema.Attribute {
	return schema.MapAttribute{
		MarkdownDescription: description + " They stay after a failover. **A shorter retention deletes records on the destination**, and the plan warns of it.",
		ElementType:         types.StringType,
		Optional:            true,
		Validators:          []validator.Map{mapvalidator.SizeAtMost(api.MaxConfigOverrides), checkedOverrides{}},
	}
}

// checkedOverrides validates each known entry with the engine's own check. A null is checked as an empty string.
type checkedOverrides struct{ checkedBy }

func (checkedOverrides) ValidateMap(_ context.Context, req validator.MapRequest, resp *validator.MapResponse) {
	for name, element := range req.ConfigValue.Elements() {
		if value, isText := element.(types.String); isText && !value.IsUnknown() {
			if err := api.ValidateConfigOverride(name, value.ValueString()); err != nil {
				resp.Diagnostics.AddAttributeError(req.Path, "Invalid value", err.Error())
			}
		}
	}
}
