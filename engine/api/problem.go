package api

import (
	"cmp"
	"maps"
	"slices"
)

// Problem is something that is wrong with a mirror although no partition has
// failed for it. Readiness, doctor, describe, the status page, the metrics and
// the plans of a failover all read the same list.
type Problem struct {
	Kind ProblemKind `json:"kind"`
	// Topic and Group are set where the problem concerns one.
	Topic string `json:"topic,omitempty"`
	Group string `json:"group,omitempty"`
	// Count measures the problem in the unit that its kind names.
	Count int64 `json:"count"`
	// Detail states the facts in one sentence without a full stop. It holds no advice; see [ProblemKind.Remedy].
	Detail string `json:"detail"`
}

// ProblemKind classifies a [Problem].
type ProblemKind string

// The kinds of problem.
const (
	// ProblemStateLost counts the partitions of the state topic, or the topics, whose records are missing.
	ProblemStateLost ProblemKind = "state_lost"
	// ProblemRecordsDropped counts the offsets that the source still holds and the destination has deleted.
	ProblemRecordsDropped ProblemKind = "records_dropped"
	// ProblemMissedTombstones is a compacted topic that may keep keys which the source has deleted. Its count is 1.
	ProblemMissedTombstones ProblemKind = "missed_tombstones"
	// ProblemTombstonesUnchecked is a compacted topic that has yet to be searched for such keys. Its count is 1.
	ProblemTombstonesUnchecked ProblemKind = "tombstones_unchecked"
	// ProblemTopicNotCovered is a source topic that the patterns match and the mirror does not copy. Its count is 1.
	ProblemTopicNotCovered ProblemKind = "topic_not_covered"
	// ProblemGroupNotCovered is a source group that the patterns match and the mirror does not sync. Its count is 1.
	ProblemGroupNotCovered ProblemKind = "group_not_covered"
	// ProblemGroupAhead counts the offsets that a group would skip after a failover.
	ProblemGroupAhead ProblemKind = "group_ahead"
	// ProblemUnderMinISR counts the destination's partitions that have too few in-sync replicas to take writes.
	ProblemUnderMinISR ProblemKind = "under_min_isr"
	// ProblemRecordsLost counts the offsets that the source expired before they were copied, and that nobody has acknowledged.
	ProblemRecordsLost ProblemKind = "records_lost"
	// ProblemSourceWritten counts the offsets that were written to the source after a promotion.
	ProblemSourceWritten ProblemKind = "source_written"
	// ProblemFewerReplicas counts the replicas that the copy has fewer than its source.
	ProblemFewerReplicas ProblemKind = "fewer_replicas"
	// ProblemConfigsNotRestored counts the configs that keep an override of the engine's, because the destination refuses the topic's own value.
	ProblemConfigsNotRestored ProblemKind = "configs_not_restored"
	// ProblemSettingsNotApplied counts the config overrides that a copy lacks, or the replicas by which it differs from its replication factor.
	ProblemSettingsNotApplied ProblemKind = "settings_not_applied"
	// ProblemNotTiered is a topic with tiered storage on the source, and none on the destination. Its count is 1.
	ProblemNotTiered ProblemKind = "not_tiered"
	// ProblemUserMissing is a SCRAM user of the mirrored topics who cannot log in on the destination. Its count is 1.
	ProblemUserMissing ProblemKind = "user_missing"
	// ProblemThrottled counts the milliseconds for which a quota last throttled the engine.
	ProblemThrottled ProblemKind = "throttled"
	// ProblemLagGrowing counts the partitions that are being copied and fall further and further behind.
	ProblemLagGrowing ProblemKind = "lag_growing"
	// ProblemKeylessRecords counts the records without a key that a compacted destination topic could not take.
	ProblemKeylessRecords ProblemKind = "keyless_records"
	// ProblemRetentionRaised counts the bytes by which a stop raised retention.bytes, so that padding evicts no record.
	ProblemRetentionRaised ProblemKind = "retention_raised"
	// ProblemSealed counts the partitions in which a stop wrote a marker after the last record.
	ProblemSealed ProblemKind = "sealed"
	// ProblemGapIncomplete counts the partitions in which a stop did not leave the whole offset gap.
	ProblemGapIncomplete ProblemKind = "gap_incomplete"
	// ProblemTransactionCut counts the partitions whose stop may have left a part of a transaction.
	ProblemTransactionCut ProblemKind = "transaction_cut"
	// ProblemRecordsLeftOut counts the partitions in which a stop padded over committed records, to finish other transactions.
	ProblemRecordsLeftOut ProblemKind = "records_left_out"
	// ProblemDivergedAtStop counts the partitions in which a stop was the first to find a foreign write or a misplaced batch.
	ProblemDivergedAtStop ProblemKind = "diverged_at_stop"
	// ProblemRepeatsRemain counts the partitions of a compacted topic that may hold repeats.
	ProblemRepeatsRemain ProblemKind = "repeats_remain"
	// ProblemCopiedLate counts the seconds of a topic's history in which Kafka's lookup by time can be wrong on the destination.
	ProblemCopiedLate ProblemKind = "copied_late"
)

