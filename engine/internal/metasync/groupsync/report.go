package groupsync

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// groupReport is how one pass over the groups went.
type groupReport struct {
	// err is a failure that may have touched any group.
	err error
	// failure is the first failure of a single group, and failures counts them.
	failure  error
	failures int
	// retry holds, by topic, a group's retriable failure.
	retry map[string]error
	// behind is the part of skipped that would repeat records on the destination.
	skipped, behind []api.Skip
	// uncovered holds the groups whose offsets do not follow until somebody acts.
	uncovered []api.Problem
	// read reports that the source's groups were read, and resets that a restart's reset was sent.
	read, resets bool
}

func (r *groupReport) note(group, reason string, behind bool) {
	skip := api.Skip{Name: group, Reason: reason}
	r.skipped = append(r.skipped, skip)
	if behind {
		r.behind = append(r.behind, skip)
	}
}

// notCovered reports a group whose offsets are not synced. An empty topic stands for all of the group's topics.
func (r *groupReport) notCovered(group, topic, reason string) {
	if topic != "" {
		reason = inTopic(topic, reason)
	}
	r.uncovered = append(r.uncovered, api.Problem{
		Kind: api.ProblemGroupNotCovered, Topic: topic, Group: group, Count: 1, Detail: fmt.Sprintf("group %q is not synced (%s)", group, reason),
	})
}

func (r *groupReport) fail(group string, topics []string, err error) {
	if errors.Is(err, kerr.GroupAuthorizationFailed) {
		err = fmt.Errorf("the engine's user lacks an ACL on the group; grant it, or add the group to groups.exclude: %w", err)
	}
	r.note(group, err.Error(), true)
	r.failures++
	if r.failure == nil {
		r.failure = fmt.Errorf("group %q: %w", group, err)
	}
	if metasync.Refused(err) {
		r.notCovered(group, "", err.Error())
		return
	}
	for _, topic := range topics {
		r.retry[topic] = fmt.Errorf("sync group %q: %w", group, err)
	}
}

func (r *groupReport) retryFor(topic string) error { return cmp.Or(r.err, r.retry[topic]) }

func (r *groupReport) outcome() metasync.Outcome {
	if r.err == nil && r.failure != nil {
		return metasync.Outcome{Skipped: r.skipped, Err: metasync.AndMore(r.failure, r.failures-1)}
	}
	return metasync.Outcome{Skipped: r.skipped, Err: r.err}
}

func inTopic(topic, note string) string { return "topic " + topic + ": " + note }

// problems returns the groups that would not resume at the source's offsets after a failover
// of the topics that this engine owns (nil: all). It asks no broker.
func (g *Task) problems(topics []string) []api.Problem {
	mirror, _ := g.env.StoredMirror()
	patterns := mirror.Spec.GroupMatcher()
	if mirror.Desired().FailedOver() {
		return nil
	}
	view := g.env.Store.View()
	if topics == nil {
		for _, claim := range view.Claims(mirror.ID) {
			topics = append(topics, claim.Name)
		}
	}
	var ahead, uncovered []api.Problem
	mirrored := map[string]bool{}
	for _, topic := range topics {
		claim, _ := state.Topics.Get(view, state.TopicHome(topic), "")
		copied, ok := readOnlyCopy(view, mirror, topic)
		if !ok || claim.MirrorID != mirror.ID || claim.Desired(mirror).FailedOver() || !g.env.Owns(topic) {
			continue
		}
		if mirrored[topic] = true; copied.Restarted {
			ahead = append(ahead, api.Problem{Kind: api.ProblemGroupAhead, Topic: topic, Detail: fmt.Sprintf(
				"the groups of topic %q have not been checked for commits from before its restart yet", topic)})
		}
		for _, kind := range g.kinds {
			for key, history := range kind.kind.histories.At(view, state.TopicHome(topic)) {
				if (history.Ahead > 0 || history.Reset) && history.TopicID == copied.DestinationTopicID && patterns.Match(key.Name) {
					ahead = append(ahead, aheadProblem(topic, key.Name, history))
				}
			}
		}
	}
	for _, kind := range g.kinds {
		if latest := kind.uncovered.Load(); latest != nil {
			uncovered = append(uncovered, *latest...)
		}
	}
	uncovered = slices.DeleteFunc(uncovered, func(p api.Problem) bool { return p.Topic != "" && !mirrored[p.Topic] || !patterns.Match(p.Group) })
	return append(metasync.BoundProblems(ahead), metasync.BoundProblems(uncovered)...)
}

func aheadProblem(topic, group string, history state.GroupLedger) api.Problem {
	detail := fmt.Sprintf("group %q is %d offsets further in topic %q on the destination than on the source", group, history.Ahead, topic)
	if history.Reset {
		detail += ", and is reset once it has no members there"
	}
	return api.Problem{Kind: api.ProblemGroupAhead, Topic: topic, Group: group, Count: history.Ahead, Detail: detail}
}

// noteUnrelated lists the selected groups that there is nothing to sync for: those of the source
// that read none of the mirror's topics, and those that read one on the destination only.
func (g *syncer) noteUnrelated(mirror state.Mirror, patterns api.Matcher, seen sourceOffsets, report *groupReport) {
	view, synced := g.env.Store.View(), map[string]bool{}
	// The histories also tell of the topics that other engines own.
	for _, claim := range view.Claims(mirror.ID) {
		for _, group := range g.kind.known(view, claim.Name) {
			synced[group] = true
		}
	}
	var unrelated []string
	for group, offsets := range seen.groups {
		if len(offsets) == 0 && !synced[group] {
			// Such a group gets no copy, so it has only the source's name.
			unrelated = append(unrelated, mirror.Spec.GroupRenaming().SourceName(group))
		}
	}
	report.skipped = append(report.skipped, metasync.SkipAll(unrelated, "no offsets in a topic of this mirror")...)
	if g.kind.share {
		return
	}
	var local []string
	for _, topic := range seen.topics {
		copied, _ := readOnlyCopy(view, mirror, topic)
		for _, group := range copied.LocalGroups {
			if _, shared := shareGroups.histories.Get(view, state.TopicHome(topic), group); patterns.Match(group) && !shared && seen.groups[group][topic] == nil {
				local = append(local, group)
			}
		}
	}
	report.skipped = append(report.skipped, metasync.SkipAll(local, "offsets in a mirrored topic only on the destination, which are left alone")...)
}
