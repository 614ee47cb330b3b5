package replication_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// safeguard is a part of the append protocol, and the change to the product's source that takes it out.
type safeguard struct {
	name string
	// faults is the profile under which it is needed.
	faults faultProfile
	// In file, the one occurrence of code becomes mutant, where $code stands for it and $off for the safeguard's switch.
	file, code, mutant string
}

const (
	writerFile  = "logwriter/writer.go"
	windowFile  = "logwriter/window.go"
	unackedFile = "logwriter/unacknowledged.go"
)

var safeguards = []safeguard{
	{
		"the second read of the log end", late, "logwriter/position.go",
		"replicated, err := w.log.HighWatermark(ctx)", "if $off { return at, nil }; $code",
	},
	{
		"the true log end in place of the high watermark", late, "../kafka/log.go",
		"return l.Cluster.Offset(ctx, l.Leader, lookup.LogEnd)", "if $off { return l.HighWatermark(ctx) }; $code",
	},
	{
		"one producer ID for all owners", late, "partition.go",
		"s.record, s.status = ", "if $off { record.Producer, record.Adopted = state.Producer{}, 1<<40 }; $code",
	},
	{
		"acks from all replicas", elections, "../kafka/appender.go",
		"req.Acks, req.TimeoutMillis = int16(acks), int32(produceTimeout.Milliseconds())", "$code; if $off { req.Acks = 1 }",
	},
	{
		"no blind resend", timely, "../kafka/sender.go",
		"got, err := s.exchange(s.ctx, to, writes)", "$code; if err != nil && $off { got, err = s.exchange(s.ctx, to, writes) }",
	},
	{"the read after several markers", timely, writerFile, "if count > 1", "$code && !$off"},
	{
		"the wait before a fence", timely, writerFile,
		"func (w *Writer) Fence(ctx context.Context) error {", "$code if $off { w.unacked.since = time.Now().Add(-FenceDelay) }",
	},
	{"the wait before an old batch is sent again", oldAndLate, writerFile, "timestamp(raw).Before(oldest)", "$code && !$off"},
	{
		"the fence", late, writerFile,
		"if _, err := w.begin(ctx); err != nil {", "if $off { w.unacked = unacknowledged{}; return w.Pad(ctx, 1) }; $code",
	},
	{"the fence's producer epoch", late, "../kafka/appender.go", "for range w.markers.Count {", "if $off { marker.ProducerEpoch = 0 }; $code"},
	{"the stored fence counter", late, writerFile, "stored.Epoch = highest + 1", "$code; if $off { w.reservedEpoch = stored.Epoch; return stored.Epoch, nil }"},
	{"the lease check", timely, "../kafka/write.go", "case !w.lease.Valid()", "$code && !$off"},
	{"the check of the acknowledged offset", intruders, writerFile, "case ack.BaseOffset != w.end", "$code && !$off"},
	{"the comparison of the tail with the source", late, "position.go", "return r, v.checkTail(ctx, r, from)", "if $off { return r, nil }; $code"},
	{"the search for foreign writes", intruders, "position.go", "floor := max(start, record.Adopted)", "if $off { return from, nil }; $code"},
	{"the fence before repeats", changes, "repeats.go", "p.writer.NeedsFence() && record.Padded", "$code && !$off"},
	{"the stored range of the repeats", failover, "repeats.go", "p.last = batch", "if $off { return nil }; $code"},
	{"the seal of a stop", failover, "partition.go", "if err := p.stopper.seal(ctx)", "if $off { return p.stopper.storeStop(ctx, ended, failingOver) }; $code"},
	{"the end of a window at an error", windows, "../kafka/write.go", "return got.err == nil &&", "return $off || got.err == nil &&"},
	{"the end of a window at another offset", intruders, "../kafka/write.go", "got.value.BaseOffset == w.batch().Offset", "($code || $off)"},
	{"the recent batch before a window", gapless, windowFile, "r.anchor.timestamp.After(oldest)", "$code || $off"},
	{"the recent batches in a window", gapless, windowFile, "timestamp(writes[n].Batch).After(oldest)", "($code || $off)"},
	{"the broker's own producer.id.expiration.ms", gapless, writerFile, "expiration, err := w.log.ProducerExpiration(ctx)", "$code; if $off { expiration = 0 }"},
	{"the wait before an old batch that follows a retry", gapless, unackedFile, "*u = unacknowledged{since: u.since}", "$code; if $off { u.forget() }"},
	{"the deadline for a marker after a window", windows, "../kafka/write.go", "time.Now().After(w.markers.SendBy)", "$code && !$off"},
	{"the read after a window that ends with a marker", cutShort, windowFile, "last.Count > 1", "$code || $off"},
	{"counting only what is replicated", windows, "append.go", "a.confirmed(writes[:outcome.Confirmed])", "if $off { outcome.Confirmed = outcome.Acknowledged }; $code"},
	{"the wait for a write beyond the log end", windows, writerFile, "w.unacked.mayLandBeyond(w.end, w.syncedAt)", "$code && !$off"},
	{"the memory of a write beyond the log end", lateStop, unackedFile, "u.furthest < end", "($code || $off)"},
	{"the doubt about a previous owner's window", lateStop, "logwriter/position.go", "elected || w.identity", "elected && !$off || w.identity"},
	{"the doubt of a stop about its last markers", cutShort, "stop.go", "verified >= 0", "$code && !$off"},
	{"that doubt where no steps were kept", cutShort, "finish.go", "from, recordsEnd := f.verifier.verifiedEnd, at.end", "$code; if $off { from = -1 }"},
	{"the seal against a late fence", lateMarks, writerFile, "|| w.fenceMissing()", "$code && !$off"},
	{"the replicated batch after a trim", purged, "position.go", "v.writer.BeforeTrim()", "if !$off { $code }"},
}

