package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// mirrorModel is a mirror whose values are known.
type mirrorModel struct {
	ID                      types.String         `tfsdk:"id"`
	Name                    string               `tfsdk:"name"`
	Source                  types.Object         `tfsdk:"source"`
	Topics                  filterModel          `tfsdk:"topics"`
	Groups                  groupsModel          `tfsdk:"groups"`
	Configs                 configsModel         `tfsdk:"configs"`
	ACLs                    aclsModel            `tfsdk:"acls"`
	RateLimitBytesPerSecond int64                `tfsdk:"rate_limit_bytes_per_second"`
	RefreshInterval         api.Duration         `tfsdk:"refresh_interval"`
	Batching                api.Batching         `tfsdk:"batching"`
	OnSourceTruncation      api.TruncationPolicy `tfsdk:"on_source_truncation"`
	RebuildVersion          int64                `tfsdk:"rebuild_version"`
	ForceRebuild            []string             `tfsdk:"force_rebuild"`
	PromoteQuietPeriod      api.Duration         `tfsdk:"promote_quiet_period"`
	DeletionProtection      bool                 `tfsdk:"deletion_protection"`
	State                   api.DesiredState     `tfsdk:"state"`
	Timeouts                timeouts.Value       `tfsdk:"timeouts"`

	ConsistencyGroups      []consistencyGroupModel `tfsdk:"consistency_group"`
	FailoverOffsetGap      types.String            `tfsdk:"failover_offset_gap"`
	WithholdExistingWrites types.Bool              `tfsdk:"withhold_existing_writes"`
	TopicPrefix            types.String            `tfsdk:"topic_prefix"`
	GroupPrefix            types.String            `tfsdk:"group_prefix"`
	StripTopicPrefix       types.String            `tfsdk:"strip_topic_prefix"`
	StripGroupPrefix       types.String            `tfsdk:"strip_group_prefix"`
	DeleteOnDestroy        types.Bool              `tfsdk:"delete_on_destroy"`

	copySettingsModel
	SyncClientQuotas types.Bool `tfsdk:"sync_client_quotas"`
}

type mirrorIdentity struct {
	Name string `tfsdk:"name"`
}

type filterModel struct {
	Include []string `tfsdk:"include"`
	Exclude []string `tfsdk:"exclude"`
}

type groupsModel struct {
	filterModel
	Interval api.Duration `tfsdk:"interval"`
}

type configsModel struct {
	Mode    api.ConfigMode `tfsdk:"mode"`
	Exclude []string       `tfsdk:"exclude"`
}

type aclsModel struct {
	Enabled bool           `tfsdk:"enabled"`
	Include []aclRuleModel `tfsdk:"include"`
	Exclude []aclRuleModel `tfsdk:"exclude"`
}

type aclRuleModel struct {
	ResourceType   types.String `tfsdk:"resource_type"`
	ResourceName   types.String `tfsdk:"resource_name"`
	Operation      types.String `tfsdk:"operation"`
	PermissionType types.String `tfsdk:"permission_type"`
	Principal      types.String `tfsdk:"principal"`
	Host           types.String `tfsdk:"host"`
}

// wantedMirror reads a plan, and returns it with the spec to send. Prior is nil for a new mirror.
func wantedMirror(ctx context.Context, plan tfsdk.Plan, config tfsdk.Config, prior *tfsdk.State, diags *diag.Diagnostics) (mirrorModel, api.MirrorSpec) {
	var model mirrorModel
	if diags.Append(plan.Get(ctx, &model)...); diags.HasError() {
		return model, api.MirrorSpec{}
	}
	values := sourceValues{Plan: model.Source, Prior: types.ObjectNull(model.Source.AttributeTypes(ctx))}
	diags.Append(config.GetAttribute(ctx, path.Root("source"), &values.Config)...)
	if prior != nil {
		diags.Append(prior.GetAttribute(ctx, path.Root("source"), &values.Prior)...)
	}
	source, sourceDiags := sourceToAPI(ctx, values)
	diags.Append(sourceDiags...)
	return model, model.spec(source)
}

func (m mirrorModel) spec(source api.Source) api.MirrorSpec {
	return api.MirrorSpec{
		Source:  source,
		Topics:  api.Filter(m.Topics),
		Groups:  api.Groups{Filter: api.Filter(m.Groups.filterModel), Interval: m.Groups.Interval},
		Configs: api.Configs(m.Configs),
		ACLs: api.ACLs{
			Enabled: m.ACLs.Enabled,
			Include: convertAll(m.ACLs.Include, aclRuleModel.rule),
			Exclude: convertAll(m.ACLs.Exclude, aclRuleModel.rule),
		},
		RateLimitBytesPerSecond: m.RateLimitBytesPerSecond,
		RefreshInterval:         m.RefreshInterval,
		Batching:                m.Batching,
		OnSourceTruncation:      m.OnSourceTruncation,
		RebuildVersion:          m.RebuildVersion,
		ForceRebuild:            m.ForceRebuild,
		PromoteQuietPeriod:      m.PromoteQuietPeriod,
		DeletionProtection:      m.DeletionProtection,
		State:                   m.State,
		ConsistencyGroups:       convertAll(m.ConsistencyGroups, consistencyGroupModel.group),
		FailoverOffsetGap:       api.Duration(m.FailoverOffsetGap.ValueString()),
		WithholdExistingWrites:  m.WithholdExistingWrites.ValueBool(),
		TopicPrefix:             m.TopicPrefix.ValueString(),
		GroupPrefix:             m.GroupPrefix.ValueString(),
		StripTopicPrefix:        m.StripTopicPrefix.ValueString(),
		StripGroupPrefix:        m.StripGroupPrefix.ValueString(),
		DeleteOnDestroy:         m.DeleteOnDestroy.ValueBool(),
		ReplicationFactor:       m.factor(),
		ConfigOverrides:         m.ConfigOverrides,
		SyncClientQuotas:        m.SyncClientQuotas.ValueBool(),
	}
}

