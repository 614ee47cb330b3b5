// Package kafka sends the copy path's requests, each pinned to one [Leader]: a broker and a leader epoch.
// [Cluster] reads, [Appender] writes, and [Log] joins the two for one destination partition. Concurrent calls
// share requests. A failed request is not retried or rerouted, so the caller knows which log answered and
// that a write was sent at most once. Only slow Metadata requests, and fetches that return no
// records, are repeated.
//
// Package lookup is the opposite: it leaves routing and retries to the client.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/coalesce"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
)

const readTimeout = 10 * time.Second

// Side names one of a mirror's two clusters.
type Side string

// The sides.
const (
	Source      Side = "source"
	Destination Side = "destination"
)

// Error is a failed request, with the cluster that it went to.
type Error struct {
	Side Side
	Op   string
	Err  error
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s on the %s: %s", e.Op, e.Side, clients.Explain(e.Err))
}

func (e *Error) Unwrap() error { return e.Err }

// Wrap returns err as an [Error] of this side, or nil for nil.
func (s Side) Wrap(op string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Side: s, Op: op, Err: err}
}

var errNotInReply = errors.New("the broker's reply left the partition out")

// Cluster reads from one cluster.
type Cluster struct {
	side   Side
	client Client
	routed *kgo.Client

	topics      *coalesce.Group[string, Topic]
	offsets     perBroker[offsetKey, int64]
	producers   perBroker[Leader, []activeProducer]
	epochs      perBroker[epochKey, EpochEnd]
	referrals   perBroker[referralKey, Referral]
	trims       perBroker[trimKey, struct{}]
	gates       registry[int32, *fetchGate]
	expirations registry[int32, *expiration]
	// throttled holds each single fetch that a quota is throttling, with the time at which it began.
	throttled registry[throttledFetch, time.Time]
}

// NewCluster returns a cluster over a client that does no long polling.
func NewCluster(side Side, client *kgo.Client) *Cluster {
	c := NewClusterOver(side, NetworkClient{client})
	c.routed = client
	return c
}

// NewClusterOver is NewCluster for any [Client]. [Cluster.Client] then returns nil.
func NewClusterOver(side Side, client Client) *Cluster {
	c := &Cluster{side: side, client: client}
	c.topics = coalesce.New(c.describeTopics)
	c.offsets.request = c.listOffsets
	c.producers.request = c.describeProducers
	c.epochs.request = c.epochEnds
	c.referrals.request = c.refer
	c.trims.request = c.deleteRecords
	return c
}

// Client returns the cluster's client, for requests that may be retried.
func (c *Cluster) Client() *kgo.Client { return c.routed }

// TopicPartition names a partition.
type TopicPartition struct {
	Topic     string
	Partition int32
}

func (p TopicPartition) String() string { return api.PartitionLabel(p.Topic, p.Partition) }

// Leader is a partition at one broker and leader epoch.
type Leader struct {
	TopicPartition
	TopicID [16]byte
	// Broker is -1 while the partition has no leader.
	Broker int32
	// Epoch is -1 where the cluster's cannot be trusted.
	Epoch int32
}

// Partition is where a partition's copies are.
type Partition struct {
	Leader
	Replicas, InSync []int32
}

// Topic is a topic's metadata. One that does not exist has no partitions.
type Topic struct {
	ClusterID string
	// ID is empty before Kafka 2.8.
	ID         string
	Partitions []Partition
	err        error
}

// Exists reports whether the cluster knows the topic.
func (t Topic) Exists() bool { return len(t.Partitions) > 0 }

// Topic reads a topic's metadata afresh.
func (c *Cluster) Topic(ctx context.Context, name string) (Topic, error) {
	topic, err := c.topics.Do(ctx, name)
	return topic, c.side.Wrap("read the topic's metadata", cmp.Or(err, topic.err))
}

func (c *Cluster) describeTopics(ctx context.Context, names []string) (map[string]Topic, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	topics := make(map[string]Topic, len(names))
	for _, name := range names {
		topics[name] = Topic{err: errNotInReply}
	}
	resp, err := hedged(ctx, func(ctx context.Context) (*kmsg.MetadataResponse, error) {
		return lookup.Ask(ctx, c.client, readTimeout, lookup.Metadata(names))
	})
	if err != nil {
		return nil, err
	}
	for _, t := range resp.Topics {
		if t.Topic != nil {
			topics[*t.Topic] = newTopic(resp, t)
		}
	}
	return topics, nil
}

func newTopic(resp *kmsg.MetadataResponse, t kmsg.MetadataResponseTopic) Topic {
	topic := Topic{ClusterID: lookup.Text(resp.ClusterID), ID: lookup.FormatID(t.TopicID)}
	if t.ErrorCode != kerr.UnknownTopicOrPartition.Code {
		topic.err = kerr.ErrorForCode(t.ErrorCode)
	}
	for _, p := range t.Partitions {
		leader := Leader{TopicPartition{*t.Topic, p.Partition}, t.TopicID, p.Leader, p.LeaderEpoch}
		if resp.Version < 9 {
			// These brokers may report a stale epoch during a reassignment.
			leader.Epoch = -1
		}
		topic.Partitions = append(topic.Partitions, Partition{leader, p.Replicas, p.ISR})
	}
	slices.SortFunc(topic.Partitions, func(a, b Partition) int { return cmp.Compare(a.Partition, b.Partition) })
	return topic
}

// Wrap returns err as an [Error] of this cluster, or nil for nil.
func (c *Cluster) Wrap(op string, err error) error { return c.side.Wrap(op, err) }
