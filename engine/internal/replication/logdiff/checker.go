// Package logdiff compares a destination log with its source, and never writes. A [Pair] finds each [Difference] in one
// partition, and a [Checker] decides whether a whole topic is a prefix of the source's and so can be mirrored into.
package logdiff

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/coordinator"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/coalesce"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Config names the two clusters. View is the destination's state, and
// StateTopic the name under which the source keeps its own.
type Config struct {
	Source, Destination *kgo.Client
	View                *state.View
	StateTopic          string
	// Renaming tells under which name the source's state knows a topic.
	Renaming api.Renaming
}

// Checker examines topics before a mirror starts to copy them.
type Checker struct {
	source, destination *kafka.Cluster
	view                *state.View
	renaming            api.Renaming
	upstream            *coalesce.Group[string, *state.View]
}

// New returns a checker. It has its own [kafka.Cluster] for each side, so that
// the fetches of a long comparison never queue ahead of a running partition's.
func New(config Config) *Checker {
	return &Checker{
		source:      kafka.NewCluster(kafka.Source, config.Source),
		destination: kafka.NewCluster(kafka.Destination, config.Destination),
		view:        config.View,
		renaming:    config.Renaming,
		upstream: coalesce.New(func(ctx context.Context, topics []string) (map[string]*state.View, error) {
			homes := make([]state.Home, len(topics))
			for i, topic := range topics {
				homes[i] = state.TopicHome(config.Renaming.SourceName(topic))
			}
			view, err := coordinator.Snapshot(ctx, config.Source, config.StateTopic, homes...)
			views := make(map[string]*state.View, len(topics))
			for _, topic := range topics {
				views[topic] = view
			}
			return views, err
		}),
	}
}

// Finding is what an examination of a topic found.
type Finding struct {
	Source, Destination kafka.Topic
	// Origins lists the clusters that the source's records came through, the source last.
	Origins []string
	// UpstreamBusy reports that the source's topic is itself a mirror, and is aligning or being rebuilt.
	UpstreamBusy bool
	// Relayed is [state.Copy.Relayed].
	Relayed bool
	// Failure is why the topic cannot be mirrored, or nil.
	Failure *state.Failure
	// Differences holds each destination partition's failure or nil, if the logs were compared.
	Differences []*state.Failure
	// Ends holds the log end of each destination partition, up to which it equals the source's.
	Ends []int64
	// Kept holds each destination partition's exceptions to that. A tail that was just found has no incident.
	Kept [][]api.KeptTail
	// CopyFrom holds the offset from which each destination partition lacks records: its log end, or that of the gap that follows.
	CopyFrom []int64
}

// Check finds whether the topic can be created, adopted or resumed.
func (c *Checker) Check(ctx context.Context, topic string) (Finding, error) {
	source, err := c.source.Topic(ctx, topic)
	if err != nil {
		return Finding{}, err
	}
	return c.Examine(ctx, topic, source)
}

// Examine compares the source's topic, as it was just read, with the destination's. It finds nothing if the source lacks it.
func (c *Checker) Examine(ctx context.Context, topic string, source kafka.Topic) (found Finding, err error) {
	if found.Source = source; !source.Exists() {
		return found, nil
	}
	if found.Destination, err = c.destination.Topic(ctx, topic); err != nil {
		return found, err
	}
	upstream, err := c.upstream.Do(ctx, topic)
	if err != nil {
		return found, kafka.Source.Wrap("read the state topic", err)
	}
	found.followUpstream(upstream, c.renaming.SourceName(topic), c.renaming.Renames())
	switch have, want := len(found.Destination.Partitions), len(found.Source.Partitions); {
	case found.Failure != nil || found.UpstreamBusy:
		return found, nil
	case have > want:
		found.Failure = Failure(api.CauseDestinationChanged, -1,
			fmt.Sprintf("the destination's topic has %d partitions, the source's only %d", have, want))
		return found, nil
	}
	return found, c.comparePartitions(ctx, &found, upstream)
}

func (f *Finding) followUpstream(upstream *state.View, topic string, renames bool) {
	home := state.TopicHome(topic)
	_, claimed := state.Topics.Get(upstream, home, "")
	copied, _ := state.Copies.Get(upstream, home, "")
	if f.Relayed = copied.Established; claimed && !copied.Writable {
		f.Origins = slices.Clone(copied.Origins)
		f.UpstreamBusy = copied.Rebuild != nil || copied.Filling()
		for _, p := range state.Partitions.At(upstream, home) {
			f.UpstreamBusy = f.UpstreamBusy || p.State == api.StateLogAlignment || p.MayHoldNullRepeats()
		}
	}
	f.Origins = append(f.Origins, f.Source.ClusterID)
	// A cluster may copy its own topic under another name, whatever way the records came.
	if itself := renames && f.Source.ClusterID == f.Destination.ClusterID; !itself && slices.Contains(f.Origins, f.Destination.ClusterID) {
		f.Failure = Failure(api.CauseLoop, -1, fmt.Sprintf(
			"mirroring %q would make a loop: the source gets it from this cluster, %s", topic, f.Destination.ClusterID))
	}
}

