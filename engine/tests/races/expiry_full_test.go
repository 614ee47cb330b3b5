//go:build full

package races_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

func TestOnlyAMarkerFollowsAnUnreplicatedBatchThatIsNotRecent(t *testing.T) {
	t.Parallel()
	t.Run("while the broker expires the producer", func(t *testing.T) {
		t.Parallel()
		wantOnlyMarkersAfterUnreplicated(newStage(t, expired))
	})
	t.Run("at just over half of the expiration", func(t *testing.T) {
		t.Parallel()
		wantOnlyMarkersAfterUnreplicated(newStageOn(t, sameOwner, kafkatest.Destination(t), 13*time.Hour))
	})
}

func wantOnlyMarkersAfterUnreplicated(s *stage) {
	writes, transaction := s.writes(), s.source.Transactor(s.t)
	for range 3 {
		for range 2 {
			for range backlogBatches / 2 {
				transaction.Produce(s.t, s.records(batchRecords))
			}
			transaction.Commit(s.t)
		}
		s.backlog()
		s.wantMirrored()
		s.forget()
	}
	s.wantMirrored()
	got := writes()
	if windows := strings.Count(got, leaderOnlyBatch); windows == 0 || windows != strings.Count(got, leaderOnlyBatch+markerWrite) {
		s.t.Errorf("want batches with acks=1, and a marker after each: %s", got)
	}
}

func TestRecordsThatAreAnHourOldGoInWindows(t *testing.T) {
	t.Parallel()
	newStageOn(t, sameOwner, kafkatest.Destination(t), time.Hour).wantWindows()
}

// The broker expects sequence 0 again after the marker, and would take the late batch once the numbers had caught up with it.
func TestALateBatchIsNotStoredAgainAfterTheBrokerHasRestartedTheSequence(t *testing.T) {
	t.Parallel()
	for _, next := range []setting{sameOwner, newOwner} {
		t.Run(string(next), func(t *testing.T) {
			t.Parallel()
			s := newStage(t, expired)
			s.abort()
			s.setting, s.age = next, 0
			batch := s.proxy.HoldRequest(kafkatest.Writes(s.topic))
			s.write()
			s.orphan(batch)
			// A retry that did not wait for the batch would have been made by now.
			time.Sleep(10 * time.Second)
			s.landRefused(batch, kerr.OutOfOrderSequenceNumber)
			s.wantMirrored()
		})
	}
}
