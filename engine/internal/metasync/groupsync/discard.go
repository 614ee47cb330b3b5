package groupsync

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Discarded returns, by name, the groups that go when a mirror deletes the topics: those that it has synced for them
// under its group prefix, unless they have offsets in a topic that stays.
func Discarded(ctx context.Context, destination *kgo.Client, view *state.View, mirror state.Mirror, topics []string, stays func(topic string) bool) ([]string, error) {
	if mirror.Spec.GroupPrefix == "" {
		return nil, nil
	}
	all, err := metasync.DescribeTopics(ctx, destination, nil)
	if err != nil {
		return nil, err
	}
	staying := topicIDs{}
	for _, topic := range slices.DeleteFunc(all.Topics, func(t kmsg.MetadataResponseTopic) bool { return !stays(lookup.Text(t.Topic)) }) {
		staying[lookup.Text(topic.Topic)] = topic.TopicID
	}
	var groups []string
	for _, kind := range []groupKind{consumerGroups, shareGroups} {
		synced := slices.DeleteFunc(metasync.Union(kind.known(view, topics...)), func(group string) bool {
			_, prefixed := mirror.Spec.GroupRenaming().ToSource(group)
			return !prefixed
		})
		for group, answer := range fetchGroups(ctx, kind, destination, synced, staying) {
			if answer.err != nil && !metasync.Refused(answer.err) {
				return nil, fmt.Errorf("group %q: %w", group, answer.err)
			}
			if answer.err == nil && len(answer.topics) == 0 {
				groups = append(groups, group)
			}
		}
	}
	return metasync.Union(groups), nil
}

// Discard deletes the groups that go with a topic. It leaves one that has members, or that the engine may not
// delete: Kafka deletes the offsets with the topic, and later the group.
func (g *Task) Discard(ctx context.Context, topic string) error {
	_, err := g.discards.Do(ctx, topic)
	return err
}

func (g *Task) discard(ctx context.Context, topics []string) (map[string]struct{}, error) {
	mirror, _ := g.env.StoredMirror()
	view := g.env.Store.View()
	groups, err := Discarded(ctx, g.env.Destination, view, mirror, topics, func(topic string) bool {
		claim, _ := state.Topics.Get(view, state.TopicHome(topic), "")
		return claim.MirrorID != mirror.ID || !view.Discards(claim, mirror)
	})
	if err != nil || len(groups) == 0 {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, metasync.RequestTimeout)
	defer cancel()
	deleted, err := kadm.NewClient(g.env.Destination).DeleteGroups(ctx, groups...)
	for _, group := range deleted {
		switch {
		case group.Err == nil, errors.Is(group.Err, kerr.GroupIDNotFound):
		case metasync.Refused(group.Err):
			g.env.Log.WarnContext(ctx, "a group stays, without its offsets in the deleted topics", "group", group.Group, "error", group.Err)
		default:
			err = fmt.Errorf("group %q: %w", group.Group, group.Err)
		}
	}
	if _, refused := errors.AsType[*kadm.AuthError](err); refused {
		g.env.Log.WarnContext(ctx, "groups stay, without their offsets in the deleted topics", "error", err)
		return nil, nil
	}
	return nil, err
}
