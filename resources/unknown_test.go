package resources_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// later declares a value, terraform_data.LABEL.output, that is unknown in each plan that changes it.
func later(label, value string) string { return block("terraform_data", label, "input = "+value) }

func TestOneApplyCreatesEverythingFromUnknownValues(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	topic := f.newTopic(t)
	fallback := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the provider fell back to the environment's endpoint: %s %s", r.Method, r.URL)
	}))
	defer fallback.Close()
	f.Setenv("KAFKA_MIRROR_ENDPOINT", fallback.URL)
	write := func(revision int, topicName, state string) {
		f.Write(t,
			later("made", fmt.Sprintf("{ engine = %q, brokers = %s, topic = %q, revision = %d }", f.engine.Endpoint(), list(f.servers...), topic, revision)),
			"provider \"kafka\" {\n  endpoint = terraform_data.made.output.engine\n}",
			block("kafka_cluster_mirror", "m", `name = "dr"`, "source = { bootstrap_servers = terraform_data.made.output.brokers }", state),
			block("kafka_mirror_topic", "t", "mirror = "+mirrorAddress+".name", "topic = "+topicName))
	}

	write(1, "terraform_data.made.output.topic", mirroring)
	f.engine.Kill()
	f.Plan(t).Quiet(t)
	f.engine.Restart(t)
	f.TryApplySaved(t).Succeeded(t)
	f.m.WaitCaughtUp(t, f.source, topic)
	f.Plan(t).Empty(t)

	write(2, strconv.Quote(topic), paused)
	f.Apply(t).Does(t, changes{"terraform_data.made": "update", mirrorAddress: "update"}).Warns(t, "The change was not checked")
	assertState(t, f.m, topic, api.StatePaused)
}

func TestUnknownAttributesHideNoFailover(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	matched, declared := f.newTopic(t), f.newTopic(t)
	f.Write(t, later("topics", "{ include = "+list(matched)+" }"), f.mirror("topics = terraform_data.topics.output"), f.topic(declared))
	f.Apply(t).Quiet(t)
	f.m.WaitCaughtUp(t, f.source, matched, declared)

	f.Write(t, later("limit", "1000000"), later("state", `"paused"`),
		f.mirror(include(matched), stopped, "rate_limit_bytes_per_second = terraform_data.limit.output"),
		f.topic(declared, "state = terraform_data.state.output"))
	plan := f.Apply(t)
	plan.At(mirrorAddress).Warns(t, stopPath)
	plan.At(topicAddress).Warns(t, "The state is not known yet")
	assertState(t, f.m, matched, api.StateStopped)
	f.Plan(t).Empty(t)
}
