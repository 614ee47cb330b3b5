//go:build full

package prefix

import (
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

// Older brokers name topics in their fetches, and answer for one group at a time.
func TestAnOldSourceIsMirroredUnderAPrefix(t *testing.T) {
	t.Parallel()
	for _, version := range []kafkatest.Version{kafkatest.V2_1, kafkatest.V3_9} {
		t.Run(string(version), func(t *testing.T) { mirrorUnderAPrefix(t, kafkatest.Start(t, kafkatest.Options{Version: version})) })
	}
}
