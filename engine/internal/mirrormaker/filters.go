package mirrormaker

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clientprops"
)

// MirrorMaker's defaults. Those for topics are Kafka 3's, which leave out more than Kafka 4's.
const (
	everything     = ".*"
	excludedTopics = `.*[-.]internal, .*\.replica, __.*`
	excludedGroups = "console-consumer-.*, connect-.*, __.*"
)

const (
	topicsOpen = "topics.include is a variable for you to set"
	groupsOpen = "groups.include is a variable for you to set"
)

var (
	// misread matches what RE2 accepts and Java reads otherwise or refuses: an intersection, a class in a class, or a count split at its comma.
	misread = regexp.MustCompile(`&&|\[[^\]]*\[|\{\d*\|`)
	// decorated matches a quote, a comment or another line, which MirrorMaker takes for a part of the pattern.
	decorated  = regexp.MustCompile(`["'=]|\s#`)
	inlineFlag = regexp.MustCompile(`\(\?[a-zA-Z-]+\)`)
)

// exclusionKey prefers the newer spelling, as Kafka 3 does. Kafka 4 ignores the older.
func exclusionKey(c config, subject string) string {
	if older := subject + ".blacklist"; c[subject+".exclude"] == nil && c[older] != nil {
		return older
	}
	return subject + ".exclude"
}

// patterns returns a list in RE2. If it has no sure translation, a note gives the cause and the consequence.
func (t *translation) patterns(c config, name, fallback, consequence string) (patterns []string, known bool) {
	list := c.take(name, fallback)
	patterns = splitList(list)
	invalid := func(pattern string) bool { return api.ValidatePattern(pattern) != nil }
	// MirrorMaker joins the items into one pattern, so a group or a flag can span several.
	joined := strings.Join(patterns, "|")
	if slices.ContainsFunc(patterns, invalid) || inlineFlag.MatchString(list) || len(patterns) > api.MaxPatterns/2 {
		patterns = []string{joined}
	}
	var cause string
	switch {
	case clientprops.IsElsewhere(list):
		cause = "a config provider supplies this"
	case slices.ContainsFunc(patterns, invalid) || misread.MatchString(joined):
		cause = `this is too long, or is not the same pattern in RE2, which has no lookahead and needs ".*" for any text`
	case decorated.MatchString(list):
		cause = "MirrorMaker takes the quotes, comment or second key in this value for a part of the pattern"
	case c[name] != nil && c[name].Repeated:
		cause = "this is set more than once, and MirrorMaker reads only the last line"
	default:
		return patterns, true
	}
	t.note(cause+"; "+consequence, c[name])
	return []string{}, false
}

func (t *translation) defaultFilter(c config, subject, class, consequence string) bool {
	name := subject + ".filter.class"
	if c.class(name, class) == class {
		return true
	}
	t.note("only this Java class knows what it selects; "+consequence, c[name])
	return false
}

// filter translates the three settings that select topics or groups.
func (t *translation) filter(c config, subject, class, excluded, consequence string) (filter api.Filter, known bool) {
	include, includeKnown := t.patterns(c, subject+"s", everything, consequence)
	exclude, excludeKnown := t.patterns(c, exclusionKey(c, subject+"s"), excluded, consequence)
	return api.Filter{Include: include, Exclude: exclude}, t.defaultFilter(c, subject, class, consequence) && includeKnown && excludeKnown
}