func (c *Checker) comparePartitions(ctx context.Context, found *Finding, upstream *state.View) error {
	found.Ends = make([]int64, len(found.Destination.Partitions))
	found.Kept, found.CopyFrom = make([][]api.KeptTail, len(found.Ends)), make([]int64, len(found.Ends))
	failures := make([]*state.Failure, len(found.Ends))
	group, ctx := errgroup.WithContext(ctx)
	for i, destination := range found.Destination.Partitions {
		pair := Pair{Source: Log{c.source, found.Source.Partitions[i].Leader}, Destination: Log{c.destination, destination.Leader}}
		outOf, proven := mirrored(upstream, c.onSource(destination.TopicPartition), found.Destination, found.Source), int64(-1)
		for _, p := range []state.Partition{mirrored(c.view, destination.TopicPartition, found.Source, found.Destination), outOf} {
			if p.Stop != nil && p.Stop.LastMirrored > proven {
				proven, pair.Keyless = p.Stop.LastMirrored, p.Keyless.OffsetRange
			}
		}
		pair.Kept = c.knownTails(destination.TopicPartition, found, outOf)
		gapEnd := int64(-1)
		if outOf.Stop != nil && outOf.Stop.Gap != nil {
			gapEnd = outOf.Stop.LogEnd
		}
		failedOver, _ := state.Copies.Get(upstream, state.TopicHome(c.renaming.SourceName(destination.Topic)), "")
		group.Go(func() error {
			tail, whyNot, err := pair.newTail(ctx, outOf, failedOver.Outcome != nil)
			if err != nil {
				return err
			}
			if tail != nil {
				pair.Kept = append(pair.Kept, *tail)
			}
			if found.Ends[i], failures[i], err = pair.prefix(ctx, proven, gapEnd); failures[i] != nil && whyNot != "" {
				failures[i].Message += ". They cannot stay in place, because " + whyNot
			}
			if found.Kept[i], found.CopyFrom[i] = pair.Kept, found.Ends[i]; found.Ends[i] >= proven {
				found.CopyFrom[i] = max(found.Ends[i], gapEnd)
			}
			return err
		})
	}
	err := group.Wait()
	if i := slices.IndexFunc(failures, func(f *state.Failure) bool { return f != nil }); i >= 0 {
		found.Failure, found.Differences = failures[i], failures
		return nil
	}
	return err
}

func (c *Checker) onSource(name kafka.TopicPartition) kafka.TopicPartition {
	name.Topic = c.renaming.SourceName(name.Topic)
	return name
}

// mirrored returns what a state topic records of a copy from one topic to the other, if anything.
func mirrored(view *state.View, name kafka.TopicPartition, from, to kafka.Topic) state.Partition {
	home := state.TopicHome(name.Topic)
	copied, _ := state.Copies.Get(view, home, "")
	p, _ := state.Partitions.Get(view, home, state.PartitionName(name.Partition))
	if copied.SourceClusterID != from.ClusterID || copied.SourceTopicID != from.ID || copied.DestinationTopicID != to.ID {
		return state.Partition{}
	}
	return p
}

// prefix checks that the destination's log is a prefix of the source's, and
// returns its end. Below proven only the tail is compared; if that is -1,
// every record must still be found on the source. From proven up to gapEnd, the source has an offset gap.
func (p Pair) prefix(ctx context.Context, proven, gapEnd int64) (int64, *state.Failure, error) {
	partition := p.Destination.Leader.Partition
	start, end, err := p.Destination.Bounds(ctx)
	if err != nil {
		return 0, nil, err
	}
	if start == end {
		failure, err := p.checkEmpty(ctx, end, max(proven, gapEnd))
		return end, failure, err
	}
	if proven > start {
		if start, err = p.Destination.TailStart(ctx, start, min(proven, end)); err != nil {
			return 0, nil, err
		}
	}
	var failure *state.Failure
	err = p.Compare(ctx, start, end, func(d Difference) bool {
		if d.Kind != Unconfirmed || d.Offset >= proven {
			failure = Diverged(api.CauseDiverged, partition, d)
			failure.Message = "the destination's topic already holds other records: " + failure.Message
		}
		return failure == nil
	})
	return end, failure, err
}

// checkEmpty refuses an empty log that begins past records which were never copied to it.
func (p Pair) checkEmpty(ctx context.Context, end, proven int64) (*state.Failure, error) {
	if end == 0 {
		return nil, nil
	}
	sourceStart, sourceEnd, err := p.Source.Bounds(ctx)
	if err != nil || end <= max(sourceStart, min(proven, sourceEnd)) {
		return nil, err
	}
	return Failure(api.CauseDiverged, sourceStart, fmt.Sprintf(
		"partition %d has diverged: the destination's log is empty at offset %d, and the source's runs from %d to %d",
		p.Destination.Leader.Partition, end, sourceStart, sourceEnd)), nil
}
