package api

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// MaxPrefixLength bounds a prefix of topics or of groups.
const MaxPrefixLength = 100

// Renaming is how a mirror derives the name of a copy from the name on the source. The zero value keeps every name.
type Renaming struct {
	// Strip is removed from the source's name, and Add is put in its place. A name that lacks Strip has no copy.
	Strip, Add string
}

// TopicRenaming returns how the mirror names the copies of topics.
func (s MirrorSpec) TopicRenaming() Renaming {
	return Renaming{Strip: s.StripTopicPrefix, Add: s.TopicPrefix}
}

// GroupRenaming returns how the mirror names groups, and the transactional IDs in ACLs.
func (s MirrorSpec) GroupRenaming() Renaming {
	return Renaming{Strip: s.StripGroupPrefix, Add: s.GroupPrefix}
}

// Renames reports whether any topic or group gets another name on the destination.
func (s MirrorSpec) Renames() bool { return s.TopicRenaming().Renames() || s.GroupRenaming().Renames() }

// Renames reports whether a prefix is set.
func (r Renaming) Renames() bool { return r != Renaming{} }

// ToCopy returns the name of the copy, and whether the source's name has one.
func (r Renaming) ToCopy(source string) (string, bool) { return replacePrefix(source, r.Strip, r.Add) }

// ToSource returns the name on the source, and whether the mirror could have given a copy this name.
func (r Renaming) ToSource(copied string) (string, bool) {
	return replacePrefix(copied, r.Add, r.Strip)
}

// SourceName is [Renaming.ToSource] for a name that is known to be a copy's. It returns any other name as it is.
func (r Renaming) SourceName(copied string) string {
	if source, ok := r.ToSource(copied); ok {
		return source
	}
	return copied
}

// Copies returns the names of the copies, for those of the source's names that have one.
func (r Renaming) Copies(source []string) (copies []string) {
	for _, name := range source {
		if copied, ok := r.ToCopy(name); ok {
			copies = append(copies, copied)
		}
	}
	return copies
}

// SourceNames is [Renaming.SourceName] for each of the names.
func (r Renaming) SourceNames(copies []string) []string {
	source := make([]string, len(copies))
	for i, name := range copies {
		source[i] = r.SourceName(name)
	}
	return source
}

// PrefixToCopy returns the prefix of the copies of all names that begin with a prefix, and whether any has a copy.
func (r Renaming) PrefixToCopy(prefix string) (string, bool) {
	if strings.HasPrefix(r.Strip, prefix) {
		return r.Add, true
	}
	return r.ToCopy(prefix)
}

func replacePrefix(name, old, replacement string) (string, bool) {
	rest, found := strings.CutPrefix(name, old)
	// A prefix alone is no name.
	return replacement + rest, found && (rest != "" || old+replacement == "")
}

// TopicMatcher returns the matcher of a validated spec's topic patterns, for the names of the copies.
func (s MirrorSpec) TopicMatcher() Matcher { return s.Topics.matcher(s.TopicRenaming()) }

// GroupMatcher returns the matcher of a validated spec's group patterns, for the names on the destination.
func (s MirrorSpec) GroupMatcher() Matcher { return s.Groups.matcher(s.GroupRenaming()) }

// MemberMatchers is [ConsistencyGroup.Matchers] for the names on the destination.
func (s MirrorSpec) MemberMatchers(g ConsistencyGroup) (topics, groups Matcher) {
	topics, groups = g.Matchers()
	return topics.Of(s.TopicRenaming()), groups.Of(s.GroupRenaming())
}

func (f Filter) matcher(r Renaming) Matcher {
	compiled, _ := f.Compile()
	return compiled.Of(r)
}

// ValidatePrefix checks a prefix of topics or of groups.
func ValidatePrefix(prefix string) error {
	switch {
	case len(prefix) > MaxPrefixLength:
		return fmt.Errorf("the prefix is %d characters long; the limit is %d", len(prefix), MaxPrefixLength)
	case !legalName.MatchString(prefix):
		return fmt.Errorf(`%q is not a valid prefix: use letters, digits, ".", "_" and "-", as in "east."`, prefix)
	case prefix[0] == '_':
		return fmt.Errorf(`%q begins with "_", as the names of internal topics do; choose another prefix`, prefix)
	}
	return nil
}

func (s MirrorSpec) validateRenaming() error {
	check := func(field, prefix string) error {
		if prefix == "" {
			return nil
		}
		return Invalid(field, ValidatePrefix(prefix))
	}
	var deletion error
	if s.DeleteOnDestroy && s.TopicPrefix == "" {
		deletion = errors.New("it is allowed only with a topic prefix, so that it can never delete topics that have their source's names")
	}
	return cmp.Or(
		check("topicPrefix", s.TopicPrefix), check("groupPrefix", s.GroupPrefix),
		check("stripTopicPrefix", s.StripTopicPrefix), check("stripGroupPrefix", s.StripGroupPrefix),
		Invalid("deleteOnDestroy", deletion),
	)
}
