package lifecycle

import "github.com/kafka-mirror/terraform-provider-kafka/engine/api"

// Step is something that a runner does to a topic. It can be repeated after a crash.
type Step string

// The steps that start and keep up a copy.
const (
	ExamineLogs       Step = "examine the logs"
	RefuseTopic       Step = "refuse the topic"
	RevokeWrites      Step = "revoke writes"
	CreateOrAdopt     Step = "create or adopt"
	CopyRecords       Step = "copy"
	PauseCopy         Step = "pause"
	GrowTopic         Step = "follow new partitions"
	FailPartitions    Step = "fail partitions"
	RecoverPartitions Step = "recover partitions"
	CloseRequests     Step = "close the requests"
	AcceptProblems    Step = "accept problems"
	StayFailed        Step = "stay failed"
	AwaitOtherGoal    Step = "await another goal"
)

// The steps of a rebuild.
const (
	BeginRebuild   Step = "begin the rebuild"
	FindOldTopic   Step = "find the old topic"
	SaveOldTopic   Step = "save the old topic"
	CloseOldTopic  Step = "close the old topic"
	DeleteOldTopic Step = "delete the old topic"
	ReplaceTopic   Step = "replace the topic"
	EndRebuild     Step = "end the rebuild"
	RefuseRebuild  Step = "refuse the rebuild"
	AbandonRebuild Step = "abandon the rebuild"
)

// The steps of a failover.
const (
	CopyLastRecords Step = "copy the last records"
	BeginStop       Step = "begin the stop"
	HaltPartitions  Step = "halt partitions"
	RemoveFiller    Step = "remove filler"
	FlushGroups     Step = "flush groups"
	RestoreConfigs  Step = "restore configs"
	GrantWrites     Step = "grant writes"
	FinishStop      Step = "finish the stop"
	StayStopped     Step = "stay stopped"
	DiscardTopic    Step = "delete the topic"
	ReleaseTopic    Step = "release the topic"
)

// NextStep decides what happens to a topic next.
func NextStep(t Topic) Step {
	switch {
	case t.RecordsMissing, t.Did(AcceptProblems, ReleaseTopic):
		return AwaitOtherGoal
	case t.Acknowledge:
		return AcceptProblems
	case t.found == Gone && t.Rebuilding == Replacing:
		return ReplaceTopic
	case t.Desired.FailedOver():
		return t.towardsFailover()
	}
	if step, ok := reactions[t.found]; ok {
		return step
	}
	return t.towardsMirroring()
}

// reactions holds the findings that call for one step, whatever else is the case.
var reactions = map[Finding]Step{Unfit: RefuseTopic, Unsafe: RefuseRebuild, Rebuilt: EndRebuild, Grown: GrowTopic, Altered: FailPartitions}

// towardsFailover needs only the destination, apart from a promotion's last copy.
func (t Topic) towardsFailover() Step {
	switch {
	case t.Phase == PhaseStopped && t.Release && t.Discard && !t.Did(DiscardTopic):
		return DiscardTopic
	case t.Phase == PhaseStopped && t.Release:
		return ReleaseTopic
	case t.Phase == PhaseStopped:
		return StayStopped
	case t.Desired == api.Promoted && t.Phase == PhaseActive && t.Rebuilding != Replacing && !t.Filler && t.Fresh():
		return CopyLastRecords
	case !t.Did(BeginStop):
		return BeginStop
	case t.Rebuilding == Replacing:
		return AbandonRebuild
	case t.Phase != PhaseWritable:
		return t.towardsWritable()
	case !t.Did(GrantWrites):
		return GrantWrites
	}
	return FinishStop
}

// towardsWritable does all that must precede the first write of an application.
func (t Topic) towardsWritable() Step {
	switch {
	case (t.Phase == PhaseActive || t.Phase == PhaseStopping) && !t.Did(HaltPartitions):
		return HaltPartitions
	case t.Halted && t.Filler && !t.Did(RemoveFiller):
		return RemoveFiller
	case t.Rebuilding == Recopying:
		return EndRebuild
	case t.Halted && !t.Did(FlushGroups):
		return FlushGroups
	case !t.Did(RestoreConfigs):
		return RestoreConfigs
	}
	return GrantWrites
}

// towardsMirroring serves mirroring and paused alike. An operator's requests come first.
func (t Topic) towardsMirroring() Step {
	switch {
	case t.Rebuild && t.Phase != PhaseActive && t.Rebuilding == NoRebuild && !t.Did(RefuseTopic, BeginRebuild):
		// Only an examination tells whether such a topic has diverged.
		return t.towardsActive()
	case (t.Rebuild && t.Diverged || t.RebuildIfTruncated && t.Truncated) && !t.Did(BeginRebuild):
		return BeginRebuild
	case t.Recover && !t.Did(BeginRebuild, RecoverPartitions):
		return RecoverPartitions
	case t.Rebuild || t.Recover:
		return CloseRequests
	case t.Rebuilding == Replacing:
		return t.towardsReplaced()
	case t.Phase != PhaseActive && t.Failed:
		return StayFailed
	case t.Phase != PhaseActive:
		return t.towardsActive()
	case t.Desired == api.Paused:
		return PauseCopy
	}
	return CopyRecords
}

// towardsActive starts a new topic, or restarts one that has stopped or begun to.
func (t Topic) towardsActive() Step {
	switch {
	case t.Phase == PhaseStopping && !t.Did(HaltPartitions):
		// A stop that was cancelled half-way may have left a write in flight, or filler.
		return HaltPartitions
	case t.Halted && t.Filler && !t.Did(RemoveFiller):
		return RemoveFiller
	case t.found != Fit:
		return ExamineLogs
	case t.Phase == PhaseStopped, t.Phase == PhaseWritable, t.Phase == PhaseRestarting && !t.Did(RevokeWrites):
		// The comparison holds only once nobody else can write, so it is made again afterwards.
		return RevokeWrites
	}
	return CreateOrAdopt
}

// towardsReplaced keeps the old topic open to producers for as long as a write would cancel the rebuild.
func (t Topic) towardsReplaced() Step {
	switch {
	case !t.Did(FindOldTopic):
		return FindOldTopic
	case t.Cancellable && !t.Did(SaveOldTopic):
		return SaveOldTopic
	case !t.Did(CloseOldTopic):
		return CloseOldTopic
	}
	return DeleteOldTopic
}
