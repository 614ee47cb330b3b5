package api

import (
	"fmt"
	"time"
)

// PartitionState is what a partition is doing, under KIP-1279's names.
type PartitionState string

// The partition states.
const (
	StateUnknown      PartitionState = "UNKNOWN"
	StateLogAlignment PartitionState = "LOG_ALIGNMENT"
	StateEpochFencing PartitionState = "EPOCH_FENCING"
	StateULERecovery  PartitionState = "ULE_RECOVERY"
	StateMirroring    PartitionState = "MIRRORING"
	StatePausing      PartitionState = "PAUSING"
	StatePaused       PartitionState = "PAUSED"
	StateStopping     PartitionState = "STOPPING"
	StateStopped      PartitionState = "STOPPED"
	StateFailed       PartitionState = "FAILED"
)

// UnknownOffset stands for an offset or a lag that has not been read.
const UnknownOffset int64 = -1

// MirrorStatus is the observed state of a mirror, gathered from every engine.
type MirrorStatus struct {
	Mirror          string `json:"mirror"`
	Generation      int64  `json:"generation"`
	SourceClusterID string `json:"sourceClusterId"`
	// State is the desired state in force: that of the mirror's spec, unless a failover overrides it.
	State DesiredState `json:"state"`
	// Settled is true once every listed topic has carried out the current generations.
	Settled        bool          `json:"settled"`
	WriteProtected bool          `json:"writeProtected"`
	FailoverReady  bool          `json:"failoverReady"`
	Topics         []TopicStatus `json:"topics"`
	Tasks          []TaskStatus  `json:"tasks"`

	// Failover says whether a stop would work now, and what it would lose. FailoverReady instead says that the copy is in good order.
	Failover FailoverStatus `json:"failover,omitzero"`

	// WriteProtectionUnknown is set where Kafka's ACLs do not decide who may write, or cannot be read. WriteProtected is then false.
	WriteProtectionUnknown bool `json:"writeProtectionUnknown,omitempty"`

	WriteProtectedReason string `json:"writeProtectedReason,omitempty"`
	FailoverReadyReason  string `json:"failoverReadyReason,omitempty"`
	// Problems lists what is wrong beside the partitions that have failed, the most severe first.
	Problems []Problem `json:"problems,omitempty"`
	// Promotions lists those that are under way for any of the listed topics.
	Promotions []Promotion `json:"promotions,omitempty"`
	// ConsistencyGroups lists those that have any of the listed topics, in the order of the spec.
	ConsistencyGroups []ConsistencyStatus `json:"consistencyGroups,omitempty"`
}

// TopicStatus is the observed state of one topic.
type TopicStatus struct {
	// Topic is the name on the destination. SourceTopic is set if the source has another.
	Topic       string `json:"topic"`
	SourceTopic string `json:"sourceTopic,omitempty"`
	// State is the desired state in force, from the specs and the failovers of both the topic and its mirror.
	State DesiredState `json:"state"`
	// The generations that the topic has carried out. A pause or stop counts
	// once it is complete, a start once the topic exists with its configs and
	// is being copied; catching up is never waited for.
	ObservedGeneration       int64 `json:"observedGeneration"`
	ObservedMirrorGeneration int64 `json:"observedMirrorGeneration"`
	// Stalled says why the observed generations did not have their effect, when
	// retrying will not help.
	Stalled string `json:"stalled,omitempty"`
	// Waiting says what the next generation waits for.
	Waiting    string            `json:"waiting,omitempty"`
	Warnings   []string          `json:"warnings,omitempty"`
	Partitions []PartitionStatus `json:"partitions"`
	// Consistency is set once a topic of a consistency group has failed over.
	Consistency *ConsistencyOutcome `json:"consistency,omitempty"`
}

