// Package logwriter is the append protocol: an idempotent producer that puts each batch at an exact offset, although
// the broker assigns the offsets. A [Writer] keeps the log end equal to the offset of the next batch, and pads gaps
// with abort markers. It reaches the broker through a [kafka.Log].
//
// Its safety rests on these rules:
//
//  1. A partition has one write in flight at a time, sent at most once and under a valid lease. It has acks=all, unless
//     it is a batch inside a window (see [Writer.Window]).
//  2. After any error the writer reads the log end and the producer's state again. It never retries blindly.
//  3. All owners of a partition use one stored producer ID (see [Identity]). So the broker's check of sequence numbers
//     drops or rejects a late or repeated batch, whichever engine sent it.
//  4. A marker has no sequence number, so a repeated one would take a second offset. After an unacknowledged write,
//     padding therefore begins with a fence: a marker with a higher epoch, after which the broker rejects the earlier
//     writes. The epoch is stored before it is sent, so that a later owner always fences with a higher one.
//  5. The offset that the broker acknowledges is checked, and another one is a [MisplacedError].
//
// The rules do not keep other producers out, nor a marker that is delayed beyond [FenceDelay]. The caller finds both
// by comparing the log's tail with the source after each [Writer.Sync], and then fails the partition.
package logwriter

import (
	"context"
	"errors"
	"fmt"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// ErrMoved says that the log end is not where the writer expected it.
var ErrMoved = errors.New("the destination's log end moved")

// ErrRetimed says that the produce response carried a log append time. A broker sets one when it has replaced the
// batch's timestamps, but also when it has dropped a duplicate. Only the stored batch shows which happened.
var ErrRetimed = errors.New("the destination may have replaced the batch's timestamps")

// ErrUnreplicated says that the log end is above the high watermark, so a change of leader could still truncate it.
var ErrUnreplicated = errors.New("the destination's replicas have not reached its log end")

// Identity stores the producer ID and epoch, so that every owner of a partition is the same producer to the broker.
type Identity interface {
	Producer() state.Producer
	// StoreProducer returns once every later owner is sure to read the value. logEnd is where a new ID's writes begin.
	StoreProducer(ctx context.Context, producer state.Producer, logEnd int64) error
	// WriteBeyondEnd returns what StoreWriteBeyondEnd was last given, by any owner.
	WriteBeyondEnd() bool
	// StoreWriteBeyondEnd says whether a write may be in flight for an offset beyond the log end. Only true must reach later owners.
	StoreWriteBeyondEnd(ctx context.Context, beyond bool) error
}

// MisplacedError is a batch that the broker stored at another offset than it has on the source.
type MisplacedError struct{ Want, Got, Count int64 }

func (e *MisplacedError) Error() string {
	return fmt.Sprintf("the batch of offsets %d to %d was stored at offset %d", e.Want, e.Want+e.Count-1, e.Got)
}
