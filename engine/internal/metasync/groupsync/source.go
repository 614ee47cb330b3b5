package groupsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// syncer syncs one kind of group.
type syncer struct {
	env      metasync.Env
	kind     groupKind
	recorder *metasync.Recorder
	// uncovered holds the problems of the latest round that could read the source.
	uncovered atomic.Pointer[[]api.Problem]

	// synced holds, by topic, when the source was read for the latest pass that left no group out.
	synced sync.Map

	// busy is a lock that can be waited for with a context. It is held while the destination is read and changed, and guards the fields below.
	busy chan struct{}
	// applied is when the source was read for each topic's latest pass. An older reading would rewind its groups.
	applied map[string]time.Time
	// renewAfter follows from the destination's offset retention, as read at renewAfterRead.
	renewAfter     time.Duration
	renewAfterRead time.Time
}

// sourceOffsets is the source's offsets at one time, by group and topic.
type sourceOffsets struct {
	at     time.Time
	topics []string
	groups map[string]map[string]commits
	// final marks the values that a stop takes from the histories.
	final bool
}

func newSyncer(env metasync.Env, kind groupKind) *syncer {
	return &syncer{env: env, kind: kind, recorder: metasync.NewRecorder(kind.task, env.Log), busy: make(chan struct{}, 1), applied: map[string]time.Time{}}
}

func everyName(string) bool { return true }

// inputs also names the topics that a restart is not done with, so that its reset does not wait for the interval.
func (g *syncer) inputs(mirror state.Mirror) []string {
	topics := g.following(mirror, everyName)
	for _, topic := range slices.Clone(topics) {
		if copied, _ := metasync.CopyOf(g.env.Store.View(), mirror, topic); copied.Stopped || copied.Restarted {
			topics = append(topics, topic)
		}
	}
	return topics
}

func (g *syncer) round(ctx context.Context, _ state.Mirror) metasync.Outcome {
	report := g.follow(ctx, everyName)
	if report.resets {
		// A reset counts as done once it has been read back.
		report = g.follow(ctx, everyName)
	}
	if report.read || report.err == nil {
		g.uncovered.Store(&report.uncovered)
	}
	return report.outcome()
}

// following returns the chosen topics whose groups follow the source.
func (g *syncer) following(mirror state.Mirror, chosen func(string) bool) []string {
	var topics []string
	for _, claim := range g.env.Claims(mirror) {
		if _, ok := metasync.CopyOf(g.env.Store.View(), mirror, claim.Name); ok && claim.Desired(mirror) != api.Stopped && chosen(claim.Name) {
			topics = append(topics, claim.Name)
		}
	}
	return topics
}

// follow reads the source and brings the destination in line.
func (g *syncer) follow(ctx context.Context, chosen func(string) bool) *groupReport {
	report := &groupReport{retry: map[string]error{}}
	mirror, _ := g.env.StoredMirror()
	topics := g.following(mirror, chosen)
	patterns := mirror.Spec.GroupMatcher()
	if len(topics) == 0 || len(mirror.Spec.Groups.Include) == 0 {
		return report
	}
	seen := sourceOffsets{at: time.Now(), groups: map[string]map[string]commits{}}
	defer g.noteSynced(topics, seen.at, report)
	source, err := g.env.CheckedSource(ctx)
	if report.err = err; err != nil {
		return report
	}
	// The groups of the other brokers still follow when one cannot list its own.
	listed, err := listGroups(ctx, source)
	groups := slices.DeleteFunc(listed.withKnown(g.kind, g.env.Store.View(), topics), func(group string) bool { return !patterns.Match(group) })
	if report.err = metasync.FromSource(err); len(groups) == 0 {
		return report
	}
	ids, err := g.sourceTopics(ctx, source, mirror, topics, report)
	if err != nil {
		report.err = metasync.FromSource(err)
		return report
	}
	seen.topics = slices.Collect(maps.Keys(ids))
	for group, answer := range fetchGroups(ctx, g.kind, source, groups, ids) {
		// A source without share groups has no offsets for one that a restart found on the destination.
		if answer.err != nil && (!g.kind.share || !errors.Is(answer.err, kerr.UnsupportedVersion)) {
			report.fail(group, nil, metasync.FromSource(answer.err))
		} else {
			seen.groups[group] = answer.topics
		}
	}
	err = g.locked(ctx, func() error {
		g.holdBack(mirror, patterns, seen)
		return g.pass(ctx, seen, report)
	})
	report.err, report.read = cmp.Or(err, report.err), err == nil
	g.noteUnrelated(mirror, patterns, seen, report)
	return report
}

