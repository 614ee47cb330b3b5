package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"github.com/mattn/go-runewidth"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/termtest"
)

// hostile would clear the screen, set the title, hide text and reverse it.
const hostile = "grüß\x1b[2J\x1b]0;title\a\x1b[8m\u009b\r\x7f\u202e\U000e0001"

// routes is a stand-in for an engine, by path.
type routes map[string]http.HandlerFunc

func serving(t *testing.T, handlers routes) string {
	t.Helper()
	mux := http.NewServeMux()
	for path, handler := range handlers {
		mux.Handle(path, handler)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func always[T any](body T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(body) }
}

// after holds its answer back until the gate is closed.
func after(gate <-chan struct{}, answer http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// A server notices that its client has left only once it has read the body.
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case <-gate:
			answer(w, r)
		case <-r.Context().Done():
		}
	}
}

// switchable answers as it was last told to.
type switchable struct {
	atomic.Pointer[http.HandlerFunc]
}

func switching(first http.HandlerFunc) *switchable {
	s := new(switchable)
	s.to(first)
	return s
}

func (s *switchable) to(handler http.HandlerFunc)                  { s.Store(&handler) }
func (s *switchable) serve(w http.ResponseWriter, r *http.Request) { (*s.Load())(w, r) }

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// running is a command that goes on beside the test.
type running struct {
	interrupt func()
	wait      func() int
}

func start(t *testing.T, stdin io.Reader, stdout, stderr io.Writer, args ...string) running {
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
	code := make(chan int, 1)
	go func() { code <- Run(ctx, "1.2.3", args, stdin, stdout, stderr) }()
	r := running{cancel, sync.OnceValue(func() int { return <-code })}
	t.Cleanup(func() { r.wait() })
	return r
}

// session is a command with a terminal for all three streams.
type session struct {
	*termtest.Terminal
	running
}

func colourTerminal(t *testing.T) {
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
}

func onTerminal(t *testing.T, args ...string) session {
	t.Helper()
	term := termtest.Open(t, 80, 24)
	return session{term, start(t, term.Device, term.Device, term.Device, args...)}
}

// end waits for the command, and returns all that it printed.
func (s session) end(t *testing.T, want int) string {
	t.Helper()
	code, shown := s.wait(), s.Close()
	if code != want {
		t.Fatalf("it ended with %d, want %d: %q", code, want, shown)
	}
	return shown
}

// lastFrame returns the lines of the latest screen that --watch has drawn in full.
func lastFrame(output string) []string {
	output = output[:max(strings.LastIndex(output, eraseScreenEnd), 0)]
	output = output[max(strings.LastIndex(output, cursorHome), 0):]
	return strings.Split(strings.NewReplacer(cursorHome, "", eraseLineEnd, "").Replace(termtest.Uncoloured(output)), "\n")
}

func fits(lines []string, width, height int) error {
	for _, line := range lines {
		// A command on a line of its own is never broken, so that it can be copied.
		if runewidth.StringWidth(line) > width && !strings.HasPrefix(line, "    kafka-mirror ") {
			return fmt.Errorf("%q is wider than %d", line, width)
		}
	}
	if len(lines) > height {
		return fmt.Errorf("%d lines are more than %d:\n%s", len(lines), height, strings.Join(lines, "\n"))
	}
	return nil
}

// largeStatus has 5,000 partitions. Those of the last topic have failed, each with its own message.
func largeStatus() api.MirrorStatus {
	status := api.MirrorStatus{Mirror: "dr", State: api.Mirroring, Failover: api.FailoverStatus{Outlook: api.OutlookWorks}}
	for i := range 100 {
		topic := api.TopicStatus{Topic: fmt.Sprintf("orders.europe.%03d", i)}
		for partition := range int32(50) {
			p := api.PartitionStatus{Mirror: "dr", Topic: topic.Topic, Partition: partition, Lag: int64(i), State: api.StateMirroring}
			if i == 99 {
				p.State, p.Cause, p.RetryAttempt, p.Lag = api.StateFailed, api.CauseDiverged, -1, api.UnknownOffset
				p.ErrorMessage = fmt.Sprintf("partition %d has diverged", partition)
			}
			topic.Partitions = append(topic.Partitions, p)
		}
		status.Topics = append(status.Topics, topic)
	}
	return status
}

