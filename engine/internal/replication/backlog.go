package replication

import (
	"slices"
	"time"
)

const (
	// silentAfter is how long the source's last response counts as current. It spans two rounds of [Partition.Watch].
	silentAfter = 2*watchEvery + time.Second
	// arrivalGrain is the time within which arrivals count as one.
	arrivalGrain = 100 * time.Millisecond
	// keptArrivals bounds a backlog's memory, however long it grows.
	keptArrivals = 64
)

// arrival says that the offsets from the previous arrival's end up to end came at since, or later.
type arrival struct {
	end   int64
	since time.Time
}

// backlog tells how long the oldest offset that is not copied has waited. It
// goes by the engine's clock, since producers may stamp records with any time.
type backlog struct {
	// seenAt is when the source's end was last known.
	seenAt   time.Time
	arrivals []arrival
	// inherited is the source's end when it was first seen. Only the records
	// can tell the age of what lies below; stamp is the timestamp at the position.
	inherited int64
	stamp     time.Time
}

// saw notes the source's end. copied is the destination's, or negative.
func (b *backlog) saw(end, copied int64, now time.Time) {
	since := now
	if b.seenAt.IsZero() {
		b.inherited = end
	} else if now.Sub(b.seenAt) > silentAfter {
		since = b.seenAt
	}
	b.seenAt, b.inherited = now, min(b.inherited, end)
	if i := b.firstAbove(end - 1); i < len(b.arrivals) {
		// An unclean election may have dropped offsets that were waiting.
		b.arrivals[i].end, b.arrivals = end, b.arrivals[:i+1]
	}
	b.arrivals = slices.Delete(b.arrivals, 0, b.firstAbove(copied))
	switch last := len(b.arrivals) - 1; {
	case end <= copied, last >= 0 && end <= b.arrivals[last].end:
	case last >= 0 && since.Sub(b.arrivals[last].since) < arrivalGrain:
		b.arrivals[last].end = end
	default:
		if len(b.arrivals) == keptArrivals {
			b.thin(now)
		}
		b.arrivals = append(b.arrivals, arrival{end, since})
	}
}

func (b *backlog) firstAbove(offset int64) int {
	i := 0
	for i < len(b.arrivals) && b.arrivals[i].end <= offset {
		i++
	}
	return i
}

// thin merges the two neighbours that span the least time for their age. It keeps the earlier time, so a wait is never understated.
func (b *backlog) thin(now time.Time) {
	best, least := 0, 1.0
	for i := range len(b.arrivals) - 2 {
		since := b.arrivals[i].since
		if span := b.arrivals[i+2].since.Sub(since).Seconds() / now.Sub(since).Seconds(); span < least {
			best, least = i, span
		}
	}
	b.arrivals[best].end = b.arrivals[best+1].end
	b.arrivals = slices.Delete(b.arrivals, best+1, best+2)
}

// date notes the timestamp, in milliseconds, of a batch at the position.
func (b *backlog) date(millis int64) {
	if millis > 0 {
		b.stamp = time.UnixMilli(millis)
	}
}

// undated reports that the position lies in what was inherited, and no record has told its age.
func (b *backlog) undated(copied int64) bool {
	return copied >= 0 && copied < b.inherited && b.stamp.IsZero()
}

// wait returns the age of the offset at copied. If no offset is known to be waiting, the age is zero only while the
// source responds, since an unreachable source may have received records meanwhile.
func (b *backlog) wait(copied int64, cutOff bool, now time.Time) time.Duration {
	if since, waiting := b.waitingSince(copied); waiting {
		return now.Sub(since)
	}
	if silence := now.Sub(b.seenAt); cutOff || silence > silentAfter {
		return silence
	}
	return 0
}

// waitingSince returns when the offset at copied reached the source, if that is known to have it.
func (b *backlog) waitingSince(copied int64) (since time.Time, waiting bool) {
	i := b.firstAbove(copied)
	if i == len(b.arrivals) {
		return since, false
	}
	if since = b.arrivals[i].since; copied < b.inherited && !b.stamp.IsZero() && b.stamp.Before(since) {
		since = b.stamp
	}
	return since, true
}

// recoveryPoint returns the latest time at which the source had nothing from copied on, or zero if that is unknown.
func (b *backlog) recoveryPoint(copied int64) time.Time {
	if b.undated(copied) {
		return time.Time{}
	}
	if since, waiting := b.waitingSince(copied); waiting {
		return since
	}
	return b.seenAt
}
