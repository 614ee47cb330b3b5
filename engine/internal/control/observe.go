package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/isr"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// namedInReport is the most topics that a report is asked for by name.
const namedInReport = 20

// observer asks the engines about a mirror, and merges their reports with the records.
type observer struct {
	records *Records
	shards  state.Store
	engines *engines
}

// observation is what the engines say of a mirror.
type observation struct {
	// topics has an entry for each claim that was asked about, in the same order.
	topics []api.TopicStatus
	// whole is set when the mirror as a whole was asked about.
	whole bool
	tasks []api.TaskStatus
	// reports holds what each engine said, and silent names those that did not answer.
	reports []api.EngineReport
	silent  []string
}

// observe asks every engine about the claims. It asks no broker.
func (o *observer) observe(ctx context.Context, m state.Mirror, claims []state.Topic) observation {
	var only []string
	if len(claims) <= namedInReport {
		only = []string{}
		for _, claim := range claims {
			only = append(only, claim.Name)
		}
	}
	seen := o.engines.gather(ctx, m, only)
	o.complete(&seen, m, claims)
	return seen
}

// complete adds the claims' statuses to what the engines have said.
func (o *observer) complete(seen *observation, m state.Mirror, claims []state.Topic) {
	seen.topics = o.topicsOf(m, claims, seen.reports)
	seen.backdateTasks()
}

// running returns the topics that have not been told to fail over.
func (o observation) running() []api.TopicStatus {
	return slices.DeleteFunc(slices.Clone(o.topics), func(topic api.TopicStatus) bool { return topic.State.FailedOver() })
}

// observeFailover asks the engines about the topics that a change fails over. Their statuses come first, in the same order.
func (o *observer) observeFailover(ctx context.Context, c *changeSet, moving []*topicChange) observation {
	if !c.whole || !c.mirror.Desired().FailedOver() || c.stored.Desired().FailedOver() {
		return o.observe(ctx, *c.stored, claimsOf(moving))
	}
	earlier := slices.DeleteFunc(o.records.view.Claims(c.stored.ID), func(claim state.Topic) bool { return !claim.Desired(*c.stored).FailedOver() })
	seen := o.engines.gather(ctx, *c.stored, nil)
	seen.whole = true
	o.complete(&seen, *c.stored, slices.Concat(claimsOf(moving), earlier))
	return seen
}

// topicsOf picks each claim's status from the reports.
func (o *observer) topicsOf(m state.Mirror, claims []state.Topic, reports []api.EngineReport) []api.TopicStatus {
	reported := map[string]api.TopicStatus{}
	for _, report := range reports {
		for _, topic := range report.Topics {
			// During a handover two engines report a topic; the one that is further counts.
			if other, ok := reported[topic.Topic]; !ok ||
				topic.ObservedGeneration+topic.ObservedMirrorGeneration > other.ObservedGeneration+other.ObservedMirrorGeneration {
				reported[topic.Topic] = topic
			}
		}
	}
	topics := make([]api.TopicStatus, len(claims))
	for i, claim := range claims {
		topic, ok := reported[claim.Name]
		if !ok {
			topic = o.records.unreported(m, claim)
		}
		topic.State, topic.SourceTopic = claim.Desired(m), claim.SourceName
		completeFailures(topic.Partitions)
		addressRemedies(&topic, m.Name)
		o.noteUnwritable(&topic, m, claim)
		topics[i] = topic
	}
	return topics
}

// noteUnwritable reports a failover as stalled while its topic's shard cannot be written, whether or not an engine holds that.
func (o *observer) noteUnwritable(topic *api.TopicStatus, m state.Mirror, claim state.Topic) {
	if !topic.State.FailedOver() {
		return
	}
	if err := o.shards.Unwritable(state.TopicHome(claim.Name)); err != nil && !o.records.copyOf(claim.Name).Stopped {
		isr.Stall(topic, claim.Generation, m.Generation, err.Error())
	}
}

