package control

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// compiledGroup is a consistency group of a spec, with its place there and its matchers.
type compiledGroup struct {
	api.ConsistencyGroup
	index          int
	topics, groups api.Matcher
}

func (g compiledGroup) field(name string) string {
	return fmt.Sprintf("consistencyGroups[%d].%s", g.index, name)
}

// grouping is a mirror's consistency groups, in the order of its spec.
type grouping []compiledGroup

func groupingOf(m state.Mirror) (all grouping) {
	for i, group := range m.Spec.ConsistencyGroups {
		topics, groups := m.Spec.MemberMatchers(group)
		all = append(all, compiledGroup{group, i, topics, groups})
	}
	return all
}

func (all grouping) ofTopic(name string) (found grouping) {
	for _, group := range all {
		found = appendIf(found, group.topics.Match(name), group)
	}
	return found
}

// checkTopics refuses a topic that two groups match.
func (all grouping) checkTopics(topics ...string) error {
	for _, name := range topics {
		if both := all.ofTopic(name); len(both) > 1 {
			return inTwoGroups("topic", name, both).At(both[1].field("topics"))
		}
	}
	return nil
}

// checkConsumerGroups refuses a consumer group that two groups match.
func (all grouping) checkConsumerGroups(names ...string) error {
	for _, name := range names {
		if both := slices.DeleteFunc(slices.Clone(all), func(g compiledGroup) bool { return !g.groups.Match(name) }); len(both) > 1 {
			return inTwoGroups("consumer group", name, both).At(both[1].field("groups"))
		}
	}
	return nil
}

func inTwoGroups(kind, name string, both grouping) *api.Error {
	return api.Errorf(api.CodeInvalid, "consistency groups %q and %q both match a %s named %q, which can fail over to only one point. "+
		"Join the two groups, or narrow their patterns", both[0].Name, both[1].Name, kind, name)
}

// checkPatterns refuses groups that would share a topic that discovery claims later, or a consumer group that appears later.
func (all grouping) checkPatterns(ctx context.Context, spec api.MirrorSpec) error {
	var topics, groups api.Filter
	for _, group := range all {
		topic, sharesTopic := api.CommonName(topics, api.Filter{Include: group.Topics}, spec.Topics)
		consumer, sharesConsumer := groups.Overlap(api.Filter{Include: group.Groups})
		shared := spec.TopicRenaming().Copies(appendIf(nil, sharesTopic, topic))
		consumers := spec.GroupRenaming().Copies(appendIf(spelledOut(group.Groups), sharesConsumer, consumer))
		if err := cmp.Or(all.checkTopics(shared...), all.checkConsumerGroups(consumers...), ctx.Err()); err != nil {
			return err
		}
		topics.Include, groups.Include = append(topics.Include, group.Topics...), append(groups.Include, group.Groups...)
	}
	return nil
}

// spelledOut returns the names that patterns give in full. A bare dot counts as itself.
func spelledOut(patterns []string) (names []string) {
	for _, pattern := range patterns {
		if api.ValidateName(pattern) == nil {
			names = append(names, pattern)
		} else if compiled, err := regexp.Compile(pattern); err == nil {
			name, whole := compiled.LiteralPrefix()
			names = appendIf(names, whole, name)
		}
	}
	return names
}

// members returns the mirror's topics that match and pass the test, by name and as the change leaves them, whether or not it touches them.
func (r *Records) members(c *changeSet, topics api.Matcher, test func(*topicChange) bool) []*topicChange {
	all := &changeSet{stored: c.stored, mirror: c.mirror}
	if !c.whole {
		touched := names(c.topics)
		for _, claim := range r.view.Claims(c.mirror.ID) {
			if _, ok := slices.BinarySearch(touched, claim.Name); !ok && topics.Match(claim.Name) {
				all.add(claim)
			}
		}
	}
	all.topics = append(all.topics, c.where(func(t *topicChange) bool { return topics.Match(t.claim.Name) })...)
	all.resolve()
	return all.where(test)
}

// consistencyReview keeps each topic and consumer group in one consistency group, and each group in one state.
type consistencyReview struct {
	records   *Records
	connector *connector
}

// checkMembers refuses groups that overlap, and warns of those that cannot give a guarantee.
// It lets a failover of the whole mirror pass, and so looks again at a restart.
func (r *consistencyReview) checkMembers(ctx context.Context, c *changeSet) error {
	groups, before := groupingOf(c.mirror), cmp.Or(c.stored, &state.Mirror{})
	if len(groups) == 0 || c.mirror.Desired().FailedOver() {
		return nil
	}
	if err := groups.checkTopics(names(c.where((*topicChange).starts))...); err != nil {
		return err
	}
	regrouped := slices.ContainsFunc(groups, func(g compiledGroup) bool { return !g.IsIn(before.Spec) })
	reselected := !reflect.DeepEqual(before.Spec.Topics, c.mirror.Spec.Topics) || !reflect.DeepEqual(before.Spec.Groups.Filter, c.mirror.Spec.Groups.Filter)
	if !c.whole || !regrouped && !reselected && !before.Desired().FailedOver() {
		return nil
	}
	// A change that stops topics must work without the source.
	if regrouped && c.sourceTopics == nil && !slices.ContainsFunc(c.topics, (*topicChange).failsOver) {
		_, err := r.connector.sourceTopics(ctx, c)
		if err := c.tolerateInDryRun(err); err != nil {
			return err
		}
	}
	mirrored := names(c.where(c.keeps()))
	if err := cmp.Or(groups.checkTopics(slices.Concat(mirrored, c.sourceTopics)...), groups.checkPatterns(ctx, c.mirror.Spec)); err != nil {
		return err
	}
	for _, group := range groups {
		warnOfCoverage(c, group, mirrored)
	}
	return nil
}

