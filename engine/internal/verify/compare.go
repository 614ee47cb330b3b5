package verify

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// comparison walks both logs of one partition in step.
type comparison struct {
	source, destination *log
	// copyStart is where the copy began. The destination must hold nothing below it.
	copyStart int64
	// keptFrom is the first offset that the destination must hold for as long as the source does, or -1 for none.
	keptFrom int64
	// chosenRetention is the retention.ms of the user's overrides, or -1.
	chosenRetention int64
	// tails are where only one of the logs has records, after a failover with an offset gap.
	tails []api.KeptTail
	now   time.Time

	result   api.VerifiedPartition
	suspects suspects
	// position is the first offset that is not compared yet; done totals it over all partitions.
	position int64
	done     *atomic.Int64
}

func (c *comparison) run(ctx context.Context) {
	c.position, c.suspects = c.result.From, suspects{}
	err := c.checkStart(ctx)
	if err == nil {
		err = c.walk(ctx)
	}
	if err == nil {
		err = c.resolveSuspects(ctx)
	}
	switch {
	case c.result.Difference != nil:
		c.result.Verdict = api.VerdictDifferent
	case err != nil:
		c.markUnverified(err.Error())
	default:
		c.result.Verdict = api.VerdictEqual
	}
	if c.suspects = nil; c.result.Repeats > 0 {
		c.result.Notes = append(c.result.Notes, fmt.Sprintf("%d repeats are waiting for the log cleaner", c.result.Repeats))
	}
	c.advance(c.result.To)
}