func (t *translation) topics() api.Filter {
	filter, known := t.filter(t.records, "topic", "DefaultTopicFilter", excludedTopics, topicsOpen)
	if slices.ContainsFunc(filter.Include, func(pattern string) bool { return strings.Contains(pattern, "internal") }) {
		t.note("names that end in .internal or -internal are excluded, as in Kafka 3; MirrorMaker copies most of them from 4.0 on", t.records["topics"])
	}
	for _, pattern := range t.neverCopied() {
		if !slices.Contains(filter.Exclude, pattern) {
			filter.Exclude = append(filter.Exclude, pattern)
		}
	}
	doubt := func(applies bool, cause string, settings ...*setting) {
		if applies {
			known = false
			t.note(cause+"; "+topicsOpen, settings...)
		}
	}
	doubt(t.records.take("transforms", "") != "", "transforms may drop, mask or rename records, and the engine has none", t.records["transforms"])
	doubt(!t.runs(t.records, "refresh.topics"), "a pattern here also selects topics that are created later", switches(t.records, "refresh.topics")...)
	const reset = "auto.offset.reset"
	consumer := consumerConfig(t.records)
	doubt(strings.ToLower(consumer.take(reset, "earliest")) != "earliest",
		"a pattern here copies a topic from its first record, and only a kafka_mirror_topic has start_from", consumer[reset])
	strays := t.straysOf(false)
	doubt(len(strays) > 0, strayCause, strays...)
	if !known {
		filter.Include = []string{clientprops.Elsewhere}
	}
	return filter
}

const strayCause = "this looks like a filter, but MirrorMaker does not read it"

// straysOf returns the stray filters that speak of groups, or the others.
func (t *translation) straysOf(groups bool) []*setting {
	return slices.DeleteFunc(slices.Collect(maps.Values(t.strays)), func(s *setting) bool {
		return strings.Contains(strings.ToLower(s.Key), "group") != groups
	})
}

// neverCopied returns what the replication policy leaves out whatever the filter says, and the heartbeats, which only MirrorMaker needs.
func (t *translation) neverCopied() []string {
	patterns := []string{`.*[-.]internal`, `__.*`, `\..*`}
	separator := regexp.QuoteMeta(t.separator())
	if t.separator() != "." && t.separator() != "-" {
		patterns = append(patterns, ".*"+separator+"internal")
	}
	if separator == "" {
		return append(patterns, "heartbeats")
	}
	upstream := "(.*" + separator + ")?"
	patterns = append(patterns, upstream+"heartbeats")
	if _, target := aliases(t.records); !t.keepsNames() && legalAlias.MatchString(target) {
		// These came from the target. The engine knows its own copies, but not MirrorMaker's.
		patterns = append(patterns, upstream+regexp.QuoteMeta(target)+separator+".+")
	}
	return patterns
}

func (t *translation) groups() api.Groups {
	const task = "sync.group.offsets"
	c, none := t.checkpoints, api.Groups{Filter: api.Filter{Include: []string{}}}
	const consequence = ", so no group's offsets follow, and consumers could not resume after a failover; set groups.include"
	switch {
	case c == nil:
		t.note("no MirrorCheckpointConnector was given for it" + consequence)
		return none
	case !t.runs(c, "emit.checkpoints"):
		t.note("checkpoints are off"+consequence, switches(c, "emit.checkpoints")...)
		return none
	case !t.runs(c, task):
		t.note("the sync is off"+consequence, switches(c, task)...)
		return none
	case c[task+".enabled"] == nil:
		t.note("MirrorMaker only writes checkpoints for these groups; the engine commits their offsets on the destination")
	}
	if every := c["emit.checkpoints.interval.seconds"]; every != nil {
		// It was read only for its sign.
		every.told = false
	}
	filter, known := t.filter(c, "group", "DefaultGroupFilter", excludedGroups, groupsOpen)
	if strays := t.straysOf(true); len(strays) > 0 {
		known = false
		t.note(strayCause+"; "+groupsOpen, strays...)
	}
	if matcher, _ := filter.Compile(); matcher.Excludes("connect-sink") {
		t.note("Connect's groups are excluded, as in MirrorMaker, so sink connectors would lose their place in a failover; to keep it, remove connect-.* from groups.exclude")
	}
	if !known {
		filter.Include = []string{clientprops.Elsewhere}
	}
	return api.Groups{Filter: filter, Interval: t.interval(c, task)}
}
