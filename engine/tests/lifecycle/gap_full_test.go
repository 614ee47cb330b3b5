//go:build full

package lifecycle

import (
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

func TestAStopWhoseMarkersAndSealsGetNoReplyFinishesAndSaysSo(t *testing.T) {
	t.Parallel()
	p := withGap(t, 1)
	p.loseSource(t, 1)
	// These are more requests than the stop has time to send.
	for range 200 {
		p.dstLink.HoldRequest(kafkatest.Pads(p.topic)).Drop()
	}
	p.Run(t, api.CommandStop)
	allIn(t, p.Mirror, api.StateStopped)
	p.WaitProblem(t, api.ProblemGapIncomplete, p.topic)
	p.dst.AssertNextOffset(t, p.topic, 0, busyRecords)
}
