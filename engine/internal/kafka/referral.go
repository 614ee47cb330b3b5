package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Referral is a leader's answer to a consumer in a rack (KIP-392).
type Referral struct {
	// Follower is the replica to fetch from, or -1 for the leader itself. A leader names only one that has fetched from
	// it up to the offset that was asked for, and so has cut off whatever the leader's log lacks.
	Follower int32
	// Start, Stable and End are the leader's log start offset, last stable offset and high watermark.
	Start, Stable, End int64
}

type referralKey struct {
	Leader
	rack   string
	offset int64
}

// Refer asks a leader from which replica a consumer in the rack is to fetch an offset.
func (c *Cluster) Refer(ctx context.Context, leader Leader, rack string, offset int64) (Referral, error) {
	return read(ctx, c, leader, "ask the leader for the nearest replica", func(ctx context.Context) (Referral, error) {
		return c.referrals.do(ctx, rack, referralKey{leader, rack, offset})
	})
}

// refer sends a fetch that does not wait. A leader that keeps some of the partitions for itself adds one batch in all.
func (c *Cluster) refer(ctx context.Context, broker int32, keys []referralKey) (map[TopicPartition]answer[Referral], error) {
	req, names := NewFetch(1), map[[16]byte]string{}
	req.Rack = keys[0].rack
	var version FetchVersion
	for name, keys := range byTopic(keys) {
		for _, k := range keys {
			AddToFetch(req, k.Leader, k.offset, 1)
			version, names[k.TopicID] = version.For(k.Leader), name
		}
	}
	resp, err := c.fetchWithinQuota(ctx, broker, req, func(ctx context.Context) (*kmsg.FetchResponse, error) {
		return version.Send(ctx, c.client.Broker(broker), req)
	})
	if err != nil {
		return nil, err
	}
	answers := map[TopicPartition]answer[Referral]{}
	for _, t := range resp.Topics {
		if t.Topic == "" {
			t.Topic = names[t.TopicID]
		}
		for i := range t.Partitions {
			p := &t.Partitions[i]
			referral := Referral{p.PreferredReadReplica, p.LogStartOffset, Fetched(p).LastStable, p.HighWatermark}
			answers[TopicPartition{t.Topic, p.Partition}] = answered(referral, p.ErrorCode)
		}
	}
	return answers, kerr.ErrorForCode(resp.ErrorCode)
}
