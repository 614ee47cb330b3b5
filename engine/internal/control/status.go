package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/aclsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/topicsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// protectionTimeout bounds the questions that a status asks the destination.
const protectionTimeout = 5 * time.Second

// survey is a mirror, some or all of its claims, and what the engines say of them.
type survey struct {
	observation
	mirror state.Mirror
	claims []state.Topic
	// waiting is what the mirror as a whole has yet to do.
	waiting string
}

func (o *observer) survey(ctx context.Context, mirror string, wanted []string) (survey, error) {
	m, err := o.records.mirror(mirror)
	if err := cmp.Or(err, api.CommandRequest{Topics: wanted}.Validate()); err != nil {
		return survey{}, err
	}
	if len(wanted) > 0 {
		claims := o.records.chooseClaims(m, wanted)
		return survey{observation: o.observe(ctx, m, claims), mirror: m, claims: claims}, nil
	}
	// The claims are read last, so that they include those of any round of discovery that was reported.
	v := survey{observation: o.engines.gather(ctx, m, nil), mirror: m}
	v.whole, v.claims = true, o.records.view.Claims(m.ID)
	o.complete(&v.observation, m, v.claims)
	v.waiting = v.mirrorWaits()
	return v, nil
}

func (v survey) mirrorWaits() string {
	switch {
	case v.mirror.Deleting:
		return "the mirror is being deleted"
	case v.mirror.Desired().FailedOver():
		return ""
	case len(v.silent) > 0:
		return "no answer from the engine at " + list(v.silent)
	}
	if unseen := v.unseenTopic(); unseen != "" {
		return fmt.Sprintf("topic %q is being added, stopped or released", unseen)
	}
	// Neither task can finish a round without the source, and a pause must not wait for it.
	if v.sourceFailing() {
		return ""
	}
	for _, report := range v.reports {
		if task(report.Tasks, api.TaskTopics).ObservedGeneration < v.mirror.Generation {
			return "the source's topics have not been listed under the new spec yet"
		}
	}
	if v.mirror.Spec.ACLs.Enabled && task(v.tasks, api.TaskACLs).ObservedGeneration < v.mirror.Generation {
		return "ACLs have not been synced under the new spec yet"
	}
	if v.mirror.Spec.SyncClientQuotas && task(v.tasks, api.TaskQuotas).ObservedGeneration < v.mirror.Generation {
		return "client quotas have not been synced under the new spec yet"
	}
	return ""
}

// unseenTopic returns a topic on which the claims and the reports, or the claims and the patterns, do not agree yet.
func (v survey) unseenTopic() string {
	claimed := map[string]bool{}
	matches := matcher(v.mirror)
	for _, claim := range v.claims {
		if claimed[claim.Name] = true; topicsync.Dropped(claim, matches) {
			return claim.Name
		}
	}
	for _, report := range v.reports {
		for _, topic := range report.Topics {
			if !claimed[topic.Topic] {
				return topic.Topic
			}
		}
	}
	return ""
}

func (v survey) sourceFailing() bool {
	return task(v.tasks, api.TaskTopics).LastError != "" || slices.ContainsFunc(v.topics, func(topic api.TopicStatus) bool {
		return slices.ContainsFunc(topic.Partitions, func(p api.PartitionStatus) bool { return p.Cause == api.CauseSourceUnavailable })
	})
}

func (v survey) progress() api.Progress {
	progress := api.Progress{Generation: v.mirror.Generation, Waiting: v.waiting, Topics: make([]api.TopicProgress, len(v.topics))}
	for i, topic := range v.topics {
		claim := v.claims[i]
		progress.Topics[i] = api.TopicProgress{Topic: topic.Topic, ObservedGeneration: topic.ObservedGeneration}
		if failed := slices.IndexFunc(topic.Partitions, func(p api.PartitionStatus) bool { return p.State == api.StateFailed }); failed >= 0 {
			progress.Topics[i].Failure = topic.Partitions[failed].ErrorMessage
		}
		switch {
		case claim.Deleting || v.mirror.Deleting:
			progress.Topics[i].Waiting = cmp.Or(topic.Waiting, "the topic is being released")
		case topic.ObservedGeneration < claim.Generation || topic.ObservedMirrorGeneration < v.mirror.Generation:
			progress.Topics[i].Waiting = cmp.Or(topic.Waiting, fmt.Sprintf("the topic is not %s yet", topic.State))
		default:
			progress.Topics[i].Stalled = topic.Stalled
		}
	}
	return progress
}

// pending lists what has yet to be carried out.
func (v survey) pending() []string {
	waiting := appendIf(nil, v.waiting != "", v.waiting)
	for _, topic := range v.progress().Topics {
		waiting = appendIf(waiting, topic.Waiting != "", topic.Topic+": "+topic.Waiting)
	}
	for _, topic := range v.topics {
		// A failover that has stalled continues automatically, and the topic is not writable until then.
		waiting = appendIf(waiting, topic.Stalled != "" && topic.State.FailedOver(), topic.Topic+": "+topic.Stalled)
	}
	return waiting
}

// StatusReader answers for a mirror's progress and status.
type StatusReader struct {
	records     *Records
	observer    *observer
	promoter    *Promoter
	destination *kgo.Client
	way         clients.Cluster
}