// noteSynced passes over the topics that have been stopped meanwhile, since the pass has left those alone.
func (g *syncer) noteSynced(topics []string, at time.Time, report *groupReport) {
	if report.outcome().Err != nil {
		return
	}
	mirror, _ := g.env.StoredMirror()
	for _, topic := range g.following(mirror, func(topic string) bool { _, read := slices.BinarySearch(topics, topic); return read }) {
		g.synced.Store(topic, at)
	}
}

// sourceTopics leaves out a topic that was deleted or re-created, even before its partitions have noticed.
func (g *syncer) sourceTopics(ctx context.Context, source *kgo.Client, mirror state.Mirror, topics []string, report *groupReport) (topicIDs, error) {
	return readTopicIDs(ctx, source, topics, func(name string, topic kmsg.MetadataResponseTopic) bool {
		copied, _ := metasync.CopyOf(g.env.Store.View(), mirror, name)
		err := checkTopic(topic, copied.SourceTopicID)
		if err != nil {
			report.note("every group", inTopic(name, metasync.FromSource(err).Error()), true)
		}
		return err == nil
	})
}

// flush commits the source's offsets that were last stored in each group's history, its [state.GroupLedger].
func (g *syncer) flush(ctx context.Context, topics []string) *groupReport {
	report := &groupReport{retry: map[string]error{}}
	mirror, _ := g.env.StoredMirror()
	patterns := mirror.Spec.GroupMatcher()
	report.err = g.locked(ctx, func() error { return g.pass(ctx, g.remembered(mirror, patterns, topics), report) })
	if report.failure != nil {
		g.env.Log.WarnContext(ctx, "a group was not brought up to date at the stop", "error", report.outcome().Err)
	}
	return report
}

func (g *syncer) remembered(mirror state.Mirror, patterns api.Matcher, topics []string) sourceOffsets {
	seen := sourceOffsets{at: time.Now(), topics: topics, groups: map[string]map[string]commits{}, final: true}
	for _, topic := range topics {
		copied, _ := metasync.CopyOf(g.env.Store.View(), mirror, topic)
		for key, history := range g.kind.histories.At(g.env.Store.View(), state.TopicHome(topic)) {
			if !patterns.Match(key.Name) || history.TopicID != copied.DestinationTopicID {
				continue
			}
			if seen.groups[key.Name] == nil {
				seen.groups[key.Name] = map[string]commits{}
			}
			seen.groups[key.Name][topic] = lastSeen(history)
		}
	}
	g.holdBack(mirror, patterns, seen)
	return seen
}

// locked runs work under the lock.
func (g *syncer) locked(ctx context.Context, work func() error) error {
	select {
	case g.busy <- struct{}{}:
		defer func() { <-g.busy }()
		return work()
	case <-ctx.Done():
		return fmt.Errorf("wait for the current round of group sync: %w", ctx.Err())
	}
}

// checkTopic says why a topic is not, or not surely, the one whose ID was recorded.
func checkTopic(topic kmsg.MetadataResponseTopic, recorded string) error {
	if id := lookup.FormatID(topic.TopicID); recorded != "" && id != "" && id != recorded {
		return errors.New("the topic has been re-created")
	}
	return kerr.ErrorForCode(topic.ErrorCode)
}
