package reconciler

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/configsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

const (
	// markerBytes is what one offset of padding takes on disk.
	markerBytes = 78
	// sizeWithin bounds a stop's wait for the brokers to tell a log's size.
	sizeWithin = 3 * time.Second
)

// raiseSizeLimit keeps padding from evicting records when a stop gives the topic its retention.bytes
// back. If a padded partition is over that limit, the topic gets the size of the largest instead.
func (s stopper) raiseSizeLimit(ctx context.Context) error {
	copied := s.records.copy()
	limit, lifted := configsync.LiftedSizeLimit(copied.Configs)
	padded := slices.DeleteFunc(s.partitions.records(), func(p state.Partition) bool { return !p.Padded || p.Stop == nil })
	if !lifted || copied.Retention.RaisedTo > 0 || s.records.copySpec().ChoosesSize() {
		return nil
	}
	var sizes map[int32]int64
	if len(padded) > 0 {
		sizes = s.logSizes(ctx, padded)
	}
	var largest int64
	for _, p := range padded {
		size, known := sizes[p.Partition]
		if !known {
			// At worst every offset is padding.
			size = limit + markerBytes*max(p.Stop.LogEnd-p.Start, 0)
		}
		largest = max(largest, size)
	}
	if largest <= limit {
		return s.records.edit(ctx, func(c *state.Copy) { c.Retention.Limited = true })
	}
	return s.records.edit(ctx, func(c *state.Copy) {
		c.Configs, c.Retention.RaisedFrom, c.Retention.RaisedTo = configsync.WithSizeLimit(c.Configs, largest), limit, largest
	})
}

// logSizes returns the size of each partition's largest replica, as far as the brokers tell it in time.
func (s stopper) logSizes(ctx context.Context, partitions []state.Partition) map[int32]int64 {
	ctx, cancel := context.WithTimeout(ctx, sizeWithin)
	defer cancel()
	var asked kadm.TopicsSet
	for _, p := range partitions {
		asked.Add(s.name, p.Partition)
	}
	described, err := s.admin.client().DescribeAllLogDirs(ctx, asked)
	if err != nil {
		s.log.Warn("could not read the size of every replica", "error", err)
	}
	sizes := map[int32]int64{}
	for _, dirs := range described {
		dirs.EachPartition(func(p kadm.DescribedLogDirPartition) { sizes[p.Partition] = max(sizes[p.Partition], p.Size) })
	}
	return sizes
}
