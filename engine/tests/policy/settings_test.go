package policy

import (
	"fmt"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func TestAConfigOverrideMustPassThePolicyAndCanSatisfyIt(t *testing.T) {
	t.Parallel()
	source, destination, prefix := kafkatest.Source(t), managed(t), kafkatest.Name("chosen")
	topic, later := prefix+"-capped", prefix+"-later-capped"
	source.CreateTopic(t, topic, 1, "retention.ms=-1")
	source.Fill(t, topic, 10)
	engine := enginetest.Start(t, destination, enginetest.Options{})
	spec := enginetest.Spec(source)
	plan := func(mirror, retention string) error {
		spec.Topics.Include, spec.ConfigOverrides = []string{prefix + ".*"}, api.ConfigOverrides{"retention.ms": retention}
		_, err := engine.API(t).PutMirror(t.Context(), mirror, spec, api.Options{DryRun: true})
		return err
	}
	wantRefusal(t, plan("new", "1000"), topic, "retention.ms=1000", "allows no retention.ms below")

	// The source's unlimited retention alone would be refused.
	must.Succeed(t, plan("new", "86400000"))
	m := engine.CreateMirror(t, spec)
	m.WaitCaughtUp(t, source, topic)
	wantConfigs(t, destination, topic, "retention.ms=86400000")
	wantRefusal(t, plan(m.Name, "-1"), topic, "retention.ms=-1", "allows no retention.ms above")

	// No plan sees a topic that a pattern finds later.
	m.PutTopic(t, topic, api.TopicSpec{}.WithOverrides(api.ConfigOverrides{"retention.ms": "86400000"}))
	m.Put(t, spec)
	destination.CreateTopic(t, later, 1, "retention.ms=86400000")
	source.CreateTopic(t, later, 1)
	must.Mention(t, m.WaitProblem(t, api.ProblemSettingsNotApplied, later).Detail, "retention.ms", "allows no retention.ms above")
	must.Mention(t, fmt.Sprint(m.Run(t, api.CommandStop).Plan.Warnings), api.ProblemSettingsNotApplied.Summary())
}
