//go:build full

package page

import (
	"strings"
	"testing"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func TestWithTooFewInSyncReplicasNothingSaysThatAFailoverWorks(t *testing.T) {
	t.Parallel()
	source := kafkatest.Source(t)
	destination := kafkatest.Start(t, kafkatest.Options{Brokers: 3, CombinedController: true, Properties: map[string]string{"default.replication.factor": "3"}})
	topic, proxy := source.NewTopic(t, 3), source.Proxy(t)
	source.Fill(t, topic, 10)
	engine := enginetest.Start(t, destination, enginetest.Options{})
	mirror := engine.CreateMirror(t, enginetest.Spec(proxy.Cluster), topic)
	mirror.WaitCaughtUp(t, source, topic)
	destination.SetTopicConfigs(t, topic, "min.insync.replicas=3")
	b := newBrowser(t)
	b.open(engine.Endpoint())
	b.shows("h1", "1 mirror can fail over now")
	assertBlocked := func() {
		t.Helper()
		b.shows("main", "A failover is blocked", "too few in-sync replicas", "min.insync.replicas=3")
		for place, text := range map[string]string{
			"the page": evaluate[string](b, "document.title + document.body.innerText"),
			"describe": engine.CLI(t, "describe"),
			"doctor":   engine.TryCLI(t, "doctor", "--mirror", mirror.Name).Stdout,
		} {
			if must.Mention(t, text, "A failover is blocked"); strings.Contains(text, "failover works") || strings.Contains(text, "an fail over") {
				t.Errorf("%s says that a failover works:\n%s", place, text)
			}
		}
	}

	// The topic is idle at first, so no write of the engine's shows the shortage.
	destination.Broker(3).Stop(t)
	assertBlocked()
	source.Fill(t, topic, 100)
	b.shows("main", "Records it would lose 300 ", "FAILED 3")
	assertBlocked()
	b.photographBoth("blocked")
	if failures := b.count(".failure"); failures != 1 {
		t.Errorf("one cause has %d boxes", failures)
	}

	destination.Broker(3).Restart(t)
	b.shows("h1", "1 mirror can fail over now")
	mirror.WaitCaughtUp(t, source, topic)

	proxy.Down()
	b.shows("h1", sourceLost)
	destination.Broker(3).Stop(t)
	assertBlocked()
	b.photographBoth("blocked-source-dead")
}

func TestWithTheDestinationGoneThePageTakesItsAnswerBack(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*kafkatest.Proxy){"dead": (*kafkatest.Proxy).Down, "hung": (*kafkatest.Proxy).Hang} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, destination := kafkatest.Source(t), kafkatest.Destination(t)
			topic, proxy := source.NewTopic(t, 1), destination.Proxy(t)
			engine := enginetest.Start(t, destination, enginetest.Options{Bootstrap: proxy.Bootstrap()})
			engine.CreateMirror(t, api.MirrorSpec{Source: api.Source{BootstrapServers: source.Servers()}}, topic)
			b := newBrowser(t)
			b.open(engine.Endpoint())
			b.shows("h1", "1 mirror can fail over now")

			lost := time.Now()
			lose(proxy)
			b.until(`!document.querySelector(".answer h3").innerText.startsWith("A failover works")`)
			t.Logf("after %s the page read %q", time.Since(lost).Round(100*time.Millisecond), evaluate[string](b, `document.querySelector(".answer").innerText.slice(0, 200)`))
			b.shows("body", "This engine cannot carry out a failover now", "Last known:", topic)
			proxy.Up()
			b.until(`document.querySelector(".answer h3").innerText === "A failover works now"`)
		})
	}
}