// priorValues is a resource's state, or the empty result of a query.
type priorValues interface {
	GetAttribute(ctx context.Context, at path.Path, target any) diag.Diagnostics
}

// storedMirror returns the model of a stored mirror. Prior gives the timeouts, and the source's type.
func storedMirror(ctx context.Context, mirror api.Mirror, state api.DesiredState, prior priorValues, diags *diag.Diagnostics) mirrorModel {
	spec := mirror.Spec.WithDefaults()
	model := mirrorModel{
		ID:      types.StringValue(mirror.Name),
		Name:    mirror.Name,
		Topics:  filterModel(spec.Topics),
		Groups:  groupsModel{filterModel: filterModel(spec.Groups.Filter), Interval: spec.Groups.Interval},
		Configs: configsModel(spec.Configs),
		ACLs: aclsModel{
			Enabled: spec.ACLs.Enabled,
			Include: convertAll(spec.ACLs.Include, storedACLRule),
			Exclude: convertAll(spec.ACLs.Exclude, storedACLRule),
		},
		RateLimitBytesPerSecond: spec.RateLimitBytesPerSecond,
		RefreshInterval:         spec.RefreshInterval,
		Batching:                spec.Batching,
		OnSourceTruncation:      spec.OnSourceTruncation,
		RebuildVersion:          spec.RebuildVersion,
		ForceRebuild:            spec.ForceRebuild,
		PromoteQuietPeriod:      spec.PromoteQuietPeriod,
		DeletionProtection:      spec.DeletionProtection,
		State:                   state,
		FailoverOffsetGap:       optionalString(string(spec.FailoverOffsetGap)),
		TopicPrefix:             optionalString(spec.TopicPrefix),
		GroupPrefix:             optionalString(spec.GroupPrefix),
		StripTopicPrefix:        optionalString(spec.StripTopicPrefix),
		StripGroupPrefix:        optionalString(spec.StripGroupPrefix),
		DeleteOnDestroy:         storedSwitch(ctx, "delete_on_destroy", spec.DeleteOnDestroy, prior, diags),
	}
	diags.Append(prior.GetAttribute(ctx, path.Root("timeouts"), &model.Timeouts)...)
	diags.Append(prior.GetAttribute(ctx, path.Root("source"), &model.Source)...)
	diags.Append(prior.GetAttribute(ctx, path.Root(groupBlock), &model.ConsistencyGroups)...)
	model.ConsistencyGroups = storedGroups(spec.ConsistencyGroups, model.ConsistencyGroups)
	if len(model.ForceRebuild) == 0 {
		// The engine keeps no difference between an empty list and none.
		diags.Append(prior.GetAttribute(ctx, path.Root("force_rebuild"), &model.ForceRebuild)...)
		if len(model.ForceRebuild) > 0 {
			model.ForceRebuild = nil
		}
	}
	model.WithholdExistingWrites = storedSwitch(ctx, "withhold_existing_writes", spec.WithholdExistingWrites, prior, diags)
	model.SyncClientQuotas = storedSwitch(ctx, "sync_client_quotas", spec.SyncClientQuotas, prior, diags)
	model.copySettingsModel = storedCopySettings(ctx, spec, prior, diags)
	source, sourceDiags := sourceFromAPI(ctx, mirror.Spec.Source, model.Source)
	diags.Append(sourceDiags...)
	model.Source = source
	return model
}

// storedSwitch leaves a switch that is off unset if it was, as it is in the state of release 0.1.0.
func storedSwitch(ctx context.Context, name string, on bool, prior priorValues, diags *diag.Diagnostics) (value types.Bool) {
	if diags.Append(prior.GetAttribute(ctx, path.Root(name), &value)...); value.ValueBool() != on {
		return types.BoolValue(on)
	}
	return value
}

func (m aclRuleModel) rule() api.ACLRule {
	return api.ACLRule{
		ResourceType:   m.ResourceType.ValueString(),
		ResourceName:   m.ResourceName.ValueString(),
		Operation:      m.Operation.ValueString(),
		PermissionType: m.PermissionType.ValueString(),
		Principal:      m.Principal.ValueString(),
		Host:           m.Host.ValueString(),
	}
}

func storedACLRule(rule api.ACLRule) aclRuleModel {
	return aclRuleModel{
		ResourceType:   optionalString(rule.ResourceType),
		ResourceName:   optionalString(rule.ResourceName),
		Operation:      optionalString(rule.Operation),
		PermissionType: optionalString(rule.PermissionType),
		Principal:      optionalString(rule.Principal),
		Host:           optionalString(rule.Host),
	}
}

// convertAll never returns nil, which would be a null list.
func convertAll[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
