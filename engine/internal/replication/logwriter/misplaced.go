package logwriter

import "github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/batch"

// batchID is how one of the producer's batches is recognised in the log.
type batchID struct {
	epoch    int16
	sequence int32
}

// placement is where a batch belongs.
type placement struct {
	offset int64
	// floor is a log end that was replicated before the batch was sent. One below it can have the same
	// ID, because a broker that forgets a producer and then gets a marker expects sequence 0 again.
	floor int64
}

// doubt notes that the batch at the log end was not acknowledged there.
func (w *Writer) doubt() {
	if w.doubtful == nil {
		w.doubtful = map[batchID]placement{}
	}
	w.doubtful[batchID{w.epoch, w.sequence}] = placement{offset: w.end, floor: w.syncedEnd}
}

// Misplaced returns the error that the broker's reply would have given for one of the producer's batches in the log, or nil.
func (w *Writer) Misplaced(b batch.Batch) *MisplacedError {
	want, doubted := w.doubtful[batchID{b.ProducerEpoch, b.Sequence}]
	if !doubted || b.Control || b.BaseOffset < want.floor || b.BaseOffset == want.offset {
		return nil
	}
	return &MisplacedError{Want: want.offset, Got: b.BaseOffset, Count: b.LastOffset - b.BaseOffset + 1}
}

// sequenceRestarted reports that the broker expects sequence 0, while a batch with a higher one may be in flight.
// The broker would store that batch a second time if it arrived just when the numbers had caught up with it.
func (w *Writer) sequenceRestarted() bool {
	if w.sequence != 0 || w.end == 0 || !w.unacked.pending() || !w.unacked.lingers() {
		return false
	}
	for id := range w.doubtful {
		if id.epoch == w.epoch && id.sequence > 0 {
			return true
		}
	}
	return w.unacked.inherited
}
