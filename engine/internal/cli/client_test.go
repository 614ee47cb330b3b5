package cli

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/termtest"
)

type outcome struct {
	stdout, stderr string
	code           int
}

func runCommand(t *testing.T, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	code := Run(t.Context(), "1.2.3", args, strings.NewReader(""), &stdout, &stderr)
	return outcome{stdout.String(), stderr.String(), code}
}

// answering returns the endpoint of a server that gives every request the same answer.
func answering[T any](t *testing.T, status int, body T) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func troubledStatus(text string) api.MirrorStatus {
	aligning := api.PartitionStatus{
		Mirror: "dr", Topic: "audit", SourceOffset: 900, DestinationOffset: 300, Lag: 600, State: api.StateLogAlignment, Merging: true, LagSeconds: new(75.5),
		Alignment: &api.Alignment{Step: "filling", Done: 300, Total: 800, SecondsLeft: 90},
		Lost:      []api.OffsetRange{{From: 10, To: 20}}, LostOffsets: 15, OpenTransactionOffset: new(int64(850)),
	}
	failed := api.PartitionStatus{
		Mirror: "dr", Topic: "orders", Partition: 10, SourceOffset: -1, DestinationOffset: 7, Lag: -1,
		State: api.StateFailed, RetryAttempt: -1, ErrorMessage: text, Cause: api.CauseDiverged,
	}
	retried := failed
	retried.Partition, retried.RetryAttempt, retried.Cause = 2, 4, api.CauseSourceUnavailable
	return api.MirrorStatus{
		Mirror: "dr", State: api.Mirroring, WriteProtected: true, FailoverReadyReason: text,
		Failover: api.FailoverStatus{
			Outlook: api.OutlookWorks, SourceOutage: &api.SourceOutage{Partitions: 1, Detail: text}, Caveats: []string{"1 partition is FAILED"},
			AtStake: &api.Loss{
				Records: 600, SourceSeenAgeSeconds: new(12.0), RecoveryPointAgeSeconds: new(87.5), BehindSeconds: new(75.5), GroupsSyncedAgeSeconds: new(14.0),
			},
		},
		Topics: []api.TopicStatus{
			{Topic: "orders", Warnings: []string{text}, Partitions: []api.PartitionStatus{failed, retried}},
			{Topic: "audit", Partitions: []api.PartitionStatus{aligning}},
		},
		Tasks: []api.TaskStatus{{Task: api.TaskShareGroups, Skipped: []api.Skip{{Name: text, Reason: "it is active"}}}},
	}
}

func TestDescribeShowsTheTableAndWhatItHasNoColumnFor(t *testing.T) {
	endpoint := answering(t, http.StatusOK, troubledStatus("oops"))
	for flag, want := range map[string]string{
		"--failed=false": `dr: Part of the source is unavailable. A failover works now.
  Records not yet mirrored: 600 when the source was last seen, 12s ago, and any written since.
  The recovery point is 1m28s old; the copy was 1m16s behind when the source was last seen.
  Group offsets were last synced 14s ago; what was consumed since may be read again.
  The engine keeps trying the source for 1 partition: oops
  If the source is lost, fail over:
    kafka-mirror stop --mirror dr --endpoint ` + endpoint + `

MIRROR  TOPIC   PARTITION  SOURCE-OFFSET  DESTINATION-OFFSET  LAG  STATE
dr      audit           0            900                 300  600  LOG_ALIGNMENT
dr      orders          2              -                   7    -  FAILED
dr      orders         10              -                   7    -  FAILED

Mirror dr is mirroring.
  Partitions: 2 FAILED, 1 LOG_ALIGNMENT; total lag 600; up to 1m15s behind
  Write-protected: yes
  Failover-ready: no, which does not block a stop: 1 partition is FAILED; the copy cannot follow the source
  Sync of share groups: has not succeeded yet
  orders-10: error: oops
  orders: warning: oops
  audit-0: lost: the source expired 15 offsets before they were copied, most recently 10 to 19
  oops: skipped: it is active
  audit-0: aligning: filling, 300 of 800 offsets done, about 1m30s left
  audit-0: merging batches, to keep up
  audit-0: records wait behind the source's open transaction at offset 850
  Fix for diverged: stop the topic to keep it as it is, or save the destination's own records and copy it again:
    kafka-mirror recover --mirror dr --topics orders --rebuild --endpoint ` + endpoint + "\n",
		"--failed": `MIRROR  TOPIC   PARTITION  RETRY         CAUSE
dr      orders          2  4             source_unavailable
dr      orders         10  NonRetryable  diverged

diverged in 1 partition of mirror dr
  orders-10: oops
  Fix: stop the topic to keep it as it is, or save the destination's own records and copy it again:
    kafka-mirror recover --mirror dr --topics orders --rebuild --endpoint ` + endpoint + `

source_unavailable in 1 partition of mirror dr
  orders-2: oops
  Fix: restore the source; the engine retries automatically. If the source is lost, fail over:
    kafka-mirror stop --mirror dr --endpoint ` + endpoint + "\n",
	} {
		if diff := cmp.Diff(want, runCommand(t, "describe", "--endpoint", endpoint, "--mirror", "dr", flag).stdout); diff != "" {
			t.Errorf("describe %s (-want +got):\n%s", flag, diff)
		}
	}
}

