package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/batch"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/logdiff"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// checkStarts notes the records that the destination has deleted and the source keeps. It also marks
// as altered a partition that has lost some since the last refresh, if retention does not account for that.
func (r *refresher) checkStarts(ctx context.Context, link *Link, source, destination kafka.Topic) error {
	partitions := r.partitions.all()
	if len(destination.Partitions) < len(partitions) || len(source.Partitions) < len(partitions) {
		return errors.New("a cluster's metadata lacks some of the partitions")
	}
	starts := make([]int64, len(partitions))
	err := r.partitions.each(ctx, func(p *replication.Partition, ctx context.Context) (err error) {
		i := p.Record().Partition
		starts[i], err = r.mirror.Destination.Offset(ctx, destination.Partitions[i].Leader, lookup.LogStart)
		return err
	})
	if err == nil {
		err = r.noteDropped(ctx, newDropFinder(ctx, r.topic, link, source), starts)
	}
	if err != nil {
		return err
	}
	before := r.starts
	r.starts = make(map[*replication.Partition]int64, len(partitions))
	for i, p := range partitions {
		was, known := before[p]
		r.starts[p] = starts[i]
		dropped := func(d state.PartitionRange) bool { return int(d.Partition) == i }
		if !known || starts[i] <= was || !slices.ContainsFunc(r.records.copy().Retention.Dropped, dropped) || !working(p) {
			continue
		}
		if r.deletedByHand(ctx, logdiff.Log{Cluster: link.Source, Leader: source.Partitions[i].Leader}, starts[i]) {
			// The old start stays, so that the next refresh finds this again if the pass ends before the failure is stored.
			r.starts[p] = was
			r.altered[p] = logdiff.Failure(api.CauseDestinationChanged, -1, fmt.Sprintf(
				"partition %d: the records below offset %d were deleted on the destination, though the source has some of them "+
					"(a recover without a rebuild goes on without them)", i, starts[i]))
		}
	}
	return nil
}

// deletedByHand reports that the source has the record just below start, and
// that the destination's retention would have kept it. If unsure, it returns false.
func (r *refresher) deletedByHand(ctx context.Context, source logdiff.Log, start int64) bool {
	first, _, err := source.Bounds(ctx)
	if err != nil || first >= start {
		return false
	}
	last, err := source.Find(ctx, start-1, start, func(batch.Batch) bool { return true })
	if err != nil || last == nil || last.MaxTimestamp < 0 {
		return false
	}
	described, err := lookup.TopicConfigs(ctx, r.mirror.Destination.Client(), r.name)
	if err != nil {
		return false
	}
	for _, config := range described {
		limit, _ := strconv.ParseInt(config.Value, 10, 64)
		bySize := config.Name == "retention.bytes" && limit >= 0
		byAge := config.Name == "retention.ms" && limit >= 0 && time.Now().UnixMilli()-last.MaxTimestamp >= limit
		if bySize || byAge {
			return false
		}
	}
	return true
}
