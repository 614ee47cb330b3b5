package logs

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/kafkatest"
)

const compact = "cleanup.policy=compact"

func sharedClusters(t testing.TB) (source, destination *kafkatest.Cluster) {
	t.Helper()
	return kafkatest.Source(t), kafkatest.Destination(t)
}

// startMirror mirrors the topics with an engine of the test's own.
func startMirror(t testing.TB, source, destination *kafkatest.Cluster, topics ...string) *enginetest.Mirror {
	t.Helper()
	return enginetest.Start(t, destination, enginetest.Options{}).CreateMirror(t, enginetest.Spec(source), topics...)
}

// verify runs the command, and checks that its exit status agrees with its report.
func verify(t testing.TB, m *enginetest.Mirror, args ...string) api.VerifyReport {
	t.Helper()
	out := m.Engine.TryCLI(t, append([]string{"verify", "--mirror", m.Name, "--json"}, args...)...)
	var report api.VerifyReport
	if err := json.Unmarshal([]byte(out.Stdout), &report); err != nil || report.Equal != (out.ExitCode == 0) {
		t.Fatalf("verify exited with %d and printed:\n%s%s", out.ExitCode, out.Stdout, out.Stderr)
	}
	return report
}

// requireVerified returns the number of records that verify found equal.
func requireVerified(t testing.TB, m *enginetest.Mirror) (records int64) {
	t.Helper()
	for _, p := range verify(t, m).Partitions {
		if p.Verdict != api.VerdictEqual {
			t.Fatalf("verify says %+v, with difference %+v", p, p.Difference)
		}
		records += p.Records
	}
	return records
}

// waitMetric waits until the topic's counter has a value that accept takes.
func waitMetric(t *testing.T, m *enginetest.Mirror, name, topic string, accept func(int64) bool) {
	t.Helper()
	line := regexp.MustCompile(`(?m)^kafka_mirror_` + name + `\{.*topic="` + regexp.QuoteMeta(topic) + `".*\} (\S+)$`)
	kafkatest.Eventually(t, "the metric "+name, func() error {
		response, err := http.Get(m.Engine.Endpoint() + "/metrics")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		match := line.FindSubmatch(body)
		if err != nil || match == nil {
			return fmt.Errorf("it is missing from %d bytes of metrics (error %w)", len(body), err)
		}
		if value, err := strconv.ParseFloat(string(match[1]), 64); err != nil || !accept(int64(value)) {
			return fmt.Errorf("it is %s", match[1])
		}
		return nil
	})
}

func requireEqual[T any](t testing.TB, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func requireMentions(t testing.TB, message string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(message, part) {
			t.Errorf("%q does not mention %q", message, part)
		}
	}
}

// requireOwnConfigs checks that nothing that alignment holds is left on the destination.
func requireOwnConfigs(t testing.TB, source, destination *kafkatest.Cluster, topic string) {
	t.Helper()
	want, got := source.TopicConfigs(t, topic), destination.TopicConfigs(t, topic)
	for _, name := range []string{
		"cleanup.policy", "retention.ms", "retention.bytes", "segment.ms", "segment.bytes", "delete.retention.ms",
		"min.cleanable.dirty.ratio", "min.compaction.lag.ms", "max.compaction.lag.ms",
	} {
		if got[name] != want[name] {
			t.Errorf("%s is %s on the destination and %s on the source", name, got[name], want[name])
		}
	}
}

// requireNextWriteAt writes one record to a partition that has failed over.
func requireNextWriteAt(t *testing.T, destination *kafkatest.Cluster, topic string, partition int32, want int64) {
	t.Helper()
	records := kafkatest.Records(topic, partition, 1)
	destination.Produce(t, records)
	requireEqual(t, "the offset of the first write after the failover", want, records[0].Offset)
}

// keyed returns a record for partition 0. A nil value makes a tombstone.
func keyed(topic, key string, value []byte) *kgo.Record {
	return &kgo.Record{Topic: topic, Key: []byte(key), Value: value}
}

func offsetsOf(records []*kgo.Record) []int64 {
	offsets := make([]int64, len(records))
	for i, r := range records {
		offsets[i] = r.Offset
	}
	return offsets
}

func mentions(lines []string, part string) bool {
	return slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, part) })
}
