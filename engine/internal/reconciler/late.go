package reconciler

import (
	"context"
	"fmt"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// For lateLooksFor after a pass has begun, the range is stored between refreshes too. A first copy starts with its oldest
// records, and may be over long before the next refresh.
const (
	firstLateLook = 250 * time.Millisecond
	lateLooksFor  = time.Minute
)

// lateCopies keeps [state.Copy.Late] current. Nothing depends on that record, so an error only postpones a change.
type lateCopies struct {
	topic *topic
	// stored is what the partitions had found when it was last stored. It keeps a range that has expired from coming back.
	stored state.TimeRange
}

// unstored returns what the partitions have found, or the empty range if that is stored already.
func (l *lateCopies) unstored() (found state.TimeRange) {
	for _, p := range l.topic.partitions.all() {
		found = found.Union(p.CopiedLate())
	}
	if found == l.stored {
		return state.TimeRange{}
	}
	return found
}

// nextLateLook times those looks, at growing intervals. Once they are over, the channel is nil.
func nextLateLook(began time.Time) <-chan time.Time {
	if lasted := time.Since(began); lasted < lateLooksFor {
		return time.After(max(lasted/2, firstLateLook))
	}
	return nil
}

// store needs only the destination.
func (l *lateCopies) store(ctx context.Context) {
	found := l.unstored()
	if found == (state.TimeRange{}) {
		return
	}
	if err := l.topic.records.edit(ctx, func(c *state.Copy) { c.Late.TimeRange = c.Late.Union(found) }); err != nil {
		l.topic.log.Debug("could not store the times that were copied late", "error", err)
		return
	}
	l.stored = found
}

// expire forgets the range once all of it is past the source's retention, which the copy follows.
func (l *lateCopies) expire(ctx context.Context) {
	late := l.topic.records.copy().Late
	if late == (state.LateCopy{}) || l.topic.configs.last().OwnRetention {
		return
	}
	keptSince, err := l.topic.mirror.Configs.KeptSince(ctx, l.topic.name, l.topic.records.copySpec())
	if err == nil && keptSince.After(time.UnixMilli(late.To)) {
		err = l.topic.records.edit(ctx, func(c *state.Copy) { c.Late = state.LateCopy{} })
	}
	if err != nil {
		l.topic.log.Debug("could not check whether the times that were copied late have expired", "error", err)
	}
}

func lateProblems(name string, late state.LateCopy) []api.Problem {
	if late.Seconds() <= late.AcknowledgedSeconds {
		return nil
	}
	text := func(millis int64) string { return time.UnixMilli(millis).UTC().Format(time.RFC3339) }
	// The text has whole seconds, so its end is rounded up.
	return []api.Problem{{Kind: api.ProblemCopiedLate, Topic: name, Count: late.Seconds(), Detail: fmt.Sprintf(
		"Kafka's lookup by time in topic %q can be wrong on the destination for times from %s to %s", name, text(late.From), text(late.To+999))}}
}
