package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

type topicIdentity struct {
	Mirror string `tfsdk:"mirror"`
	Topic  string `tfsdk:"topic"`
}

// topicModel is a topic whose identity is known. The rest is null at first in an import.
type topicModel struct {
	topicIdentity
	copySettingsModel
	ID             types.String   `tfsdk:"id"`
	StartFrom      types.String   `tfsdk:"start_from"`
	State          types.String   `tfsdk:"state"`
	RebuildVersion types.Int64    `tfsdk:"rebuild_version"`
	ForceRebuild   types.Bool     `tfsdk:"force_rebuild"`
	Timeouts       timeouts.Value `tfsdk:"timeouts"`
}

func mirrorTopicSchema(ctx context.Context) schema.Schema {
	return schema.Schema{
		MarkdownDescription: "One topic of a mirror. It overrides the mirror's patterns for that topic.\n\n" +
			"Destroying or replacing it stops the topic, which stays and becomes writable, unless the mirror has `delete_on_destroy`. " +
			"If a pattern of the mirror matches the topic, only the override is removed. " + forcedReplacementNote,
		Attributes: map[string]schema.Attribute{
			"id":     idAttribute("`MIRROR/TOPIC`."),
			"mirror": keyAttribute("The mirror's name.", api.ValidateName),
			"topic":  keyAttribute("The topic's name on the source. Its copy has the same, after the mirror's `topic_prefix`.", api.ValidateTopicName),
			"start_from": withDefault(textAttribute("Where the copy begins: `earliest`, `latest` or an RFC 3339 time. "+
				"It cannot change once the copy has begun.", api.ValidateStartFrom), api.Earliest),
			"state": enumAttribute("What the topic should do. If it differs from the mirror's state, the later one in the list applies. Unset, it follows the mirror. "+
				"Only a change of this value in the configuration restarts a topic that has failed over on its own.", api.DesiredStates()...),
			"rebuild_version": rebuildVersionAttribute("the topic if it has diverged, may have missed tombstones, or has dropped records that the source keeps"),
			"force_rebuild": schema.BoolAttribute{Optional: true, MarkdownDescription: "Rebuilds the topic even while producers write to it on the destination. " +
				"It counts only in the change that sets it and raises `rebuild_version`; left in place, it forces nothing."},
			"replication_factor":   replicationFactorAttribute("the copy is", "the mirror's"),
			overridesAttributeName: configOverridesAttribute("Topic configs that the copy has in place of its source's. They add to the mirror's, and take precedence over them."),
			"timeouts":             timeoutsAttribute(ctx),
		},
	}
}

func (i topicIdentity) id() string { return i.Mirror + "/" + i.Topic }

func (m topicModel) state() api.DesiredState { return api.DesiredState(m.State.ValueString()) }

func (m topicModel) spec() api.TopicSpec {
	return api.TopicSpec{
		StartFrom:         api.StartFrom(m.StartFrom.ValueString()),
		State:             m.state(),
		RebuildVersion:    m.RebuildVersion.ValueInt64(),
		ForceRebuild:      m.ForceRebuild.ValueBool(),
		ReplicationFactor: m.factor(),
	}.WithOverrides(m.ConfigOverrides)
}

// stored returns the model with the values that the engine has.
func (m topicModel) stored(spec api.TopicSpec, state api.DesiredState) topicModel {
	m.ID = types.StringValue(m.id())
	m.StartFrom = optionalString(spec.WithDefaults().StartFrom)
	m.RebuildVersion = types.Int64Value(spec.RebuildVersion)
	if m.ForceRebuild.ValueBool() != spec.ForceRebuild {
		m.ForceRebuild = types.BoolValue(spec.ForceRebuild)
	}
	m.State = optionalString(state)
	m.copySettingsModel = m.withStored(spec.ReplicationFactor, spec.Overrides())
	return m
}