func TestOnlyATerminalThatWantsColourGetsIt(t *testing.T) {
	colourTerminal(t)
	args := []string{"describe", "--mirror", "dr", "--endpoint", answering(t, http.StatusOK, troubledStatus("oops"))}
	must.Mention(t, onTerminal(t, args...).end(t, 0), "\x1b[31mFAILED\x1b[0m", "\x1b[32myes\x1b[0m")
	colourless := map[string]string{"a pipe": runCommand(t, args...).stdout, "--json": onTerminal(t, append(args, "--json")...).end(t, 0)}
	for name, value := range map[string]string{"NO_COLOR": "1", "TERM": "dumb"} {
		colourTerminal(t)
		t.Setenv(name, value)
		colourless[name] = onTerminal(t, args...).end(t, 0)
	}
	for name, shown := range colourless {
		if strings.Contains(shown, "\x1b") || !strings.Contains(shown, "FAILED") {
			t.Errorf("%s got %q", name, shown)
		}
	}
}

func TestColourAndWideCharactersLeaveColumnsAligned(t *testing.T) {
	tbl := table{columns: []column{topicColumn, partitionColumn, {heading: "STATE"}}}
	tbl.add(bad.of("注文"), figure(7), good.of("ok"))
	tbl.add(plain.of("a\tb-long"), figure(-1), plain.of(""))
	got := printer{colour: true, width: unlimited}.render(func(p printer) { p.table(tbl, unlimited) })
	if want := "TOPIC      PARTITION  STATE\n注文               7  ok\na\\tb-long          -  -\n"; termtest.Uncoloured(got) != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestATerminalOf80ColumnsGetsNoLongerLine(t *testing.T) {
	colourTerminal(t)
	prose := strings.Repeat("some words and `kafka-mirror recover --rebuild` ", 6)
	status := answering(t, http.StatusOK, troubledStatus(prose))
	plan := answering(t, http.StatusOK, api.Result{Plan: api.Plan{Warnings: []api.Warning{{Detail: prose}}, Topics: []api.TopicPlan{{
		Topic: "payments", Action: api.ActionTransition, From: api.Mirroring, To: api.Stopped,
		Path: []api.PartitionState{api.StateMirroring, api.StateStopping, api.StateStopped},
	}}}})
	for _, args := range [][]string{{"describe", "--endpoint", status}, {"stop", "--dry-run", "--endpoint", plan}} {
		shown := termtest.Uncoloured(onTerminal(t, append(args, "--mirror", "dr")...).end(t, 0))
		if err := fits(strings.Split(shown, "\n"), 80, unlimited); err != nil {
			t.Error(err)
		}
		if whole := strings.Count(shown, "`kafka-mirror recover --rebuild`"); whole < 6 || 2*whole != strings.Count(shown, "`") {
			t.Errorf("a command was lost or broken:\n%s", shown)
		}
	}
}

func TestOtherPeoplesTextCannotControlTheTerminal(t *testing.T) {
	colourTerminal(t)
	troubled := troubledStatus(hostile)
	troubled.Mirror = hostile
	row := &troubled.Topics[0].Partitions[0]
	row.Mirror, row.Topic, row.Cause = hostile, hostile, hostile
	status := answering(t, http.StatusOK, troubled)
	plan := answering(t, http.StatusOK, api.Result{Plan: api.Plan{
		Warnings: []api.Warning{{Summary: hostile, Detail: hostile}}, Topics: []api.TopicPlan{{Topic: hostile}},
	}})
	verified := answering(t, http.StatusOK, api.VerifyEvent{Report: &api.VerifyReport{
		Partitions: []api.VerifiedPartition{{Topic: hostile, Verdict: api.VerdictUnverified, Reason: hostile, Notes: []string{hostile}}},
	}})
	own := regexp.MustCompile("\x1b\\[(0m|1m|3[123]m|K|J|H|\\?1049[hl])|\r\x1b\\[K")
	for _, args := range [][]string{
		{"describe", "--mirror", "dr", "--endpoint", status},
		{"describe", "--mirror", "dr", "--endpoint", status, "--failed"},
		{"describe", "--mirror", "dr", "--endpoint", status, "--json"},
		{"describe", "--mirror", "dr", "--endpoint", status, "--watch"},
		{"describe", "--mirror", "dr", "--endpoint", status, "--watch", "--json"},
		{"stop", "--mirror", "dr", "--endpoint", plan, "--dry-run"},
		{"verify", "--mirror", "dr", "--endpoint", verified},
		{"list", "--endpoint", answering(t, http.StatusOK, []api.MirrorSummary{{Mirror: api.Mirror{SourceClusterID: hostile}}})},
		{"list", "--endpoint", answering(t, http.StatusConflict, api.Error{Code: api.CodeConflict, Message: hostile})},
		{"list", "--" + hostile},
	} {
		s := onTerminal(t, args...)
		s.Await(t, "grüß")
		s.interrupt()
		s.wait()
		if shown := own.ReplaceAllString(s.Close(), ""); strings.ContainsFunc(shown, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("%q printed %q", args, shown)
		}
	}
}

func TestATerminalGets5000PartitionsByTopicWithTheWorstFirst(t *testing.T) {
	colourTerminal(t)
	args := []string{"describe", "--mirror", "dr", "--endpoint", answering(t, http.StatusOK, largeStatus())}
	shown := termtest.Uncoloured(onTerminal(t, args...).end(t, 0))
	lines := strings.Split(shown, "\n")
	if err := fits(lines, 80, 90); err != nil {
		t.Error(err)
	}
	must.Mention(t, strings.Join(strings.Fields(lines[3]+" "+lines[4]), " "), "dr orders.europe.099 50 - 50 FAILED dr orders.europe.098 50 4900 50 MIRRORING")
	if !strings.HasSuffix(shown, "dr: A failover works now.\n\n") {
		t.Errorf("the answer has scrolled out of sight:\n%s", shown)
	}
	must.Mention(t, shown, "… and 42 more", "Partitions: 50 FAILED, 4950 MIRRORING", "partition 0 has diverged", "… and 40 more")
	for name, whole := range map[string]string{"a pipe": runCommand(t, args...).stdout, "--all": onTerminal(t, append(args, "--all")...).end(t, 0)} {
		if rows := strings.Count(whole, "\ndr "); rows != 5000 || !strings.Contains(whole, "partition 49 has diverged") {
			t.Errorf("%s got %d rows, or not every note", name, rows)
		}
	}
}

func TestWatchRedrawsWhatFitsAndOutlastsTheEngine(t *testing.T) {
	colourTerminal(t)
	status := switching(always(largeStatus()))
	s := onTerminal(t, "describe", "--watch", "--interval", "100ms", "--mirror", "dr", "--endpoint", serving(t, routes{"/": status.serve}))
	awaitFrame := func(width, height int, pattern string) {
		t.Helper()
		kafkatest.Eventually(t, "the screen shows "+pattern, func() error {
			frame := lastFrame(s.String())
			if text := strings.Join(frame, "\n"); !regexp.MustCompile("(?s)" + pattern).MatchString(text) {
				return fmt.Errorf("it shows:\n%s", text)
			}
			return fits(frame, width, height)
		})
	}
	awaitFrame(80, 24, "europe.099 .*50 FAILED.*Failover-ready.*has diverged")
	status.to(hangUp)
	awaitFrame(80, 24, "No answer for .*cannot reach the engine.*europe.099")
	status.to(always(troubledStatus("oops")))
	awaitFrame(80, 24, `ends\.\n\ndr: [^\n]*works now.\n  Loss: 600 records as last seen; recovery point 1m27s old; groups 14s old\n\nMIRROR.*audit.*Aligning \[=+> +\]  38%`)
	status.to(always(troubledStatus(strings.Repeat("a long reason ", 50))))
	awaitFrame(80, 24, "does not block a stop.*orders-10: error: a long")
	s.Resize(t, 40, 8)
	awaitFrame(40, 8, "works now.*more than fits")
	s.interrupt()
	if shown := s.end(t, 0); !strings.HasPrefix(shown, enterScreen) || !strings.HasSuffix(shown, leaveScreen) {
		t.Errorf("the shell's screen was not kept: %q", shown)
	}
}

func TestWatchSaysWhenAnAnswerIsOverdue(t *testing.T) {
	d, now := describeCommand{interval: time.Second}, time.Now()
	frame := d.frame(printer{width: 80, clip: true}, sample{at: now.Add(-time.Minute)}, 24, now)
	must.Mention(t, strings.Join(frame, "\n"), "No answer for 1m0s.")
}

func TestWatchAppendsToAPipeUntilItsMirrorIsGone(t *testing.T) {
	status := switching(always(troubledStatus("before")))
	var stdout, stderr termtest.Transcript
	r := start(t, nil, &stdout, &stderr, "describe", "--watch", "--interval", "100ms", "--mirror", "dr", "--endpoint", serving(t, routes{"/": status.serve}))
	stdout.Await(t, `(?s)^--- 2.*before.*\n--- 2.*before`)
	status.to(hangUp)
	stderr.Await(t, "cannot reach the engine")
	status.to(always(troubledStatus("afterwards")))
	stdout.Await(t, "afterwards")
	status.to(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusNotFound)
		always(api.Errorf(api.CodeMirrorNotFound, "there is no mirror"))(w, r)
	})
	if code := r.wait(); code != 1 || strings.Contains(stdout.String(), "\x1b") {
		t.Errorf("it ended with %d and printed %q", code, stdout.String())
	}
	stderr.Await(t, `^Warning: [^\n]*\nThe engine answers again.\nError: there is no mirror\n$`)
}

