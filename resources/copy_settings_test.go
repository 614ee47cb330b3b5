package resources_test

import (
	"fmt"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/tftest"
)

func TestReplicationFactorsAndOverridesPlanApplyAndImport(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	topic := f.newTopic(t)
	f.Write(t, f.mirror(`config_overrides = { "cleanup.policy" = "compact" }`))
	f.TryPlan(t).Refuses(t, "cleanup.policy cannot be overridden")
	f.Write(t, f.mirror(), f.topic(topic, "replication_factor = 2"))
	f.TryPlan(t).Refuses(t, "replication factor of 2")

	// Terraform takes a number for a string.
	blocks := []string{
		f.mirror("replication_factor = 1", "sync_client_quotas = true", `config_overrides = { "retention.ms" = 86400000 }`),
		f.topic(topic, "replication_factor = 1", `config_overrides = { "segment.ms" = "900000" }`),
	}
	f.Write(t, blocks...)
	f.Apply(t).Warns(t, "Copies will keep less than their source", topic)
	if got := f.destination.TopicConfigs(t, topic); got["retention.ms"] != "86400000" || got["segment.ms"] != "900000" {
		t.Errorf("the copy has the configs %v", got)
	}

	fresh := tftest.New(t, f.engine.Endpoint())
	fresh.Write(t, append(blocks, fmt.Sprintf("import {\n  to = %s\n  id = \"dr\"\n}\nimport {\n  to = %s\n  id = \"dr/%s\"\n}\n", mirrorAddress, topicAddress, topic))...)
	fresh.Plan(t).Does(t, changes{mirrorAddress: "import", topicAddress: "import"}).Quiet(t)

	f.Write(t, f.mirror("config_overrides = {}"), f.topic(topic, "config_overrides = {}"))
	f.Apply(t).Does(t, changes{mirrorAddress: "update", topicAddress: "update"})
	f.Plan(t).Empty(t)
	if got := f.destination.TopicConfigs(t, topic)["retention.ms"]; got != "604800000" {
		t.Errorf("without its override, the copy has retention.ms=%s", got)
	}
}
