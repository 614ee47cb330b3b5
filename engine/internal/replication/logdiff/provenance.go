package logdiff

import (
	"context"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Provenance is what the state topics of both clusters show of the records in one partition of the destination.
type Provenance struct {
	// running is set if the partition is a copy of the source's that has not failed over.
	running bool
	// mirroredTo is the highest last mirrored offset of a copy in either direction.
	mirroredTo int64
	// final is set if no record from mirroredTo on can have been mirrored.
	final bool
}

// Kind classifies a record of the destination that the source does not have.
func (p Provenance) Kind(d Difference) api.SavedKind {
	switch {
	case d.Kind != Unconfirmed && p.running:
		return api.SavedConflicting
	case d.Kind != Unconfirmed:
		return api.SavedUnmirrored
	case d.Offset < p.mirroredTo:
		return api.SavedHistory
	case p.final:
		return api.SavedUnmirrored
	}
	return api.SavedUnconfirmed
}

// Provenances returns the provenance of each of the destination's partitions.
func (c *Checker) Provenances(ctx context.Context, topic string, source, destination kafka.Topic) ([]Provenance, error) {
	upstream, err := c.upstream.Do(ctx, topic)
	if err != nil {
		return nil, kafka.Source.Wrap("read the state topic", err)
	}
	copied, _ := state.Copies.Get(c.view, state.TopicHome(topic), "")
	running := copied.Established && !copied.Stopped && copied.DestinationTopicID == destination.ID
	found := make([]Provenance, len(destination.Partitions))
	for i, p := range destination.Partitions {
		found[i] = provenance(running, mirrored(c.view, p.TopicPartition, source, destination), mirrored(upstream, c.onSource(p.TopicPartition), destination, source))
	}
	return found, nil
}

// provenance goes by the records of the last copy into the destination, and of the last copy out of it. Only the later
// of the two says where mirroring ended, and the one out of it cannot always be read.
func provenance(running bool, into, outOf state.Partition) Provenance {
	p, began := Provenance{running: running}, into.Adopted
	if into.Stop != nil {
		p.mirroredTo, began = into.Stop.LastMirrored, max(began, into.Stop.LastMirrored)
	}
	if outOf.Stop != nil {
		p.mirroredTo = max(p.mirroredTo, outOf.Stop.LastMirrored)
		p.final = !running && (into.State == "" || outOf.Stop.LastMirrored > began)
	}
	return p
}
