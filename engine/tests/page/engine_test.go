package page

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func TestTheCommandsOfAFailureMendItAndTouchNoOtherTopic(t *testing.T) {
	t.Parallel()
	source, destination := kafkatest.Source(t), kafkatest.Destination(t)
	topic, deleted := source.NewTopic(t, 3), source.NewTopic(t, 1)
	source.Fill(t, topic, 100)
	engine := enginetest.Start(t, destination, enginetest.Options{})
	engine.DeleteAtCleanup(api.SideTopic(topic))
	mirror := engine.CreateMirror(t, enginetest.Spec(source), topic, deleted)
	mirror.WaitCaughtUp(t, source, topic, deleted)
	b := newBrowser(t)
	b.open(engine.Endpoint())
	b.shows("main", "1 mirror can fail over now", mirror.Name, "MIRRORING 4", topic, "Groups", "Not write-protected")

	destination.Produce(t, kafkatest.Records(topic, 1, 50))
	mirror.WaitFailed(t, topic, 1, api.CauseDiverged)
	source.Produce(t, kafkatest.Records(topic, 1, 20))
	// The destination's log is the longer one, and yet lacks those 20.
	b.shows("main", "needs attention", "FAILED 1", "Diverged 1 partition", topic+"-1", "Records it would lose 20 ")
	source.DeleteTopic(t, deleted)
	b.shows("main", "Source topic deleted 1 partition")
	b.photographBoth("failures")

	b.runCommand("#source_topic_deleted-" + mirror.Name)
	b.shows(".states", "STOPPED 1", "FAILED 1", "MIRRORING 2")
	b.runCommand("#diverged-" + mirror.Name)
	mirror.WaitCaughtUp(t, source, topic)

	run(b, chromedp.Focus(chromedp.CSS(".answer summary")))
	b.press(" ")
	b.shows(".answer", "Without loss")
	b.runCommand(".answer")
	b.shows(".states", "STOPPED 4")
}

func TestAnyEngineShowsTheWholePictureToTheReadOnlyToken(t *testing.T) {
	t.Parallel()
	const shards = 2
	source, destination := kafkatest.Source(t), kafkatest.Destination(t)
	token, readToken := rand.Text(), rand.Text()
	tokenFile, readTokenFile := filepath.Join(t.TempDir(), "full"), filepath.Join(t.TempDir(), "read")
	must.Succeed(t, os.WriteFile(tokenFile, []byte(token), 0o600))
	must.Succeed(t, os.WriteFile(readTokenFile, []byte(readToken), 0o600))
	first := enginetest.Start(t, destination, enginetest.Options{
		Shards: shards, Token: token, Args: []string{"--token-file", tokenFile, "--read-token-file", readTokenFile},
	})
	second := enginetest.Start(t, destination, first.Options)
	waitForPage(t, first, readToken, "2 engines")
	waitForPage(t, second, readToken, "2 engines")

	// Each engine runs one topic, which is paused behind its source: by 1,000 records, and by 234.
	var topics []string
	for len(topics) < shards {
		if topic := kafkatest.Name("orders"); int(state.TopicHome(topic).Shard(shards)) == len(topics) {
			source.CreateTopic(t, topic, 1)
			topics = append(topics, topic)
		}
	}
	mirror := first.CreateMirror(t, enginetest.Spec(source), topics...)
	mirror.WaitCaughtUp(t, source, topics...)
	mirror.Run(t, api.CommandPause)
	source.Fill(t, topics[0], 1000)
	source.Fill(t, topics[1], 234)
	waitForPage(t, first, readToken, "peak 1,234")
	waitForPage(t, second, readToken, "peak 1,234")

	for _, wrong := range []struct{ path, password string }{{"/", ""}, {"/", "wrong"}, {"/?token=" + readToken, ""}, {"/v1/peer/lag", ""}, {"/v1/peer/mirrors/dr/positions", ""}} {
		if status, body := get(t, second.Endpoint()+wrong.path, wrong.password); status != http.StatusUnauthorized || strings.Contains(body, mirror.Name) {
			t.Errorf("%+v: got %d %s", wrong, status, body)
		}
	}

	b := newBrowser(t)
	b.answerPrompt(readToken)
	b.open(second.Endpoint())
	if charts := b.count(".chart .line"); charts != 2 {
		t.Errorf("on first load the page has %d charts", charts)
	}
	b.shows("main", "peak 1,234", "PAUSED 2", topics[0], topics[1])
	source.Fill(t, topics[0], 1)
	b.shows("main", "Records it would lose 1,235", "KAFKA_MIRROR_TOKEN")
	if strings.Contains(evaluate[string](b, "document.documentElement.outerHTML + performance.getEntries().map(e => e.name)"), readToken) {
		t.Error("the token is in the page or in an address")
	}

	must.Succeed(t, os.WriteFile(readTokenFile, []byte(rand.Text()), 0o600))
	b.shows("#offline", "no longer accepts the token")
}

func get(t *testing.T, url, password string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must.Succeed(t, err)
	if password != "" {
		request.SetBasicAuth("", password)
	}
	response, err := http.DefaultClient.Do(request)
	must.Succeed(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must.Succeed(t, err)
	return response.StatusCode, string(text)
}

func waitForPage(t *testing.T, engine *enginetest.Engine, token, text string) {
	t.Helper()
	kafkatest.Eventually(t, "the page says "+text, func() error {
		if status, body := get(t, engine.Endpoint(), token); !strings.Contains(body, text) {
			return fmt.Errorf("got %d %.6000s", status, body)
		}
		return nil
	})
}
