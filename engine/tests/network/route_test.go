package network

import (
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/securitytest"
)

func TestTheSourceKnowsTheEngineByItsClientID(t *testing.T) {
	t.Parallel()
	source, id := kafkatest.Source(t), kafkatest.Name("client")
	quota := kafkatest.Quota{Entity: "client-id", Name: id, Key: "consumer_byte_rate"}
	source.SetQuota(t, quota, 1000)
	t.Cleanup(func() { source.SetQuota(t, quota, 0) })
	topic, engine := source.NewTopic(t, 1), enginetest.Start(t, kafkatest.Destination(t), enginetest.Options{})
	engine.DeleteAtCleanup(topic)
	engine.CLI(t, "create", "--mirror", "m", "--source-bootstrap-server", source.Bootstrap(), "--source-client-id", id, "--topics", topic)
	source.Fill(t, topic, 2000)
	(&enginetest.Mirror{Name: "m", Engine: engine}).WaitProblem(t, api.ProblemThrottled, "")
}

// Only the map knows the bootstrap server, and the proxy leads to nothing but the broker.
func TestTheMapAndTheProxyWorkTogether(t *testing.T) {
	t.Parallel()
	source, destination := kafkatest.Source(t), kafkatest.Destination(t)
	front, topic := source.Proxy(t), source.NewTopic(t, 2)
	source.Fill(t, topic, 10)
	gateway := securitytest.NewGateway(t, securitytest.GatewayOptions{Scheme: "socks5"}, front.Bootstrap())
	engine := enginetest.Start(t, destination, enginetest.Options{})
	engine.DeleteAtCleanup(topic)
	const alias = "bootstrap.east.invalid:9092"
	flags := []string{"--source-bootstrap-server", alias, "--source-proxy", gateway.URL, "--source-broker-addresses", alias + "=" + front.Bootstrap()}
	engine.CLI(t, append([]string{"create", "--mirror", "m", "--topics", topic}, flags...)...)
	m := &enginetest.Mirror{Name: "m", Engine: engine}
	m.WaitCaughtUp(t, source, topic)

	front.Down()
	m.WaitFailed(t, topic, 0, api.CauseSourceUnavailable)
	must.Mention(t, words(engine.TryCLI(t, "doctor", "--mirror", "m").Stdout),
		alias+" (mapped to "+front.Bootstrap()+", through the proxy "+gateway.URL+"): the proxy opens no tunnel (connection refused)")
	front.Up()
	source.Fill(t, topic, 10)
	m.WaitCaughtUp(t, source, topic)
}

func words(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestAMapThatLeadsToAnotherClusterIsRefused(t *testing.T) {
	t.Parallel()
	source, destination := kafkatest.Source(t), kafkatest.Destination(t)
	const alias = "bootstrap.east.invalid:9092"
	out := enginetest.Start(t, destination, enginetest.Options{}).TryCLI(t, "create", "--mirror", "m", "--source-bootstrap-server", alias,
		"--source-broker-addresses", alias+"="+source.Bootstrap()+","+source.Bootstrap()+"="+destination.Bootstrap())
	must.Mention(t, words(out.Stderr), "(mapped to "+destination.Bootstrap()+"): the broker there belongs to cluster")
}

func TestDoctorNamesARackOnBrokersWithoutRacks(t *testing.T) {
	t.Parallel()
	engine := enginetest.Start(t, kafkatest.Destination(t), enginetest.Options{})
	config := securitytest.File(t, "client.rack=near\ntopics.include=\nbootstrap.servers="+kafkatest.Source(t).Bootstrap())
	must.Mention(t, words(engine.TryCLI(t, "doctor", "--mirror-config", config).Stdout), `No broker has the rack "near"`)
}
