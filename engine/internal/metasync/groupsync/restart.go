package groupsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// maxLocalGroups bounds a topic's record. With more, a restart deletes no offsets of groups that the source lacks.
const maxLocalGroups = 1000

// cleanUpRestarts finds the groups that committed while a topic was stopped, and asks
// group sync to reset them. To tell them from the destination's own readers, it
// notes those while the topic is mirrored. It needs only the destination.
func (g *Task) cleanUpRestarts(ctx context.Context) {
	metasync.Scheduler{
		Env: g.env, Recorder: metasync.NewRecorder(api.TaskGroups, g.env.Log),
		Interval: func(spec api.MirrorSpec) api.Duration { return spec.RefreshInterval },
		Inputs: func(mirror state.Mirror) []string {
			restarted, mirrored := g.readOnlyTopics(mirror)
			return slices.Concat(restarted, []string{""}, mirrored)
		},
		Round: func(ctx context.Context, mirror state.Mirror) metasync.Outcome {
			restarted, mirrored := g.readOnlyTopics(mirror)
			return metasync.Outcome{Err: errors.Join(g.markResets(ctx, mirror, restarted, metasync.PropagationTimeout), g.noteLocalGroups(ctx, mirror, mirrored))}
		},
	}.Run(ctx)
}

// readOnlyTopics returns the read-only topics whose groups have yet to be checked after a restart, and the rest.
func (g *Task) readOnlyTopics(mirror state.Mirror) (restarted, mirrored []string) {
	for _, claim := range g.env.Claims(mirror) {
		switch copied, ok := readOnlyCopy(g.env.Store.View(), mirror, claim.Name); {
		case !ok || claim.Desired(mirror).FailedOver() || g.env.Store.Unwritable(state.TopicHome(claim.Name)) != nil:
		case copied.Restarted:
			restarted = append(restarted, claim.Name)
		default:
			mirrored = append(mirrored, claim.Name)
		}
	}
	return restarted, mirrored
}

func readOnlyCopy(view *state.View, mirror state.Mirror, topic string) (state.Copy, bool) {
	copied, ok := metasync.CopyOf(view, mirror, topic)
	return copied, ok && !copied.Writable && !copied.Stopped
}

// beforeStop marks the groups of topics that are stopped again right after their restart.
// A group that it cannot read must not delay the failover.
func (g *Task) beforeStop(ctx context.Context, topics []string) {
	mirror, _ := g.env.StoredMirror()
	restarted := slices.DeleteFunc(slices.Clone(topics), func(topic string) bool {
		copied, ok := readOnlyCopy(g.env.Store.View(), mirror, topic)
		return !ok || !copied.Restarted || g.env.Store.Unwritable(state.TopicHome(topic)) != nil
	})
	if err := g.markResets(ctx, mirror, restarted, metasync.BriefTimeout); err != nil {
		g.env.Log.WarnContext(ctx, "groups may keep commits from before the last restart", "error", err)
	}
}

// markResets stores which groups are to be reset, and then that the restarted topics have been checked.
func (g *Task) markResets(ctx context.Context, mirror state.Mirror, topics []string, readWithin time.Duration) (err error) {
	if len(topics) == 0 {
		return nil
	}
	patterns := mirror.Spec.GroupMatcher()
	reading, cancel := context.WithTimeout(ctx, readWithin)
	defer cancel()
	for _, kind := range g.kinds {
		groups, _, unread := readDestinationGroups(reading, g.env.Destination, kind.kind, topics, patterns.Match)
		if err = cmp.Or(err, unread); len(groups) > 0 {
			err = cmp.Or(err, kind.locked(ctx, func() error { return metasync.Save(ctx, g.env.Store, kind.resets(groups)) }))
		}
	}
	if err != nil {
		return fmt.Errorf("find the commits from before the restart: %w", err)
	}
	writes := make([]metasync.Write, len(topics))
	for i, topic := range topics {
		writes[i] = editCopy(topic, func(c *state.Copy) { c.Restarted = false })
	}
	return metasync.Save(ctx, g.env.Store, writes)
}

func (g *syncer) resets(groups map[string]map[string]commits) (writes []metasync.Write) {
	view := g.env.Store.View()
	for name, offsets := range groups {
		for topic, committed := range offsets {
			copied, _ := state.Copies.Get(view, state.TopicHome(topic), "")
			if history, effect := g.kind.effectOfRestart(view, copied, topic, name, committed); copied.Restarted && effect.resets() {
				history.Reset = true
				history.Ahead = groupFacts{source: lastSeen(history), destination: committed, history: history}.ahead()
				writes = append(writes, g.historyWrite(topic, name, history))
			}
		}
	}
	return writes
}