// completeFailures adds the detail and the remedy to failures that were reported with only a cause and a
// message: those that are being retried, and all from an engine of release 0.1.0.
func completeFailures(rows []api.PartitionStatus) {
	for i := range rows {
		if p := &rows[i]; p.Cause != "" && p.ErrorDetail == "" {
			p.SetFailure(p.Cause, api.UnknownOffset, p.Detail())
		}
	}
}

// addressRemedies makes the commands in a topic's failures run as they are printed.
func addressRemedies(topic *api.TopicStatus, mirror string) {
	topic.Stalled = api.Addressed(topic.Stalled, mirror, topic.Topic)
	for i := range topic.Partitions {
		if p := &topic.Partitions[i]; p.Cause.Retried() {
			p.Remedy = api.Addressed(p.Remedy, mirror)
		} else if p.Cause != "" {
			p.Remedy, p.ErrorMessage = api.Addressed(p.Remedy, mirror, topic.Topic), api.Addressed(p.ErrorMessage, mirror, topic.Topic)
		}
	}
}

// noEngine is what a topic waits for that no report has.
const noEngine = "no engine is running the topic yet"

// unreported describes a topic that no engine runs just now, from its records.
func (r *Records) unreported(m state.Mirror, claim state.Topic) api.TopicStatus {
	topic := api.TopicStatus{Topic: claim.Name, State: claim.Desired(m), Waiting: noEngine, Partitions: []api.PartitionStatus{}}
	for _, p := range r.view.Partitions(claim.Name) {
		status := api.PartitionStatus{
			Mirror: m.Name, Topic: claim.Name, Partition: p.Partition, State: api.StateUnknown,
			SourceOffset: api.UnknownOffset, DestinationOffset: api.UnknownOffset, Lag: api.UnknownOffset,
			Lost: p.Lost, LostOffsets: p.LostOffsets, KeptTails: p.Kept,
		}
		if p.Stop != nil {
			status.State = p.State
			p.Stop.Describe(&status)
		} else if f := p.Failure; f != nil {
			status.State, status.RetryAttempt, status.PreviousState = api.StateFailed, -1, f.Before
			status.SetFailure(f.Cause, f.Offset, f.Detail())
		}
		topic.Partitions = append(topic.Partitions, status)
	}
	return topic
}

// mergeTasks joins the engines' records of each task into one that is as bad as the worst.
func mergeTasks(reports []api.EngineReport) []api.TaskStatus {
	merged := []api.TaskStatus{}
	for _, report := range reports {
		for _, t := range report.Tasks {
			if i := slices.IndexFunc(merged, func(m api.TaskStatus) bool { return m.Task == t.Task }); i >= 0 {
				merged[i] = mergeTask(merged[i], t)
			} else {
				merged = append(merged, t)
			}
		}
	}
	return merged
}

func mergeTask(a, b api.TaskStatus) api.TaskStatus {
	a.ObservedGeneration = min(a.ObservedGeneration, b.ObservedGeneration)
	a.LastDurationMillis = max(a.LastDurationMillis, b.LastDurationMillis)
	a.Errors += b.Errors
	// An outage of the source must not hide another error.
	if a.LastError == "" || a.SourceFailed && b.LastError != "" && !b.SourceFailed {
		a.LastError, a.SourceFailed = b.LastError, b.SourceFailed
	}
	if b.LastSuccess.Before(a.LastSuccess) {
		a.LastSuccess = b.LastSuccess
	}
	if b.LastErrorAt.After(a.LastErrorAt) {
		a.LastErrorAt = b.LastErrorAt
	}
	a.Skipped = slices.Concat(a.Skipped, b.Skipped)
	slices.SortFunc(a.Skipped, func(x, y api.Skip) int { return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.Reason, y.Reason)) })
	a.Skipped = slices.Compact(a.Skipped)
	return a
}

// task returns a task's record, or an empty one if it has not run.
func task(tasks []api.TaskStatus, name api.Task) api.TaskStatus {
	if i := slices.IndexFunc(tasks, func(t api.TaskStatus) bool { return t.Task == name }); i >= 0 {
		return tasks[i]
	}
	return api.TaskStatus{Task: name}
}
