package replication_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/logwriter"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/statetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/logtest"
)

// The simulation runs the product from Partition.Copy and Partition.Halt down to the requests that package kafka
// builds. A model of both clusters answers them (model_test.go) over a bad network (network_test.go), under a fake
// clock. A seed decides the source's log and every fault, so -seed=N -schedules=1 replays a schedule.

var (
	schedules = flag.Uint64("schedules", defaultSchedules, "how many seeds each fault profile is simulated with")
	firstSeed = flag.Uint64("seed", 0, "the first seed")
)

// faultProfile is the faults of a simulation, and what is promised under them.
type faultProfile struct {
	name string
	// cuts is the share of writes whose connection is cut, and lateness how long after its sending one may land.
	cuts     float64
	lateness time.Duration
	// slow is added to the shares of the writes that are slow to arrive and slow to be replicated.
	slow     float64
	flapping bool
	// comebacks is the share of the batches with acks=1 after which the leader flaps, and refusals that of all batches
	// that the broker refuses.
	comebacks, refusals float64
	// expiry makes all records old, and aging some of them.
	expiry, aging bool
	// plain leaves the transactions and holes out of the source, so that there are no markers.
	plain bool
	// purged has the source delete what has been copied. No other fault comes but comebacks.
	purged bool
	// stopAtBatch, unless it is 0, is the batch during which a stop comes, and no other fault.
	stopAtBatch int
	// stopAtDisplaced has a stop come with the first batch that is stored at a wrong offset.
	stopAtDisplaced bool
	foreign         bool
	stop            bool
	// compacted has holes filled with repeats, and changing makes every other owner pad them instead.
	compacted, changing bool
	// displaced is how many batches may be misplaced, if the partition fails for it.
	displaced int
	mayFail   bool
}

var (
	timely     = faultProfile{name: "writes land within the fence delay", cuts: 0.15, lateness: logwriter.FenceDelay * 5 / 6, expiry: true}
	late       = faultProfile{name: "writes land at any time", cuts: 0.25, lateness: 3 * logwriter.FenceDelay, mayFail: true}
	intruders  = faultProfile{name: "another producer writes", cuts: 0.15, lateness: time.Second, foreign: true, displaced: 1, mayFail: true}
	elections  = faultProfile{name: "the leader flaps while its follower lags", cuts: 0.05, lateness: logwriter.FenceDelay * 5 / 6, slow: 0.4, flapping: true}
	failover   = faultProfile{name: "a stop ends the copy", cuts: 0.25, lateness: logwriter.FenceDelay * 5 / 6, stop: true}
	changes    = faultProfile{name: "the cleanup policy changes", cuts: 0.25, lateness: 3 * logwriter.FenceDelay, mayFail: true, compacted: true, changing: true}
	windows    = faultProfile{name: "windows are refused or truncated", cuts: 0.1, lateness: timely.lateness, comebacks: 0.2, refusals: 0.05, aging: true}
	gapless    = faultProfile{name: "windows have no markers", cuts: 0.1, lateness: timely.lateness, comebacks: 0.2, refusals: 0.05, aging: true, plain: true}
	purged     = faultProfile{name: "the log start follows the windows", lateness: time.Millisecond, comebacks: 0.3, plain: true, purged: true}
	lateStop   = faultProfile{name: "a stop comes before late batches", cuts: 0.25, lateness: late.lateness, comebacks: 0.5, plain: true, stop: true}
	cutShort   = faultProfile{name: "a stop follows truncated windows", cuts: 0.25, lateness: timely.lateness, comebacks: 0.3, stop: true}
	lateMarks  = faultProfile{name: "a stop comes before late markers", cuts: 0.35, lateness: late.lateness, comebacks: 0.5, stop: true, displaced: 1, mayFail: true}
	displaces  = faultProfile{name: "a stop follows a displaced batch", cuts: 0.35, lateness: late.lateness, comebacks: 0.7, stopAtDisplaced: true, displaced: 1, mayFail: true}
	oldAndLate = faultProfile{name: "old batches land long after their retry was due", cuts: 0.15, lateness: kafka.MaxInFlightAge * 5 / 6, expiry: true, plain: true}
	profiles   = []faultProfile{timely, late, intruders, elections, failover, changes, windows, gapless, cutShort, lateStop, lateMarks, displaces, purged, oldAndLate}
)

