package control

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// repairReview decides which topics a recover, a rebuild or an acknowledgement applies to.
type repairReview struct {
	records     *Records
	observer    *observer
	destination *kgo.Client
}

// chooseRepairs picks the running topics that a recover or a rebuild applies
// to. It is decided here, so that a topic which fails later is not touched.
func (r *repairReview) chooseRepairs(_ context.Context, c *changeSet) error {
	if !c.rebuild && !c.recover {
		return nil
	}
	var stillDiverged []string
	for _, t := range c.where(func(t *topicChange) bool { return t.running() && !t.to.FailedOver() }) {
		failures := r.records.failures(t.claim.Name)
		diverged := slices.ContainsFunc(failures, func(f *state.Failure) bool { return f.Cause.NeedsRebuild() })
		// A copy that missed tombstones or dropped records has diverged too, though no partition fails for it.
		t.rebuild = c.rebuild && (diverged || r.records.copyOf(t.claim.Name).Incomplete())
		t.recover = c.recover && len(failures) > 0 && !t.rebuild
		stillDiverged = appendIf(stillDiverged, t.recover && diverged, t.claim.Name)
		if i := slices.IndexFunc(failures, func(f *state.Failure) bool { return f.Cause == api.CauseRecordsExpired }); t.recover && i >= 0 {
			c.warn(api.Warning{Summary: "Lost records are accepted", Irreversible: true, Detail: fmt.Sprintf(
				"Topic %q continues without the records that the source expired: %s", t.claim.Name, failures[i].Detail())})
		}
	}
	if len(stillDiverged) > 0 {
		c.note("Topics have diverged", "The logs of %s differ between the clusters. Unless that was fixed, they will fail again, "+
			"and need `%s --rebuild`.", list(stillDiverged), api.CommandRecover.Line(c.mirror.Name, stillDiverged...))
	}
	return nil
}

func warnOfRepairs(c *changeSet) {
	switch {
	case len(c.rebuilt()) > 0:
		c.warn(api.Warning{Summary: "Topics will be rebuilt", Field: "rebuildVersion", Irreversible: true, Detail: fmt.Sprintf(
			"These topics have diverged from the source: %s. The records that only the destination has are saved to "+
				"__kafka_mirror_diverged.TOPIC; then each topic is deleted, created and copied again. Until that is done, a failover would lose most of their data.",
			rebuildFigures(c))})
	case c.rebuild && c.sourceErr != nil:
		c.warn(api.Warning{Summary: "Topics may be rebuilt", Field: "rebuildVersion", Irreversible: true, Detail: "Each topic that turns out " +
			"to have diverged is deleted and copied again, after its own records were saved to __kafka_mirror_diverged.TOPIC."})
	case c.recover && !c.acceptsLoss && len(c.where(func(t *topicChange) bool { return t.recover })) == 0:
		c.note("Nothing to recover", "No running topic has a failure that waits for recover. An unreachable cluster is retried without it.")
	case c.rebuild && !c.recover && c.stored != nil && !slices.ContainsFunc(c.topics, func(t *topicChange) bool { return t.stored == nil }):
		c.warn(api.Warning{Summary: "Nothing to rebuild", Field: "rebuildVersion", Detail: "No topic that will be mirroring has diverged. " +
			"The request applies only once: a topic that diverges later needs another."})
	}
}

// chooseAcknowledgements asks each topic to accept the problems that the plan shows, and no later ones.
func (r *repairReview) chooseAcknowledgements(ctx context.Context, c *changeSet) error {
	// An engine of an earlier release refuses a claim that holds this request, which must never hold up a stop.
	for _, t := range c.where(func(t *topicChange) bool { return t.own }) {
		t.claim.Requests.Acknowledge = nil
	}
	if !c.acknowledge {
		return nil
	}
	topics := c.where(func(t *topicChange) bool { return t.stored != nil && !t.claim.Deleting })
	problems := slices.DeleteFunc(r.records.problems(r.observer.observe(ctx, *c.stored, claimsOf(topics))), func(p api.Problem) bool {
		return !p.Kind.CanBeAcknowledged() || p.Topic == ""
	})
	accepted := map[string][]state.Acknowledgement{}
	for _, p := range problems {
		accepted[p.Topic] = append(accepted[p.Topic], state.Acknowledgement{Kind: p.Kind, Count: p.Count})
	}
	for _, t := range topics {
		if request := accepted[t.claim.Name]; request != nil {
			t.own, t.claim.Requests.Acknowledge = true, request
		}
	}
	for _, summary := range api.SummarizeProblems(c.mirror.Name, problems) {
		c.warn(api.Warning{Summary: "Acknowledged: " + summary.Kind.Summary(), Irreversible: true, Detail: "This is accepted, and no longer reported: " +
			summary.Facts + ". Acknowledging it restores no record. If it happens again, it is reported again."})
	}
	if len(problems) == 0 {
		c.note("Nothing to acknowledge", "None of the topics has a loss that is waiting to be acknowledged.")
	}
	return nil
}
