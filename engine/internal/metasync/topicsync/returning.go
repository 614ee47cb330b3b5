package topicsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/coordinator"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// A copy under a prefix is a new name to a mirror in the other direction, which would copy it back under another, and so
// on without end. So a mirror's patterns pass over the source's topics that came from the destination.

// Passed is why a mirror's patterns pass over a topic that they match.
type Passed struct {
	Reason string
	// Uncovered is set if the topic may have records that no other cluster has.
	Uncovered bool
}

// Origins tells where the source's topics came from.
type Origins struct {
	Source, Destination *kgo.Client
	View                *state.View
	// StateTopic is the name that the source's own state topic would have.
	StateTopic string
}

// Passed returns those of the topics that the mirror's patterns pass over.
func (o Origins) Passed(ctx context.Context, mirror state.Mirror, topics []string) (map[string]Passed, error) {
	if len(topics) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 3*metasync.RequestTimeout)
	defer cancel()
	upstream, err := coordinator.ReadSnapshot(ctx, o.Source, o.StateTopic)
	switch hidden := errors.Is(err, kerr.TopicAuthorizationFailed); {
	case hidden || errors.Is(err, coordinator.ErrNoStateTopic):
		return o.byName(ctx, mirror, topics, hidden)
	case err != nil:
		return nil, metasync.FromSource(fmt.Errorf("read the state topic: %w", err))
	}
	here, err := metasync.DescribeTopics(ctx, o.Destination, []string{})
	if err != nil {
		return nil, fmt.Errorf("destination: %w", err)
	}
	described, err := metasync.DescribeTopics(ctx, o.Source, topics)
	if err != nil {
		return nil, metasync.FromSource(err)
	}
	passed := map[string]Passed{}
	for _, found := range described.Topics {
		topic := sourceTopic{name: lookup.Text(found.Topic), id: lookup.FormatID(found.TopicID)}
		if why := byRecords(upstream, mirror, lookup.Text(here.ClusterID), topic); why.Reason != "" {
			passed[topic.name] = why
		}
	}
	return passed, nil
}

// byRecords judges by the state of the source's own engine. here is the destination's cluster ID.
func byRecords(upstream *state.View, mirror state.Mirror, here string, topic sourceTopic) Passed {
	name := mirror.Spec.TopicRenaming().SourceName(topic.name)
	claim, claimed := state.Topics.Get(upstream, state.TopicHome(name), "")
	copied, _ := state.Copies.Get(upstream, state.TopicHome(name), "")
	theirs, running := upstream.MirrorOf(claim), claimed && !copied.Writable
	// A topic exists a moment before its copy record names its origins. One that was refused is the source's own.
	creating := running && !copied.Established && !slices.ContainsFunc(upstream.Partitions(name), func(p state.Partition) bool { return p.Failure != nil })
	same := copied.DestinationTopicID == "" || topic.id == "" || copied.DestinationTopicID == topic.id
	fromHere := creating && theirs.SourceClusterID == here || same && slices.Contains(copied.Origins, here)
	original := cmp.Or(claim.SourceName, copied.SourceTopic, name)
	switch {
	case theirs.Spec.DeleteOnDestroy && (running || copied.Created.MirrorID == theirs.ID):
		return Passed{Reason: fmt.Sprintf("it belongs to the drill %q, which deletes it again", theirs.Name)}
	case !fromHere:
		return Passed{}
	case original == topic.name:
		// This is a failback. The comparison of the logs refuses it while the other mirror runs.
		return Passed{}
	case running || mirror.SourceClusterID == here:
		return Passed{Reason: "it is a copy of a topic of this cluster, and a copy never returns to its origin"}
	case original != name && mirror.Spec.StripTopicPrefix == "" && !mirror.Spec.DeleteOnDestroy:
		return Passed{Uncovered: true, Reason: fmt.Sprintf("it is a copy of this cluster's %q that has failed over. "+
			"Fail back with a mirror that has strip_topic_prefix and exclude it here, or add it by name to get a second topic", original)}
	}
	return Passed{}
}

// byName is for a source that shows no state. It suspects a name that ends in that of one of the mirror's own copies. If
// the state is only hidden, it also suspects a name that could be a prefix and one of the destination's own topics.
func (o Origins) byName(ctx context.Context, mirror state.Mirror, topics []string, hidden bool) (map[string]Passed, error) {
	if mirror.Spec.TopicPrefix == "" {
		return nil, nil
	}
	present, err := lookup.Topics(ctx, o.Destination, nil)
	if err != nil {
		return nil, fmt.Errorf("destination: %w", err)
	}
	passed := map[string]Passed{}
	for _, topic := range topics {
		name := mirror.Spec.TopicRenaming().SourceName(topic)
		for from := range len(name) {
			ending := name[from:]
			claim, claimed := state.Topics.Get(o.View, state.TopicHome(ending), "")
			if _, exists := present[ending]; claimed && claim.MirrorID == mirror.ID || exists && !claimed && hidden && from > 0 && !api.InternalTopic(ending) {
				passed[topic] = Passed{Uncovered: true, Reason: fmt.Sprintf("the source's %q may be a copy of this cluster's %q, which only the source's state topic could tell. "+
					"Grant Read on %s there, add the topic by name, or exclude it", name, ending, o.StateTopic)}
			}
		}
	}
	return passed, nil
}
