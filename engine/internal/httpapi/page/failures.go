package page

import (
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// examples is how many of a failure's messages a card quotes. The table has them all.
const examples = 3

// failure is the partitions of a mirror that failed for one cause.
type failure struct {
	Cause    api.Cause
	Count    int
	Examples []note
	Fix      prose
	Scope    string
	Link     string
}

// note is something that is so for Subject, and for Others more like it.
type note struct {
	Subject string
	Text    prose
	Others  int64
}

func failures(status api.MirrorStatus, sh shell) []failure {
	var list []failure
	for _, summary := range status.FailuresBesideOutages() {
		var book notebook
		for _, p := range summary.Examples() {
			book.add(api.PartitionLabel(p.Topic, p.Partition), p.Detail(), plainText)
		}
		list = append(list, failure{
			Cause: summary.Cause, Count: len(summary.Partitions), Examples: book.notes[:min(len(book.notes), examples)],
			Fix: sh.remedy(summary.Advice, summary.Command), Scope: summary.Scope,
			Link: filter{Mirror: status.Mirror, State: api.StateFailed, Text: string(summary.Cause)}.link(),
		})
	}
	return list
}

// callout is a mirror's problems of one kind, or something else that a failover has left in its logs.
type callout struct {
	ID, Title string
	Facts     prose
	Tone      tone
	Fix       *prose
	// Link leads to the Partitions, if there are any.
	Partitions int
	Link       string
}

func callouts(status api.MirrorStatus, sh shell) []callout {
	var list []callout
	for _, summary := range api.SummarizeProblems(status.Mirror, status.Problems) {
		c := callout{ID: string(summary.Kind) + "-problem", Title: summary.Kind.Summary(), Facts: plainText(summary.Facts), Tone: busy}
		if summary.Kind == api.ProblemTopicNotCovered {
			// Each has a command of its own, and quotes no name but those of topics and mirrors.
			c.Facts = sh.prose(summary.Facts, "")
		}
		if summary.Kind.BlocksReadiness() {
			c.Tone = bad
		}
		if summary.Remedy != "" {
			c.Fix = new(sh.remedy(summary.Remedy, ""))
		}
		list = append(list, c)
	}
	return list
}

// offsetCallouts tells of the offset gaps and the kept tails. The table has each one's offsets.
func offsetCallouts(status api.MirrorStatus, sh shell) []callout {
	gaps := callout{
		ID: "offset-gap", Title: "Offset gap", Tone: idle, Link: filter{Mirror: status.Mirror, Text: gapRemark}.link(),
		Facts: plainText("The stop skipped the offsets that the source may have used, so new records begin after them."),
	}
	tails := callout{
		ID: "kept-tail", Title: "Kept tails", Tone: busy, Link: filter{Mirror: status.Mirror, Text: tailRemark}.link(),
		Facts: plainText("Only one cluster has the records that an earlier failover left behind, and they expire with its retention."),
	}
	for _, topic := range status.Topics {
		for _, p := range topic.Partitions {
			if p.OffsetGap != nil {
				gaps.Partitions++
			}
			if len(p.KeptTails) > 0 {
				tails.Partitions++
			}
			// The engine beside the other cluster lists those that the source has.
			if tails.Fix == nil && slices.ContainsFunc(p.KeptTails, func(tail api.KeptTail) bool { return !tail.OnSource }) {
				tails.Fix = new(sh.remedy("If you need them, replay them before that. `kafka-mirror diverged list` shows how", ""))
			}
		}
	}
	return slices.DeleteFunc([]callout{gaps, tails}, func(c callout) bool { return c.Partitions == 0 })
}

// notes lists what the topics wait for or warn of.
func notes(status api.MirrorStatus, sh shell) []note {
	var book notebook
	for _, topic := range status.Topics {
		// These texts may quote a broker or a group's name, so only the topic's own recover counts as a command.
		withCommands := func(text string) prose {
			return sh.prose(text, api.CommandRecover.Line(status.Mirror, topic.Topic)+" ")
		}
		stalled, waiting := topic.WaitsBesideFailures()
		for _, text := range append([]string{stalled, waiting}, status.WarningsBesideProblems(topic)...) {
			if text != "" {
				book.add(topic.Topic, text, withCommands)
			}
		}
	}
	return book.notes
}

// notebook keeps one note for each text, under its first subject.
type notebook struct {
	notes  []note
	places map[string]int
}

func (b *notebook) add(subject, text string, format func(string) prose) {
	if i, ok := b.places[text]; ok {
		b.notes[i].Others++
		return
	}
	if b.places == nil {
		b.places = map[string]int{}
	}
	b.places[text] = len(b.notes)
	b.notes = append(b.notes, note{Subject: subject, Text: format(text)})
}
