package kafka

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

type testLease struct{ ended atomic.Bool }

func (l *testLease) Valid() bool         { return !l.ended.Load() }
func (*testLease) Over() <-chan struct{} { return nil }

// countingBroker stores batches of one record each, and tells how many of them each partition has.
type countingBroker struct {
	WriteClient
	// before runs while the client holds a request back, and refuses says which batches the broker does not take.
	before  func(*kmsg.ProduceRequest)
	refuses func(partition int32, offset int64) bool

	mu     sync.Mutex
	stored map[int32]int64
	shared int
}

func (*countingBroker) Close() {}

func (b *countingBroker) Write(_ context.Context, _ int32, req kmsg.Request, lastCheck func()) (kmsg.Response, error) {
	produce, _ := req.(*kmsg.ProduceRequest)
	if b.before != nil {
		b.before(produce)
	}
	lastCheck()
	time.Sleep(time.Millisecond)
	b.mu.Lock()
	defer b.mu.Unlock()
	topic := kmsg.ProduceResponseTopic{Topic: "orders"}
	for _, t := range produce.Topics {
		b.shared = max(b.shared, len(t.Partitions))
		for _, p := range t.Partitions {
			got := kmsg.ProduceResponseTopicPartition{Partition: p.Partition, BaseOffset: b.stored[p.Partition], LogAppendTime: -1}
			if b.refuses != nil && b.refuses(p.Partition, got.BaseOffset) {
				got.ErrorCode = kerr.KafkaStorageError.Code
			} else {
				b.stored[p.Partition]++
			}
			topic.Partitions = append(topic.Partitions, got)
		}
	}
	return &kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{topic}}, nil
}

// window is what became of a partition's batches with acks=1.
type window struct {
	before int
	err    error
	took   time.Duration
}

const windowBatches = 10

// sendWindows sends a window of each partition, the first a moment before the others.
func (b *countingBroker) sendWindows(t *testing.T, contexts ...context.Context) []window {
	t.Helper()
	b.stored = map[int32]int64{}
	appender, err := NewAppenderOver(func() (WriteClient, error) { return b, nil }, new(Paces))
	must.Succeed(t, err)
	defer appender.Close()
	windows := make([]window, len(contexts))
	var partitions sync.WaitGroup
	for p, ctx := range contexts {
		partitions.Go(func() {
			batches, began := make([]Batch, windowBatches), time.Now()
			for i := range batches {
				batches[i] = Batch{Raw: make([]byte, 1<<10), Offset: int64(i)}
			}
			log := Log{Appender: appender, Leader: Leader{TopicPartition: TopicPartition{"orders", int32(p)}, Epoch: -1}, WriteLease: new(testLease)}
			before, _, err := log.AppendUnreplicated(ctx, batches, began.Add(time.Hour), false)
			windows[p] = window{before, err, time.Since(began)}
		})
		synctest.Wait()
	}
	partitions.Wait()
	return windows
}

func (b *countingBroker) requireStored(t *testing.T, want ...int64) {
	t.Helper()
	for p, batches := range want {
		if got := b.stored[int32(p)]; got != batches {
			t.Errorf("partition %d has %d batches, want %d", p, got, batches)
		}
	}
}

func TestARefusalInASharedRequestEndsOnlyItsOwnWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &countingBroker{refuses: func(partition int32, offset int64) bool { return partition == 1 && offset == 4 }}
		got := b.sendWindows(t, t.Context(), t.Context(), t.Context())
		b.requireStored(t, windowBatches, 4, windowBatches)
		if b.shared != 3 || got[1].before != 4 || !errors.Is(got[1].err, kerr.KafkaStorageError) || got[0].err != nil || got[2].err != nil {
			t.Errorf("up to %d partitions shared a request, and their windows ended as %+v", b.shared, got)
		}
	})
}

func TestABatchThatIsWithdrawnWhileItsRequestIsHeldBackIsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leaving, leave := context.WithCancel(t.Context())
		b := &countingBroker{before: func(req *kmsg.ProduceRequest) {
			if len(req.Topics[0].Partitions) == 2 {
				leave()
				time.Sleep(time.Millisecond)
			}
		}}
		got := b.sendWindows(t, t.Context(), leaving)
		b.requireStored(t, windowBatches, 0)
		if got[0].err != nil || got[1].before != 0 || !errors.Is(got[1].err, context.Canceled) {
			t.Errorf("the windows ended as %+v", got)
		}
	})
}

func TestOneConnectionThatHangsDoesNotHoldUpOtherPartitions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hung atomic.Bool
		b := &countingBroker{before: func(*kmsg.ProduceRequest) {
			if !hung.Swap(true) {
				time.Sleep(replyTimeout)
			}
		}}
		got := b.sendWindows(t, t.Context(), t.Context())
		b.requireStored(t, windowBatches, windowBatches)
		if got[1].took > time.Second {
			t.Errorf("the other partition's window took %s", got[1].took)
		}
	})
}

// markerBroker notes the partition of a request's first marker.
type markerBroker struct {
	WriteClient
	first int32
}

func (b *markerBroker) Write(_ context.Context, _ int32, req kmsg.Request, _ func()) (kmsg.Response, error) {
	markers, _ := req.(*kmsg.WriteTxnMarkersRequest)
	b.first = markers.Markers[0].Topics[0].Partitions[0]
	return kmsg.NewPtrWriteTxnMarkersResponse(), nil
}

func TestAMarkerWithADeadlineGoesBeforeARunOfOthers(t *testing.T) {
	broker := new(markerBroker)
	_, err := mark(t.Context(), connection{client: broker}, []*write{
		{Leader: Leader{TopicPartition: TopicPartition{"orders", 0}}, markers: Markers{Count: MaxMarkers}},
		{Leader: Leader{TopicPartition: TopicPartition{"orders", 1}}, markers: Markers{Count: 1, SendBy: time.Now().Add(time.Hour)}},
		{Leader: Leader{TopicPartition: TopicPartition{"orders", 2}}, markers: Markers{Count: MaxMarkers, SendBy: time.Now().Add(2 * time.Hour)}},
	})
	if must.Succeed(t, err); broker.first != 1 {
		t.Errorf("the request begins with a marker of partition %d", broker.first)
	}
}

func TestALeaseThatEndsWhileTheClientConnectsStopsTheWrite(t *testing.T) {
	t.Parallel()
	fake, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	must.Succeed(t, err)
	defer fake.Close()
	lease := new(testLease)
	var mu sync.Mutex
	var arrived []int
	fake.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		lease.ended.Store(true)
		if produce, ok := req.(*kmsg.ProduceRequest); ok {
			mu.Lock()
			defer mu.Unlock()
			arrived = append(arrived, len(produce.Topics))
		}
		return nil, nil, false
	})
	appender, err := NewAppender(clients.Plaintext(fake.ListenAddrs()...), new(Paces))
	must.Succeed(t, err)
	defer appender.Close()

	log := Log{Appender: appender, Leader: Leader{TopicPartition: TopicPartition{"orders", 0}, Epoch: -1}, WriteLease: lease}
	_, err = log.Append(t.Context(), Batch{Raw: make([]byte, 100)})

	mu.Lock()
	defer mu.Unlock()
	if !errors.Is(err, state.ErrNotOwner) || !slices.Equal(arrived, []int{0}) {
		t.Errorf("the append ended with %v, and the broker got requests with %v topics", err, arrived)
	}
}
