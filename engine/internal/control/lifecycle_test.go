package control

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func TestEveryPairOfDesiredStatesIsPlannedAsItIsApplied(t *testing.T) {
	t.Parallel()
	for _, from := range api.DesiredStates() {
		for _, to := range api.DesiredStates() {
			t.Run(fmt.Sprint(from, " to ", to), func(t *testing.T) {
				t.Parallel()
				b := running(t, "orders")
				before := b.ok(b.put(from, api.Options{})).Mirror.Generation

				plan, planErr := b.put(to, api.Options{Restart: true, DryRun: true})
				equal(t, "the generation after a plan", b.stored().Generation, before)
				applied, err := b.put(to, api.Options{Restart: true})
				if from == api.Stopped && to == api.Promoted {
					refused(t, planErr, api.CodeIllegalTransition, "state", `["mirroring" "paused" "stopped"]`)
					refused(t, err, api.CodeIllegalTransition, "state")
					equal(t, "the state", b.desired("orders"), from)
					return
				}
				must.Succeed(t, planErr)
				must.Succeed(t, err)
				equal(t, "the state", b.desired("orders"), to)
				ages := regexp.MustCompile(`[\d.]+m?s ago`)
				equal(t, "the applied plan", ages.ReplaceAllString(fmt.Sprint(applied.Plan), ""), ages.ReplaceAllString(fmt.Sprint(plan.Plan), ""))
				equal(t, "a new generation", b.stored().Generation > before, from != to)
				irreversible := slices.ContainsFunc(plan.Plan.Warnings, func(w api.Warning) bool { return w.Irreversible })
				equal(t, "an irreversible warning", irreversible, !from.FailedOver() && to.FailedOver())
			})
		}
	}
}

func TestSomethingNewCannotBePromoted(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	_, err := b.put(api.Promoted, api.Options{})
	refused(t, err, api.CodeIllegalTransition, "state", "has copied nothing yet")
	b.ok(b.put(api.Mirroring, api.Options{}))
	_, err = b.putTopic("orders", api.TopicSpec{State: api.Promoted}, api.Options{})
	refused(t, err, api.CodeIllegalTransition, "state")
	b.ok(b.run(api.CommandPromote))
	_, err = b.putTopic("orders", api.TopicSpec{}, api.Options{})
	refused(t, err, api.CodeIllegalTransition, "state")
}

func TestOnlyARestartClearsALatch(t *testing.T) {
	t.Parallel()
	b := running(t, "orders", "payments")
	b.ok(b.run(api.CommandStop, "orders"))
	b.ok(b.run(api.CommandStop))
	equal(t, "the spec's state after the command", b.stored().Spec.State, api.Mirroring)

	warns(t, b.ok(b.put(api.Paused, api.Options{})), "stays in force")
	warns(t, b.ok(b.putTopic("orders", api.TopicSpec{}, api.Options{})), "stays in force")
	for _, command := range []api.Command{api.CommandResume, api.CommandPause, api.CommandPromote} {
		if _, err := b.run(command); api.CodeOf(err) != api.CodeIllegalTransition {
			t.Errorf("%s of a stopped mirror: %v", command, err)
		}
	}
	_, err := b.run(api.CommandStart, "payments")
	refused(t, err, api.CodeIllegalTransition, "", "as a whole")
	equal(t, "payments", b.desired("payments"), api.Stopped)

	warns(t, b.ok(b.put(api.Mirroring, api.Options{Restart: true})), "Some topics have failed over")
	equal(t, "payments", b.desired("payments"), api.Mirroring)
	b.ok(b.run(api.CommandResume))
	equal(t, "orders, under its own latch", b.desired("orders"), api.Stopped)
	b.ok(b.run(api.CommandStart))
	equal(t, "orders", b.desired("orders"), api.Mirroring)
}

func TestASpecThatStillSaysPromotedIsAcceptedAfterAStop(t *testing.T) {
	t.Parallel()
	b := running(t, "orders")
	b.ok(b.put(api.Promoted, api.Options{}))
	b.ok(b.run(api.CommandStop))
	b.ok(b.put(api.Promoted, api.Options{}))
	equal(t, "the state", b.desired("orders"), api.Stopped)
}

func TestNoStopOrDeletionAsksTheSource(t *testing.T) {
	t.Parallel()
	b := running(t, "orders", "payments")
	other, askedOther := newCluster(t, "north")
	before := b.asked.Load()

	b.ok(b.run(api.CommandStop, "orders"))
	b.ok(b.DeleteTopic(t.Context(), "dr", "orders", api.Options{}))
	b.spec.Source.BootstrapServers, b.spec.Topics.Include, b.spec.ACLs.Enabled = other.ListenAddrs(), []string{".*"}, true
	warns(t, b.ok(b.put(api.Stopped, api.Options{})), "stored without a connection test")
	b.ok(b.DeleteMirror(t.Context(), "dr", api.Options{}))
	equal(t, "the number of requests", b.asked.Load()+askedOther.Load(), before)
}

