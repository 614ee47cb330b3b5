package lifecycle

import (
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Topic is everything that a topic's next step depends on.
type Topic struct {
	Goal
	Stored
	Observed
}

// Goal is what the specs ask of a topic.
type Goal struct {
	Desired api.DesiredState
	// Release asks for the topic to leave its mirror once it has stopped, and Discard for it to be deleted first.
	Release, Discard bool
	// RecordsMissing is set while the records of the topic or its mirror are missing from the state topic, or may be outdated.
	RecordsMissing bool
	// Acknowledge, Recover and Rebuild are an operator's requests that are still open.
	Acknowledge, Recover, Rebuild bool
	// RebuildIfTruncated is set while on_source_truncation asks for rebuilds, and none was refused lately.
	RebuildIfTruncated bool
}

// Phase is where a topic stands between being mirrored and being writable.
type Phase string

// The phases.
const (
	// PhaseNew is a topic that has not been created or adopted.
	PhaseNew Phase = "new"
	// PhaseActive is a read-only topic that the engine appends to, unless it is paused or its partitions have failed.
	PhaseActive Phase = "active"
	// PhaseStopping begins when the first partition has stored its last mirrored offset.
	PhaseStopping Phase = "stopping"
	// PhaseWritable has its Write ACLs, or is getting them, but is not STOPPED: its stop is ending, or a restart was refused.
	PhaseWritable Phase = "writable"
	// PhaseStopped is a topic that has failed over.
	PhaseStopped Phase = "stopped"
	// PhaseRestarting is a stopped topic whose Write ACLs are being revoked, or have been.
	PhaseRestarting Phase = "restarting"
)

// RebuildPhase is how far a rebuild has come.
type RebuildPhase string

// The phases of a rebuild.
const (
	NoRebuild RebuildPhase = ""
	// Replacing lasts until the old topic has been saved and deleted, and an empty one created.
	Replacing RebuildPhase = "replacing"
	// Recopying lasts until the groups have their offsets back.
	Recopying RebuildPhase = "recopying"
)

// Stored is what a topic's records say. It survives a crash.
type Stored struct {
	Phase      Phase
	Rebuilding RebuildPhase
	// Cancellable is set while a write to the old topic would still cancel its rebuild.
	Cancellable bool
	// Filler is set while a log may hold filler before its first record.
	Filler bool
	// Failed is set if a partition waits for an operator. Diverged says that only a rebuild makes the logs equal,
	// and Truncated that the source has lost records which were copied.
	Failed, Diverged, Truncated bool
}

// Read returns what a topic's records say.
func Read(copied state.Copy, partitions []state.Partition) Stored {
	s := Stored{Phase: phaseOf(copied, partitions), Filler: copied.Filling(), Diverged: copied.Incomplete()}
	if rebuild := copied.Rebuild; rebuild != nil && rebuild.Recreated {
		s.Rebuilding = Recopying
	} else if rebuild != nil {
		s.Rebuilding, s.Cancellable = Replacing, rebuild.GivesWay()
	}
	for _, p := range partitions {
		if f := p.Failure; f != nil {
			s.Failed, s.Diverged, s.Truncated = true, s.Diverged || f.Cause.NeedsRebuild(), s.Truncated || f.Cause == api.CauseSourceTruncated
		}
	}
	return s
}

func phaseOf(copied state.Copy, partitions []state.Partition) Phase {
	unstopped := func(p state.Partition) bool { return p.State != api.StateStopped }
	switch {
	case copied.Writable && copied.Stopped && copied.Hold == state.HoldNone && !slices.ContainsFunc(partitions, unstopped):
		return PhaseStopped
	case copied.Writable:
		return PhaseWritable
	case copied.Stopped:
		return PhaseRestarting
	case !copied.Established:
		return PhaseNew
	case slices.ContainsFunc(partitions, func(p state.Partition) bool { return p.Stop != nil }):
		return PhaseStopping
	}
	return PhaseActive
}

// Finding is what a step saw on the clusters.
type Finding string

// The findings.
const (
	Nothing Finding = ""
	// Fit says that the destination's topic is absent or a prefix of the source's, and Unfit that it cannot be mirrored into.
	Fit   Finding = "fit"
	Unfit Finding = "unfit"
	// Gone says that the destination no longer has the topic that was mirrored into.
	Gone Finding = "gone"
	// Unsafe says that the topic must not be deleted: producers use it, or the request may be outdated.
	Unsafe Finding = "unsafe"
	// Rebuilt says that a rebuild's new topic has all that the old one shared with the source.
	Rebuilt Finding = "rebuilt"
	// Grown says that the source's topic has more partitions than are stored.
	Grown Finding = "grown"
	// Altered says that someone has added partitions to the destination's topic, or deleted records from it.
	Altered Finding = "altered"
)

// Observed is what the present pass has done and seen. A pass is a series of steps towards one goal. A crash, an error
// or another goal ends it, and the next one begins with the zero value, so every step must be safe to repeat.
type Observed struct {
	done []Step
	// found is the last step's finding.
	found Finding
	// Halted is set once the partitions have been halted in a topic that still exists.
	Halted bool
}

// Did reports that the pass has taken one of the steps.
func (o Observed) Did(steps ...Step) bool {
	return slices.ContainsFunc(steps, func(s Step) bool { return slices.Contains(o.done, s) })
}

// Fresh reports that the pass has taken no step.
func (o Observed) Fresh() bool { return len(o.done) == 0 }

// With adds a step that has succeeded.
func (o Observed) With(step Step, found Finding) Observed {
	if step == BeginRebuild {
		// What was saved or closed before belongs to another rebuild.
		o.done = nil
	}
	o.done, o.found = append(slices.Clip(o.done), step), found
	o.Halted = o.Halted || step == HaltPartitions && found != Gone
	if found == Nothing && o.Did(CopyRecords, PauseCopy) {
		// The copy was interrupted, and whatever it found has been dealt with.
		return Observed{}
	}
	return o
}
