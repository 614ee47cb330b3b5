package resources_test

import (
	"fmt"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/tftest"
)

func TestADrillIsDeclaredByTheSourcesNamesImportedAndDestroyed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	topic := f.newTopic(t)
	drill := []string{`topic_prefix = "drill."`, `group_prefix = "drill."`, `delete_on_destroy = true`}
	f.Write(t, f.mirror(drill...), f.topic(topic))
	f.Apply(t)
	assertState(t, f.m, "drill."+topic, api.StateMirroring)
	if got := f.m.Status(t).Topics[0].SourceTopic; got != topic {
		t.Errorf("the status gives the source's name as %q", got)
	}

	fresh := tftest.New(t, f.engine.Endpoint())
	imports := fmt.Sprintf("import {\n  to = %s\n  id = \"dr\"\n}\nimport {\n  to = %s\n  id = \"dr/%s\"\n}\n", mirrorAddress, topicAddress, topic)
	fresh.Write(t, imports, f.mirror(drill...), f.topic(topic))
	fresh.Plan(t).Does(t, changes{mirrorAddress: "import", topicAddress: "import"})

	for _, address := range []string{mirrorAddress, topicAddress} {
		f.TryPlan(t, "-replace="+address).Refuses(t, "would delete", "drill."+topic)
	}
	f.Write(t, f.mirror(`topic_prefix = "other."`), f.topic(topic))
	f.TryPlan(t).Refuses(t, "cannot change")
	f.Write(t)
	f.Apply(t).Warns(t, "Topics will be deleted", "drill."+topic)
	if f.destination.HasTopic(t, "drill."+topic) {
		t.Error("the destroy has left the drill's topic")
	}
}
