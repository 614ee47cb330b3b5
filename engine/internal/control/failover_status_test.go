package control

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// sighted is a topic of one partition that was lag records and two seconds behind when the source was last seen.
func sighted(topic string, lag int64, at time.Time) api.TopicStatus {
	status := observed(topic, anyGeneration)
	p := &status.Partitions[0]
	p.DestinationOffset, p.Lag, p.SourceSeenAt, p.RecoveryPointAt = 1000, lag, at, at.Add(-2*time.Second)
	return status
}

func failing(status api.TopicStatus, cause api.Cause) api.TopicStatus {
	p := &status.Partitions[0]
	p.State, p.Cause, p.ErrorMessage = api.StateFailed, cause, "connection refused"
	return status
}

func TestADeadSourceIsOneCauseAndLeavesAFailoverPossible(t *testing.T) {
	t.Parallel()
	b, seen := running(t, "orders", "payments"), time.Now().Add(-time.Minute)
	b.runners.report(failing(sighted("orders", 700, seen), api.CauseSourceUnavailable))
	b.runners.report(failing(sighted("payments", 5, seen), api.CauseSourceUnavailable))
	b.runners.tasks[1] = api.TaskStatus{Task: api.TaskGroups, LastSuccess: seen.Add(-time.Minute), LastError: "source: connection refused", SourceFailed: true}

	status := b.status()
	answer := status.Failover
	equal(t, "the headline", answer.Headline(), "The source is unavailable. A failover works now")
	equal(t, "ready", status.FailoverReady, false)
	equal(t, "the reason", status.FailoverReadyReason, "the source is unavailable (connection refused)")
	equal(t, "the number of caveats", len(answer.Caveats), 0)
	must.Mention(t, strings.Join(answer.AtStake.AtStakeWords(), " "), "705 when the source was last seen, 1m", "2s behind", "last synced 2m")
	equal(t, "the recovery point", answer.AtStake.RecoveryPointAt, seen.Add(-2*time.Second))
	equal(t, "the last success of a task that did not ask the source", status.Tasks[0].LastSuccess, seen)

	b.runners.report(sighted("payments", 5, time.Now()))
	equal(t, "the headline", b.status().Failover.Headline(), "Part of the source is unavailable. A failover works now")
}

func TestADeadSourceShowsWhileEveryPartitionWaitsForAnOperator(t *testing.T) {
	t.Parallel()
	b := running(t, "orders")
	b.runners.report(failing(sighted("orders", 0, time.Now().Add(-time.Minute)), api.CauseDiverged))
	equal(t, "an outage while the source answers", b.status().Failover.SourceOutage != nil, false)
	b.runners.tasks = []api.TaskStatus{
		{Task: api.TaskGroups, LastError: "source: connection refused", SourceFailed: true},
		{Task: api.TaskConfigs, LastError: "source: connection refused", SourceFailed: true},
	}
	must.Mention(t, b.status().Failover.Headline(), "The source is unavailable")
}

func TestASourceThatHangsOrDiesBehindAPauseIsAnOutageToo(t *testing.T) {
	t.Parallel()
	waiting, paused := sighted("orders", 0, time.Now().Add(-5*time.Second)), sighted("orders", 0, time.Now().Add(-time.Minute))
	paused.Partitions[0].State = api.StatePaused
	for name, c := range map[string]struct {
		topic   api.TopicStatus
		silence string
		outage  bool
	}{
		"a partition that waits for its turn": {waiting, "", false},
		"a silent broker":                     {waiting, "no answer from broker 1", true},
		"a pause":                             {paused, "", true},
	} {
		seen := observation{topics: []api.TopicStatus{c.topic}, reports: []api.EngineReport{{SourceSilence: c.silence}}}
		equal(t, "an outage with "+name, seen.sourceOutage() != nil, c.outage)
	}
}

