package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

func partitionRows(statuses ...api.MirrorStatus) []api.PartitionStatus {
	rows := []api.PartitionStatus{}
	for _, status := range statuses {
		for _, topic := range status.Topics {
			rows = append(rows, topic.Partitions...)
		}
	}
	slices.SortFunc(rows, func(a, b api.PartitionStatus) int {
		return cmp.Or(cmp.Compare(a.Mirror, b.Mirror), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return rows
}

func stateTone(state api.PartitionState) tone {
	switch state {
	case api.StateFailed:
		return bad
	case api.StateMirroring:
		return good
	case api.StateStopped:
		return plain
	default:
		return caution
	}
}

// tally sums up partitions.
type tally struct {
	partitions int
	states     map[api.PartitionState]int
	// lag is the sum of those that are known, or unknown if none is.
	lag int64
	// lagSeconds is the largest that is known.
	lagSeconds float64
	gravity    int
}

func tallyOf(rows []api.PartitionStatus) tally {
	t := tally{partitions: len(rows), states: map[api.PartitionState]int{}, lag: api.UnknownOffset}
	for _, row := range rows {
		t.states[row.State]++
		t.gravity = max(t.gravity, stateTone(row.State).gravity())
		if row.LagSeconds != nil {
			t.lagSeconds = max(t.lagSeconds, *row.LagSeconds)
		}
		if row.Lag != api.UnknownOffset {
			t.lag = max(t.lag, 0) + row.Lag
		}
	}
	return t
}

// byState counts the partitions in each state, the most severe first.
func (t tally) byState() []span {
	var spans []span
	for i, state := range slices.SortedFunc(maps.Keys(t.states), func(a, b api.PartitionState) int {
		return cmp.Or(cmp.Compare(stateTone(b).gravity(), stateTone(a).gravity()), cmp.Compare(a, b))
	}) {
		if i > 0 {
			spans = append(spans, plain.of(", "))
		}
		spans = append(spans, stateTone(state).of(fmt.Sprintf("%d %s", t.states[state], state)))
	}
	return spans
}

// lagSummary continues a sentence with what is known of the lag.
func (t tally) lagSummary() span {
	var text string
	if t.lag != api.UnknownOffset {
		text = fmt.Sprintf("; total lag %d", t.lag)
	}
	if t.lagSeconds >= 1 {
		text += fmt.Sprintf("; up to %s behind", time.Duration(t.lagSeconds)*time.Second)
	}
	return plain.of(text)
}

// printPartitions prints a row for each partition or, if those are more than limit, for each topic.
func printPartitions(p printer, statuses []api.MirrorStatus, limit int) {
	rows := partitionRows(statuses...)
	switch {
	case len(statuses) == 0:
		p.paragraph(0, plain.of(noMirrors))
	case len(rows) == 0:
		p.paragraph(0, plain.of("No partitions are mirrored yet; `kafka-mirror start --help` says how to add topics."))
	case len(rows) <= limit:
		p.table(partitionTable(rows), limit)
	default:
		p.table(topicTable(statuses), max(limit-2, 1))
		p.line(plain.of(fmt.Sprintf("%d partitions by topic, the worst first; `describe --all` lists each.", len(rows))))
	}
}

func partitionTable(rows []api.PartitionStatus) table {
	t := table{columns: []column{
		mirrorColumn, topicColumn, partitionColumn,
		{heading: "SOURCE-OFFSET", brief: "SOURCE", figures: true},
		{heading: "DESTINATION-OFFSET", brief: "DESTINATION", figures: true},
		{heading: "LAG", figures: true},
		{heading: "STATE"},
	}}
	for _, row := range rows {
		t.add(plain.of(row.Mirror), plain.of(row.Topic), figure(row.Partition),
			figure(row.SourceOffset), figure(row.DestinationOffset), figure(row.Lag), stateTone(row.State).of(string(row.State)))
	}
	return t
}

// topicTable begins with the topics in the most severe state, and among those with the one furthest behind.
func topicTable(statuses []api.MirrorStatus) table {
	type row struct {
		mirror, topic string
		tally
	}
	var rows []row
	for _, status := range statuses {
		for _, topic := range status.Topics {
			rows = append(rows, row{status.Mirror, topic.Topic, tallyOf(topic.Partitions)})
		}
	}
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(b.gravity, a.gravity), cmp.Compare(b.lag, a.lag), cmp.Compare(a.mirror, b.mirror), cmp.Compare(a.topic, b.topic))
	})
	t := table{columns: []column{
		mirrorColumn, topicColumn, {heading: "PARTITIONS", brief: "PARTS", figures: true}, {heading: "LAG", figures: true}, {heading: "STATE"},
	}}
	for _, r := range rows {
		var states span
		for _, part := range r.byState() {
			states = cmp.Or(states.tone, part.tone).of(states.text + part.text)
		}
		t.add(plain.of(r.mirror), plain.of(r.topic), figure(r.partitions), figure(r.lag), states)
	}
	return t
}
