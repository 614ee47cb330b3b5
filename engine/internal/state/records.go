package state

import (
	"slices"
	"strconv"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// The tables of specs and progress. A record's name within its home is empty unless stated.
var (
	// Mirrors is at MirrorHome(name).
	Mirrors = NewTable[Mirror]("mirror")
	// Topics is at TopicHome(name).
	Topics = NewTable[Topic]("topic")
	// Copies is at TopicHome(name).
	Copies = NewTable[Copy]("copy")
	// Partitions is at TopicHome(name), named by [PartitionName].
	Partitions = NewTable[Partition]("partition")
)

// PartitionName names a partition's record.
func PartitionName(partition int32) string { return strconv.Itoa(int(partition)) }

// Mirror is a mirror's spec and what was asked of it.
type Mirror struct {
	Name string `json:"name"`
	// ID tells the mirror from an earlier one of the same name.
	ID         string `json:"id"`
	Generation int64  `json:"generation"`
	// Spec has its defaults filled in and its secrets taken out.
	Spec api.MirrorSpec `json:"spec"`
	// Secrets holds the source's secrets, encrypted.
	Secrets         []byte `json:"secrets,omitempty"`
	SourceClusterID string `json:"sourceClusterId"`
	// Latch keeps a failover in force, whatever the spec says afterwards.
	Latch    api.DesiredState `json:"latch,omitempty"`
	Requests Requests         `json:"requests,omitzero"`
	// Reviewed is when an operator last let the mirror resume after the state topic had lost records.
	Reviewed time.Time `json:"reviewed,omitzero"`
	// SpecLost marks a record that was reconstructed from the mirror's claims; see [Mirror.Sourceless].
	SpecLost bool `json:"specLost,omitempty"`
	// Deleting stops every topic and releases it. The record goes once none is left.
	Deleting bool `json:"deleting,omitempty"`
	// Promotions holds those that are under way or have just ended, the most recently written first. They change under the same generation.
	Promotions []Promotion `json:"promotions,omitempty"`
}

// Topic assigns a topic to a mirror, and is called the mirror's claim on it. It is removed when the topic is released.
type Topic struct {
	// Name is the topic's name on the destination. SourceName is set if the source has another.
	Name       string        `json:"name"`
	SourceName string        `json:"sourceName,omitempty"`
	Mirror     string        `json:"mirror"`
	MirrorID   string        `json:"mirrorId"`
	Generation int64         `json:"generation"`
	Spec       api.TopicSpec `json:"spec"`
	// Declared is false when only the mirror's patterns select the topic.
	Declared bool             `json:"declared,omitempty"`
	Latch    api.DesiredState `json:"latch,omitempty"`
	Requests Requests         `json:"requests,omitzero"`
	// Reviewed is [Mirror.Reviewed] for this topic alone.
	Reviewed time.Time `json:"reviewed,omitzero"`
	// Deleting stops the topic and releases it.
	Deleting bool `json:"deleting,omitempty"`
	// Discard is set with Deleting if the topic is to be deleted too; see [View.Discards].
	Discard bool `json:"discard,omitempty"`
	// Forgotten is set with Deleting by the forget command; see [Copy.Forgotten].
	Forgotten bool `json:"forgotten,omitempty"`
}

// Requests are one-off operations that an operator has asked for.
type Requests struct {
	Recover Request `json:"recover,omitzero"`
	Rebuild Request `json:"rebuild,omitzero"`
	// CatchUpUntil lets paused topics copy while a promotion waits for them.
	CatchUpUntil time.Time `json:"catchUpUntil,omitzero"`
	// Acknowledge is only in a topic's claim, until its runner has carried it out.
	Acknowledge []Acknowledgement `json:"acknowledge,omitempty"`
}

// Acknowledgement is a problem of a topic that an operator has accepted, with its count at that time.
type Acknowledgement struct {
	Kind  api.ProblemKind `json:"kind"`
	Count int64           `json:"count"`
}

// Request is identified by the generation of the record that it was stored with.
type Request struct {
	Generation int64 `json:"generation"`
	// Topics lists the topics that a mirror's request covers. A topic's own request has none.
	Topics []string `json:"topics,omitempty"`
	// Forced lists the topics to rebuild even while they take writes.
	Forced []string `json:"forced,omitempty"`
}

// Covers reports whether a mirror's request is for the topic and later than the generation.
func (r Request) Covers(topic string, after int64) bool {
	return r.Generation > after && slices.Contains(r.Topics, topic)
}

// Copy records the engine's progress on a destination topic. Like the topic's partition records, it outlives the claim,
// so that a later mirror can use it as evidence.
type Copy struct {
	// MirrorID is the mirror that claimed the topic last.
	MirrorID string `json:"mirrorId"`
	// Seen is the latest version of a mirror that an owner of the topic has acted on.
	Seen               MirrorVersion `json:"seen,omitzero"`
	SourceClusterID    string        `json:"sourceClusterId"`
	SourceTopicID      string        `json:"sourceTopicId,omitempty"`
	DestinationTopicID string        `json:"destinationTopicId,omitempty"`
	// SourceTopic is the claim's [Topic.SourceName].
	SourceTopic string `json:"sourceTopic,omitempty"`
	// Created is set once a broker has told a mirror with a topic prefix that it has created the topic.
	Created Creation `json:"created,omitzero"`
	// Discarded is set once that mirror has deleted the topic, and asks ACL sync to delete its ACLs.
	Discarded bool `json:"discarded,omitempty"`
	// Origins lists the clusters that the records came through, the source last.
	Origins    []string `json:"origins,omitempty"`
	Partitions int32    `json:"partitions"`
	// Relayed is set if a mirror has copied into the source's topic, which may then hold repeats.
	Relayed bool `json:"relayed,omitempty"`
	// Established is set once the topic was created or adopted.
	Established bool `json:"established,omitempty"`
	// Writable is set by a stop once the engine can append nothing more, and asks ACL sync to create the withheld Write
	// ACLs. A restart clears it, which asks for them to be deleted.
	Writable bool `json:"writable,omitempty"`
	// Stopped is set when the stop is complete.
	Stopped bool         `json:"stopped,omitempty"`
	Hold    Hold         `json:"hold,omitempty"`
	Configs ConfigLedger `json:"configs,omitzero"`
	Rebuild *Rebuild     `json:"rebuild,omitempty"`
	Handled Handled      `json:"handled,omitzero"`
	// Refusal is why the last rebuild was abandoned.
	Refusal *Refusal `json:"refusal,omitempty"`
	// Retention is kept current at each refresh.
	Retention Retention `json:"retention,omitzero"`
	// AcknowledgedKeyless counts the records without a key whose absence someone has accepted.
	AcknowledgedKeyless int64 `json:"acknowledgedKeyless,omitempty"`
	// GroupsSyncedAt is when the source had the group offsets that the last stop left, or zero if that is unknown.
	GroupsSyncedAt time.Time `json:"groupsSyncedAt,omitzero"`
	// Outcome is set from the stop of a topic in a consistency group until a restart.
	Outcome *Outcome `json:"outcome,omitempty"`
	// CutsAcknowledged and LeftOutAcknowledged are set once someone has accepted how the last stop ended the transactions.
	CutsAcknowledged    bool `json:"cutsAcknowledged,omitempty"`
	LeftOutAcknowledged bool `json:"leftOutAcknowledged,omitempty"`
	// SealsAcknowledged is set once someone has accepted the last stop's seals.
	SealsAcknowledged bool `json:"sealsAcknowledged,omitempty"`
	// DivergenceAcknowledged is set once someone has accepted each [Stop.Divergence] of the last stop.
	DivergenceAcknowledged bool `json:"divergenceAcknowledged,omitempty"`
	// Abandoned names the latest rebuilds that ended without deleting the topic. What they saved may have been mirrored since.
	Abandoned []string `json:"abandoned,omitempty"`
	// GapsAcknowledged is set once someone has accepted the last stop's incomplete gaps.
	GapsAcknowledged bool `json:"gapsAcknowledged,omitempty"`
	// MissedTombstones is set when a compacted topic fell behind by more than delete.retention.ms.
	MissedTombstones bool `json:"missedTombstones,omitempty"`
	// TombstonesUnchecked makes that a suspicion, until the keys of both logs have been compared.
	TombstonesUnchecked bool `json:"tombstonesUnchecked,omitempty"`
	// AcknowledgedLoss is how many of the partitions' lost offsets someone has accepted.
	AcknowledgedLoss int64 `json:"acknowledgedLoss,omitempty"`
	// CaughtUpAt is a time before which no tombstone that the copy still needs was written. It is zero while unknown.
	CaughtUpAt time.Time `json:"caughtUpAt,omitzero"`
	// Late is kept current at each refresh, and at a stop.
	Late LateCopy `json:"late,omitzero"`
	// Restarted is set from a restart until [GroupLedger.Reset] is set for the groups that it resets.
	Restarted bool `json:"restarted,omitempty"`
	// LocalGroups lists, in order, the groups that read the topic on the destination only,
	// while it was mirrored. Nil means that they are not known.
	LocalGroups []string `json:"localGroups,omitzero"`
	// Forgotten keeps every mirror's patterns from selecting the topic, until it is started by name.
	Forgotten bool `json:"forgotten,omitempty"`
	// OldSource is what the source has done since a promotion.
	OldSource *OldSource `json:"oldSource,omitempty"`
}

// OldSource is a promoted topic on its source, once it has been written to.
type OldSource struct {
	// Ends holds each partition's high watermark when it was last seen, and Written the offsets that are new since the promotion.
	Ends    []int64 `json:"ends,omitempty"`
	Written []int64 `json:"written,omitempty"`
	// FailedBack is set once a reverse mirror has started to copy the topic. The source is then no longer read.
	FailedBack bool `json:"failedBack,omitempty"`
}

// Incomplete reports a difference from the source that fails no partition, and that a rebuild removes.
func (c Copy) Incomplete() bool { return c.MissedTombstones || len(c.Retention.Dropped) > 0 }

// DropRebuild ends a rebuild that has not deleted the topic.
func (c *Copy) DropRebuild() {
	const remembered = 100
	if c.Rebuild != nil && !c.Rebuild.Recreated && c.Rebuild.Incident != "" {
		c.Abandoned = append(slices.Clone(c.Abandoned[max(len(c.Abandoned)+1-remembered, 0):]), c.Rebuild.Incident)
	}
	c.Rebuild = nil
}

// Filling reports that the topic has the config overrides for filler.
func (c Copy) Filling() bool { return c.Hold == HoldFilling }

// MirrorVersion is one generation of one mirror.
type MirrorVersion struct {
	ID         string `json:"id"`
	Generation int64  `json:"generation"`
}

// Hold names a set of config overrides that the engine keeps on a destination topic.
type Hold string

// The sets of overrides. Those after HoldMirroring include its overrides.
const (
	// HoldNone leaves the topic its own configs.
	HoldNone Hold = ""
	// HoldMirroring makes the broker store batches as they are.
	HoldMirroring Hold = "mirroring"
	// HoldFilling lets the topic take keyless records and DeleteRecords, and expire nothing.
	HoldFilling Hold = "filling"
	// HoldRolling makes the next append close a partition's active segment, which the log cleaner skips.
	HoldRolling Hold = "rolling"
	// HoldCleaning makes the log cleaner take the topic however little of it is dirty.
	HoldCleaning Hold = "cleaning"
)

// Handled holds the generations of the last requests that were carried out.
type Handled struct {
	MirrorRecover int64 `json:"mirrorRecover,omitempty"`
	MirrorRebuild int64 `json:"mirrorRebuild,omitempty"`
	TopicRecover  int64 `json:"topicRecover,omitempty"`
	TopicRebuild  int64 `json:"topicRebuild,omitempty"`
}

// Rebuild is a rebuild in progress.
type Rebuild struct {
	// Truncation marks a rebuild that on_source_truncation asked for.
	Truncation bool `json:"truncation,omitempty"`
	// Incident names the request for it, in the records that it saves.
	Incident string `json:"incident,omitempty"`
	// Starts holds where each partition's first copy began, if there was one.
	Starts []int64 `json:"starts,omitempty"`
	// Old is set once the destination's own records are in the side topic.
	Old *OldTopic `json:"old,omitempty"`
	// Recreated is set once the old topic is gone.
	Recreated bool `json:"recreated,omitempty"`
	// Since is when the rebuild began. It exposes a stale rebuild that was restored with an older copy of the shard.
	Since time.Time `json:"since,omitzero"`
	// Watched holds the log ends when the rebuild began, so that the next owner notices a write during a handover.
	Watched map[int32]int64 `json:"watched,omitempty"`
	// Forced lets the rebuild continue while producers write to the topic.
	Forced bool `json:"forced,omitempty"`
	// Closed is set before the old topic is closed to producers.
	Closed *Closure `json:"closed,omitempty"`
}

// Closure has what is needed to reopen a topic that was closed to producers.
type Closure struct {
	// Limit is the topic's own max.message.bytes; nil is none.
	Limit *string `json:"limit,omitempty"`
	// InForce is set once the brokers refuse producers. A policy or a missing ACL may keep them from it.
	InForce bool `json:"inForce,omitempty"`
}

// ClosedLimit is the max.message.bytes of a closed topic, which refuses all but the tiniest batch. A transaction marker
// has 78 bytes, and must pass: a coordinator whose marker is refused as too large never ends the transaction.
const ClosedLimit = "80"

// GivesWay reports that a producer on the old topic would still end the rebuild.
func (r Rebuild) GivesWay() bool { return !r.Forced && (r.Closed == nil || !r.Closed.InForce) }

// Refusal is why a rebuild was abandoned, under these generations of the claim and the mirror.
type Refusal struct {
	Reason           string    `json:"reason"`
	At               time.Time `json:"at"`
	Generation       int64     `json:"generation"`
	MirrorGeneration int64     `json:"mirrorGeneration"`
}

// OldTopic is what a rebuild keeps of the topic that it deletes: enough to
// create the next one with the source gone.
type OldTopic struct {
	ID string `json:"id"`
	// SavedTo holds, by partition, the offset up to which its own records were saved.
	SavedTo []int64 `json:"savedTo"`
	// Agreed holds, by partition, the offset up to which it equalled the source.
	Agreed []int64 `json:"agreed"`
	// Partitions is the number that the next topic gets.
	Partitions        int32         `json:"partitions"`
	ReplicationFactor int16         `json:"replicationFactor"`
	Configs           []TopicConfig `json:"configs,omitempty"`
	// Groups holds the commits, which Kafka deletes with the topic.
	Groups []GroupOffset `json:"groups,omitempty"`
}

// TopicConfig is one override of a topic.
type TopicConfig struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// GroupOffset is a group's commit on one partition.
type GroupOffset struct {
	Group     string `json:"group"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Partition is what must be known of a partition after a crash. Its position
// is not here: the destination's log end is the only checkpoint.
type Partition struct {
	Partition int32              `json:"partition"`
	State     api.PartitionState `json:"state"`
	// Failure is set from a permanent failure until an operator asks for a recovery.
	Failure  *Failure `json:"failure,omitempty"`
	Producer Producer `json:"producer,omitzero"`
	// Start is where the copy begins. What lies below it is filler, to be trimmed.
	Start int64 `json:"start,omitempty"`
	// Adopted is the log end up to which the destination was proven to equal
	// the source. Only what lies above must be the engine's own.
	Adopted int64 `json:"adopted,omitempty"`
	// Filler is set while the holes of a compacted log may hold filler from release 0.1.0, which had no repeats.
	Filler  *api.OffsetRange `json:"filler,omitempty"`
	Repeats Repeats          `json:"repeats,omitzero"`
	// Unread is set in a topic that the mirror has created, until the partition is MIRRORING for the first time.
	Unread bool `json:"unread,omitempty"`
	// Epoch is the source's leader epoch of the batches being appended, and PreviousEpoch the one before.
	Epoch         *SourceEpoch `json:"epoch,omitempty"`
	PreviousEpoch *SourceEpoch `json:"previousEpoch,omitempty"`
	// Padded is set before the first padding is written.
	Padded  bool    `json:"padded,omitempty"`
	Keyless Keyless `json:"keyless,omitzero"`
	// Transactional is set before the first record of a transaction is written. WholeAt is a log end that lay between transactions.
	Transactional bool  `json:"transactional,omitempty"`
	WholeAt       int64 `json:"wholeAt,omitempty"`
	// Thinnings is [point.History.Thinnings]. Holes count only while the topic is in a consistency group.
	Thinnings int64 `json:"thinnings,omitempty"`
	// LeftOut is the first offset at which a stop pads over a committed record. It is stored before that padding.
	LeftOut *int64 `json:"leftOut,omitempty"`
	// IdleUnder says that no write is in flight, as long as it equals the shard's [Owner.Succession].
	IdleUnder string `json:"idleUnder,omitempty"`
	// WriteBeyondEnd is set before a batch is written while an earlier write may be in flight for an offset beyond the log end.
	WriteBeyondEnd bool `json:"writeBeyondEnd,omitempty"`
	// Unsealed is the log end before a stop's first seal. Markers above it are seals, not padding for source offsets.
	Unsealed *int64 `json:"unsealed,omitempty"`
	// Pace is stored at each refresh while the mirror has an offset gap, for a stop by an engine that never saw the source.
	Pace SourcePace `json:"pace,omitzero"`
	// Kept lists the tails of earlier failovers, until both clusters have deleted their offsets.
	Kept []api.KeptTail `json:"kept,omitempty"`
	// Stop is set from a stop until a restart.
	Stop        *Stop             `json:"stop,omitempty"`
	Lost        []api.OffsetRange `json:"lost,omitempty"`
	LostOffsets int64             `json:"lostOffsets,omitempty"`
}

// WrittenSinceStop reports that the destination's log, which ends at logEnd now, has grown since the partition stopped.
// An offset gap whose end is not stored yet does not count.
func (p Partition) WrittenSinceStop(logEnd int64) bool {
	if p.Stop != nil && p.Stop.Gap != nil && !p.Stop.Gap.Ended {
		return logEnd > p.Stop.Gap.To
	}
	return p.Stop != nil && logEnd > p.Stop.LogEnd
}

// Keyless counts the records without a key that a compacted topic could not take, and spans their offsets.
type Keyless struct {
	api.OffsetRange
	Count int64 `json:"count"`
}

// Producer is the idempotent producer's ID and epoch, which every owner of a partition uses.
type Producer struct {
	ID int64 `json:"id"`
	// Assigned distinguishes an ID of 0 from no ID.
	Assigned bool `json:"assigned"`
	// Epoch is the highest producer and coordinator epoch that may have been sent.
	Epoch int16 `json:"epoch,omitempty"`
}

// SourceEpoch is a leader epoch of the source, and the first offset that was copied from it.
type SourceEpoch struct {
	Epoch int32 `json:"epoch"`
	From  int64 `json:"from"`
}

// Stop is where a partition stopped.
type Stop struct {
	// LastMirrored is the end of what equals the source.
	LastMirrored int64 `json:"lastMirrored"`
	// LogEnd is the destination's log end with any seal and gap. A higher one shows that the topic took writes.
	LogEnd int64 `json:"logEnd"`
	// SourceOffset is the source's high watermark when it was last seen, or -1.
	SourceOffset int64 `json:"sourceOffset"`
	// SourceSeenAt is when that was, and RecoveryPointAt is [api.PartitionStatus.RecoveryPointAt]. Each is zero if unknown.
	SourceSeenAt    time.Time `json:"sourceSeenAt,omitzero"`
	RecoveryPointAt time.Time `json:"recoveryPointAt,omitzero"`
	// Incomparable is set if the partition stopped with such a failure; see [Failure.Incomparable].
	Incomparable bool `json:"incomparable,omitempty"`
	// Cut is set if the log may end in a part of a transaction.
	Cut bool `json:"cut,omitempty"`
	// Divergence describes a foreign write or a misplaced batch that the stop was the first to find.
	Divergence string `json:"divergence,omitempty"`
	// Point is the serial of the consistency group's point at which the log ends, or 0.
	Point int64 `json:"point,omitempty"`
	Gap   *Gap  `json:"gap,omitempty"`
}

// Failure is why a partition stopped copying.
type Failure struct {
	Cause api.Cause `json:"cause"`
	// Message states the facts. Release 0.1.0 stored the remedy after them, so read it through [Failure.Detail].
	Message string             `json:"message"`
	Before  api.PartitionState `json:"before,omitempty"`
	// Offset is the first that may differ between the clusters, or -1 if that is unknown.
	Offset int64 `json:"offset"`
}

// Detail returns the facts of the failure, without a remedy.
func (f *Failure) Detail() string { return api.TrimLegacyAdvice(f.Message) }

// Error returns the detail followed by the remedy.
func (f *Failure) Error() string { return f.Cause.Message(f.Detail()) }
