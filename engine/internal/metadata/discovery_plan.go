package metadata

import (
	"fmt"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Claimable decides on a source topic that the mirror's patterns select. A
// reason is given where the user would otherwise wonder why it is not mirrored.
func Claimable(records state.Reader, mirror state.Mirror, topic string) (ok bool, reason string) {
	home := state.TopicHome(topic)
	if claim, claimed := state.Topics.Get(records, home, ""); claimed {
		if claim.MirrorID == mirror.ID {
			return false, ""
		}
		return false, fmt.Sprintf("mirror %q has a topic of this name; exclude it from one of the two", claim.Mirror)
	}
	if copied, _ := state.Copies.Get(records, home, ""); copied.MirrorID == mirror.ID && copied.Stopped {
		return false, "this mirror stopped and released it; start it by name to mirror it again"
	}
	return true, ""
}

// Dropped reports that a topic was claimed by a pattern which no longer selects it, and still has to be stopped.
func Dropped(claim state.Topic, patterns api.Matcher) bool {
	return !claim.Declared && !claim.Deleting && !claim.Latch.FailedOver() && !patterns.Match(claim.Name)
}
