package kafka

import (
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// write is one partition's batches or markers. The batches go into one request each, since a request cannot hold two of
// one partition.
type write struct {
	Leader
	cluster *Cluster
	lease   WriteLease
	done    chan answer[Ack]

	batches []Batch
	// until is the time after which no further batch is queued, or announced.
	until time.Time
	// placed counts the batches that were acknowledged at their offsets before the current one. The sender's lock
	// guards it and withdrawn, and it does not change once the write is done or withdrawn.
	placed    int
	withdrawn error

	markers Markers
	// next is the sender of the partition's next write, if that follows this one at once.
	next *sender
}

// announce lets the partitions that are ready for their next writes wait for this one's, and share a request with it.
func (w *write) announce() {
	if w.next != nil && time.Now().Before(w.until) {
		w.next.expect(w.Leader)
	}
}

func (w *write) batch() Batch { return w.batches[w.placed] }

// weight is the current batch's bytes, or the number of markers.
func (w *write) weight() int {
	if w.batches == nil {
		return w.markers.Count
	}
	return len(w.batch().Raw)
}

// forbidden is asked when the write leaves the queue, and again just before it is sent.
func (w *write) forbidden() error {
	switch {
	case !w.lease.Valid():
		return state.ErrNotOwner
	case !w.markers.SendBy.IsZero() && time.Now().After(w.markers.SendBy):
		return ErrTooLate
	}
	return nil
}

// goesOn reports whether the next batch follows the reply to the current one.
func (w *write) goesOn(got answer[Ack]) bool {
	if w.withdrawn != nil || w.placed+1 >= len(w.batches) || time.Now().After(w.until) {
		return false
	}
	return got.err == nil && got.value.BaseOffset == w.batch().Offset && !got.value.Retimed
}
