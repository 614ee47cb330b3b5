package httpapi

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi/auth"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/statetest"
)

// engine is a server over a store in memory, without any cluster.
type engine struct {
	store    *statetest.Store
	url      string
	client   *api.Client
	unready  atomic.Bool
	requests atomic.Int64
}

type idle struct{}

func (idle) Report(string, []string) api.EngineReport { return api.EngineReport{} }

func (idle) SyncGroups(context.Context, string, []string) ([]api.Skip, error) { return nil, nil }

func startEngine(t *testing.T) *engine {
	t.Helper()
	e := &engine{store: statetest.New()}
	server := New(Config{
		Store: e.store, ClusterID: func() string { return "west" }, Sources: &clients.Sources{}, Supervisor: idle{},
		Metrics: http.NotFoundHandler(), Log: slog.New(slog.DiscardHandler),
		Writable: func() error { return nil },
		Ready: func() error {
			if e.unready.Load() {
				return errors.New("connection refused")
			}
			return nil
		},
	})
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e.requests.Add(1)
		server.ServeHTTP(w, r)
	}))
	t.Cleanup(listener.Close)
	e.url = listener.URL
	e.client, _ = api.NewClient(api.ClientConfig{Endpoint: e.url})
	return e
}

func (e *engine) storeMirror() {
	e.store.Put(func(tx *state.Tx) {
		state.Mirrors.Put(tx, state.MirrorHome("dr"), "", state.Mirror{Name: "dr", ID: "id", Generation: 1, Spec: api.MirrorSpec{}.WithDefaults()})
	})
}

func (e *engine) latch() api.DesiredState {
	m, _ := state.Mirrors.Get(e.store.View(), state.MirrorHome("dr"), "")
	return m.Latch
}

func (e *engine) send(t *testing.T, method, path, body string, headers ...string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, e.url+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range headers {
		request.Header.Set(name, "1")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(answer)
}

func TestAnEngineThatCannotReadItsStateNeverSaysNotFound(t *testing.T) {
	t.Parallel()
	e := startEngine(t)
	if _, err := e.client.Mirror(t.Context(), "dr"); !api.IsNotFound(err) {
		t.Errorf("a ready engine: %v", err)
	}
	e.unready.Store(true)
	for path, want := range map[string]int{
		"/healthz": 200, "/readyz": 503, "/v1/mirrors": 503, "/v1/mirrors/dr": 503, "/v1/mirrors/dr/topics/orders": 503,
	} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			if status, body := e.send(t, http.MethodGet, path, ""); status != want {
				t.Errorf("got %d %s, want %d", status, body, want)
			}
		})
	}
}

func TestReadsAndChangesGoToTheShardsOwner(t *testing.T) {
	t.Parallel()
	front, owner := startEngine(t), startEngine(t)
	front.store.GiveAway(owner.url)
	owner.storeMirror()
	if _, err := front.client.Mirror(t.Context(), "dr"); err != nil {
		t.Errorf("reading a mirror that only its owner has seen: %v", err)
	}
	if _, err := front.client.Run(t.Context(), "dr", api.CommandStop, api.CommandRequest{}, api.Options{}); err != nil || owner.latch() != api.Stopped {
		t.Errorf("after the stop (%v) the owner's latch is %q", err, owner.latch())
	}
}

func TestARequestFollowsItsShardAndNeverGoesInCircles(t *testing.T) {
	t.Parallel()
	front, former, next := startEngine(t), startEngine(t), startEngine(t)
	front.store.GiveAway(former.url)
	former.store.GiveAway(front.url)
	next.storeMirror()
	done := make(chan error, 1)
	go func() {
		_, err := front.client.Run(t.Context(), "dr", api.CommandStop, api.CommandRequest{}, api.Options{})
		done <- err
	}()
	for former.requests.Load() < 2 && len(done) == 0 {
		time.Sleep(time.Millisecond)
	}
	front.store.GiveAway(next.url)
	if err := <-done; err != nil || next.latch() != api.Stopped || front.requests.Load() != 1 {
		t.Errorf("the stop ended with %v, latch %q, after %d requests to the first engine", err, next.latch(), front.requests.Load())
	}
}

