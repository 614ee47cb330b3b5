package api

import (
	"cmp"
	"slices"
	"strings"
)

// Cause classifies a partition's failure.
type Cause string

// The causes that are retried indefinitely.
const (
	CauseSourceUnavailable      Cause = "source_unavailable"
	CauseDestinationUnavailable Cause = "destination_unavailable"
)

// The causes that wait for recover.
const (
	CauseSourceClusterChanged      Cause = "source_cluster_changed"
	CauseSourceTopicDeleted        Cause = "source_topic_deleted"
	CauseSourceTopicRecreated      Cause = "source_topic_recreated"
	CauseSourceTruncated           Cause = "source_truncated"
	CauseDestinationTopicDeleted   Cause = "destination_topic_deleted"
	CauseDestinationTopicRecreated Cause = "destination_topic_recreated"
	CauseDestinationChanged        Cause = "destination_changed"
	CauseDiverged                  Cause = "diverged"
	CauseLoop                      Cause = "loop"
	CauseRecordsExpired            Cause = "records_expired"
	CauseUnreadableBatch           Cause = "unreadable_batch"
	CauseBatchRefused              Cause = "batch_refused"
)

// Retried reports whether the engine retries automatically.
func (c Cause) Retried() bool {
	return c == CauseSourceUnavailable || c == CauseDestinationUnavailable
}

// NeedsRebuild reports whether the two logs have diverged, so that only a rebuild lets the mirror continue.
func (c Cause) NeedsRebuild() bool {
	return slices.Contains([]Cause{
		CauseSourceTopicRecreated, CauseSourceTruncated, CauseDestinationTopicDeleted,
		CauseDestinationTopicRecreated, CauseDestinationChanged, CauseDiverged,
	}, c)
}

// Remedy says what to do about the failures that have one cause.
type Remedy struct {
	// Advice is the whole remedy in sentences, without the last full stop. Commands are in backquotes.
	Advice string
	// Step introduces Command, for output that prints the command on a line of its own. Command is empty if none helps.
	Step    string
	Command Command
	// OnStart replaces Advice when the failure is the reason for refusing to start a topic. It may be empty.
	OnStart string
}

// remedies is the one table of what to do about each cause. [Cause.Remedy] says which row a cause without one uses.
var remedies = map[Cause]Remedy{
	CauseSourceUnavailable: {
		Advice: "Check the source, the network and the mirror's credentials; the engine retries automatically. " +
			"If the source is lost, fail over with `kafka-mirror stop`",
		Step: "restore the source; the engine retries automatically. If the source is lost, fail over", Command: CommandStop,
	},
	CauseDestinationUnavailable: {
		Advice: "Check the destination's brokers and the engine's ACLs on them; the engine retries automatically",
		Step:   "restore the destination; the engine retries automatically",
	},
	CauseDiverged: {
		Advice: "To save the destination's own records and copy the topic again, rebuild it " +
			"(raise rebuild_version, or run `kafka-mirror recover --rebuild`); to keep it as it is, stop it",
		Step: "stop the topic to keep it as it is, or save the destination's own records and copy it again", Command: CommandRecover,
		OnStart: "To save the destination's own records to a side topic and copy the topic again, " +
			"raise rebuild_version in the same change, or repeat the start or create command with --rebuild",
	},
	CauseSourceClusterChanged: {
		Advice: "Point the mirror at its own source again and run `kafka-mirror recover`, or stop it and create a new one",
		Step:   "stop the mirror and create a new one, or point it at its own source again and run", Command: CommandRecover,
	},
	CauseSourceTopicDeleted: {
		Advice: "The destination keeps its records: stop the topic to make it writable. " +
			"If the source gets the topic again, run `kafka-mirror recover` and then rebuild it",
		Step: "recover and rebuild the topic if the source gets it again, or keep the copy and make it writable", Command: CommandStop,
	},
	CauseLoop: {
		Advice: "Stop the mirror that runs the other way, then run `kafka-mirror recover`",
		Step:   "stop the mirror that runs the other way, then run", Command: CommandRecover,
		OnStart: "Stop the mirror that runs the other way, then try again",
	},
	CauseRecordsExpired: {
		Advice: "To accept the loss, run `kafka-mirror recover`: the destination then drops what lies below the source's log start, as the source has",
		Step:   "let the destination drop what lies below the source's log start, accept the loss and continue", Command: CommandRecover,
	},
	CauseBatchRefused: {
		Advice: "Remove the cause and run `kafka-mirror recover`, or stop the topic",
		Step:   "stop the topic, or remove the cause and run", Command: CommandRecover,
	},
}

// Remedy returns what to do about a failure. The causes that need a rebuild share one remedy, and a cause
// with none of its own, such as one from a later release, gets the general one.
func (c Cause) Remedy() Remedy {
	if c.NeedsRebuild() {
		return remedies[CauseDiverged]
	}
	return cmp.Or(remedies[c], remedies[CauseBatchRefused])
}

// WayOut returns the advice of [Cause.Remedy].
func (c Cause) WayOut() string { return c.Remedy().Advice }

// Message returns a failure's detail followed by the remedy. A failure that is retried needs none.
func (c Cause) Message(detail string) string {
	if c.Retried() {
		return detail
	}
	return detail + ". " + c.WayOut()
}

// SetFailure fills in the fields that describe a failure. offset is [UnknownOffset] if the failure has none.
func (p *PartitionStatus) SetFailure(cause Cause, offset int64, detail string) {
	p.Cause, p.ErrorMessage, p.ErrorDetail, p.ErrorOffset, p.Remedy = cause, cause.Message(detail), detail, nil, cause.WayOut()
	if offset >= 0 {
		p.ErrorOffset = &offset
	}
}

// Detail returns the facts of the partition's failure without the remedy, whichever release reported it.
func (p *PartitionStatus) Detail() string {
	if p.ErrorDetail != "" {
		return p.ErrorDetail
	}
	return TrimLegacyAdvice(p.ErrorMessage)
}

// legacyAdvice holds the first words of each remedy that release 0.1.0 appended to a failure, both in the
// state topic and in its reports. The list records that release, so it does not follow changes to the remedies.
var legacyAdvice = []string{
	"To save the destination's own records and copy the topic again, rebuild it",
	"Point the mirror at its own source again and run",
	"The destination keeps its records: stop the topic",
	"Stop the mirror that runs the other way, then run",
	"To accept the loss, run `kafka-mirror recover`",
	"Remove the cause and run `kafka-mirror recover`",
}

// TrimLegacyAdvice removes the remedy from a failure's message that release 0.1.0 wrote. It leaves any other text as it is.
func TrimLegacyAdvice(message string) string {
	for _, advice := range legacyAdvice {
		message, _, _ = strings.Cut(message, ". "+advice)
	}
	return message
}
