package control

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
)

// warnOfSettings says what replication factors and config overrides do that their owner may not expect.
func (r *clusterReview) warnOfSettings(ctx context.Context, c *changeSet, changes []*settingsChange) {
	deleting, shorter, longer, unforeseen, deferred, replicas := alike{}, alike{}, alike{}, alike{}, alike{}, alike{}
	for _, s := range changes {
		for _, change := range s.effect.Shortened {
			if s.effect.Exists {
				deleting.add(change.String(), s)
			} else {
				shorter.add(change.String(), s)
			}
		}
		for _, change := range s.effect.Lengthened {
			longer.add(change.String(), s)
		}
		for _, name := range s.effect.Unforeseen {
			unforeseen.add(name, s)
		}
		for _, name := range s.effect.Deferred {
			deferred.add(name, s)
		}
		if factor := int(s.after.ReplicationFactor); s.effect.Exists && !s.rebuilt && factor != 0 && s.replicas != 0 && s.replicas != factor {
			replicas.add(fmt.Sprintf("%d and not %d", s.replicas, factor), s)
		}
	}
	say := func(topics alike, w api.Warning) {
		if len(topics) > 0 {
			w.Detail = fmt.Sprintf(w.Detail, topics)
			c.warn(w)
		}
	}
	const unreported = "That is not reported as a loss, and after a failover a group that is further behind skips those records."
	say(deleting, api.Warning{Summary: "Records will be deleted on the destination", Field: overridesField, Irreversible: true,
		Detail: "The destination deletes what lies beyond the new limits: %s. " + r.expiring(ctx, changes) + unreported})
	say(unforeseen, api.Warning{Summary: "Records may be deleted on the destination", Field: overridesField, Irreversible: true,
		Detail: "These configs return to the source's values at the next refresh that reaches it, unless a failover comes first: %s. The source was not asked, and a lower value deletes records."})
	say(shorter, api.Warning{Summary: "Copies will keep less than their source", Field: overridesField,
		Detail: "The destination deletes what lies beyond these limits, even while the source has it: %s. " + unreported})
	say(longer, api.Warning{Summary: "Deleted records do not come back", Field: overridesField,
		Detail: "The limits rise: %s. Records within them that the source keeps and the destination has deleted are then reported as " + string(api.ProblemRecordsDropped) +
			", which refuses a promotion until you rebuild the topic or acknowledge it."})
	say(deferred, api.Warning{Summary: "Overrides take effect at the failover", Field: overridesField,
		Detail: "While a topic is mirrored, the engine needs its own value of these configs to store the source's batches as they are: %s."})
	say(replicas, api.Warning{Summary: "Existing topics keep their replicas", Field: factorField,
		Detail: "A replication factor applies when a topic is created or rebuilt. These stay as they are: %s. " +
			"Change them with kafka-reassign-partitions.sh; status reports the difference until then."})
}

// expiring says how many offsets are past a new retention.ms already. It is empty if none are, or if that is not known.
func (r *clusterReview) expiring(ctx context.Context, changes []*settingsChange) string {
	byLimit := map[int64][]string{}
	for _, s := range changes {
		for _, change := range s.effect.Shortened {
			if s.effect.Exists && change.ByAge() && change.To < time.Now().UnixMilli() {
				byLimit[change.To] = append(byLimit[change.To], s.name)
			}
		}
	}
	var total int64
	for _, limit := range slices.Sorted(maps.Keys(byLimit)) {
		count, err := r.offsetsBefore(ctx, byLimit[limit], time.UnixMilli(time.Now().UnixMilli()-limit))
		if err != nil {
			return ""
		}
		total += count
	}
	if total == 0 {
		return ""
	}
	return fmt.Sprintf("%d offsets are that old already. ", total)
}

// offsetsBefore counts the destination's offsets below the first record of a time.
func (r *clusterReview) offsetsBefore(ctx context.Context, topics []string, at time.Time) (count int64, err error) {
	present, ends, err := destinationEnds(ctx, r.destination, topics)
	if err != nil {
		return 0, err
	}
	starts, err := listOffsets(ctx, r.destination, present, lookup.LogStart)
	if err != nil {
		return 0, err
	}
	kept, err := listOffsets(ctx, r.destination, present, lookup.At(at))
	for id, first := range kept {
		if first < 0 {
			first = ends[id]
		}
		count += max(first-starts[id], 0)
	}
	return count, err
}