// rareSafeguards are needed in too few schedules to be searched for each time, so each is listed under a seed that needs it.
// If a change moves that schedule, the failing test searches on from there, and -schedules lets it search for longer.
var rareSafeguards = map[uint64]safeguard{
	650:   {"the search for a displaced batch", displaces, "logwriter/misplaced.go", "if !doubted", "$code || $off"},
	3734:  {"the doubt of a stop about a marker after its last write", cutShort, "stop.go", "from = min(from, ended.at)", "if !$off { $code }"},
	25615: {"a new epoch for a seal without a position", displaces, writerFile, "if !w.synced {\n\t\t// A fence", "if !w.synced && !$off {\n// A fence"},
	20079: {"the wait after a restart of the sequence", windows, writerFile, "if w.sequenceRestarted()", "$code && !$off"},
	19994: {"telling the next owner of a write beyond the log end", lateStop, "logwriter/position.go", "; beyond != ", "; !$off && beyond != "},
}

// buildMutants compiles these tests against a copy of the product in which $WITHOUT names a safeguard to switch off.
func buildMutants(t *testing.T) string {
	t.Helper()
	sources := map[string]string{}
	for _, s := range slices.AppendSeq(slices.Clone(safeguards), maps.Values(rareSafeguards)) {
		path := must(filepath.Abs(s.file))
		source := cmp.Or(sources[path], string(must(os.ReadFile(path))))
		if n := strings.Count(source, s.code); n != 1 {
			t.Fatalf("%s should have %q once, for %s, but has it %d times", s.file, s.code, s.name, n)
		}
		mutant := strings.NewReplacer("$code", s.code, "$off", fmt.Sprintf("(without == %q)", s.name)).Replace(s.mutant)
		sources[path] = strings.Replace(source, s.code, mutant, 1)
		folder := filepath.Dir(path)
		sources[filepath.Join(folder, "without.go")] = fmt.Sprintf(`package %s; import "os"; var without = os.Getenv("WITHOUT")`, filepath.Base(folder))
	}
	scratch, replace := t.TempDir(), map[string]string{}
	save := func(name string, content []byte) string {
		path := filepath.Join(scratch, name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for path, source := range sources {
		replace[path] = save(strconv.Itoa(len(replace)), []byte(source))
	}
	overlay := save("overlay.json", must(json.Marshal(struct{ Replace map[string]string }{replace})))
	program := filepath.Join(scratch, "mutants.test")
	if out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", program).CombinedOutput(); err != nil {
		t.Fatalf("build the mutants: %v\n%s", err, out)
	}
	return program
}

func TestRemovingAnySafeguardMakesTheSimulationFail(t *testing.T) {
	program, patience := buildMutants(t), max(2000, *schedules)
	search := func(s safeguard, from uint64) {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			if err := simulate(t, from, s.faults).verdict(); err != nil {
				t.Fatalf("with it, -seed=%d %s: %v", from, brokenPromise, err)
			}
			run := exec.CommandContext(t.Context(), program,
				"-test.run=^TestNoScheduleMisplacesARecordOrHidesAFault$/"+s.faults.name, fmt.Sprint("-seed=", from), fmt.Sprint("-schedules=", patience))
			run.Env = append(os.Environ(), "WITHOUT="+s.name)
			out, err := run.CombinedOutput()
			if found := regexp.MustCompile(`-seed=\d+ ` + brokenPromise + `.*`).Find(out); found != nil {
				t.Logf("%s", found)
			} else {
				t.Errorf("none of %d schedules without it %s (%v):\n%s", patience, brokenPromise, err, out)
			}
		})
	}
	for _, s := range safeguards {
		search(s, 0)
	}
	for seed, s := range rareSafeguards {
		search(s, seed)
	}
}
