package kafka

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// warmFor is how long after a reply a connection is taken to be still open.
const warmFor = 5 * time.Second

// slot is the channel and timer for waiting on a write. It is reused if the write was answered in time.
type slot struct {
	write
	late *time.Timer
}

func newSlot() any {
	return &slot{write{done: make(chan answer[Ack], 1)}, time.NewTimer(suspectAfter)}
}

// reply is a broker's answer to a request of writes.
type reply struct {
	answers map[TopicPartition]answer[Ack]
	// throttle is how long the broker reads nothing more from the connection.
	throttle time.Duration
}

// writeKind is what differs between batches with acks=all, batches with acks=1, and markers.
type writeKind struct {
	gathering
	exchange func(context.Context, connection, []*write) (reply, error)
	// ping sends a request without effect on the connection that exchange uses, and returns its throttle time.
	ping func(context.Context, connection) (time.Duration, error)
	// connects is set to reopen a connection that may have closed while the writes are still in the queue.
	connects bool
	// paces is nil for writes that no quota counts.
	paces *Paces
}

// sender gathers the writes of one kind that wait for a broker into requests.
type sender struct {
	writeKind
	clients []WriteClient
	slots   sync.Pool

	ctx     context.Context //nolint:containedctx // A request outlives the callers that it serves.
	close   func()
	workers sync.WaitGroup

	mu     sync.Mutex
	queues map[int32]*queue
}

func newSender(connect func() (WriteClient, error), kind writeKind) (*sender, error) {
	ctx, cancel := context.WithCancel(context.Background())
	s := &sender{writeKind: kind, slots: sync.Pool{New: newSlot}, ctx: ctx, queues: map[int32]*queue{}}
	s.close = func() {
		cancel()
		s.workers.Wait()
		for _, client := range s.clients {
			client.Close()
		}
	}
	for range kind.connections {
		client, err := connect()
		if err != nil {
			s.close()
			return nil, err
		}
		s.clients = append(s.clients, client)
	}
	return s, nil
}

// send queues the write. When ctx ends, it is withdrawn if it can still be. It stops waiting once the partition has another leader.
// It returns the outcome of the batch that it had come to, and how many went before that.
func (s *sender) send(ctx context.Context, w write) (before int, ack Ack, err error) {
	if err := ctx.Err(); err != nil {
		return 0, Ack{}, err
	}
	if w.Broker < 0 {
		return 0, Ack{}, kerr.LeaderNotAvailable
	}
	mine, _ := s.slots.Get().(*slot)
	w.done = mine.done
	mine.write = w
	mine.late.Reset(suspectAfter)
	if len(w.batches) == 1 {
		// Markers that are ready sooner wait for this write's, so that the partitions fall into step.
		w.announce()
	}
	q, delay := s.enqueue(&mine.write), suspectAfter
	select {
	case got := <-w.done:
		before, mine.write = mine.placed, write{done: w.done}
		s.slots.Put(mine)
		return before, got.value, got.err
	case <-mine.late.C:
		delay = 0
	case <-ctx.Done():
	}
	leading, stop := w.cluster.whileLeading(context.WithoutCancel(ctx), w.Leader, delay)
	defer stop()
	ack, err = s.await(ctx, leading.Done(), q, &mine.write)
	return mine.placed, ack, err
}

// await waits for a write that is late, or no longer wanted.
func (s *sender) await(ctx context.Context, leaderChanged <-chan struct{}, q *queue, w *write) (Ack, error) {
	select {
	case got := <-w.done:
		return got.value, got.err
	case <-ctx.Done():
	case <-leaderChanged:
	}
	if cause := cmp.Or(ctx.Err(), errLeaderChanged); s.withdraw(q, w, cause) {
		return Ack{}, cause
	}
	select {
	case got := <-w.done:
		return got.value, got.err
	case <-w.lease.Over():
	case <-leaderChanged:
	}
	return Ack{}, ErrOutcomeUnknown
}

func (s *sender) enqueue(w *write) *queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queueOf(w.Broker)
	q.add(w, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		q.release()
	})
	return q
}

// expect says that the partition is about to queue a write.
func (s *sender) expect(partition Leader) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queueOf(partition.Broker).expected[partition.TopicPartition] = struct{}{}
}

// queueOf needs the lock. It starts a broker's workers at the first call.
func (s *sender) queueOf(broker int32) *queue {
	q := s.queues[broker]
	if q == nil {
		q = &queue{gathering: s.gathering, wake: make(chan struct{}, 1), expected: map[TopicPartition]struct{}{}}
		if s.paces != nil {
			q.pace = s.paces.of(broker)
		}
		s.queues[broker] = q
		for _, client := range s.clients {
			to := connection{client, broker, s.forbids}
			s.workers.Go(func() { s.work(q, to) })
		}
	}
	return q
}

