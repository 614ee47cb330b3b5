package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-timetypes/timetypes"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

var _ datasource.DataSourceWithConfigure = (*mirrorStatus)(nil)

type mirrorStatus struct {
	engine *Engine
}

// NewMirrorStatus returns the kafka_mirror_status data source.
func NewMirrorStatus() datasource.DataSource { return &mirrorStatus{} }

func (*mirrorStatus) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_mirror_status"
}

func (d *mirrorStatus) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.engine, _ = req.ProviderData.(*Engine)
}

func (d *mirrorStatus) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var mirror string
	var topics []string
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("mirror"), &mirror)...)
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("topics"), &topics)...)
	report := reporter{diags: &resp.Diagnostics}
	client, ok := report.connect(ctx, d.engine)
	if !ok {
		return
	}
	if status, err := client.Status(ctx, mirror, topics...); !report.failed(ctx, err) {
		resp.Diagnostics.Append(resp.State.Set(ctx, newStatusModel(status, topics))...)
	}
}

func (*mirrorStatus) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Whether a mirror can fail over now and what that would lose, with its lag, partition states and sync tasks. " +
			"These change with every read, so use them in `check` blocks rather than in resources or outputs.",
		Attributes: map[string]schema.Attribute{
			"mirror":                 mirrorArgument(),
			"topics":                 topicsArgument("the status"),
			"failover":               failoverAttribute(),
			"state":                  observedString("The mirror's desired state in force, a failover made with the CLI included."),
			"source_cluster_id":      observedString("Kafka's ID of the source cluster."),
			"settled":                observedBool("Whether every topic has carried out the latest change."),
			"write_protected":        observedBool("Whether the destination's ACLs keep applications from writing to the mirrored topics. It is false if the engine cannot tell, as with MSK IAM."),
			"write_protected_reason": observedString("Why not, or why that is not known, or null."),
			"failover_ready":         observedBool("Whether the copy is in good order: every mirrored topic is being copied and is at least half copied, the sync tasks work, and no problem blocks readiness. It sets no bound on lag, and it is false with the source gone, when a failover still works; see `failover`."),
			"failover_ready_reason":  observedString("Why not, or null."),
			"total_lag":              observedNumber("The sum of the partitions' lags. Null while any is unknown."),
			"max_lag":                observedNumber("The largest lag of a partition. Null while any is unknown."),
			"partition_states":       observedStrings("The distinct states of the partitions, sorted. A healthy mirror has only `MIRRORING`."),
			"partitions": schema.ListNestedAttribute{
				MarkdownDescription: "Every partition, by topic and number.",
				Computed:            true,
				NestedObject:        partitionObject(),
			},
			"problems": schema.ListNestedAttribute{
				MarkdownDescription: "What is wrong although no partition has failed, the most severe first. With `topics`, those of other topics are left out.",
				Computed:            true,
				NestedObject:        problemObject(),
			},
			"consistency_groups": schema.MapNestedAttribute{
				MarkdownDescription: "The [consistency groups](../manual/consistency.md), by name. With `topics`, only those that have one of these topics. They do not affect `failover_ready`.",
				Computed:            true,
				NestedObject:        consistencyObject(),
			},
			"topic_status": schema.MapNestedAttribute{MarkdownDescription: "Every topic, by its name on the destination.", Computed: true, NestedObject: topicObject()},
			"tasks": schema.MapNestedAttribute{
				MarkdownDescription: "The sync tasks, by name: `topics`, `configs`, `groups`, `share_groups`, `acls` and `quotas`.",
				Computed:            true,
				NestedObject:        taskObject(),
			},
		},
	}
}

func partitionObject() schema.NestedAttributeObject {
	return schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
		"topic":                observedString("The topic's name."),
		"partition":            observedNumber("The partition's number."),
		"state":                observedString("The partition's state, such as `MIRRORING`, `PAUSED`, `STOPPED` or `FAILED`."),
		"source_offset":        observedNumber("The source's high watermark when it was last seen, or null."),
		"source_seen_at":       observedTime("When that was, or null."),
		"destination_offset":   observedNumber("The destination's log end, or null."),
		"lag":                  observedNumber("The offsets not copied yet, as last seen, or null."),
		"last_mirrored_offset": observedNumber("The end of what was copied. Null until the partition has stopped."),
		"lost_offsets":         observedNumber("The offsets that the source expired before they were copied."),
		"retry_attempt":        observedNumber("Failures in a row; -1 for one that waits for `kafka-mirror recover` or a rebuild."),
		"cause":                observedString("The kind of failure, such as `source_unavailable` or `diverged`, or null."),
		"error_message":        observedString("The failure in words, or null."),
		"offset_gap": schema.SingleNestedAttribute{
			MarkdownDescription: "The offsets that a stop skipped as its [offset gap](../manual/offset-gap.md), or null.",
			Computed:            true,
			Attributes:          rangeAttributes(),
		},
		"kept_tails": schema.ListNestedAttribute{
			MarkdownDescription: "The offsets at which only one cluster has records, because a [failback](../manual/offset-gap.md#failback) kept them.",
			Computed:            true,
			NestedObject:        keptTailObject(),
		},
	}}
}

func rangeAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{"from": observedNumber("The first offset."), "to": observedNumber("The offset after the last.")}
}

func keptTailObject() schema.NestedAttributeObject {
	attributes := rangeAttributes()
	attributes["on_source"] = observedBool("Whether the source has the records, and not the destination.")
	attributes["incident"] = observedString("The name under which they can be [replayed](../manual/diverged.md).")
	attributes["kept_at"] = observedTime("When the failback found them.")
	return schema.NestedAttributeObject{Attributes: attributes}
}

func problemObject() schema.NestedAttributeObject {
	return schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
		"kind":             observedString("The kind, such as `missed_tombstones` or `records_lost`."),
		"topic":            observedString("The topic that it concerns, or null."),
		"group":            observedString("The group that it concerns, or null."),
		"count":            observedNumber("Its size, in the unit of its kind."),
		"detail":           observedString("The facts in words."),
		"remedy":           observedString("What to do about it."),
		"blocks_readiness": observedBool("Whether problems of this kind make `failover_ready` false."),
		"blocks_promotion": observedBool("Whether problems of this kind make a promotion fail."),
	}}
}

func consistencyObject() schema.NestedAttributeObject {
	return schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
		"guarantee":         observedString("What a failover would give now, or what it gave: `exactly_once`, `at_least_once` or `none`."),
		"reason":            observedString("Why the guarantee is not stronger, or null."),
		"failed_over":       observedBool("Whether all of the group's topics have failed over."),
		"point_at":          observedTime("When the source was at the point that the guarantee is for, or null."),
		"point_age_seconds": observedSeconds("The time since then. Null without a point, and after a failover."),
		"waiting":           observedString("What delays the next point, or null."),
		"topics":            observedStrings("The mirrored topics that the group's patterns match."),
		"groups":            observedStrings("The consumer groups that they match. Empty after a failover."),
	}}
}

func topicObject() schema.NestedAttributeObject {
	return schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
		"source_topic": observedString("The topic's name on the source."),
		"state":        observedString("The desired state in force, from the topic's own and its mirror's."),
		"lag":          observedNumber("The sum of the partitions' lags. Null while any is unknown."),
		"waiting":      observedString("What the latest change waits for, or null."),
		"stalled":      observedString("Why the latest change cannot be carried out, or null."),
		"warnings":     observedStrings("Lasting warnings, such as tombstones that may have been missed."),
	}}
}

func taskObject() schema.NestedAttributeObject {
	return schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
		"last_success":  observedTime("When a round last succeeded, or null."),
		"last_error":    observedString("The latest round's error, or null."),
		"last_error_at": observedTime("When a round last failed, or null."),
		"skipped": schema.ListNestedAttribute{
			MarkdownDescription: "What the latest round skipped.",
			Computed:            true,
			NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
				"name":   observedString("The topic, config, group or ACL."),
				"reason": observedString("Why it was skipped."),
			}},
		},
	}}
}

func observedString(description string) schema.Attribute {
	return schema.StringAttribute{MarkdownDescription: description, Computed: true}
}

func observedStrings(description string) schema.Attribute {
	return schema.ListAttribute{MarkdownDescription: description, Computed: true, ElementType: types.StringType}
}

func observedTime(description string) schema.Attribute {
	return schema.StringAttribute{MarkdownDescription: description + " In RFC 3339.", Computed: true, CustomType: timetypes.RFC3339Type{}}
}

func observedBool(description string) schema.Attribute {
	return schema.BoolAttribute{MarkdownDescription: description, Computed: true}
}

func observedNumber(description string) schema.Attribute {
	return schema.Int64Attribute{MarkdownDescription: description, Computed: true}
}

func observedSeconds(description string) schema.Attribute {
	return schema.Float64Attribute{MarkdownDescription: description, Computed: true}
}
