package lineage

import (
	"context"
	"math"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/batch"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/broker"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/planner"
)

// Log is one cluster's copy of a partition.
type Log struct {
	Cluster *broker.Cluster
	Leader  broker.Leader
}

// Bounds reads the log start and the high watermark.
func (l Log) Bounds(ctx context.Context) (start, end int64, err error) {
	if start, err = l.Cluster.Offset(ctx, l.Leader, broker.LogStart); err != nil {
		return 0, 0, err
	}
	end, err = l.Cluster.Offset(ctx, l.Leader, broker.HighWatermark)
	return start, end, err
}

// content is what a log has at an offset.
type content int

const (
	record content = iota
	// marker is a transaction marker or an aborted record.
	marker
	// removed is an offset that retention or the cleaner has emptied.
	removed
	// beyond is an offset at or past the last stable one.
	beyond
)

const (
	firstFetch   = 16 << 10
	largestFetch = 1 << 20
)

// cursor reads a log forwards.
type cursor struct {
	log   Log
	start int64
	// mayEndInHole takes an empty fetch for a hole, which older cleaners leave at
	// a log's end. It is not set where a wrong guess would lose a record.
	mayEndInHole bool
	size         int32
	steps        []planner.Step
	// records is the rest of the first step, once it has been decoded.
	records []batch.Record
}

// at returns what the log has at the offset, and where that run ends. Offsets must not fall.
func (c *cursor) at(ctx context.Context, offset int64) (content, int64, error) {
	if offset < c.start {
		return removed, c.start, nil
	}
	for len(c.steps) > 0 && c.steps[0].End() <= offset {
		c.steps, c.records = c.steps[1:], nil
	}
	if len(c.steps) == 0 {
		c.size = min(max(4*c.size, firstFetch), largestFetch)
		fetched, err := c.log.Cluster.Fetch(ctx, c.log.Leader, offset, c.size)
		if err != nil {
			return 0, 0, err
		}
		if c.steps, err = planner.Plan(offset, fetched); len(c.steps) == 0 {
			return c.nothingAt(offset, fetched, err)
		}
	}
	switch step := c.steps[0]; step.Kind {
	case planner.Data:
		return record, step.End(), nil
	case planner.Skipped:
		return marker, step.End(), nil
	default:
		return removed, step.End(), nil
	}
}

func (c *cursor) nothingAt(offset int64, fetched planner.Fetched, err error) (content, int64, error) {
	switch {
	case err != nil:
		return 0, 0, err
	case offset < fetched.LastStable && c.mayEndInHole:
		return removed, fetched.LastStable, nil
	case offset < fetched.LastStable:
		return 0, 0, c.log.Cluster.Wrap("fetch", errNoData)
	}
	return beyond, math.MaxInt64, nil
}

// record returns the record at the offset for which at has just found one.
func (c *cursor) record(offset int64) (batch.Record, error) {
	if c.records == nil {
		for b, err := range batch.Each(c.steps[0].Batch) {
			if err == nil {
				c.records, err = b.Decode()
			}
			if err != nil {
				return batch.Record{}, err
			}
		}
	}
	r := c.records[offset-c.steps[0].Offset]
	r.Offset = offset
	return r, nil
}
