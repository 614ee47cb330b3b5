package resources_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/tftest"
)

const (
	forwardAddress = "kafka_cluster_mirror.east_to_west[0]"
	reverseAddress = "kafka_cluster_mirror.west_to_east[0]"
)

// roundTrip follows the runbook of the disaster-recovery example.
type roundTrip struct {
	*tftest.Workspace
	*application
	east, west *kafkatest.Cluster
	// link is the way from west's engine to east.
	link             *kafkatest.Proxy
	forward, reverse *enginetest.Mirror
}

func TestDisasterRecoveryWithoutAnOffsetGapRebuildsEastAndSavesItsTail(t *testing.T) {
	t.Parallel()
	r := newRoundTrip(t, kafkatest.Start(t, kafkatest.Options{}), kafkatest.Destination(t))
	r.Set("acls", "false")
	r.Set("failover_offset_gap", "")
	tail := r.loseEast(t)
	r.failOverAndBack(t)

	side := readAll(t, r.east, "__kafka_mirror_diverged."+r.topic)
	if got, want := values(side), values(tail); !slices.Equal(got, want) {
		t.Errorf("the side topic holds %d records, want east's unmirrored %d:\n%q\n%q", len(got), len(want), got, want)
	}
	r.reverse.Engine.CLI(t, "verify", "--mirror", r.reverse.Name)
	kafkatest.AssertMirrored(t, r.west, r.east, r.topic)

	stopProducer, stopConsumer := r.produce(t, r.east), r.consume(t, r.east)
	r.phase(t, "normal").Does(t, changes{forwardAddress: "create", reverseAddress: "delete"})
	r.waitFor(t, r.acked, 100)
	stopProducer()
	final := readAll(t, r.east, r.topic)
	r.waitConsumed(t, final)
	stopConsumer()
	if got, want := values(append(final, side...)), slices.Sorted(maps.Keys(r.acked)); !slices.Equal(got, want) {
		t.Errorf("the topic and its side topic hold %d records, want each of the %d acknowledged once", len(got), len(want))
	}
	r.forward.WaitCaughtUp(t, r.east, r.topic)
	r.Plan(t).Empty(t)
}

func newRoundTrip(t *testing.T, east, west *kafkatest.Cluster) *roundTrip {
	t.Helper()
	r := &roundTrip{east: east, west: west}
	r.link = r.east.Proxy(t)
	r.application = newApplication(r.east.NewTopic(t, loadPartitions))
	westEngine := enginetest.Start(t, r.west, enginetest.Options{})
	eastEngine := enginetest.Start(t, r.east, enginetest.Options{StateTopic: westEngine.Options.StateTopic})
	westEngine.DeleteAtCleanup(r.topic)
	eastEngine.DeleteAtCleanup(api.SideTopic(r.topic))
	r.forward = &enginetest.Mirror{Name: "east-to-west", Engine: westEngine}
	r.reverse = &enginetest.Mirror{Name: "west-to-east", Engine: eastEngine}

	r.Workspace = tftest.New(t, westEngine.Endpoint())
	r.Load(t, "../examples/disaster-recovery")
	r.Set("east", fmt.Sprintf("{ brokers = %s, engine = %q }", list(r.link.Servers()...), eastEngine.Endpoint()))
	r.Set("west", fmt.Sprintf("{ brokers = %s, engine = %q }", list(r.west.Servers()...), westEngine.Endpoint()))
	r.Set("topics", list(r.topic))
	r.Set("promote_quiet_period", "1s")
	return r
}

func (r *roundTrip) phase(t *testing.T, phase string) tftest.Result {
	t.Helper()
	r.Set("phase", phase)
	return r.Apply(t)
}

// loseEast mirrors under load, lets east and its consumers run ahead of west, and kills it.
// It returns what east has and west has not.
func (r *roundTrip) loseEast(t *testing.T) (tail []*kgo.Record) {
	t.Helper()
	for partition := range int32(loadPartitions) {
		r.east.Commit(t, r.group, r.topic, partition, 0)
	}
	stopProducer, stopConsumer := r.produce(t, r.east), r.consume(t, r.east)
	r.phase(t, "normal").Warns(t, "Topics to be mirrored", r.topic)
	kafkatest.Eventually(t, "the group's progress reaches west", func() error {
		if offset := min(r.west.Committed(t, r.group, r.topic, 0), r.west.Committed(t, r.group, r.topic, 1)); offset <= 0 {
			return fmt.Errorf("it is at %d", offset)
		}
		return nil
	})
	r.link.Down()
	r.waitFor(t, r.acked, 200)
	stopProducer()
	written := readAll(t, r.east, r.topic)
	r.waitConsumed(t, written)
	stopConsumer()
	r.reverse.Engine.Kill()
	r.east.Kill()

	r.phase(t, "failed_over").Does(t, changes{forwardAddress: "update"}).Warns(t, "STOPPING → STOPPED", "not yet mirrored", "Group offsets")
	mirrored := r.west.EndOffsets(t, r.topic)
	tail = slices.DeleteFunc(written, func(record *kgo.Record) bool { return record.Offset < mirrored[record.Partition] })
	if len(tail) == 0 {
		t.Fatal("east has no unmirrored tail")
	}
	return tail
}

// failOverAndBack runs the application on west while east returns and is rebuilt, then promotes east.
func (r *roundTrip) failOverAndBack(t *testing.T) {
	t.Helper()
	stopProducer, stopConsumer := r.produce(t, r.west), r.consume(t, r.west)
	r.east.Restart(t)
	r.link.Up()
	r.reverse.Engine.Restart(t)
	r.waitFor(t, r.consumed, 200)

	r.Set("phase", "normal")
	r.TryPlan(t).Refuses(t, forwardAddress, "writes")
	r.Set("rebuild", "true")
	r.phase(t, "failing_back").Does(t, changes{reverseAddress: "create"}).Warns(t, "__kafka_mirror_diverged", r.topic)
	r.Set("rebuild", "false")
	r.reverse.WaitState(t, r.topic, api.StateMirroring)

	// The group ends up behind, and has to resume there on east.
	stopConsumer()
	r.waitFor(t, r.acked, 100)
	stopProducer()
	r.phase(t, "failed_back").Does(t, changes{forwardAddress: "delete", reverseAddress: "update"})
	assertState(t, r.reverse, r.topic, api.StateStopped)
}

func values(records []*kgo.Record) []string {
	texts := make([]string, len(records))
	for i, record := range records {
		texts[i] = string(record.Value)
	}
	slices.Sort(texts)
	return texts
}