// world is one schedule: two clusters, the state topic, the partition's owners and their faults.
type world struct {
	seed   uint64
	faults faultProfile
	// random is for the goroutine that injects the faults.
	random              dice
	source, destination model
	// committed marks the source's offsets that hold a committed record.
	committed []bool
	// holes marks those that the cleaner has emptied.
	holes map[int64]bool
	store *statetest.Store
	// batches counts those that arrive, and unreplicated those with acks=1. outran is set once the protocol's known failure has happened: a marker
	// was sent in time, but its broker lost the batch before it and led again before it arrived. The destination's lock guards these.
	batches, unreplicated int
	outran                bool
	// stoppedBy is the number of the last owner that wrote to the state topic before or with the stop.
	stoppedBy atomic.Uint64
	// overstated is an offset that a status gave as copied before it was replicated, or 0.
	overstated atomic.Int64

	running  sync.WaitGroup
	current  atomic.Pointer[owner]
	stopping atomic.Bool
}

func (w *world) later(after time.Duration, do func()) {
	w.running.Go(func() {
		time.Sleep(after)
		do()
	})
}

func (w *world) record() state.Partition { return w.store.View().Partitions(topicName)[0] }

// writeSource makes a log of plain batches, holes, and committed and aborted transactions. Each value is its offset.
func (w *world) writeSource() {
	add := func(b logtest.Batch) {
		w.source.log = append(w.source.log, entry{offset: b.Base, count: b.Last - b.Base + 1, raw: b.Encode()})
	}
	for producer := int64(1); producer <= 20; producer++ {
		kind := w.random.IntN(4)
		if w.faults.plain {
			kind = 1
		}
		timestamp := w.timestamp()
		for n := 1 + w.random.IntN(5); kind == 0 && n > 0; n-- {
			w.holes[int64(len(w.committed))], w.committed = true, append(w.committed, false)
		}
		b := logtest.Batch{Base: int64(len(w.committed))}
		for range 1 + w.random.IntN(3) {
			b.Last = int64(len(w.committed))
			b.Records = append(b.Records, logtest.Record{Offset: b.Last, Timestamp: timestamp, Value: binary.BigEndian.AppendUint64(nil, uint64(b.Last))})
			w.committed = append(w.committed, kind != 3)
		}
		if kind < 2 {
			add(b)
			continue
		}
		marker := logtest.Commit
		if b.Transaction = producer; kind == 3 {
			marker = logtest.Abort
			w.source.aborted = append(w.source.aborted, kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: producer, FirstOffset: b.Base})
		}
		add(b)
		add(logtest.MarkerBatch(b.Last+1, producer, marker))
		w.committed = append(w.committed, false)
	}
}

// timestamp is old where the broker expires producers, since only old records make it do so.
func (w *world) timestamp() int64 {
	switch {
	case w.faults.aging && w.random.chance(0.25):
		return time.Now().Add(-cmp.Or(w.destination.expiration, 24*time.Hour)).UnixMilli()
	case w.faults.expiry, w.seed%2 == 0 && w.faults.comebacks == 0:
		return 1
	}
	return time.Now().UnixMilli()
}

// flap moves the leadership away and back. A write names no leader epoch, so the broker then takes one that was meant
// for its longer log.
func (w *world) flap(random dice) {
	w.destination.elect(random.Rand)
	w.destination.elect(random.Rand)
	if w.faults.aging {
		w.destination.expire()
	}
}

// takeOver gives the partition to a new owner. The old one is frozen, goes on where it was when it wakes, and then learns of its loss.
func (w *world) takeOver(ctx context.Context) {
	old, frozen := w.current.Load(), w.random.upTo(10*time.Second)
	old.thawAt.Store(time.Now().Add(frozen).UnixNano())
	w.later(frozen+w.random.upTo(5*time.Second), old.shutDown)
	newOwner(ctx, w, old.number+1)
}

func (w *world) stop() {
	w.stopping.Store(true)
	w.current.Load().endTheCopy()
}