// effect is what a problem means for a failover. Each includes the ones before it.
type effect int

const (
	warns effect = iota
	blocksReadiness
	blocksPromotion
)

var problemKinds = map[ProblemKind]struct {
	effect          effect
	summary, remedy string
}{
	ProblemStateLost: {
		blocksPromotion, "The engine's state is incomplete",
		"Resume copying with `kafka-mirror recover`, or by creating the mirror again if its record is missing; or stop it to fail over",
	},
	ProblemRecordsDropped: {
		blocksPromotion, "The destination has deleted records that the source keeps",
		"Raise the retention of the destination's topic and run `kafka-mirror recover --rebuild`, or accept the loss with `kafka-mirror acknowledge`",
	},
	ProblemMissedTombstones: {
		blocksPromotion, "Tombstones may have been missed",
		"Rebuild the topic: raise rebuild_version, or run `kafka-mirror recover --rebuild`",
	},
	ProblemTombstonesUnchecked: {
		blocksReadiness, "Copies have not been checked for missed tombstones",
		"Let the topic catch up: the engine then compares its keys with the source's",
	},
	ProblemTopicNotCovered: {
		blocksReadiness, "Matching topics are not mirrored",
		"Exclude the topic from the patterns, or remove what keeps this mirror from copying it",
	},
	ProblemGroupNotCovered: {
		blocksReadiness, "Matching groups are not synced",
		"Exclude the group from the patterns, or remove what keeps this mirror from committing for it",
	},
	ProblemGroupAhead: {
		blocksReadiness, "Groups are ahead of the source",
		"Stop the group's consumers on the destination and delete its offsets there, or they will skip records after a failover",
	},
	ProblemUnderMinISR: {
		blocksReadiness, "Partitions are under their minimum ISR",
		"Bring the destination's missing replicas back, or lower the topic's min.insync.replicas there",
	},
	ProblemRecordsLost: {
		warns, "Records were lost earlier",
		"Raise the source's retention or the mirror's speed, and accept the loss with `kafka-mirror acknowledge`",
	},
	ProblemSourceWritten: {
		warns, "The old cluster is still written to",
		"Move the remaining producers to the destination, and copy what they wrote to the old cluster yourself",
	},
	ProblemFewerReplicas: {
		warns, "Copies have fewer replicas than their source",
		"Reassign the topic's partitions on the destination, and set replication_factor for the topics to come",
	},
	ProblemConfigsNotRestored: {
		warns, "Topics did not get their configs back",
		"Set the configs on the destination as far as it allows and, once the topic has failed over, run `kafka-mirror acknowledge`",
	},
	ProblemSettingsNotApplied: {
		warns, "Copies lack the settings that were asked for",
		"Reassign the topic's partitions to change its replicas, and correct or remove a config override that the destination refuses",
	},
	ProblemNotTiered: {
		warns, "Copies of tiered topics are not tiered",
		"Set remote.storage.enable in config_overrides: to true if the destination has tiered storage, or to false if its disks can hold the whole log",
	},
	ProblemUserMissing: {
		warns, "SCRAM users are missing on the destination",
		"Kafka tells nobody a password, so create each user there yourself, with kafka-configs.sh or the tool that manages your users",
	},
	ProblemThrottled: {
		warns, "A quota throttles the mirror",
		"Raise the quota of the engine's user, or set a rate limit below it",
	},
	ProblemLagGrowing: {
		warns, "Lag keeps growing",
		"Relieve what the copy waits for before the source's retention overtakes it; the manual's page on troubleshooting says how",
	},
	ProblemKeylessRecords: {
		warns, "Records without a key were not copied",
		"If you need them, read them from the source before its log cleaner removes them",
	},
	ProblemRetentionRaised: {
		warns, "Size limits were raised for padding",
		"Set retention.bytes back once the mirrored records have expired or are no longer needed, and run `kafka-mirror acknowledge`",
	},
	ProblemTransactionCut: {
		warns, "A transaction may be incomplete",
		"Check the last records of these partitions before an application relies on them, and run `kafka-mirror acknowledge`",
	},
	ProblemRecordsLeftOut: {
		warns, "The stop left out records of unfinished transactions",
		"Applications need nothing. The logs differ from the source's from there on, so mirroring them again needs a rebuild",
	},
	ProblemDivergedAtStop: {
		warns, "The stop found records that the source does not have at those offsets",
		"Check the records from the last mirrored offset on before an application relies on them, and run `kafka-mirror acknowledge`",
	},
	ProblemRepeatsRemain: {
		warns, "Compacted topics hold repeats",
		"Consumers build the same table with them, and the log cleaner removes them in its normal course. Have a consumer that counts records skip those with the header kafka-mirror.filler",
	},
	ProblemSealed: {
		warns, "Partitions end in a marker",
		"Write one record to each of them before starting an application that reads up to the log end, such as Debezium with its schema history",
	},
	ProblemGapIncomplete: {
		warns, "Offsets may be reused",
		"Set consumers that keep their offsets outside Kafka back to the last mirrored offset at most, and run `kafka-mirror acknowledge`",
	},
	ProblemCopiedLate: {
		warns, "Lookups by time can be wrong",
		"Take the offsets for such a time from the offsets command, which `kafka-mirror offsets --help` explains, and end this warning with `kafka-mirror acknowledge`",
	},
}

