package control

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/topicsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Discovery acts on a mirror's patterns. A change only foresees what it will do.

// matcher returns the matcher of a mirror's topic patterns, which were validated before they were stored.
func matcher(m state.Mirror) api.Matcher { return m.Spec.TopicMatcher() }

// selected reports a topic that the mirror declares or matches. Any other was stopped when the patterns changed.
func selected(claim state.Topic, patterns api.Matcher) bool {
	return claim.Declared || patterns.Match(claim.Name)
}

// stopUnmatched stops the topics that the patterns no longer select.
func stopUnmatched(c *changeSet) {
	patterns := matcher(c.mirror)
	var stopping []string
	for _, t := range c.topics {
		if topicsync.Dropped(t.claim, patterns) {
			t.claim.Latch = api.Stopped
			stopping = append(stopping, t.claim.Name)
		}
	}
	if len(stopping) > 0 {
		c.warn(api.Warning{Summary: "Topics no longer match the patterns", Field: "topics", Irreversible: true, Detail: fmt.Sprintf(
			"Mirror %q stops these topics, and they become writable: %s. Matching them again later does not restart them.",
			c.mirror.Name, list(stopping))})
	}
}

// widened reports whether a filter may select a name that an earlier one did not.
func widened(was, now api.Filter) bool {
	exceeds := func(a, b []string) bool {
		return slices.ContainsFunc(a, func(pattern string) bool { return !slices.Contains(b, pattern) })
	}
	return len(now.Include) > 0 && (exceeds(now.Include, was.Include) || exceeds(was.Exclude, now.Exclude))
}

// patternReview works out which topics a change's patterns add, and whether other mirrors select them too.
type patternReview struct {
	records     *Records
	connector   *connector
	destination *kgo.Client
}

// addMatched adds the source's topics that the patterns select for the first time.
func (r *patternReview) addMatched(ctx context.Context, c *changeSet) error {
	before := cmp.Or(c.stored, &state.Mirror{})
	if !c.whole || c.mirror.Desired().FailedOver() || !widened(before.Spec.Topics, c.mirror.Spec.Topics) {
		return nil
	}
	matched, err := r.newlyMatched(ctx, c, matcher(*before))
	if api.CodeOf(err) == api.CodeSource && slices.ContainsFunc(c.topics, (*topicChange).failsOver) {
		c.note("The source was not checked", "The new patterns stop topics, which must work without the source. "+
			"Topics that they add are mirrored once it answers: %s", message(err))
		return nil
	} else if err != nil {
		return c.tolerateInDryRun(err)
	}
	var (
		others []state.Topic
		left   []string
	)
	for _, name := range matched {
		if claim, claimed := r.records.claim(name); r.records.discoverable(c.mirror, name) || len(name) > api.MaxNameLength {
			c.addNew(name)
		} else if claimed && claim.MirrorID != c.mirror.ID {
			others = append(others, claim)
		} else if !claimed || claim.Desired(c.mirror).FailedOver() {
			left = append(left, name)
		}
	}
	c.noteIfAny(left, "Matching topics are not restarted", "These topics have failed over earlier, and no pattern undoes that: %s. "+
		"To mirror them, start them by name; otherwise exclude them.")
	if len(others) > 0 {
		return collision(others).At("topics")
	}
	c.resolve()
	return nil
}

// newlyMatched returns the source's topics that only the change's patterns match, but for those that they pass over.
func (r *patternReview) newlyMatched(ctx context.Context, c *changeSet, was api.Matcher) ([]string, error) {
	all, err := r.connector.sourceTopics(ctx, c)
	if err != nil {
		return nil, err
	}
	now, adding := matcher(c.mirror), names(c.where(func(t *topicChange) bool { return t.stored == nil }))
	matched := slices.DeleteFunc(all, func(name string) bool {
		_, added := slices.BinarySearch(adding, name)
		return added || !now.Match(name) || was.Match(name)
	})
	passed, err := r.passed(ctx, c, matched)
	if err != nil {
		return nil, err
	}
	var uncovered, others []string
	for _, name := range slices.Sorted(maps.Keys(passed)) {
		source := c.mirror.Spec.TopicRenaming().SourceName(name)
		uncovered, others = appendIf(uncovered, passed[name].Uncovered, source+": "+passed[name].Reason), appendIf(others, !passed[name].Uncovered, source)
	}
	c.noteIfAny(others, "Copies are left out", "The patterns pass over these topics of the source, which are copies from this cluster, or a drill's: %s.")
	if len(uncovered) > 0 {
		c.warn(api.Warning{Summary: "Matching topics are not mirrored", Field: "topics", Detail: reasons(uncovered) + "."})
	}
	return slices.DeleteFunc(matched, func(name string) bool { return passed[name].Reason != "" }), nil
}

