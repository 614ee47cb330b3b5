package logwriter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

const (
	// longestWindow is the time after which a call of [Writer.Window] comes to its end, so that the status keeps up.
	longestWindow = 250 * time.Millisecond
	// anchorLasts is how long a confirmed write counts as proof that enough replicas are in sync. A broker does not
	// check min.insync.replicas for a batch with acks=1.
	anchorLasts = time.Second
	// MarkerWithin is how soon markers must be sent after a batch that may not be replicated yet. They have no sequence
	// number, so a broker that lost the batch and leads again would store them in its place.
	MarkerWithin = 250 * time.Millisecond
	// replicasPatience is how long the replicas are waited for before markers, and replicasGlance how long after an error.
	replicasPatience = 15 * time.Second
	replicasGlance   = time.Second
)

var replicasPoll = timing.Curve{Shortest: time.Millisecond, Longest: 100 * time.Millisecond, Growth: 2}

// anchor is what a window builds on: the writes with acks=all that succeeded since the position was read.
type anchor struct {
	confirmedAt time.Time
	// timestamp is the highest in the last of the batches, or zero if there was none.
	timestamp time.Time
}

// Write is a batch of Count records. Without a batch, it is padding of at most [kafka.MaxMarkers] offsets.
type Write struct {
	Batch []byte
	Count int64
}

// Outcome says how far [Writer.Window] came.
type Outcome struct {
	// Confirmed counts the writes that are replicated at their offsets.
	Confirmed int
	// Acknowledged counts those that the leader took. If the call failed, a write after them is the one at fault.
	Acknowledged int
	// Rounds counts the rounds of replication that were waited for.
	Rounds int
}

// Window makes at least the first of the writes, and more of them for as long as its time lasts.
//
// A window is batches with acks=1 and a last write with acks=all, which confirms them in one round of replication. A
// leader can lose such batches and lead again, and only the sequence number then keeps the next batch from taking their
// place. So a batch follows an unconfirmed one only while the broker is sure to remember the producer.
func (w *Writer) Window(ctx context.Context, writes []Write) (Outcome, error) {
	run := windows{Writer: w, writes: writes, until: time.Now().Add(longestWindow)}
	err := run.next(ctx)
	for err == nil && run.Acknowledged < len(writes) && time.Now().Before(run.until) {
		err = run.next(ctx)
	}
	if run.Confirmed == run.Acknowledged {
		return run.Outcome, err
	}
	w.maxPossibleEnd = max(w.maxPossibleEnd, w.end)
	if errors.Is(err, kafka.ErrOutcomeUnknown) {
		return run.Outcome, err
	}
	// A window was cut short, or it ended with a marker, whose response has no offset.
	unconfirmed := w.awaitReplicas(context.WithoutCancel(ctx), replicasGlance)
	if unconfirmed == nil {
		run.Confirmed = run.Acknowledged
	} else {
		w.synced = false
	}
	return run.Outcome, cmp.Or(err, unconfirmed)
}

// BeforeTrim must be called before the log start is raised. A broker that loads a log forgets the producers whose batches
// all lie below its start.
func (w *Writer) BeforeTrim() { w.anchor.timestamp = time.Time{} }

// awaitReplicas returns once the high watermark has reached the writer's log end, in the leader epoch of its position.
func (w *Writer) awaitReplicas(ctx context.Context, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var replicated int64
	var err error
	late := replicasPoll.Poll(ctx, func() bool {
		replicated, err = w.log.HighWatermark(ctx)
		return err != nil || replicated >= w.end
	})
	if late != nil {
		return fmt.Errorf("%w (%d of %d)", ErrUnreplicated, replicated, w.end)
	}
	return err
}

// windows is one call of [Writer.Window].
type windows struct {
	*Writer
	Outcome
	writes []Write
	until  time.Time
}

// next writes one window.
func (r *windows) next(ctx context.Context) error {
	n, err := r.unreplicated(ctx, r.writes[r.Acknowledged:])
	var sendBy time.Time
	if err == nil && n > 0 {
		sendBy, err = r.appendUnreplicated(ctx, r.writes[r.Acknowledged:][:n], r.writes[r.Acknowledged+n].Batch == nil)
	}
	if err != nil {
		return err
	}
	last := r.writes[r.Acknowledged]
	if last.Batch != nil {
		err = r.Append(ctx, last.Batch, last.Count)
	} else {
		err = r.pad(ctx, last.Count, sendBy, r.nextBy())
	}
	if err != nil {
		return err
	}
	r.Rounds++
	// Only the reply to a single marker leaves open whether the batches before it are still there.
	if r.Acknowledged++; last.Batch != nil || last.Count > 1 || r.Confirmed == r.Acknowledged-1 {
		r.Confirmed = r.Acknowledged
	}
	return nil
}

// nextBy returns the time until which another window follows the write that closes this one, or zero if none does.
func (r *windows) nextBy() time.Time {
	if len(r.writes[r.Acknowledged+1:]) < 2 {
		return time.Time{}
	}
	return r.until
}

// unreplicated returns how many of the writes can go with acks=1. That leaves at least one to confirm them.
func (r *windows) unreplicated(ctx context.Context, writes []Write) (int, error) {
	if len(writes) < 2 || r.unacked.unsettled() || time.Since(r.anchor.confirmedAt) > anchorLasts || r.identity.Producer().Epoch >= lastEpoch {
		return 0, nil
	}
	oldest, err := r.oldestRemembered(ctx)
	if err != nil {
		return 0, err
	}
	anchored, n := r.anchor.timestamp.After(oldest), 0
	for ; n+1 < len(writes) && writes[n].Batch != nil; n++ {
		// The broker expires the producer by the last batch that it has kept, which can be any of these.
		remembered := anchored && timestamp(writes[n].Batch).After(oldest)
		if !remembered && writes[n+1].Batch != nil {
			break
		}
	}
	return n, nil
}

// appendUnreplicated appends at least the first of the batches. It returns the time by which markers must follow.
func (r *windows) appendUnreplicated(ctx context.Context, writes []Write, thenMarkers bool) (time.Time, error) {
	if err := r.recheckBeforeAppend(ctx, writes[0].Batch); err != nil {
		return time.Time{}, err
	}
	id, err := r.begin(ctx)
	if err != nil {
		return time.Time{}, err
	}
	batches, offset, sequence := make([]kafka.Batch, len(writes)), r.end, r.sequence
	for i, write := range writes {
		batches[i] = r.stamp(write.Batch, offset, id, sequence)
		offset, sequence = offset+write.Count, advance(sequence, write.Count)
	}
	before, ack, err := r.log.AppendUnreplicated(ctx, batches, r.until, thenMarkers)
	r.end, r.sequence = batches[before].Offset, advance(r.sequence, batches[before].Offset-r.end)
	err = r.appended(writes[before].Count, ack, err)
	if err == nil {
		before++
	}
	if before > 0 {
		// A batch at its offset shows that the marker before it, which is replicated, is at its own.
		r.Confirmed = r.Acknowledged
	}
	r.Acknowledged += before
	return ack.SentAt.Add(MarkerWithin), err
}
