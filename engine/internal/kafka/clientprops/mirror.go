package clientprops

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// KIP-1279 has these two on the broker; here they belong to the mirror.
const (
	refreshKey = "mirror.metadata.refresh.interval.ms"
	rateKey    = "mirror.replication.throttled.rate"
)

// Mirror is a file of KIP-1279's mirror keys.
type Mirror struct {
	// Spec holds the secrets. As in KIP-1279, it includes every topic unless the file says otherwise.
	Spec api.MirrorSpec
	// TopicsGiven reports that the file has topics.include.
	TopicsGiven bool
	// SourceClusterID is the cluster that the file expects, if it names one.
	SourceClusterID string
	Warnings        []string
}

// ReadMirror reads the file of `create --mirror-config`.
func ReadMirror(path string) (Mirror, error) {
	var mirror Mirror
	warnings, err := read(path, mirror.take)
	mirror.Warnings = warnings
	return mirror, err
}

func (m *Mirror) take(s *settings) error {
	m.SourceClusterID = s.take("source.cluster.id", "mirror.source.cluster.id")
	m.Spec = api.MirrorSpec{
		Source:  s.source(),
		Topics:  api.Filter{Include: s.patterns("topics.include"), Exclude: s.patterns("topics.exclude")},
		Groups:  api.Groups{Filter: api.Filter{Include: s.patterns("groups.include"), Exclude: s.patterns("groups.exclude")}},
		Configs: api.Configs{Exclude: s.patterns("topic.properties.exclude")},
		ACLs:    s.acls(),

		RateLimitBytesPerSecond: s.number(rateKey, 64),
	}
	if millis := s.number(refreshKey, 32); millis != 0 {
		m.Spec.RefreshInterval = api.Duration((time.Duration(millis) * time.Millisecond).String())
	}
	if m.TopicsGiven = m.Spec.Topics.Include != nil; !m.TopicsGiven {
		m.Spec.Topics.Include = []string{".*"}
	}
	s.refuseUnreadFilters()
	return m.Spec.Validate()
}

var (
	decoration    = regexp.MustCompile(`^["']|\s#`)
	lostBackslash = regexp.MustCompile(`[^\\]\\[.dw]`)
)

// patterns is nil for an unset key, which keeps the default. Earlier revisions prefix their keys.
func (s *settings) patterns(key string) []string {
	list, found := s.filter(key, "mirror."+key)
	if !found {
		return nil
	}
	// Java takes both slips without a word, and then selects other names than were meant.
	if decoration.MatchString(list) {
		s.failf("%s: quotes and a comment at the line's end would be part of the pattern; remove them", key)
	}
	if slices.ContainsFunc(s.lines, func(line string) bool {
		return strings.HasPrefix(strings.TrimPrefix(line, "mirror."), key) && lostBackslash.MatchString(line)
	}) {
		s.warnf(`%s reads as %s, because a properties file drops a single backslash; write \\ for one`, key, list)
	}
	return splitList(list)
}

func (s *settings) number(key string, bits int) int64 {
	text := s.take(key)
	number, err := strconv.ParseInt(text, 10, bits)
	if text != "" && err != nil {
		s.failf("%s needs a whole number of at most %d bits, in plain digits", key, bits)
	}
	return number
}

// acls turns the sync on only for a file that mentions ACLs, since it needs permissions that most mirrors lack.
func (s *settings) acls() api.ACLs {
	include, includeFound := s.rules("include")
	exclude, _ := s.rules("exclude")
	return api.ACLs{Enabled: len(include) > 0 || !includeFound && len(exclude) > 0, Include: include, Exclude: exclude}
}

func (s *settings) rules(kind string) (rules []api.ACLRule, found bool) {
	key := "acls." + kind
	list, found := s.filter(key, "mirror."+key)
	texts := strings.Split(list, "||")
	if !found {
		// The revision with this spelling joins its rules with commas.
		key = "mirror.acl." + kind
		list, found = s.filter(key)
		texts = splitList(strings.ReplaceAll(list, "||", ","))
	}
	for _, text := range texts {
		if strings.TrimSpace(text) != "" {
			rules = append(rules, s.rule(key, text))
		}
	}
	return rules, found
}

func (s *settings) rule(key, text string) api.ACLRule {
	var fields [6]string
	for i, field := range strings.Split(text, ";") {
		if i == len(fields) {
			s.failf("%s: a rule is resourceType;resourceName;operation;permissionType;principal;host, and rules are joined by ||", key)
			break
		}
		if field = strings.TrimSpace(field); field != ".*" && field != "*" {
			fields[i] = field
		}
	}
	return api.ACLRule{
		ResourceType: strings.ToUpper(fields[0]), ResourceName: fields[1], Operation: strings.ToUpper(fields[2]),
		PermissionType: strings.ToUpper(fields[3]), Principal: fields[4], Host: fields[5],
	}
}
