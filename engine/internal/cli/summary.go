package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// printSummary prints what describe's table has no column for, with at most limit notes.
func printSummary(p printer, status api.MirrorStatus, engine engineFlags, now time.Time, limit int) {
	item := func(label string, spans ...span) {
		p.paragraph(4, append([]span{plain.of("  " + label + ": ")}, spans...)...)
	}
	p.line()
	p.line(strong.of(fmt.Sprintf("Mirror %s is %s.", status.Mirror, status.State)))
	rows := partitionRows(status)
	if t := tallyOf(rows); len(rows) > 0 {
		item("Partitions", append(t.byState(), t.lagSummary())...)
	}
	if alignment, ok := alignmentProgress(rows); ok && p.draws {
		p.line(append([]span{plain.of("  ")}, alignment.spans(p.width)...)...)
	}
	for _, promotion := range status.Promotions {
		item("Promotion of "+cmp.Or(api.Some(promotion.Topics, ", "), "the mirror"), caution.of(string(promotion.Phase)), plain.of(": "+promotion.Waiting))
	}
	if status.WriteProtectionUnknown {
		item("Write-protected", caution.of("unknown"), plain.of(": "+status.WriteProtectedReason))
	} else {
		item("Write-protected", verdict(status.WriteProtected, status.WriteProtectedReason)...)
	}
	item("Failover-ready", readiness(status)...)
	for _, group := range status.ConsistencyGroups {
		item("Consistency group "+group.Name, groupSummary(group)...)
	}
	for _, summary := range api.SummarizeProblems(status.Mirror, status.Problems) {
		headline := caution
		if summary.Kind.BlocksReadiness() {
			headline = bad
		}
		item("Problem", headline.of(summary.Kind.Summary()+":"), plain.of(" "+engine.addressed(summary.Text())))
	}
	var n notes
	for _, task := range status.Tasks {
		if status.State == api.Stopped && task.LastError == "" {
			// Nothing follows a stopped mirror's source, so a success would say nothing.
			continue
		}
		// A screen has few lines.
		if waitsFor := status.Failover.TaskWaitsFor(task); !p.clip || task.LastError != "" && waitsFor == "" {
			item("Sync of "+strings.NewReplacer("_", " ", "acls", "ACLs").Replace(string(task.Task)), taskSummary(task, waitsFor, now)...)
		}
		for _, skip := range task.Skipped {
			n.add(skip.Name, plain.of("skipped: "+engine.addressed(skip.Reason)))
		}
	}
	failures := status.FailuresBesideOutages()
	for _, failure := range failures {
		n.addFailure(failure)
	}
	for _, topic := range status.Topics {
		n.addTopic(topic, status.WarningsBesideProblems(topic), engine)
	}
	for _, row := range rows {
		n.addPartition(row)
	}
	n.print(p, "  ", limit)
	for _, failure := range failures {
		if !p.clip {
			printFix(p, "Fix for "+string(failure.Cause), failure, engine)
		}
	}
}

func verdict(ok bool, reason string) []span {
	switch {
	case ok:
		return []span{good.of("yes")}
	case reason == "":
		return []span{caution.of("no")}
	}
	return []span{caution.of("no"), plain.of(": " + reason)}
}

func since(then, now time.Time) string { return max(now.Sub(then), 0).Round(time.Second).String() }

func taskSummary(task api.TaskStatus, waitsFor api.Side, now time.Time) []span {
	success := plain.of("has not succeeded yet")
	if !task.LastSuccess.IsZero() {
		success.text = "succeeded " + since(task.LastSuccess, now) + " ago"
	}
	if waitsFor != "" {
		return []span{caution.of("waits for the " + string(waitsFor)), plain.of("; "), success}
	}
	if task.LastError == "" {
		return []span{success}
	}
	return []span{success, plain.of("; "), bad.of("failed"), plain.of(" " + since(task.LastErrorAt, now) + " ago: " + task.LastError)}
}

func (n *notes) addFailure(failure api.FailureSummary) {
	examples := failure.Examples()
	for i, p := range failure.Partitions {
		n.add(api.PartitionLabel(p.Topic, p.Partition), bad.of("error: "+examples[min(i, len(examples)-1)].Detail()))
	}
}

func (n *notes) addTopic(topic api.TopicStatus, warnings []string, engine engineFlags) {
	stalled, waiting := topic.WaitsBesideFailures()
	if stalled != "" {
		n.add(topic.Topic, bad.of("stalled: "+engine.addressed(stalled)))
	}
	if waiting != "" {
		n.add(topic.Topic, plain.of("waiting: "+waiting))
	}
	for _, warning := range warnings {
		n.add(topic.Topic, caution.of("warning: "+warning))
	}
}

func (n *notes) addPartition(p api.PartitionStatus) {
	subject := api.PartitionLabel(p.Topic, p.Partition)
	if a := p.Alignment; a != nil {
		n.add(subject, plain.of(fmt.Sprintf("aligning: %s, %d of %d offsets done%s", a.Step, a.Done, a.Total, timeLeft(a.SecondsLeft))))
	}
	if p.OffsetGap != nil {
		n.add(subject, plain.of(fmt.Sprintf("offset gap: the stop skipped offsets %d to %d", p.OffsetGap.From, p.OffsetGap.To-1)))
	}
	for _, tail := range p.KeptTails {
		n.add(subject, plain.of("kept tail: "+tail.Describe()))
	}
	if p.Merging {
		n.add(subject, plain.of("merging batches, to keep up"))
	}
	if p.OpenTransactionOffset != nil {
		n.add(subject, plain.of(fmt.Sprintf("records wait behind the source's open transaction at offset %d", *p.OpenTransactionOffset)))
	}
	if p.LostOffsets > 0 {
		ranges := make([]string, len(p.Lost))
		for i, lost := range p.Lost {
			ranges[i] = fmt.Sprintf("%d to %d", lost.From, lost.To-1)
		}
		n.add(subject, caution.of(fmt.Sprintf("lost: the source expired %s before they were copied, most recently %s",
			counted(p.LostOffsets, "offset"), strings.Join(ranges, ", "))))
	}
}
