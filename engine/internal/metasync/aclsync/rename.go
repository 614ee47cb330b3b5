package aclsync

import (
	"maps"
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
		case cameBack(a, renaming.Add) && len(covered(copied, names)) == 0:
			skipped = append(skipped, api.Skip{Name: describeACL(a), Reason: "its name has the mirror's prefix already, and it covers nothing that is mirrored"})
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

// cameBack reports an ACL that may be a copy of one that this mirror made. Two clusters that mirror each other would add
// their prefixes to it in turn, without end. A Deny goes round once more, so that it stays beside each Allow that does.
func cameBack(a state.ACL, prefix string) bool {
	switch times := strings.Count(a.Name, prefix); {
	case prefix == "":
		return false
	case a.Deny:
		return times > 1
	default:
		// An Allow on a topic is copied only if it covers a mirrored one.
		return times > 0 && a.ResourceType != onTopic
	}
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
		// To Kafka, "east.*" is a name and "*" is not.
		a.Name, ok = renaming.ToCopy(a.Name)
		ok = ok && a.Name != wildcard
	case prefix == "" && renaming.Add == "":
		ok = true
	default:
		a.Prefixed = true
		a.Name, ok = renaming.PrefixToCopy(prefix)
	}
	return a, ok
}

// spelledOut stands for an ACL on the whole prefix that the mirror strips. As a wildcard it would reach more than it does
// on the source, so it is given for each known name. A Deny is also given beside each Allow that it narrows;
// beside a wildcard on topics, those on the known names are enough.
func (s mirrorScope) spelledOut(a state.ACL, others aclSet) (acls []state.ACL) {
	_, names := s.of(a)
	for _, name := range names {
		acls = append(acls, literally(a, name))
	}
	for other := range others {
		narrow := a
		if narrow.Name, narrow.Prefixed = other.Name, other.Prefixed; a.Deny && !other.Deny && (other.Name != wildcard || a.ResourceType != onTopic) && overlap(narrow, other) {
			acls = append(acls, narrow)
		}
	}
	return acls
}

// asAfterFailover returns the ACLs that a destination which mirrors itself would have after a failover of its other
// mirrors. It leaves out those that the engine has made for this one.
func asAfterFailover(present []state.ACL, view *state.View, itself state.Mirror) []state.ACL {
	standby := map[string]state.ACLTopic{}
	for key, topic := range state.ACLTopics.At(view, state.ACLHome) {
		if !topic.Writable && topic.Claim != itself.ID {
			topic.Writable = true
			standby[key.Name] = topic
		}
	}
	origins := loadOrigins(view)
	acls := slices.DeleteFunc(present, func(a state.ACL) bool {
		renaming, _ := mirrorScope{spec: itself.Spec}.of(a)
		withholds := a.Deny && a.ResourceType == onTopic && a.Operation == opWrite && !a.Prefixed && standby[a.Name].Withholds
		return (origins[a] == state.ACLCreated || origins[a] == state.ACLIntended) && (withholds || strings.HasPrefix(a.Name, renaming.Add))
	})
	for _, wanted := range wantedACLs(standby, loadSnapshots(view)) {
		acls = slices.AppendSeq(acls, maps.Keys(wanted))
	}
	return acls
}
