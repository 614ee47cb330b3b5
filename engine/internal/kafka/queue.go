package kafka

import (
	"slices"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// queue holds the writes of one kind that wait for a broker, and decides which of them share a request. A request costs
// the broker and its followers much the same however little it holds. The sender's lock guards a queue.
type queue struct {
	gathering
	writes []*write
	wake   chan struct{}
	pace   *pace
	// requests are those that have no reply yet. holding wakes a worker when they are no longer worth waiting for.
	requests []request
	holding  *time.Timer

	// expected holds the partitions that are about to queue a write. No worker is woken before they have, or overdue fires.
	expected map[TopicPartition]struct{}
	overdue  *time.Timer
}

// request is one that is in flight. Its first write stands for it.
type request struct {
	first  *write
	weight int
	sentAt time.Time
}

// gathering says how a kind of writes is shared out among requests.
type gathering struct {
	// connections is how many requests are in flight to one broker, which serves each connection's requests one at a time.
	connections int
	maxWeight   int
	// worthSplitting is the weight from which writes are spread over the connections, so that the broker works on them in
	// parallel. Less than half of it waits for a request in flight, until that is suspect. With 0, a free connection takes all that is queued.
	worthSplitting int
	// patience is how long a write waits for those that are expected.
	patience time.Duration
}

// add queues a write. It calls giveUp later if the write is still waiting for others by then.
func (q *queue) add(w *write, giveUp func()) {
	q.writes = append(q.writes, w)
	if delete(q.expected, w.TopicPartition); len(q.expected) == 0 {
		q.release()
	} else if q.overdue == nil {
		q.overdue = time.AfterFunc(q.patience, giveUp)
	}
}

// release lets the queued writes go, whoever is still expected.
func (q *queue) release() {
	if q.overdue != nil {
		q.overdue.Stop()
		q.overdue = nil
	}
	clear(q.expected)
	timing.Wake(q.wake)
}

// remove reports whether the write was still queued.
func (q *queue) remove(w *write) bool {
	i := slices.Index(q.writes, w)
	if i >= 0 {
		q.writes = slices.Delete(q.writes, i, i+1)
	}
	return i >= 0
}

// take removes the writes of one request. Only a single write can weigh more than the limit.
func (q *queue) take(limit int) []*write {
	if limit = min(limit, q.maxWeight); q.worthSplitting > 0 {
		queued := totalWeight(q.writes)
		flying, suspectIn := q.flying()
		if flying > 0 && queued < q.worthSplitting/2 {
			q.wakeIn(suspectIn)
			return nil
		}
		limit = min(limit, max(q.worthSplitting, (queued+flying)/q.connections))
	}
	n, weight := 0, 0
	for n < len(q.writes) && (n == 0 || weight+q.writes[n].weight() <= limit) {
		weight += q.writes[n].weight()
		n++
	}
	writes := slices.Clone(q.writes[:n])
	if q.writes = slices.Delete(q.writes, 0, n); len(q.writes) > 0 {
		timing.Wake(q.wake)
	}
	return writes
}

// depart counts writes as in flight, and returns their weight.
func (q *queue) depart(writes []*write) int {
	weight := totalWeight(writes)
	if len(writes) > 0 {
		q.requests = append(q.requests, request{writes[0], weight, time.Now()})
	}
	return weight
}

// arrive undoes depart.
func (q *queue) arrive(writes []*write) {
	q.requests = slices.DeleteFunc(q.requests, func(r request) bool { return r.first == writes[0] })
}

// flying returns the weight of the requests whose replies are likely to come soon, and how long that holds for any of
// them. One connection that hangs must not hold up the others.
func (q *queue) flying() (weight int, suspectIn time.Duration) {
	for _, r := range q.requests {
		if left := suspectAfter - time.Since(r.sentAt); left > 0 {
			weight, suspectIn = weight+r.weight, left
		}
	}
	return weight, suspectIn
}

func (q *queue) wakeIn(delay time.Duration) {
	if q.holding == nil {
		q.holding = time.AfterFunc(delay, func() { timing.Wake(q.wake) })
	}
	q.holding.Reset(delay)
}

// heldBack reports writes that may have waited for a request's reply, and for which no worker will be woken.
func (q *queue) heldBack() bool { return q.worthSplitting > 0 && len(q.writes) > 0 }

func totalWeight(writes []*write) (weight int) {
	for _, w := range writes {
		weight += w.weight()
	}
	return weight
}
