package page

import (
	"cmp"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// tone is a class of the style sheet. Words always say the same as its colour.
type tone string

const (
	good tone = "good"
	busy tone = "busy"
	bad  tone = "bad"
	idle tone = "idle"
	over tone = "over"
)

// states puts first what most needs a look.
var states = []api.PartitionState{
	api.StateFailed, api.StateUnknown, api.StateULERecovery, api.StateLogAlignment, api.StateEpochFencing,
	api.StateStopping, api.StatePausing, api.StatePaused, api.StateMirroring, api.StateStopped,
}

// stateTones leaves out the states that pass by themselves, which are busy.
var stateTones = map[api.PartitionState]tone{
	api.StateMirroring: good, api.StateFailed: bad, api.StatePaused: idle, api.StateUnknown: idle, api.StateStopped: over,
}

func stateTone(state api.PartitionState) tone { return cmp.Or(stateTones[state], busy) }

func guaranteeTone(guarantee api.Guarantee) tone {
	return cmp.Or(map[api.Guarantee]tone{api.ExactlyOnce: good, api.AtLeastOnce: busy}[guarantee], bad)
}

// card sums a mirror up, in a size that does not grow with its partitions.
type card struct {
	api.MirrorStatus
	Source  []string
	Verdict verdict
	// AtStake is nil once every topic has been told to fail over.
	AtStake, LeftBehind []figure
	// Stop, Promote and Describe are for the whole mirror.
	Stop, Promote, Describe command
	Charts                  []chart
	Partitions              int64
	States                  []stateShare
	Failures                []failure
	Callouts                []callout
	Notes                   listing[note]
	Skips                   listing[note]
}

// stateShare is the partitions in one state, and their part of the bar in percent.
type stateShare struct {
	State       api.PartitionState
	Count       int64
	From, Width float64
	Link        string
}

func newCard(mirror Mirror, sh shell) card {
	status := mirror.Status
	c := card{
		MirrorStatus: status, Source: mirror.Source, Verdict: verdictOf(status.Failover),
		AtStake: atStake(status.Failover), LeftBehind: leftBehind(status.Failover.LeftBehind),
		Stop: sh.Command(api.CommandStop.Line(status.Mirror)), Promote: sh.Command(api.CommandPromote.Line(status.Mirror)),
		Describe: sh.Command("kafka-mirror describe --mirror " + status.Mirror + " --all"),
		Failures: failures(status, sh), Callouts: append(callouts(status, sh), offsetCallouts(status, sh)...), Notes: firstOf(notes(status, sh)),
		Charts: charts(mirror.History),
	}
	counts := map[api.PartitionState]int64{}
	for _, topic := range status.Topics {
		c.Partitions += int64(len(topic.Partitions))
		for _, p := range topic.Partitions {
			counts[p.State]++
		}
	}
	c.States = shares(status.Mirror, counts, c.Partitions)
	var skips []note
	for _, task := range status.Tasks {
		for _, skip := range task.Skipped {
			reason := plainText(skip.Reason)
			if task.Task == api.TaskTopics {
				reason = sh.prose(skip.Reason, "")
			}
			skips = append(skips, note{Subject: skip.Name, Text: reason})
		}
	}
	c.Skips = firstOf(skips)
	return c
}

func shares(mirror string, counts map[api.PartitionState]int64, partitions int64) []stateShare {
	// One partition among thousands must still show.
	const least = 1.5
	var list []stateShare
	var from float64
	for _, state := range states {
		if n := counts[state]; n > 0 {
			width := least + (100-least*float64(len(counts)))*float64(n)/float64(partitions)
			list = append(list, stateShare{state, n, from, width, filter{Mirror: mirror, State: state}.link()})
			from += width
		}
	}
	return list
}

// FailedOver reports that nothing more is copied.
func (c card) FailedOver() bool {
	return c.Failover.Outlook == api.OutlookDone || c.Failover.Outlook == api.OutlookUnderWay
}

// listing is the beginning of a list that may be very long.
type listing[T any] struct {
	Items []T
	More  int64
}

func firstOf[T any](items []T) listing[T] {
	shown := min(len(items), 10)
	return listing[T]{items[:shown], int64(len(items) - shown)}
}