func (w *world) fault(ctx context.Context) {
	kind, m := w.random.IntN(6), &w.destination
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case w.faults.stopAtBatch > 0, w.faults.purged:
	case kind < 2 && w.faults.expiry:
		m.remembered = len(m.log)
	case kind == 0 && w.faults.foreign:
		m.push(entry{count: 1, kind: foreignEntry, raw: logtest.Batch{Records: []logtest.Record{{Value: []byte("foreign")}}}.Encode()}, 0)
	case kind == 0 && w.faults.stop:
		w.stop()
	case kind < 2 && w.faults.flapping:
		w.flap(w.random)
	case kind < 2 && w.faults.aging:
		m.expire()
	case kind == 2:
		m.elect(w.random.Rand)
	case kind == 3:
		w.takeOver(ctx)
	}
}

// simulate runs one schedule to its end.
func simulate(t *testing.T, seed uint64, faults faultProfile) *world {
	t.Helper()
	var w *world
	synctest.Test(t, func(t *testing.T) {
		w = &world{seed: seed, faults: faults, random: dice{rand.New(rand.NewPCG(seed, 1279))}, store: statetest.New()}
		// A third of the schedules copy a compacted topic.
		w.holes, w.faults.compacted = map[int64]bool{}, faults.compacted || seed%3 == 2
		w.destination.expiration = []time.Duration{0, 8 * time.Minute, 24 * time.Hour}[w.random.IntN(3)]
		w.writeSource()
		started := must(replication.Started(state.Partition{}))
		started.Transactional = faults.stopAtBatch > 0
		w.store.Put(func(tx *state.Tx) { replication.Put(tx, topicName, started) })
		ctx, cancel := context.WithCancel(t.Context())
		newOwner(ctx, w, 0)
		for range 25 {
			time.Sleep(w.random.upTo(2 * time.Second))
			w.fault(ctx)
		}
		// Once the copy is done, the last writes land and a refresh finds what an idle partition would miss.
		for began, calm := time.Now(), 0; calm < 3 && time.Since(began) < time.Hour; time.Sleep(10 * time.Second) {
			if w.done() {
				w.current.Load().partition.RequestCheck()
				calm++
			}
		}
		cancel()
		w.running.Wait()
		// The requests that their callers have left run out.
		time.Sleep(time.Minute)
	})
	return w
}

func (w *world) done() bool {
	record := w.record()
	if w.stopping.Load() {
		return record.Stop != nil
	}
	w.destination.mu.Lock()
	defer w.destination.mu.Unlock()
	end := w.destination.end()
	return record.Failure != nil || end >= int64(len(w.committed)) && w.current.Load().partition.Status().DestinationOffset >= int64(len(w.committed))
}

func (w *world) right(e entry) bool {
	switch e.kind {
	case markerEntry:
		return e.offset < int64(len(w.committed)) && !w.committed[e.offset]
	case foreignEntry:
		return false
	}
	for i, holds := range e.holds {
		offset := e.offset + int64(i)
		if offset >= int64(len(w.committed)) {
			return false
		}
		// Each offset holds its own record or, in a hole, the next one.
		if next := offset + int64(slices.Index(w.committed[offset:], true)); holds != next || (next != offset && !w.holes[offset]) {
			return false
		}
	}
	return true
}

// unannounced returns an offset with a repeat that the partition's record does not know of, or -1.
func (w *world) unannounced() int64 {
	known := w.record().Repeats
	for _, e := range w.destination.log {
		for i, holds := range e.holds {
			if offset := e.offset + int64(i); holds != offset && (offset < known.From || offset >= known.To) {
				return offset
			}
		}
	}
	return -1
}

