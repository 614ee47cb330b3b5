package clientprops

import (
	"fmt"
	"regexp"

	"al.essio.dev/pkg/shellescape"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/secrets"
)

// mirrorMaker matches what only MirrorMaker 2's files have: the key clusters, a flow's
// key, a cluster's alias, or one of its connectors, in properties or in JSON.
var mirrorMaker = regexp.MustCompile(
	`(?m)(^|\r)[ \t]*(clusters[ \t]*[=:]|[\w.-]+->[\w.-]+|(source|target)\.cluster\.alias[\s=:])|connector\.class"?[\s=:]+"?[\w.]*Mirror\w+Connector`)

// refuseMirrorMaker comes before the parser, to which such a file is only a heap of faults.
func refuseMirrorMaker(path string, data []byte) error {
	if mirrorMaker.MatchString(secrets.Text(data)) {
		return fmt.Errorf("this is a configuration of MirrorMaker 2, which has other keys; "+
			"`kafka-mirror import mirrormaker %s` turns it into Terraform", shellescape.Quote(path))
	}
	return nil
}

// narrowingKey matches what looks meant to leave something out of a mirror: a filter in any spelling, or a sync's switch.
var narrowingKey = regexp.MustCompile(`(?i)(^|[._-])(topics|groups)($|[._-])|^(mirror\.)?(topic|group)$|` +
	`(^|[._-])((in|ex)clude[ds]?|(black|white|allow|deny|block)[._-]?list|filters?)($|[._-])|^sync\.(topic|group)\.\w+\.enabled$`)

// consumerKey matches the keys of Kafka's consumer that only look so.
var consumerKey = regexp.MustCompile(`^(allow\.auto\.create\.topics|exclude\.internal\.topics|auto\.include\.jmx\.reporter)$`)

// refuseUnreadFilters fails for such a key that no reader has taken. To ignore it would mirror more than the file says.
func (s *settings) refuseUnreadFilters() {
	for _, key := range s.values.Keys() {
		if narrowingKey.MatchString(key) && !consumerKey.MatchString(key) && (dottedKey.MatchString(key) || wordKey.MatchString(key)) {
			s.failf("%s is not supported, and to ignore it could mirror more than the file means; the filters are "+
				"topics.include, topics.exclude, groups.include, groups.exclude, acls.include, acls.exclude and topic.properties.exclude", key)
		}
	}
}

// filter takes a list of patterns or rules. Java reads only the last line that sets a key, and so would drop an exclusion.
func (s *settings) filter(keys ...string) (list string, found bool) {
	for _, key := range keys {
		if s.repeated(key) {
			s.failf("%s is set more than once, and only its last line would count; join the lists in one", key)
		}
	}
	return s.lookup(keys...)
}
