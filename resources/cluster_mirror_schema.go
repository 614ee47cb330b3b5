package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/listdefault"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

func clusterMirrorSchema(ctx context.Context) schema.Schema {
	fallback := api.MirrorSpec{}.WithDefaults()
	return schema.Schema{
		MarkdownDescription: "A mirror from a source cluster into the engine's destination: its topics at identical offsets, " +
			"with their configs, consumer groups and ACLs.\n\n" +
			"Destroying or replacing it stops its topics, which become writable. It deletes no topic and no group, unless `delete_on_destroy` is set. " + forcedReplacementNote,
		Attributes: map[string]schema.Attribute{
			"id":      idAttribute("The mirror's name."),
			"name":    keyAttribute("The mirror's name: letters, digits, `.`, `_` and `-`.", api.ValidateName),
			"source":  sourceAttribute(),
			"topics":  topicsAttribute(fallback.Topics),
			"groups":  groupsAttribute(fallback.Groups),
			"configs": configsAttribute(fallback.Configs),
			"acls":    aclsAttribute(),
			"state": withDefault(enumAttribute("What the topics should do. `promoted` copies what the source still has and then fails over, or fails; "+
				"`stopped` fails over at once, and needs no source. Only a change of this value in the configuration restarts a mirror that has failed over.",
				api.DesiredStates()...), fallback.State),
			"rate_limit_bytes_per_second": countAttribute("The maximum number of bytes that the mirror copies per second. 0 means no limit."),
			"refresh_interval":            durationAttribute("How often topics, configs and ACLs are compared with the source.", fallback.RefreshInterval),
			"batching": withDefault(enumAttribute("`auto` merges batches while a partition is behind, where that is faster than passing them through; `preserve` never does. "+
				"Records and offsets are the same either way.", api.BatchingAuto, api.BatchingPreserve), fallback.Batching),
			"on_source_truncation": withDefault(enumAttribute("What to do when the source loses records that were already copied, as in an unclean leader election.",
				api.TruncationFail, api.TruncationRebuild), fallback.OnSourceTruncation),
			"rebuild_version":      rebuildVersionAttribute("the mirror's topics that have diverged, may have missed tombstones, or have dropped records that the source keeps"),
			"force_rebuild":        forceRebuildAttribute(),
			"promote_quiet_period": durationAttribute("How long the source must receive no writes before a promotion proceeds. A destination topic must be quiet for as long before it is rebuilt.", fallback.PromoteQuietPeriod),
			"deletion_protection":  switchAttribute("Refuses to destroy or replace the mirror until `false` has been applied."),
			"failover_offset_gap": textAttribute("Makes a stop skip the offsets that the source would use in this time at its recent peak rate, so that none is reused. "+
				"A failback then keeps the old primary's topics, and copies only what is new. From `1s` to `24h`. Default: no gap.", api.ValidateDuration),
			"withhold_existing_writes": schema.BoolAttribute{
				Optional: true,
				MarkdownDescription: "Denies Write on the mirrored topics to those whom the destination's own ACLs allow it, " +
					"as an old primary's do in a failback. The promotion or stop gives it back. It needs `acls.enabled`. Default: `false`.",
			},
			"replication_factor":   replicationFactorAttribute("the copies are", "the destination's `default.replication.factor`"),
			overridesAttributeName: configOverridesAttribute("Topic configs that every copy has in place of its source's, such as `retention.ms`."),
			"sync_client_quotas": schema.BoolAttribute{
				Optional: true,
				MarkdownDescription: "Copies the client quotas of the users who may use the mirrored topics. " +
					"It changes no quota that somebody else has set, and sets none that would apply to the engine. Default: `false`.",
			},
			"topic_prefix": textAttribute("Put before each topic's name on the destination, such as `east.`. Patterns and `kafka_mirror_topic` go by the source's names. "+
				"It cannot change. Default: none.", api.ValidatePrefix),
			"group_prefix": textAttribute("Put before each group's name on the destination, and before the transactional IDs in synced ACLs. It cannot change. Default: none.", api.ValidatePrefix),
			"strip_topic_prefix": textAttribute("Copies only the topics that begin with this, and removes it from their names. "+
				"It fails back what a mirror with `topic_prefix` has failed over. It cannot change. Default: none.", api.ValidatePrefix),
			"strip_group_prefix": textAttribute("Syncs only the groups that begin with this, and removes it from their names. It cannot change. Default: none.", api.ValidatePrefix),
			"delete_on_destroy": schema.BoolAttribute{
				Optional: true,
				MarkdownDescription: "For a drill: destroying the mirror, or one of its `kafka_mirror_topic` resources, deletes the topics, groups and ACLs that the mirror created. " +
					"The plan lists them. It needs `topic_prefix`. Default: `false`.",
			},
			"timeouts": timeoutsAttribute(ctx),
		},
		Blocks: map[string]schema.Block{groupBlock: consistencyGroupBlock()},
	}
}

