package logdiff

import (
	"context"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// FailedBack reports that a failed-over topic has grown on its source because a reverse mirror is copying into it. For
// each partition, mirrored is the source's log end at the failover, and ends is its log end now.
func (c *Checker) FailedBack(ctx context.Context, topic string, source kafka.Topic, mirrored, ends []int64) (bool, error) {
	destination, err := c.destination.Topic(ctx, topic)
	if err != nil || !destination.Exists() {
		return false, err
	}
	upstream, err := c.upstream.Do(ctx, topic)
	if err != nil {
		return false, kafka.Source.Wrap("read the state topic", err)
	}
	home := state.TopicHome(c.renaming.SourceName(topic))
	back, _ := state.Copies.Get(upstream, home, "")
	if back.Established && back.SourceClusterID == destination.ClusterID && back.SourceTopicID == destination.ID && back.DestinationTopicID == source.ID {
		// A stopped reverse mirror may be from an earlier failback, unless it got further than where this copy began.
		taken := !back.Writable
		for key, p := range state.Partitions.At(upstream, home) {
			ours, _ := state.Partitions.Get(c.view, state.TopicHome(topic), key.Name)
			taken = taken || p.Stop != nil && p.Stop.LastMirrored > ours.Adopted
		}
		return taken, nil
	}
	// The source's state topic may not be readable. The new records then show whose they are.
	var copies bool
	for i, end := range ends {
		if end <= mirrored[i] {
			continue
		}
		if i >= len(destination.Partitions) {
			return false, nil
		}
		reverse := Pair{Source: Log{c.destination, destination.Partitions[i].Leader}, Destination: Log{c.source, source.Partitions[i].Leader}}
		equal, records, err := reverse.endsInCopies(ctx, mirrored[i], end)
		if err != nil || !equal {
			return false, err
		}
		copies = copies || records
	}
	return copies, nil
}

// endsInCopies reports whether the destination's last offsets from from up to end are the source's, and whether a record is among them.
func (p Pair) endsInCopies(ctx context.Context, from, end int64) (equal, records bool, err error) {
	const compared = 100
	start, _, err := p.Destination.Bounds(ctx)
	if err != nil {
		return false, false, err
	}
	from, equal = max(from, start, end-compared), true
	err = p.Compare(ctx, from, end, func(Difference) bool { equal = false; return false })
	if err != nil || !equal {
		return false, false, err
	}
	// Against no log at all, each record is a difference.
	err = Pair{Destination: p.Destination}.Compare(ctx, from, end, func(d Difference) bool { records = d.Record != nil; return !records })
	return true, records, err
}
