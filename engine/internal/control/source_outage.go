package control

import (
	"cmp"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

const (
	// unheardAfter is longer than the time between two sightings of a partition that is being fetched.
	unheardAfter = 2 * time.Second
	// pausedUnheardAfter is the same for a paused partition, whose source is looked at every 5 s.
	pausedUnheardAfter = 11 * time.Second
)

// unheard returns why the source does not serve a partition, or "". A source that hangs fails no request until that
// times out, and a paused partition never fails for its source, so their silence counts too.
func (o observation) unheard(p api.PartitionStatus) string {
	groups := task(o.tasks, api.TaskGroups)
	switch silent := time.Since(p.SourceSeenAt); {
	case p.Cause == api.CauseSourceUnavailable:
		return p.Detail()
	case p.State == api.StateFailed && groups.SourceFailed && task(o.tasks, api.TaskConfigs).SourceFailed:
		// A partition that waits for an operator no longer asks the source.
		return groups.LastError
	case p.State == api.StatePaused && silent > pausedUnheardAfter && groups.SourceFailed:
		return groups.LastError
	case p.State == api.StatePaused && silent > pausedUnheardAfter && !p.SourceSeenAt.IsZero():
		return "the source has not been seen for " + silent.Round(time.Second).String()
	case p.State != api.StatePaused && p.State != api.StateFailed && silent > unheardAfter:
		for _, report := range o.reports {
			if report.SourceSilence != "" {
				return report.SourceSilence
			}
		}
	}
	return ""
}

// sourceOutage returns nil while the source serves every topic that is still mirrored.
func (o observation) sourceOutage() *api.SourceOutage {
	outage := api.SourceOutage{Whole: true}
	for _, topic := range o.running() {
		for _, p := range topic.Partitions {
			if detail := o.unheard(p); detail != "" {
				outage.Partitions, outage.Detail = outage.Partitions+1, cmp.Or(outage.Detail, detail)
			} else if p.State != api.StateFailed && time.Since(p.SourceSeenAt) <= pausedUnheardAfter {
				outage.Whole = false
			}
		}
	}
	if outage.Partitions == 0 {
		return nil
	}
	return &outage
}

// backdateTasks takes back the successes that tasks have had since the source was last seen. Such a round had nothing
// to ask the source, or applied what was read earlier, so it does not show that anything is current.
func (o observation) backdateTasks() {
	if outage := o.sourceOutage(); outage == nil || !outage.Whole {
		return
	}
	var seen time.Time
	for _, topic := range o.running() {
		for _, p := range topic.Partitions {
			seen = timing.Later(seen, p.SourceSeenAt)
		}
	}
	for i := range o.tasks {
		if t := &o.tasks[i]; t.LastSuccess.After(seen) {
			t.LastSuccess = seen
		}
	}
}
