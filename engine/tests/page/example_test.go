package page

import (
	"context"
	"math"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	statuspage "github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi/page"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi/page/trend"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/logdiff"
)

// stage serves the page with a picture that the test makes up.
type stage struct {
	url     string
	handler http.Handler

	mu      sync.Mutex
	picture statuspage.Picture
	err     error
}

func newStage(t *testing.T, mirrors ...statuspage.Mirror) *stage {
	t.Helper()
	s := &stage{}
	s.set(nil, mirrors...)
	mux := http.NewServeMux()
	statuspage.Register(mux, func(context.Context) (statuspage.Picture, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.picture, s.err
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.url, s.handler = server.URL+"/", mux
	return s
}

func (s *stage) set(err error, mirrors ...statuspage.Mirror) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.picture, s.err = statuspage.Picture{DestinationClusterID: "q1Sh-9_ISia_zwGINzRvyQ", Mirrors: mirrors}, err
}

// healthy is a mirror that is ready, with a quarter of an hour of lag that has one burst in it.
func healthy(name, source string, partitions int, topics ...string) statuspage.Mirror {
	now := time.Now()
	status := api.MirrorStatus{Mirror: name, State: api.Mirroring, Settled: true, FailoverReady: true, WriteProtected: true}
	for i, topic := range topics {
		rows := make([]api.PartitionStatus, partitions)
		for p := range rows {
			end, lag := int64(48_113_907+7_919*p*(i+1)), int64((p*37+i*11)%90)
			rows[p] = api.PartitionStatus{
				Mirror: name, Topic: topic, Partition: int32(p), State: api.StateMirroring,
				SourceOffset: end, DestinationOffset: end - lag, Lag: lag, LagSeconds: new(float64(lag) / 200),
			}
		}
		status.Topics = append(status.Topics, api.TopicStatus{Topic: topic, State: api.Mirroring, Partitions: rows})
	}
	refreshed := now.Add(-41 * time.Second)
	status.Tasks = []api.TaskStatus{
		{Task: api.TaskTopics, LastSuccess: refreshed}, {Task: api.TaskConfigs, LastSuccess: refreshed},
		{Task: api.TaskGroups, LastSuccess: now.Add(-2 * time.Second)}, {Task: api.TaskACLs, LastSuccess: refreshed},
	}
	mirror := statuspage.Mirror{Source: []string{source}, Status: status}
	lag := trend.Measure(status.Topics, len(topics))
	mirror.Status.Failover = api.FailoverStatus{Outlook: api.OutlookWorks, AtStake: &api.Loss{
		Records: lag.Records, SourceSeenAgeSeconds: new(0.1), BehindSeconds: &lag.Seconds, RecoveryPointAgeSeconds: new(lag.Seconds + 0.1),
		GroupsSyncedAt: now.Add(-2 * time.Second), GroupsSyncedAgeSeconds: new(2.0),
	}}
	for age := trend.Span; age >= 0; age -= trend.Step {
		x := age.Minutes()
		factor := 1 + 0.2*math.Sin(7*x) + 0.15*math.Sin(23*x) + 7*math.Exp(-(x-6)*(x-6))
		sample := trend.Sample{At: now.Add(-age), Lag: lag}
		sample.Records, sample.Seconds = int64(float64(lag.Records)*factor), lag.Seconds*factor
		mirror.History = append(mirror.History, sample)
	}
	return mirror
}

// fail fails the first partitions of the mirror's first topic.
func fail(mirror statuspage.Mirror, partitions int, cause api.Cause, message string) statuspage.Mirror {
	topic := mirror.Status.Topics[0]
	for i := range partitions {
		p := &topic.Partitions[i]
		p.State, p.Cause, p.ErrorMessage, p.LagSeconds = api.StateFailed, cause, message, nil
		p.RetryAttempt = 7
	}
	mirror.Status.FailoverReady = false
	return mirror
}

// lost is a mirror whose source has been unavailable for 40 seconds.
func lost(name, source string) statuspage.Mirror {
	mirror := fail(healthy(name, source, 12, "payments"), 12, api.CauseSourceUnavailable, "")
	answer := &mirror.Status.Failover
	answer.SourceOutage = &api.SourceOutage{Partitions: 12, Whole: true, Detail: "read the topic's metadata on the source: " + source + ": nothing listens there"}
	answer.AtStake.SourceSeenAgeSeconds, answer.AtStake.RecoveryPointAgeSeconds, answer.AtStake.GroupsSyncedAgeSeconds = new(40.0), new(40.4), new(42.0)
	last := len(mirror.History) - 1
	for i := range 9 {
		s := &mirror.History[last-i]
		s.Records, s.Seconds, s.Known = answer.AtStake.Records, float64(40-5*i), 0
	}
	return mirror
}

// example is a mirror that has lost its source, a sound one, and one with a failure and an alignment.
func example() []statuspage.Mirror {
	troubled := fail(healthy("south-to-west", "kafka.south.example:9093", 6, "inventory", "shipments"), 1, api.CauseDiverged,
		logdiff.Failure(api.CauseDiverged, 0, "partition 0: something else wrote to the destination at offset 48113907").Message)
	troubled.Status.Failover.Caveats = []string{"1 partition is FAILED", "1 partition is LOG_ALIGNMENT"}
	aligning := &troubled.Status.Topics[1].Partitions[2]
	aligning.State, aligning.Alignment = api.StateLogAlignment, &api.Alignment{Step: "filling", Done: 31_000_000, Total: 48_000_000, SecondsLeft: 4}
	for i := range troubled.History {
		s, swell := &troubled.History[i], 1+0.3*math.Sin(float64(i)/19)+0.12*math.Sin(float64(i)/2.3)
		s.Records, s.Seconds = int64(456*swell), 0.4*swell
		if i > 150 {
			s.Known--
		}
	}
	return []statuspage.Mirror{
		lost("east-to-west", "kafka.east.example:9093"),
		healthy("north-to-west", "kafka.north.example:9093", 24, "clicks", "orders", "sessions", "users"), troubled,
	}
}
