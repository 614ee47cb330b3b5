package control

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// failoverReview says what a stop or a promotion loses, and refuses a promotion that cannot succeed.
type failoverReview struct {
	records   *Records
	observer  *observer
	connector *connector
	planner   *planner
	// reportsWithin is a field so that tests can shorten it.
	reportsWithin time.Duration
}

// warnOfFailover says what a stop or a promotion does and loses. It goes by
// what the engines last saw, and never asks the source.
func (r *failoverReview) warnOfFailover(ctx context.Context, c *changeSet) error {
	moving := c.where((*topicChange).failsOver)
	if len(moving) == 0 {
		return nil
	}
	seen := r.observer.observeFailover(ctx, c, moving)
	var paths, thin, streams []string
	groups := groupingOf(c.mirror)
	for i, t := range moving {
		status := seen.topics[i]
		t.observed, t.atStake = worstState(status), lagOf(status)
		if path := arrows(r.planner.path(t)); !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
		if t.promoted() {
			t.atStake = 0
		}
		thin = appendIf(thin, !t.promoted() && r.records.mostlyUncopied(c.mirror, status), t.claim.Name)
		streams = appendIf(streams, !t.promoted() && KafkaStreamsTopic(t.claim.Name) && len(groups.ofTopic(t.claim.Name)) == 0, t.claim.Name)
	}
	warning := api.Warning{Summary: "Topics will fail over", Field: "state", Irreversible: true}
	outcome := strings.Join(atStake(*c.stored, seen.topics[:len(moving)], seen).AtStakeWords(), " ")
	if !slices.ContainsFunc(moving, func(t *topicChange) bool { return !t.promoted() }) {
		warning.Summary = "Topics will be promoted"
		outcome = fmt.Sprintf("Stop the source's producers first: the source must stay quiet for %s, and the lag reach zero, or nothing changes. %s",
			c.mirror.Spec.PromoteQuietPeriod, outcome)
	}
	warning.Detail = fmt.Sprintf("Mirror %q stops copying %s (%s), and the destination becomes writable. After the first write there, this cannot be undone. %s",
		c.mirror.Name, list(names(moving)), strings.Join(paths, "; "), outcome)
	c.warn(warning)
	r.warnOfOffsetGap(c, moving, seen)
	r.warnOfGuarantees(c, moving, seen)
	r.warnOfProblems(c, seen)
	c.noteIfAny(thin, "Little has been copied", "The first copy, an alignment or a rebuild of %s is not complete. After a failover, the destination has only what has been copied.")
	c.noteIfAny(streams, "Kafka Streams state may be inconsistent", "%s look like internal topics of Kafka Streams. A failover can cut a transaction "+
		"between them and their input and output, so reset the application or check its state before it runs on the destination. "+
		"A consistency_group block with the application's topics and consumer group prevents this, if it is applied while the source still answers.")
	return nil
}

// warnOfGuarantees says what the failover gives each consistency group that it touches.
func (r *failoverReview) warnOfGuarantees(c *changeSet, moving []*topicChange, seen observation) {
	statuses := r.records.consistencyGroups(*c.stored, seen)
	for _, group := range groupingOf(c.mirror) {
		leaving := slices.DeleteFunc(names(moving), func(name string) bool { return !group.topics.Match(name) })
		if len(leaving) == 0 {
			continue
		}
		staying := r.records.members(c, group.topics, func(t *topicChange) bool { return !t.to.FailedOver() })
		status := api.ConsistencyStatus{Name: group.Name, Guarantee: api.GuaranteeNone}
		switch i := slices.IndexFunc(statuses, func(s api.ConsistencyStatus) bool { return s.Name == group.Name }); {
		case len(staying) > 0:
			status.Reason = fmt.Sprintf("%s would fail over without %s", list(leaving), list(names(staying)))
		case i < 0 || !group.IsIn(c.stored.Spec):
			status.Reason = "this same change adds or alters the group, so it has no point yet"
		default:
			status = statuses[i]
		}
		c.warn(status.Warning())
	}
}

// warnOfProblems adds each kind of problem to the plan of a failover.
func (r *failoverReview) warnOfProblems(c *changeSet, seen observation) {
	c.warnings = append(c.warnings, api.ProblemWarnings(c.mirror.Name, r.records.problemsBeforeFailover(seen))...)
	if len(seen.silent) > 0 {
		c.note("Some problems may not be listed", "The engine at %s does not answer, so what it has found is missing from this plan.", list(seen.silent))
	}
}

// warnOfSourceWrites tells of the records that only the old cluster has, before a change ends the watch on it.
func (r *failoverReview) warnOfSourceWrites(_ context.Context, c *changeSet) error {
	var problems []api.Problem
	for _, t := range c.where(func(t *topicChange) bool { return t.from.FailedOver() && t.to.FailedOver() }) {
		problems = append(problems, sourceWrites(reconciler.StoredProblems(r.records.view, t.claim.Name))...)
	}
	c.warnings = append(c.warnings, api.ProblemWarnings(c.mirror.Name, problems)...)
	return nil
}

func warnOfRelease(c *changeSet) {
	released := c.where(func(t *topicChange) bool { return t.released && !t.deleted })
	if len(released) == 0 {
		return
	}
	c.note("Topics will be released", "These topics are removed from mirror %q: %s. They stay on the destination as ordinary, writable topics, with their records and groups.",
		c.mirror.Name, list(names(released)))
}

// mostlyUncopied reports a topic of which the source has more left to copy than the destination holds.
func (r *Records) mostlyUncopied(m state.Mirror, topic api.TopicStatus) bool {
	if !r.begun(m, topic.Topic) || r.copyOf(topic.Topic).Rebuild != nil {
		return true
	}
	var held, lag int64
	for _, p := range topic.Partitions {
		if p.Alignment != nil && !p.AwaitsCleaner() {
			return true
		}
		held, lag = held+max(p.DestinationOffset, 0), lag+max(p.Lag, 0)
	}
	for _, p := range r.view.Partitions(topic.Topic) {
		held -= p.Start
	}
	return lag > max(held, 0)
}

// KafkaStreamsTopic reports a name that Kafka Streams gives its internal topics.
func KafkaStreamsTopic(name string) bool {
	return strings.HasSuffix(name, "-changelog") || strings.HasSuffix(name, "-repartition")
}

// worstState returns the state of the topic's partition that is furthest from being simply mirrored, or "" if none is known.
func worstState(topic api.TopicStatus) api.PartitionState {
	for _, candidate := range []api.PartitionState{
		api.StateFailed, api.StateULERecovery, api.StateLogAlignment, api.StateEpochFencing, api.StatePausing, api.StatePaused, api.StateMirroring,
	} {
		if slices.ContainsFunc(topic.Partitions, func(p api.PartitionStatus) bool { return p.State == candidate }) {
			return candidate
		}
	}
	return ""
}

func arrows(path []api.PartitionState) string {
	steps := make([]string, len(path))
	for i, step := range path {
		steps[i] = string(step)
	}
	return strings.Join(steps, " → ")
}
