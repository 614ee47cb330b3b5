//go:build full

package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

const (
	partitions   = 2
	loadInterval = 50 * time.Millisecond
	// compactedKeys is few enough for most records to be replaced, and enough for batches to survive in part.
	compactedKeys = 300
	// A burst is so many batches in each partition, which the engine finds at once and sends as a window.
	burstBatches  = 30
	burstInterval = 2 * time.Second
	// oldAge is beyond the destination's producer.id.expiration.ms, which is a day.
	oldAge = 48 * time.Hour
	// agePhase is how long the old topic's records stay old, absent, recent or mixed.
	agePhase = 2 * time.Second
)

type place struct {
	topic     string
	partition int32
}

// mirror has a topic of each kind, and one group on all of them.
type mirror struct {
	*enginetest.Mirror
	load     *load
	batching api.Batching
	// firstCommits reached the destination before the first fault.
	firstCommits map[place]int64

	// The rest is set by a failover.
	sourceCommitsAtStop map[place]int64
	applications        []*kgo.Record
}

func (m *mirror) topics() []string {
	return []string{m.load.plain, m.load.transactional, m.load.compacted, m.load.old}
}

func (w *world) newMirror(t *testing.T, batching api.Batching) *mirror {
	t.Helper()
	m := &mirror{load: startLoad(t, w.source)}
	kafkatest.Eventually(t, "the load reaches every partition", func() error {
		if m.firstCommits = m.load.commits(); len(m.firstCommits) < len(m.topics())*partitions {
			return errors.New("it has not")
		}
		return nil
	})
	spec := enginetest.Spec(w.toSource.Cluster)
	spec.Batching = batching
	m.Mirror = w.engines[0].CreateMirror(t, spec, m.topics()...)
	m.batching = batching
	for at, offset := range m.firstCommits {
		kafkatest.Eventually(t, "the group reaches the destination", func() error {
			if got := w.destination.Committed(t, m.load.group, at.topic, at.partition); got < offset {
				return fmt.Errorf("it is at %d in %v, not at %d", got, at, offset)
			}
			return nil
		})
	}
	return m
}

// load writes to the source, and goes on through the source's own faults.
type load struct {
	source                                      *kafkatest.Cluster
	plain, transactional, compacted, old, group string
	stop                                        func()

	mu sync.Mutex
	// positions is where the group may have committed: the end of what was acknowledged.
	positions map[place]int64
	// written keeps the compacted topic's records, which the source itself forgets.
	written map[place]map[int64]*kgo.Record
}

func startLoad(t *testing.T, source *kafkatest.Cluster) *load {
	t.Helper()
	l := &load{
		source: source, plain: kafkatest.Name("plain"), transactional: kafkatest.Name("transactional"), compacted: kafkatest.Name("compacted"),
		old: kafkatest.Name("old"), group: kafkatest.Name("group"), positions: map[place]int64{}, written: map[place]map[int64]*kgo.Record{},
	}
	source.CreateTopic(t, l.plain, partitions)
	source.CreateTopic(t, l.transactional, partitions)
	source.CreateTopic(t, l.compacted, partitions, "cleanup.policy=compact", "segment.ms=2000", "min.cleanable.dirty.ratio=0.01")
	source.CreateTopic(t, l.old, partitions, "retention.ms=-1")
	producer := source.Client(t, kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.UnknownTopicRetries(-1))
	running, cancel := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	repeat := func(interval time.Duration, step func() error) {
		writers.Go(func() {
			for ; running.Err() == nil; time.Sleep(interval) {
				if err := step(); err != nil && running.Err() == nil {
					t.Errorf("the load failed: %v", err)
					return
				}
			}
		})
	}
	repeat(loadInterval, func() error {
		return l.produce(t.Context(), producer, slices.Concat(batches(l.plain), l.updates(), l.aged()))
	})
	bursters := make([]*kgo.Client, burstBatches)
	for i := range bursters {
		bursters[i] = source.Client(t, kgo.UnknownTopicRetries(-1))
	}
	repeat(burstInterval, func() error { return l.burst(t.Context(), bursters) })
	repeat(5*loadInterval, func() error {
		// A commit that fails is overtaken by the next.
		_ = l.commit(running, producer)
		return nil
	})
	repeat(loadInterval, func() error {
		l.transact(running, source.Client(t, kgo.TransactionalID(l.transactional), kgo.ProducerBatchCompression(kgo.ZstdCompression())))
		return nil
	})
	l.stop = func() {
		cancel()
		writers.Wait()
	}
	t.Cleanup(l.stop)
	return l
}

