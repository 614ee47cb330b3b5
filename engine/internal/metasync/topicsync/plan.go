package topicsync

import (
	"fmt"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// sourceTopic is a topic in the source's listing. Its ID is empty before Kafka 2.8.
type sourceTopic struct {
	name, id string
	internal bool
	// passed is set if the patterns pass over the topic.
	passed Passed
}

// coverage says whether a mirror copies a source topic that it selects, or may start to.
type coverage struct {
	// free lets discovery claim the topic, and freeIfAbsent does so if the destination has no topic of the name.
	free, freeIfAbsent bool
	// reason says why the topic is not copied. If unintended is set, no operator chose that, so it is reported as a problem.
	reason     string
	unintended bool
}

// Claimable decides on a source topic that the mirror's patterns select. A
// reason is given where the user would otherwise wonder why it is not mirrored.
func Claimable(records state.Reader, mirror state.Mirror, topic string) (ok bool, reason string) {
	c := coverageOf(records, mirror, sourceTopic{name: topic})
	return c.free, c.reason
}

func coverageOf(records state.Reader, mirror state.Mirror, topic sourceTopic) coverage {
	home := state.TopicHome(topic.name)
	claim, claimed := state.Topics.Get(records, home, "")
	copied, _ := state.Copies.Get(records, home, "")
	command := func(command api.Command, mirror, flags string) string {
		return fmt.Sprintf("`kafka-mirror %s --mirror %s --topics %s%s`", command, mirror, topic.name, flags)
	}
	start := command(api.CommandStart, mirror.Name, "")
	recreated := copied.SourceClusterID == mirror.SourceClusterID && copied.SourceTopicID != "" && topic.id != "" && copied.SourceTopicID != topic.id
	released := !claimed && (copied.Forgotten || copied.MirrorID == mirror.ID && copied.Stopped)
	switch {
	case claimed && claim.MirrorID != mirror.ID:
		return coverage{unintended: true, reason: fmt.Sprintf("mirror %q has a topic of this name; exclude it here, or move it here with %s, %s and %s",
			claim.Mirror, command(api.CommandStop, claim.Mirror, ""), command(api.CommandForget, claim.Mirror, ""), start)}
	case len(topic.name) > api.MaxNameLength:
		return coverage{unintended: true, reason: fmt.Sprintf("with the mirror's prefix, its name is longer than Kafka's limit of %d characters; exclude it", api.MaxNameLength)}
	case !claimed && topic.passed.Reason != "":
		return coverage{unintended: topic.passed.Uncovered, reason: topic.passed.Reason}
	case !claimed && !released:
		return coverage{free: true}
	case claimed && !claim.Desired(mirror).FailedOver():
		return coverage{}
	case recreated:
		return coverage{unintended: true, freeIfAbsent: released, reason: "it was created again on the source, and the destination's topic has failed over; " +
			command(api.CommandStart, mirror.Name, " --rebuild") + " saves the old records to a side topic and copies the new ones"}
	case released:
		return coverage{unintended: true, reason: "it failed over and was removed from its mirror; exclude it, or make it a read-only mirror again with " +
			start + ", which needs --rebuild if it has taken writes"}
	default:
		return coverage{reason: "it has failed over on its own; " + start + " makes it a read-only mirror again"}
	}
}

// Dropped reports that a topic was claimed by a pattern which no longer selects it, and still has to be stopped.
func Dropped(claim state.Topic, patterns api.Matcher) bool {
	return !claim.Declared && !claim.Deleting && !claim.Latch.FailedOver() && !patterns.Match(claim.Name)
}

// selectTopics returns the topics that a validated filter or a name selects, and lists as skips the included topics that
// are left out although the user has not excluded them, and the include patterns that match nothing.
func selectTopics(listing []sourceTopic, spec api.MirrorSpec, named []string) (selected []sourceTopic, skipped []api.Skip) {
	filter, patterns := spec.Topics, spec.TopicMatcher()
	ownExclusions := slices.DeleteFunc(slices.Clone(filter.Exclude), func(pattern string) bool { return pattern == api.DefaultTopicExclude })
	spec.Topics.Exclude = ownExclusions
	wanted := spec.TopicMatcher()
	var internal, hidden []string
	for _, topic := range listing {
		switch {
		case !wanted.Match(topic.name) && !slices.Contains(named, topic.name):
		case topic.internal:
			internal = append(internal, topic.name)
		case patterns.Match(topic.name) || slices.Contains(named, topic.name):
			selected = append(selected, topic)
		default:
			hidden = append(hidden, topic.name)
		}
	}
	skipped = slices.Concat(
		metasync.SkipAll(internal, "internal to Kafka or to an engine, and never mirrored"),
		metasync.SkipAll(hidden, fmt.Sprintf("excluded by %q, the default of topics.exclude", api.DefaultTopicExclude)))
	for _, include := range filter.Include {
		spec.Topics = api.Filter{Include: []string{include}}
		pattern := spec.TopicMatcher()
		if !slices.ContainsFunc(listing, func(topic sourceTopic) bool { return pattern.Match(topic.name) }) {
			skipped = append(skipped, api.Skip{Name: include, Reason: "the pattern matches no topic that the mirror's user may describe on the source"})
		}
	}
	return selected, skipped
}
