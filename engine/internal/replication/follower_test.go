package replication

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/batch"
)

// followerBuffer is at offset 0 of a log whose leader has reported the offsets 0 to 9.
func followerBuffer(shunned *bool, seen *[]sourceEnds) *fetchBuffer {
	return &fetchBuffer{
		fetcher: newFetcher(nil, nil, &account{budget: NewBudget(1 << 30)}, nil), ready: make(chan struct{}, 1), ends: sourceEnds{0, 10, 10},
		follower: &follower{shun: func() { *shunned = true }}, observe: func(ends sourceEnds) { *seen = append(*seen, ends) },
	}
}

func batchAt(offset uint64) []byte {
	var builder batch.Builder
	builder.Add(batch.Record{Value: []byte("value")})
	data := builder.Finish(0)
	batch.Restamp(data, 1, 0, 0)
	binary.BigEndian.PutUint64(data, offset)
	return data
}

func TestAFollowersHoleOrDamageSendsThePartitionToItsLeader(t *testing.T) {
	damaged := batchAt(0)
	damaged[len(damaged)-2]++
	for name, data := range map[string][]byte{"a hole": batchAt(3), "damage": damaged} {
		var shunned bool
		f := followerBuffer(&shunned, new([]sourceEnds))
		f.deliver(0, batch.Fetched{Data: data, LastStable: 10}, sourceEnds{0, 10, 10})
		if o := f.snapshot(); len(o.steps) > 0 || o.err == nil || errors.Is(o.err, batch.ErrCorrupt) || !shunned {
			t.Errorf("%s gave %d steps and the error %v; the follower is shunned: %t", name, len(o.steps), o.err, shunned)
		}
	}
}

func TestAFollowerNeverPassesForTheSourcesEnd(t *testing.T) {
	var shunned bool
	var seen []sourceEnds
	f := followerBuffer(&shunned, &seen)
	f.deliver(0, batch.Fetched{Data: batchAt(0), LastStable: 1}, sourceEnds{1, 1, 1})
	f.confirm()
	if o := f.snapshot(); len(o.steps) != 1 || o.err != nil || o.atEnd || o.atHighWatermark || len(seen) > 0 {
		t.Errorf("a follower that is behind gave the state %+v, and the status was told of %v", o, seen)
	}
	f.deliver(1, batch.Fetched{Data: batchAt(1), LastStable: 12}, sourceEnds{1, 12, 12})
	if want := (sourceEnds{0, 12, 12}); len(seen) != 1 || seen[0] != want {
		t.Errorf("the status was told of %v, want the follower's end with the leader's start", seen)
	}
}
