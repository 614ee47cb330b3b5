package control

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/quotasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/logdiff"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

const (
	// fillerPerSecond is how many offsets alignment covers in a second, as measured on a small broker.
	fillerPerSecond = 12_000_000
	// concurrentChecks is how many topics are compared at once.
	concurrentChecks = 64
)

// AlignmentSeconds estimates how long it takes to fill so many offsets.
func AlignmentSeconds(offsets int64) int64 { return (offsets + fillerPerSecond - 1) / fillerPerSecond }

// clusterReview checks that both clusters can do what a change starts.
type clusterReview struct {
	records     *Records
	connector   *connector
	destination *kgo.Client
	stateTopic  string
	quotas      *quotasync.Target
	doctor      func(context.Context, Start) ([]api.Warning, error)
}

// checkRestarts refuses to make a topic read-only again once it has been written to. It needs only the destination.
func (r *clusterReview) checkRestarts(ctx context.Context, c *changeSet) error {
	restarting := c.where((*topicChange).restarts)
	if len(restarting) == 0 {
		return nil
	}
	_, ends, err := destinationEnds(ctx, r.destination, names(restarting))
	if err != nil {
		return err
	}
	var written []string
	for _, t := range restarting {
		for _, p := range r.records.view.Partitions(t.claim.Name) {
			id := kafka.TopicPartition{Topic: t.claim.Name, Partition: p.Partition}
			if p.WrittenSinceStop(ends[id]) {
				t.rebuild = c.rebuild
				written = append(written, fmt.Sprintf("%s stopped at offset %d and now ends at %d", id, p.Stop.LogEnd, ends[id]))
			}
		}
	}
	if len(written) > 0 && !c.rebuild {
		return api.Errorf(api.CodeIllegalTransition, "the destination has taken writes since the failover, so mirroring cannot resume: %s. "+
			"The legal state is %q. To bring those records back, create a mirror in the other direction. %s",
			reasons(written), restarting[0].from, api.CauseDiverged.Remedy().OnStart).At("state")
	}
	c.warn(api.Warning{Summary: "A failover is undone", Field: "state", Detail: fmt.Sprintf(
		"These topics of mirror %q become read-only mirrors again (STOPPED → LOG_ALIGNMENT): %s. Move their producers back to the source first.",
		c.mirror.Name, list(names(restarting)))})
	return nil
}

// checkStarts makes sure that each topic which begins to be copied, or is rebuilt, can be.
func (r *clusterReview) checkStarts(ctx context.Context, c *changeSet) error {
	for _, t := range c.topics {
		if t.stored == nil {
			if err := checkTransition(topicSubject(t.claim.Name), "", t.to); err != nil {
				return err
			}
		}
	}
	starting := c.where(func(t *topicChange) bool { return t.starts() || t.rebuild })
	if len(starting) == 0 {
		return r.preflight(ctx, c, nil)
	}
	_, ends, err := destinationEnds(ctx, r.destination, names(starting))
	if err != nil {
		return err
	}
	if err := c.tolerateInDryRun(r.connector.connect(ctx, c)); err != nil {
		return err
	}
	if c.source == nil {
		return r.preflight(ctx, c, starting)
	}
	return r.checkStartsOnSource(ctx, c, starting, ends)
}

func (r *clusterReview) checkStartsOnSource(ctx context.Context, c *changeSet, starting []*topicChange, ends offsets) error {
	found, err := lookup.Topics(ctx, c.source.client, names(starting))
	if err != nil {
		return c.source.failed(ctx, "describe the topics", err)
	}
	if starting, err = checkReadable(c, starting, found); err != nil {
		return err
	}
	if err := r.preflight(ctx, c, starting); err != nil {
		return err
	}
	foreseen := names(c.rebuilt())
	if err := r.checkLogsMatch(ctx, c, starting); err != nil {
		return err
	}
	if err := r.preflightRebuilds(ctx, c, added(foreseen, names(c.rebuilt()))); err != nil {
		return err
	}
	c.warnings = append(c.warnings, ReplicaWarnings(ctx, r.destination, names(starting), found, c.specs(starting))...)
	if err := estimateAlignment(ctx, c, starting, found, ends); err != nil {
		return err
	}
	return r.checkOverrides(ctx, c, starting, found)
}

