package resources

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-timetypes/timetypes"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

type statusModel struct {
	Mirror               string                      `tfsdk:"mirror"`
	Topics               []string                    `tfsdk:"topics"`
	State                api.DesiredState            `tfsdk:"state"`
	Failover             *failoverModel              `tfsdk:"failover"`
	SourceClusterID      types.String                `tfsdk:"source_cluster_id"`
	Settled              bool                        `tfsdk:"settled"`
	WriteProtected       bool                        `tfsdk:"write_protected"`
	WriteProtectedReason types.String                `tfsdk:"write_protected_reason"`
	FailoverReady        bool                        `tfsdk:"failover_ready"`
	FailoverReadyReason  types.String                `tfsdk:"failover_ready_reason"`
	TotalLag             types.Int64                 `tfsdk:"total_lag"`
	MaxLag               types.Int64                 `tfsdk:"max_lag"`
	PartitionStates      []api.PartitionState        `tfsdk:"partition_states"`
	Partitions           []partitionModel            `tfsdk:"partitions"`
	Problems             []problemModel              `tfsdk:"problems"`
	TopicStatus          map[string]topicStatusModel `tfsdk:"topic_status"`
	Tasks                map[string]taskModel        `tfsdk:"tasks"`

	ConsistencyGroups map[string]consistencyStatusModel `tfsdk:"consistency_groups"`
}

type problemModel struct {
	Kind            api.ProblemKind `tfsdk:"kind"`
	Topic           types.String    `tfsdk:"topic"`
	Group           types.String    `tfsdk:"group"`
	Count           int64           `tfsdk:"count"`
	Detail          string          `tfsdk:"detail"`
	Remedy          string          `tfsdk:"remedy"`
	BlocksReadiness bool            `tfsdk:"blocks_readiness"`
	BlocksPromotion bool            `tfsdk:"blocks_promotion"`
}

type topicStatusModel struct {
	SourceTopic string           `tfsdk:"source_topic"`
	State       api.DesiredState `tfsdk:"state"`
	Lag         types.Int64      `tfsdk:"lag"`
	Waiting     types.String     `tfsdk:"waiting"`
	Stalled     types.String     `tfsdk:"stalled"`
	Warnings    []string         `tfsdk:"warnings"`
}

type partitionModel struct {
	Topic              string             `tfsdk:"topic"`
	Partition          int32              `tfsdk:"partition"`
	State              api.PartitionState `tfsdk:"state"`
	SourceOffset       types.Int64        `tfsdk:"source_offset"`
	SourceSeenAt       timetypes.RFC3339  `tfsdk:"source_seen_at"`
	DestinationOffset  types.Int64        `tfsdk:"destination_offset"`
	Lag                types.Int64        `tfsdk:"lag"`
	LastMirroredOffset *int64             `tfsdk:"last_mirrored_offset"`
	LostOffsets        int64              `tfsdk:"lost_offsets"`
	RetryAttempt       int                `tfsdk:"retry_attempt"`
	Cause              types.String       `tfsdk:"cause"`
	ErrorMessage       types.String       `tfsdk:"error_message"`
	OffsetGap          *rangeModel        `tfsdk:"offset_gap"`
	KeptTails          []keptTailModel    `tfsdk:"kept_tails"`
}

type rangeModel struct {
	From int64 `tfsdk:"from"`
	To   int64 `tfsdk:"to"`
}

type keptTailModel struct {
	rangeModel
	OnSource bool              `tfsdk:"on_source"`
	Incident string            `tfsdk:"incident"`
	KeptAt   timetypes.RFC3339 `tfsdk:"kept_at"`
}

type taskModel struct {
	LastSuccess timetypes.RFC3339 `tfsdk:"last_success"`
	LastError   types.String      `tfsdk:"last_error"`
	LastErrorAt timetypes.RFC3339 `tfsdk:"last_error_at"`
	Skipped     []skipModel       `tfsdk:"skipped"`
}

type skipModel struct {
	Name   string `tfsdk:"name"`
	Reason string `tfsdk:"reason"`
}

