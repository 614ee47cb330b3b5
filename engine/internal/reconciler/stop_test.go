package reconciler

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/lifecycle"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// busyTopic returns a copied topic with a config override, whose stop leaves an offset gap.
func busyTopic(t *testing.T) *scenario {
	s := newScenario(t)
	s.source.SetTopicConfigs(t, topicName, "compression.type=gzip")
	s.source.Fill(t, topicName, 5)
	s.sourceEnds = s.source.EndOffsets(t, topicName)
	s.run(t, "")
	s.putMirror(api.MirrorSpec{RefreshInterval: "100ms", FailoverOffsetGap: "10s"})
	s.store.Put(func(tx *state.Tx) {
		for _, record := range s.stored().partitions() {
			record.Pace = state.SourcePace{End: 5, PerSecond: 2, SeenAt: time.Now()}
			replication.Put(tx, topicName, record)
		}
	})
	if len(s.stored().copy().Configs.Held) == 0 {
		t.Fatal("the topic has no config override")
	}
	s.ask(api.Stopped, false, false, false)
	s.takeOver(true)
	return s
}

func (s *scenario) requireStoredGaps(t *testing.T) {
	t.Helper()
	ends := s.destination.EndOffsets(t, topicName)
	for _, p := range s.stored().partitions() {
		if stop := p.Stop; !stop.Gap.Ended || stop.GapIncomplete() || stop.LastMirrored != 5 || stop.LogEnd != ends[p.Partition] || stop.LogEnd < 25 {
			t.Errorf("partition %d ends at %d, and has stored %+v with the gap %+v", p.Partition, ends[p.Partition], stop, stop.Gap)
		}
	}
}

func TestAGapAndTheConfigsAreStoredWholeAfterACrashAtAnyStepOfAStop(t *testing.T) {
	t.Parallel()
	for _, step := range []lifecycle.Step{lifecycle.HaltPartitions, lifecycle.RestoreConfigs, lifecycle.GrantWrites, lifecycle.FinishStop} {
		t.Run(string(step), func(t *testing.T) {
			t.Parallel()
			s := busyTopic(t)
			s.run(t, step)
			ends := s.destination.EndOffsets(t, topicName)

			s.takeOver(true)
			s.run(t, "")

			s.requireStoredGaps(t)
			if now := s.destination.EndOffsets(t, topicName); !slices.Equal(now, ends) {
				t.Errorf("the next owner moved the logs' ends from %v to %v", ends, now)
			}
			copied, codec := s.stored().copy(), s.destination.TopicConfigs(t, topicName)["compression.type"]
			if !copied.Writable || !copied.Stopped || len(copied.Configs.Held) > 0 || codec != "gzip" {
				t.Errorf("the topic has compression.type=%s, and has stored %+v", codec, copied)
			}
		})
	}
}

func TestAGapIsStoredWhenItsStopIsWithdrawn(t *testing.T) {
	t.Parallel()
	s := busyTopic(t)
	s.run(t, lifecycle.HaltPartitions)
	s.ask(api.Mirroring, false, false, false)
	s.run(t, lifecycle.HaltPartitions)
	s.requireStoredGaps(t)
}

func TestAGapIsStoredNoLaterThanTheGrantOfWrites(t *testing.T) {
	t.Parallel()
	s := busyTopic(t)
	s.store.Put(func(tx *state.Tx) { state.ACLTopics.Put(tx, state.ACLHome, topicName, state.ACLTopic{Source: "id"}) })
	s.run(t, lifecycle.RestoreConfigs)
	// No ACL task runs, so the step waits until it is cancelled.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	if err := s.runner.stopper.grantWrites(ctx); err == nil || !s.stored().copy().Writable {
		t.Errorf("the grant ended with the error %v, and stored %+v", err, s.stored().copy())
	}
	s.requireStoredGaps(t)
}

// countingLease counts the updates that each take a commit to the state topic.
type countingLease struct {
	state.Lease
	updates chan struct{}
}

func (l countingLease) Update(ctx context.Context, change func(*state.Tx) error) error {
	l.updates <- struct{}{}
	return l.Lease.Update(ctx, change)
}

func TestAStopWithoutACLsStoresEachPartitionOnceAndThenTheTopicOnce(t *testing.T) {
	t.Parallel()
	s := busyTopic(t)
	lease := countingLease{s.config.Lease, make(chan struct{}, 100)}
	s.config.Lease = lease
	s.takeOver(true)

	s.run(t, "")

	if s.requireStoredGaps(t); len(lease.updates) != 3 {
		t.Errorf("the stop of two partitions made %d updates", len(lease.updates))
	}
}
