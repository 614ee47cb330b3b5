// Package verify compares a mirror's logs on both clusters, record by record.
//
// It is an independent check of the append path: franz-go's consumer code decodes the records, and depguard keeps the
// engine's Kafka and replication packages out. [Start] turns a [Job] into a [Verification], which makes the report.
package verify

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// parallelPartitions are compared at once. Each holds one page of either log.
const parallelPartitions = 4

// Job says what to compare. Its clients are new ones with [ClientOptions], since another's cached metadata may be out of date.
type Job struct {
	Mirror              string
	Topics              []string
	View                *state.View
	Source, Destination *kgo.Client
}

// ClientOptions lets a client read any batch, and see a new leader at once.
func ClientOptions() []kgo.Opt {
	return []kgo.Opt{kgo.BrokerMaxReadBytes(1 << 30), kgo.MetadataMinAge(retryPause)}
}

// Verification is a job for which the offsets to compare have been fixed.
type Verification struct {
	mirror      string
	comparisons []*comparison
	done        atomic.Int64
	total       int64
}

// Start reads where every log begins and ends now.
func Start(ctx context.Context, job Job) (*Verification, *api.Error) {
	// The destination goes first, so that the source has all that was copied by then.
	destination, err := describeCluster(ctx, job.Destination, job.Topics, kgo.ReadUncommitted())
	if err != nil {
		return nil, api.Errorf(api.CodeDestination, "cannot read the destination: %v; run verify again once it answers", err)
	}
	source, err := describeCluster(ctx, job.Source, job.Topics, kgo.ReadCommitted())
	if err != nil {
		return nil, api.Errorf(api.CodeSource, "cannot read the source of mirror %q: %v; verify needs both clusters", job.Mirror, err)
	}
	v := &Verification{mirror: job.Mirror}
	for _, topic := range job.Topics {
		copied, _ := state.Copies.Get(job.View, state.TopicHome(topic), "")
		claim, _ := state.Topics.Get(job.View, state.TopicHome(topic), "")
		overrides := job.View.MirrorOf(claim).Spec.SettingsOf(claim.Spec).ConfigOverrides
		for partition := range max(copied.Partitions, 1) {
			stored, _ := state.Partitions.Get(job.View, state.TopicHome(topic), state.PartitionName(partition))
			c := &comparison{done: &v.done, now: time.Now(), result: api.VerifiedPartition{Topic: topic, Partition: partition}}
			if c.prepare(copied, stored, source, destination); c.result.Verdict == "" {
				c.allowFor(overrides)
			}
			v.comparisons = append(v.comparisons, c)
			v.total += c.result.To - c.result.From
		}
	}
	return v, nil
}

// Progress may be called while Run is running.
func (v *Verification) Progress() api.VerifyProgress {
	return api.VerifyProgress{Done: v.done.Load(), Total: v.total}
}

// Run compares the logs. A partition that cannot be read is reported as unverified.
func (v *Verification) Run(ctx context.Context) api.VerifyReport {
	var group errgroup.Group
	group.SetLimit(parallelPartitions)
	for _, c := range v.comparisons {
		if c.result.Verdict == "" {
			group.Go(func() error { c.run(ctx); return nil })
		}
	}
	_ = group.Wait()
	report := api.VerifyReport{Mirror: v.mirror, Equal: true, Partitions: []api.VerifiedPartition{}}
	for _, c := range v.comparisons {
		report.Partitions = append(report.Partitions, c.result)
		report.Equal = report.Equal && c.result.Verdict == api.VerdictEqual
	}
	return report
}

// prepare sets the range to compare, or gives up on the partition.
func (c *comparison) prepare(copied state.Copy, stored state.Partition, source, destination *cluster) {
	var err error
	if !copied.Established || copied.Rebuild != nil {
		c.markUnverified("the destination topic is yet to be created, adopted or rebuilt; see `kafka-mirror describe`")
		return
	}
	if c.source, err = source.log(c.result.Topic, c.result.Partition); err != nil {
		c.markUnverified("on the source: " + err.Error())
		return
	}
	if c.destination, err = destination.log(c.result.Topic, c.result.Partition); err != nil {
		c.markUnverified("on the destination: " + err.Error())
		return
	}
	if source.noConfigs {
		// The copy is compacted only if its owner says that the source is. No retention of the source excuses a missing record.
		c.source.compacted, c.source.deleteRetention = c.destination.compacted, c.destination.deleteRetention
		c.result.Notes = append(c.result.Notes, "the source does not tell its configs, so it counts as compacted only if the destination's topic is")
	}
	if stored.Filler != nil || (stored.State == api.StateLogAlignment && c.destination.start < stored.Start) {
		c.markUnverified("the destination's log is being aligned and holds filler; verify it once it is MIRRORING")
		return
	}
	c.copyStart, c.tails = stored.Start, stored.Kept
	c.result.To, c.keptFrom = c.destination.end, copied.Retention.KeptFrom(stored)
	// After a failover applications own the topic, and their writes or its size limit may evict the mirrored records.
	handedOver := copied.Retention.Limited || stored.WrittenSinceStop(c.destination.end)
	if copied.Retention.Own || copied.Retention.Dropped == nil && handedOver {
		c.keptFrom = -1
	}
	if stored.Stop != nil {
		c.result.To = stored.Stop.LastMirrored
		// A stop during alignment leaves an empty log that ends before the copy was to begin.
		c.copyStart = min(c.copyStart, c.result.To)
	}
	c.result.From = min(max(c.source.start, c.destination.start), c.result.To)
	if c.destination.start < c.copyStart {
		c.result.From = min(c.destination.start, c.result.To)
	}
	c.noteLimits(copied, stored)
}

// allowFor excuses the records that a retention of the user's choice may have deleted.
func (c *comparison) allowFor(overrides api.ConfigOverrides) {
	limit := func(name string) int64 {
		value, err := strconv.ParseInt(overrides[name], 10, 64)
		if err != nil {
			return -1
		}
		return value
	}
	if c.chosenRetention = limit("retention.ms"); c.destination.expires && limit("retention.bytes") >= 0 {
		c.keptFrom = -1
	}
}

func (c *comparison) noteLimits(copied state.Copy, stored state.Partition) {
	note := func(format string, offsets ...any) {
		c.result.Notes = append(c.result.Notes, fmt.Sprintf(format, offsets...))
	}
	if c.source.start < c.destination.start {
		note("offsets %d to %d are only on the source: the destination's log starts later", c.source.start, c.destination.start-1)
	}
	if c.destination.start < c.source.start {
		note("offsets below %d are no longer on the source", c.source.start)
	}
	for _, tail := range stored.Kept {
		c.result.Notes = append(c.result.Notes, tail.Describe())
	}
	if stored.LostOffsets > 0 {
		note("the source expired %d offsets before they were copied", stored.LostOffsets)
	}
	if stored.Keyless.Count > 0 {
		note("%d records without a key were not copied, because the topic is compacted", stored.Keyless.Count)
	}
	if c.source.end > c.result.To {
		note("the source's last %d offsets are not copied", c.source.end-c.result.To)
	}
	if copied.MissedTombstones {
		note("the mirror may have missed tombstones, which leaves keys that only the destination holds; a rebuild removes them")
	}
}

func (c *comparison) markUnverified(reason string) {
	c.result.Verdict, c.result.Reason = api.VerdictUnverified, reason
}