// noteLocalGroups stores which groups read each topic on the destination only.
func (g *Task) noteLocalGroups(ctx context.Context, mirror state.Mirror, topics []string) error {
	if len(topics) == 0 || len(mirror.Spec.Groups.Include) == 0 {
		return nil
	}
	patterns := mirror.Spec.GroupMatcher()
	view, local := g.env.Store.View(), map[string][]string{}
	for _, kind := range g.kinds {
		// All groups count, since the change that restarts a mirror may also widen its patterns.
		groups, _, err := readDestinationGroups(ctx, g.env.Destination, kind.kind, topics, everyName)
		if err != nil {
			return fmt.Errorf("find the destination's own groups: %w", err)
		}
		for name, offsets := range groups {
			for topic := range offsets {
				if _, synced := kind.kind.histories.Get(view, state.TopicHome(topic), name); !synced || !patterns.Match(name) {
					local[topic] = append(local[topic], name)
				}
			}
		}
	}
	// What was read counts only for the topics that have been read-only all along.
	mirror, _ = g.env.StoredMirror()
	_, still := g.readOnlyTopics(mirror)
	var writes []metasync.Write
	for _, topic := range topics {
		groups := append([]string{}, metasync.Union(local[topic])...)
		if len(groups) > maxLocalGroups {
			groups = nil
		}
		copied, _ := metasync.CopyOf(view, mirror, topic)
		changed := !slices.Equal(groups, copied.LocalGroups) || (groups == nil) != (copied.LocalGroups == nil)
		if _, ok := slices.BinarySearch(still, topic); ok && changed {
			writes = append(writes, editCopy(topic, func(c *state.Copy) { c.LocalGroups = groups }))
		}
	}
	return metasync.Save(ctx, g.env.Store, writes)
}

func editCopy(topic string, edit func(*state.Copy)) metasync.Write {
	home := state.TopicHome(topic)
	return metasync.Write{Home: home, Change: func(tx *state.Tx) {
		if copied, ok := state.Copies.Get(tx, home, ""); ok {
			edit(&copied)
			state.Copies.Put(tx, home, "", copied)
		}
	}}
}

// readDestinationGroups returns, by group and topic, the commits of the chosen groups that have any in the topics,
// and which groups have members. With an error, it returns those that it could read.
func readDestinationGroups(ctx context.Context, client *kgo.Client, kind groupKind, topics []string, chosen func(string) bool) (map[string]map[string]commits, map[string]bool, error) {
	listed, unread := listGroups(ctx, client)
	names := listed.names(kind, chosen)
	if len(names) == 0 {
		return nil, nil, unread
	}
	ids, err := readTopicIDs(ctx, client, topics, nil)
	if err != nil {
		return nil, nil, err
	}
	groups := map[string]map[string]commits{}
	for name, answer := range fetchGroups(ctx, kind, client, names, ids) {
		switch {
		case errors.Is(answer.err, kerr.GroupAuthorizationFailed):
		case answer.err != nil:
			unread = cmp.Or(unread, fmt.Errorf("group %q: %w", name, answer.err))
		case len(answer.topics) > 0:
			groups[name] = answer.topics
		}
	}
	return groups, listed.active(), unread
}

// RestartSurvey sorts the destination's groups by what a restart does to them. Each list is by name.
type RestartSurvey struct {
	// Reset groups return to the source's offsets, and Deleted ones lose theirs, since the source had none.
	Reset, Deleted []string
	// Active are those of both lists that have members, and so must wait.
	Active []string
	// Local groups keep offsets that only the destination has, and Unselected ones are outside the patterns.
	Local, Unselected []string
}

// SurveyRestart finds what restarting the topics would do to the destination's groups. It changes nothing.
// The topics are given with their copies as the restart will leave them. With an error, the survey is incomplete.
func SurveyRestart(ctx context.Context, destination *kgo.Client, view *state.View, patterns api.Matcher, topics map[string]state.Copy) (RestartSurvey, error) {
	var (
		byEffect = map[restartEffect][]string{}
		active   []string
		failed   error
	)
	for _, kind := range []groupKind{consumerGroups, shareGroups} {
		groups, hasMembers, err := readDestinationGroups(ctx, destination, kind, slices.Collect(maps.Keys(topics)), everyName)
		failed = cmp.Or(failed, err)
		for name, offsets := range groups {
			for topic, committed := range offsets {
				_, effect := kind.effectOfRestart(view, topics[topic], topic, name, committed)
				if effect != effectNone && !patterns.Match(name) {
					effect = effectUnselected
				}
				if byEffect[effect] = append(byEffect[effect], name); hasMembers[name] && effect.resets() {
					active = append(active, name)
				}
			}
		}
	}
	return RestartSurvey{
		Reset: metasync.Union(byEffect[effectReset]), Deleted: metasync.Union(byEffect[effectDeleted]), Active: metasync.Union(active),
		Local: metasync.Union(byEffect[effectLocal]), Unselected: metasync.Union(byEffect[effectUnselected]),
	}, failed
}
