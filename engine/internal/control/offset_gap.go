package control

import (
	"fmt"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// markersPerSecond is about how many offsets of a gap a stop pads in a second, on three brokers that share two cores.
const markersPerSecond = 30_000

func gapSeconds(offsets int64) int64 {
	return min((offsets+markersPerSecond-1)/markersPerSecond, int64(replication.GapWithin/time.Second))
}

// warnOfOffsetGap says how many offsets a stop skips, how long that takes, and where it cannot.
func (r *failoverReview) warnOfOffsetGap(c *changeSet, moving []*topicChange, seen observation) {
	length := c.mirror.Spec.FailoverOffsetGap.Value()
	if length == 0 {
		return
	}
	var total int64
	var padded, without []string
	for i, t := range moving {
		if t.promoted() {
			continue
		}
		for _, p := range seen.topics[i].Partitions {
			pace := r.records.paceOf(p)
			// An engine that has not read the destination's log end yet will find it at about the source's.
			end := p.DestinationOffset
			if end == api.UnknownOffset {
				end = pace.End
			}
			if to := pace.GapEnd(length, end, time.Now()); to == api.UnknownOffset || pace.End-end > replication.WidestLag {
				without = append(without, api.PartitionLabel(p.Topic, p.Partition))
			} else {
				t.gap += to - end
			}
		}
		total, padded = total+t.gap, appendIf(padded, t.gap > 0, t.claim.Name)
	}
	if total > 0 {
		takes := fmt.Sprintf("That adds about %d s to the failover.", gapSeconds(total))
		if time.Duration(total/markersPerSecond)*time.Second > replication.GapWithin {
			takes = fmt.Sprintf("That is likely to take longer than the %d s which the stop gives it, and the gap then stays incomplete.", gapSeconds(total))
		}
		c.warn(api.Warning{Summary: "The stop leaves an offset gap", Field: "failoverOffsetGap", Irreversible: true, Detail: fmt.Sprintf(
			"It pads about %d offsets of %s, which the source may have used. %s Mirroring these topics in the same direction again needs a rebuild, unless a failback comes first.",
			total, list(padded), takes)})
	}
	c.noteIfAny(without, "Offsets may be reused", "These partitions get no offset gap, because their source's log end is not known, or is too far ahead: %s.")
}

// paceOf returns what the partition's engine has seen of the source, or else what an earlier one has stored.
func (r *Records) paceOf(p api.PartitionStatus) state.SourcePace {
	if p.SourceOffset != api.UnknownOffset && !p.SourceSeenAt.IsZero() {
		return state.SourcePace{End: p.SourceOffset, PerSecond: p.SourcePeakRate, SeenAt: p.SourceSeenAt}
	}
	stored, _ := state.Partitions.Get(r.view, state.TopicHome(p.Topic), state.PartitionName(p.Partition))
	return stored.Pace
}
