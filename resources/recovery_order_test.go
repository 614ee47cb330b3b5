package resources_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/tftest"
)

func TestNoPhaseOfARecoveryLosesAnythingWhenItIsAppliedOutOfOrder(t *testing.T) {
	t.Parallel()
	r := newRoundTrip(t, kafkatest.Source(t), kafkatest.Destination(t))
	r.Set("acls", "false")
	r.Set("failover_offset_gap", "1s")
	write := func(cluster *kafkatest.Cluster) {
		stop := r.produce(t, cluster)
		r.waitFor(t, r.acked, 40)
		stop()
	}
	// tryPhase applies without a look at the plan. Whatever comes of it, the primary keeps every record.
	tryPhase := func(primary *kafkatest.Cluster, phase string) tftest.Result {
		t.Helper()
		r.Set("phase", phase)
		result := r.Run(t, "apply", "-json", "-auto-approve")
		write(primary)
		if got, want := values(readAll(t, primary, r.topic)), slices.Sorted(maps.Keys(r.acked)); !slices.Equal(got, want) {
			t.Fatalf("after %s, the primary holds %d records, want the %d acknowledged", phase, len(got), len(want))
		}
		return result
	}

	write(r.east)
	r.phase(t, "normal")
	tryPhase(r.east, "failing_back").Refuses(t, "loop")
	tryPhase(r.east, "failed_back").Refuses(t, "deletion protection")
	r.Set("drill", "failed_over")
	tryPhase(r.east, "normal").Succeeded(t)
	r.Set("drill", "off")
	tryPhase(r.east, "normal").Succeeded(t)
	r.forward.WaitCaughtUp(t, r.east, r.topic)

	r.phase(t, "failed_over")
	write(r.west)
	tryPhase(r.west, "normal").Refuses(t, "writes since the failover")
	tryPhase(r.west, "failed_back").Refuses(t, "has copied nothing yet")

	r.phase(t, "failing_back")
	tryPhase(r.west, "normal").Refuses(t, "deletion protection")
	tryPhase(r.west, "failed_over").Refuses(t, "deletion protection")
	stop := r.produce(t, r.west)
	r.Set("phase", "failed_back")
	r.Run(t, "apply", "-json", "-auto-approve").Refuses(t, r.topic)
	stop()
	r.reverse.WaitCaughtUp(t, r.west, r.topic)

	r.phase(t, "failed_back")
	write(r.east)
	tryPhase(r.east, "failing_back").Refuses(t, "writes since the failover")
	// These two steps would make the stale standby the primary.
	tryPhase(r.east, "failed_over").Succeeded(t)
	tryPhase(r.east, "failing_back").Refuses(t, "already holds other records")

	tryPhase(r.east, "normal").Succeeded(t)
	r.forward.WaitCaughtUp(t, r.east, r.topic)
	if r.east.HasTopic(t, api.SideTopic(r.topic)) || r.west.HasTopic(t, api.SideTopic(r.topic)) {
		t.Error("a topic was rebuilt")
	}
}
