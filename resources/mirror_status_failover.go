package resources

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-timetypes/timetypes"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

func failoverAttribute() schema.Attribute {
	return schema.SingleNestedAttribute{
		MarkdownDescription: "Whether a stop would work now, and [what it would lose](../manual/status-page.md#can-i-fail-over-now). Null with an engine of release 0.1.0.",
		Computed:            true,
		Attributes: map[string]schema.Attribute{
			"outlook":            observedString("`works`, `blocked` or `unknown` while a topic is mirrored, and otherwise `under_way`, `done` or `no_topics`."),
			"summary":            observedString("The whole answer in words, for an `error_message`."),
			"reason":             observedString("Why the outlook is `blocked` or `unknown`, or what holds up a failover that is under way, or null."),
			"source_unavailable": observedBool("Whether the source is unavailable for any partition. A stop does not need it."),
			"caveats":            observedStrings("What else is wrong with the copy, briefly."),
			"at_stake":           lossAttribute("What a failover now would lose of the topics that are still mirrored, or null without any."),
			"left_behind":        lossAttribute("What was lost of the topics that have failed over, or null without any. Its ages are null."),
		},
	}
}

func lossAttribute(description string) schema.Attribute {
	return schema.SingleNestedAttribute{MarkdownDescription: description, Computed: true, Attributes: map[string]schema.Attribute{
		"records":                    observedNumber("The offsets that were not copied when the source was last seen. What it took after that is not counted. Null while any lag is unknown."),
		"unknown_topics":             observedStrings("The topics whose lag is unknown."),
		"source_seen_at":             observedTime("When the source was last seen, or null."),
		"behind_seconds":             observedSeconds("How far the copy was behind then, or null."),
		"recovery_point_at":          observedTime("The time up to which every partition's copy is complete, or null if that is unknown."),
		"recovery_point_age_seconds": observedSeconds("The time since then, which is the most that a failover now can lose, or null."),
		"groups_synced_at":           observedTime("When the consumer groups' offsets were last synced. Null if that is unknown, or the mirror selects no group."),
		"groups_synced_age_seconds":  observedSeconds("The time since then, or null."),
		"promoted":                   observedBool("Whether the topics were promoted, so that the source was quiet when it was last seen."),
	}}
}

type failoverModel struct {
	Outlook           api.Outlook  `tfsdk:"outlook"`
	Summary           string       `tfsdk:"summary"`
	Reason            types.String `tfsdk:"reason"`
	SourceUnavailable bool         `tfsdk:"source_unavailable"`
	Caveats           []string     `tfsdk:"caveats"`
	AtStake           *lossModel   `tfsdk:"at_stake"`
	LeftBehind        *lossModel   `tfsdk:"left_behind"`
}

type lossModel struct {
	Records                 types.Int64       `tfsdk:"records"`
	UnknownTopics           []string          `tfsdk:"unknown_topics"`
	SourceSeenAt            timetypes.RFC3339 `tfsdk:"source_seen_at"`
	BehindSeconds           *float64          `tfsdk:"behind_seconds"`
	RecoveryPointAt         timetypes.RFC3339 `tfsdk:"recovery_point_at"`
	RecoveryPointAgeSeconds *float64          `tfsdk:"recovery_point_age_seconds"`
	GroupsSyncedAt          timetypes.RFC3339 `tfsdk:"groups_synced_at"`
	GroupsSyncedAgeSeconds  *float64          `tfsdk:"groups_synced_age_seconds"`
	Promoted                bool              `tfsdk:"promoted"`
}

func newFailoverModel(answer api.FailoverStatus) *failoverModel {
	if answer.Outlook == "" {
		return nil
	}
	return &failoverModel{
		Outlook:           answer.Outlook,
		Summary:           strings.Join(append([]string{answer.Headline() + "."}, answer.Sentences()...), " "),
		Reason:            optionalString(answer.Reason),
		SourceUnavailable: answer.SourceOutage != nil,
		Caveats:           append([]string{}, answer.Caveats...),
		AtStake:           newLossModel(answer.AtStake),
		LeftBehind:        newLossModel(answer.LeftBehind),
	}
}

func newLossModel(loss *api.Loss) *lossModel {
	if loss == nil {
		return nil
	}
	model := &lossModel{
		Records:                 types.Int64Null(),
		UnknownTopics:           append([]string{}, loss.UnknownTopics...),
		SourceSeenAt:            optionalTime(loss.SourceSeenAt),
		BehindSeconds:           loss.BehindSeconds,
		RecoveryPointAt:         optionalTime(loss.RecoveryPointAt),
		RecoveryPointAgeSeconds: loss.RecoveryPointAgeSeconds,
		GroupsSyncedAt:          optionalTime(loss.GroupsSyncedAt),
		GroupsSyncedAgeSeconds:  loss.GroupsSyncedAgeSeconds,
		Promoted:                loss.Promoted,
	}
	if len(loss.UnknownTopics) == 0 {
		model.Records = types.Int64Value(loss.Records)
	}
	return model
}
