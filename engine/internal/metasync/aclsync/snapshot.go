package aclsync

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// mirrorScope is what a mirror covers. Both lists are sorted.
type mirrorScope struct {
	topics []string
	// groups have offsets in the topics.
	groups []string
	spec   api.MirrorSpec
}

// relevantACLs picks the source's ACLs on the mirror's topics, and on their groups
// and transactional IDs: those of the principals that have an ACL on one of the topics.
// It skips those principals' selected ACLs on a kind of resource which never follows.
func relevantACLs(source []state.ACL, scope mirrorScope) (aclSet, []api.Skip, error) {
	selects, err := compileRules(scope.spec.ACLs)
	if err != nil {
		return nil, nil, err
	}
	selected, skipped := scope.renamed(source, selects)
	source = slices.Collect(maps.Keys(selected))
	groups, users := scope.spec.GroupMatcher(), usersOf(source, scope.topics)
	var allowed, others []state.ACL
	var uncopied []string
	relevant := aclSet{}
	for _, a := range source {
		_, many := prefixOf(a)
		switch {
		case !selected[a]:
		case a.ResourceType == onTopic:
			relevant[a] = len(covered(a, scope.topics)) > 0
		case a.ResourceType == onGroup:
			relevant[a] = (many || groups.Match(a.Name)) && (users.include(a) || len(covered(a, scope.groups)) > 0)
		case a.ResourceType == onTransactional:
			relevant[a] = users.include(a)
		case users.include(a):
			uncopied = append(uncopied, describeACL(a))
		}
		if picked, considered := relevant[a]; picked && !a.Deny {
			allowed = append(allowed, a)
		} else if considered && !picked {
			delete(relevant, a)
			others = append(others, a)
		}
	}
	// An Allow never comes without the Deny that narrows it on the source.
	for _, a := range others {
		if a.Deny && slices.ContainsFunc(allowed, func(b state.ACL) bool { return overlap(a, b) }) {
			relevant[a] = true
		}
	}
	return relevant, append(skipped, metasync.SkipAll(uncopied, "only ACLs on topics, groups and transactional IDs are copied")...), nil
}

// principals holds those that are allowed something on some topics.
type principals map[string]bool

func usersOf(acls []state.ACL, topics []string) principals {
	users := principals{}
	for _, a := range acls {
		if a.ResourceType == onTopic && !a.Deny && len(covered(a, topics)) > 0 {
			users[a.Principal] = true
		}
	}
	return users
}

func (p principals) include(a state.ACL) bool {
	return p[a.Principal] || p[anyone] || a.Principal == anyone && len(p) > 0
}

func compileRules(spec api.ACLs) (func(state.ACL) bool, error) {
	include, err := compileAnyRule(spec.Include)
	if err != nil {
		return nil, fmt.Errorf("acls.include: %w", err)
	}
	exclude, err := compileAnyRule(spec.Exclude)
	if err != nil {
		return nil, fmt.Errorf("acls.exclude: %w", err)
	}
	return func(a state.ACL) bool { return (len(spec.Include) == 0 || include(a)) && !exclude(a) }, nil
}

func compileAnyRule(rules []api.ACLRule) (func(state.ACL) bool, error) {
	enum := func(want, got string) bool {
		return want == "" || strings.EqualFold(want, "ANY") || strings.EqualFold(want, got)
	}
	pattern := func(p string) (api.Matcher, error) {
		return api.Filter{Include: []string{cmp.Or(p, "(?s).*")}}.Compile()
	}
	matchers := make([]func(state.ACL) bool, len(rules))
	for i, rule := range rules {
		name, nameErr := pattern(rule.ResourceName)
		host, hostErr := pattern(rule.Host)
		if err := cmp.Or(nameErr, hostErr); err != nil {
			return nil, err
		}
		matchers[i] = func(a state.ACL) bool {
			return enum(rule.ResourceType, a.ResourceType) && enum(rule.Operation, a.Operation) && enum(rule.PermissionType, permission(a)) &&
				(rule.Principal == "" || rule.Principal == a.Principal) && name.Match(a.Name) && host.Match(a.Host)
		}
	}
	return func(a state.ACL) bool {
		return slices.ContainsFunc(matchers, func(matches func(state.ACL) bool) bool { return matches(a) })
	}, nil
}

// snapshot is the stored history of one source's ACLs.
type snapshot struct {
	version int64
	acls    []state.SourceACL
}

// next returns the records to store for a version that holds just the current
// ACLs, and whether that version differs from the latest.
func (s snapshot) next(mirrorID string, current aclSet) (records []state.SourceACL, differs bool) {
	version, open := s.version+1, aclSet{}
	differs = s.version == 0
	for _, stored := range s.acls {
		// A crash may have left a part of this version behind.
		differs = differs || stored.Since == version || stored.Until == version
		switch {
		case stored.Until != 0 && stored.Until != version:
		case current[stored.ACL]:
			open[stored.ACL] = true
			if stored.Until != 0 {
				stored.Until = 0
				records = append(records, stored)
			}
		case stored.Until == 0:
			stored.Until = version
			records = append(records, stored)
		}
	}
	for a := range current {
		if !open[a] {
			records = append(records, state.SourceACL{MirrorID: mirrorID, ACL: a, Since: version})
		}
	}
	return records, differs || len(records) > 0
}
