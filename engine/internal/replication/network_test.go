package replication_test

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/batch"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/logwriter"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/logtest"
)

var errConnectionLost = errors.New("the connection was lost")

// client is a [kafka.WriteClient] that reaches a model over a bad network.
type client struct {
	*owner
	cluster *model
	broker  int32
	cuts    chan struct{}
}

func (o *owner) connect(cluster *model) client { return client{o, cluster, -1, make(chan struct{})} }

func (c client) Broker(id int32) kmsg.Requestor {
	c.broker = id
	return c
}

// Write makes no last check, since the model's client waits for nothing before it sends.
func (c client) Write(ctx context.Context, broker int32, req kmsg.Request, _ func()) (kmsg.Response, error) {
	return c.Broker(broker).Request(ctx, req)
}

func (c client) Cut(int32) { timing.Wake(c.cuts) }

func (client) Close() {}

func (c client) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	c.checkCopied()
	random := c.dice(uint64(req.Key()))
	switch req := req.(type) {
	case *kmsg.ProduceRequest:
		return c.produce(random, req)
	case *kmsg.WriteTxnMarkersRequest:
		return c.writeMarkers(random, req)
	case *kmsg.MetadataRequest:
		// Several goroutines ask at the same tick. If the reply took time, their order would decide the schedule.
		c.awaitThaw()
		return c.cluster.answer(c.broker, req), nil
	}
	c.travel(random)
	resp := c.cluster.answer(c.broker, req)
	if fetched, ok := resp.(*kmsg.FetchResponse); ok && kafka.RecordBytes(fetched) == 0 && fetched.Topics[0].Partitions[0].ErrorCode == 0 {
		maxWait := req.(*kmsg.FetchRequest).MaxWaitMillis
		if err := timing.Sleep(ctx, time.Duration(maxWait)*time.Millisecond); err != nil {
			return nil, err
		}
	}
	c.travel(random)
	return resp, nil
}

// travel is the way to a broker or back. Only the destination is ever slow.
func (c client) travel(random dice) {
	limit := 2 * time.Millisecond
	if c.cluster == &c.destination && random.chance(0.05) {
		limit = time.Second
	}
	time.Sleep(random.upTo(limit))
	c.awaitThaw()
}

func (c client) produce(random dice, req *kmsg.ProduceRequest) (kmsg.Response, error) {
	var e entry
	for b, err := range batch.Each(req.Topics[0].Partitions[0].Records) {
		if err != nil {
			panic(err)
		}
		e = entry{count: int64(b.Records), producer: b.ProducerID, epoch: b.ProducerEpoch, sequence: b.Sequence, raw: slices.Clone(b.Raw), sender: c.number}
		for _, r := range must(b.Decode()) {
			e.holds = append(e.holds, int64(binary.BigEndian.Uint64(r.Value)))
		}
	}
	got, err := c.write(random, req.Acks == -1, func(replication time.Duration) (entry, *kerr.Error) {
		if random.chance(c.faults.refusals) {
			return e, kerr.KafkaStorageError
		}
		if c.faults.stop && c.faults.comebacks > 0 && !c.cluster.truncatedAt.IsZero() && random.chance(0.3) {
			// The copy ends while it writes again what was lost.
			c.stop()
		}
		if c.batches++; c.batches == c.faults.stopAtBatch {
			c.stop()
		}
		if req.Acks == 1 {
			c.unreplicated++
			replication += c.interrupt(random)
		}
		stored, refusal := c.cluster.append(e, replication)
		if refusal == nil && c.faults.stopAtDisplaced && !c.right(stored) {
			// The copy ends before it hears that the batch was displaced.
			c.stop()
		}
		return stored, refusal
	})
	if err != nil {
		return nil, err
	}
	if c.faults.purged && got.code == 0 && req.Acks == -1 {
		c.purge(random, got.offset+e.count)
	}
	p := kmsg.ProduceResponseTopicPartition{BaseOffset: got.offset, ErrorCode: got.code, LogAppendTime: -1}
	return &kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{Topic: topicName, Partitions: one(p)}}}, nil
}

