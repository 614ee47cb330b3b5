package reconciler

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/logdiff"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// dropFinder finds the records that the source keeps and the destination has deleted, whatever deleted them,
// unless they lie beyond a retention that the user chose.
type dropFinder struct {
	source *kafka.Cluster
	topic  kafka.Topic
	// sizeLimited is set if the user's retention.bytes may have deleted any record.
	sizeLimited bool
	// keptSince gives the time before which the user's retention, or the source's own, may delete a record at any moment. Kafka
	// deletes whole segments, and those of the two logs differ, so the destination may be the first to.
	keptSince func() (time.Time, error)
}

func newDropFinder(ctx context.Context, t *topic, link *Link, source kafka.Topic) dropFinder {
	spec := t.records.copySpec()
	return dropFinder{link.Source, source, spec.LimitsSize(), sync.OnceValues(func() (time.Time, error) { return t.mirror.Configs.KeptSince(ctx, t.name, spec) })}
}

// find takes, for each partition, the offsets that the destination should hold and that lie below its log start.
// It returns those of the ranges in which the source keeps a record, each from the first such record on.
func (f dropFinder) find(ctx context.Context, missing []state.PartitionRange) ([]state.PartitionRange, error) {
	missing = slices.Clone(missing)
	group, ctx := errgroup.WithContext(ctx)
	for i := range missing {
		group.Go(func() (err error) {
			missing[i].From, err = f.firstKept(ctx, missing[i])
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(missing, func(r state.PartitionRange) bool { return r.From >= r.To }), err
}

func (f dropFinder) firstKept(ctx context.Context, r state.PartitionRange) (int64, error) {
	if r.From >= r.To || f.sizeLimited {
		return r.To, nil
	}
	log := logdiff.Log{Cluster: f.source, Leader: f.topic.Partitions[r.Partition].Leader}
	start, end, err := log.Bounds(ctx)
	if err != nil || max(start, r.From) >= min(end, r.To) {
		return r.To, err
	}
	since, err := f.keptSince()
	if err != nil {
		return r.To, err
	}
	first, found, err := log.FirstRecord(ctx, max(start, r.From), min(end, r.To), since)
	if !found {
		return r.To, err
	}
	return first, nil
}

// noteDropped stores what the destination lacks, given its log starts.
func (r *refresher) noteDropped(ctx context.Context, finder dropFinder, starts []int64) error {
	known := r.records.copy().Retention
	own := known.Own && !r.records.copySpec().SyncsRetention()
	var missing []state.PartitionRange
	for i, p := range r.partitions.all() {
		if !own {
			missing = append(missing, state.PartitionRange{Partition: int32(i), OffsetRange: api.OffsetRange{From: known.KeptFrom(p.Record()), To: starts[i]}})
		}
	}
	dropped, err := finder.find(ctx, missing)
	if err != nil || own == known.Own && slices.Equal(dropped, known.Dropped) {
		return err
	}
	if len(known.Dropped) == 0 && len(dropped) > 0 {
		r.log.Error("the destination has deleted records that the source keeps", "partition", dropped[0].Partition, "from", dropped[0].From, "to", dropped[0].To)
	}
	return r.records.edit(ctx, func(c *state.Copy) { c.Retention.Dropped, c.Retention.Own = dropped, own })
}

// startBeforeRetention moves the start of an adopted copy back over what a retention of the user's choice may have deleted.
// Those records are then missed like any others once the retention no longer accounts for them.
func (a *adopter) startBeforeRetention(ctx context.Context, record state.Partition, known *int64) (int64, error) {
	if record.Start == 0 || record.Start > record.Adopted || !a.records.copySpec().LimitsRetention() || a.records.copy().Retention.Limited {
		return record.Start, nil
	}
	leader := a.found.Source.Partitions[record.Partition].Leader
	first, err := a.link.Source.Offset(ctx, leader, lookup.LogStart)
	if err == nil && known == nil {
		known = new(int64)
		*known, err = a.askedStart(ctx, leader)
	}
	if err != nil {
		return 0, err
	}
	return min(record.Start, max(first, *known)), nil
}

// droppedAtAdoption returns what an adopted topic lacks because its log starts later than the copy should.
// known is the earlier copy's, and old its partitions if the same mirror goes on with it.
func (a *adopter) droppedAtAdoption(ctx context.Context, records, old []state.Partition, known state.Retention) ([]state.PartitionRange, error) {
	missing := make([]state.PartitionRange, len(records))
	group, asking := errgroup.WithContext(ctx)
	for i, record := range records {
		missing[i] = state.PartitionRange{Partition: record.Partition, OffsetRange: api.OffsetRange{From: record.Start, To: min(record.Start, record.Adopted)}}
		if i < len(old) {
			missing[i].From = known.KeptFrom(old[i])
		} else if missing[i].To > 0 {
			group.Go(func() (err error) {
				missing[i].From, err = a.askedStart(asking, a.found.Source.Partitions[i].Leader)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil || known.Own || known.Limited && known.Dropped == nil {
		return nil, err
	}
	return newDropFinder(ctx, a.topic, a.link, a.found.Source).find(ctx, missing)
}
