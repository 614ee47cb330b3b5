//go:build full

package prefix

import (
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func TestADrillsEndIsRefusedAtPlanWhereNoTopicCanBeDeleted(t *testing.T) {
	t.Parallel()
	east := kafkatest.Source(t)
	west := newSite(t, kafkatest.Start(t, kafkatest.Options{Properties: map[string]string{"delete.topic.enable": "false"}}), "")
	topic := east.NewTopic(t, 1)
	east.Fill(t, topic, 5)
	spec := drillOf(east, topic)
	drill := west.engine.CreateMirror(t, spec)
	waitCopied(t, east, topic, west, "drill."+topic)

	_, err := west.engine.API(t).DeleteMirror(t.Context(), drill.Name, api.Options{DryRun: true})
	if api.CodeOf(err) != api.CodeUnsupported {
		t.Fatalf("the plan ended with %v", err)
	}
	must.Mention(t, err.Error(), "delete.topic.enable=false", "drill."+topic, "delete_on_destroy")

	spec.DeleteOnDestroy = false
	drill.Put(t, spec)
	drill.Delete(t, api.Options{})
	west.AssertEnds(t, "drill."+topic, 5)
}
