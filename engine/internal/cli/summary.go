package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// namedSubjects is how many topics or partitions a note names.
const namedSubjects = 5

// printSummary prints what describe's table has no column for.
func printSummary(out io.Writer, status api.MirrorStatus, now time.Time) {
	printLine(out, "")
	printLine(out, fmt.Sprintf("Mirror %s is %s.", status.Mirror, status.State))
	printLine(out, "  Write-protected: "+verdict(status.WriteProtected, status.WriteProtectedReason))
	printLine(out, "  Failover-ready: "+verdict(status.FailoverReady, status.FailoverReadyReason))
	var n notes
	for _, task := range status.Tasks {
		if status.State == api.Stopped && task.LastError == "" {
			// Nothing follows a stopped mirror's source, so a success would say nothing.
			continue
		}
		printLine(out, fmt.Sprintf("  Sync of %s: %s", strings.ReplaceAll(string(task.Task), "_", " "), taskSummary(task, now)))
		for _, skip := range task.Skipped {
			n.add(skip.Name, "skipped: "+skip.Reason)
		}
	}
	for _, topic := range status.Topics {
		n.addTopic(topic)
	}
	n.print(out)
}

func verdict(ok bool, reason string) string {
	switch {
	case ok:
		return "yes"
	case reason == "":
		return "no"
	}
	return "no: " + reason
}

func taskSummary(task api.TaskStatus, now time.Time) string {
	ago := func(t time.Time) string { return max(now.Sub(t), 0).Round(time.Second).String() + " ago" }
	text := "has not succeeded yet"
	if !task.LastSuccess.IsZero() {
		text = "succeeded " + ago(task.LastSuccess)
	}
	if task.LastError != "" {
		text += "; failed " + ago(task.LastErrorAt) + ": " + task.LastError
	}
	return text
}

// notes says each thing once, since a dead source fails every partition alike.
type notes struct {
	texts    []string
	subjects map[string][]string
}

func (n *notes) add(subject, text string) {
	if n.subjects == nil {
		n.subjects = map[string][]string{}
	}
	if n.subjects[text] == nil {
		n.texts = append(n.texts, text)
	}
	n.subjects[text] = append(n.subjects[text], subject)
}

func (n *notes) addTopic(topic api.TopicStatus) {
	if topic.Stalled != "" {
		n.add(topic.Topic, "stalled: "+topic.Stalled)
	}
	if topic.Waiting != "" {
		n.add(topic.Topic, "waiting: "+topic.Waiting)
	}
	for _, warning := range topic.Warnings {
		n.add(topic.Topic, "warning: "+warning)
	}
	for _, p := range topic.Partitions {
		n.addPartition(p)
	}
}

func (n *notes) addPartition(p api.PartitionStatus) {
	subject := fmt.Sprintf("%s/%d", p.Topic, p.Partition)
	if p.ErrorMessage != "" {
		n.add(subject, "error: "+p.ErrorMessage)
	}
	if p.Alignment != nil {
		n.add(subject, alignmentSummary(*p.Alignment))
	}
	if p.Merging {
		n.add(subject, "merging small batches, to keep up")
	}
	if p.OpenTransactionOffset != nil {
		n.add(subject, fmt.Sprintf("records wait behind the source's open transaction at offset %d", *p.OpenTransactionOffset))
	}
	if p.LostOffsets > 0 {
		ranges := make([]string, len(p.Lost))
		for i, lost := range p.Lost {
			ranges[i] = fmt.Sprintf("%d to %d", lost.From, lost.To-1)
		}
		n.add(subject, fmt.Sprintf("lost: the source expired %d offsets before they were copied, most recently %s",
			p.LostOffsets, strings.Join(ranges, ", ")))
	}
}

func alignmentSummary(a api.Alignment) string {
	text := fmt.Sprintf("aligning: %s, %d of %d offsets done", a.Step, a.Done, a.Total)
	if a.SecondsLeft >= 0 {
		text += fmt.Sprintf(", about %s left", time.Duration(a.SecondsLeft)*time.Second)
	}
	return text
}

func (n *notes) print(out io.Writer) {
	for _, text := range n.texts {
		subjects := n.subjects[text]
		names := strings.Join(subjects[:min(len(subjects), namedSubjects)], ", ")
		if more := len(subjects) - namedSubjects; more > 0 {
			names += fmt.Sprintf(" and %d more", more)
		}
		printLine(out, "  "+names+": "+text)
	}
}
