package control

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/backoff"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/probe"
)

// partitionID names a partition.
type partitionID struct {
	topic     string
	partition int32
}

func (p partitionID) String() string { return fmt.Sprintf("%s-%d", p.topic, p.partition) }

// offsets holds one offset of each partition.
type offsets map[partitionID]int64

func (o offsets) sorted() []partitionID {
	return slices.SortedFunc(maps.Keys(o), func(a, b partitionID) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.partition, b.partition))
	})
}

// position is an offset that ListOffsets can be asked for.
type position struct {
	timestamp int64
	isolation int8
}

var (
	logStart      = position{timestamp: -2}
	highWatermark = position{timestamp: -1}
	lastStable    = position{timestamp: -1, isolation: 1}
)

// listOffsets returns a position of every partition of the topics. It outlasts a leader's election.
func listOffsets(ctx context.Context, client *kgo.Client, topics map[string]probe.Topic, at position) (offsets, error) {
	ctx, cancel := context.WithTimeout(ctx, probe.Timeout)
	defer cancel()
	for {
		found, err := listOffsetsOnce(ctx, client, topics, at)
		if !kerr.IsRetriable(err) || backoff.Sleep(ctx, 250*time.Millisecond) != nil {
			return found, err
		}
	}
}

func listOffsetsOnce(ctx context.Context, client *kgo.Client, topics map[string]probe.Topic, at position) (offsets, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = at.isolation
	asked := 0
	for name, info := range topics {
		topic := kmsg.ListOffsetsRequestTopic{Topic: name}
		for partition := range info.Partitions {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp = partition, at.timestamp
			topic.Partitions = append(topic.Partitions, p)
		}
		request.Topics, asked = append(request.Topics, topic), asked+len(topic.Partitions)
	}
	found := offsets{}
	if asked == 0 {
		return found, nil
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			id := partitionID{t.Topic, p.Partition}
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, fmt.Errorf("partition %s: %w", id, err)
			}
			found[id] = p.Offset
		}
	}
	if len(found) != asked {
		return nil, fmt.Errorf("the brokers answered for %d of %d partitions: %w", len(found), asked, kerr.LeaderNotAvailable)
	}
	return found, nil
}

func quoted(items []string) []string {
	out := make([]string, len(items))
	for i, item := range items {
		out[i] = strconv.Quote(item)
	}
	return out
}
