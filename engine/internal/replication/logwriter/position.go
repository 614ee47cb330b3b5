package logwriter

import (
	"context"
	"fmt"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
)

// position is a log end and the producer's state at that log end.
type position struct {
	end      int64
	producer *kafka.Producer
}

// readPosition reads the log end both before and after the producer's state. With a single read, a late batch could
// land in between. The writer would then pair the old log end with the new sequence number, and append that batch
// again.
func (w *Writer) readPosition(ctx context.Context) (position, error) {
	var at position
	var err error
	if at.end, err = w.log.End(ctx); err != nil {
		return at, err
	}
	if stored := w.identity.Producer(); stored.Assigned {
		if at.producer, err = w.log.Producer(ctx, stored.ID); err != nil {
			return at, err
		}
	}
	replicated, err := w.log.HighWatermark(ctx)
	if err != nil {
		return at, err
	}
	again, err := w.log.End(ctx)
	switch {
	case err != nil:
		return at, err
	case again != at.end:
		return at, fmt.Errorf("%w from %d to %d while it was read", ErrMoved, at.end, again)
	case replicated != at.end:
		return at, fmt.Errorf("%w (%d of %d)", ErrUnreplicated, replicated, at.end)
	}
	return at, nil
}

// locateInherited finds out whether a write of the previous owner can be meant for an offset beyond the log end. That
// takes an election which cut off the end of that owner's window, so the log then has nothing of its current leader epoch,
// unless an owner has told of that write before it wrote on.
func (w *Writer) locateInherited(ctx context.Context, end int64) error {
	if !w.unacked.unlocated {
		return nil
	}
	elected := w.log.Leader.Epoch > 0
	if elected {
		start, err := w.log.EpochStart(ctx)
		if err != nil {
			return err
		}
		elected = start < 0 || start >= end
	}
	w.unacked.locate(end, elected || w.identity.WriteBeyondEnd())
	return nil
}

// tellNextOwner must precede each batch, which would hide an election from [Writer.locateInherited].
func (w *Writer) tellNextOwner(ctx context.Context) error {
	if beyond := w.unacked.lingers() && w.unacked.beyond(w.end); beyond != w.identity.WriteBeyondEnd() {
		return w.identity.StoreWriteBeyondEnd(ctx, beyond)
	}
	return nil
}
