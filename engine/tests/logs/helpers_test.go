package logs

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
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

// startUnrefreshedMirror starts a mirror whose next refresh comes after the test, so that no periodic check finds a change first.
func startUnrefreshedMirror(t testing.TB, source, destination *kafkatest.Cluster, topics ...string) *enginetest.Mirror {
	t.Helper()
	spec := enginetest.Spec(source)
	spec.RefreshInterval = "1h"
	return enginetest.Start(t, destination, enginetest.Options{}).CreateMirror(t, spec, topics...)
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
	kafkatest.Eventually(t, "the metric "+name, func() error {
		if value := m.Engine.Metric(t, "kafka_mirror_"+name+`\{.*topic="`+regexp.QuoteMeta(topic)+`".*\}`); !accept(int64(value)) {
			return fmt.Errorf("it is %v", value)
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

// requireOwnConfigs checks that nothing that alignment holds is left on the destination.
func requireOwnConfigs(t testing.TB, source, destination *kafkatest.Cluster, topic string) {
	t.Helper()
	kafkatest.Eventually(t, "the destination's topic has its own configs", func() error {
		want, got := source.TopicConfigs(t, topic), destination.TopicConfigs(t, topic)
		for _, name := range []string{
			"cleanup.policy", "retention.ms", "retention.bytes", "segment.ms", "segment.bytes", "delete.retention.ms",
			"min.cleanable.dirty.ratio", "min.compaction.lag.ms", "max.compaction.lag.ms",
		} {
			if got[name] != want[name] {
				return fmt.Errorf("%s is %s on the destination and %s on the source", name, got[name], want[name])
			}
		}
		return nil
	})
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

func anyHolds(lines []string, part string) bool {
	return slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, part) })
}
