package control

import (
	"fmt"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/lifecycle"
)

// checkTransition refuses a desired state that cannot follow the one in force, which is empty for something new.
func checkTransition(subject string, from, to api.DesiredState) error {
	legal := lifecycle.Legal(from)
	if to == "" || slices.Contains(legal, to) {
		return nil
	}
	condition := "is " + string(from)
	if from == "" {
		condition = "has copied nothing yet"
	}
	return api.Errorf(api.CodeIllegalTransition,
		"%s %s, so it cannot be %s, which promises that nothing is lost; the legal states are %q", subject, condition, to, legal).At("state")
}

// nextLatch returns the latch after a PUT. A failover sets it, and only a restart clears it.
func nextLatch(latch, wanted api.DesiredState, restart bool) api.DesiredState {
	switch {
	case wanted.FailedOver():
		return api.Further(latch, wanted)
	case restart:
		return ""
	default:
		return latch
	}
}

// warnOfLatch says that a failover stays in force against the spec of the topics or, without any, of the mirror.
func (c *changeSet) warnOfLatch(subject string, latch api.DesiredState, topics ...string) {
	c.warn(api.Warning{
		Summary: "A failover stays in force", Field: "state",
		Detail: fmt.Sprintf("The %s was %s, and remains in that state: the destination is writable and nothing is copied. "+
			"To record that, set the state to %q. To mirror again, change the state after that, or run `%s`.",
			subject, latch, latch, api.CommandStart.Line(c.mirror.Name, topics...)),
	})
}

// warnOfLatchedTopics names the topics that failed over without their spec saying so.
func (c *changeSet) warnOfLatchedTopics() {
	patterns := matcher(c.mirror)
	latched := c.where(func(t *topicChange) bool {
		return t.claim.Latch != "" && !t.claim.Spec.State.FailedOver() && !t.claim.Deleting && selected(t.claim, patterns)
	})
	if len(latched) > 0 && !c.mirror.Desired().FailedOver() {
		c.note("Some topics have failed over", "These topics of mirror %q stay writable, and are not copied: %s. "+
			"To mirror them again, run `%s`.", c.mirror.Name, list(names(latched)), api.CommandStart.Line(c.mirror.Name, names(latched)...))
	}
}