// withdraw keeps a write from being sent any further, and reports whether it was still in the queue.
func (s *sender) withdraw(q *queue, w *write, cause error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.withdrawn = cause
	return q.remove(w)
}

// forbids is the last check of a write that has left the queue.
func (s *sender) forbids(w *write) error {
	s.mu.Lock()
	withdrawn := w.withdrawn
	s.mu.Unlock()
	return cmp.Or(withdrawn, w.forbidden())
}

func (s *sender) work(q *queue, to connection) {
	var answeredAt time.Time
	for more := false; more || s.awaitWrites(q); {
		more = false
		if s.connects && time.Since(answeredAt) > warmFor {
			throttle, err := s.ping(s.ctx, to)
			if err != nil {
				for _, w := range s.take(q, s.maxWeight) {
					w.done <- answer[Ack]{err: err}
				}
				continue
			}
			s.waitOut(to, throttle)
			answeredAt = time.Now()
		}
		writes, ended := s.next(q)
		if len(writes) == 0 {
			continue
		}
		sentAt := time.Now()
		got, err := s.exchange(s.ctx, to, writes)
		ended(err == nil, got.throttle)
		more = s.deliver(q, writes, sentAt, got, err)
		if answeredAt = time.Now(); err != nil {
			answeredAt = time.Time{}
		}
		s.waitOut(to, got.throttle)
	}
}

// awaitWrites reports false once the sender is closed.
func (s *sender) awaitWrites(q *queue) bool {
	select {
	case <-q.wake:
	case <-s.ctx.Done():
		return false
	}
	// The partitions that the last reply woke are about to queue their next writes.
	runtime.Gosched()
	return true
}

// next returns the writes of a request that may go at once, and a function to call with its outcome.
// Until then they stay in the queue, where they can be withdrawn.
func (s *sender) next(q *queue) (writes []*write, ended func(replied bool, throttle time.Duration)) {
	if q.pace == nil {
		writes, _ = s.launch(q, s.maxWeight)
		return writes, func(bool, time.Duration) {}
	}
	sent := q.pace.begin(s.ctx, func(limit int) (bytes int) {
		writes, bytes = s.launch(q, limit)
		return bytes
	})
	return writes, func(replied bool, throttle time.Duration) { q.pace.end(sent, replied, throttle) }
}

// waitOut returns once a throttled connection takes a request again. Otherwise the client
// would hold that request back, and a write that is withdrawn from it would have to wait too.
func (s *sender) waitOut(to connection, throttle time.Duration) {
	for throttle > quotaMemory && timing.Sleep(s.ctx, quotaMemory) == nil {
		// The client sends this when the throttle is over, or sooner on a new connection, once it has closed the idle one.
		throttle, _ = s.ping(s.ctx, to)
	}
	_ = timing.Sleep(s.ctx, throttle)
}

func (s *sender) take(q *queue, limit int) []*write {
	s.mu.Lock()
	defer s.mu.Unlock()
	return q.take(limit)
}

// launch returns the writes of one request and their weight, which counts as in flight until they are delivered.
func (s *sender) launch(q *queue, limit int) (writes []*write, weight int) {
	writes = permitted(s.take(q, limit))
	s.mu.Lock()
	defer s.mu.Unlock()
	return writes, q.depart(writes)
}

// permitted fails the writes that may no longer be sent, and returns the others.
func permitted(writes []*write) []*write {
	return slices.DeleteFunc(writes, func(w *write) bool {
		err := w.forbidden()
		if err != nil {
			w.done <- answer[Ack]{err: err}
		}
		return err != nil
	})
}

// deliver ends the writes of a request, except those that go on to their next batch. It queues these again without
// waking their partitions, and reports whether the worker must go on without being woken.
func (s *sender) deliver(q *queue, writes []*write, sentAt time.Time, from reply, err error) (more bool) {
	for _, w := range writes {
		if err == nil && w.placed+1 >= len(w.batches) {
			w.announce()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	q.arrive(writes)
	for _, w := range writes {
		got := from.answers[w.TopicPartition]
		if got.value.SentAt = sentAt; !got.given {
			// The cause is kept as text, so that no caller takes it for a refusal or its own cancellation.
			got.err = fmt.Errorf("%s: %w", cmp.Or(err, errNotInReply).Error(), ErrOutcomeUnknown)
		}
		if w.goesOn(got) {
			w.placed++
			q.writes, more = append(q.writes, w), true
		} else {
			w.done <- got
		}
	}
	return more || q.heldBack()
}
