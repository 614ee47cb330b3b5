package aclsync

import (
	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// storedState is the state topic as one pass of the ACL reconciler sees it. Mirrors are keyed by ID.
type storedState struct {
	mirrors map[string]state.Mirror
	// desired holds the state in force for each mirror's established topics.
	desired map[string]map[string]api.DesiredState
	facts   map[string]topicFacts
	topics  map[string]state.ACLTopic
}

// inUse reports whether the engine can have granted anything on this destination.
func inUse(view *state.View) bool { return len(loadVersions(view)) > 0 }

// loadState returns nil while no mirror syncs ACLs and none ever did.
func loadState(view *state.View) *storedState {
	s := &storedState{
		mirrors: map[string]state.Mirror{}, desired: map[string]map[string]api.DesiredState{},
		facts: map[string]topicFacts{}, topics: map[string]state.ACLTopic{},
	}
	needed := inUse(view)
	for _, mirror := range state.Mirrors.All(view) {
		s.mirrors[mirror.ID], s.desired[mirror.ID] = mirror, map[string]api.DesiredState{}
		needed = needed || mirror.Spec.ACLs.Enabled
	}
	for key, topic := range state.ACLTopics.At(view, state.ACLHome) {
		s.topics[key.Name] = topic
		s.facts[key.Name] = s.unclaimed(view, key.Name)
	}
	if !needed && len(s.topics) == 0 {
		return nil
	}
	for key, claim := range state.Topics.All(view) {
		copied, _ := state.Copies.Get(view, key.Home, "")
		mirror, exists := s.mirrors[claim.MirrorID]
		topic, tracked := s.topics[claim.Name]
		// A tracked topic had a copy record, so a record without a mirror ID means that it was lost.
		if view.Halted(claim) || tracked && copied.MirrorID == "" && !copied.Writable {
			if tracked {
				s.facts[claim.Name] = unchanged(topic)
			}
			continue
		}
		if !copied.Established && !tracked {
			continue
		}
		// An older copy record may lack a stop that has granted Write already.
		granted := topic.Writable && claim.Desired(mirror).FailedOver() && !view.LostAt(key.Home).IsZero()
		facts := topicFacts{claim: claim.MirrorID, writable: copied.Writable || granted, promote: claim.Desired(mirror) == api.Promoted}
		facts.withholds, facts.discarded = mirror.Spec.WithholdExistingWrites || !exists && topic.Withholds, copied.Discarded
		// A topic that a mirror has claimed but could not adopt is not the mirror's to give ACLs to.
		if exists && copied.MirrorID == mirror.ID {
			facts.synced, s.desired[mirror.ID][claim.Name] = mirror.Spec.ACLs.Enabled, claim.Desired(mirror)
		}
		s.facts[claim.Name] = facts
	}
	return s
}

// follows reports that some topic of the mirror still takes ACLs from its source.
func (s *storedState) follows(id string) bool {
	for name := range s.desired[id] {
		if topic := s.topics[name]; !topic.Writable || topic.Source != id || !topic.Read || !s.facts[name].writable {
			return true
		}
	}
	return false
}

// reads reports that the mirror's source is to be asked for its ACLs.
func (s *storedState) reads(id string) bool {
	mirror := s.mirrors[id]
	return mirror.Spec.ACLs.Enabled && (!mirror.Desired().FailedOver() || s.follows(id))
}

// InSync reports whether the destination's ACLs agree with the topic's
// [state.Copy.Writable]. It is true where no ACL sync concerns the topic.
func InSync(view *state.View, topic string) bool {
	copied, _ := state.Copies.Get(view, state.TopicHome(topic), "")
	return inSync(view, topic, copied)
}

// InSyncOnceWritable reports that making the topic writable leaves ACL sync nothing to do.
func InSyncOnceWritable(view *state.View, topic string) bool {
	copied, _ := state.Copies.Get(view, state.TopicHome(topic), "")
	copied.Writable = true
	return inSync(view, topic, copied)
}

func inSync(view *state.View, topic string, copied state.Copy) bool {
	claim, claimed := state.Topics.Get(view, state.TopicHome(topic), "")
	mirror := view.MirrorOf(claim)
	record, tracked := state.ACLTopics.Get(view, state.ACLHome, topic)
	if copied.Discarded {
		return !tracked || record.Source == "" && record.Settled
	}
	if !claimed || !copied.Established {
		// A topic that a rebuild has just created anew still has the Denies of the old one.
		return !claimed || !record.Withholds || !copied.Writable || record.Settled && record.Writable
	}
	synced := mirror.Spec.ACLs.Enabled && copied.MirrorID == mirror.ID
	if !synced && record.Source == "" && (copied.Writable || !inUse(view)) {
		return true
	}
	return record.Settled && record.Claim == claim.MirrorID && record.Writable == copied.Writable && (record.Read || !synced)
}

// unchanged returns the facts under which a topic keeps the ACLs that it has.
func unchanged(topic state.ACLTopic) topicFacts {
	return topicFacts{claim: topic.Claim, writable: topic.Writable, withholds: topic.Withholds}
}

// unclaimed returns the facts of a topic without a claim. The claim may have
// been lost, so the topic is writable only if something shows its failover.
func (s *storedState) unclaimed(view *state.View, name string) topicFacts {
	topic, home := s.topics[name], state.TopicHome(name)
	copied, _ := state.Copies.Get(view, home, "")
	mirror, exists := s.mirrors[topic.Claim]
	stopped := exists && mirror.Desired().FailedOver() && !view.LostSince(state.MirrorHome(mirror.Name), mirror.Reviewed) &&
		!view.LostAt(home).IsZero()
	if topic.Writable || (copied.Writable || stopped) && !view.LostSince(home, mirror.Reviewed) {
		return topicFacts{writable: true}
	}
	return unchanged(topic)
}

// halted reports that the records of ACL sync may be outdated, and that no operator has reviewed that.
func halted(view *state.View) bool {
	if !view.LostSince(state.ACLHome) {
		return false
	}
	for _, mirror := range state.Mirrors.All(view) {
		if !view.LostSince(state.ACLHome, mirror.Reviewed) {
			return false
		}
	}
	for _, claim := range state.Topics.All(view) {
		if !view.LostSince(state.ACLHome, claim.Reviewed) {
			return false
		}
	}
	return true
}