func TestVerifyDrawsABarOnlyOnATerminal(t *testing.T) {
	colourTerminal(t)
	args := []string{"verify", "--mirror", "dr", "--endpoint", serving(t, routes{"/": func(w http.ResponseWriter, r *http.Request) {
		always(api.VerifyEvent{Progress: &api.VerifyProgress{Done: 50, Total: 200}})(w, r)
		always(api.VerifyEvent{Report: &api.VerifyReport{Equal: true}})(w, r)
	}})}
	s := onTerminal(t, args...)
	s.end(t, 0)
	s.Await(t, `^\rVerifying \[=+> +\]  25%  50 of 200 offsets\x1b\[K\r\x1b\[KTOPIC`)
	if piped := runCommand(t, args...); piped.stderr != "" || piped.code != 0 {
		t.Errorf("without a terminal: %+v", piped)
	}
}

func TestPromoteAsksAndThenShowsItsSteps(t *testing.T) {
	colourTerminal(t)
	proved := make(chan struct{})
	result := always(api.Result{
		Plan:   api.Plan{Warnings: []api.Warning{{Summary: "Topics will fail over", Irreversible: true}}},
		Target: api.Target{Mirror: "dr", Whole: true},
	})
	stopping := switching(always(api.Progress{}))
	s := onTerminal(t, "promote", "--mirror", "dr", "--endpoint", serving(t, routes{
		"/v1/mirrors/dr/status":   always(troubledStatus("")),
		"/v1/mirrors/dr/progress": stopping.serve,
		"/v1/mirrors/dr/promote": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has("dryRun") {
				result(w, r)
				return
			}
			after(proved, result)(w, r)
		},
	}))
	s.Await(t, `Continue\? \[y/N\] $`)
	s.Type(t, "y\n")
	s.Await(t, `\rPromoting  the engine reports no phase yet`)
	stopping.to(always(api.Progress{Promotions: []api.Promotion{{Phase: api.PhaseCatchingUp, Waiting: "orders-0 is at offset 10 of 40", Done: 10, Total: 40}}}))
	s.Await(t, `\rPromoting 2/4 \[.*\] +25%  orders-0 is at offset 10 of 40`)
	stopping.to(always(api.Progress{Topics: []api.TopicProgress{{Topic: "audit"}, {Topic: "orders", Waiting: hostile}}}))
	close(proved)
	s.Await(t, `\rWaiting \[=+> +\]  50%  1 of 2 topics  orders: grüß\\x1b`)
	stopping.to(always(api.Progress{}))
	s.end(t, 0)
	s.Await(t, `\r\x1b\[KPromoted mirror dr.\n$`)
}

