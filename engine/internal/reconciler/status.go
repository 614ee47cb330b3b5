package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/isr"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// stallAfter is the least time that a failover is given before a shortage of replicas is blamed for it.
const stallAfter = 2 * time.Second

// stopProgress is a failover under way, or the zero value.
type stopProgress struct {
	began time.Time
	// err is why its last step failed.
	err error
}

// status is what a runner tells of its topic. Its methods are safe to call at any time.
type status struct {
	configs    *configs
	records    *records
	goals      *goals
	partitions *partitions
	mirror     Mirror
	factors    replicationFactors

	mu       sync.Mutex
	observed api.TopicStatus
	stop     stopProgress
}

func (s *status) report() api.TopicStatus {
	s.mu.Lock()
	status, stop, partitions := s.observed, s.stop, s.partitions.all()
	s.mu.Unlock()
	claim, _ := state.Topics.Get(s.records.view, s.records.home, "")
	mirror := s.records.mirror()
	status.Topic, status.State = s.records.claim.Name, claim.Desired(mirror)
	behind := status.ObservedGeneration < claim.Generation || status.ObservedMirrorGeneration < mirror.Generation
	status.Partitions = make([]api.PartitionStatus, len(partitions))
	for i, p := range partitions {
		row := p.Status()
		row.Mirror = s.records.claim.Mirror
		status.Partitions[i] = row
		if behind && row.RetryAttempt > 0 {
			status.Waiting = fmt.Sprintf("partition %d: %s", row.Partition, row.ErrorMessage)
		}
	}
	if behind {
		s.explainWait(&status, stop, claim.Generation, mirror.Generation)
	}
	copied := s.records.copy()
	status.Consistency = copied.Achieved()
	showOldSource(status.Partitions, copied.OldSource)
	if copied.MissedTombstones && !copied.TombstonesUnchecked {
		status.Warnings = append(status.Warnings, missedTombstones(s.records.claim.Name))
	}
	if copied.Rebuild != nil {
		status.Warnings = append(status.Warnings, "the topic is being rebuilt; the destination's own records are saved in "+api.SideTopic(s.records.claim.Name))
	}
	if status.State.FailedOver() && copied.Stopped && !copied.Established {
		status.Warnings = append(status.Warnings, "the topic was stopped before its copy began")
	} else if status.State.FailedOver() && copied.Stopped && copied.MirrorID != claim.MirrorID {
		status.Warnings = append(status.Warnings, "the topic was stopped before this mirror's copy began, so its offsets are those of an earlier mirror's stop")
	}
	return status
}

// explainWait says which part of the destination a change is waiting for. A failover that waits for replicas is
// reported as stalled while the ISR is too small, and resumes automatically.
func (s *status) explainWait(status *api.TopicStatus, stop stopProgress, generation, mirrorGeneration int64) {
	if !stop.began.IsZero() && time.Since(stop.began) > stallAfter {
		if reason := s.lackingReplicas(stop.err, status.Partitions); reason != "" {
			isr.Stall(status, generation, mirrorGeneration, reason)
			return
		}
	}
	if silence := s.mirror.Cluster.Silence(); silence != nil {
		status.Waiting = fmt.Sprintf("%s; the destination gives %v", cmp.Or(status.Waiting, fmt.Sprintf("the topic is not %s yet", status.State)), silence)
	}
}

func (s *status) lackingReplicas(failed error, partitions []api.PartitionStatus) string {
	// A partition that needs no further write stops whatever its ISR.
	own := slices.DeleteFunc(slices.Clone(s.mirror.ISR.Topic(s.records.claim.Name)), func(short isr.Shortage) bool {
		return int(short.Partition) >= len(partitions) || partitions[short.Partition].RetryAttempt <= 0
	})
	if len(own) > 0 {
		return own.String()
	}
	if other, ok := errors.AsType[isr.Shortage](failed); ok && s.mirror.ISR.Partition(other.Topic, other.Partition) != nil {
		return failed.Error()
	}
	return ""
}

// begin notes that the runner works towards a goal, until the returned function is called.
func (s *status) begin(g goal) (end func()) {
	if g.absent {
		s.waitFor("the records of the topic or its mirror are missing from the state topic, or outdated")
	} else if g.desired.FailedOver() {
		s.edit(func() { s.stop.began = time.Now() })
	}
	return func() { s.edit(func() { s.stop = stopProgress{} }) }
}

// failed shows a step's error. An error that needs an operator also ends the wait of an apply.
func (s *status) failed(g goal, err error, lasted time.Duration) {
	refusal, refused := errors.AsType[*kerr.Error](err)
	switch {
	case errors.Is(err, errUpstreamBusy):
		s.observe(s.goals.current(), g, "")
	case lasted > metadataGrace && (errors.Is(err, errNoSourceTopic) || (refused && !refusal.Retriable)):
		s.observe(s.goals.current(), g, err.Error())
	}
	s.edit(func() { s.observed.Waiting, s.stop.err = err.Error(), err })
}

// idle observes each new generation, since there is nothing to do for it, until ctx ends.
func (s *status) idle(ctx context.Context, g goal, stalled string) error {
	for {
		s.observe(s.goals.current(), g, stalled)
		select {
		case <-s.goals.renumbered:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// observe reports the generations of w as reconciled, if they still ask for the goal.
func (s *status) observe(w wanted, g goal, stalled string) {
	if w.goal != g {
		return
	}
	if refusal := s.records.copy().Refusal; refusal != nil && refusal.Generation == w.claim.Generation && refusal.MirrorGeneration == w.mirror.Generation {
		stalled = refusal.Reason
	}
	s.edit(func() {
		s.observed = api.TopicStatus{ObservedGeneration: w.claim.Generation, ObservedMirrorGeneration: w.mirror.Generation, Stalled: stalled}
	})
}

func (s *status) waitFor(what string) { s.edit(func() { s.observed.Waiting = what }) }

func (s *status) edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}
