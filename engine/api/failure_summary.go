package api

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// topicsInFix is the most topics that a failure's commands name. Without --topics they would also touch healthy ones.
const topicsInFix = 50

// FailureSummary stands for all of a mirror's partitions that have failed for one cause, and so have one remedy.
type FailureSummary struct {
	Cause      Cause
	Partitions []PartitionStatus
	// Advice is [Remedy.Advice] with the mirror and the topics filled into its commands.
	Advice string
	// Command is the line that [Remedy.Step] introduces, or empty.
	Command string
	// Scope is a sentence about commands that cover other topics than just those that have failed, or empty.
	Scope string
}

// Failures returns one summary for each cause, in the order of their names.
func (s MirrorStatus) Failures() []FailureSummary {
	byCause := map[Cause][]PartitionStatus{}
	for _, topic := range s.Topics {
		for _, p := range topic.Partitions {
			if p.State == StateFailed {
				byCause[p.Cause] = append(byCause[p.Cause], p)
			}
		}
	}
	var summaries []FailureSummary
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		summaries = append(summaries, s.summarize(cause, byCause[cause]))
	}
	return summaries
}

func (s MirrorStatus) summarize(cause Cause, partitions []PartitionStatus) FailureSummary {
	summary, remedy := FailureSummary{Cause: cause, Partitions: partitions}, cause.Remedy()
	// An outage concerns the whole mirror.
	var topics []string
	if !cause.Retried() {
		for _, p := range partitions {
			topics = append(topics, p.Topic)
		}
		if topics = slices.Compact(topics); len(topics) > topicsInFix {
			summary.Scope = fmt.Sprintf("This covers the first %d of %d topics. The next ones are named once these are dealt with.", topicsInFix, len(topics))
			topics = topics[:topicsInFix]
		}
	}
	summary.Advice = Addressed(remedy.Advice, s.Mirror, topics...)
	if remedy.Command == CommandStop {
		if all := s.WithGroupMembers(topics); len(all) > len(topics) {
			topics, summary.Scope = all, strings.TrimSpace(summary.Scope+" The stop covers the other topics of a consistency group too, which fails over as a whole.")
		}
	}
	if remedy.Command != "" {
		summary.Command = remedy.Command.Line(s.Mirror, topics...)
	}
	if cause.NeedsRebuild() {
		summary.Command += " --rebuild"
	}
	return summary
}

// WithGroupMembers adds the topics that share a consistency group with one of these, since a stop must name them all.
func (s MirrorStatus) WithGroupMembers(topics []string) []string {
	all := slices.Clone(topics)
	for _, group := range s.ConsistencyGroups {
		if slices.ContainsFunc(group.Topics, func(topic string) bool { return slices.Contains(topics, topic) }) {
			all = append(all, group.Topics...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// FailuresBesideOutages leaves out the failures that [FailoverStatus.SourceOutage] or a problem accounts for.
func (s MirrorStatus) FailuresBesideOutages() []FailureSummary {
	underMinISR := slices.ContainsFunc(s.Problems, func(p Problem) bool { return p.Kind == ProblemUnderMinISR })
	return slices.DeleteFunc(s.Failures(), func(f FailureSummary) bool {
		return f.Cause == CauseSourceUnavailable && s.Failover.SourceOutage != nil || f.Cause == CauseDestinationUnavailable && underMinISR
	})
}

// Examples returns the partitions whose messages are worth reading. Those of an outage differ only in the request that failed.
func (f FailureSummary) Examples() []PartitionStatus {
	if f.Cause.Retried() {
		return f.Partitions[:1]
	}
	return f.Partitions
}

// WaitsBesideFailures returns [TopicStatus.Stalled] and [TopicStatus.Waiting], less one that repeats the other or a partition's failure.
func (t TopicStatus) WaitsBesideFailures() (stalled, waiting string) {
	fresh := func(text string) string {
		if slices.ContainsFunc(t.Partitions, func(p PartitionStatus) bool { return p.State == StateFailed && strings.Contains(text, p.Detail()) }) {
			return ""
		}
		return text
	}
	if t.Waiting == t.Stalled {
		return fresh(t.Stalled), ""
	}
	return fresh(t.Stalled), fresh(t.Waiting)
}
