package aclsync

import (
	"maps"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// topicFacts is what the specs and the copy say of one topic.
type topicFacts struct {
	// claim is the ID of the mirror that has claimed the topic, if any.
	claim             string
	synced            bool
	writable, promote bool
	withholds         bool
	// discarded is [state.Copy.Discarded].
	discarded bool
	// asked reports that the source was asked for its ACLs since the topic's desired state last changed.
	asked bool
}

// planTopic returns a topic's next record, and whether the source must be read before the topic counts as in sync.
// A topic follows its source until it is writable. From then on nothing that happens there reaches it.
func planTopic(old state.ACLTopic, f topicFacts, snapshots map[string]snapshot) (next state.ACLTopic, waits bool) {
	next = old
	next.Withholds = f.withholds
	if f.claim != "" && f.claim != old.Claim {
		next.Claim, next.Read = f.claim, false
	}
	if f.discarded {
		next.Source, next.Version, next.Writable = "", 0, true
		next.Settled = next == old && old.Settled
		return next, false
	}
	if f.synced && !f.asked && (!next.Read || f.promote && f.writable && !old.Writable) {
		next.Writable, next.Settled = old.Writable && f.writable, false
		return next, true
	}
	next.Writable, next.Read = f.writable, next.Read || f.synced
	if f.synced && snapshots[f.claim].version > 0 && (next.Source != f.claim || !f.writable) {
		next.Source, next.Version = f.claim, 0
	}
	if next.Version == 0 && (f.writable || !f.synced) {
		next.Version = snapshots[next.Source].version
	}
	next.Settled = next == old && old.Settled
	return next, false
}

// cohort is the topics that get their ACLs in the same way.
type cohort struct {
	source   string
	version  int64
	writable bool
}

// wantedACLs returns what each mirror's snapshot asks of the destination. An
// ACL is true where it belongs to a topic that still follows its source.
func wantedACLs(topics map[string]state.ACLTopic, snapshots map[string]snapshot) map[string]aclSet {
	var mirrored []string
	cohorts := map[cohort][]string{}
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		t := topics[name]
		if !t.Writable {
			mirrored = append(mirrored, name)
		}
		if t.Source != "" {
			c := cohort{t.Source, t.Version, t.Writable}
			cohorts[c] = append(cohorts[c], name)
		}
	}
	wanted := map[string]aclSet{}
	for c, names := range cohorts {
		if wanted[c.source] == nil {
			wanted[c.source] = aclSet{}
		}
		for _, a := range c.acls(names, snapshots[c.source]) {
			for _, granted := range c.grants(a, names, mirrored) {
				wanted[c.source][granted] = wanted[c.source][granted] || c.version == 0
			}
		}
	}
	return wanted
}

// acls returns the source's ACLs that concern the cohort's topics. One that the
// source has dropped since is narrowed to them, so that it leaves the other topics.
func (c cohort) acls(topics []string, s snapshot) []state.ACL {
	version := c.version
	if version == 0 {
		version = s.version
	}
	var acls, dropped []state.ACL
	for _, stored := range s.acls {
		a := stored.ACL
		switch {
		case !stored.In(version):
		case stored.In(s.version):
			if a.ResourceType != onTopic || len(covered(a, topics)) > 0 {
				acls = append(acls, a)
			}
		case a.ResourceType == onTopic:
			for _, topic := range covered(a, topics) {
				acls = append(acls, literally(a, topic))
			}
		default:
			dropped = append(dropped, a)
		}
	}
	users := usersOf(acls, topics)
	return append(acls, slices.DeleteFunc(dropped, func(a state.ACL) bool { return !users.include(a) })...)
}

// grants returns what stands for a source ACL on the destination while the sorted topics in mirrored are read-only.
func (c cohort) grants(a state.ACL, topics, mirrored []string) []state.ACL {
	switch {
	case !grantsWrite(a):
		return []state.ACL{a}
	case !c.writable:
		return without(a, opWrite)
	case a.ResourceType != onTopic:
		return []state.ACL{a}
	}
	granted := []state.ACL{a}
	if len(covered(a, mirrored)) > 0 {
		granted = without(a, opWrite)
	}
	if _, many := prefixOf(a); many {
		a.Operation = opWrite
		for _, topic := range covered(a, topics) {
			granted = append(granted, literally(a, topic))
		}
	}
	return granted
}

// withhold takes a Deny out of the set, together with whatever it would have overridden.
func withhold(wanted aclSet, deny state.ACL) {
	delete(wanted, deny)
	for a, enforced := range maps.Clone(wanted) {
		if a.Deny || !overlap(a, deny) {
			continue
		}
		delete(wanted, a)
		for _, rest := range without(a, deny.Operation) {
			wanted[rest] = wanted[rest] || enforced
		}
	}
}

// aclChanges is the change from the destination's ACLs to the wanted ones.
type aclChanges struct {
	create, remove []state.ACL
	// record and forget are the changes to the stored origins, which are saved first.
	record []state.ACLEntry
	forget []state.ACL
}

// planChanges removes only what the origins show to be the engine's. It puts back a
// missing ACL only for a topic that follows its source: after a failover, access is the destination's to revoke.
func planChanges(wanted, present aclSet, origins map[state.ACL]state.ACLOrigin) aclChanges {
	var changes aclChanges
	for a, enforced := range wanted {
		old, origin := origins[a], state.ACLForeign
		switch {
		case present[a] && (old == state.ACLIntended || old == state.ACLCreated):
			origin = state.ACLCreated
		case !present[a] && (enforced || old == "" || old == state.ACLIntended):
			origin = state.ACLIntended
			changes.create = append(changes.create, a)
		}
		if origin != old {
			changes.record = append(changes.record, state.ACLEntry{ACL: a, Origin: origin})
		}
	}
	for a, origin := range origins {
		if _, still := wanted[a]; still {
			continue
		}
		if origin == state.ACLForeign {
			changes.forget = append(changes.forget, a)
		} else {
			changes.remove = append(changes.remove, a)
		}
	}
	return changes
}

// obsolete returns the stored ACLs that no version in use holds, and the snapshots that nothing uses any more.
func obsolete(topics map[string]state.ACLTopic, snapshots map[string]snapshot, mirrors map[string]state.Mirror) (acls []state.SourceACL, unused []string) {
	kept := map[string][]int64{}
	for _, t := range topics {
		if !slices.Contains(kept[t.Source], t.Version) {
			kept[t.Source] = append(kept[t.Source], t.Version)
		}
	}
	for id, s := range snapshots {
		if _, exists := mirrors[id]; !exists && kept[id] == nil {
			acls, unused = append(acls, s.acls...), append(unused, id)
			continue
		}
		for _, stored := range s.acls {
			if stored.Until != 0 && stored.Until <= s.version && !slices.ContainsFunc(kept[id], stored.In) {
				acls = append(acls, stored)
			}
		}
	}
	return acls, unused
}
