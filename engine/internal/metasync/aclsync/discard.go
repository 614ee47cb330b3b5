package aclsync

import (
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Discarded describes the ACLs that the engine has created, and that go when it deletes the topics.
func Discarded(view *state.View, topics []string) []string {
	remaining := map[string]state.ACLTopic{}
	for key, topic := range state.ACLTopics.At(view, state.ACLHome) {
		remaining[key.Name] = topic
	}
	snapshots, origins := loadSnapshots(view), loadOrigins(view)
	wanted := func() aclSet {
		all := aclSet{}
		for _, set := range wantedACLs(remaining, snapshots) {
			for a := range set {
				all[a] = true
			}
		}
		return all
	}
	before := wanted()
	for _, topic := range topics {
		delete(remaining, topic)
	}
	after := wanted()
	var discarded []string
	for a := range before {
		if origins[a] == state.ACLCreated && !after[a] {
			discarded = append(discarded, describeACL(a))
		}
	}
	slices.Sort(discarded)
	return discarded
}
