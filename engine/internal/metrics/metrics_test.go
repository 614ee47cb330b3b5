package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metrics"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/statetest"
)

const want = `kafka_mirror_copied_batches_total{mirror="dr",topic="orders"} 33
kafka_mirror_copied_bytes_total{mirror="dr",topic="orders"} 22
kafka_mirror_copied_records_total{mirror="dr",topic="orders"} 11
kafka_mirror_failed_partitions{cause="diverged",mirror="dr",topic="orders"} 1
kafka_mirror_filler_offsets_total{mirror="dr",topic="orders"} 66
kafka_mirror_lag_offsets{mirror="dr",partition="0",topic="orders"} 8
kafka_mirror_lost_offsets_total{mirror="dr",topic="orders"} 7
kafka_mirror_padding_offsets_total{mirror="dr",topic="orders"} 55
kafka_mirror_partitions{mirror="dr",state="EPOCH_FENCING"} 0
kafka_mirror_partitions{mirror="dr",state="FAILED"} 1
kafka_mirror_partitions{mirror="dr",state="LOG_ALIGNMENT"} 0
kafka_mirror_partitions{mirror="dr",state="MIRRORING"} 1
kafka_mirror_partitions{mirror="dr",state="PAUSED"} 0
kafka_mirror_partitions{mirror="dr",state="PAUSING"} 0
kafka_mirror_partitions{mirror="dr",state="STOPPED"} 0
kafka_mirror_partitions{mirror="dr",state="STOPPING"} 0
kafka_mirror_partitions{mirror="dr",state="ULE_RECOVERY"} 0
kafka_mirror_partitions{mirror="dr",state="UNKNOWN"} 0
kafka_mirror_reencoded_batches_total{mirror="dr",topic="orders"} 44
kafka_mirror_source_seen_timestamp_seconds{mirror="dr",topic="orders"} 400
kafka_mirror_sync_errors_total{mirror="dr",task="acls"} 3
kafka_mirror_sync_errors_total{mirror="dr",task="groups"} 0
kafka_mirror_sync_last_success_timestamp_seconds{mirror="dr",task="acls"} 0
kafka_mirror_sync_last_success_timestamp_seconds{mirror="dr",task="groups"} 600
kafka_mirror_topics{mirror="dr"} 1
`

func report(string, []string) api.EngineReport {
	return api.EngineReport{
		Topics: []api.TopicStatus{{Topic: "orders", Partitions: []api.PartitionStatus{
			{
				Partition: 0, State: api.StateMirroring, Lag: 8, LostOffsets: 7, SourceSeenAt: time.Unix(500, 0),
				Copied: api.Counters{Records: 1, Bytes: 2, Batches: 3, ReencodedBatches: 4, Padding: 5, Filler: 6},
			},
			{
				Partition: 1, State: api.StateFailed, Cause: api.CauseDiverged, Lag: api.UnknownOffset, SourceSeenAt: time.Unix(400, 0),
				Copied: api.Counters{Records: 10, Bytes: 20, Batches: 30, ReencodedBatches: 40, Padding: 50, Filler: 60},
			},
		}}},
		Tasks: []api.TaskStatus{{Task: api.TaskGroups, LastSuccess: time.Unix(600, 0)}, {Task: api.TaskACLs, Errors: 3}},
	}
}

func TestAScrapeShowsTheMirrorsOfThatMoment(t *testing.T) {
	store := statetest.New()
	handler := metrics.Handler(metrics.Reports(store.View(), report))
	scrape := func() string {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
		var ours strings.Builder
		for line := range strings.Lines(response.Body.String()) {
			if strings.HasPrefix(line, "kafka_mirror_") {
				ours.WriteString(line)
			}
		}
		return ours.String()
	}

	store.Put(func(tx *state.Tx) { state.Mirrors.Put(tx, state.MirrorHome("dr"), "", state.Mirror{Name: "dr"}) })
	if diff := cmp.Diff(want, scrape()); diff != "" {
		t.Errorf("metrics (-want +got):\n%s", diff)
	}
	store.Put(func(tx *state.Tx) { state.Mirrors.Delete(tx, state.MirrorHome("dr"), "") })
	if left := scrape(); left != "" {
		t.Errorf("a deleted mirror left series:\n%s", left)
	}
}
