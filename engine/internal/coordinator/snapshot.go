package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Snapshot reads the homes' shards of any cluster's state topic, or all shards
// without a home. The view is empty if the topic is absent or may not be read.
func Snapshot(ctx context.Context, client *kgo.Client, topic string, homes ...state.Home) (*state.View, error) {
	view, err := ReadSnapshot(ctx, client, topic, homes...)
	if errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, ErrNoStateTopic) {
		return state.NewView(), nil
	}
	return view, err
}

// ErrNoStateTopic says that no engine has the cluster as its destination, unless under another state topic.
var ErrNoStateTopic = errors.New("the cluster has no state topic")

// ReadSnapshot is [Snapshot] that fails if the topic is absent or may not be read.
func ReadSnapshot(ctx context.Context, client *kgo.Client, name string, homes ...state.Home) (*state.View, error) {
	topic, err := describeTopic(ctx, client, name)
	if errors.Is(err, kerr.UnknownTopicOrPartition) || err == nil && topic.partitions == 0 {
		return nil, ErrNoStateTopic
	}
	if err != nil {
		return nil, err
	}
	t := newTail(name, topic.partitions)
	shards := t.shardsOf(homes)
	consumer, err := kgo.NewClient(slices.Concat(client.Opts(), t.consumerOptions(shards))...)
	if err != nil {
		return nil, fmt.Errorf("configure a reader of topic %s: %w", name, err)
	}
	defer consumer.Close()

	ctx, cancel := context.WithCancelCause(ctx)
	var reader sync.WaitGroup
	defer reader.Wait()
	defer cancel(nil)
	reader.Go(func() {
		for ctx.Err() == nil {
			fetches := consumer.PollFetches(ctx)
			if err := fetches.Err(); err != nil {
				cancel(fmt.Errorf("read topic %s: %w", name, err))
			}
			fetches.EachRecord(t.read)
		}
	})
	if err := t.catchUp(ctx, client, lookup.LastStable, shards...); err != nil {
		return nil, errors.Join(err, context.Cause(ctx))
	}
	return t.view, nil
}

func (t *tail) shardsOf(homes []state.Home) []int32 {
	if len(homes) == 0 {
		return t.all()
	}
	shards := make([]int32, len(homes))
	for i, home := range homes {
		shards[i] = home.Shard(int32(len(t.shards)))
	}
	slices.Sort(shards)
	return slices.Compact(shards)
}
