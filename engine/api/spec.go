package api

import (
	"slices"
	"time"
)

// DesiredState is what a mirror or topic is asked to do.
type DesiredState string

// The desired states, in order. If a topic's and its mirror's differ, the later one applies.
const (
	Mirroring DesiredState = "mirroring"
	Paused    DesiredState = "paused"
	Promoted  DesiredState = "promoted"
	Stopped   DesiredState = "stopped"
)

// DesiredStates lists the desired states in their order.
func DesiredStates() []DesiredState { return []DesiredState{Mirroring, Paused, Promoted, Stopped} }

// Further returns the state that comes last in the order of [DesiredStates]. An unset one means mirroring.
func Further(states ...DesiredState) DesiredState {
	order := DesiredStates()
	furthest := 0
	for _, s := range states {
		furthest = max(furthest, slices.Index(order, s))
	}
	return order[furthest]
}

// FailedOver reports whether the state makes the destination's topic writable.
func (s DesiredState) FailedOver() bool { return s == Promoted || s == Stopped }

// Duration is a length of time in Go's notation, such as "90s". It keeps the
// spelling that it was given in.
type Duration string

// Value returns the length of a validated duration.
func (d Duration) Value() time.Duration {
	value, _ := time.ParseDuration(string(d))
	return value
}

// ConfigMode says whether topic configs are copied or only compared.
type ConfigMode string

// The config modes.
const (
	ConfigSync  ConfigMode = "sync"
	ConfigCheck ConfigMode = "check"
)

// TruncationPolicy says what follows when the source loses records that were already copied.
type TruncationPolicy string

// The truncation policies.
const (
	TruncationFail    TruncationPolicy = "fail"
	TruncationRebuild TruncationPolicy = "rebuild"
)

// Batching says whether batches may be merged.
type Batching string

// The batching modes.
const (
	// BatchingAuto merges batches while a partition is behind, where that is faster than passing them through.
	BatchingAuto     Batching = "auto"
	BatchingPreserve Batching = "preserve"
)

// MirrorSpec is the wanted form of a mirror. Unset fields take the values of [MirrorSpec.WithDefaults].
type MirrorSpec struct {
	Source                  Source           `json:"source"`
	Topics                  Filter           `json:"topics,omitzero"`
	Groups                  Groups           `json:"groups,omitzero"`
	Configs                 Configs          `json:"configs,omitzero"`
	ACLs                    ACLs             `json:"acls,omitzero"`
	RateLimitBytesPerSecond int64            `json:"rateLimitBytesPerSecond,omitempty"`
	RefreshInterval         Duration         `json:"refreshInterval,omitempty"`
	Batching                Batching         `json:"batching,omitempty"`
	OnSourceTruncation      TruncationPolicy `json:"onSourceTruncation,omitempty"`
	RebuildVersion          int64            `json:"rebuildVersion,omitempty"`
	ForceRebuild            []string         `json:"forceRebuild,omitempty" doc:"Topics to rebuild even while producers write to them. A name counts only in the change that adds it."`
	PromoteQuietPeriod      Duration         `json:"promoteQuietPeriod,omitempty"`
	DeletionProtection      bool             `json:"deletionProtection,omitempty"`
	State                   DesiredState     `json:"state,omitempty"`

	ConsistencyGroups      []ConsistencyGroup `json:"consistencyGroups,omitempty"`
	FailoverOffsetGap      Duration           `json:"failoverOffsetGap,omitempty" doc:"At a stop, skip the offsets that the source would use in this time, so that none is reused. The default is no gap."`
	WithholdExistingWrites bool               `json:"withholdExistingWrites,omitempty" doc:"Deny Write on the mirrored topics to those whom the destination's own ACLs allow it, until the failover. It needs ACL sync."`

	TopicPrefix      string `json:"topicPrefix,omitempty" doc:"Put before each topic's name on the destination. Patterns go by the source's names. No prefix can change."`
	GroupPrefix      string `json:"groupPrefix,omitempty" doc:"Put before each group's name on the destination."`
	StripTopicPrefix string `json:"stripTopicPrefix,omitempty" doc:"Copy only the topics that begin with this, and remove it, as a failback from a mirror with a prefix does."`
	StripGroupPrefix string `json:"stripGroupPrefix,omitempty" doc:"Sync only the groups that begin with this, and remove it."`
	DeleteOnDestroy  bool   `json:"deleteOnDestroy,omitempty" doc:"Delete the topics, groups and ACLs that the mirror created, when they leave it. It needs topicPrefix."`

	ReplicationFactor int16           `json:"replicationFactor,omitempty" doc:"The replicas with which copies are created or rebuilt. The default is the destination's."`
	ConfigOverrides   ConfigOverrides `json:"configOverrides,omitempty" doc:"Topic configs that the copies have in place of the source's."`
	SyncClientQuotas  bool            `json:"syncClientQuotas,omitempty" doc:"Copy the client quotas of the users who may use the mirrored topics."`
}

