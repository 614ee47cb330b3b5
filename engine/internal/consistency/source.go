package consistency

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency/point"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/groupsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

const (
	offsetsTopic = "__consumer_offsets"
	// All the source's topics are listed in each cycle, for those that the group should have. Where that is slow, it may
	// take only a share of the time, but is done at least once in coverageEvery.
	coverageShare = 25
	coverageEvery = 5 * time.Second
	// staleAfter is the pause after which __consumer_offsets is read from its end again.
	staleAfter = 30 * time.Second
)

// scope is the mirror, and the IDs that its copies of the group's topics have on the source.
type scope struct {
	mirror   state.Mirror
	topicIDs map[string]string
}

// reading is the source's part of a cycle.
type reading struct {
	at time.Time
	// committed was read before the round, and the round before the cut.
	committed  []point.Commit
	round, cut map[point.Partition]int64
	groups     []string
	// offsetLogs holds the groups' partitions of __consumer_offsets. named tells of each group that has committed there whether it did so in named transactions.
	offsetLogs []point.Log
	named      map[string]bool
	// fresh is set if some of those were not followed during the cycle before.
	fresh         bool
	offsetsDenied bool
	uncovered     string
}

// sourceReader makes one reading at a time.
type sourceReader struct {
	spec           api.ConsistencyGroup
	topics, groups api.Matcher
	names          renaming
	// waitsFor names a transaction in __consumer_offsets that holds up the reading.
	waitsFor atomic.Pointer[string]

	readAt    time.Time
	listed    []string
	tails     map[int32]*tail
	unclaimed string
	// listAt is when the topics are listed next.
	listAt   time.Time
	deniedAt time.Time
}

func newSourceReader(mirror api.MirrorSpec, spec api.ConsistencyGroup) *sourceReader {
	r := &sourceReader{spec: spec, names: renaming{mirror.TopicRenaming(), mirror.GroupRenaming()}}
	r.topics, r.groups = mirror.MemberMatchers(spec)
	return r
}

func (r *sourceReader) read(ctx context.Context, source *kafka.Cluster, s scope) (found reading, err error) {
	defer func() {
		if r.readAt = time.Now(); err != nil {
			r.tails = nil
		}
	}()
	if time.Since(r.readAt) > staleAfter || r.tails == nil {
		if r.listed, err = r.listGroups(ctx, source); err != nil {
			return found, err
		}
		r.tails = map[int32]*tail{}
	}
	found.groups, found.at = r.listed, time.Now()
	leaders, err := r.describe(ctx, source, s)
	if err != nil {
		return found, err
	}
	if err := r.followOffsets(ctx, source, leaders, &found); err != nil {
		return found, err
	}
	if found.committed, err = groupsync.Committed(ctx, source.Client(), found.groups, slices.Collect(maps.Keys(s.topicIDs))); err != nil {
		return found, kafka.Source.Wrap("read the consumer groups' offsets", err)
	}
	for _, into := range []*map[point.Partition]int64{&found.round, &found.cut} {
		if *into, err = highWatermarks(ctx, source, leaders); err != nil {
			return found, err
		}
	}
	if err := r.checkScope(ctx, source, s, &found); err != nil {
		return found, err
	}
	return found, r.readOffsets(ctx, source, leaders, s, &found)
}

