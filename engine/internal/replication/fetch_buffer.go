package replication

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency/point"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/batch"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/fetchplan"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

const (
	// A partition is left out of fetches once it buffers readAhead bytes, unless [aheadFor] allows more. writingAhead lets
	// a window span fetches. mergingAhead holds large merged batches in flight, those being merged, and a fetch that arrives meanwhile.
	readAhead    = 768 << 10
	writingAhead = 2 << 20
	mergingAhead = 4 << 20
	// stepBytes is the memory that a step takes besides its batch.
	stepBytes = 128
)

// sourceEnds is a source partition's log start offset, last stable offset and high watermark, as last reported.
type sourceEnds struct{ start, stable, end int64 }

// chunk is the memory of one fetch, which is freed once the log has reached end.
type chunk struct{ end, bytes int64 }

// planning is what a partition asks of [fetchplan.Plan]; see [batch.Fetched].
type planning struct {
	keyedBelow         int64
	compacted, relayed bool
}

// fetchBuffer holds the steps of one partition that have been fetched but not yet written.
type fetchBuffer struct {
	planning
	fetcher *fetcher
	leader  kafka.Leader
	observe func(sourceEnds)
	// follower is nil while the fetcher reads the leader.
	follower *follower
	// ready is signalled when the buffer's state changes.
	ready chan struct{}
	// heardAt is the time of the last response that covered the partition. Only the fetcher's goroutine uses it.
	heardAt time.Time
	// Only the partition uses planned.
	planned plannedWrites

	mu     sync.Mutex
	steps  []fetchplan.Step
	chunks []chunk
	// next is the offset to fetch from.
	next    int64
	ends    sourceEnds
	pending int
	// holes totals the offsets of the buffered holes.
	holes int64
	// held is what the buffer counts towards [Budget.holdable]. While it is above 0, the buffer is never full.
	held int64
	// further takes the place of readAhead, unless it is 0.
	further int
	// answered is set once the source has answered a fetch without an error.
	answered bool
	// closed is set once nothing more is fetched, and freed once the steps are gone.
	closed, freed bool
	err           error
}

// bufferState is a snapshot of a fetchBuffer.
type bufferState struct {
	// steps stay valid until the partition advances.
	steps []fetchplan.Step
	holes int64
	// next is the offset after the steps, and fetched that after all of the buffer's.
	next, fetched int64
	// atEnd is set if the buffer reaches the source's last stable offset, and atHighWatermark if nothing lies beyond that.
	atEnd, atHighWatermark bool
	// complete reports that no more is fetched until some is written or the source grows.
	complete bool
	answered bool
	// stable is the source's last stable offset, and offered that of the replica which is read.
	stable, offered int64
	// gateChanged is [Gate.Changed], in a state that the copier has cut down to the writable steps.
	gateChanged <-chan struct{}
	// gated is set in such a state if the gate keeps fetched steps back.
	gated bool
	// err takes effect once the buffered steps have been written.
	err error
}

// waits reports that steps were left out which may become writable.
func (o bufferState) waits() bool { return o.next < o.fetched && o.err == nil }

// bottleneck says what the copy has waited for in a state that was cut down to the writable steps.
func (o bufferState) bottleneck(from *fetcher) api.Bottleneck {
	switch {
	case len(o.steps) > 0:
		return api.BottleneckDestination
	case o.gated:
		return api.BottleneckConsistencyGroup
	case o.atEnd && !o.atHighWatermark:
		return api.BottleneckOpenTransaction
	}
	return from.bottleneck()
}

func (o bufferState) buffered() fetchplan.Buffered {
	return fetchplan.Buffered{Steps: o.steps, Next: o.next, AtHighWatermark: o.atHighWatermark}
}

// below leaves out the steps from an offset on.
func (o bufferState) below(limit int64) bufferState {
	if limit < o.next {
		n, _ := slices.BinarySearchFunc(o.steps, limit, func(s fetchplan.Step, limit int64) int { return cmp.Compare(s.Offset, limit) })
		o.steps, o.next, o.atHighWatermark = o.steps[:n], limit, false
	}
	return o
}

// detachedBuffer holds steps that are in memory already, from an offset on.
func detachedBuffer(how planning, from int64, steps []fetchplan.Step) *fetchBuffer {
	f := &fetchBuffer{planning: how, steps: steps, next: from, closed: true}
	if len(steps) > 0 {
		f.next = steps[len(steps)-1].End()
	}
	return f
}

