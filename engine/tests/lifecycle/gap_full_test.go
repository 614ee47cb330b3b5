//go:build full

package lifecycle

import (
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

func TestAStopWhoseMarkersAndSealsGetNoReplyFinishes(t *testing.T) {
	t.Parallel()
	p := withGap(t, 1)
	p.loseSource(t, 1)
	// More replies than the stop has time to ask for.
	for range 200 {
		p.dstLink.HoldReply(kafkatest.Pads(p.topic)).Drop()
	}
	p.Run(t, api.CommandStop)
	allIn(t, p.Mirror, api.StateStopped)
	p.dst.AssertNextOffset(t, p.topic, 0, p.Status(t).Topics[0].Partitions[0].DestinationOffset)
}
