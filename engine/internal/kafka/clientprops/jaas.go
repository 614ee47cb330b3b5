package clientprops

import (
	"regexp"
	"strings"

	"github.com/magiconair/properties"
)

const jaasKey = "sasl.jaas.config"

var (
	jaasStart  = regexp.MustCompile(`^([\w.$]+)\s+(?i:required|requisite|sufficient|optional)\b`)
	jaasOption = regexp.MustCompile(`^\s*([\w.$-]+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s"';]+))`)
	jaasEscape = regexp.MustCompile(`\\.`)
)

// jaas returns the login module's simple name, and its options as settings of their own.
func (s *settings) jaas() (module string, options *settings) {
	options = &settings{values: properties.NewProperties(), unopened: s.unopened}
	options.values.DisableExpansion = true
	text := s.take(jaasKey)
	if text == "" {
		return "", options
	}
	start := jaasStart.FindStringSubmatch(text)
	if start != nil {
		module, text = SimpleName(start[1]), text[len(start[0]):]
		for option := jaasOption.FindStringSubmatch(text); option != nil; option = jaasOption.FindStringSubmatch(text) {
			options.values.MustSet(option[1], unescape(option[2]+option[3])+option[4])
			text = text[len(option[0]):]
		}
	}
	if rest := strings.TrimSpace(text); start == nil || rest != ";" && rest != "" {
		s.failf(`%s is not one login module of the form: CLASS required name="value" ...;`, jaasKey)
	}
	return module, options
}

// unescape reads a quoted string as Java's StreamTokenizer does.
func unescape(quoted string) string {
	return jaasEscape.ReplaceAllStringFunc(quoted, func(escape string) string {
		if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
			return "\a\b\f\n\r\t\v"[i : i+1]
		}
		return escape[1:]
	})
}

// exact takes a value as it was quoted: a password may end in a space.
func (s *settings) exact(key string) string {
	value, _ := s.values.Get(key)
	s.values.Delete(key)
	return value
}

// finishJAAS refuses any option that no reader took.
func (s *settings) finishJAAS(options *settings) {
	if options.err != nil {
		s.failf("%s: %w", jaasKey, options.err)
	}
	for _, name := range options.values.Keys() {
		s.failf("%s: the option %s is not supported for this mechanism", jaasKey, name)
	}
}