func TestARequestLeavesAnOwnerThatFroze(t *testing.T) {
	t.Parallel()
	front, next := startEngine(t), startEngine(t)
	next.storeMirror()
	frozen := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		front.store.GiveAway(next.url)
		<-r.Context().Done()
	}))
	defer frozen.Close()
	front.store.GiveAway(frozen.URL)
	if _, err := front.client.Mirror(t.Context(), "dr"); err != nil {
		t.Error(err)
	}
}

func TestAnOwnerWhoseLeaseHasLapsedDoesNotAnswerFromItsView(t *testing.T) {
	t.Parallel()
	e := startEngine(t)
	e.store.SetValid(false)
	if status, body := e.send(t, http.MethodGet, "/v1/mirrors/dr", "", forwardedHeader); status != http.StatusServiceUnavailable {
		t.Errorf("got %d %s", status, body)
	}
}

func TestAMistypedRequestIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	e := startEngine(t)
	e.storeMirror()
	for _, c := range []struct{ query, body, want string }{
		{"?dryrun=true", "", "dryrun"},
		{"?dryRun", "", "dryRun"},
		{"?dryRun=false&dryRun=true", "", "dryRun"},
		{"?timeout=soon", "", "timeout"},
		{"", `{"topic": ["orders"]}`, "unexpected property"},
		{"", `{"topics": []}`, "topics"},
		{"", `{"topics": ["("]}`, "topics[0]"},
		{"", `{"rebuild": true}`, "only recover and start"},
	} {
		status, body := e.send(t, http.MethodPost, "/v1/mirrors/dr/stop"+c.query, c.body)
		if status != http.StatusUnprocessableEntity || !strings.Contains(body, c.want) || e.latch() != "" {
			t.Fatalf("%s %s: got %d %s, and the latch is %q", c.query, c.body, status, body, e.latch())
		}
	}
	if status, body := e.send(t, http.MethodPost, "/v1/mirrors/dr/stop", ""); status != http.StatusOK || e.latch() != api.Stopped {
		t.Errorf("a command without a body: %d %s", status, body)
	}
}

func TestARefusalNeverRepeatsTheBody(t *testing.T) {
	t.Parallel()
	e := startEngine(t)
	for _, body := range []string{
		`{"source": {"sasl": {"password": "hunter2"}}}`,
		`{"source": {"bootstrapServers": [], "sasl": {"mechanism": "PLAIN", "pasword": "hunter2"}}}`,
		`{"source": {"sasl": {"password": "hunter2"`,
		`{"source": {"bootstrapServers": [], "sasl": "hunter2"}}`,
	} {
		status, answer := e.send(t, http.MethodPut, "/v1/mirrors/dr", body)
		if status != http.StatusUnprocessableEntity || strings.Contains(answer, "hunter2") || !strings.Contains(answer, `"code":"invalid"`) {
			t.Errorf("%s: got %d %s", body, status, answer)
		}
	}
	if status, _ := e.send(t, http.MethodPut, "/v1/mirrors/dr", strings.Repeat(" ", auth.MaxBodyBytes+1)); status != http.StatusRequestEntityTooLarge {
		t.Errorf("an oversized body: got %d", status)
	}
}

func TestAForwardedRequestKeepsItsIDWhenItIsRepeated(t *testing.T) {
	t.Parallel()
	front, ids := startEngine(t), make(chan string, 2)
	owner := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if ids <- r.Header.Get(api.RequestIDHeader); len(ids) == 1 {
			panic(http.ErrAbortHandler)
		}
	}))
	defer owner.Close()
	front.store.GiveAway(owner.URL)
	front.send(t, http.MethodPost, "/v1/mirrors/dr/promote", "")
	if first, second := <-ids, <-ids; first == "" || first != second {
		t.Errorf("the owner got the IDs %q and %q", first, second)
	}
}

func TestAnIDThatIsUsedForAnotherRequestResumesNothing(t *testing.T) {
	t.Parallel()
	ids := map[string]bool{}
	for _, c := range []struct{ key, path, body string }{
		{"a", "/promote", ""}, {"a", "/promote?timeout=1s", ""}, {"b", "/promote", ""}, {"a", "/stop", ""}, {"a", "/promote", `{"topics":["orders"]}`},
	} {
		r := httptest.NewRequest(http.MethodPost, c.path, nil)
		r.Header.Set(api.RequestIDHeader, c.key)
		ids[requestID(r, []byte(c.body))] = true
	}
	if len(ids) != 4 {
		t.Errorf("got %d IDs, want one for the first two requests and one for each of the rest", len(ids))
	}
}
