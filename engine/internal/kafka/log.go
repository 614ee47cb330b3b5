package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
)

const (
	// MaxMarkers is the most padding that one request carries for a partition.
	MaxMarkers = 1000
	// MaxInFlightAge is how long after it was sent a write is assumed to be able to reach the log. The sockets'
	// retransmission limit enforces it, but a frozen process or a proxy can exceed it.
	MaxInFlightAge = 30 * time.Second
)

// ErrOutcomeUnknown marks an unacknowledged write: it got no response, so it may still be in flight and reach the log.
var ErrOutcomeUnknown = errors.New("no reply, so the write may yet take effect")

// ErrTooLate says that markers were not sent, because their [Markers.SendBy] had passed.
var ErrTooLate = errors.New("the markers could not be sent in time")

// WriteLease permits this engine to write to a partition.
type WriteLease interface {
	// Valid is asked just before each send.
	Valid() bool
	// Over is closed when replies are no longer waited for.
	Over() <-chan struct{}
}

// Log is a destination partition at one leader and leader epoch. Reads of offsets fail once the leader epoch has
// changed. Writes are sent at most once, and only under a valid lease.
type Log struct {
	Cluster    *Cluster
	Appender   *Appender
	Leader     Leader
	WriteLease WriteLease
}

// Ack is the broker's response to an append.
type Ack struct {
	BaseOffset int64
	// Retimed reports a log append time in the response.
	Retimed bool
	// SentAt is no later than when the request left.
	SentAt time.Time
}

// Batch is a record batch that is ready to be sent, and the offset at which it belongs.
type Batch struct {
	Raw    []byte
	Offset int64
}

// Markers is abort markers, whose Epoch is both the producer epoch and the coordinator epoch.
type Markers struct {
	ProducerID int64
	Epoch      int16
	Count      int
	// SendBy is the latest time at which they may be sent, unless it is zero.
	SendBy time.Time
	// NextBy is the time until which the partition follows them at once with [Log.AppendUnreplicated], if it does.
	NextBy time.Time
}

// Producer is the broker's state for a producer on one partition.
type Producer struct {
	Epoch int16
	// LastSequence is -1 when the epoch has no batch yet.
	LastSequence int32
}

// End returns the leader's log end offset, which includes what is not yet replicated.
func (l Log) End(ctx context.Context) (int64, error) {
	return l.Cluster.Offset(ctx, l.Leader, lookup.LogEnd)
}

// HighWatermark returns the end of what is replicated.
func (l Log) HighWatermark(ctx context.Context) (int64, error) {
	return l.Cluster.Offset(ctx, l.Leader, lookup.HighWatermark)
}

// Append produces a batch with acks=all. Once it is sent, the reply is waited for even after ctx has ended.
func (l Log) Append(ctx context.Context, batch Batch) (Ack, error) {
	_, ack, err := l.Appender.batches.send(ctx, write{Leader: l.Leader, cluster: l.Cluster, lease: l.WriteLease, batches: []Batch{batch}})
	return ack, Destination.Wrap("append", err)
}

// AppendUnreplicated produces batches with acks=1. It sends each only after the leader has acknowledged the one before
// at its offset, and queues none but the first after the time until. It returns the outcome of the last batch that it
// came to, and how many went before that. thenMarkers says that [Log.Mark] follows the batches.
func (l Log) AppendUnreplicated(ctx context.Context, batches []Batch, until time.Time, thenMarkers bool) (before int, last Ack, err error) {
	w := write{Leader: l.Leader, cluster: l.Cluster, lease: l.WriteLease, batches: batches, until: until}
	if thenMarkers {
		w.next = l.Appender.markers
	}
	before, last, err = l.Appender.unreplicated.send(ctx, w)
	return before, last, Destination.Wrap("append", err)
}

// Mark writes markers, which the broker acknowledges once they are replicated. It waits as Append does.
func (l Log) Mark(ctx context.Context, markers Markers) error {
	w := write{Leader: l.Leader, cluster: l.Cluster, lease: l.WriteLease, markers: markers, until: markers.NextBy, next: l.Appender.unreplicated}
	_, _, err := l.Appender.markers.send(ctx, w)
	return Destination.Wrap("write markers", err)
}

// Carried returns how many bytes of batches the leader's broker has taken from this engine, for all partitions.
func (l Log) Carried() int64 { return l.Appender.batches.paces.of(l.Leader.Broker).carried.Load() }

// EpochStart returns the offset at which the leader epoch begins, or -1 if the broker cannot tell.
func (l Log) EpochStart(ctx context.Context) (int64, error) {
	found, err := read(ctx, l.Cluster, l.Leader, "find the start of the leader epoch", func(ctx context.Context) (EpochEnd, error) {
		return l.Cluster.epochs.do(ctx, nil, epochKey{l.Leader, l.Leader.Epoch - 1})
	})
	return found.End, err
}

// NewProducerID asks the cluster for a producer ID that nobody else has.
func (l Log) NewProducerID(ctx context.Context) (int64, error) {
	resp, err := detached(ctx, func(ctx context.Context) (*kmsg.InitProducerIDResponse, error) {
		return kmsg.NewPtrInitProducerIDRequest().RequestWith(ctx, l.Cluster.client)
	})
	if err != nil {
		return 0, Destination.Wrap("get a producer ID", err)
	}
	return resp.ProducerID, Destination.Wrap("get a producer ID", kerr.ErrorForCode(resp.ErrorCode))
}

type activeProducer = kmsg.DescribeProducersResponseTopicPartitionActiveProducer

// Producer returns the leader's state for a producer, or nil.
func (l Log) Producer(ctx context.Context, id int64) (*Producer, error) {
	producers, err := read(ctx, l.Cluster, l.Leader, "describe producers", func(ctx context.Context) ([]activeProducer, error) {
		return l.Cluster.producers.do(ctx, nil, l.Leader)
	})
	for _, p := range producers {
		if err == nil && p.ProducerID == id {
			return &Producer{Epoch: int16(p.ProducerEpoch), LastSequence: p.LastSequence}, nil
		}
	}
	return nil, err
}

func (c *Cluster) describeProducers(ctx context.Context, broker int32, keys []Leader) (map[TopicPartition]answer[[]activeProducer], error) {
	req := kmsg.NewPtrDescribeProducersRequest()
	for name, keys := range byTopic(keys) {
		topic := kmsg.DescribeProducersRequestTopic{Topic: name}
		for _, k := range keys {
			topic.Partitions = append(topic.Partitions, k.Partition)
		}
		req.Topics = append(req.Topics, topic)
	}
	resp, err := req.RequestWith(ctx, c.client.Broker(broker))
	if err != nil {
		return nil, err
	}
	answers := map[TopicPartition]answer[[]activeProducer]{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			answers[TopicPartition{t.Topic, p.Partition}] = answered(p.ActiveProducers, p.ErrorCode)
		}
	}
	return answers, nil
}
