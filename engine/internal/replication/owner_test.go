package replication_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/lifecycle"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/logdiff"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

const topicName = "orders"

var topicID = [16]byte{1}

// owner is an engine that owns the partition, or believes so. It runs the product's Partition, fetchers and kafka
// package, and stands in for the reconciler as their [replication.Topic] and for the coordinator as their lease.
type owner struct {
	*world
	number     uint64
	partition  *replication.Partition
	reads      map[kafka.Side]*kafka.Cluster
	appender   *kafka.Appender
	fetchers   *replication.Fetchers
	thawAt     atomic.Int64
	over       chan struct{}
	endTheCopy context.CancelFunc
	shutDown   context.CancelFunc
}

// newOwner takes the partition over from its stored record, copies it, and halts it once the world asks for a stop.
func newOwner(ctx context.Context, w *world, number uint64) *owner {
	o := &owner{world: w, number: number, over: make(chan struct{})}
	o.reads = map[kafka.Side]*kafka.Cluster{
		kafka.Source:      kafka.NewClusterOver(kafka.Source, o.connect(&w.source)),
		kafka.Destination: kafka.NewClusterOver(kafka.Destination, o.connect(&w.destination)),
	}
	o.appender = must(kafka.NewAppenderOver(func() (kafka.WriteClient, error) { return o.connect(&w.destination), nil }, new(kafka.Paces)))
	budget := int64(1 << 30)
	if shortOfMemory(w.seed) {
		budget = 300
	}
	o.fetchers = replication.NewFetchersOver(o.connect(&w.source), yieldATick, replication.NewBudget(budget), new(replication.Limiter))
	o.partition = replication.NewPartition(topicName, w.record(), o, o, number == 0, slog.New(slog.DiscardHandler))
	w.current.Store(o)

	ctx, o.shutDown = context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { close(o.over) })
	copying, endTheCopy := context.WithCancel(ctx)
	o.endTheCopy = endTheCopy
	w.running.Go(func() {
		defer o.appender.Close()
		defer o.fetchers.Close()
		var err error
		if !w.stopping.Load() {
			if err = o.copy(copying); err == nil {
				// The partition has failed, and may yet be stopped.
				<-copying.Done()
			}
		}
		if w.stopping.Load() && o.partition.Fire(lifecycle.Stop) == nil {
			_, err = o.partition.Halt(ctx, replication.Target{}, false)
		}
		if err != nil && ctx.Err() == nil && o.Valid() {
			panic(fmt.Sprintf("-seed=%d: the partition gave up: %v", w.seed, err))
		}
	})
	return o
}

// shortOfMemory reports that nothing can be kept in memory for a stop in the schedule.
func shortOfMemory(seed uint64) bool { return seed%7 < 2 }

// yieldATick lets the partition act on a reply before its fetcher decides on the next request. Both wake at the same
// moment, so their order would otherwise decide the schedule.
func yieldATick(ctx context.Context, _ int32) error { return timing.Sleep(ctx, time.Nanosecond) }

// copy rolls the segment whenever the partition asks for that.
func (o *owner) copy(ctx context.Context) error {
	for {
		if err := o.partition.Copy(ctx); !errors.Is(err, replication.ErrNeedsRoll) {
			return err
		}
		if err := o.partition.Roll(ctx, time.Minute); err != nil {
			return err
		}
	}
}

// dice depends only on the seed, the owner, the time and the purpose. So it does not matter in which order the
// goroutines that are awake at one moment run.
func (o *owner) dice(purpose uint64) dice {
	var key [32]byte
	for i, part := range []uint64{o.seed, o.number, uint64(time.Now().UnixNano()), purpose} {
		binary.BigEndian.PutUint64(key[8*i:], part)
	}
	return dice{rand.New(rand.NewChaCha8(key))}
}

// checkCopied compares the status, which lag, group sync and promotion go by, with the high watermark.
func (o *owner) checkCopied() {
	copied := o.partition.Status().DestinationOffset
	o.destination.mu.Lock()
	defer o.destination.mu.Unlock()
	if copied > o.destination.highWatermark() && !o.faults.foreign {
		o.overstated.Store(copied)
	}
}

func (o *owner) awaitThaw() {
	if at := o.thawAt.Load(); at != 0 {
		time.Sleep(time.Until(time.Unix(0, at)))
	}
}

func (o *owner) Valid() bool           { return o.current.Load() == o }
func (o *owner) Over() <-chan struct{} { return o.over }
func (*owner) Shard() int32            { return 0 }
func (*owner) Clean() bool             { return false }

func (o *owner) Update(_ context.Context, change func(*state.Tx) error) (err error) {
	time.Sleep(o.dice(math.MaxUint64).upTo(10 * time.Millisecond))
	if !o.Valid() {
		return state.ErrNotOwner
	}
	if o.record().Stop == nil {
		o.stoppedBy.Store(o.number)
	}
	o.store.Put(func(tx *state.Tx) { err = change(tx) })
	return err
}

func (o *owner) Source(ctx context.Context, _ int32) (replication.Source, error) {
	found, err := o.reads[kafka.Source].Topic(ctx, topicName)
	if err != nil {
		return replication.Source{}, err
	}
	return replication.Source{Log: logdiff.Log{Cluster: o.reads[kafka.Source], Leader: found.Partitions[0].Leader}, Fetchers: o.fetchers}, nil
}

func (o *owner) Destination(ctx context.Context, _ int32) (replication.Destination, error) {
	found, err := o.reads[kafka.Destination].Topic(ctx, topicName)
	if err != nil {
		return replication.Destination{}, err
	}
	return replication.Destination{Log: kafka.Log{Cluster: o.reads[kafka.Destination], Appender: o.appender, Leader: found.Partitions[0].Leader, WriteLease: o}}, nil
}

func (o *owner) Settings() replication.TopicSettings {
	return replication.TopicSettings{Compacted: o.faults.compacted && (!o.faults.changing || o.number%2 == 1)}
}

func (*owner) Reconfigure(context.Context, int32) error                   { return nil }
func (*owner) BothCompacted(context.Context) (bool, error)                { return false, nil }
func (*owner) Gate(int32) replication.Gate                                { return replication.Gate{} }
func (*owner) KeepFrom(int32) int64                                       { return math.MaxInt64 }
func (*owner) Succession() string                                         { return "unbroken" }
func (o *owner) CanHurryCleaner(context.Context) bool                     { return o.seed%4 < 3 }
func (o *owner) Merges() bool                                             { return o.seed%5 < 2 }
func (*owner) CrossHole(context.Context) error                            { return nil }
func (*owner) Purged(context.Context, replication.Missing) (int64, error) { return 0, nil }
