package sync_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func expectConfigs(t *testing.T, c *kafkatest.Cluster, topic string, want api.ConfigOverrides) {
	t.Helper()
	got := c.TopicConfigs(t, topic)
	for name, value := range want {
		expect(t, name+" of "+topic, got[name], value)
	}
}

func TestConfigOverridesHoldFromCreationUntilAfterTheFailover(t *testing.T) {
	p := plainPair(t)
	topic, proxy := p.src.NewTopic(t, 1, "retention.ms=7200000", "segment.ms=700000"), p.src.Proxy(t)
	p.src.Fill(t, topic, 10)
	spec := enginetest.Spec(kafkatest.Connect(proxy.Servers()))
	// The broker shows this ratio as 1.0.
	spec.ConfigOverrides = api.ConfigOverrides{"retention.ms": "9000000", "segment.ms": "900000", "min.cleanable.dirty.ratio": "1", "compression.type": "zstd"}
	m := p.engine.CreateMirror(t, spec)
	result := m.PutTopic(t, topic, api.TopicSpec{}.WithOverrides(api.ConfigOverrides{"segment.ms": "800000", "unclean.leader.election.enable": "true"}))
	must.Mention(t, fmt.Sprint(result.Plan.Warnings), "take effect at the failover", "compression.type")
	want := api.ConfigOverrides{
		"retention.ms": "9000000", "segment.ms": "800000", "min.cleanable.dirty.ratio": "1.0", "unclean.leader.election.enable": "true", "compression.type": "producer",
	}
	expectConfigs(t, p.dst, topic, want)

	p.src.SetTopicConfigs(t, topic, "retention.ms=7300000", "segment.ms=710000", "flush.ms=5000")
	waitConfig(t, p.dst, topic, "flush.ms", "5000")
	expectConfigs(t, p.dst, topic, want)
	p.dst.SetTopicConfigs(t, topic, "retention.ms=9100000")
	waitConfig(t, p.dst, topic, "retention.ms", "9000000")

	p.dst.Fill(t, topic, 1)
	m.WaitFailed(t, topic, 0, api.CauseDiverged)
	p.engine.DeleteAtCleanup(api.SideTopic(topic))
	m.Rebuild(t)
	m.WaitCaughtUp(t, p.src, topic)
	expectConfigs(t, p.dst, topic, want)

	// A config whose override goes has the source's value again, or the default if it is never copied.
	delete(spec.ConfigOverrides, "segment.ms")
	m.Put(t, spec)
	m.PutTopic(t, topic, api.TopicSpec{})
	want["segment.ms"], want["unclean.leader.election.enable"] = "710000", "false"
	expectConfigs(t, p.dst, topic, want)

	proxy.Down()
	spec.ConfigOverrides["retention.ms"] = "9200000"
	m.Put(t, spec)
	waitConfig(t, p.dst, topic, "retention.ms", "9200000")
	spec.ConfigOverrides["retention.ms"], spec.State = "9300000", api.Stopped
	m.Put(t, spec)
	want["retention.ms"], want["compression.type"] = "9300000", "zstd"
	expectConfigs(t, p.dst, topic, want)

	spec.ConfigOverrides["retention.ms"] = "1"
	must.Mention(t, fmt.Sprint(m.Put(t, spec).Plan.Warnings), "failed over keep their settings", topic)
	expectConfigs(t, p.dst, topic, want)
}

func TestAnOverrideThatComesWithTheStopIsNotHeldBack(t *testing.T) {
	p := plainPair(t)
	// Without Kafka 4's default bound on timestamps, the topic has no temporary override for the stop to end.
	spec := p.spec()
	spec.ConfigOverrides = api.ConfigOverrides{"message.timestamp.after.max.ms": fmt.Sprint(int64(math.MaxInt64))}
	m, topic := p.mirrored(t, spec, 1)
	overrides := api.ConfigOverrides{"compression.type": "zstd"}

	m.PutTopic(t, topic, api.TopicSpec{State: api.Stopped}.WithOverrides(overrides))

	expectConfigs(t, p.dst, topic, overrides)
}

func TestAPlanRefusesSettingsThatItsApplyCouldNotGive(t *testing.T) {
	p := plainPair(t)
	m, running := p.mirrored(t, p.spec(), 1)
	fresh, client := p.src.NewTopic(t, 1), p.engine.API(t)
	for _, c := range []struct {
		factor            int16
		name, value, says string
	}{
		{2, "segment.ms", "900000", "destination has 1 up"},
		{0, "retention.msec", "5", "retention.msec"},
		{0, "retention.ms", "soon", "Not a number"},
		{0, "min.insync.replicas", "2", "2 with a replication factor of 1"},
		{0, "cleanup.policy", "compact", "cleaned in the same way"},
		{0, "message.timestamp.type", "LogAppendTime", "replace the records' timestamps"},
	} {
		spec := p.spec()
		spec.ReplicationFactor, spec.ConfigOverrides = c.factor, api.ConfigOverrides{c.name: c.value}
		own := api.TopicSpec{ReplicationFactor: c.factor}.WithOverrides(spec.ConfigOverrides)
		for _, o := range []api.Options{{DryRun: true}, {}} {
			_, onEmptyMirror := client.PutMirror(t.Context(), "empty", spec, o)
			_, onMirror := client.PutMirror(t.Context(), m.Name, spec, o)
			_, onRunning := client.PutTopic(t.Context(), m.Name, running, own, o)
			_, onFresh := client.PutTopic(t.Context(), m.Name, fresh, own, o)
			for _, err := range []error{onEmptyMirror, onMirror, onRunning, onFresh} {
				must.Mention(t, fmt.Sprint(err), c.says)
			}
		}
	}
	expect(t, "the refused topic exists", p.dst.HasTopic(t, fresh), false)
}

func TestTheCommandLineSetsOverridesForAMirrorAndForATopic(t *testing.T) {
	p := plainPair(t)
	topic := p.topics(t, kafkatest.Name("cli"), 1, "")[0]
	proposal := []string{"--mirror", "dr", "--source-bootstrap-server", p.src.Bootstrap(), "--topics", topic, "--replication-factor"}
	out := p.engine.TryCLI(t, slices.Concat([]string{"doctor"}, proposal, []string{"9"})...)
	must.Mention(t, out.Stdout, "replication factor of 9")

	p.engine.CLI(t, slices.Concat([]string{"create"}, proposal, []string{"1", "--config-override", "segment.ms=900000", "--config-override", "flush.ms=5000"})...)
	expectConfigs(t, p.dst, topic, api.ConfigOverrides{"segment.ms": "900000", "flush.ms": "5000"})
	start := []string{"start", "--mirror", "dr", "--topics", topic, "--config-override"}
	p.engine.CLI(t, append(start, "segment.ms=800000")...)
	p.engine.CLI(t, append(start, "flush.ms=6000")...)
	expectConfigs(t, p.dst, topic, api.ConfigOverrides{"segment.ms": "800000", "flush.ms": "6000"})
	p.engine.CLI(t, append(start, "segment.ms=")...)
	expectConfigs(t, p.dst, topic, api.ConfigOverrides{"segment.ms": "900000", "flush.ms": "6000"})
}