// Filter selects names by RE2 patterns that must match the whole name.
// Exclusion wins. A nil list takes its default; an empty one stays empty.
type Filter struct {
	Include []string `json:"include,omitzero"`
	Exclude []string `json:"exclude,omitzero"`
}

// Groups selects the consumer and share groups whose offsets follow.
type Groups struct {
	Filter
	Interval Duration `json:"interval,omitempty"`
}

// Configs says how topic configs follow. Exclude holds patterns of config names.
type Configs struct {
	Mode    ConfigMode `json:"mode,omitempty"`
	Exclude []string   `json:"exclude,omitzero"`
}

// ACLs says which of the source's ACLs follow. Without an Include rule, all do.
type ACLs struct {
	Enabled bool      `json:"enabled,omitempty"`
	Include []ACLRule `json:"include,omitzero"`
	Exclude []ACLRule `json:"exclude,omitzero"`
}

// ACLRule matches ACLs; an empty field matches all. ResourceName and Host are
// patterns, Principal is exact, and the rest are Kafka's enum names or "ANY".
type ACLRule struct {
	ResourceType   string `json:"resourceType,omitempty"`
	ResourceName   string `json:"resourceName,omitempty"`
	Operation      string `json:"operation,omitempty"`
	PermissionType string `json:"permissionType,omitempty"`
	Principal      string `json:"principal,omitempty"`
	Host           string `json:"host,omitempty"`
}

// StartFrom is where a topic's copy begins: [Earliest], [Latest] or an RFC 3339 time.
type StartFrom string

// The named starting points.
const (
	Earliest StartFrom = "earliest"
	Latest   StartFrom = "latest"
)

// TopicSpec is the wanted form of one topic of a mirror. An empty State follows the mirror.
type TopicSpec struct {
	StartFrom      StartFrom    `json:"startFrom,omitempty"`
	State          DesiredState `json:"state,omitempty"`
	RebuildVersion int64        `json:"rebuildVersion,omitempty"`
	// ForceRebuild rebuilds the topic even while producers write to it. It counts only in the change that sets it.
	ForceRebuild bool `json:"forceRebuild,omitempty"`
	// ReplicationFactor and ConfigOverrides take precedence over the mirror's; see [MirrorSpec.SettingsOf].
	ReplicationFactor int16 `json:"replicationFactor,omitempty"`
	// ConfigOverrides is a pointer so that specs stay comparable. Use [TopicSpec.Overrides] and [TopicSpec.WithOverrides].
	ConfigOverrides *ConfigOverrides `json:"configOverrides,omitempty"`
}

// Mirror is a stored mirror. Its spec never holds a secret.
type Mirror struct {
	Name            string     `json:"name"`
	Generation      int64      `json:"generation"`
	Spec            MirrorSpec `json:"spec"`
	SourceClusterID string     `json:"sourceClusterId"`
	// Latch is the failover in force, if any. A failover is sticky: it overrides Spec.State until a restart.
	Latch    DesiredState `json:"latch,omitempty"`
	Deleting bool         `json:"deleting,omitempty"`
}

// Topic is a stored topic of a mirror.
type Topic struct {
	Mirror string `json:"mirror"`
	// Name is the topic's name on the source. DestinationName is set if its copy has another.
	Name            string    `json:"name"`
	DestinationName string    `json:"destinationName,omitempty"`
	Generation      int64     `json:"generation"`
	Spec            TopicSpec `json:"spec"`
	// Declared is false for a topic that only the mirror's patterns selected.
	Declared bool `json:"declared"`
	// Latch is the topic's own failover, if any; see [Mirror.Latch].
	Latch    DesiredState `json:"latch,omitempty"`
	Deleting bool         `json:"deleting,omitempty"`
}