func TestAFailoversPlanNamesWhatIsAtStake(t *testing.T) {
	t.Parallel()
	b := running(t, "orders", "payments")
	b.discovered("app-store-changelog")
	seen := time.Now().Add(-time.Hour)
	b.runners.tasks = []api.TaskStatus{{Task: api.TaskGroups, LastSuccess: seen.Add(-time.Hour)}}
	b.runners.report(api.TopicStatus{Topic: "orders", Partitions: []api.PartitionStatus{
		{Topic: "orders", State: api.StateMirroring, DestinationOffset: 5, Lag: 40, SourceSeenAt: seen},
		{Topic: "orders", Partition: 1, State: api.StateFailed, Lag: 2, SourceSeenAt: time.Now(), OpenTransactionOffset: new(int64)},
	}})

	result := b.ok(b.put(api.Stopped, api.Options{DryRun: true}))
	warns(t, result, "FAILED → STOPPING → STOPPED", "MIRRORING → STOPPING → STOPPED", "not yet mirrored: 42 when the source was last seen, 1h",
		"unknown for app-store-changelog", "last synced 2h", "open transaction holds back orders-1",
		"a rebuild of app-store-changelog, orders is not complete", "Kafka Streams")
	equal(t, "the stake of an unseen topic", result.Plan.Topics[0].RecordsAtStake, api.UnknownOffset)
	equal(t, "the stake of orders", result.Plan.Topics[1].RecordsAtStake, 42)
}

func TestRepairsCoverOnlyTheTopicsThatNeedThemNow(t *testing.T) {
	t.Parallel()
	b := running(t, "orders", "payments")
	b.spec.RebuildVersion = 1
	warns(t, b.ok(b.put(api.Mirroring, api.Options{})), "Nothing to rebuild")
	b.established("orders", state.Partition{Failure: &state.Failure{Cause: api.CauseDiverged}})
	b.established("payments", state.Partition{Failure: &state.Failure{Cause: api.CauseRecordsExpired}})
	b.ok(b.put(api.Mirroring, api.Options{}))
	equal(t, "the rebuild of an unchanged version", b.stored().Requests.Rebuild.Generation, 0)

	result := b.ok(b.Run(t.Context(), "dr", api.CommandRecover, api.CommandRequest{Rebuild: true}, api.Options{}))
	warns(t, result, "Topics will be rebuilt", "Lost records are accepted")
	m := b.stored()
	equal(t, "the rebuild", fmt.Sprint(m.Requests.Rebuild), fmt.Sprint(state.Request{Generation: m.Generation, Topics: []string{"orders"}}))
	equal(t, "the retry", fmt.Sprint(m.Requests.Recover), fmt.Sprint(state.Request{Generation: m.Generation, Topics: []string{"payments"}}))

	warns(t, b.ok(b.run(api.CommandRecover, "orders")), "they will fail again")
	claim, _ := b.claim("orders")
	equal(t, "the topic's own retry", claim.Requests.Recover.Generation, claim.Generation)
}

func TestAPromotionIsRefusedUnlessEveryStepHolds(t *testing.T) {
	t.Parallel()
	for want, upset := range map[string]func(*bench){
		`groups are not synced: "billing" (is active)`: func(b *bench) {
			b.runners.onSync = func() []api.Skip { return []api.Skip{{Name: "billing", Reason: "is active"}} }
		},
		"ACLs are not synced: no right": func(b *bench) {
			b.runners.tasks = append(b.runners.tasks, api.TaskStatus{Task: api.TaskACLs, LastError: "no right"})
		},
		"something else wrote there": func(b *bench) { b.dst.Fill(b.t, "orders", 1) },
		"still written on the source: orders-0": func(b *bench) {
			producer := b.src.Client(b.t)
			b.runners.onSync = func() []api.Skip {
				producer.ProduceSync(b.t.Context(), kafkatest.Records("orders", 0, 1)...)
				return nil
			}
		},
		"new to the mirror, and not known to be copied: payments": func(b *bench) {
			b.spec.Topics.Include = []string{".*"}
			b.ok(b.put(api.Paused, api.Options{}))
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			b := running(t, "orders")
			b.ok(b.run(api.CommandPause))
			upset(b)
			_, err := b.run(api.CommandPromote)
			refused(t, err, api.CodePromoteFailed, "state", want)
			equal(t, "the state", b.desired("orders"), api.Paused)
			equal(t, "the permission to catch up has gone", b.stored().Requests.CatchUpUntil.IsZero(), true)
		})
	}
}
