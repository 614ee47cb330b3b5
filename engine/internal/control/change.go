package control

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// changeSet is a change that has not been stored: the records as they are, and as they would be.
type changeSet struct {
	options api.Options
	// stored is nil for a new mirror.
	stored *state.Mirror
	mirror state.Mirror
	// whole is set when the change is to the mirror. Until it has been reviewed, topics then holds all that the mirror has.
	whole  bool
	topics []*topicChange
	// single is set when the change came to the address of its one topic.
	single bool
	// rebuild, recover and acknowledge are what the change asks for, where a topic needs it.
	rebuild, recover, acknowledge bool

	intent intent
	// forced names the topics that may be rebuilt while producers write to them.
	forced []string
	// acceptsLoss is set when the change ends the halt after a loss of state, and afterLossAccepted when one will come before it.
	acceptsLoss, afterLossAccepted bool

	// prepared holds the source settings that came with the request, if any did.
	prepared *clients.Prepared
	// source is set once the source has answered; sourceErr is why a dry run gave up on it.
	source    *source
	sourceErr error
	// sourceTopics holds the source's topics, once they were listed.
	sourceTopics []string
	warnings     []api.Warning
}

// topicChange is one topic's part of a change.
type topicChange struct {
	// stored is nil for a topic that the mirror does not have yet.
	stored *state.Topic
	claim  state.Topic
	// own is set when the change writes the claim. Discovery writes those that follow from patterns.
	own bool
	// from and to are the desired states in force; from is empty for a new topic.
	from, to         api.DesiredState
	rebuild, recover bool
	// released is set when the mirror gives the topic up, and deleted when it also deletes it.
	released, deleted bool
	// observed is the state of its partition that is furthest from MIRRORING, if the engines were asked.
	observed  api.PartitionState
	alignment int64
	atStake   int64
	// differences is how each partition departs from the source, and the counts are those of its rebuild.
	differences     []*state.Failure
	saved, recopied int64
	// copyFrom is [logdiff.Finding.CopyFrom] for a topic that is adopted, and kept counts the offsets of its new tails.
	copyFrom []int64
	kept     int64
	// bytes estimates what an adopted or rebuilt topic copies, or is -1. gap counts the offsets that its stop would skip.
	bytes, gap int64
}

func (c *changeSet) warn(w api.Warning) { c.warnings = append(c.warnings, w) }

func (c *changeSet) note(summary, format string, args ...any) {
	c.warn(api.Warning{Summary: summary, Detail: fmt.Sprintf(format, args...)})
}

func (c *changeSet) noteIfAny(topics []string, summary, format string) {
	if len(topics) > 0 {
		c.note(summary, format, list(topics))
	}
}

// add makes a stored claim part of the change.
func (c *changeSet) add(claim state.Topic) *topicChange {
	t := &topicChange{stored: &claim, claim: claim}
	c.topics = append(c.topics, t)
	return t
}

// addNew makes a topic part of the change that the mirror does not have yet.
func (c *changeSet) addNew(name string) *topicChange {
	t := &topicChange{claim: c.mirror.Claim(name)}
	c.topics = append(c.topics, t)
	return t
}

// resolve works out each topic's desired state before and after.
func (c *changeSet) resolve() {
	slices.SortFunc(c.topics, func(a, b *topicChange) int { return cmp.Compare(a.claim.Name, b.claim.Name) })
	for _, t := range c.topics {
		if t.to = t.claim.Desired(c.mirror); t.stored != nil {
			t.from = t.stored.Desired(*c.stored)
		}
	}
}

// endCatchUp clears CatchUpUntil, which an unfinished promotion may have left, in the records that the change writes.
func (c *changeSet) endCatchUp() {
	if c.whole {
		c.mirror.Requests.CatchUpUntil = time.Time{}
	}
	for _, t := range c.where(func(t *topicChange) bool { return t.own }) {
		t.claim.Requests.CatchUpUntil = time.Time{}
	}
}

// where returns the change's topics that pass the test.
func (c *changeSet) where(test func(*topicChange) bool) []*topicChange {
	return slices.DeleteFunc(slices.Clone(c.topics), func(t *topicChange) bool { return !test(t) })
}

func names(topics []*topicChange) []string {
	list := make([]string, len(topics))
	for i, t := range topics {
		list[i] = t.claim.Name
	}
	return list
}

func claimsOf(topics []*topicChange) []state.Topic {
	claims := make([]state.Topic, len(topics))
	for i, t := range topics {
		claims[i] = *t.stored
	}
	return claims
}

// running reports a topic that has begun and has not failed over.
func (t *topicChange) running() bool { return t.from != "" && !t.from.FailedOver() }

// adopted reports a topic whose copy goes on after records that the destination has.
func (t *topicChange) adopted() bool {
	return !t.rebuild && slices.ContainsFunc(t.copyFrom, func(offset int64) bool { return offset > 0 })
}

func (t *topicChange) restarts() bool  { return t.from.FailedOver() && !t.to.FailedOver() }
func (t *topicChange) starts() bool    { return !t.running() && !t.to.FailedOver() }
func (t *topicChange) failsOver() bool { return t.running() && t.to.FailedOver() }
func (t *topicChange) promoted() bool  { return t.running() && t.to == api.Promoted }

func (t *topicChange) changed() bool {
	return t.own && (t.stored == nil || !reflect.DeepEqual(*t.stored, t.claim))
}

func (c *changeSet) changed() bool {
	return c.whole && (c.stored == nil || !reflect.DeepEqual(*c.stored, c.mirror))
}

func (c *changeSet) promotesMirror() bool {
	return c.whole && c.stored != nil && !c.stored.Desired().FailedOver() && c.mirror.Desired() == api.Promoted
}

// needsPromotion reports a change that may be stored only once a promotion has proven that it loses nothing.
func (c *changeSet) needsPromotion() bool {
	return !c.options.DryRun && slices.ContainsFunc(c.topics, (*topicChange).promoted)
}
