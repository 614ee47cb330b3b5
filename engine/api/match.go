package api

import (
	"errors"
	"fmt"
	"hash/fnv"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// MaxPatternLength bounds a pattern, also once its counted repetitions are written out.
const MaxPatternLength = 4096

// Matcher is a compiled [Filter]. Its zero value matches nothing.
type Matcher struct {
	include, exclude []*regexp.Regexp
	renaming         Renaming
}

// Compile returns the filter's matcher, or the error of its first bad pattern.
func (f Filter) Compile() (Matcher, error) {
	include, err := compileAll(f.Include)
	if err != nil {
		return Matcher{}, fmt.Errorf("include: %w", err)
	}
	exclude, err := compileAll(f.Exclude)
	if err != nil {
		return Matcher{}, fmt.Errorf("exclude: %w", err)
	}
	return Matcher{include: include, exclude: exclude}, nil
}

// Of returns a matcher that takes the names of copies, and matches their names on the source.
func (m Matcher) Of(r Renaming) Matcher {
	m.renaming = r
	return m
}

// Match reports whether the name is included and not excluded.
func (m Matcher) Match(name string) bool { return m.matchAny(m.include, name) && !m.Excludes(name) }

// Excludes reports whether an exclusion matches the name.
func (m Matcher) Excludes(name string) bool { return m.matchAny(m.exclude, name) }

// ValidatePattern says what is wrong with a pattern of a [Filter], if anything.
func ValidatePattern(pattern string) error {
	_, err := compile(pattern)
	return err
}

// InternalTopic reports whether the topic belongs to Kafka or to the engine. No mirror copies such a topic.
func InternalTopic(name string) bool {
	return strings.HasPrefix(name, "__kafka_mirror_") || slices.Contains([]string{
		"__consumer_offsets", "__transaction_state", "__share_group_state", "__cluster_metadata", "__remote_log_metadata", "__mirror_state",
	}, name)
}

// SideTopic names the topic that a rebuild saves a topic's own records to.
func SideTopic(topic string) string {
	name := "__kafka_mirror_diverged." + topic
	if len(name) <= MaxNameLength {
		return name
	}
	sum := fnv.New32a()
	_, _ = sum.Write([]byte(topic))
	return fmt.Sprintf("%s-%08x", name[:MaxNameLength-9], sum.Sum32())
}

func (m Matcher) matchAny(patterns []*regexp.Regexp, name string) bool {
	name, ok := m.renaming.ToSource(name)
	return ok && slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(name) })
}

func compileAll(patterns []string) ([]*regexp.Regexp, error) {
	compiled := make([]*regexp.Regexp, len(patterns))
	for i, pattern := range patterns {
		var err error
		if compiled[i], err = compile(pattern); err != nil {
			return nil, err
		}
	}
	return compiled, nil
}

func compile(pattern string) (*regexp.Regexp, error) {
	if pattern == "" {
		return nil, errors.New(`an empty pattern matches no name; remove it, or write ".*" to match every name`)
	}
	if len(pattern) > MaxPatternLength {
		return nil, fmt.Errorf("the pattern is %d characters long; the limit is %d", len(pattern), MaxPatternLength)
	}
	// The anchors go around the parsed form: around the text, "a)|(b" would escape them and an open \Q swallow them.
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		hint := ""
		if strings.HasPrefix(pattern, "*") {
			hint = `; write ".*", not "*", for any text`
		}
		return nil, fmt.Errorf("%q is not an RE2 regular expression: %w%s", pattern, err, hint)
	}
	if program, err := syntax.Compile(parsed.Simplify()); err == nil && len(program.Inst) > 2*MaxPatternLength {
		return nil, fmt.Errorf("%.80q repeats too much: written out, it is over the limit of %d characters", pattern, MaxPatternLength)
	}
	compiled, err := regexp.Compile(`\A(?:` + parsed.String() + `)\z`)
	if err != nil {
		return nil, fmt.Errorf("%q is not an RE2 regular expression: %w", pattern, err)
	}
	return compiled, nil
}
