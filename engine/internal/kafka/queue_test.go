package kafka

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func newTestQueue(how gathering) *queue {
	return &queue{gathering: how, wake: make(chan struct{}, 1), expected: map[TopicPartition]struct{}{}}
}

func batchOf(partition int32, bytes int) *write {
	return &write{Leader: Leader{TopicPartition: TopicPartition{"orders", partition}}, batches: []Batch{{Raw: make([]byte, bytes)}}}
}

func TestOnlyWritesThatFillSeveralRequestsAreSpreadOverTheConnections(t *testing.T) {
	for name, c := range map[string]struct {
		partitions, kibibytes, flying int
		want                          []int
	}{
		"a few batches":                {5, 20, 0, []int{5}},
		"a few behind another request": {3, 20, 1, nil},
		"many behind another request":  {4, 20, 1, []int{4}},
		"three requests' worth":        {16, 20, 0, []int{6, 6, 4}},
		"far more":                     {300, 20, 0, []int{100, 100, 100}},
		"more than three can hold":     {15, 1024, 0, []int{4, 4, 4}},
		"batches beyond the limit":     {2, 5000, 0, []int{1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			q := newTestQueue(unreplicatedGathering)
			q.depart([]*write{batchOf(-1, c.flying)})
			for p := range int32(c.partitions) {
				q.add(batchOf(p, c.kibibytes<<10), nil)
			}
			var got []int
			for range q.connections {
				if writes := q.take(q.maxWeight); len(writes) > 0 {
					got = append(got, len(writes))
					q.depart(writes)
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("the requests hold %v batches, want %v", got, c.want)
			}
			if left := len(q.writes) > 0; q.heldBack() != left {
				t.Errorf("%d writes are left, and a reply has its worker go on: %t", len(q.writes), q.heldBack())
			}
		})
	}
}

func TestAWriteWaitsForThoseThatAreExpectedButNotForOneThatNeverComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		q := newTestQueue(markerGathering)
		locked := func(do func()) func() {
			return func() {
				mu.Lock()
				defer mu.Unlock()
				do()
			}
		}
		add := func(partition int32) func() {
			return locked(func() { q.add(batchOf(partition, 1), locked(q.release)) })
		}
		expect := locked(func() { q.expected[TopicPartition{"orders", 1}] = struct{}{} })
		check := func(what string, want time.Duration) {
			began := time.Now()
			add(0)()
			if <-q.wake; time.Since(began) != want {
				t.Errorf("%s, a write waited %s, want %s", what, time.Since(began), want)
			}
		}
		expect()
		time.AfterFunc(time.Millisecond, add(1))
		check("with another on its way", time.Millisecond)
		expect()
		check("with another that failed", q.patience)
		check("after that", 0)
	})
}
