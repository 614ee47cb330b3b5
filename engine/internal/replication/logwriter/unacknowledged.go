package logwriter

import (
	"context"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// FenceDelay is how long an unacknowledged write is given to land before a fence is sent. A marker that arrives later
// than this, but before the fence, can push the log end past its gap, which fails the partition.
const FenceDelay = 3 * time.Second

// unacknowledged tracks the writes that got no response. The zero value means that there are none.
type unacknowledged struct {
	// some is set until none of them can take effect while the broker remembers the producer.
	some bool
	// since is when the writer stopped waiting for the latest of them.
	since time.Time
	// earlier is what since was before the latest write that failed. If that one lands, a write of that time may still arrive.
	earlier time.Time
	// landsAt is the log end that proves that the write has landed, or 0 when there may be several writes.
	landsAt int64
	// furthest is the highest offset at which one of them was to begin.
	furthest int64
	// inherited is set if one of them may be a previous owner's.
	inherited bool
	// unlocated is set until it is known where a previous owner's write can begin, and anywhere if that stays unknown.
	unlocated, anywhere bool
	// fenced is set once a fence has been sent against them.
	fenced bool
}

func (u *unacknowledged) pending() bool { return u.some }

// lingers reports a write that may still arrive. One that a batch has passed is harmless only until the broker expires the producer.
func (u *unacknowledged) lingers() bool { return u.timeLeft() > 0 }

func (u *unacknowledged) timeLeft() time.Duration {
	return time.Until(u.since.Add(kafka.MaxInFlightAge))
}

// unsettled reports a write that is pending, or that has only just been passed.
func (u *unacknowledged) unsettled() bool { return u.some || time.Since(u.since) < FenceDelay }

// forget is for writes that are fenced.
func (u *unacknowledged) forget() { *u = unacknowledged{} }

// awaitLanding waits until [FenceDelay] has passed since the latest of the writes.
func (u *unacknowledged) awaitLanding(ctx context.Context) error {
	return timing.Sleep(ctx, FenceDelay-time.Since(u.since))
}

// failed must be called for every write that has failed. Even one that got an error for a reply may be in the log, where
// it looks like the unacknowledged one.
func (u *unacknowledged) failed() { u.earlier = u.since }

// add notes a write of count offsets that was to begin at an offset.
func (u *unacknowledged) add(from, count int64) {
	if u.landsAt = from + count; u.pending() {
		u.landsAt = 0
	}
	u.some, u.since, u.furthest = true, time.Now(), max(u.furthest, from)
}

// inherit notes that a previous owner may have left a write.
func (u *unacknowledged) inherit() {
	u.some, u.since, u.inherited, u.unlocated = true, time.Now(), true, true
}

// locate notes that the inherited write begins at the log end at the latest, unless it may begin anywhere.
func (u *unacknowledged) locate(end int64, anywhere bool) {
	u.furthest, u.unlocated, u.anywhere = max(u.furthest, end), false, anywhere
}

// beyond reports that one of the writes may be meant for an offset beyond the log end.
func (u *unacknowledged) beyond(end int64) bool { return u.anywhere || u.furthest > end }

// mayLandBeyond reports such a write that had not had its time to land when that log end was read.
func (u *unacknowledged) mayLandBeyond(end int64, readAt time.Time) bool {
	return u.beyond(end) && readAt.Sub(u.since) < FenceDelay
}

// overtake forgets the writes if a replicated batch, which ends at an offset, has passed them all. The broker then
// expects a higher sequence number than any of them has.
func (u *unacknowledged) overtake(end int64) {
	if u.furthest < end && (!u.anywhere || !u.lingers()) {
		*u = unacknowledged{since: u.since}
	}
}

// resolve forgets the writes if the position proves that none of them is pending: the only one has landed,
// or the broker has the latest fence. latestFence is the highest epoch that any owner may have sent.
func (u *unacknowledged) resolve(at position, latestFence int16) {
	landed := u.landsAt != 0 && at.end == u.landsAt
	fenced := u.fenced && at.producer != nil && at.producer.Epoch >= latestFence
	if fenced {
		u.forget()
	} else if landed {
		*u = unacknowledged{since: u.earlier}
	}
}