func TestDescribeShowsThePromotionsUnderWay(t *testing.T) {
	status := api.MirrorStatus{Mirror: "dr", Promotions: []api.Promotion{
		{Phase: api.PhaseAwaitingQuiet, Waiting: "the source is quiet for 4s of 10s"},
		{Phase: api.PhaseCatchingUp, Topics: []string{"audit", "orders"}, Waiting: "orders-0 is PAUSED"},
	}}
	out := runCommand(t, "describe", "--mirror", "dr", "--endpoint", serving(t, routes{"/v1/mirrors/dr/status": always(status)}))
	must.Mention(t, out.stdout, "Promotion of the mirror: awaiting_quiet: the source is quiet for 4s of 10s", "Promotion of audit, orders: catching_up: orders-0 is PAUSED")
}

func TestTheWaitForAlignmentShowsABarAndEndsWithIt(t *testing.T) {
	colourTerminal(t)
	troubled, aligning := troubledStatus("it has diverged"), troubledStatus("")
	aligning.Topics = aligning.Topics[1:]
	status := switching(always(aligning))
	args := []string{"start", "--mirror", "dr", "--wait-for-alignment", "--endpoint", serving(t, routes{
		"/v1/mirrors/dr/start":    always(api.Result{Target: api.Target{Mirror: "dr"}}),
		"/v1/mirrors/dr/progress": always(api.Progress{}),
		"/v1/mirrors/dr/status":   status.serve,
	})}
	s := onTerminal(t, args...)
	s.Await(t, `\rAligning \[=+> +\]  38%  1 partition, about 1m30s left`)
	status.to(always(api.MirrorStatus{Topics: []api.TopicStatus{{Partitions: []api.PartitionStatus{{State: api.StateMirroring}}}}}))
	must.Mention(t, s.end(t, 0), "Started mirror dr.")

	status.to(always(troubled))
	if out := runCommand(t, args...); out.code != 4 || out.stderr != "Error: orders-10 cannot align: it has diverged\n" {
		t.Errorf("with a failed partition: %+v", out)
	}
}