func newStatusModel(status api.MirrorStatus, selection []string) statusModel {
	model := statusModel{
		Mirror:               status.Mirror,
		Topics:               selection,
		State:                status.State,
		Failover:             newFailoverModel(status.Failover),
		SourceClusterID:      optionalString(status.SourceClusterID),
		Settled:              status.Settled,
		WriteProtected:       status.WriteProtected,
		WriteProtectedReason: optionalString(status.WriteProtectedReason),
		FailoverReady:        status.FailoverReady,
		FailoverReadyReason:  optionalString(status.FailoverReadyReason),
		TopicStatus:          map[string]topicStatusModel{},
		Tasks:                map[string]taskModel{},
		ConsistencyGroups:    map[string]consistencyStatusModel{},
	}
	for _, group := range status.ConsistencyGroups {
		model.ConsistencyGroups[group.Name] = newConsistencyStatusModel(group)
	}
	var partitions []api.PartitionStatus
	for _, topic := range status.Topics {
		partitions = append(partitions, topic.Partitions...)
		model.TopicStatus[topic.Topic] = newTopicStatusModel(topic)
	}
	for _, task := range status.Tasks {
		model.Tasks[string(task.Task)] = newTaskModel(task)
	}
	model.Problems = convertAll(status.Problems, func(p api.Problem) problemModel { return newProblemModel(status.Mirror, p) })
	model.TotalLag, model.MaxLag = lags(status.Topics...)
	model.Partitions = convertAll(partitions, newPartitionModel)
	states := convertAll(partitions, func(p api.PartitionStatus) api.PartitionState { return p.State })
	slices.Sort(states)
	model.PartitionStates = slices.Compact(states)
	return model
}

// lags returns nulls unless every lag is known, so that no check passes on the strength of missing data.
func lags(topics ...api.TopicStatus) (total, largest types.Int64) {
	var sum, most int64
	for _, topic := range topics {
		if len(topic.Partitions) == 0 {
			return types.Int64Null(), types.Int64Null()
		}
		for _, partition := range topic.Partitions {
			if partition.Lag == api.UnknownOffset {
				return types.Int64Null(), types.Int64Null()
			}
			sum, most = sum+partition.Lag, max(most, partition.Lag)
		}
	}
	return types.Int64Value(sum), types.Int64Value(most)
}

func newProblemModel(mirror string, p api.Problem) problemModel {
	return problemModel{
		Kind:            p.Kind,
		Topic:           optionalString(p.Topic),
		Group:           optionalString(p.Group),
		Count:           p.Count,
		Detail:          p.Detail,
		Remedy:          api.SummarizeProblems(mirror, []api.Problem{p})[0].Remedy,
		BlocksReadiness: p.Kind.BlocksReadiness(),
		BlocksPromotion: p.Kind.BlocksPromotion(),
	}
}

func newTopicStatusModel(topic api.TopicStatus) topicStatusModel {
	lag, _ := lags(topic)
	return topicStatusModel{
		SourceTopic: cmp.Or(topic.SourceTopic, topic.Topic),
		State:       topic.State,
		Lag:         lag,
		Waiting:     optionalString(topic.Waiting),
		Stalled:     optionalString(topic.Stalled),
		Warnings:    append([]string{}, topic.Warnings...),
	}
}

func newPartitionModel(p api.PartitionStatus) partitionModel {
	return partitionModel{
		Topic:              p.Topic,
		Partition:          p.Partition,
		State:              p.State,
		SourceOffset:       optionalOffset(p.SourceOffset),
		SourceSeenAt:       optionalTime(p.SourceSeenAt),
		DestinationOffset:  optionalOffset(p.DestinationOffset),
		Lag:                optionalOffset(p.Lag),
		LastMirroredOffset: p.LastMirroredOffset,
		LostOffsets:        p.LostOffsets,
		RetryAttempt:       p.RetryAttempt,
		Cause:              optionalString(p.Cause),
		ErrorMessage:       optionalString(p.ErrorMessage),
		OffsetGap:          (*rangeModel)(p.OffsetGap),
		KeptTails: convertAll(p.KeptTails, func(tail api.KeptTail) keptTailModel {
			return keptTailModel{rangeModel(tail.OffsetRange), tail.OnSource, tail.Incident, optionalTime(tail.KeptAt)}
		}),
	}
}

func newTaskModel(task api.TaskStatus) taskModel {
	return taskModel{
		LastSuccess: optionalTime(task.LastSuccess),
		LastError:   optionalString(task.LastError),
		LastErrorAt: optionalTime(task.LastErrorAt),
		Skipped:     convertAll(task.Skipped, func(skip api.Skip) skipModel { return skipModel(skip) }),
	}
}

func optionalOffset(offset int64) types.Int64 {
	if offset == api.UnknownOffset {
		return types.Int64Null()
	}
	return types.Int64Value(offset)
}

func optionalTime(at time.Time) timetypes.RFC3339 {
	if at.IsZero() {
		return timetypes.NewRFC3339Null()
	}
	return timetypes.NewRFC3339TimeValue(at.UTC())
}
