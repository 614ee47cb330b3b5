package doctor

import (
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// maxScopes bounds what one pattern is spelt out to.
const maxScopes = 64

// scope is a part of what a pattern matches, in the terms of an ACL: a name, or a prefix.
type scope struct {
	text   string
	prefix bool
	// whole is set when the pattern matches every name that has the prefix.
	whole bool
}

// scopesOf returns scopes that hold the copy of every name which the validated patterns match.
func scopesOf(patterns []string, renaming api.Renaming) []scope {
	var scopes []scope
	for _, pattern := range patterns {
		if parsed, err := syntax.Parse(pattern, syntax.Perl); err == nil {
			scopes = append(scopes, spell(parsed)...)
		}
	}
	var copies []scope
	for _, s := range scopes {
		rename := renaming.ToCopy
		if s.prefix {
			rename = renaming.PrefixToCopy
		}
		if text, ok := rename(s.text); ok {
			copies = append(copies, scope{text, s.prefix, s.whole})
		}
	}
	return copies
}

func spell(re *syntax.Regexp) []scope {
	var scopes []scope
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpBeginText, syntax.OpEndText:
		return []scope{{}}
	case syntax.OpCapture:
		return spell(re.Sub[0])
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase == 0 {
			return []scope{{text: string(re.Rune)}}
		}
	case syntax.OpStar, syntax.OpPlus:
		return []scope{{prefix: true, whole: re.Sub[0].Op == syntax.OpAnyChar || re.Sub[0].Op == syntax.OpAnyCharNotNL}}
	case syntax.OpConcat:
		return spellSequence(re.Sub)
	case syntax.OpQuest:
		scopes = append(spell(re.Sub[0]), scope{})
	case syntax.OpAlternate:
		for _, choice := range re.Sub {
			scopes = append(scopes, spell(choice)...)
		}
	case syntax.OpCharClass:
		for span := range slices.Chunk(re.Rune, 2) {
			for r := span[0]; r <= span[1] && len(scopes) <= maxScopes; r++ {
				scopes = append(scopes, scope{text: string(r)})
			}
		}
	default:
	}
	if len(scopes) == 0 || len(scopes) > maxScopes {
		return []scope{{prefix: true}}
	}
	return scopes
}

func spellSequence(parts []*syntax.Regexp) []scope {
	scopes := []scope{{}}
	for _, part := range parts {
		tails := spell(part)
		if len(scopes)*len(tails) > maxScopes {
			tails = []scope{{prefix: true}}
		}
		var longer []scope
		for _, head := range scopes {
			if head.prefix {
				head.whole = head.whole && part.Op == syntax.OpEndText
				longer = append(longer, head)
				continue
			}
			for _, tail := range tails {
				longer = append(longer, scope{head.text + tail.text, tail.prefix, tail.whole})
			}
		}
		scopes = longer
	}
	return scopes
}

// holdsAny reports whether one of the sorted names is in the scope.
func (s scope) holdsAny(names []string) bool {
	i, exact := slices.BinarySearch(names, s.text)
	return exact || s.prefix && i < len(names) && strings.HasPrefix(names[i], s.text)
}

// standIn is a name in the scope, to ask a broker about. For a prefix it is one that nobody uses.
func (s scope) standIn() string {
	if !s.prefix {
		return s.text
	}
	const suffix = "kafka-mirror-doctor"
	return s.text + suffix[:min(len(suffix), max(api.MaxNameLength-len(s.text), 0))]
}

// urgency says how much a permission on a [subject] matters.
type urgency int

const (
	// optional is for what the mirror can do without today.
	optional urgency = iota
	// expected is for what a pattern asks for, and of which nothing can be seen.
	expected
	// required is for what is mirrored, and so for a failover too.
	required
)

// subject is a name whose permissions are checked, and the scope to grant the missing ones on.
type subject struct {
	name    string
	grantOn scope
	urgency urgency
}

// selection is what a mirror's patterns select of one kind of resource.
type selection struct {
	scopes []scope
	// standing is set when the scopes also cover the names that appear later.
	standing bool
	// seen holds the names that are known to exist, in order.
	seen []string
}

// subjects stands in for the names that cannot be listed: those that are hidden, and those yet to come.
func (s selection) subjects() []subject {
	var subjects []subject
	for _, sc := range s.scopes {
		if !sc.holdsAny(s.seen) {
			subjects = append(subjects, subject{sc.standIn(), sc, expected})
		} else if sc.whole && s.standing {
			subjects = append(subjects, subject{sc.standIn(), sc, optional})
		}
	}
	return subjects
}

// named makes subjects of names. Their ACLs are granted on a prefix only if the mirror selects every name that has it.
func named(names []string, scopes []scope, urgency urgency) []subject {
	prefixes := where(scopes, func(sc scope) bool { return sc.whole && sc.text != "" })
	subjects := make([]subject, len(names))
	for i, name := range names {
		subjects[i] = subject{name, scope{text: name}, urgency}
		if j := slices.IndexFunc(prefixes, func(sc scope) bool { return strings.HasPrefix(name, sc.text) }); j >= 0 {
			subjects[i].grantOn = prefixes[j]
		}
	}
	return subjects
}

func namesOf(subjects []subject) []string {
	names := make([]string, len(subjects))
	for i, s := range subjects {
		names[i] = s.name
	}
	return sorted(names)
}
