package control

import (
	"context"
	"fmt"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
)

// warnOfLostHistory says which older records an adopted topic loses by becoming a copy of a source that keeps less. In a
// failback, no other cluster has them. It refuses nothing.
func (r *clusterReview) warnOfLostHistory(ctx context.Context, c *changeSet) error {
	topics := c.where(func(t *topicChange) bool { return t.starts() && t.adopted() })
	if len(topics) == 0 || c.source == nil {
		return nil
	}
	older, err := r.offsetsBelowSource(ctx, c, names(topics))
	if err != nil {
		return err
	}
	changes := make([]*settingsChange, len(topics))
	for i, t := range topics {
		changes[i] = &settingsChange{name: t.claim.Name, after: c.specOf(t)}
	}
	if err := r.previewSettings(ctx, c, changes); err != nil {
		return err
	}
	lost := alike{}
	for i, s := range changes {
		// A topic that a restart merely resumes has followed the source's log start before.
		if older[s.name] > 0 && s.effect.FollowsStart && topics[i].stored == nil {
			lost.add(fmt.Sprintf("%d offsets below the source's log start", older[s.name]), s)
		}
		for _, change := range s.effect.Inherited {
			lost.add("the source's "+change.String(), s)
		}
	}
	if len(lost) > 0 {
		c.warn(api.Warning{Summary: "Adopted topics will lose older records", Irreversible: true, Detail: fmt.Sprintf(
			"A copy follows its source's retention and log start, so the destination deletes records that the source does not have: %s. "+
				`To keep them, add "retention.*" to configs.exclude.`, lost)})
	}
	return nil
}

// offsetsBelowSource counts, for each topic, the destination's offsets below the source's log start.
func (r *clusterReview) offsetsBelowSource(ctx context.Context, c *changeSet, topics []string) (map[string]int64, error) {
	present, ends, err := destinationEnds(ctx, r.destination, topics)
	if err != nil {
		return nil, err
	}
	starts, err := listOffsets(ctx, r.destination, present, lookup.LogStart)
	if err != nil {
		return nil, destinationUnavailable("read the log starts", err)
	}
	_, first, _, err := c.source.bounds(ctx, topics)
	counts := map[string]int64{}
	for id, start := range starts {
		counts[id.Topic] += max(min(first[id], ends[id])-start, 0)
	}
	return counts, err
}
