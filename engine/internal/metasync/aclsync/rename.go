package aclsync

import (
	"slices"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// renamed returns the source's ACLs under the destination's names. An ACL is true if the mirror's rules select it,
// which go by the source's names.
func (s mirrorScope) renamed(source []state.ACL, selects func(state.ACL) bool) (acls aclSet, skipped []api.Skip) {
	acls = aclSet{}
	var whole []state.ACL
	for _, a := range source {
		renaming, names := s.of(a)
		copied, ok := rename(a, renaming)
		switch {
		case !ok:
		case copied.Prefixed && copied.Name == "":
			whole = append(whole, a)
		case a.ResourceType != onTopic && renaming.Add != "" && strings.Contains(a.Name, renaming.Add) && len(covered(copied, names)) == 0 && !a.Deny:
			// Two clusters that mirror each other would add their prefixes to it in turn, without end.
			skipped = append(skipped, api.Skip{Name: describeACL(a), Reason: "its name has the mirror's group prefix already, and it covers no synced group"})
		default:
			acls[copied] = acls[copied] || selects(a)
		}
	}
	for _, a := range whole {
		for _, narrow := range s.spelledOut(a, acls) {
			acls[narrow] = acls[narrow] || selects(a)
		}
	}
	return acls, skipped
}

// of returns how an ACL's resources are renamed, and those of them that the mirror is known to have.
func (s mirrorScope) of(a state.ACL) (renaming api.Renaming, names []string) {
	switch a.ResourceType {
	case onTopic:
		return s.spec.TopicRenaming(), s.topics
	case onGroup:
		return s.spec.GroupRenaming(), s.groups
	case onTransactional:
		// Kafka Streams derives its transactional IDs from its group's name.
		return s.spec.GroupRenaming(), nil
	}
	return api.Renaming{}, nil
}

// rename turns a wildcard into the mirror's prefix, so that it reaches nothing else on the destination.
func rename(a state.ACL, renaming api.Renaming) (_ state.ACL, ok bool) {
	switch prefix, many := prefixOf(a); {
	case !many:
		a.Name, ok = renaming.ToCopy(a.Name)
	case prefix == "" && renaming.Add == "":
		ok = true
	default:
		a.Prefixed = true
		a.Name, ok = renaming.PrefixToCopy(prefix)
	}
	return a, ok
}

// spelledOut stands for an ACL on the whole prefix that the mirror strips. As a wildcard it would reach more than it does
// on the source, so it is given for each known name. A Deny is also given beside each Allow that it narrows.
func (s mirrorScope) spelledOut(a state.ACL, others aclSet) (acls []state.ACL) {
	_, names := s.of(a)
	for _, name := range names {
		acls = append(acls, literally(a, name))
	}
	for other := range others {
		narrow := a
		if narrow.Name, narrow.Prefixed = other.Name, other.Prefixed; a.Deny && !other.Deny && other.Name != wildcard && overlap(narrow, other) {
			acls = append(acls, narrow)
		}
	}
	return acls
}

// asAfterFailover returns the ACLs of a destination that mirrors itself. Its mirrors withhold Write from the topics that
// a drill copies, so their sources' ACLs take the place of all that the engine has created.
func asAfterFailover(present []state.ACL, view *state.View, clusterID string) []state.ACL {
	acls, snapshots := othersACLs(present, loadOrigins(view)), loadSnapshots(view)
	for _, mirror := range view.Mirrors() {
		if mirror.SourceClusterID == clusterID {
			delete(snapshots, mirror.ID)
		}
	}
	for _, s := range snapshots {
		for _, stored := range slices.DeleteFunc(s.acls, func(stored state.SourceACL) bool { return !stored.In(s.version) }) {
			acls = append(acls, stored.ACL)
		}
	}
	return acls
}
