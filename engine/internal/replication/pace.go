package replication

import (
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/fetchplan"
)

const (
	// catchUpWithin is the longest that passing batches through may take to catch up.
	catchUpWithin = 5 * time.Second
	// assumedTrip is used as the time for a batch until one has been measured.
	assumedTrip = time.Millisecond
	// paceWindow is how long the source's growth is watched to tell its rate.
	paceWindow = 500 * time.Millisecond
	// busyLoad is the load below which a partition is no longer behind. It falls behind at twice that load.
	busyLoad = 0.4
)

// pace decides when a partition is behind. Each batch takes a request of its own, so copying batches unchanged can be
// slower than their producers write them.
type pace struct {
	// behind is set from when the partition is overrun until it has caught up.
	behind, overrun bool
	// noticeable is set while there is more of a backlog than the ups and downs of a steady load leave.
	noticeable bool
	// trip is the moving average of the time for each batch that is passed through, and records that of the records in one.
	trip    time.Duration
	records float64
	// load is the share of the time that passing the source's batches through would take.
	load float64
	// stable is the source's last stable offset at since.
	stable int64
	since  time.Time
}

// decide reports whether the partition is behind at a step. That ends only well below the load at which it began, and
// once the backlog is gone.
func (c *pace) decide(step fetchplan.Step, stable int64, now time.Time) bool {
	if c.since.IsZero() {
		c.trip, c.records, c.stable, c.since = assumedTrip, float64(step.Count), stable, now
	}
	c.records += (float64(step.Count) - c.records) / 8
	perOffset := c.trip.Seconds() / c.records
	if window := now.Sub(c.since); window >= paceWindow {
		c.load, c.stable, c.since = float64(stable-c.stable)*perOffset/window.Seconds(), stable, now
	}
	backlog := float64(stable-step.Offset) * perOffset
	c.noticeable = backlog > paceWindow.Seconds()/10
	c.overrun = backlog > catchUpWithin.Seconds() || c.load > 2*busyLoad && c.noticeable
	c.behind = c.overrun || c.behind && (c.load > busyLoad || c.noticeable)
	return c.behind
}

// timed notes how long batches took that were passed through.
func (c *pace) timed(batches int, took time.Duration) {
	const memory = 16
	// The cap keeps one slow append from dominating the average.
	c.trip += (min(took/time.Duration(batches), 4*c.trip) - c.trip) * time.Duration(min(batches, memory)) / memory
}
