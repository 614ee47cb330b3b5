package main

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
)

// markerProducer is a producer ID that no cluster of a benchmark has given out.
const markerProducer = 1 << 40

// queues holds what each partition has left to write of one fetch.
type queues map[int32][]write

// take removes the first write of each partition whose queue is wanted.
func (q queues) take(wanted func([]write) bool) map[int32]write {
	next := map[int32]write{}
	for partition, queue := range q {
		if !wanted(queue) {
			continue
		}
		if next[partition], q[partition] = queue[0], queue[1:]; len(queue) == 1 {
			delete(q, partition)
		}
	}
	return next
}

// produce writes all partitions in step, and waits for the followers as seldom as it can: for each run of markers,
// which a broker answers only then, and for a partition's last batch of each fetch.
func produce(ctx context.Context, servers string, partitions []kafka.Leader, in <-chan queues) error {
	// A client overwrites the acks of a raw request with its own, so each setting needs a client.
	leaderAck, err := open(servers, kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite())
	if err != nil {
		return err
	}
	defer leaderAck.Close()
	allAcks, err := open(servers, kgo.RequiredAcks(kgo.AllISRAcks()))
	if err != nil {
		return err
	}
	defer allAcks.Close()
	for leader := partitions[0]; err == nil; {
		var fetched queues
		select {
		case fetched = <-in:
		case <-ctx.Done():
			return ctx.Err()
		}
		for len(fetched) > 0 && err == nil {
			if next := fetched.take(func(q []write) bool { return q[0].batch != nil && len(q) > 1 }); len(next) > 0 {
				err = sendBatches(ctx, leaderAck, leader, next)
			} else if next := fetched.take(func(q []write) bool { return q[0].markers > 0 }); len(next) > 0 {
				err = sendMarkers(ctx, allAcks, leader, next)
			} else {
				err = sendBatches(ctx, allAcks, leader, fetched.take(func([]write) bool { return true }))
			}
		}
	}
	return err
}

// sendBatches writes to partitions that have the same topic and broker as the leader.
func sendBatches(ctx context.Context, client *kgo.Client, leader kafka.Leader, writes map[int32]write) error {
	topic := kmsg.ProduceRequestTopic{Topic: leader.Topic, TopicID: leader.TopicID}
	for partition, w := range writes {
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: partition, Records: w.batch})
	}
	req := &kmsg.ProduceRequest{TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{topic}}
	resp, err := req.RequestWith(ctx, client.Broker(int(leader.Broker)))
	if err != nil {
		return err
	}
	for _, p := range resp.Topics[0].Partitions {
		err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
	}
	return err
}

// sendMarkers is sendBatches for markers.
func sendMarkers(ctx context.Context, client *kgo.Client, leader kafka.Leader, writes map[int32]write) error {
	req := kmsg.NewPtrWriteTxnMarkersRequest()
	for partition, w := range writes {
		topics := []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: leader.Topic, Partitions: []int32{partition}}}
		for range w.markers {
			req.Markers = append(req.Markers, kmsg.WriteTxnMarkersRequestMarker{ProducerID: markerProducer + int64(partition), Topics: topics})
		}
	}
	resp, err := req.RequestWith(ctx, client.Broker(int(leader.Broker)))
	if err != nil {
		return err
	}
	for _, m := range resp.Markers {
		err = errors.Join(err, kerr.ErrorForCode(m.Topics[0].Partitions[0].ErrorCode))
	}
	return err
}