// describe returns the leaders of the topics' partitions.
func (r *sourceReader) describe(ctx context.Context, source *kafka.Cluster, s scope) (map[point.Partition]kafka.Leader, error) {
	names := slices.Collect(maps.Keys(s.topicIDs))
	topics := make([]kafka.Topic, len(names))
	group, ctx := errgroup.WithContext(ctx)
	for i, name := range names {
		group.Go(func() (err error) {
			topics[i], err = source.Topic(ctx, name)
			if topic, id := topics[i], s.topicIDs[name]; err == nil && (!topic.Exists() || id != "" && topic.ID != id || topic.ClusterID != s.mirror.SourceClusterID) {
				return fmt.Errorf("the source no longer has the topic %q that was copied", name)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	leaders := map[point.Partition]kafka.Leader{}
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			leaders[point.Partition{Topic: p.Topic, Number: p.Partition}] = p.Leader
		}
	}
	return leaders, nil
}

// highWatermarks makes one round. Its requests are all sent after it was called.
func highWatermarks(ctx context.Context, source *kafka.Cluster, leaders map[point.Partition]kafka.Leader) (map[point.Partition]int64, error) {
	partitions := slices.Collect(maps.Keys(leaders))
	offsets := make([]int64, len(partitions))
	group, ctx := errgroup.WithContext(ctx)
	for i, partition := range partitions {
		group.Go(func() (err error) {
			offsets[i], err = source.Offset(ctx, leaders[partition], lookup.HighWatermark)
			return err
		})
	}
	err := group.Wait()
	round := make(map[point.Partition]int64, len(partitions))
	for i, partition := range partitions {
		round[partition] = offsets[i]
	}
	return round, err
}

// checkScope comes after the cut. A partition or a consumer group that has appeared meanwhile may hold a part of a member.
func (r *sourceReader) checkScope(ctx context.Context, source *kafka.Cluster, s scope, found *reading) error {
	again, err := r.describe(ctx, source, s)
	if err != nil {
		return err
	}
	for partition := range again {
		if _, read := found.cut[partition]; !read {
			return fmt.Errorf("the source has a new partition, %s", label(partition))
		}
	}
	if r.listed, err = r.listGroups(ctx, source); err != nil {
		return err
	}
	if slices.ContainsFunc(r.listed, func(group string) bool { return !slices.Contains(found.groups, group) }) {
		return errors.New("the source has a new consumer group")
	}
	found.uncovered, err = r.uncovered(ctx, source, s)
	return err
}

// listGroups asks the source only if a pattern is more than a name.
func (r *sourceReader) listGroups(ctx context.Context, source *kafka.Cluster) ([]string, error) {
	if !slices.ContainsFunc(r.spec.Groups, func(pattern string) bool { return regexp.QuoteMeta(pattern) != pattern }) {
		return metasync.Union(r.names.groups.Copies(r.spec.Groups)), nil
	}
	listed, err := groupsync.ConsumerGroups(ctx, source.Client(), r.groups.Match)
	return listed, kafka.Source.Wrap("list the consumer groups", err)
}

// uncovered names a topic or a consumer group that the patterns match and the mirror does not copy.
func (r *sourceReader) uncovered(ctx context.Context, source *kafka.Cluster, s scope) (string, error) {
	if _, claimed := s.topicIDs[r.unclaimed]; claimed || time.Now().After(r.listAt) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(ctx, metasync.RequestTimeout)
		defer cancel()
		all, err := kadm.NewClient(source.Client()).ListTopics(ctx)
		if err != nil {
			return "", kafka.Source.Wrap("list the topics", err)
		}
		r.unclaimed, r.listAt = "", began.Add(min(coverageShare*time.Since(began), coverageEvery))
		for _, name := range all.Names() {
			if _, claimed := s.topicIDs[name]; !claimed && r.topics.Match(name) && !api.InternalTopic(name) {
				r.unclaimed = name
			}
		}
	}
	if r.unclaimed != "" {
		return fmt.Sprintf("the source's topic %q matches its patterns, but is not mirrored", r.unclaimed), nil
	}
	synced := s.mirror.Spec.GroupMatcher()
	if i := slices.IndexFunc(r.listed, func(group string) bool { return !synced.Match(group) }); i >= 0 {
		return fmt.Sprintf("the mirror's groups setting leaves out consumer group %q", r.listed[i]), nil
	}
	return "", nil
}

// followOffsets adds the groups' partitions of __consumer_offsets to the leaders, and begins to follow those that are new.
func (r *sourceReader) followOffsets(ctx context.Context, source *kafka.Cluster, leaders map[point.Partition]kafka.Leader, found *reading) error {
	if found.offsetsDenied = time.Since(r.deniedAt) < staleAfter; len(found.groups) == 0 || found.offsetsDenied {
		return nil
	}
	topic, err := source.Topic(ctx, offsetsTopic)
	tails := map[int32]*tail{}
	for i := 0; err == nil && topic.Exists() && i < len(found.groups); i++ {
		leader := topic.Partitions[coordinatorPartition(r.names.groups.SourceName(found.groups[i]), len(topic.Partitions))].Leader
		if tails[leader.Partition] == nil {
			tails[leader.Partition] = r.tails[leader.Partition]
		}
		if t := tails[leader.Partition]; t == nil || !t.follows(found.groups[i]) {
			tails[leader.Partition], err = newTail(ctx, source, leader, found.groups, r.names)
			found.fresh = true
		}
		leaders[point.Partition{Topic: offsetsTopic, Number: leader.Partition}] = leader
	}
	if r.tails = tails; errors.Is(err, kerr.TopicAuthorizationFailed) {
		r.deniedAt, r.tails, found.offsetsDenied, found.fresh = time.Now(), map[int32]*tail{}, true, false
		maps.DeleteFunc(leaders, func(p point.Partition, _ kafka.Leader) bool { return p.Topic == offsetsTopic })
		return nil
	}
	return err
}

// readOffsets moves the partitions of __consumer_offsets from the round and the cut into logs of their own.
func (r *sourceReader) readOffsets(ctx context.Context, source *kafka.Cluster, leaders map[point.Partition]kafka.Leader, s scope, found *reading) error {
	defer r.waitsFor.Store(nil)
	found.named = map[string]bool{}
	for number, t := range r.tails {
		partition := point.Partition{Topic: offsetsTopic, Number: number}
		log := point.Log{Partition: partition, Round: found.round[partition], Cut: found.cut[partition], LastPlain: point.Unknown, Offsets: true}
		delete(found.round, partition)
		delete(found.cut, partition)
		if err := t.readUntil(ctx, source, leaders[partition], log.Cut, func(what string) { r.waitsFor.Store(&what) }); err != nil {
			return err
		}
		found.fresh = found.fresh || t.skipped
		for _, transaction := range t.take(log.Round) {
			for _, commit := range transaction.Commits {
				named, seen := found.named[commit.Group]
				found.named[commit.Group] = transaction.Named && (named || !seen)
			}
			transaction.Commits = slices.DeleteFunc(slices.Clone(transaction.Commits), func(commit point.Commit) bool {
				_, member := s.topicIDs[commit.Topic]
				return !member
			})
			log.Transactions = append(log.Transactions, transaction)
		}
		found.offsetLogs = append(found.offsetLogs, log)
	}
	return nil
}