// passed returns those of the topics without a mirror that the patterns pass over.
func (r *patternReview) passed(ctx context.Context, c *changeSet, topics []string) (map[string]topicsync.Passed, error) {
	origins := topicsync.Origins{Source: c.source.client, Destination: r.destination, View: r.records.view, StateTopic: r.connector.stateTopic}
	passed, err := origins.Passed(ctx, c.mirror, topics)
	if err != nil {
		return nil, sourceUnavailable("cannot tell where the source's topics came from: %v", err)
	}
	return passed, nil
}

// otherMirrors returns, by name, the mirrors beside the change's whose discovery is at work, and names copies in the same way.
func (r *patternReview) otherMirrors(c *changeSet) []state.Mirror {
	var others []state.Mirror
	for _, m := range state.Mirrors.All(r.records.view) {
		if m.Name != c.mirror.Name && m.Spec.TopicRenaming() == c.mirror.Spec.TopicRenaming() && !m.Desired().FailedOver() {
			others = append(others, m)
		}
	}
	slices.SortFunc(others, func(a, b state.Mirror) int { return cmp.Compare(a.Name, b.Name) })
	return others
}

// checkOverlaps names the topics, present or to come, that the change makes two mirrors select.
func (r *patternReview) checkOverlaps(_ context.Context, c *changeSet) error {
	before := cmp.Or(c.stored, &state.Mirror{})
	discovers := c.whole && !c.mirror.Desired().FailedOver() && (widened(before.Spec.Topics, c.mirror.Spec.Topics) || before.Desired().FailedOver())
	for _, other := range r.otherMirrors(c) {
		patterns := matcher(other)
		// Discovery is about to claim these for whichever mirror looks first, so the plan cannot promise them.
		contested := c.where(func(t *topicChange) bool {
			return t.stored == nil && !t.own && other.SourceClusterID == c.mirror.SourceClusterID &&
				patterns.Match(t.claim.Name) && r.records.discoverable(other, t.claim.Name)
		})
		if len(contested) > 0 {
			return api.Errorf(api.CodeCollision, "the patterns of mirror %q match %s too, and it is about to start mirroring them. "+
				"A topic of the destination has one mirror: exclude them from one of the two, or set topic_prefix", other.Name, Quoted(names(contested))).At("topics")
		}
		shared := names(c.where(func(t *topicChange) bool { return t.stored == nil && patterns.Match(t.claim.Name) }))
		if discovers && len(shared) == 0 {
			shared = r.sharedNames(c.mirror, other)
		}
		if len(shared) > 0 {
			warning := api.OverlapWarning(c.mirror.Name, other.Name, shared...)
			warning.Field = c.topicField()
			c.warn(warning)
		}
		warnOfNextOwner(c, other)
	}
	return nil
}

// sharedNames returns the other mirror's topics that a mirror's patterns match, or else a name that both would select.
func (r *patternReview) sharedNames(m, other state.Mirror) []string {
	patterns := matcher(m)
	shared := slices.DeleteFunc(r.records.claimNames(other), func(name string) bool { return !patterns.Match(name) })
	if len(shared) > 0 {
		return shared
	}
	name, found := m.Spec.Topics.Overlap(other.Spec.Topics)
	return appendIf(nil, found, name)
}

// warnOfNextOwner says that released topics do not stay writable, because another mirror's patterns are waiting for them.
func warnOfNextOwner(c *changeSet, other state.Mirror) {
	patterns := matcher(other)
	taken := c.where(func(t *topicChange) bool { return t.released && !t.claim.Forgotten && patterns.Match(t.claim.Name) })
	if len(taken) > 0 {
		c.note("Another mirror will pick up released topics", "The patterns of mirror %q match %s. Unless their records differ from its source's, "+
			"it makes them read-only mirrors again. To keep them writable, exclude them there first.", other.Name, list(names(taken)))
	}
}
