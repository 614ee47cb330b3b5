package control

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// failover answers whether the surveyed topics can fail over now, and what that would lose or has lost.
func (r *Records) failover(v survey) api.FailoverStatus {
	answer := api.FailoverStatus{Outlook: api.OutlookNoTopics}
	running := v.running()
	over := slices.DeleteFunc(slices.Clone(v.topics), func(topic api.TopicStatus) bool { return !topic.State.FailedOver() })
	if len(over) > 0 {
		answer.LeftBehind = new(r.leftBehind(v.mirror, over))
	}
	switch {
	case len(running) > 0:
		problems := r.problemsBeforeFailover(v.observation)
		answer.Outlook, answer.Reason = v.outlook(problems)
		answer.SourceOutage, answer.AtStake = v.sourceOutage(), new(atStake(v.mirror, running, v.observation))
		answer.Caveats = r.caveats(v, answer, problems)
	case slices.ContainsFunc(over, func(topic api.TopicStatus) bool { return !r.copyOf(topic.Topic).Stopped }):
		answer.Outlook, answer.Reason = api.OutlookUnderWay, v.holdUp()
	case len(over) > 0 || v.mirror.Desired().FailedOver():
		answer.Outlook = api.OutlookDone
	}
	return answer
}

// outlook says whether a stop of the running topics would complete. Of several reasons it gives the one that causes the others.
func (v survey) outlook(problems []api.Problem) (api.Outlook, string) {
	// A stop needs no write to an idle partition, but the applications that fail over do.
	if slices.ContainsFunc(problems, func(p api.Problem) bool { return p.Kind == api.ProblemUnderMinISR }) {
		return api.OutlookBlocked, "the destination refuses writes to partitions that have too few in-sync replicas, or no leader"
	}
	if reason := v.refusal(v.running()); reason != "" {
		return api.OutlookBlocked, reason
	}
	if len(v.silent) > 0 {
		return api.OutlookUnknown, "the engine at " + list(v.silent) + " does not answer, and a stop waits until it does or is taken over"
	}
	if i := slices.IndexFunc(v.reports, func(report api.EngineReport) bool { return report.NotReady != "" }); i >= 0 {
		return api.OutlookUnknown, "an engine is not ready: " + v.reports[i].NotReady
	}
	var orphans []string
	for _, topic := range v.running() {
		orphans = appendIf(orphans, topic.Waiting == noEngine, topic.Topic)
	}
	if len(orphans) > 0 {
		return api.OutlookUnknown, "no engine is running " + list(orphans) + " yet"
	}
	if acls := task(v.tasks, api.TaskACLs); acls.LastError != "" && !acls.SourceFailed {
		return api.OutlookUnknown, "ACL sync fails on the destination, and a stop waits until it has granted the Write ACLs"
	}
	return api.OutlookWorks, ""
}

// refusal says which of the engines' writes the destination does not take, or returns "".
func (o observation) refusal(topics []api.TopicStatus) string {
	for _, report := range o.reports {
		if report.Unwritable != "" {
			return "an engine cannot write its state on the destination: " + report.Unwritable
		}
	}
	var refused []string
	for _, topic := range topics {
		refused = appendIf(refused, slices.ContainsFunc(topic.Partitions, func(p api.PartitionStatus) bool {
			return p.Cause == api.CauseDestinationUnavailable
		}), topic.Topic)
	}
	if len(refused) > 0 {
		return "the destination is unavailable, or refuses writes, for " + list(refused)
	}
	return ""
}

// holdUp says what keeps a failover that is under way from completing, or returns "".
func (v survey) holdUp() string {
	var stalled []string
	for _, topic := range v.topics {
		stalled = appendIf(stalled, topic.Stalled != "", topic.Topic)
	}
	if len(stalled) > 0 {
		return "these topics are not writable until the destination lets their stop finish: " + list(stalled)
	}
	return v.refusal(v.topics)
}

// caveats names what keeps the copy from being whole and current. The details are in the problems, partitions and tasks.
func (r *Records) caveats(v survey, answer api.FailoverStatus, problems []api.Problem) []string {
	var caveats, unbegun, thin []string
	for _, summary := range api.SummarizeProblems(v.mirror.Name, problems) {
		if text := summary.Kind.Summary(); summary.Kind.BlocksReadiness() && summary.Kind != api.ProblemUnderMinISR {
			caveats = append(caveats, strings.ToLower(text[:1])+text[1:])
		}
	}
	states := map[api.PartitionState]int{}
	for _, topic := range v.running() {
		for _, p := range topic.Partitions {
			if p.State != api.StateMirroring && !p.Cause.Retried() {
				states[p.State]++
			}
		}
		unbegun = appendIf(unbegun, len(topic.Partitions) == 0, topic.Topic)
		thin = appendIf(thin, len(topic.Partitions) > 0 && r.mostlyUncopied(v.mirror, topic), topic.Topic)
	}
	for _, state := range slices.Sorted(maps.Keys(states)) {
		if n := states[state]; n == 1 {
			caveats = append(caveats, fmt.Sprintf("1 partition is %s", state))
		} else {
			caveats = append(caveats, fmt.Sprintf("%d partitions are %s", n, state))
		}
	}
	caveats = appendIf(caveats, len(unbegun) > 0, "the copy of "+list(unbegun)+" has not begun")
	caveats = appendIf(caveats, len(thin) > 0, "less than half of "+list(thin)+" has been copied")
	for _, t := range v.tasks {
		caveats = appendIf(caveats, t.LastError != "" && answer.TaskWaitsFor(t) == "", fmt.Sprintf("the %s task fails", t.Task))
	}
	if answer.SourceOutage == nil {
		caveats = append(caveats, v.tasksYetToRun()...)
	}
	return caveats
}