func TestATaskShowsItsLastSuccessAndError(t *testing.T) {
	now := time.Now()
	task := api.TaskStatus{LastSuccess: now.Add(-time.Minute), LastErrorAt: now.Add(-time.Second), LastError: "oops"}
	got := newPrinter(io.Discard).render(func(p printer) { p.line(taskSummary(task, "", now)...) })
	if want := "succeeded 1m0s ago; failed 1s ago: oops\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestJSONReadsBackAsTheEngineWroteIt(t *testing.T) {
	endpoint := answering(t, http.StatusOK, troubledStatus(hostile))
	var rows []api.PartitionStatus
	err := json.Unmarshal([]byte(runCommand(t, "describe", "--mirror", "dr", "--endpoint", endpoint, "--json", "--failed").stdout), &rows)
	if err != nil || len(rows) != 2 || rows[0].ErrorMessage != hostile {
		t.Errorf("the JSON reads back as %+v, %v", rows, err)
	}
}

func TestBadFlagsAreRefusedBeforeAnyRequest(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was requested", r.URL) }))
	defer server.Close()
	t.Setenv(api.EndpointVariable, server.URL)
	empty := tempFile(t, nil)
	for want, args := range map[string][]string{
		`"mirror" not set`:       {"stop"},
		"a name is empty":        {"stop", "--mirror", "dr", "--topics", ""},
		"leave the flag out":     {"stop", "--mirror", "dr", "--topics", "orders,"},
		"it is empty":            {"stop", "--mirror", "dr", "--endpoint", ""},
		"commas, not spaces":     {"stop", "--mirror", "dr", "--topics", "a", "b"},
		"missing closing )":      {"pause", "--mirror", "dr", "--topics", "(orders"},
		"not a valid name":       {"resume", "--mirror", ".."},
		"above zero":             {"promote", "--mirror", "dr", "--timeout", "0s"},
		"unknown flag: --topics": {"delete", "--mirror", "dr", "--topics", "orders"},
		"needs --watch":          {"describe", "--interval", "1s"},
		"at least 100ms":         {"describe", "--watch", "--interval", "0s"},
		"not take --all":         {"describe", "--watch", "--all"},
		"with --mirror":          {"describe", "dr"},
		"mirror-config":          {"create", "--mirror", "dr"},
		"--token-file":           {"list", "--token-file", empty},
		"no certificate found":   {"list", "--ca-cert-file", empty},
	} {
		if out := runCommand(t, args...); out.code == 0 || !strings.Contains(out.stderr, want) {
			t.Errorf("%q ended with %d and %q, want an error with %q", args, out.code, out.stderr, want)
		}
	}
}

func tempFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheTokenAndTheAuthorityComeFromFilesOrTheEnvironment(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode([]api.MirrorSummary{{Mirror: api.Mirror{Name: r.Header.Get("Authorization")}}})
	}))
	defer server.Close()
	t.Setenv(api.EndpointVariable, server.URL)
	t.Setenv(api.TokenVariable, "from-the-environment")
	authority := tempFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	for want, args := range map[string][]string{
		"Bearer from-the-environment":  {"list", "--ca-cert-file", authority},
		"Bearer from-a-file-of-tokens": {"list", "--ca-cert-file", authority, "--token-file", tempFile(t, []byte("from-a-file-of-tokens\r\n"))},
		"give the CA certificate":      {"list"},
	} {
		if out := runCommand(t, args...); !strings.Contains(out.stdout+out.stderr, want) {
			t.Errorf("%q printed %+v, want %q", args, out, want)
		}
	}
}

