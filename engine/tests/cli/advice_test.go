package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func TestTheAdviceOfACreateThatIsRefusedForADivergedTopicWorks(t *testing.T) {
	t.Parallel()
	for name, selecting := range map[string]func(operator, string) []string{
		"by flag": func(o operator, topic string) []string {
			return []string{"--mirror-config", o.configFile(), "--topics", topic}
		},
		"by file": func(o operator, topic string) []string {
			return []string{"--mirror-config", o.configFile("topics.include=" + topic)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOperator(t)
			topic := o.newTopic("orders", 1)
			o.Engine.DeleteAtCleanup(api.SideTopic(topic))
			o.destination.CreateTopic(t, topic, 1)
			o.destination.Fill(t, topic, 3)
			create := append([]string{"create"}, selecting(o, topic)...)
			o.refused("repeat the start or create command with --rebuild", create...)
			o.wantNoMirror()
			o.run(append(create, "--rebuild")...)
			o.WaitCaughtUp(t, o.source, topic)
			must.Mention(t, o.Engine.CLI(t, "diverged", "list", "--topics", topic), " saved ", " 0-2 ")
		})
	}
}

func TestNullTopicsMeanTheWholeMirrorAsTheManualSaysAndAnEmptyListIsRefused(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../../docs/manual/api.md")
	must.Succeed(t, err)
	must.Mention(t, string(manual), "if `topics` is absent or `null`, it covers the whole mirror", "An empty list is refused")

	o := newOperator(t)
	orders, payments := o.newTopic("orders", 1), o.newTopic("payments", 1)
	o.run("create", "--mirror-config", o.configFile(), "--topics", orders+","+payments)
	stop := func(topics string, want int) {
		url := fmt.Sprintf("%s/v1/mirrors/%s/stop", o.Engine.Endpoint(), o.Name)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(`{"topics": `+topics+`}`))
		must.Succeed(t, err)
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		must.Succeed(t, err)
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); response.StatusCode != want {
			t.Fatalf("%s gave %d %s", topics, response.StatusCode, body)
		}
	}
	stop("[]", http.StatusUnprocessableEntity)
	if state := o.Status(t).State; state != api.Mirroring {
		t.Fatalf("an empty list left the mirror %s", state)
	}
	stop("null", http.StatusOK)
	o.WaitState(t, orders, api.StateStopped)
	o.WaitState(t, payments, api.StateStopped)
}
