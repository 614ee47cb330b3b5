package replication

import (
	"bytes"
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

const (
	partitionBytes = 1 << 20
	// responseBytes covers several partitions, which then write at the same time and share their requests.
	responseBytes = 8 << 20
	longestPoll   = 500 * time.Millisecond
	staleAfter    = 4 * longestPoll
	shortestPoll  = 2 * time.Millisecond
)

// fetcher keeps one fetch in flight to one broker. It uses an incremental fetch session (KIP-227), in which a request
// names only the partitions that changed, so idle partitions cost nothing.
type fetcher struct {
	broker kmsg.Requestor
	// yield waits while other reads from the broker need its quota.
	yield   func(context.Context) error
	account *account
	limiter *Limiter
	wake    chan struct{}
	traffic traffic

	mu      sync.Mutex
	buffers map[kafka.TopicPartition]*fetchBuffer
	// changed holds the partitions whose part in the session may be out of date.
	changed map[kafka.TopicPartition]struct{}
	// slowest is what the latest round waited for longest.
	slowest api.Bottleneck

	// Only the goroutine of run uses the remaining fields.
	sessionID, sessionEpoch int32
	session                 map[kafka.TopicPartition]member
	names                   map[[16]byte]string
	// full holds the partitions that are left out until they have room, and filledAt is when the last one was.
	full     map[kafka.TopicPartition]struct{}
	filledAt time.Time
	// confirmedAt is when the session's idle partitions were last told that the source still responds.
	confirmedAt time.Time
	version     kafka.FetchVersion
	starvation  starvation
	quota       quotaFit
}

// member is a partition as the broker's session has it.
type member struct {
	buffer *fetchBuffer
	offset int64
}

func newFetcher(to kmsg.Requestor, yield func(context.Context) error, account *account, limiter *Limiter) *fetcher {
	return &fetcher{
		broker: to, yield: yield, account: account, limiter: limiter, wake: make(chan struct{}, 1), slowest: api.BottleneckSource,
		buffers: map[kafka.TopicPartition]*fetchBuffer{}, changed: map[kafka.TopicPartition]struct{}{},
		session: map[kafka.TopicPartition]member{}, names: map[[16]byte]string{}, full: map[kafka.TopicPartition]struct{}{},
	}
}

func (f *fetcher) add(buffer *fetchBuffer) {
	f.mu.Lock()
	f.buffers[buffer.leader.TopicPartition] = buffer
	f.mu.Unlock()
	f.touch(buffer)
}

func (f *fetcher) remove(buffer *fetchBuffer) {
	f.mu.Lock()
	if f.buffers[buffer.leader.TopicPartition] == buffer {
		delete(f.buffers, buffer.leader.TopicPartition)
	}
	f.mu.Unlock()
	f.touch(buffer)
}

func (f *fetcher) touch(buffer *fetchBuffer) {
	f.mu.Lock()
	f.changed[buffer.leader.TopicPartition] = struct{}{}
	f.mu.Unlock()
	timing.Wake(f.wake)
}

func (f *fetcher) run(ctx context.Context) {
	for ctx.Err() == nil {
		if err := f.round(ctx); err != nil && ctx.Err() == nil {
			for _, m := range f.session {
				m.buffer.fail(err)
			}
			f.endSession()
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, buffer := range f.buffers {
		buffer.fail(errClosed)
	}
}

func (f *fetcher) round(ctx context.Context) error {
	began := time.Now()
	if err := f.account.wait(ctx); err != nil {
		return err
	}
	hadRoom := time.Now()
	maxBytes, err := f.limiter.wait(ctx)
	if err != nil {
		return err
	}
	allowed := time.Now()
	if err := f.yield(ctx); err != nil {
		return err
	}
	req := kafka.NewFetch(f.quota.limit(maxBytes))
	named := f.prepare(req)
	if len(f.session) == 0 {
		f.endSession()
		select {
		case <-f.wake:
		case <-ctx.Done():
		}
		return nil
	}
	sent := time.Now()
	resp, err := f.version.Send(ctx, f.broker, req)
	if err != nil {
		return err
	}
	f.noteWaits(hadRoom.Sub(began), allowed.Sub(hadRoom), time.Since(allowed))
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		if f.sessionEpoch > 0 && lostSession(err) {
			f.sessionID = 0
			f.endSession()
			return nil
		}
		return err
	}
	if kafka.Redirected(resp) {
		f.version, f.sessionID = kafka.LeaderOnly, resp.SessionID
		f.endSession()
		return nil
	}
	throttled := kafka.Throttled(resp)
	if resp.Version <= int16(kafka.ByName) && !throttled {
		f.dropStale()
	}
	stuck := f.dispatch(resp)
	for _, buffer := range named {
		if throttled {
			// The reply does not say that the partition has nothing new, so the next request names it again.
			f.touch(buffer)
		} else {
			buffer.acknowledge()
		}
	}
	f.heard(resp)
	f.starvation.heard(req, resp, time.Since(sent))
	if f.sessionID, f.sessionEpoch = resp.SessionID, f.sessionEpoch%math.MaxInt32+1; f.sessionID == 0 {
		f.endSession()
	}
	if throttled {
		return f.quota.pause(ctx, req, resp)
	}
	if stuck {
		return timing.Sleep(ctx, 10*shortestPoll)
	}
	return nil
}

func (f *fetcher) noteWaits(memory, rateLimit, source time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch max(memory, rateLimit, source) {
	case source:
		f.slowest = api.BottleneckSource
	case rateLimit:
		f.slowest = api.BottleneckRateLimit
	default:
		f.slowest = api.BottleneckMemory
	}
}

// bottleneck says why a partition has had to wait for its latest fetch.
func (f *fetcher) bottleneck() api.Bottleneck {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.slowest
}

// dropStale fails the buffers that have had no response for a while. It is for fetch versions without topic IDs, where
// the topic may have been re-created and grown past the position meanwhile, which only a new check would show.
func (f *fetcher) dropStale() {
	now := time.Now()
	for _, m := range f.session {
		if heard := m.buffer.heardAt; !heard.IsZero() && now.Sub(heard) > staleAfter {
			m.buffer.fail(errStalePosition)
			f.touch(m.buffer)
		}
		m.buffer.heardAt = now
	}
}

func lostSession(err error) bool {
	return errors.Is(err, kerr.FetchSessionIDNotFound) || errors.Is(err, kerr.InvalidFetchSessionEpoch) ||
		errors.Is(err, kerr.FetchSessionTopicIDError)
}

// endSession makes the next request a full one, which also closes the old session.
func (f *fetcher) endSession() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name := range f.session {
		f.changed[name] = struct{}{}
	}
	clear(f.session)
	clear(f.names)
	f.sessionEpoch = 0
}

// prepare puts the changes to the session into the request, and returns the buffers that it names.
func (f *fetcher) prepare(req *kmsg.FetchRequest) (named []*fetchBuffer) {
	f.mu.Lock()
	changed := make(map[kafka.TopicPartition]*fetchBuffer, len(f.changed))
	for name := range f.changed {
		changed[name] = f.buffers[name]
	}
	clear(f.changed)
	f.mu.Unlock()

	poll := longestPoll
	for name, buffer := range changed {
		var offset int64
		var alive, room bool
		f.starvation.forget(name)
		if buffer != nil {
			offset, alive, room = buffer.want()
		}
		delete(f.full, name)
		if alive && room {
			kafka.AddToFetch(req, buffer.leader, offset, partitionBytes)
			f.session[name], f.names[buffer.leader.TopicID] = member{buffer, offset}, name.Topic
			named = append(named, buffer)
			f.version = f.version.For(buffer.leader)
			seen := buffer.snapshot()
			if !seen.answered {
				poll = shortestPoll
			}
			if offset < seen.offered {
				f.starvation.expect(buffer)
			}
			continue
		}
		if alive {
			f.full[name], f.filledAt = struct{}{}, time.Now()
		}
		if old, ok := f.session[name]; ok {
			req.ForgottenTopics = append(req.ForgottenTopics, kmsg.FetchRequestForgottenTopic{
				Topic: name.Topic, TopicID: old.buffer.leader.TopicID, Partitions: []int32{name.Partition},
			})
			delete(f.session, name)
		}
	}
	req.SessionID, req.SessionEpoch, req.MaxWaitMillis = f.sessionID, f.sessionEpoch, int32(f.starvation.allow(min(poll, f.poll())).Milliseconds())
	return named
}

// poll is how long the broker may wait for records. A partition that was left
// out cannot rejoin until the reply, so the wait is short while one is likely to.
func (f *fetcher) poll() time.Duration {
	if len(f.full) == 0 {
		return longestPoll
	}
	return min(max(time.Since(f.filledAt)/4, shortestPoll), longestPoll)
}

// dispatch gives each buffer its part of a response. It reports a response that had bytes but advanced no buffer.
func (f *fetcher) dispatch(resp *kmsg.FetchResponse) (stuck bool) {
	total, moved := kafka.RecordBytes(resp), false
	f.traffic.bytes.Add(int64(total))
	for _, t := range resp.Topics {
		if t.Topic == "" {
			t.Topic = f.names[t.TopicID]
		}
		for i := range t.Partitions {
			p := &t.Partitions[i]
			if m, ok := f.session[kafka.TopicPartition{Topic: t.Topic, Partition: p.Partition}]; ok {
				moved = f.dispatchPartition(m, p, total) || moved
			}
		}
	}
	return total > 0 && !moved
}

func (f *fetcher) dispatchPartition(m member, p *kmsg.FetchResponseTopicPartition, responseSize int) (moved bool) {
	if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
		m.buffer.fail(err)
	} else {
		fetched := kafka.Fetched(p)
		if 2*len(fetched.Data) < responseSize {
			// A slow partition must not keep the whole response in memory.
			fetched.Data = bytes.Clone(fetched.Data)
		}
		f.limiter.charge(m.buffer.deliver(m.offset, fetched, sourceEnds{p.LogStartOffset, fetched.LastStable, p.HighWatermark}))
	}
	offset, alive, _ := m.buffer.want()
	if moved = offset != m.offset || !alive; moved {
		f.touch(m.buffer)
	}
	return moved
}

// confirmEvery bounds what idle partitions cost a busy fetcher.
const confirmEvery = time.Second

// traffic counts a fetcher's answered requests, and the bytes of their batches.
type traffic struct{ requests, bytes atomic.Int64 }

// heard records a response. An incremental one omits the unchanged partitions, so it confirms their offsets too, unless
// it is empty because of a quota.
func (f *fetcher) heard(resp *kmsg.FetchResponse) {
	f.traffic.requests.Add(1)
	if resp.ThrottleMillis > 0 || time.Since(f.confirmedAt) < confirmEvery {
		return
	}
	f.confirmedAt = time.Now()
	for _, m := range f.session {
		m.buffer.confirm()
	}
}

// addTo adds the fetcher's share to its broker's status.
func (f *fetcher) addTo(total api.FetcherStatus, broker int32) api.FetcherStatus {
	f.mu.Lock()
	defer f.mu.Unlock()
	return api.FetcherStatus{
		Broker: broker, Partitions: total.Partitions + len(f.buffers),
		Requests: total.Requests + f.traffic.requests.Load(), Bytes: total.Bytes + f.traffic.bytes.Load(),
	}
}
