package control

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// copyName returns the name on the destination of a topic that a request names as the source does.
func copyName(m state.Mirror, source string) (string, error) {
	name, ok := m.Spec.TopicRenaming().ToCopy(source)
	if !ok {
		return "", api.Errorf(api.CodeInvalid, "mirror %q strips the prefix %q, so it copies only topics that begin with it, and %q does not",
			m.Name, m.Spec.StripTopicPrefix, source).At("topic")
	}
	if err := api.ValidateTopicName(name); err != nil {
		return "", api.Errorf(api.CodeInvalid, "the copy of topic %q cannot be named %q: %v", source, name, err).At("topic")
	}
	return name, nil
}

// checkPrefixesKept refuses to rename what a mirror has copied. A mirror whose spec was lost is checked by its claims.
func (e *editor) checkPrefixesKept(c *changeSet, spec api.MirrorSpec) error {
	if c.stored == nil {
		return nil
	}
	was := c.stored.Spec
	if c.stored.Sourceless() {
		for _, claim := range e.records.view.Claims(c.stored.ID) {
			if name, ok := spec.TopicRenaming().ToCopy(claim.Source()); !ok || name != claim.Name {
				return api.Errorf(api.CodeInvalid, "mirror %q copied topic %q as %q; create it again with the prefixes that it had",
					c.stored.Name, claim.Source(), claim.Name).At("topicPrefix")
			}
		}
		return nil
	}
	kept := func(field, was, now string) error {
		if was == now {
			return nil
		}
		return api.Errorf(api.CodeIllegalTransition, "the prefix is %q, and cannot change, since Kafka cannot rename what mirror %q has copied. "+
			"Create another mirror with the new prefix, and then destroy this one", was, c.stored.Name).At(field)
	}
	return cmp.Or(
		kept("topicPrefix", was.TopicPrefix, spec.TopicPrefix), kept("groupPrefix", was.GroupPrefix, spec.GroupPrefix),
		kept("stripTopicPrefix", was.StripTopicPrefix, spec.StripTopicPrefix), kept("stripGroupPrefix", was.StripGroupPrefix, spec.StripGroupPrefix),
	)
}

// mayMirrorItself reports that no copy of a topic or a group could have its original's name.
func mayMirrorItself(spec api.MirrorSpec) bool {
	return spec.TopicPrefix != "" && spec.GroupPrefix != "" && spec.StripTopicPrefix+spec.StripGroupPrefix == ""
}

// checkCopyNames refuses the new topics whose copies Kafka could not name.
func checkCopyNames(_ context.Context, c *changeSet) error {
	var long []string
	for _, t := range c.where(func(t *topicChange) bool { return t.stored == nil }) {
		long = appendIf(long, len(t.claim.Name) > api.MaxNameLength, t.claim.Source())
	}
	if len(long) > 0 {
		return api.Errorf(api.CodeInvalid, "with the prefix %q, the copies of %s would have names of more than %d characters, which is Kafka's limit; "+
			"shorten the prefix, or leave these topics out", c.mirror.Spec.TopicPrefix, Quoted(long), api.MaxNameLength).At(c.topicField())
	}
	return nil
}

// warnOfReach names what else a source's wildcard ACL would cover, once it has become an ACL on the mirror's prefix.
func (r *patternReview) warnOfReach(ctx context.Context, c *changeSet) error {
	spec := c.mirror.Spec
	if !c.whole || !spec.ACLs.Enabled || spec.TopicPrefix == "" || c.mirror.Desired().FailedOver() || c.stored != nil && c.stored.Spec.ACLs.Enabled {
		return nil
	}
	present, err := lookup.Topics(ctx, r.destination, nil)
	if err != nil {
		return destinationUnavailable("list the topics", err)
	}
	own := names(c.topics)
	var reached []string
	for _, name := range slices.Sorted(maps.Keys(present)) {
		_, ours := slices.BinarySearch(own, name)
		reached = appendIf(reached, !ours && strings.HasPrefix(name, spec.TopicPrefix), topicSubject(name))
	}
	for _, other := range r.records.view.Mirrors() {
		theirs := other.Spec.TopicPrefix
		nested := strings.HasPrefix(theirs, spec.TopicPrefix) || theirs != "" && strings.HasPrefix(spec.TopicPrefix, theirs)
		reached = appendIf(reached, nested && other.Name != c.mirror.Name, mirrorSubject(other.Name))
	}
	c.noteIfAny(reached, "The prefix is not this mirror's alone", "A source's wildcard or prefixed ACL covers all that begins with the prefix on the destination, "+
		"and that is shared with %s. Choose a prefix that begins no other name.")
	return nil
}

// warnOfUnprefixedGroups says what follows when topics get a prefix and their groups get another, or none.
func (r *patternReview) warnOfUnprefixedGroups(_ context.Context, c *changeSet) error {
	spec := c.mirror.Spec
	if spec.TopicRenaming() == spec.GroupRenaming() {
		return nil
	}
	streams := slices.DeleteFunc(names(c.where(func(t *topicChange) bool { return t.stored == nil })), func(name string) bool { return !KafkaStreamsTopic(name) })
	c.noteIfAny(streams, "Kafka Streams will not find its state", "%s look like internal topics of Kafka Streams, which finds them by its application.id, "+
		"the name of its group. Give topics and groups the same prefix.")
	if c.stored != nil || spec.TopicPrefix == "" || spec.GroupPrefix != "" || len(spec.Groups.Include) == 0 {
		return nil
	}
	for _, other := range r.records.view.Mirrors() {
		if _, found := spec.Groups.Overlap(other.Spec.Groups.Filter); found && other.Spec.GroupPrefix == "" && !other.Desired().FailedOver() {
			c.warn(api.Warning{Summary: "Groups are shared with another mirror", Field: "groupPrefix", Detail: fmt.Sprintf(
				"Mirrors %q and %q select the same groups, and both commit to them. While such a group has members on the destination, as in a drill, "+
					"neither mirror can sync it. Set group_prefix to keep them apart.", c.mirror.Name, other.Name)})
		}
	}
	return nil
}
