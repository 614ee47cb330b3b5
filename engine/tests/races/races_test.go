package races_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

func TestABatchLandingBetweenTheReadsOfThePositionIsWrittenOnce(t *testing.T) {
	inEverySetting(t, func(s *stage) {
		batch := s.proxy.HoldRequest(kafkatest.Writes(s.topic))
		s.write()
		batch.Wait(s.t)
		read := s.proxy.HoldRequest(kafkatest.HasKey(kmsg.DescribeProducers))
		s.orphan(batch)
		read.Wait(s.t)
		s.land(batch)
		s.forget()
		s.land(read)
		s.wantMirrored()
	})
}

func TestABatchLandingJustBeforeItsRepeatIsWrittenOnce(t *testing.T) {
	inEverySetting(t, func(s *stage) {
		batch := s.proxy.HoldRequest(kafkatest.Writes(s.topic))
		repeat := s.proxy.HoldRequest(kafkatest.Writes(s.topic))
		s.write()
		s.orphan(batch)
		repeat.Wait(s.t)
		// The broker remembers the producer from here on: nothing protects against an expiry between these two.
		s.land(batch)
		s.land(repeat)
		s.wantMirrored()
	})
}

func TestAMarkerLandingJustBeforeTheFenceMisplacesNothing(t *testing.T) {
	inEverySetting(t, func(s *stage) {
		marker := s.lostMarker()
		fence := s.proxy.HoldRequest(kafkatest.Pads(s.topic))
		s.write()
		s.orphan(marker)
		fence.Wait(s.t)
		s.land(marker)
		s.land(fence)
		s.wantOvershoot(4)
	})
}

func TestAMarkerLandingJustAfterTheFenceIsRefused(t *testing.T) {
	inEverySetting(t, func(s *stage) {
		marker := s.lostMarker()
		batch := s.proxy.HoldRequest(kafkatest.Writes(s.topic))
		s.write()
		s.orphan(marker)
		batch.Wait(s.t)
		s.land(marker)
		s.land(batch)
		s.wantMirrored()
	})
}

// lostFence leaves a fence on its way to a gap that the marker before it has filled.
func (s *stage) lostFence() *kafkatest.Hold {
	marker := s.lostMarker()
	fence := s.proxy.HoldRequest(kafkatest.Pads(s.topic))
	marker.Cut(s.t)
	fence.Wait(s.t)
	s.land(marker)
	s.orphan(fence)
	return fence
}

func TestAFenceLandingJustBeforeTheNextBatchMisplacesNothing(t *testing.T) {
	inEverySetting(t, func(s *stage) {
		fence := s.lostFence()
		batch := s.proxy.HoldRequest(kafkatest.Writes(s.topic))
		s.write()
		batch.Wait(s.t)
		s.land(fence)
		s.land(batch)
		s.wantOvershoot(4)
	})
}

func TestAFenceLandingJustAfterTheNextBatchMisplacesNothing(t *testing.T) {
	inEverySetting(t, func(s *stage) {
		fence := s.lostFence()
		s.wantMirrored()
		s.forget()
		s.land(fence)
		s.wantOvershoot(7)
	})
}

func TestAFenceThatBatchesHavePassedCannotLandAfterAStop(t *testing.T) {
	inSettings(t, func(s *stage) {
		fence := s.lostFence()
		s.wantMirrored()
		s.mirror.Run(s.t, api.CommandStop)
		end := s.destination.EndOffsets(s.t, s.topic)[0]
		s.land(fence)
		s.destination.AssertEnds(s.t, s.topic, end)
	}, sameOwner, newOwner)
}

// A broker that forgets a producer, and then gets a marker from it, expects sequence 0 again in the same epoch.
func TestAnEarlierBatchWithTheSameSequenceIsNotTakenForAMisplacedOne(t *testing.T) {
	inSettings(t, func(s *stage) {
		s.abort()
		lost := s.proxy.HoldRequest(func(request kmsg.Request) bool {
			var batch kmsg.RecordBatch
			return kafkatest.Writes(s.topic)(request) &&
				batch.ReadFrom(request.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records) == nil && batch.FirstSequence == 0
		})
		s.write()
		lost.Cut(s.t)
		s.wantMirrored()
	}, expired)
}
