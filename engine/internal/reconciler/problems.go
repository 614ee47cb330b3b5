package reconciler

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/configsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

func (s *status) problems() []api.Problem {
	name := s.records.claim.Name
	all := StoredProblems(s.records.view, name)
	// After the stop, neither cluster is looked at.
	if !s.records.copy().Stopped {
		all = slices.Concat(all, s.factors.problems(name, s.records.copySpec().ReplicationFactor), s.configs.last().Problems(name), s.growthProblems(), s.mirror.ISR.Topic(name).Problems())
	}
	for i := range all {
		all[i].Topic = name
	}
	return all
}

// StoredProblems returns the problems that a topic's records alone show, so that any engine can list them.
func StoredProblems(view *state.View, name string) []api.Problem {
	copied, _ := state.Copies.Get(view, state.TopicHome(name), "")
	found := append(logProblems(name, copied, view.Partitions(name)), sourceWritten(name, copied)...)
	found = slices.Concat(found, tombstoneProblems(name, copied), lateProblems(name, copied.Late))
	found = append(found, configsync.Unrestored(name, copied.Configs)...)
	if lost := lostOffsets(view.Partitions(name)) - copied.AcknowledgedLoss; lost > 0 {
		found = append(found, api.Problem{Kind: api.ProblemRecordsLost, Topic: name, Count: lost, Detail: fmt.Sprintf(
			"the source deleted %d of the offsets of topic %q before they were copied", lost, name)})
	}
	return found
}

func lostOffsets(partitions []state.Partition) (lost int64) {
	for _, p := range partitions {
		lost += p.LostOffsets
	}
	return lost
}

// logProblems returns where the stored records say that a topic's logs differ from the source's.
func logProblems(name string, copied state.Copy, partitions []state.Partition) (found []api.Problem) {
	add := func(kind api.ProblemKind, count int64, format string, args ...any) {
		if count > 0 {
			found = append(found, api.Problem{Kind: kind, Topic: name, Count: count, Detail: fmt.Sprintf(format, args...)})
		}
	}
	span := func(partition int32, r api.OffsetRange) string {
		return fmt.Sprintf("offsets %d to %d of %s", r.From, r.To-1, api.PartitionLabel(name, partition))
	}
	var dropped, keyless, sealed, repeated, cut, leftOut, short, diverged []string
	var valueless string
	var withoutKey int64
	for _, r := range copied.Retention.Dropped {
		dropped = append(dropped, span(r.Partition, r.OffsetRange))
	}
	for _, p := range partitions {
		if withoutKey += p.Keyless.Count; p.Keyless.Count > 0 {
			keyless = append(keyless, span(p.Partition, p.Keyless.OffsetRange))
		}
		if r, some := p.RepeatedRange(); some {
			if repeated = append(repeated, span(p.Partition, r)); p.Remains().Null {
				valueless = "; some have no value, because a first copy's alignment has not ended"
			}
		}
		if p.Stop == nil {
			continue
		}
		gap, skipped := p.Stop.Skipped()
		if !skipped {
			gap.From = p.Stop.LogEnd
		}
		if p.Stop.GapIncomplete() && !copied.GapsAcknowledged {
			short = append(short, shortGap(name, p))
		}
		if p.Stop.Cut && !copied.CutsAcknowledged {
			cut = append(cut, api.PartitionLabel(name, p.Partition))
		}
		if p.Stop.Divergence != "" && !copied.DivergenceAcknowledged {
			diverged = append(diverged, p.Stop.Divergence)
		}
		if p.LeftOut != nil && !copied.LeftOutAcknowledged {
			leftOut = append(leftOut, span(p.Partition, api.OffsetRange{From: *p.LeftOut, To: gap.From}))
		}
		// Beside a gap, one more marker changes nothing.
		if p.Unsealed != nil && !skipped && p.Stop.LogEnd > *p.Unsealed && !copied.SealsAcknowledged {
			sealed = append(sealed, fmt.Sprintf("%s at offset %d", api.PartitionLabel(name, p.Partition), p.Stop.LogEnd-1))
		}
	}
	retention := copied.Retention
	add(api.ProblemRecordsDropped, retention.DroppedOffsets(), "the source still holds %s, which the destination has deleted", api.Some(dropped, ", "))
	add(api.ProblemKeylessRecords, withoutKey-copied.AcknowledgedKeyless,
		"padding stands for %d records without a key among %s, because a compacted topic refuses them", withoutKey, api.Some(keyless, ", "))
	add(api.ProblemTransactionCut, int64(len(cut)),
		"%s may end in a part of a transaction, because it was too large to hold in memory, or the engine was restarted or could not write", api.Some(cut, ", "))
	add(api.ProblemDivergedAtStop, int64(len(diverged)), "the stop found that topic %q differs from its source: %s", name, api.Some(diverged, "; "))
	add(api.ProblemRecordsLeftOut, int64(len(leftOut)), "the stop padded over other transactions' records among %s, to finish those that it had begun", api.Some(leftOut, ", "))
	add(api.ProblemRepeatsRemain, int64(len(repeated)), "repeats of later records may remain among %s%s", api.Some(repeated, ", "), valueless)
	add(api.ProblemRetentionRaised, retention.RaisedTo-retention.RaisedFrom,
		"the stop raised retention.bytes of topic %q from %d to %d, since its padding would have evicted records", name, retention.RaisedFrom, retention.RaisedTo)
	add(api.ProblemSealed, int64(len(sealed)), "the stop wrote a marker to %s, because a write may still have been in flight", api.Some(sealed, ", "))
	add(api.ProblemGapIncomplete, int64(len(short)), "the stop did not leave the whole offset gap: %s", api.Some(short, ", "))
	return found
}

func shortGap(topic string, p state.Partition) string {
	label := api.PartitionLabel(topic, p.Partition)
	if p.Stop.Gap.To == api.UnknownOffset {
		return fmt.Sprintf("%s goes on at offset %d and its source's log end was not known", label, p.Stop.LogEnd)
	}
	return fmt.Sprintf("%s goes on at offset %d and its source may have reached %d", label, p.Stop.LogEnd, p.Stop.Gap.To)
}

// replicationFactors holds those of the last refresh.
type replicationFactors struct{ source, destination atomic.Int64 }

func (f *replicationFactors) note(source, destination kafka.Topic) {
	f.destination.Store(replicationFactor(destination))
	f.source.Store(replicationFactor(source))
}

// replicationFactor goes by the partition with the fewest replicas, since a reassignment adds some for a while.
func replicationFactor(t kafka.Topic) int64 {
	counts := make([]int, len(t.Partitions))
	for i, p := range t.Partitions {
		counts[i] = len(p.Replicas)
	}
	return int64(slices.Min(counts))
}

// problems compares the copy with the factor that the user chose or, for 0, with its source.
func (f *replicationFactors) problems(name string, chosen int16) []api.Problem {
	source, destination := f.source.Load(), f.destination.Load()
	if differs := destination - int64(chosen); chosen != 0 && destination != 0 && differs != 0 {
		return []api.Problem{{Kind: api.ProblemSettingsNotApplied, Count: max(differs, -differs), Detail: fmt.Sprintf(
			"topic %q has a replication factor of %d on the destination, and is to have %d", name, destination, chosen)}}
	}
	if chosen != 0 || destination >= source {
		return nil
	}
	return []api.Problem{{Kind: api.ProblemFewerReplicas, Count: source - destination, Detail: fmt.Sprintf(
		"topic %q has a replication factor of %d on the destination and %d on the source", name, destination, source)}}
}