func batches(topic string) (records []*kgo.Record) {
	for partition := range int32(partitions) {
		records = append(records, kafkatest.Records(topic, partition, 1+rand.IntN(10))...)
	}
	return records
}

func (l *load) updates() []*kgo.Record {
	records := batches(l.compacted)
	for _, r := range records {
		if r.Key = fmt.Append(nil, rand.IntN(compactedKeys)); rand.IntN(10) == 0 {
			r.Value = nil
		}
	}
	return records
}

// aged returns batches for the old topic. In turns they are all old, absent, all recent, and each old or recent by chance.
// While they are absent, the producer stays expired for long enough that [world.watchExpiry] sees it.
func (l *load) aged() []*kgo.Record {
	records, now := batches(l.old), time.Now()
	var oldShare float64
	switch now.UnixNano() / int64(agePhase) % 4 {
	case 0:
		oldShare = 1
	case 1:
		return nil
	case 3:
		oldShare = 0.3
	}
	if rand.Float64() < oldShare {
		for _, r := range records {
			r.Timestamp = now.Add(-oldAge)
		}
	}
	return records
}

// burst has all the producers write at once, so that the source replicates their batches together.
func (l *load) burst(ctx context.Context, producers []*kgo.Client) error {
	var group errgroup.Group
	for _, producer := range producers {
		group.Go(func() error { return l.produce(ctx, producer, slices.Concat(batches(l.plain), l.aged())) })
	}
	return group.Wait()
}

func (l *load) produce(ctx context.Context, client *kgo.Client, records []*kgo.Record) error {
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range records {
		at := place{r.Topic, r.Partition}
		l.positions[at] = max(l.positions[at], r.Offset+1)
		if r.Topic != l.compacted {
			continue
		}
		if l.written[at] == nil {
			l.written[at] = map[int64]*kgo.Record{}
		}
		l.written[at][r.Offset] = r
	}
	return nil
}

// transact commits and aborts until its first error. The next client's start aborts what that left open.
// Some transactions are bursts, whose commit releases all of their batches at once.
func (l *load) transact(ctx context.Context, client *kgo.Client) {
	defer client.Close()
	for lastBurst := time.Now(); ctx.Err() == nil; time.Sleep(loadInterval) {
		size := 1
		if time.Since(lastBurst) > burstInterval {
			size = burstBatches
		}
		err := client.BeginTransaction()
		for i := 0; i < size && err == nil; i++ {
			err = l.produce(ctx, client, batches(l.transactional))
		}
		if err != nil || client.EndTransaction(ctx, rand.IntN(3) > 0) != nil {
			return
		}
		if size > 1 {
			lastBurst = time.Now()
		}
	}
}

// commits returns the furthest that the group may be on the source.
func (l *load) commits() map[place]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.positions)
}

func (l *load) commit(ctx context.Context, client *kgo.Client) error {
	var offsets kadm.Offsets
	for at, offset := range l.commits() {
		offsets.AddOffset(at.topic, at.partition, offset, -1)
	}
	return kadm.NewClient(client).CommitAllOffsets(ctx, l.group, offsets)
}

// endLoad leaves the source still, without an open transaction, and the group at its last positions.
func (m *mirror) endLoad(t *testing.T) {
	t.Helper()
	l := m.load
	l.stop()
	last := l.source.Transactor(t, kgo.TransactionalID(l.transactional))
	last.Produce(t, batches(l.transactional))
	last.Commit(t)
	client := l.source.Client(t)
	kafkatest.Eventually(t, "the group commits", func() error { return l.commit(t.Context(), client) })
}
