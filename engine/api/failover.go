package api

import "time"

// Outlook says whether a stop would complete now.
type Outlook string

// The outlooks. An engine of release 0.1.0 gives none.
const (
	// OutlookWorks says that nothing is known to keep a stop from completing, whatever has become of the source.
	OutlookWorks Outlook = "works"
	// OutlookBlocked says that the destination refuses writes, for some of the topics or all.
	OutlookBlocked Outlook = "blocked"
	// OutlookUnknown says that an engine, or a task that a stop waits for, has not shown that it works.
	OutlookUnknown Outlook = "unknown"
	// OutlookUnderWay says that every topic was told to fail over, and that some are not writable yet.
	OutlookUnderWay Outlook = "under_way"
	// OutlookDone says that every topic has failed over.
	OutlookDone Outlook = "done"
	// OutlookNoTopics says that there is nothing to fail over.
	OutlookNoTopics Outlook = "no_topics"
)

// FailoverStatus says whether the listed topics can fail over now, and what that would lose or has lost. The status
// page, describe, doctor and the provider all show this one answer.
type FailoverStatus struct {
	Outlook Outlook `json:"outlook"`
	// Reason says why the outlook is blocked or unknown, or what holds up a failover that is under way. It has no full stop.
	Reason string `json:"reason,omitempty"`
	// SourceOutage is set while the source is unavailable for any topic that is still mirrored.
	SourceOutage *SourceOutage `json:"sourceOutage,omitempty"`
	// Caveats says briefly what else makes [MirrorStatus.FailoverReady] false, beside the outage and the reason.
	Caveats []string `json:"caveats,omitempty"`
	// AtStake covers the topics that are still mirrored, and LeftBehind the others. Each is absent without such topics.
	AtStake    *Loss `json:"atStake,omitempty"`
	LeftBehind *Loss `json:"leftBehind,omitempty"`
}

// SourceOutage is the partitions for which the engines get no answer from the source, or only errors.
type SourceOutage struct {
	Partitions int `json:"partitions"`
	// Whole is set if the source serves no partition at all.
	Whole bool `json:"whole,omitempty"`
	// Detail is one of the errors.
	Detail string `json:"detail"`
}

// Loss is what the destination lacks of some topics. A time or an age is absent unless it is known for all of them.
type Loss struct {
	// Records counts the offsets that were not copied when the source was last seen. It leaves out the partitions whose
	// lag is unknown, and whatever the source has taken since.
	Records int64 `json:"records"`
	// UnknownTopics names the topics with a partition whose lag is not known.
	UnknownTopics []string `json:"unknownTopics,omitempty"`
	// OpenTransactions names the partitions in which records wait behind a transaction that is open on the source.
	OpenTransactions []string `json:"openTransactions,omitempty"`
	// SourceSeenAt is the oldest of the times at which the counted partitions were last seen on the source.
	SourceSeenAt         time.Time `json:"sourceSeenAt,omitzero"`
	SourceSeenAgeSeconds *float64  `json:"sourceSeenAgeSeconds,omitempty"`
	// BehindSeconds is the most that a partition was behind when it was last seen.
	BehindSeconds *float64 `json:"behindSeconds,omitempty"`
	// RecoveryPointAt is the oldest [PartitionStatus.RecoveryPointAt]. Its age is the most time that a failover now can lose.
	RecoveryPointAt         time.Time `json:"recoveryPointAt,omitzero"`
	RecoveryPointAgeSeconds *float64  `json:"recoveryPointAgeSeconds,omitempty"`
	// GroupsSyncedAt is when the consumer groups' offsets were last copied. GroupsNotSynced is set instead if the mirror selects no group.
	GroupsSyncedAt         time.Time `json:"groupsSyncedAt,omitzero"`
	GroupsSyncedAgeSeconds *float64  `json:"groupsSyncedAgeSeconds,omitempty"`
	GroupsNotSynced        bool      `json:"groupsNotSynced,omitempty"`
	// Promoted is set if all the topics were promoted, which proves that the source was quiet when it was last seen.
	Promoted bool `json:"promoted,omitempty"`
}

// None reports that nothing was lost, which only a promotion can show.
func (l Loss) None() bool { return l.Promoted && l.Records == 0 && len(l.UnknownTopics) == 0 }

// TaskWaitsFor names the cluster whose outage accounts for a task's error or for its standstill, or returns "".
// The task's own error then adds nothing.
func (f FailoverStatus) TaskWaitsFor(task TaskStatus) Side {
	switch outage := f.SourceOutage; {
	case outage != nil && (task.SourceFailed || outage.Whole && task.LastError == ""):
		return SideSource
	case f.Outlook == OutlookBlocked && task.LastError != "" && !task.SourceFailed:
		return SideDestination
	}
	return ""
}
