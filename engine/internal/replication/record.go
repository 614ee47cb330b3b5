package replication

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/lifecycle"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Only this file assigns a partition's state, and only what [lifecycle.Next] returns.

// Apply changes the state of a record that no [Partition] is working on. A new record has none, and counts as UNKNOWN.
func Apply(record *state.Partition, event lifecycle.Event) error {
	next, err := lifecycle.Next(cmp.Or(record.State, api.StateUnknown), event)
	if err == nil {
		record.State = next
	}
	return err
}

// Started returns the record of a copy that begins. Of the partition's earlier record, it keeps only the number.
func Started(earlier state.Partition) (state.Partition, error) {
	record := state.Partition{Partition: earlier.Partition, State: earlier.State}
	err := Apply(&record, lifecycle.Start)
	return record, err
}

// FinishStop changes a record to what a topic stores at the end of a stop. The record need not be STOPPING yet: no
// partition is halted in a topic whose copy never began, and release 0.1.0 did not store that state for a deleted topic.
func FinishStop(record *state.Partition) error {
	if err := Apply(record, lifecycle.Stop); err != nil {
		return err
	}
	record.Failure = nil
	return Apply(record, lifecycle.Writable)
}

// Put writes a partition's record in a transaction.
func Put(tx *state.Tx, topic string, record state.Partition) {
	state.Partitions.Put(tx, state.TopicHome(topic), state.PartitionName(record.Partition), record)
}

// Delete removes a partition's record in a transaction.
func Delete(tx *state.Tx, topic string, partition int32) {
	state.Partitions.Delete(tx, state.TopicHome(topic), state.PartitionName(partition))
}

// storedRecord is a partition's record and its state. The record stores only those changes of state that the next
// owner or another cluster relies on.
type storedRecord struct {
	topic string
	lease state.Lease
	log   *slog.Logger

	// storing has an element while a change is being stored.
	storing chan struct{}

	mu     sync.Mutex
	stored state.Partition
	// current is the state that the partition shows, and beforeFailure the one from which it last went to FAILED.
	current, beforeFailure api.PartitionState
}

func newStoredRecord(topic string, record state.Partition, lease state.Lease, log *slog.Logger) *storedRecord {
	r := &storedRecord{topic: topic, lease: lease, log: log, storing: make(chan struct{}, 1), stored: record, current: cmp.Or(record.State, api.StateUnknown)}
	if record.Failure != nil {
		r.beforeFailure = record.Failure.Before
	}
	return r
}

func (r *storedRecord) get() state.Partition {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stored
}

// describe puts the state into a status, and returns the record of the same moment.
func (r *storedRecord) describe(s *api.PartitionStatus) state.Partition {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.State = r.current; s.State == api.StateFailed {
		s.PreviousState = r.beforeFailure
	}
	return r.stored
}

// store changes the record. It ignores the cancellation of ctx, which would leave the commit's outcome unknown.
func (r *storedRecord) store(ctx context.Context, change func(*state.Partition)) error {
	r.storing <- struct{}{}
	defer func() { <-r.storing }()
	record := r.get()
	change(&record)
	err := r.lease.Update(context.WithoutCancel(ctx), func(tx *state.Tx) error {
		Put(tx, r.topic, record)
		return nil
	})
	if err != nil {
		return kafka.Destination.Wrap("store the partition's state", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stored = record
	return nil
}

// stage changes the record in memory, for whichever commit stores it next. The next owner must be able to find the change out again.
func (r *storedRecord) stage(change func(*state.Partition)) {
	r.storing <- struct{}{}
	defer func() { <-r.storing }()
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.stored)
}

// fire shows the state that the event leads to.
func (r *storedRecord) fire(event lifecycle.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.current
	next, err := lifecycle.Next(before, event)
	if err != nil || next == before {
		return err
	}
	if r.current = next; next == api.StateFailed {
		r.beforeFailure = cmp.Or(r.stored.Failure, &state.Failure{Before: before}).Before
	}
	r.log.Debug("partition changed state", "event", event, "from", before, "to", next)
	return nil
}

// report is fire for an event that must not end the work in hand.
func (r *storedRecord) report(event lifecycle.Event) {
	if err := r.fire(event); err != nil {
		r.log.Error("could not change the partition's state", "error", err)
	}
}

// prepare stores the state that the event leads to, together with change if that is not nil. The caller then fires the event.
func (r *storedRecord) prepare(ctx context.Context, event lifecycle.Event, change func(*state.Partition)) error {
	var shown api.PartitionStatus
	stored := r.describe(&shown).State
	next, err := lifecycle.Next(shown.State, event)
	if err != nil || (change == nil && next == stored) {
		return err
	}
	return r.store(ctx, func(record *state.Partition) {
		if record.State = next; change != nil {
			change(record)
		}
	})
}

// transition stores the state that the event leads to, and then shows it.
func (r *storedRecord) transition(ctx context.Context, event lifecycle.Event, change func(*state.Partition)) error {
	if err := r.prepare(ctx, event, change); err != nil {
		return err
	}
	return r.fire(event)
}

// stopped catches up, from any state, with the result of [FinishStop] that the topic has stored.
func (r *storedRecord) stopped() error {
	r.mu.Lock()
	err := FinishStop(&r.stored)
	r.mu.Unlock()
	return errors.Join(err, r.fire(lifecycle.Stop), r.fire(lifecycle.Writable))
}

// Producer implements [logwriter.Identity].
func (r *storedRecord) Producer() state.Producer { return r.get().Producer }

// StoreProducer implements [logwriter.Identity].
func (r *storedRecord) StoreProducer(ctx context.Context, producer state.Producer, logEnd int64) error {
	return r.store(ctx, func(record *state.Partition) {
		if record.Producer.Assigned && record.Producer.ID != producer.ID {
			record.Adopted = logEnd
		}
		record.Producer = producer
	})
}

// WriteBeyondEnd implements [logwriter.Identity].
func (r *storedRecord) WriteBeyondEnd() bool { return r.get().WriteBeyondEnd }

// StoreWriteBeyondEnd implements [logwriter.Identity].
func (r *storedRecord) StoreWriteBeyondEnd(ctx context.Context, beyond bool) error {
	change := func(record *state.Partition) { record.WriteBeyondEnd = beyond }
	if err := r.store(ctx, change); err == nil || beyond {
		return err
	}
	// A flag that stays set costs the next owner only a wait, so the copy goes on.
	r.stage(change)
	return nil
}
