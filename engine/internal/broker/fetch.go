package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/planner"
)

// NewFetch returns a read-committed fetch request without a session.
func NewFetch(maxBytes int32) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.IsolationLevel, req.MinBytes, req.MaxBytes, req.SessionEpoch = readCommitted, 1, maxBytes, -1
	return req
}

// AddToFetch asks for a partition from an offset on.
func AddToFetch(req *kmsg.FetchRequest, leader Leader, offset int64, maxBytes int32) {
	if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != leader.Topic {
		req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: leader.Topic, TopicID: leader.TopicID})
	}
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.CurrentLeaderEpoch, p.FetchOffset, p.PartitionMaxBytes = leader.Partition, leader.Epoch, offset, maxBytes
	topic := &req.Topics[len(req.Topics)-1]
	topic.Partitions = append(topic.Partitions, p)
}

// Fetched returns a partition's part of a fetch response as the planner takes it.
func Fetched(p *kmsg.FetchResponseTopicPartition) planner.Fetched {
	f := planner.Fetched{Data: p.RecordBatches, LastStable: p.LastStableOffset}
	if f.LastStable < 0 {
		f.LastStable = p.HighWatermark
	}
	for _, a := range p.AbortedTransactions {
		f.Aborted = append(f.Aborted, planner.Aborted{ProducerID: a.ProducerID, FirstOffset: a.FirstOffset})
	}
	return f
}

// Fetch reads about maxBytes, and at least one batch, without waiting for more.
// The broker may be a follower.
func (c *Cluster) Fetch(ctx context.Context, replica Leader, offset int64, maxBytes int32) (planner.Fetched, error) {
	return read(ctx, c, replica, "fetch", func(ctx context.Context) (planner.Fetched, error) {
		return c.fetch(ctx, replica, offset, maxBytes, readCommitted)
	})
}

// FetchRaw is Fetch up to the high watermark, open transactions included.
func (c *Cluster) FetchRaw(ctx context.Context, replica Leader, offset int64, maxBytes int32) ([]byte, error) {
	return read(ctx, c, replica, "fetch", func(ctx context.Context) ([]byte, error) {
		f, err := c.fetch(ctx, replica, offset, maxBytes, 0)
		return f.Data, err
	})
}

func (c *Cluster) fetch(ctx context.Context, replica Leader, offset int64, maxBytes int32, isolation int8) (planner.Fetched, error) {
	if replica.Broker < 0 {
		return planner.Fetched{}, kerr.LeaderNotAvailable
	}
	select {
	case c.fetches <- struct{}{}:
		defer func() { <-c.fetches }()
	case <-ctx.Done():
		return planner.Fetched{}, ctx.Err()
	}
	req := NewFetch(maxBytes)
	req.IsolationLevel = isolation
	AddToFetch(req, replica, offset, maxBytes)
	resp, err := detached(ctx, func(ctx context.Context) (*kmsg.FetchResponse, error) {
		return req.RequestWith(ctx, c.client.Broker(int(replica.Broker)))
	})
	switch {
	case err != nil:
		return planner.Fetched{}, err
	case resp.ErrorCode != 0:
		return planner.Fetched{}, kerr.ErrorForCode(resp.ErrorCode)
	case len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1:
		return planner.Fetched{}, errNotInReply
	}
	p := &resp.Topics[0].Partitions[0]
	return Fetched(p), kerr.ErrorForCode(p.ErrorCode)
}
