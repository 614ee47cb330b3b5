package resources_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

func TestStatusShowsOffsetsLagAndTasks(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	behind, other := f.newTopic(t), f.newTopic(t)
	m := f.engine.CreateMirror(t, enginetest.Spec(f.source), behind, other)
	m.WaitCaughtUp(t, f.source, behind, other)
	// An open transaction holds the copy back, and so makes a lag that stays.
	f.source.Transactor(t).Produce(t, kafkatest.Records(behind, 0, 4))
	m.WaitPartition(t, behind, 0, "lags", func(p api.PartitionStatus) bool { return p.Lag == 4 })

	status := func(mirror string) string {
		return f.config(fmt.Sprintf("data \"kafka_mirror_status\" \"s\" {\n  mirror = %q\n  topics = %s\n}", mirror, list(behind)))
	}
	expect := func(at tfjsonpath.Path, want knownvalue.Check) statecheck.StateCheck {
		return statecheck.ExpectKnownValue("data.kafka_mirror_status.s", at, want)
	}
	runSteps(t,
		resource.TestStep{Config: status("missing"), ExpectError: words("No such mirror")},
		resource.TestStep{Config: status(m.Name), ConfigStateChecks: []statecheck.StateCheck{
			expect(tfjsonpath.New("state"), knownvalue.StringExact("mirroring")),
			expect(tfjsonpath.New("problems"), knownvalue.ListSizeExact(0)),
			expect(tfjsonpath.New("total_lag"), knownvalue.Int64Exact(4)),
			expect(tfjsonpath.New("failover").AtMapKey("outlook"), knownvalue.StringExact("works")),
			expect(tfjsonpath.New("failover").AtMapKey("at_stake").AtMapKey("records"), knownvalue.Int64Exact(4)),
			expect(tfjsonpath.New("max_lag"), knownvalue.Int64Exact(4)),
			expect(tfjsonpath.New("write_protected"), knownvalue.Bool(false)),
			expect(tfjsonpath.New("write_protected_reason"), knownvalue.NotNull()),
			expect(tfjsonpath.New("topic_status").AtMapKey(behind).AtMapKey("lag"), knownvalue.Int64Exact(4)),
			expect(tfjsonpath.New("tasks").AtMapKey("topics").AtMapKey("last_success"), knownvalue.NotNull()),
			expect(tfjsonpath.New("partitions"), knownvalue.ListExact([]knownvalue.Check{knownvalue.ObjectPartial(map[string]knownvalue.Check{
				"topic":              knownvalue.StringExact(behind),
				"state":              knownvalue.StringExact("MIRRORING"),
				"source_offset":      knownvalue.Int64Exact(14),
				"destination_offset": knownvalue.Int64Exact(10),
				"error_message":      knownvalue.Null(),
			})})),
		}},
	)
}

func TestACheckBlockWarnsOfLagOfStateAndOfTheRecoveryPoint(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	proxy := f.proxySource(t)
	topic := f.newTopic(t)
	check, err := os.ReadFile("../examples/data-sources/kafka_mirror_status/data-source.tf")
	if err != nil {
		t.Fatal(err)
	}
	f.Write(t, f.namedMirror("dr", f.m.Name, include(topic)), string(check))
	f.Apply(t)
	f.m.WaitCaughtUp(t, f.source, topic)
	f.Plan(t).Empty(t).Quiet(t)

	f.source.Transactor(t).Produce(t, kafkatest.Records(topic, 0, 10000))
	f.m.WaitPartition(t, topic, 0, "lags", func(p api.PartitionStatus) bool { return p.Lag == 10000 })
	f.Plan(t).Empty(t).Warns(t, "The standby is behind")

	proxy.Down()
	f.m.WaitFailed(t, topic, 0, api.CauseSourceUnavailable)
	f.Plan(t).Empty(t).Warns(t, "Partitions are FAILED")

	// The same check with a bound that the outage has passed by now.
	f.Write(t, f.namedMirror("dr", f.m.Name, include(topic)), strings.Replace(string(check), "<= 60", "<= 1", 1))
	f.Plan(t).Empty(t).Warns(t, "A failover could lose more", "A failover works now", "Records not yet mirrored: 10000")
}