func (c client) writeMarkers(random dice, req *kmsg.WriteTxnMarkersRequest) (kmsg.Response, error) {
	marker, count := req.Markers[0], len(req.Markers)
	e := entry{
		count: 1, kind: markerEntry, producer: marker.ProducerID, epoch: marker.ProducerEpoch, coordinator: marker.CoordinatorEpoch,
		raw: logtest.MarkerBatch(0, marker.ProducerID, logtest.Abort).Encode(), sender: c.number,
	}
	if count > 1 && !c.faults.foreign && random.chance(0.05) {
		// One is refused, and the one error code does not show it. A foreign
		// record at that very moment would take its place unseen.
		count--
	}
	sentAt := time.Now()
	got, err := c.write(random, true, func(replication time.Duration) (entry, *kerr.Error) {
		at := c.cluster.end()
		last, refusal := c.cluster.mark(e, count, replication)
		if refusal == nil && at < int64(len(c.committed)) && c.committed[at] && sentAt.Sub(c.cluster.truncatedAt) < logwriter.MarkerWithin {
			if c.outran = true; c.faults.stop && random.chance(0.5) {
				c.stop()
			}
		}
		return last, refusal
	})
	if err != nil {
		return nil, err
	}
	p := kmsg.WriteTxnMarkersResponseMarkerTopicPartition{ErrorCode: got.code}
	return &kmsg.WriteTxnMarkersResponse{Markers: []kmsg.WriteTxnMarkersResponseMarker{{
		Topics: []kmsg.WriteTxnMarkersResponseMarkerTopic{{Topic: topicName, Partitions: one(p)}},
	}}}, nil
}

// interrupt may have the leader lose a batch with acks=1 and lead again. It returns how long the follower lags for that.
func (c client) interrupt(random dice) time.Duration {
	if !random.chance(c.faults.comebacks) {
		return 0
	}
	own := dice{rand.New(rand.NewPCG(random.Uint64(), 0))}
	after := own.upTo([]time.Duration{time.Millisecond, time.Second}[own.IntN(2)])
	c.later(after, func() {
		c.cluster.mu.Lock()
		defer c.cluster.mu.Unlock()
		c.flap(own)
	})
	return 2 * after
}

// purge raises the source's log start, and has the partition follow it before its next write.
func (c client) purge(random dice, start int64) {
	c.source.mu.Lock()
	c.source.start = max(c.source.start, start)
	c.source.mu.Unlock()
	c.partition.RequestCheck()
	// This outlasts the fetch that is waiting, and the next one tells of the log start.
	time.Sleep(600*time.Millisecond + random.upTo(time.Millisecond))
}

// outcome is a broker's reply to a write.
type outcome struct {
	offset int64
	code   int16
}

// write sends a request, which may be lost, lose its reply, or land long after its sender gave up.
func (c client) write(random dice, acksAll bool, apply func(time.Duration) (entry, *kerr.Error)) (outcome, error) {
	var lost <-chan time.Time
	replies := make(chan outcome, 1)
	delay, arrives, answered := random.upTo(2*time.Millisecond), true, true
	if random.chance(c.faults.cuts) {
		lost = time.After(random.upTo(50 * time.Millisecond))
		delay, arrives, answered = random.upTo(c.faults.lateness), !random.chance(0.2), false
	} else if random.chance(0.05 + c.faults.slow) {
		delay = random.upTo(c.faults.lateness)
	}
	if arrives {
		c.later(delay, func() {
			if got := c.land(random, acksAll, apply); answered {
				c.travel(random)
				replies <- got
			}
		})
	}
	select {
	case got := <-replies:
		return got, nil
	case <-lost:
	case <-c.cuts:
	}
	return outcome{}, errConnectionLost
}

// land applies a write at the broker, and with acksAll waits for the follower as Kafka does.
func (c client) land(random dice, acksAll bool, apply func(time.Duration) (entry, *kerr.Error)) outcome {
	replication := random.upTo(3 * time.Millisecond)
	if random.chance(0.1 + c.faults.slow) {
		replication = random.upTo(2 * time.Second)
	}
	m := c.cluster
	m.mu.Lock()
	defer m.mu.Unlock()
	if code := m.check(c.broker, -1); code != 0 {
		return outcome{code: code}
	}
	stored, refusal := apply(replication)
	if refusal != nil {
		return outcome{code: refusal.Code}
	}
	if acksAll {
		wait, epoch := max(time.Until(stored.replicatedAt), 0), m.leaderEpoch
		m.mu.Unlock()
		time.Sleep(min(wait, time.Second) + random.upTo(time.Microsecond))
		m.mu.Lock()
		switch {
		case m.leaderEpoch != epoch:
			return outcome{code: kerr.NotLeaderForPartition.Code}
		case wait > time.Second:
			return outcome{code: kerr.RequestTimedOut.Code}
		}
	}
	return outcome{offset: stored.offset}
}

// dice is a source of randomness for one goroutine at a time.
type dice struct{ *rand.Rand }

func (d dice) chance(p float64) bool { return d.Float64() < p }

// upTo returns a time so fine that no two events coincide.
func (d dice) upTo(limit time.Duration) time.Duration {
	return 1 + time.Duration(d.Int64N(int64(limit)))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
