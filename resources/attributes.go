package resources

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/defaults"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/listdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

const forcedReplacementNote = "A plan warns of the failover, except when `-replace` or `replace_triggered_by` forces the replacement: then only the apply can."

// checkedBy validates a string with one of the engine's own checks.
type checkedBy func(string) error

func (checkedBy) Description(context.Context) string {
	return "value must be one that the engine accepts"
}

func (c checkedBy) MarkdownDescription(ctx context.Context) string { return c.Description(ctx) }

func (c checkedBy) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	// A null attribute is unset. A null in a list is checked as an empty string.
	step, _ := req.Path.Steps().LastStep()
	if _, listed := step.(path.PathStepElementKeyInt); req.ConfigValue.IsUnknown() || (req.ConfigValue.IsNull() && !listed) {
		return
	}
	if err := c(req.ConfigValue.ValueString()); err != nil {
		resp.Diagnostics.Append(pointAt(req.Path, diag.NewErrorDiagnostic("Invalid value", err.Error())))
	}
}

func idAttribute(description string) schema.StringAttribute {
	return schema.StringAttribute{
		MarkdownDescription: description,
		Computed:            true,
		PlanModifiers:       []planmodifier.String{stringplanmodifier.UseStateForUnknown()},
	}
}

func keyAttribute(description string, check checkedBy) schema.StringAttribute {
	return schema.StringAttribute{
		MarkdownDescription: description + " Changing it replaces the resource.",
		Required:            true,
		Validators:          []validator.String{check},
		PlanModifiers:       []planmodifier.String{stringplanmodifier.RequiresReplace()},
	}
}

func textAttribute(description string, check checkedBy) schema.StringAttribute {
	return schema.StringAttribute{MarkdownDescription: description, Optional: true, Validators: []validator.String{check}}
}

func enumAttribute[T ~string](description string, values ...T) schema.StringAttribute {
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = string(value)
	}
	return schema.StringAttribute{
		MarkdownDescription: description + " One of `" + strings.Join(names, "`, `") + "`.",
		Optional:            true,
		Validators: []validator.String{checkedBy(func(value string) error {
			if !slices.Contains(names, value) {
				return fmt.Errorf("%.40q is not one of %q", value, names)
			}
			return nil
		})},
	}
}

func withDefault[T ~string](attribute schema.StringAttribute, fallback T) schema.StringAttribute {
	attribute.MarkdownDescription += fmt.Sprintf(" Default: `%s`.", fallback)
	attribute.Computed = true
	attribute.Default = stringdefault.StaticString(string(fallback))
	return attribute
}

func durationAttribute(description string, fallback api.Duration) schema.StringAttribute {
	return withDefault(textAttribute(description+" From `1s` to `24h`.", api.ValidateDuration), fallback)
}

func countAttribute(description string) schema.Int64Attribute {
	return schema.Int64Attribute{
		MarkdownDescription: description + " Default: `0`.",
		Optional:            true,
		Computed:            true,
		Default:             int64default.StaticInt64(0),
		Validators:          []validator.Int64{int64validator.AtLeast(0)},
	}
}

func switchAttribute(description string) schema.BoolAttribute {
	return schema.BoolAttribute{
		MarkdownDescription: description + " Default: `false`.",
		Optional:            true,
		Computed:            true,
		Default:             booldefault.StaticBool(false),
	}
}

func rebuildVersionAttribute(scope string) schema.Int64Attribute {
	return countAttribute("Raise it to rebuild " + scope + ", once: the records that only the destination has are saved to " +
		"`__kafka_mirror_diverged.TOPIC`, and the topic is re-created and copied again. A value above 0 at creation counts as raised.")
}

func patternsAttribute(description string, fallback []string) schema.ListAttribute {
	values := make([]attr.Value, len(fallback))
	for i, pattern := range fallback {
		values[i] = types.StringValue(pattern)
	}
	return schema.ListAttribute{
		MarkdownDescription: fmt.Sprintf("%s Default: `%q`.", description, fallback),
		ElementType:         types.StringType,
		Optional:            true,
		Computed:            true,
		Default:             listdefault.StaticValue(types.ListValueMust(types.StringType, values)),
		Validators:          patternValidators(),
	}
}

func patternValidators() []validator.List {
	return []validator.List{
		listvalidator.SizeAtMost(api.MaxPatterns),
		listvalidator.ValueStringsAre(checkedBy(api.ValidatePattern)),
	}
}

// sectionAttribute groups attributes that all have defaults. Leaving it out is the same as writing {}.
func sectionAttribute(description string, attributes map[string]schema.Attribute) schema.SingleNestedAttribute {
	return schema.SingleNestedAttribute{
		MarkdownDescription: description,
		Optional:            true,
		Computed:            true,
		Default:             sectionDefault(attributes),
		Attributes:          attributes,
	}
}

// sectionDefault is the object of its attributes' own defaults.
type sectionDefault map[string]schema.Attribute

func (sectionDefault) Description(context.Context) string { return "every attribute takes its default" }

func (d sectionDefault) MarkdownDescription(ctx context.Context) string { return d.Description(ctx) }

func (d sectionDefault) DefaultObject(ctx context.Context, _ defaults.ObjectRequest, resp *defaults.ObjectResponse) {
	attributeTypes, values := map[string]attr.Type{}, map[string]attr.Value{}
	for name, attribute := range d {
		attributeTypes[name], values[name] = attribute.GetType(), defaultOf(ctx, attribute)
	}
	resp.PlanValue, resp.Diagnostics = types.ObjectValue(attributeTypes, values)
}

func defaultOf(ctx context.Context, attribute schema.Attribute) attr.Value {
	switch attribute := attribute.(type) {
	case schema.StringAttribute:
		var resp defaults.StringResponse
		attribute.Default.DefaultString(ctx, defaults.StringRequest{}, &resp)
		return resp.PlanValue
	case schema.BoolAttribute:
		var resp defaults.BoolResponse
		attribute.Default.DefaultBool(ctx, defaults.BoolRequest{}, &resp)
		return resp.PlanValue
	case interface{ ListDefaultValue() defaults.List }:
		var resp defaults.ListResponse
		attribute.ListDefaultValue().DefaultList(ctx, defaults.ListRequest{}, &resp)
		return resp.PlanValue
	default:
		panic(fmt.Sprintf("a section cannot hold a %T", attribute))
	}
}

// optionalString is null for the empty string, which the engine uses for "unset".
func optionalString[T ~string](text T) types.String {
	if text == "" {
		return types.StringNull()
	}
	return types.StringValue(string(text))
}
