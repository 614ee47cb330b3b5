package api

import (
	"net/url"
	"strconv"
	"time"
)

// Options modify a change. They travel as query parameters.
type Options struct {
	// DryRun returns the plan and stores nothing.
	DryRun bool
	// Restart lets a PUT clear a latch. Without it the failover stays in force, with a warning.
	Restart bool
	// CreateOnly refuses a PUT of a mirror, or of a declared topic, that exists.
	CreateOnly bool
	// IfGeneration refuses the change unless the stored generation is this one. 0 accepts any.
	IfGeneration int64
	// OnlyIfStopped refuses a DELETE of something that has not failed over.
	OnlyIfStopped bool
	// Timeout bounds the checks, and a promotion's wait. When it is 0, a
	// [Client] takes it from the context's deadline, and else the engine uses [DefaultTimeout].
	Timeout time.Duration
}

// The default and the largest [Options.Timeout].
const (
	DefaultTimeout = 5 * time.Minute
	MaxTimeout     = 24 * time.Hour
)

func (o Options) query() url.Values {
	query := url.Values{}
	for name, set := range map[string]bool{
		"dryRun": o.DryRun, "restart": o.Restart, "createOnly": o.CreateOnly, "onlyIfStopped": o.OnlyIfStopped,
	} {
		if set {
			query.Set(name, "true")
		}
	}
	if o.IfGeneration != 0 {
		query.Set("ifGeneration", strconv.FormatInt(o.IfGeneration, 10))
	}
	if o.Timeout > 0 {
		query.Set("timeout", min(o.Timeout, MaxTimeout).String())
	}
	return query
}

// TopicPreview is a topic's spec, with the PUT of its mirror that will come first.
type TopicPreview struct {
	Topic         TopicSpec  `json:"topic"`
	Mirror        MirrorSpec `json:"mirror"`
	MirrorRestart bool       `json:"mirrorRestart,omitempty"`
}

// Command is an operator's order to a mirror, or to some of its topics.
type Command string

// The commands. Stop and promote set a latch and leave the spec alone; start,
// pause and resume change the spec's state.
const (
	CommandStart   Command = "start"
	CommandPause   Command = "pause"
	CommandResume  Command = "resume"
	CommandStop    Command = "stop"
	CommandPromote Command = "promote"
	CommandRecover Command = "recover"
	// CommandAcknowledge accepts the problems that [ProblemKind.CanBeAcknowledged], as far as they are known.
	CommandAcknowledge Command = "acknowledge"
	// CommandForget removes topics that have failed over from their mirror. They stay on the destination, and writable.
	CommandForget Command = "forget"
)

// Commands lists the commands.
func Commands() []Command {
	return []Command{CommandStart, CommandPause, CommandResume, CommandStop, CommandPromote, CommandRecover, CommandAcknowledge, CommandForget}
}

// CommandRequest says what a command applies to.
type CommandRequest struct {
	// Topics holds names or patterns, each of which must match a topic of the
	// mirror; for start, a topic of the source will do. Leaving it out means
	// the whole mirror; an empty list is refused, since it is usually a script's accident.
	Topics []string `json:"topics,omitempty" minItems:"1"`
	// Rebuild lets recover and start rebuild the topics that have diverged.
	Rebuild bool `json:"rebuild,omitempty"`
	// ForceRebuild names topics to rebuild even while producers write to them.
	ForceRebuild []string `json:"forceRebuild,omitempty"`
	// ReplicationFactor and ConfigOverrides let start give the named topics settings of their own. The overrides
	// are added to those that a topic has, and an empty value removes one.
	ReplicationFactor int16           `json:"replicationFactor,omitempty"`
	ConfigOverrides   ConfigOverrides `json:"configOverrides,omitempty"`
}

// MirrorSummary is one row of the list of mirrors.
type MirrorSummary struct {
	Mirror
	// State is the desired state in force: that of the mirror's spec, unless a failover overrides it.
	State  DesiredState `json:"state"`
	Topics int          `json:"topics"`
}

// ClusterInfo says which destination an engine serves.
type ClusterInfo struct {
	DestinationClusterID string `json:"destinationClusterId"`
}
