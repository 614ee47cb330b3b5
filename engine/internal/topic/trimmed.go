package topic

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/batch"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/broker"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/lineage"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replicator"
)

// checkStarts fails a partition whose destination has dropped, since the last
// refresh, records that the source has and that retention does not account for.
func (r *Runner) checkStarts(ctx context.Context, link *Link, source, destination broker.Topic) action {
	partitions := r.all()
	if len(destination.Partitions) < len(partitions) || len(source.Partitions) < len(partitions) {
		return nil
	}
	starts := make([]int64, len(partitions))
	err := each(ctx, partitions, func(p *replicator.Partition, ctx context.Context) (err error) {
		i := p.Record().Partition
		starts[i], err = r.Mirror.Destination.Offset(ctx, destination.Partitions[i].Leader, broker.LogStart)
		return err
	})
	if err != nil {
		return nil
	}
	before := r.starts
	r.starts = starts
	for i, was := range before {
		p, start := partitions[i], starts[i]
		if start <= max(was, p.Record().Start) || !working(p) {
			continue
		}
		if r.deletedByHand(ctx, lineage.Log{Cluster: link.Source, Leader: source.Partitions[i].Leader}, start) {
			r.starts = slices.Concat(starts[:i+1], before[i+1:])
			return r.failing(partitions[i:i+1], lineage.Failure(api.CauseDestinationChanged, -1, fmt.Sprintf(
				"partition %d: the records below offset %d were deleted on the destination, though the source has some of them "+
					"(`kafka-mirror recover` goes on without them)", i, start)))
		}
	}
	return nil
}

// deletedByHand reports that the source has the record just below start, and
// that the destination's retention would have kept it. In doubt it says no.
func (r *Runner) deletedByHand(ctx context.Context, source lineage.Log, start int64) bool {
	first, _, err := source.Bounds(ctx)
	if err != nil || first >= start {
		return false
	}
	last, err := source.Find(ctx, start-1, start, func(batch.Batch) bool { return true })
	if err != nil || last == nil || last.MaxTimestamp < 0 {
		return false
	}
	described, err := r.admin().DescribeTopicConfigs(ctx, r.name)
	if err != nil || len(described) != 1 || described[0].Err != nil {
		return false
	}
	for _, config := range described[0].Configs {
		limit, _ := strconv.ParseInt(config.MaybeValue(), 10, 64)
		bySize := config.Key == "retention.bytes" && limit >= 0
		byAge := config.Key == "retention.ms" && limit >= 0 && time.Now().UnixMilli()-last.MaxTimestamp >= limit
		if bySize || byAge {
			return false
		}
	}
	return true
}