func (f *fetchBuffer) snapshot() bufferState {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state()
}

func (f *fetchBuffer) state() bufferState {
	o := bufferState{steps: f.steps, holes: f.holes, next: f.next, fetched: f.next, answered: f.answered, stable: f.ends.stable, err: f.err}
	o.atEnd, o.atHighWatermark = f.answered && f.next >= f.ends.stable, f.answered && f.next >= f.ends.end
	o.complete = f.err != nil || f.full() || o.atEnd
	if o.offered = o.stable; f.follower != nil {
		o.offered = f.follower.stable
	}
	return o
}

func (f *fetchBuffer) full() bool {
	return f.pending >= max(readAhead, f.further) && f.held == 0
}

// readFurther sets how many bytes the buffer takes.
func (f *fetchBuffer) readFurther(bytes int) {
	f.mu.Lock()
	full := f.full()
	f.further = bytes
	wantsMore := full && !f.full() && !f.closed
	f.mu.Unlock()
	if wantsMore {
		f.fetcher.touch(f)
	}
}

// position returns the offset of the first step.
func (f *fetchBuffer) position() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state().position()
}

func (o bufferState) position() int64 {
	if len(o.steps) == 0 {
		return o.next
	}
	return o.steps[0].Offset
}

// describe fills in what a consistency group's coordinator needs to know of the buffer, unless that has been freed.
func (f *fetchBuffer) describe(p *point.Snapshot, details bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.freed {
		return
	}
	o := f.state()
	p.Position, p.Fetched, p.Holes, p.Pressed = o.position(), o.next, o.holes > 0, f.held > 0 && f.fetcher.account.budget.pressed()
	if details {
		p.Transactions, p.LastPlain = o.buffered().Transactions(), o.buffered().LastPlain()
	}
}

// hold lets the buffer grow beyond its usual size, and reports whether the budget has room for what it has. blocked says that
// nothing can be written meanwhile.
func (f *fetchBuffer) hold(blocked bool) bool {
	f.mu.Lock()
	var freed int64
	if blocked {
		freed = f.shrink()
	}
	bytes, full := int64(1), f.full()
	for _, c := range f.chunks {
		bytes += c.bytes
	}
	budget := f.fetcher.account.budget
	fits := budget.changeHold(f.held, bytes)
	if !fits {
		budget.changeHold(f.held, 0)
		bytes = 0
	}
	f.held = bytes
	wantsMore := full && !f.full() && !f.closed
	f.mu.Unlock()
	if freed > 0 {
		f.fetcher.account.add(-freed)
	}
	if wantsMore {
		f.fetcher.touch(f)
	}
	return fits
}

func (f *fetchBuffer) unhold() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.held > 0 {
		f.fetcher.account.budget.changeHold(f.held, 0)
		f.held = 0
	}
}

// shrink copies the little that is left of a large fetch, so that the rest can be freed. It returns the bytes that this saves.
func (f *fetchBuffer) shrink() int64 {
	const worthShrinking = 64 << 10
	if len(f.chunks) == 0 || f.chunks[0].bytes < worthShrinking {
		return 0
	}
	first := &f.chunks[0]
	left, bytes := f.state().below(first.end).steps, int64(0)
	for _, step := range left {
		if bytes += int64(step.Size + stepBytes); step.Kind == fetchplan.Survivors || bytes > first.bytes/2 {
			return 0
		}
	}
	for i := range left {
		left[i].Batch = slices.Clone(left[i].Batch)
	}
	saved := first.bytes - bytes
	first.bytes = bytes
	return saved
}

// endFetching leaves the steps as they are. The buffer must still be closed.
func (f *fetchBuffer) endFetching() {
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	f.fetcher.remove(f)
}

// dropFrom frees the steps that begin at an offset or later. The fetching must have ended.
func (f *fetchBuffer) dropFrom(offset int64) {
	f.mu.Lock()
	left := f.state().below(offset).steps
	for _, step := range f.steps[len(left):] {
		if f.next, f.pending = min(f.next, step.Offset), f.pending-step.Size-stepBytes; step.Kind == fetchplan.Hole {
			f.holes -= step.Count
		}
	}
	f.steps, f.planned = slices.Clone(left), plannedWrites{}
	var recordsEnd, freed int64
	for _, step := range left {
		if step.HasRecords() {
			recordsEnd = step.End()
		}
	}
	for last := len(f.chunks) - 1; last > 0 && f.chunks[last-1].end >= recordsEnd; last-- {
		freed, f.chunks = freed+f.chunks[last].bytes, f.chunks[:last]
	}
	f.mu.Unlock()
	f.fetcher.account.add(-freed)
}