// verdict returns the promise that a finished schedule broke.
func (w *world) verdict() error {
	log, end, record := w.destination.log, w.destination.end(), w.record()
	misplaced := slices.DeleteFunc(slices.Clone(log), func(e entry) bool { return e.kind != batchEntry || w.right(e) })
	wrong := slices.IndexFunc(log, func(e entry) bool { return !w.right(e) })
	displaced := w.faults.displaced
	if w.outran && w.faults.lateness > logwriter.FenceDelay {
		displaced = 1
	}
	switch {
	case len(misplaced) > displaced:
		return fmt.Errorf("the batch of offset %d is at %d, and %d are misplaced in all", misplaced[0].holds[0], misplaced[0].offset, len(misplaced))
	case w.overstated.Load() > 0:
		return fmt.Errorf("the status gave %d as the destination's offset before that was replicated", w.overstated.Load())
	case record.Failure != nil && (!w.faults.mayFail && !w.outran || wrong < 0):
		return fmt.Errorf("the partition failed: %s", record.Failure.Detail())
	case record.Failure != nil && !w.stopping.Load():
		return nil
	case w.unannounced() >= 0 && len(misplaced) == 0:
		return fmt.Errorf("offset %d has a repeat, and the partition's record says %+v", w.unannounced(), record.Repeats)
	case w.stopping.Load():
		return w.stopVerdict(record.Stop)
	case wrong >= 0:
		return fmt.Errorf("offset %d is wrong and nothing said so", log[wrong].offset)
	case end != int64(len(w.committed)):
		return fmt.Errorf("the copy ended at %d of %d", end, len(w.committed))
	}
	return nil
}

func (w *world) stopVerdict(stop *state.Stop) error {
	if stop == nil {
		return errors.New("the stop did not finish")
	}
	for _, e := range w.destination.log {
		// A stop does not ask the source, so only the owner that sent a write knows that it is in doubt.
		unknowable := (w.outran || w.faults.mayFail) && e.sender != w.stoppedBy.Load()
		switch {
		case e.offset >= stop.LogEnd:
			return fmt.Errorf("a write landed at offset %d after the stop", e.offset)
		case e.offset < stop.LastMirrored && !w.right(e) && !unknowable:
			return fmt.Errorf("offset %d is wrong, but the stop says that all below %d is mirrored", e.offset, stop.LastMirrored)
		case e.offset >= stop.LastMirrored && e.kind != markerEntry && w.right(e):
			return fmt.Errorf("offset %d has a record, but the stop says that the mirrored ones end at %d", e.offset, stop.LastMirrored)
		}
	}
	return nil
}

const brokenPromise = "broke a promise"

func TestNoScheduleMisplacesARecordOrHidesAFault(t *testing.T) {
	for _, faults := range profiles {
		t.Run(faults.name, func(t *testing.T) {
			t.Parallel()
			failures, unreplicated := 0, 0
			for seed := *firstSeed; seed < *firstSeed+*schedules; seed++ {
				w := simulate(t, seed, faults)
				if err := w.verdict(); err != nil {
					t.Fatalf("-seed=%d %s: %v", seed, brokenPromise, err)
				}
				if unreplicated += w.unreplicated; w.record().Failure != nil {
					failures++
				}
			}
			t.Logf("%d of %d schedules ended in a reported failure, and %d batches had acks=1", failures, *schedules, unreplicated)
			if unreplicated == 0 && *schedules > 1 && faults != oldAndLate {
				t.Error("no schedule had a window")
			}
		})
	}
}

func TestAStopInsideAWindowReportsNoCutWhereThereIsNone(t *testing.T) {
	for seed := range uint64(30) {
		if shortOfMemory(seed) {
			// Without the fetched records, a stop cannot tell, and must warn.
			continue
		}
		for batch := 1; batch <= 6; batch++ {
			w := simulate(t, seed, faultProfile{lateness: time.Millisecond, plain: true, stopAtBatch: batch})
			if err := w.verdict(); err != nil || w.record().Stop.Cut {
				t.Errorf("with seed %d, a stop during batch %d gave %+v: %v", seed, batch, w.record().Stop, err)
			}
		}
	}
}

func TestASeedReplaysItsSchedule(t *testing.T) {
	// Each entry has the nanosecond at which it was replicated.
	same := func(a, b entry) bool { return a.replicatedAt.Equal(b.replicatedAt) && bytes.Equal(a.raw, b.raw) }
	for _, faults := range profiles {
		for seed := *firstSeed; seed <= *firstSeed+*schedules/20; seed++ {
			if !slices.EqualFunc(simulate(t, seed, faults).destination.log, simulate(t, seed, faults).destination.log, same) {
				t.Errorf("where %s, two runs of -seed=%d wrote different logs", faults.name, seed)
			}
		}
	}
}
