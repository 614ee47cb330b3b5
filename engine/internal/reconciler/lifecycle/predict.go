package lifecycle

import "github.com/kafka-mirror/terraform-provider-kafka/engine/api"

// Findings lists what a step can find. The first is what it finds when nothing is wrong.
func (s Step) Findings() []Finding {
	switch s {
	case ExamineLogs:
		return []Finding{Fit, Unfit}
	case CopyRecords, PauseCopy:
		return []Finding{Nothing, Rebuilt, Grown, Altered}
	case BeginRebuild, SaveOldTopic:
		return []Finding{Nothing, Unsafe}
	case FindOldTopic:
		return []Finding{Nothing, Unsafe, Gone}
	case DeleteOldTopic:
		return []Finding{Gone, Unsafe}
	case AbandonRebuild, HaltPartitions:
		return []Finding{Nothing, Gone}
	default:
		return []Finding{Nothing}
	}
}

// Rests reports that a step lasts until the goal changes or something is found.
func (s Step) Rests() bool {
	return s == CopyRecords || s == PauseCopy || s == StayFailed || s == StayStopped || s == AwaitOtherGoal
}

// Predict returns the topic as a step usually leaves it, for a plan or a diagram.
// The reconciler's scenarios compare its phases with those that the step really stores.
func Predict(t Topic, step Step, found Finding) Topic {
	if t.Observed = t.With(step, found); found == Unsafe {
		return t
	}
	switch step {
	case CreateOrAdopt:
		t.Stored = Stored{Phase: PhaseActive, Rebuilding: t.Rebuilding}
	case RefuseTopic:
		t.Phase, t.Failed, t.Diverged, t.Truncated = t.Phase.reopened(), true, true, false
	case RevokeWrites:
		t.Phase = t.Phase.revoked()
	case RecoverPartitions:
		t.Failed, t.Diverged, t.Truncated = false, false, false
	case CloseRequests:
		t.Recover, t.Rebuild = false, false
	case BeginRebuild:
		t.Phase, t.Rebuilding, t.Cancellable = t.Phase.revoked(), Replacing, t.Cancellable || t.Rebuilding != Replacing
	case ReplaceTopic:
		t.Stored = Stored{Phase: PhaseNew, Rebuilding: Recopying}
	case RefuseRebuild:
		if t.RebuildIfTruncated = false; t.Rebuilding == Replacing {
			t.Phase, t.Rebuilding = t.Phase.reopened(), NoRebuild
		}
	case EndRebuild, AbandonRebuild:
		if found != Gone {
			t.Rebuilding = NoRebuild
		}
	case HaltPartitions:
		t.Phase = PhaseStopping
	case GrantWrites:
		t.Phase = t.granted()
	case FinishStop:
		t.Stored = Stored{Phase: PhaseStopped}
	default:
	}
	return t
}

// granted returns the phase after [GrantWrites]. An interrupted restart still has the records of its finished stop.
func (s Stored) granted() Phase {
	if s.Phase == PhaseRestarting && !s.Failed {
		return PhaseStopped
	}
	return PhaseWritable
}

func (p Phase) revoked() Phase {
	if p == PhaseStopped || p == PhaseWritable {
		return PhaseRestarting
	}
	return p
}

func (p Phase) reopened() Phase {
	if p == PhaseStopped || p == PhaseRestarting {
		return PhaseWritable
	}
	return p
}

// Events returns what a step makes happen to the partitions that it acts on.
func Events(t Topic, step Step) []Event {
	if t.Failed && step.Rests() || !t.Failed && step == RecoverPartitions {
		return nil
	}
	return events[step]
}

var events = map[Step][]Event{
	CreateOrAdopt: {Start}, CopyRecords: {Running}, PauseCopy: {Pause, Drained}, RefuseTopic: {Fail}, RecoverPartitions: {Retry},
	FindOldTopic: {Rebuild}, BeginStop: {Stop}, FinishStop: {Writable},
}

// Path returns the states that a partition passes through on the way to a goal when nothing goes wrong, starting
// with the one that it is in. failed says that it waits for an operator.
func Path(from api.PartitionState, failed bool, goal Goal) []api.PartitionState {
	t := Topic{Stored: Stored{Phase: PhaseActive, Failed: failed, Diverged: goal.Rebuild}}
	if phase, ok := map[api.PartitionState]Phase{unknown: PhaseNew, stopping: PhaseStopping, stopped: PhaseStopped}[from]; ok {
		t.Phase = phase
	}
	goals := []Goal{goal}
	if goal.Desired == api.Promoted && t.Phase == PhaseActive {
		// A promotion first lets the topic catch up.
		goals = []Goal{{Desired: api.Mirroring}, goal}
	}
	path := states{from}
	for _, t.Goal = range goals {
		t.Observed = Observed{}
		for rests := false; !rests; {
			step := NextStep(t)
			for _, event := range Events(t, step) {
				if next, _ := Next(path[len(path)-1], event); next != path[len(path)-1] {
					path = append(path, next)
				}
			}
			t, rests = Predict(t, step, step.Findings()[0]), step.Rests()
		}
	}
	return path
}