// ProblemKinds lists the kinds, the most severe first.
func ProblemKinds() []ProblemKind {
	return slices.SortedFunc(maps.Keys(problemKinds), compareKinds)
}

func compareKinds(a, b ProblemKind) int {
	return cmp.Or(cmp.Compare(problemKinds[b].effect, problemKinds[a].effect), cmp.Compare(a, b))
}

// BlocksReadiness reports whether the problem makes a mirror not ready for a failover. No problem keeps it from being stopped.
func (k ProblemKind) BlocksReadiness() bool { return problemKinds[k].effect >= blocksReadiness }

// BlocksPromotion reports whether the problem makes a promotion fail, because the copy differs from its source.
func (k ProblemKind) BlocksPromotion() bool { return problemKinds[k].effect >= blocksPromotion }

// CanBeAcknowledged reports whether [CommandAcknowledge] ends a problem of the kind.
func (k ProblemKind) CanBeAcknowledged() bool {
	return slices.Contains([]ProblemKind{
		ProblemConfigsNotRestored, ProblemGapIncomplete, ProblemDivergedAtStop,
		ProblemRecordsLost, ProblemRecordsDropped, ProblemKeylessRecords, ProblemRetentionRaised, ProblemSealed, ProblemTransactionCut, ProblemRecordsLeftOut, ProblemCopiedLate,
	}, k)
}

// Summary is a headline for all problems of the kind. A kind of a later release gives its name.
func (k ProblemKind) Summary() string { return cmp.Or(problemKinds[k].summary, string(k)) }

// Remedy says what to do about a problem of the kind, in a sentence without a full stop.
func (k ProblemKind) Remedy() string { return problemKinds[k].remedy }

// SortProblems orders problems with the most severe first, and drops those that two engines both reported.
func SortProblems(problems []Problem) []Problem {
	slices.SortFunc(problems, func(a, b Problem) int {
		return cmp.Or(compareKinds(a.Kind, b.Kind), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Detail, b.Detail))
	})
	return slices.Compact(problems)
}
