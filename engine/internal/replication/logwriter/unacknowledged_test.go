package logwriter

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
)

func TestALostBatchLingersUntilItIsSeenItselfOrItsTimeIsOver(t *testing.T) {
	const records, waited = 5, 10 * time.Second
	for name, c := range map[string]struct {
		// then follows the loss of a batch at offset 0, and returns the log end that the writer reads next.
		then func(*Writer) int64
		want time.Duration
	}{
		"it has landed": {func(*Writer) int64 { return records }, 0},
		"its retry is stored, with an error for a reply": {func(w *Writer) int64 {
			_ = w.failed(kerr.NotEnoughReplicasAfterAppend, records)
			return records
		}, kafka.MaxInFlightAge - waited},
		"its retry is stored, and a later batch lands without a reply": {func(w *Writer) int64 {
			w.done(records)
			w.unacked.overtake(w.end)
			_ = w.failed(kafka.ErrOutcomeUnknown, records)
			return 2 * records
		}, kafka.MaxInFlightAge - waited},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := new(Writer)
				_ = w.failed(kafka.ErrOutcomeUnknown, records)
				time.Sleep(waited)
				w.unacked.resolve(position{end: c.then(w)}, 0)
				if w.Lingers() != c.want || w.NeedsFence() {
					t.Errorf("it lingers for %s, want %s; a fence is needed: %t", w.Lingers(), c.want, w.NeedsFence())
				}
			})
		})
	}
}

func TestAPreviousOwnersWriteMayReachAnyOffsetUntilABatchHasPassedIt(t *testing.T) {
	w := new(Writer)
	w.unacked.inherit()
	w.unacked.locate(0, false)
	if w.Reach() != math.MaxInt64 {
		t.Errorf("after a takeover, the writes reach %d", w.Reach())
	}
	w.done(5)
	w.unacked.overtake(w.end)
	if _ = w.failed(kafka.ErrOutcomeUnknown, 3); w.Reach() != 8 {
		t.Errorf("after 5 records and a lost batch of 3, the writes reach %d", w.Reach())
	}
}
