package api

// Plan is what a change does, or would do.
type Plan struct {
	// Warnings is everything that a person should read before agreeing.
	Warnings []Warning `json:"warnings,omitempty"`
	// Topics lists the topics that the change touches, by name.
	Topics []TopicPlan `json:"topics,omitempty"`
	// AlignmentSeconds estimates how long the topics that are started need to reach their first records.
	AlignmentSeconds int64 `json:"alignmentSeconds,omitempty"`
	// GapSeconds estimates how long the offset gap adds to a stop.
	GapSeconds int64 `json:"gapSeconds,omitempty"`
}

// Warning is one consequence of a change, in words.
type Warning struct {
	Summary string `json:"summary"`
	Detail  string `json:"detail"`
	// Field is the part of the spec that it concerns, if any; see [Error.Field].
	Field string `json:"field,omitempty"`
	// Irreversible marks a consequence that a later change may not be able to undo.
	Irreversible bool `json:"irreversible,omitempty"`
}

// Action is what a change does to a topic.
type Action string

// The actions.
const (
	// ActionTake creates or adopts the destination's topic.
	ActionTake Action = "take"
	// ActionTransition changes the desired state in force.
	ActionTransition Action = "transition"
	// ActionRelease stops the topic and forgets it. The topic itself stays, unless [TopicPlan.Deleted] is set.
	ActionRelease Action = "release"
	// ActionRecover retries a failure that is not retried automatically.
	ActionRecover Action = "recover"
	// ActionRebuild saves the destination's own records, re-creates the topic and copies it again.
	ActionRebuild Action = "rebuild"
	// ActionAcknowledge accepts a known loss, so that it is no longer a problem.
	ActionAcknowledge Action = "acknowledge"
)

// TopicPlan is one topic's part of a plan.
type TopicPlan struct {
	// Topic is the name on the destination. SourceTopic is set if the source has another.
	Topic       string `json:"topic"`
	SourceTopic string `json:"sourceTopic,omitempty"`
	Action      Action `json:"action"`
	// Deleted is set if a release deletes the topic; see [MirrorSpec.DeleteOnDestroy].
	Deleted bool `json:"deleted,omitempty"`
	// From and To are the desired states in force; From is empty for a topic that is new to the mirror.
	From DesiredState `json:"from,omitempty"`
	To   DesiredState `json:"to"`
	// Path is the states that the topic passes through.
	Path []PartitionState `json:"path,omitempty"`
	// RecordsAtStake counts the offsets that a failover leaves behind on the
	// source, as last seen. It is [UnknownOffset] where the source was never seen.
	RecordsAtStake int64 `json:"recordsAtStake,omitempty"`
	// AlignmentOffsets counts the offsets to be filled before the first records.
	AlignmentOffsets int64 `json:"alignmentOffsets,omitempty"`
	// SavedOffsets and RecopiedOffsets are the most that a rebuild saves to the side topic, and copies from the source.
	SavedOffsets    int64 `json:"savedOffsets,omitempty"`
	RecopiedOffsets int64 `json:"recopiedOffsets,omitempty"`
	// Adopted is set if the destination's records stay, and the copy goes on after them. KeptOffsets counts those of them
	// that were never mirrored, and lie in a failover's offset gap.
	Adopted     bool  `json:"adopted,omitempty"`
	KeptOffsets int64 `json:"keptOffsets,omitempty"`
	// BytesToCopy estimates what an adopted or rebuilt topic has to fetch, from a sample of the source's last records.
	BytesToCopy int64 `json:"bytesToCopy,omitempty"`
	// GapOffsets counts the offsets that a stop would skip now.
	GapOffsets int64 `json:"gapOffsets,omitempty"`
}

// Result is the answer to a change.
type Result struct {
	Plan Plan `json:"plan"`
	// Mirror is the mirror after the change; in a dry run, as it would be.
	Mirror Mirror `json:"mirror"`
	// Topic is set, likewise, for a change at a topic's own address.
	Topic *Topic `json:"topic,omitempty"`
	// Target is what [Client.Wait] waits for.
	Target Target `json:"target"`
}

// Target is the generations that a change stored.
type Target struct {
	Mirror           string `json:"mirror"`
	MirrorGeneration int64  `json:"mirrorGeneration"`
	// Whole is set when every topic of the mirror is concerned, and not only those in Topics.
	Whole bool `json:"whole,omitempty"`
	// Topics holds the generation of each topic that is named.
	Topics map[string]int64 `json:"topics,omitempty"`
	// Released is set when the named topics leave the mirror.
	Released bool `json:"released,omitempty"`
}

// Progress is the part of a mirror's status that tells whether changes have
// been carried out. It asks no broker, so it can be polled.
type Progress struct {
	Generation int64 `json:"generation"`
	// Waiting says what the mirror as a whole has yet to do, such as a round of discovery.
	Waiting string          `json:"waiting,omitempty"`
	Topics  []TopicProgress `json:"topics"`
	// SourceWrites holds the problems of the kind [ProblemSourceWritten], which no later failover would show.
	SourceWrites []Problem `json:"sourceWrites,omitempty"`
	// Promotions is [MirrorStatus.Promotions].
	Promotions []Promotion `json:"promotions,omitempty"`
}

// TopicProgress is one topic's part of [Progress].
type TopicProgress struct {
	Topic              string `json:"topic"`
	ObservedGeneration int64  `json:"observedGeneration"`
	// Waiting is empty once the topic has carried out the current generations.
	Waiting string `json:"waiting,omitempty"`
	// Stalled says why those did not have their effect.
	Stalled string `json:"stalled,omitempty"`
	// Failure is the error of the topic's first FAILED partition, retried or not.
	Failure string `json:"failure,omitempty"`
}