// checkReadable refuses topics that the source lacks or keeps from us, and returns the rest.
func checkReadable(c *changeSet, starting []*topicChange, found map[string]lookup.Topic) ([]*topicChange, error) {
	var readable []*topicChange
	var missing, gone, refused []string
	for _, t := range starting {
		info, ok := found[t.claim.Name]
		switch {
		case (!ok || info.Hidden) && !t.own && !t.claim.Declared:
			// Nobody asked for this topic by name, so it does not hold up the others.
			gone, t.rebuild = append(gone, t.claim.Source()), false
		case !ok || info.Hidden:
			missing = append(missing, t.claim.Source())
		case info.Lacks(kmsg.ACLOperationRead) != nil:
			refused = append(refused, t.claim.Source())
		default:
			readable = append(readable, t)
		}
	}
	if len(missing) > 0 {
		return nil, unknownTopics(missing).At(c.topicField())
	}
	if len(refused) > 0 {
		return nil, api.Errorf(api.CodeUnsupported, "the mirror's user may not read %s on the source; grant it READ there, or leave the topic out",
			Quoted(refused)).At(c.topicField())
	}
	if len(gone) > 0 {
		c.note("Topics are gone from the source", "The source no longer has %s. They will fail until they are stopped or excluded.", Quoted(gone))
	}
	return readable, nil
}

func (c *changeSet) topicField() string {
	if c.single {
		return "topic"
	}
	return "topics"
}

// checkLogsMatch makes sure that the destination's logs are the beginning of the source's, or are to be rebuilt.
func (r *clusterReview) checkLogsMatch(ctx context.Context, c *changeSet, starting []*topicChange) error {
	starting = slices.DeleteFunc(slices.Clone(starting), (*topicChange).running)
	failures, err := r.compare(ctx, c, starting)
	if err != nil {
		return err
	}
	var loops, diverged []string
	for i, t := range starting {
		switch failure := failures[i]; {
		case failure == nil:
			// The writes since the stop, if any, are the source's too, as after a failback.
			t.rebuild = false
		case !failure.Cause.NeedsRebuild():
			loops = append(loops, failure.Detail())
		case c.rebuild:
			t.rebuild = true
		case !r.records.rebuildPending(c.mirror, t.claim.Name):
			diverged = append(diverged, t.claim.Name+": "+failure.Detail())
		}
	}
	if len(loops) > 0 {
		return api.Errorf(api.CodeLoop, "%s. %s", reasons(loops), api.CauseLoop.Remedy().OnStart).At(c.topicField())
	}
	if len(diverged) > 0 {
		return api.Errorf(api.CodeDiverged, "%s. %s", reasons(diverged), api.CauseDiverged.Remedy().OnStart).
			At(c.topicField())
	}
	return nil
}

func (r *clusterReview) compare(ctx context.Context, c *changeSet, topics []*topicChange) ([]*state.Failure, error) {
	checker := logdiff.New(logdiff.Config{
		Source: c.source.client, Destination: r.destination, View: r.records.view, StateTopic: r.stateTopic, Renaming: c.mirror.Spec.TopicRenaming(),
	})
	failures := make([]*state.Failure, len(topics))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentChecks)
	for i, t := range topics {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, 3*lookup.Timeout)
			defer cancel()
			found, err := checker.Check(ctx, t.claim.Name)
			if failures[i], t.differences = found.Failure, found.Differences; err != nil {
				return uncompared(t.claim.Name, err)
			}
			t.noteAdoption(found)
			return nil
		})
	}
	return failures, group.Wait()
}

// uncompared blames the cluster that failed a comparison.
func uncompared(topic string, err error) error {
	const format = "cannot compare topic %q on the two clusters: %v"
	if failed, ok := errors.AsType[*kafka.Error](err); ok && failed.Side == kafka.Destination {
		return api.Errorf(api.CodeDestination, format, topic, err)
	}
	return sourceUnavailable(format, topic, err)
}

// estimateAlignment counts the offsets between each destination log's end and the first record to be copied.
func estimateAlignment(ctx context.Context, c *changeSet, starting []*topicChange, found map[string]lookup.Topic, ends offsets) error {
	byStart := map[api.StartFrom]map[string]lookup.Topic{}
	byName := map[string]*topicChange{}
	for _, t := range starting {
		start, name := t.claim.Spec.StartFrom, t.claim.Name
		if byStart[start] == nil {
			byStart[start] = map[string]lookup.Topic{}
		}
		byStart[start][name], byName[name] = found[name], t
	}
	for start, topics := range byStart {
		first, err := c.source.firstOffsets(ctx, topics, start)
		if err != nil {
			return c.source.failed(ctx, "read the first offsets", err)
		}
		for id, offset := range first {
			if t := byName[id.Topic]; t.rebuild || ends[id] == 0 {
				t.alignment += offset
			}
		}
	}
	return nil
}

func (s *source) firstOffsets(ctx context.Context, topics map[string]lookup.Topic, start api.StartFrom) (offsets, error) {
	at, isTime := start.Time()
	if !isTime && start != api.Latest {
		return listOffsets(ctx, s.client, topics, lookup.LogStart)
	}
	first, err := listOffsets(ctx, s.client, topics, lookup.LastStable)
	if err != nil || !isTime {
		return first, err
	}
	later, err := listOffsets(ctx, s.client, topics, lookup.At(at))
	for id, offset := range later {
		if offset >= 0 {
			first[id] = offset
		}
	}
	return first, err
}
