package groupsync

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency/point"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// ConsumerGroups returns the chosen consumer groups of a cluster, in order.
func ConsumerGroups(ctx context.Context, client *kgo.Client, chosen func(string) bool) ([]string, error) {
	listed, err := listGroups(ctx, client)
	return listed.names(consumerGroups, chosen), err
}

// Committed returns the consumer groups' offsets in the topics.
func Committed(ctx context.Context, client *kgo.Client, groups, topics []string) (all []point.Commit, err error) {
	if len(groups) == 0 {
		return nil, nil
	}
	ids, err := readTopicIDs(ctx, client, topics, nil)
	if err != nil {
		return nil, err
	}
	for group, answer := range fetchGroups(ctx, consumerGroups, client, groups, ids) {
		if answer.err != nil {
			return nil, fmt.Errorf("group %q: %w", group, answer.err)
		}
		for topic, offsets := range answer.topics {
			for number, c := range offsets {
				all = append(all, point.Commit{Group: group, Partition: point.Partition{Topic: topic, Number: number}, Offset: c.offset, Metadata: c.metadata})
			}
		}
	}
	return all, nil
}

// holdBack gives the members of consistency groups the offsets that their coordinators have stored, in place of the
// source's, which may run ahead of the output that has been copied.
func (g *syncer) holdBack(mirror state.Mirror, synced api.Matcher, seen sourceOffsets) {
	if g.kind.share {
		return
	}
	view := g.env.Store.View()
	for _, spec := range mirror.Spec.ConsistencyGroups {
		topics, groups := mirror.Spec.MemberMatchers(spec)
		record, _ := state.Consistencies.Get(view, state.MirrorHome(mirror.Name), spec.Name)
		for _, topic := range slices.DeleteFunc(slices.Clone(seen.topics), func(topic string) bool { return !topics.Match(topic) }) {
			for group, offsets := range seen.groups {
				if groups.Match(group) {
					delete(offsets, topic)
				}
			}
			copied, _ := state.Copies.Get(view, state.TopicHome(topic), "")
			for _, c := range record.CommitsIn(topic, copied.Outcome != nil && copied.Outcome.AtPoint) {
				if _, read := seen.groups[c.Group]; (read || seen.final) && record.MirrorID == mirror.ID && groups.Match(c.Group) && synced.Match(c.Group) {
					seen.set(c)
				}
			}
		}
	}
}

func (s sourceOffsets) set(c point.Commit) {
	if s.groups[c.Group] == nil {
		s.groups[c.Group] = map[string]commits{}
	}
	if s.groups[c.Group][c.Topic] == nil {
		s.groups[c.Group][c.Topic] = commits{}
	}
	s.groups[c.Group][c.Topic][c.Number] = commit{offset: c.Offset, metadata: c.Metadata}
}