// PartitionStatus is one row of describe. Its first fields are KIP-1279's.
type PartitionStatus struct {
	Mirror    string `json:"mirror"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// SourceOffset is the source's high watermark when it was last seen.
	SourceOffset      int64          `json:"sourceOffset"`
	DestinationOffset int64          `json:"destinationOffset"`
	Lag               int64          `json:"lag"`
	State             PartitionState `json:"state"`
	// RetryAttempt counts failures in a row; it is -1 for a failure that is not retried.
	RetryAttempt int `json:"retryAttempt"`
	// ErrorMessage is ErrorDetail followed by Remedy, or ErrorDetail alone while the engine retries.
	ErrorMessage string `json:"errorMessage"`

	Cause Cause `json:"cause,omitempty"`
	// ErrorDetail states the facts of the failure, and Remedy says what to do about it.
	ErrorDetail string `json:"errorDetail,omitempty"`
	Remedy      string `json:"remedy,omitempty"`
	// ErrorOffset is the first offset at which the two logs may differ, if the failure has one.
	ErrorOffset *int64 `json:"errorOffset,omitempty"`
	// PreviousState is the state that a FAILED partition failed in.
	PreviousState PartitionState `json:"previousState,omitempty"`
	SourceSeenAt  time.Time      `json:"sourceSeenAt,omitzero"`
	// RecoveryPointAt is the latest time at which the source is known to have had nothing that the copy lacks. It is absent while unknown.
	RecoveryPointAt time.Time `json:"recoveryPointAt,omitzero"`
	// LagSeconds is how long the oldest offset that is not copied has waited. While the source is not heard, it is at
	// least the time since it last was. It is absent while unknown, once stopped, and when the logs have diverged.
	LagSeconds *float64 `json:"lagSeconds,omitempty"`
	// LagGrowth is set while the partition is being copied and its lag keeps growing all the same.
	LagGrowth *LagGrowth `json:"lagGrowth,omitempty"`
	// OpenTransactionOffset is where the source's oldest open transaction begins. Records from there on wait.
	OpenTransactionOffset *int64 `json:"openTransactionOffset,omitempty"`
	// LastMirroredOffset is the end of what was copied, once the partition has stopped.
	LastMirroredOffset *int64 `json:"lastMirroredOffset,omitempty"`
	// SourcePeakRate is the most offsets a second that the source has lately grown by, over ten seconds.
	SourcePeakRate float64 `json:"sourcePeakRate,omitempty"`
	// OffsetGap spans the offsets that a stop has skipped, so that none of the source's is reused.
	OffsetGap *OffsetRange `json:"offsetGap,omitempty"`
	// KeptTails lists where one cluster has records from before a failover, and the other that failover's offset gap.
	KeptTails []KeptTail `json:"keptTails,omitempty"`
	// Lost holds the latest ranges that the source expired before they were copied; LostOffsets counts all.
	Lost        []OffsetRange `json:"lost,omitempty"`
	LostOffsets int64         `json:"lostOffsets,omitempty"`
	Alignment   *Alignment    `json:"alignment,omitempty"`
	// Repeats spans the offsets at which a compacted topic may hold repeats that its log cleaner has yet to remove.
	Repeats *OffsetRange `json:"repeats,omitempty"`
	// Merging is set while batches are merged, because passing them through cannot keep up.
	Merging bool     `json:"merging,omitempty"`
	Copied  Counters `json:"copied"`
}

// AwaitsCleaner reports a partition that is copied as usual, and is LOG_ALIGNMENT only until its repeats are gone.
func (p PartitionStatus) AwaitsCleaner() bool {
	return p.State == StateLogAlignment && p.Alignment != nil && p.Alignment.Step == AlignmentCleaning
}

// PartitionLabel names a partition in a message as Kafka does, such as "orders-0".
func PartitionLabel(topic string, partition int32) string {
	return fmt.Sprintf("%s-%d", topic, partition)
}

// OffsetRange is the offsets from From up to, but without, To.
type OffsetRange struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// Contains reports whether the offset lies in the range.
func (r OffsetRange) Contains(offset int64) bool { return r.From <= offset && offset < r.To }

// KeptTail is the records that an old primary took and never mirrored, which a failback has left in place. The other
// cluster has only padding at those offsets.
type KeptTail struct {
	OffsetRange
	// OnSource is set if the source has the records, and not the destination.
	OnSource bool `json:"onSource,omitempty"`
	// Incident names the failback that found them, at KeptAt.
	Incident string    `json:"incident"`
	KeptAt   time.Time `json:"keptAt"`
}

// Describe says which cluster has the records.
func (k KeptTail) Describe() string {
	side := SideDestination
	if k.OnSource {
		side = SideSource
	}
	return fmt.Sprintf("only the %s has the records at offsets %d to %d, which a failover left behind (incident %s)", side, k.From, k.To-1, k.Incident)
}

// The steps of an [Alignment].
const (
	AlignmentFilling = "filling"
	// AlignmentCleaning waits for the log cleaner to remove repeats. The copy goes on meanwhile, and can be failed over.
	AlignmentCleaning = "cleaning"
)

// Alignment is the progress of a partition through large gaps.
type Alignment struct {
	// Step is "filling" or "cleaning".
	Step  string `json:"step"`
	Done  int64  `json:"done"`
	Total int64  `json:"total"`
	// SecondsLeft is an estimate from the speed so far, or -1 without one.
	SecondsLeft int64 `json:"secondsLeft"`
}

// Counters total a partition's appends since its engine began to run it.
type Counters struct {
	Records          int64 `json:"records"`
	Bytes            int64 `json:"bytes"`
	Batches          int64 `json:"batches"`
	ReencodedBatches int64 `json:"reencodedBatches"`
	Padding          int64 `json:"padding"`
	Filler           int64 `json:"filler"`
}

// Task names one of a mirror's sync tasks.
type Task string

// The sync tasks.
const (
	TaskTopics      Task = "topics"
	TaskConfigs     Task = "configs"
	TaskGroups      Task = "groups"
	TaskShareGroups Task = "share_groups"
	TaskACLs        Task = "acls"
	TaskQuotas      Task = "quotas"
)

// TaskStatus is the record of one sync task. LastError is empty when the latest round succeeded.
type TaskStatus struct {
	Task Task `json:"task"`
	// ObservedGeneration is the mirror's generation that the latest finished round used.
	ObservedGeneration int64     `json:"observedGeneration"`
	LastSuccess        time.Time `json:"lastSuccess,omitzero"`
	LastErrorAt        time.Time `json:"lastErrorAt,omitzero"`
	LastError          string    `json:"lastError,omitempty"`
	Errors             int64     `json:"errors"`
	// SourceFailed is set if LastError came from the source.
	SourceFailed bool `json:"sourceFailed,omitempty"`
	// LastDurationMillis is how long the latest round took.
	LastDurationMillis int64  `json:"lastDurationMillis"`
	Skipped            []Skip `json:"skipped,omitempty"`
}

// Skip names something that a task left alone, and why.
type Skip struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// FetcherStatus totals one engine's fetches of a mirror from one source broker, since it connected.
type FetcherStatus struct {
	Broker int32 `json:"broker"`
	// Partitions counts those that are being fetched now.
	Partitions int   `json:"partitions"`
	Requests   int64 `json:"requests"`
	Bytes      int64 `json:"bytes"`
}

// EngineReport is one engine's share of a mirror's status.
type EngineReport struct {
	Topics   []TopicStatus   `json:"topics"`
	Tasks    []TaskStatus    `json:"tasks"`
	Fetchers []FetcherStatus `json:"fetchers,omitempty"`
	Problems []Problem       `json:"problems,omitempty"`
	// SourceSilence names the source's brokers that owe the engine a reply, and send nothing.
	SourceSilence string `json:"sourceSilence,omitempty"`
	// NotReady says why the engine does not serve, as while it starts. Otherwise Unwritable says why it cannot write its state.
	NotReady   string `json:"notReady,omitempty"`
	Unwritable string `json:"unwritable,omitempty"`
	// ConsistencyGroups comes from the engine that owns the mirror's shard, and covers those that have not failed over.
	ConsistencyGroups []ConsistencyStatus `json:"consistencyGroups,omitempty"`
}