// Progress tells how far a mirror's changes have been carried out, for the topics that the names or patterns select, or all.
func (s *StatusReader) Progress(ctx context.Context, mirror string, topics []string) (api.Progress, error) {
	v, err := s.observer.survey(ctx, mirror, topics)
	progress := v.progress()
	progress.Promotions = s.promoter.underWay(v.mirror, v.claims)
	if v.mirror.Desired().FailedOver() || len(v.mirrored()) < len(v.topics) {
		progress.SourceWrites = sourceWrites(s.records.problems(v.observation))
	}
	return progress, err
}

// Status returns a mirror's status. It selects topics like [Service.Progress].
func (s *StatusReader) Status(ctx context.Context, mirror string, topics []string) (api.MirrorStatus, error) {
	v, err := s.observer.survey(ctx, mirror, topics)
	if err != nil {
		return api.MirrorStatus{}, err
	}
	status := api.MirrorStatus{
		Mirror: mirror, Generation: v.mirror.Generation, SourceClusterID: v.mirror.SourceClusterID, State: v.mirror.Desired(),
		Settled: len(v.pending()) == 0, Promotions: s.promoter.underWay(v.mirror, v.claims),
		Topics: v.topics, Tasks: v.tasks, Problems: s.records.problems(v.observation),
		ConsistencyGroups: s.records.consistencyGroups(v.mirror, v.observation), Failover: s.records.failover(v),
	}
	mirrored := v.mirrored()
	if len(mirrored) == 0 {
		status.WriteProtectedReason = "no topic is being mirrored"
		if len(v.topics) > 0 {
			status.WriteProtectedReason = "the topics have failed over"
		}
		status.FailoverReadyReason = status.WriteProtectedReason
		return status, nil
	}
	ctx, cancel := context.WithTimeout(ctx, protectionTimeout)
	defer cancel()
	protection := aclsync.WriteProtection(ctx, s.way, s.destination, mirrored)
	status.WriteProtected, status.WriteProtectionUnknown, status.WriteProtectedReason = protection.Protected, protection.Unknown, protection.Reason
	if ctx.Err() != nil && status.Failover.Outlook == api.OutlookWorks {
		// The engines' reports are older than this sign that the destination may be gone.
		status.Failover.Outlook, status.Failover.Reason = api.OutlookUnknown, fmt.Sprintf("the destination did not answer a request within %s", protectionTimeout)
	}
	status.FailoverReadyReason = reasons(s.notReady(v, status.Failover))
	status.FailoverReady = status.FailoverReadyReason == ""
	return status, nil
}

// mirrored names the topics that have not failed over.
func (v survey) mirrored() []string {
	var mirrored []string
	for _, topic := range v.running() {
		mirrored = append(mirrored, topic.Topic)
	}
	return mirrored
}

// notReady lists why clients would not find the source's topics, groups and ACLs after a failover now. It names
// an outage of the source once, and not again for each topic and task.
func (s *StatusReader) notReady(v survey, answer api.FailoverStatus) []string {
	var faults []string
	// A source that is merely silent has failed nothing yet.
	if outage := answer.SourceOutage; outage != nil && (v.sourceFailing() || slices.ContainsFunc(v.tasks, func(t api.TaskStatus) bool { return t.SourceFailed })) {
		faults = append(faults, "the source is unavailable"+because(outage.Detail))
	}
	for _, summary := range api.SummarizeProblems(v.mirror.Name, s.records.problemsBeforeFailover(v.observation)) {
		faults = appendIf(faults, summary.Kind.BlocksReadiness(), summary.Facts)
	}
	for _, topic := range v.running() {
		fault := s.topicNotReady(v.mirror, topic)
		faults = appendIf(faults, fault != "", fault)
	}
	for _, t := range v.tasks {
		faults = appendIf(faults, t.LastError != "" && answer.TaskWaitsFor(t) != api.SideSource, fmt.Sprintf("the %s task fails: %s", t.Task, t.LastError))
	}
	return append(faults, v.tasksYetToRun()...)
}

func (v survey) tasksYetToRun() []string {
	var faults []string
	for _, name := range []api.Task{api.TaskGroups, api.TaskACLs} {
		t := task(v.tasks, name)
		needed := name != api.TaskACLs || v.mirror.Spec.ACLs.Enabled
		faults = appendIf(faults, needed && t.LastSuccess.IsZero() && t.LastError == "", fmt.Sprintf("the %s task has not finished a round yet", name))
	}
	return faults
}

func (s *StatusReader) topicNotReady(m state.Mirror, topic api.TopicStatus) string {
	if len(topic.Partitions) == 0 {
		return fmt.Sprintf("topic %q is not being copied yet", topic.Topic) + because(cmp.Or(topic.Stalled, topic.Waiting))
	}
	for _, p := range topic.Partitions {
		if p.State != api.StateMirroring && p.Cause != api.CauseSourceUnavailable {
			return fmt.Sprintf("%s is %s", kafka.TopicPartition{Topic: topic.Topic, Partition: p.Partition}, p.State) + because(p.Detail())
		}
	}
	if s.records.mostlyUncopied(m, topic) {
		return fmt.Sprintf("less than half of topic %q has been copied", topic.Topic)
	}
	return ""
}
