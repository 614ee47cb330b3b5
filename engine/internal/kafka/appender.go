package kafka

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
)

const (
	// connections is how many each kind of write has to a broker.
	connections    = 3
	produceTimeout = 15 * time.Second
	// replyTimeout outlasts the 30 s after which a broker answers for markers that it could not replicate.
	replyTimeout   = 35 * time.Second
	maxProduceSize = 4 << 20
	// maxMarkers is large enough that a leader spends its time on an offset gap's markers rather than on waiting for its
	// followers. It keeps each one in memory until that is replicated.
	maxMarkers = 16 * MaxMarkers
)

var (
	// A request that waits for a round of replication must not hold up the next.
	replicatedGathering = gathering{connections: connections, maxWeight: maxProduceSize}
	// The partitions that a reply to markers has woken need only be scheduled.
	unreplicatedGathering = gathering{connections: connections, maxWeight: maxProduceSize, worthSplitting: 128 << 10, patience: 2 * time.Millisecond}
	// Markers wait for about one round trip to the leader, which is shorter than the round of replication that it saves.
	markerGathering = gathering{connections: connections, maxWeight: maxMarkers, patience: 20 * time.Millisecond}
)

// Acks is the setting of a Produce request that says which replicas must have a batch before the reply.
type Acks int16

// The settings in use.
const (
	AllReplicas Acks = -1
	LeaderAlone Acks = 1
)

// Appender writes to a destination, many partitions a request. Its clients
// carry nothing else, so that no other traffic delays a write or cuts its connection.
type Appender struct {
	batches, unreplicated, markers *sender
}

// NewAppender returns an appender, which connects on first use.
func NewAppender(destination clients.Cluster, paces *Paces) (*Appender, error) {
	return NewAppenderOver(func() (WriteClient, error) { return newWriteClient(destination) }, paces)
}

// NewAppenderOver returns an appender over the clients that connect returns.
func NewAppenderOver(connect func() (WriteClient, error), paces *Paces) (*Appender, error) {
	batches := func(acks Acks, how gathering) writeKind {
		return writeKind{gathering: how, exchange: acks.produce, ping: acks.ping, paces: paces}
	}
	// Markers connect first. Otherwise a failed dial would count as an unacknowledged marker.
	markers := writeKind{gathering: markerGathering, exchange: mark, ping: pingForMarkers, connects: true}
	var senders []*sender
	for _, kind := range []writeKind{batches(AllReplicas, replicatedGathering), batches(LeaderAlone, unreplicatedGathering), markers} {
		s, err := newSender(connect, kind)
		if err != nil {
			for _, s := range senders {
				s.close()
			}
			return nil, err
		}
		senders = append(senders, s)
	}
	return &Appender{senders[0], senders[1], senders[2]}, nil
}

// Close ends the requests that are still in flight.
func (a *Appender) Close() {
	a.batches.close()
	a.unreplicated.close()
	a.markers.close()
}

func (acks Acks) produce(ctx context.Context, to connection, writes []*write) (reply, error) {
	req := kmsg.NewPtrProduceRequest()
	req.Acks, req.TimeoutMillis = int16(acks), int32(produceTimeout.Milliseconds())
	names := map[[16]byte]string{}
	got, answers, err := to.write(ctx, req, writes, func(writes []*write) {
		req.Topics = nil
		for name, writes := range byTopic(writes) {
			topic := kmsg.ProduceRequestTopic{Topic: name, TopicID: writes[0].TopicID}
			names[topic.TopicID] = name
			for _, w := range writes {
				topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: w.Partition, Records: w.batch().Raw})
			}
			req.Topics = append(req.Topics, topic)
		}
	})
	if err != nil {
		return reply{answers: answers}, err
	}
	resp, _ := got.(*kmsg.ProduceResponse)
	for _, t := range resp.Topics {
		if t.Topic == "" {
			t.Topic = names[t.TopicID]
		}
		for _, p := range t.Partitions {
			ack := Ack{BaseOffset: p.BaseOffset, Retimed: p.LogAppendTime != -1}
			answers[TopicPartition{t.Topic, p.Partition}] = answer[Ack]{ack, lookup.BrokerError(p.ErrorCode, p.ErrorMessage), true}
		}
	}
	return reply{answers, millis(resp.ThrottleMillis)}, nil
}

func (acks Acks) ping(ctx context.Context, to connection) (time.Duration, error) {
	got, err := acks.produce(ctx, to, nil)
	return got.throttle, err
}

func mark(ctx context.Context, to connection, writes []*write) (reply, error) {
	req := kmsg.NewPtrWriteTxnMarkersRequest()
	// A broker stores markers in their order, so those with a deadline go first, and the shortest runs first among them.
	rank := func(w *write) int {
		if w.markers.SendBy.IsZero() {
			return math.MaxInt
		}
		return w.markers.Count
	}
	writes = slices.SortedStableFunc(slices.Values(writes), func(a, b *write) int { return cmp.Compare(rank(a), rank(b)) })
	var last atomic.Pointer[write]
	last.Store(writes[len(writes)-1])
	defer cutIfUnanswerable(ctx, to, last.Load)()
	got, answers, err := to.write(ctx, req, writes, func(writes []*write) {
		req.Markers = make([]kmsg.WriteTxnMarkersRequestMarker, 0, totalWeight(writes))
		for _, w := range writes {
			last.Store(w)
			marker := kmsg.WriteTxnMarkersRequestMarker{
				ProducerID: w.markers.ProducerID, ProducerEpoch: w.markers.Epoch, CoordinatorEpoch: int32(w.markers.Epoch),
				Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: w.Topic, Partitions: []int32{w.Partition}}},
			}
			for range w.markers.Count {
				req.Markers = append(req.Markers, marker)
			}
		}
	})
	if err != nil {
		return reply{answers: answers}, err
	}
	resp, _ := got.(*kmsg.WriteTxnMarkersResponse)
	for _, m := range resp.Markers {
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				if name := (TopicPartition{t.Topic, p.Partition}); answers[name].err == nil {
					answers[name] = answered(Ack{}, p.ErrorCode)
				}
			}
		}
	}
	return reply{answers: answers}, nil
}

func pingForMarkers(ctx context.Context, to connection) (time.Duration, error) {
	resp, err := lookup.Ask(ctx, to.client.Broker(to.broker), readTimeout, lookup.Metadata([]string{}))
	if err != nil {
		return 0, err
	}
	return millis(resp.ThrottleMillis), kerr.ErrorForCode(resp.ErrorCode)
}

func millis(n int32) time.Duration { return time.Duration(n) * time.Millisecond }