// keeps returns a test for the topics that the mirror goes on declaring or selecting.
func (c *changeSet) keeps() func(*topicChange) bool {
	patterns := matcher(c.mirror)
	return func(t *topicChange) bool { return !t.claim.Deleting && selected(t.claim, patterns) }
}

func warnOfCoverage(c *changeSet, group compiledGroup, mirrored []string) {
	warn := func(field, summary, format string, args ...any) {
		c.warn(api.Warning{Summary: fmt.Sprintf("Consistency group %q %s", group.Name, summary), Field: group.field(field), Detail: fmt.Sprintf(format, args...)})
	}
	const byName = "A group's patterns select nothing for mirroring: the mirror's own patterns do, or a topic is added by name, which may follow in the same apply."
	var missing []string
	for _, name := range c.sourceTopics {
		_, ok := slices.BinarySearch(mirrored, name)
		missing = appendIf(missing, !ok && group.topics.Match(name), name)
	}
	if len(missing) > 0 {
		warn("topics", "matches topics that are not mirrored", "It gives no guarantee until mirror %q copies %s, or its patterns leave them out. %s",
			c.mirror.Name, list(missing), byName)
	} else if !slices.ContainsFunc(mirrored, group.topics.Match) {
		warn("topics", "matches no mirrored topic", "It gives no guarantee until mirror %q has a topic that it matches. %s", c.mirror.Name, byName)
	}
	synced, _ := c.mirror.Spec.Groups.Compile()
	if left := slices.DeleteFunc(spelledOut(group.Groups), synced.Match); len(left) > 0 {
		warn("groups", "names consumer groups that are not synced", "The `groups` of mirror %q leave out %s. Include them there, so that their offsets fail over with the group.",
			c.mirror.Name, Quoted(left))
	}
}

// checkSplits refuses a change that leaves a group's topics in different states, unless they were so before.
// A topic may always leave the mirror, since its source may be gone.
func (r *consistencyReview) checkSplits(_ context.Context, c *changeSet) error {
	if len(c.mirror.Spec.ConsistencyGroups) == 0 || c.mirror.Deleting {
		return nil
	}
	before := *cmp.Or(c.stored, &state.Mirror{})
	earlier, patterns, keeps := groupingOf(before), matcher(before), c.keeps()
	had := func(t *topicChange) bool {
		return t.stored != nil && !t.stored.Deleting && selected(*t.stored, patterns)
	}
	for _, group := range groupingOf(c.mirror) {
		leaving := c.where(func(t *topicChange) bool {
			return group.topics.Match(t.claim.Name) && (t.released || had(t) && !keeps(t))
		})
		if len(leaving) > 0 {
			c.note(fmt.Sprintf("Topics leave consistency group %q", group.Name), "Mirror %q gives up %s. "+
				"The group gives no guarantee while its patterns match a topic that has failed over and is not forgotten, or a source topic that is not mirrored.", c.mirror.Name, list(names(leaving)))
		}
		states := describeSplit(r.records.members(c, group.topics, keeps), func(t *topicChange) api.DesiredState { return t.to })
		i := slices.IndexFunc(earlier, func(g compiledGroup) bool { return g.Name == group.Name })
		if states == "" || i >= 0 && describeSplit(r.records.members(c, earlier[i].topics, had), func(t *topicChange) api.DesiredState { return t.from }) != "" {
			continue
		}
		if err := refuseSplit(c, group, states); err != nil {
			return err
		}
	}
	return nil
}

func refuseSplit(c *changeSet, group compiledGroup, states string) error {
	// The removal of a topic's own settings is a step of a destroy, which must go through.
	if c.single && !c.topics[0].claim.Declared {
		c.note(fmt.Sprintf("Consistency group %q is split", group.Name), "Its topics will be in different states (%s), until they are changed together.", states)
		return nil
	}
	field := "state"
	if c.whole && (c.stored == nil || !group.IsIn(c.stored.Spec)) {
		field = group.field("topics")
	}
	return api.Errorf(api.CodeIllegalTransition, "this would split consistency group %q, whose topics must all be in one state (%s). "+
		"Set the state of the whole mirror, name all of the group's topics in one `kafka-mirror` command, or take the topic out of the group first",
		group.Name, states).At(field)
}

// describeSplit lists topics by their states, or returns "" if they have one. The two ways to fail over count as one state.
func describeSplit(topics []*topicChange, stateOf func(*topicChange) api.DesiredState) string {
	byState := map[api.DesiredState][]string{}
	for _, t := range topics {
		byState[stateOf(t)] = append(byState[stateOf(t)], t.claim.Name)
	}
	if len(byState) < 2 || byState[api.Mirroring] == nil && byState[api.Paused] == nil {
		return ""
	}
	var parts []string
	for _, desired := range api.DesiredStates() {
		parts = appendIf(parts, byState[desired] != nil, fmt.Sprintf("%s: %s", desired, list(byState[desired])))
	}
	return reasons(parts)
}