// advance drops what lies below the log end.
func (f *fetchBuffer) advance(end int64) {
	f.mu.Lock()
	full, freed := f.full(), int64(0)
	for len(f.steps) > 0 && f.steps[0].Offset < end {
		head := &f.steps[0]
		if head.Kind == fetchplan.Hole {
			f.holes -= min(head.End(), end) - head.Offset
		}
		if head.End() > end {
			// A batch that passes through is never cut. If it were, its offset would no longer be the log end.
			if head.Kind != fetchplan.Data {
				*head = head.From(end)
			}
			break
		}
		f.pending -= head.Size + stepBytes
		*head, f.steps = fetchplan.Step{}, f.steps[1:]
	}
	if len(f.steps) == 0 {
		f.steps = nil
	}
	for ; len(f.chunks) > 0 && f.chunks[0].end <= end; f.chunks = f.chunks[1:] {
		freed += f.chunks[0].bytes
	}
	wantsMore := full && !f.full() && !f.closed
	f.mu.Unlock()
	if freed > 0 {
		f.fetcher.account.add(-freed)
	}
	if wantsMore {
		f.fetcher.touch(f)
	}
}

func (f *fetchBuffer) close() {
	f.unhold()
	f.mu.Lock()
	f.closed, f.freed = true, true
	var freed int64
	for _, c := range f.chunks {
		freed += c.bytes
	}
	f.steps, f.chunks = nil, nil
	f.mu.Unlock()
	f.fetcher.account.add(-freed)
	f.fetcher.remove(f)
}

// want returns the offset to fetch from, and whether the buffer is still in use and has room.
func (f *fetchBuffer) want() (offset int64, alive, room bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.next, !f.closed && f.err == nil, !f.full()
}

// deliver turns a fetch from offset into buffered steps, and returns the size of their batches.
func (f *fetchBuffer) deliver(offset int64, fetched batch.Fetched, ends sourceEnds) int {
	fetched.KeyedBelow, fetched.Compacted, fetched.Relayed = f.keyedBelow, f.compacted, f.relayed
	steps, err := fetchplan.Plan(offset, fetched)
	// The chunk ends with its last record. A hole after it may have to wait for another fetch, which needs the budget.
	c, useful, holes := chunk{bytes: int64(len(fetched.Data) + stepBytes*len(steps))}, 0, int64(0)
	for _, s := range steps {
		if useful += s.Size; s.HasRecords() {
			c.end = s.End()
		} else if s.Kind == fetchplan.Hole {
			holes += s.Count
		}
		if s.Reencoded {
			c.bytes += int64(s.Size)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed || f.err != nil {
		return 0
	}
	if f.follower == nil {
		f.observe(ends)
		f.err, f.ends, f.answered = err, ends, true
	} else if !f.acceptFollower(steps, ends, err) {
		return 0
	}
	if c.end > 0 {
		f.fetcher.account.add(c.bytes)
		f.chunks = append(f.chunks, c)
	}
	if len(steps) > 0 {
		f.steps = append(f.steps, steps...)
		f.next, f.pending, f.holes = steps[len(steps)-1].End(), f.pending+useful+stepBytes*len(steps), f.holes+holes
	}
	timing.Wake(f.ready)
	// Decoded records are larger than what was fetched.
	return min(useful, len(fetched.Data))
}

// acknowledge records a response that omitted the partition because nothing had changed.
func (f *fetchBuffer) acknowledge() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.answered {
		f.answered = true
		timing.Wake(f.ready)
	}
}

// confirm reports that the replica's offsets are unchanged as of now.
func (f *fetchBuffer) confirm() {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.closed || f.err != nil:
	case f.follower == nil:
		f.observe(f.ends)
	default:
		f.setError(f.follower.lag())
	}
}

func (f *fetchBuffer) fail(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.setError(err)
}

// setError keeps the first error. The caller holds the mutex.
func (f *fetchBuffer) setError(err error) {
	if err == nil || f.err != nil {
		return
	}
	if f.follower != nil && !f.closed {
		err = f.follower.leave(err)
	}
	f.err = kafka.Source.Wrap("fetch", err)
	timing.Wake(f.ready)
}