func TestAFailoverIsNotSaidToWorkAgainstTheEvidenceOrWithoutAny(t *testing.T) {
	t.Parallel()
	for words, c := range map[string]struct {
		want  api.Outlook
		cause func(*bench)
	}{
		"too few in-sync replicas": {api.OutlookBlocked, func(b *bench) { b.runners.found = []api.Problem{{Kind: api.ProblemUnderMinISR, Topic: "orders"}} }},
		"a commit waits":           {api.OutlookBlocked, func(b *bench) { b.unwritable = errors.New("a commit waits") }},
		"refuses writes, for orders": {api.OutlookBlocked, func(b *bench) {
			b.runners.report(failing(observed("orders", 1), api.CauseDestinationUnavailable))
		}},
		"shutting down":               {api.OutlookUnknown, func(b *bench) { b.unready = errors.New("shutting down") }},
		"no engine is running orders": {api.OutlookUnknown, func(b *bench) { b.runners.topics = nil }},
		"ACL sync fails":              {api.OutlookUnknown, func(b *bench) { b.runners.tasks = []api.TaskStatus{{Task: api.TaskACLs, LastError: "denied"}} }},
		"other.invalid does not answer": {api.OutlookUnknown, func(b *bench) {
			b.config.Peer = func(string) Engine { return &otherEngine{} }
			b.store.GiveAway("http://other.invalid")
		}},
	} {
		b := running(t, "orders")
		equal(t, "the outlook before "+words, b.status().Failover.Outlook, api.OutlookWorks)
		c.cause(b)
		answer := b.status().Failover
		equal(t, "the outlook with "+words, answer.Outlook, c.want)
		must.Mention(t, answer.Reason, words)
	}
}

func TestOneUnseenPartitionMakesTheRecoveryPointUnknown(t *testing.T) {
	t.Parallel()
	b := running(t, "orders", "payments")
	b.runners.report(sighted("orders", 7, time.Now()))
	b.runners.report(sighted("payments", api.UnknownOffset, time.Time{}))
	loss := b.status().Failover.AtStake
	if loss.RecoveryPointAgeSeconds != nil || loss.BehindSeconds != nil {
		t.Errorf("got %+v", loss)
	}
	must.Mention(t, strings.Join(loss.AtStakeWords(), " "), "mirrored: 7 when", "unknown for payments", "recovery point is unknown")
}

func TestWhatAFailoverLeftBehindIsReadFromTheStateAlone(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		latch api.DesiredState
		stop  state.Stop
	}{
		"left at least 700 records behind": {api.Stopped, state.Stop{LastMirrored: 100, SourceOffset: 800}},
		"left nothing behind":              {api.Promoted, state.Stop{LastMirrored: 100, SourceOffset: 100}},
		"left behind is unknown":           {api.Stopped, state.Stop{LastMirrored: 100, SourceOffset: 100}},
		"unknown for orders":               {api.Promoted, state.Stop{LastMirrored: 100, SourceOffset: api.UnknownOffset}},
		"cannot be compared":               {api.Stopped, state.Stop{LastMirrored: 100, SourceOffset: 100, Incomparable: true}},
	} {
		b := running(t, "orders")
		b.established("orders", state.Partition{State: api.StateStopped, Stop: &c.stop})
		b.runners.topics = nil
		m, copied := b.stored(), b.copyOf("orders")
		m.Latch, copied.Stopped = c.latch, true
		b.store.Put(func(tx *state.Tx) { state.Mirrors.Put(tx, state.MirrorHome("dr"), "", m) })
		equal(t, "the outlook before the stop is complete", b.status().Failover.Outlook, api.OutlookUnderWay)
		b.store.Put(func(tx *state.Tx) { state.Copies.Put(tx, state.TopicHome("orders"), "", copied) })
		answer := b.status().Failover
		must.Mention(t, answer.Headline()+" "+strings.Join(answer.LeftBehind.LeftBehindWords(), " "), want)
	}
}
