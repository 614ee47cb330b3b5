package logs

import (
	"fmt"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// chooseReplicationFactors takes a destination of two brokers whose default is two replicas.
func chooseReplicationFactors(t *testing.T, source, destination *kafkatest.Cluster) {
	t.Helper()
	replicas := func(topic string) int {
		found, err := lookup.Topics(t.Context(), destination.Client(t), []string{topic})
		must.Succeed(t, err)
		return found[topic].Replicas
	}
	plain, own := source.NewTopic(t, 1), source.NewTopic(t, 1)
	source.Fill(t, plain, 10)
	spec := enginetest.Spec(source)
	spec.ReplicationFactor = 1
	m := enginetest.Start(t, destination, enginetest.Options{}).CreateMirror(t, spec, plain)
	m.PutTopic(t, own, api.TopicSpec{ReplicationFactor: 2})
	m.WaitCaughtUp(t, source, plain, own)
	requireEqual(t, "the replicas by the mirror's factor and by the topic's", []int{1, 2}, []int{replicas(plain), replicas(own)})

	spec.ReplicationFactor = 3
	_, err := m.Engine.API(t).PutMirror(t.Context(), m.Name, spec, api.Options{DryRun: true})
	must.Mention(t, fmt.Sprint(err), "replication factor of 3", "has 2 up")

	spec.ReplicationFactor = 2
	requireWarning(t, m.Put(t, spec), "Existing topics keep their replicas", plain, "1 and not 2")
	must.Mention(t, m.WaitProblem(t, api.ProblemSettingsNotApplied, plain).Detail, "replication factor of 1")

	destination.Fill(t, plain, 1)
	m.WaitFailed(t, plain, 0, api.CauseDiverged)
	m.Engine.DeleteAtCleanup(api.SideTopic(plain))
	m.Rebuild(t, plain)
	m.WaitCaughtUp(t, source, plain)
	requireEqual(t, "the replicas after a rebuild", 2, replicas(plain))
	m.WaitNoProblem(t, api.ProblemSettingsNotApplied, plain)
}

// tierACopy takes a cluster with tiered storage.
func tierACopy(t *testing.T, tiered *kafkatest.Cluster) {
	t.Helper()
	const enable = "remote.storage.enable"
	topic := tiered.NewTopic(t, 1, enable+"=true")
	tiered.Fill(t, topic, 10)

	engine := enginetest.Start(t, kafkatest.Destination(t), enginetest.Options{})
	must.Mention(t, engine.CLI(t, "doctor", "--source-bootstrap-server", tiered.Bootstrap(), "--topics", topic), api.ProblemNotTiered.Summary(), topic)
	m := engine.CreateMirror(t, enginetest.Spec(tiered))
	requireWarning(t, m.PutTopic(t, topic, api.TopicSpec{}), api.ProblemNotTiered.Summary(), topic)
	m.WaitProblem(t, api.ProblemNotTiered, topic)
	_, err := engine.API(t).PutTopic(t.Context(), m.Name, topic, api.TopicSpec{}.WithOverrides(api.ConfigOverrides{enable: "true"}), api.Options{DryRun: true})
	must.Mention(t, fmt.Sprint(err), "Tiered Storage functionality is disabled")
	m.PutTopic(t, topic, api.TopicSpec{}.WithOverrides(api.ConfigOverrides{enable: "false"}))
	m.WaitNoProblem(t, api.ProblemNotTiered, topic)

	// With a prefix, the tiered cluster can be its own destination.
	spec := overriding(tiered, api.ConfigOverrides{enable: "true", "local.retention.ms": anHour})
	spec.TopicPrefix, spec.GroupPrefix, spec.Topics.Include = "copy.", "copy.", []string{topic}
	m = enginetest.Start(t, tiered, enginetest.Options{}).CreateMirror(t, spec)
	requireNoLoss(t, m, spec)
	requireEqual(t, "whether the copy is tiered", "true", tiered.TopicConfigs(t, "copy."+topic)[enable])
	requireEqual(t, "the problems", []api.Problem(nil), m.Status(t).Problems)
}
