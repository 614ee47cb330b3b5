package fetchplan_test

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency/point"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/fetchplan"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/logtest"
)

// heldCopy writes as the engine does: a transaction only once its marker is buffered.
type heldCopy struct {
	t        *rapid.T
	log      logtest.Log
	buffered fetchplan.Buffered
	begun    fetchplan.Begun
	end      int64
	// written holds the offsets of the records on the destination. streamed is set once one had to go without its marker.
	written  []int64
	streamed bool
}

func (c *heldCopy) fetch() {
	if c.buffered.Next >= c.log.LastStable() {
		return
	}
	steps, err := fetchplan.Plan(c.buffered.Next, fetch(c.t, c.log, c.buffered.Next))
	if err != nil {
		c.t.Fatal(err)
	}
	c.buffered.Steps, c.buffered.Next = append(c.buffered.Steps, steps...), steps[len(steps)-1].End()
}

func (c *heldCopy) write(steps []fetchplan.Step) {
	for _, step := range steps {
		if step.Offset != c.end {
			c.t.Fatalf("%+v does not continue a log that ends at %d", step, c.end)
		}
		for offset := step.Offset; offset < step.End() && step.HasRecords(); offset++ {
			c.written = append(c.written, offset)
		}
		c.end = step.End()
	}
	c.begun.Pass(steps, c.end, false)
}

func (c *heldCopy) step() {
	undecided, waits := c.begun.Undecided(c.buffered, c.buffered.Transactions())
	switch n := rapid.IntRange(0, 39).Draw(c.t, "event"); {
	case n == 39:
		// Another engine takes over, which knows only the log end.
		c.buffered, c.begun = fetchplan.Buffered{Next: c.end}, fetchplan.Begun{DoubtBelow: c.log.End()}
	case n == 38 && waits && undecided.First == c.end:
		c.write(c.buffered.Steps[:1])
		c.buffered.Steps, c.streamed = c.buffered.Steps[1:], true
	case n < 8 || len(c.buffered.Steps) == 0 || waits && undecided.First == c.end:
		c.fetch()
	default:
		c.write(c.buffered.Steps[:1])
		c.buffered.Steps = c.buffered.Steps[1:]
	}
}

// cut reports whether the destination has only a part of a committed transaction.
func (c *heldCopy) cut() bool {
	return slices.ContainsFunc(c.log.Transactions(), func(tx logtest.Transaction) bool {
		var has, lacks bool
		for _, b := range c.log {
			for i := 0; b.Transaction == tx.ProducerID && b.Marker == logtest.NoMarker && tx.First <= b.Base && b.Base < tx.Last && i < len(b.Records); i++ {
				written := slices.Contains(c.written, b.Records[i].Offset)
				has, lacks = has || written, lacks || !written
			}
		}
		return has && lacks
	})
}

func TestAStopLeavesNoPartOfATransactionOrSaysSo(t *testing.T) {
	logs := logtest.Logs(logtest.Shape{MinBatches: 10, MaxBatches: 60, MaxHole: 3, OneEpoch: true})
	rapid.Check(t, func(t *rapid.T) {
		log := logs.Draw(t, "log")
		c := heldCopy{t: t, log: log, buffered: fetchplan.Buffered{Next: log.Start()}, end: log.Start()}
		tookOver := false
		for range rapid.IntRange(0, 120).Draw(t, "events before the stop") {
			c.step()
			tookOver = tookOver || c.begun.DoubtBelow > 0
		}

		ending := c.begun.Finish(c.buffered)
		c.write(ending.Steps)

		if c.cut() && ending.Whole {
			t.Fatalf("the log ends at %d in a part of a transaction, and the stop does not say so", c.end)
		}
		if !ending.Whole && !c.streamed && !tookOver {
			t.Fatalf("the stop at %d could not finish, although every marker was fetched first", c.end)
		}
		for _, r := range log.Committed(0) {
			if r.Offset < c.end && !slices.Contains(c.written, r.Offset) && (ending.LeftOut == point.Unknown || r.Offset < ending.LeftOut) {
				t.Fatalf("the record at offset %d is left out, and the stop names %d", r.Offset, ending.LeftOut)
			}
		}
	})
}

func TestAStopEndsAlikeWithoutTheStepsThatItDoesNotNeed(t *testing.T) {
	logs := logtest.Logs(logtest.Shape{MinBatches: 10, MaxBatches: 60, MaxHole: 3, OneEpoch: true})
	dropped := 0
	rapid.Check(t, func(t *rapid.T) {
		log := logs.Draw(t, "log")
		c := heldCopy{t: t, log: log, buffered: fetchplan.Buffered{Next: log.Start()}, end: log.Start()}
		for range rapid.IntRange(0, 40).Draw(t, "events before the stop") {
			c.step()
		}
		for range rapid.IntRange(0, 20).Draw(t, "fetches ahead") {
			c.fetch()
		}
		all, repeats := c.buffered, rapid.Bool().Draw(t, "holes get repeats")
		all.AtHighWatermark = all.Next == log.End()
		sent := min(c.end+rapid.Int64Range(0, 20).Draw(t, "offsets sent"), all.Next)

		kept, needs := all, c.begun.Needs(all, sent)
		if i := slices.IndexFunc(all.Steps, func(s fetchplan.Step) bool { return s.Offset >= needs }); i >= 0 {
			kept = fetchplan.Buffered{Steps: all.Steps[:i], Next: all.Steps[i].Offset}
			dropped++
		}

		if kept.Next < sent {
			t.Fatalf("the steps end at %d, though writes up to %d were sent", kept.Next, sent)
		}
		for {
			if got, want := c.begun.Finish(kept), c.begun.Finish(all); !reflect.DeepEqual(got, want) {
				t.Fatalf("with the steps below %d the stop gives %+v, and with all of them %+v", kept.Next, got, want)
			}
			if len(all.Steps) == 0 || all.Steps[0].End() > sent {
				break
			}
			c.begun.Pass(kept.Steps, all.Steps[0].End(), repeats)
			kept.Steps, all.Steps = kept.Steps[1:], all.Steps[1:]
		}
	})
	if dropped == 0 {
		t.Error("no step was ever left out")
	}
}
