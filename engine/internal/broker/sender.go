package broker

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/protocol"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/wake"
)

// warmFor is how long after a reply a connection is taken to be still open.
const warmFor = 5 * time.Second

// write is one partition's batch or markers.
type write struct {
	Leader
	tenure Tenure
	// weight is a batch's bytes, or the number of markers.
	weight     int
	batch      []byte
	producerID int64
	epoch      int16
	done       chan answer[protocol.Ack]
}

// slot is what it takes to wait for a write. One that was answered in time is used again.
type slot struct {
	write
	late *time.Timer
}

var slots = sync.Pool{New: func() any {
	return &slot{write{done: make(chan answer[protocol.Ack], 1)}, time.NewTimer(suspectAfter)}
}}

type exchange func(context.Context, *kgo.Broker, []*write) (map[TopicPartition]answer[protocol.Ack], error)

// sender gathers the writes of one kind that wait for a broker into requests.
type sender struct {
	clients   []*kgo.Client
	maxWeight int
	exchange  exchange
	connect   func(context.Context, *kgo.Broker) error

	ctx     context.Context //nolint:containedctx // A request outlives the callers that it serves.
	close   func()
	workers sync.WaitGroup

	mu     sync.Mutex
	queues map[int32]*queue
}

type queue struct {
	writes []*write
	wake   chan struct{}
}

func newSender(clients []*kgo.Client, maxWeight int, do exchange, connect func(context.Context, *kgo.Broker) error) *sender {
	ctx, cancel := context.WithCancel(context.Background())
	s := &sender{clients: clients, maxWeight: maxWeight, exchange: do, connect: connect, ctx: ctx, queues: map[int32]*queue{}}
	s.close = func() {
		cancel()
		s.workers.Wait()
	}
	return s
}

// send queues the write. When ctx ends, it is withdrawn if it can still be. A leader that was deposed is not waited for.
func (s *sender) send(ctx context.Context, cluster *Cluster, w write) (protocol.Ack, error) {
	if err := ctx.Err(); err != nil {
		return protocol.Ack{}, err
	}
	if w.Broker < 0 {
		return protocol.Ack{}, kerr.LeaderNotAvailable
	}
	mine, _ := slots.Get().(*slot)
	w.done = mine.done
	mine.write = w
	mine.late.Reset(suspectAfter)
	q, delay := s.enqueue(&mine.write), suspectAfter
	select {
	case got := <-w.done:
		mine.write = write{done: w.done}
		slots.Put(mine)
		return got.value, got.err
	case <-mine.late.C:
		delay = 0
	case <-ctx.Done():
	}
	leading, stop := cluster.whileLeading(context.WithoutCancel(ctx), w.Leader, delay)
	defer stop()
	return s.await(ctx, leading.Done(), q, &mine.write)
}

// await waits for a write that is late, or no longer wanted.
func (s *sender) await(ctx context.Context, deposed <-chan struct{}, q *queue, w *write) (protocol.Ack, error) {
	select {
	case got := <-w.done:
		return got.value, got.err
	case <-ctx.Done():
	case <-deposed:
	}
	if s.withdraw(q, w) {
		return protocol.Ack{}, cmp.Or(ctx.Err(), errDeposed)
	}
	select {
	case got := <-w.done:
		return got.value, got.err
	case <-w.tenure.Over():
	case <-deposed:
	}
	return protocol.Ack{}, protocol.ErrUnknownFate
}

func (s *sender) enqueue(w *write) *queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[w.Broker]
	if q == nil {
		q = &queue{wake: make(chan struct{}, 1)}
		s.queues[w.Broker] = q
		for _, client := range s.clients {
			to := client.Broker(int(w.Broker))
			s.workers.Go(func() { s.work(q, to) })
		}
	}
	q.writes = append(q.writes, w)
	wake.Send(q.wake)
	return q
}

func (s *sender) withdraw(q *queue, w *write) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(q.writes, w)
	if i >= 0 {
		q.writes = slices.Delete(q.writes, i, i+1)
	}
	return i >= 0
}

func (s *sender) work(q *queue, to *kgo.Broker) {
	var answeredAt time.Time
	for {
		select {
		case <-q.wake:
		case <-s.ctx.Done():
			return
		}
		// The partitions that the last reply woke are about to queue their next writes.
		runtime.Gosched()
		if s.connect != nil && time.Since(answeredAt) > warmFor {
			if err := s.connect(s.ctx, to); err != nil {
				for _, w := range s.take(q) {
					w.done <- answer[protocol.Ack]{err: err}
				}
				continue
			}
			answeredAt = time.Now()
		}
		if writes := leased(s.take(q)); len(writes) > 0 {
			answeredAt = time.Time{}
			if s.deliver(to, writes) {
				answeredAt = time.Now()
			}
		}
	}
}

// take removes the writes of one request from the queue.
func (s *sender) take(q *queue) []*write {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, weight := 0, 0
	for n < len(q.writes) && (n == 0 || weight+q.writes[n].weight <= s.maxWeight) {
		weight += q.writes[n].weight
		n++
	}
	writes := slices.Clone(q.writes[:n])
	if q.writes = slices.Delete(q.writes, 0, n); len(q.writes) > 0 {
		wake.Send(q.wake)
	}
	return writes
}

// leased refuses the writes whose partitions may have another owner by now.
func leased(writes []*write) []*write {
	return slices.DeleteFunc(writes, func(w *write) bool {
		if w.tenure.Valid() {
			return false
		}
		w.done <- answer[protocol.Ack]{err: state.ErrNotOwner}
		return true
	})
}

func (s *sender) deliver(to *kgo.Broker, writes []*write) (replied bool) {
	answers, err := s.exchange(s.ctx, to, writes)
	for _, w := range writes {
		got := answers[w.TopicPartition]
		if !got.given {
			// The cause is kept as text, so that no caller takes it for a refusal or its own cancellation.
			got.err = fmt.Errorf("%s: %w", cmp.Or(err, errNotInReply).Error(), protocol.ErrUnknownFate)
		}
		w.done <- got
	}
	return err == nil
}