func (c *comparison) walk(ctx context.Context) error {
	sourceEnd := min(c.source.end, c.result.To)
	source := c.source.read(c.result.From, sourceEnd)
	destination := c.destination.read(c.result.From, min(c.destination.end, c.result.To))
	for c.result.Difference == nil {
		s, err := source.peek(ctx)
		if err != nil {
			return fmt.Errorf("on the source: %w", err)
		}
		d, err := destination.peek(ctx)
		if err != nil {
			return fmt.Errorf("on the destination: %w", err)
		}
		switch {
		case s == nil && d == nil:
			if sourceEnd < c.result.To {
				c.differ(sourceEnd, api.DifferenceAhead, fmt.Sprintf("the source's log ends here, the destination's at %d", c.result.To))
			}
			return nil
		case d == nil || (s != nil && s.Offset < d.Offset):
			c.onlyOnSource(s, d)
			source.skip()
		case s == nil || d.Offset < s.Offset:
			c.onlyOnDestination(d, s, sourceEnd)
			destination.skip()
		case (namedOffset(s) >= 0 || namedOffset(d) >= 0) && len(changedFields(s, d)) > 0:
			// A repeat stands for a hole, and the other log was copied from, or is read from, a replica that is cleaned less.
			source.skip()
			destination.skip()
			c.onlyOnDestination(d, nil, sourceEnd)
			c.onlyOnSource(s, nil)
		default:
			c.onBoth(s, d)
			source.skip()
			destination.skip()
		}
		if len(c.suspects) >= maxSuspects {
			if err := c.resolveSuspects(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkStart looks for a record below the destination's log start that the source still keeps. One that is
// past the source's retention.ms does not count: Kafka deletes whole segments, and the two logs' differ. Nor does one
// that is past the retention.ms which the user chose for the copy.
// The source is read second, since the engine trims the destination only after the source has been.
func (c *comparison) checkStart(ctx context.Context) error {
	if c.keptFrom < 0 {
		return nil
	}
	err := c.source.scan(ctx, max(c.keptFrom, c.source.start), min(c.destination.start, c.source.end, c.result.To), func(r *kgo.Record) bool {
		past := func(l *log, retention int64) bool {
			return l.expires && retention >= 0 && c.now.UnixMilli()-r.Timestamp.UnixMilli()+clockSkew >= retention
		}
		if c.inTail(r, true) || past(c.source, c.source.retention) || past(c.destination, c.chosenRetention) {
			return true
		}
		c.differ(r.Offset, api.DifferenceMissing, fmt.Sprintf("the source has a record here, and the destination's log starts at %d", c.destination.start))
		return false
	})
	if err != nil {
		return fmt.Errorf("on the source: %w", err)
	}
	return nil
}

func (c *comparison) onBoth(s, d *kgo.Record) {
	c.visit(s)
	if changes := changedFields(s, d); len(changes) > 0 {
		c.differ(s.Offset, api.DifferenceChanged, strings.Join(changes, "; "))
		return
	}
	c.result.Records++
}

// onlyOnSource also takes the destination's next record, if there is one.
func (c *comparison) onlyOnSource(r, next *kgo.Record) {
	c.visit(r)
	// What the source's cleaner removed from the replica that was copied may remain on the one that is read now.
	cleanable := c.destination.compacted || c.source.compacted
	switch {
	case r.Offset < max(c.destination.start, c.copyStart), c.inTail(r, true), c.checkRepeat(r, next):
	case cleanable && r.Key == nil:
		c.result.Cleaned++
	case cleanable:
		c.suspects.add(r, true)
	case next != nil && len(changedFields(r, next)) == 0:
		c.shifted(r.Offset, next.Offset)
	default:
		c.missing(r.Offset)
	}
}

// onlyOnDestination also takes the source's next record, if there is one.
func (c *comparison) onlyOnDestination(r, next *kgo.Record, sourceEnd int64) {
	c.visit(r)
	blank := r.Key == nil && r.Value == nil
	cleanable := c.source.compacted && r.Offset < sourceEnd && !blank
	switch {
	case r.Offset < c.copyStart:
		c.extra(r.Offset)
	case r.Offset < c.source.start, c.inTail(r, false), c.checkRepeat(r, next):
	case cleanable && r.Key == nil:
		c.result.Cleaned++
	case cleanable:
		c.suspects.add(r, false)
	case next != nil && len(changedFields(next, r)) == 0:
		c.shifted(next.Offset, r.Offset)
	default:
		c.extra(r.Offset)
	}
}

func (c *comparison) inTail(r *kgo.Record, onSource bool) bool {
	tail, kept := state.KeptAt(c.tails, r.Offset)
	return kept && tail.OnSource == onSource
}

// visit moves past a record, which supersedes any suspect with its key.
func (c *comparison) visit(r *kgo.Record) {
	c.advance(r.Offset + 1)
	c.supersede(r)
}

func (c *comparison) advance(position int64) {
	c.done.Add(position - c.position)
	c.position = position
}

func (c *comparison) missing(offset int64) {
	c.differ(offset, api.DifferenceMissing, "the source has a record here, the destination has none")
}

func (c *comparison) extra(offset int64) {
	c.differ(offset, api.DifferenceExtra, "the destination has a record here, the source has none")
}

func (c *comparison) shifted(source, destination int64) {
	c.differ(min(source, destination), api.DifferenceShifted,
		fmt.Sprintf("the source's record %d is at offset %d on the destination", source, destination))
}

// differ keeps the difference with the lowest offset.
func (c *comparison) differ(offset int64, kind api.DifferenceKind, message string) {
	if c.result.Difference == nil || offset < c.result.Difference.Offset {
		c.result.Difference = &api.Difference{Offset: offset, Kind: kind, Message: message}
	}
}

// changedFields describes how two records differ, without quoting them: whoever
// may ask the engine for status need not be allowed to read the topic.
func changedFields(s, d *kgo.Record) []string {
	var changes []string
	for _, change := range []string{changedBytes("key", s.Key, d.Key), changedBytes("value", s.Value, d.Value), changedHeaders(s, d)} {
		if change != "" {
			changes = append(changes, change)
		}
	}
	if from, to := s.Timestamp.UnixMilli(), d.Timestamp.UnixMilli(); from != to {
		changes = append(changes, fmt.Sprintf("the timestamp is %d on the source and %d on the destination", from, to))
	}
	return changes
}

func changedHeaders(s, d *kgo.Record) string {
	if len(s.Headers) != len(d.Headers) {
		return fmt.Sprintf("the record has %d headers on the source and %d on the destination", len(s.Headers), len(d.Headers))
	}
	for i, header := range s.Headers {
		change := cmp.Or(changedBytes("name", []byte(header.Key), []byte(d.Headers[i].Key)), changedBytes("value", header.Value, d.Headers[i].Value))
		if change != "" {
			return fmt.Sprintf("in header %d, %s", i+1, change)
		}
	}
	return ""
}

func changedBytes(field string, s, d []byte) string {
	if len(s) != len(d) || (s == nil) != (d == nil) {
		return fmt.Sprintf("the %s is %s on the source and %s on the destination", field, size(s), size(d))
	}
	if string(s) == string(d) {
		return ""
	}
	at := 0
	for s[at] == d[at] {
		at++
	}
	return fmt.Sprintf("the %s differs at byte %d of %d", field, at+1, len(s))
}

func size(field []byte) string {
	if field == nil {
		return "null"
	}
	return fmt.Sprintf("%d bytes", len(field))
}