func topicsAttribute(fallback api.Filter) schema.Attribute {
	return sectionAttribute("The topics to mirror besides those of `kafka_mirror_topic` resources, as RE2 patterns on the whole name. "+
		"A topic that the patterns no longer select is stopped, and becomes writable.",
		map[string]schema.Attribute{
			"include": patternsAttribute("Topics to mirror.", fallback.Include),
			"exclude": patternsAttribute("Topics to leave out, whatever `include` says. Kafka's and the engine's own topics always are.", fallback.Exclude),
		})
}

func groupsAttribute(fallback api.Groups) schema.Attribute {
	return sectionAttribute("The consumer and share groups whose offsets are synced, as RE2 patterns on the whole name.",
		map[string]schema.Attribute{
			"include":  patternsAttribute("Groups to sync.", fallback.Include),
			"exclude":  patternsAttribute("Groups to leave out, whatever `include` says.", fallback.Exclude),
			"interval": durationAttribute("How often offsets are synced.", fallback.Interval),
		})
}

func configsAttribute(fallback api.Configs) schema.Attribute {
	return sectionAttribute("How topic configs are synced.", map[string]schema.Attribute{
		"mode": withDefault(enumAttribute("`sync` copies configs; `check` only reports differences, for topics that another tool owns.",
			api.ConfigSync, api.ConfigCheck), fallback.Mode),
		"exclude": patternsAttribute("Configs that are not synced, as RE2 patterns on the whole name.", fallback.Exclude),
	})
}

func aclsAttribute() schema.Attribute {
	return sectionAttribute("Which ACLs are synced. Write permission is withheld until the failover, which is what keeps mirrored topics read-only.",
		map[string]schema.Attribute{
			"enabled": switchAttribute("Syncs the ACLs of mirrored topics, their groups and their transactional IDs."),
			"include": aclRulesAttribute("Syncs only the ACLs that match a rule. Without one, all are synced."),
			"exclude": aclRulesAttribute("Leaves out the ACLs that match a rule, whatever `include` says."),
		})
}

func aclRulesAttribute(description string) schema.Attribute {
	rule := schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
		"resource_type":   enumAttribute("The kind of resource.", api.ACLResourceTypes()...),
		"resource_name":   textAttribute("An RE2 pattern on the resource's whole name.", api.ValidatePattern),
		"operation":       enumAttribute("The operation.", api.ACLOperations()...),
		"permission_type": enumAttribute("Whether the ACL allows or denies.", api.ACLPermissionTypes()...),
		"principal":       textAttribute("An exact principal, such as `User:alice`.", api.ValidatePrincipal),
		"host":            textAttribute("An RE2 pattern on the whole host.", api.ValidatePattern),
	}}
	return schema.ListNestedAttribute{
		MarkdownDescription: description + " A field that a rule leaves out matches anything.",
		NestedObject:        rule,
		Optional:            true,
		Computed:            true,
		Default:             listdefault.StaticValue(types.ListValueMust(rule.Type(), nil)),
		Validators:          []validator.List{listvalidator.SizeAtMost(api.MaxACLRules), listvalidator.NoNullValues()},
	}
}

func forceRebuildAttribute() schema.Attribute {
	return schema.ListAttribute{
		MarkdownDescription: "Topics to rebuild even while producers write to them on the destination. " +
			"A name counts only in the change that adds it here and raises `rebuild_version`; left in place, it forces nothing.",
		ElementType: types.StringType,
		Optional:    true,
		Validators:  []validator.List{listvalidator.SizeAtMost(api.MaxCommandTopics), listvalidator.ValueStringsAre(checkedBy(api.ValidateTopicName))},
	}
}