func TestTopicsSplitAtCommasOutsideRepetitions(t *testing.T) {
	var patterns []string
	for _, text := range []string{`a, b\.x{1,3},c{2,}`, "d"} {
		if err := (patternList{&patterns}).Set(text); err != nil {
			t.Fatal(err)
		}
	}
	if want := []string{"a", `b\.x{1,3}`, "c{2,}", "d"}; !slices.Equal(patterns, want) {
		t.Errorf("got %q, want %q", patterns, want)
	}
}

func TestOnlyAYesConfirmsWhatCannotBeUndone(t *testing.T) {
	for _, c := range []struct {
		irreversible bool
		answer       string
		goesOn       bool
	}{{true, "Y\n", true}, {true, "yes\n", true}, {true, "\n", false}, {true, "", false}, {true, "no\n", false}, {false, "", true}} {
		cmd := newRootCommand("", io.Discard)
		cmd.SetContext(t.Context())
		cmd.SetIn(strings.NewReader(c.answer))
		cmd.SetErr(io.Discard)
		_, err := new(changeFlags).confirm(cmd, nil, change{send: func(_ context.Context, _ *api.Client, o api.Options) (api.Result, error) {
			if !o.DryRun {
				t.Error("the change was made before the question")
			}
			return api.Result{Plan: api.Plan{Warnings: []api.Warning{{Irreversible: c.irreversible}}}}, nil
		}})
		if (err == nil) != c.goesOn {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func statusOf(rows []api.PartitionStatus) api.MirrorStatus {
	return api.MirrorStatus{Mirror: "dr", Topics: []api.TopicStatus{{Partitions: rows}}}
}

func TestEachCauseHasARemedyThatTouchesOnlyItsTopics(t *testing.T) {
	for cause, want := range map[api.Cause]string{
		api.CauseSourceTruncated:        "kafka-mirror recover --mirror dr --topics a,b --rebuild --token-file 'my token'\n",
		api.CauseSourceTopicDeleted:     "kafka-mirror stop --mirror dr --topics a,b --token-file 'my token'\n",
		api.CauseRecordsExpired:         "accept the loss and continue:\n    kafka-mirror recover --mirror dr --topics a,b --token-file 'my token'\n",
		api.CauseBatchRefused:           "remove the cause and run:\n    kafka-mirror recover --mirror dr --topics a,b --token-file 'my token'\n",
		api.CauseDestinationUnavailable: "restore the destination; the engine retries automatically.\n",
	} {
		var rows []api.PartitionStatus
		for _, topic := range []string{"a", "a", "b"} {
			rows = append(rows, api.PartitionStatus{Mirror: "dr", Topic: topic, State: api.StateFailed, Cause: cause})
		}
		got := newPrinter(io.Discard).render(func(p printer) { printFailures(p, statusOf(rows), engineFlags{tokenFile: "my token"}, unlimited) })
		if !strings.HasSuffix(got, want) {
			t.Errorf("%s ends with:\n%swant:\n%s", cause, got, want)
		}
	}
}

func TestAFailureFromTheFirstReleaseGetsOneRemedy(t *testing.T) {
	rows := []api.PartitionStatus{{
		Mirror: "dr", Topic: "a", State: api.StateFailed, Cause: api.CauseLoop,
		ErrorMessage: "it is a loop. Stop the mirror that runs the other way, then run `kafka-mirror recover`",
	}}
	got := newPrinter(io.Discard).render(func(p printer) { printFailures(p, statusOf(rows), engineFlags{}, unlimited) })
	must.Mention(t, got, "  a-0: it is a loop\n  Fix: stop the mirror that runs the other way, then run:\n")
}

func TestTheSandboxSpeaksJSON(t *testing.T) {
	var stdout termtest.Transcript
	r := start(t, strings.NewReader("pause\nfly\n"), &stdout, io.Discard, "sandbox", "--json", "--port", "0", "--source-port", "0", "--destination-port", "0")
	stdout.Await(t, `^{"engine":"http://127.0.0.1:\d+","source":"[\d.:]+","destination":"[\d.:]+"}\n{"ok":true,.*}\n{"ok":false,.*}\n$`)
	r.interrupt()
	if code := r.wait(); code != 0 {
		t.Errorf("it ended with %d", code)
	}
}

func TestServeLogsJSONOnRequest(t *testing.T) {
	var log strings.Builder
	f := serveFlags{logLevel: "info", logFormat: "text", json: true}
	if err := f.resolveLogs(&log); err != nil {
		t.Fatal(err)
	}
	if f.config.Log.Info("hello"); !json.Valid([]byte(log.String())) {
		t.Errorf("it logged %q", log.String())
	}
}
