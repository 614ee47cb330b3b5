// Package clientprops reads the properties files of Kafka's Java clients, and KIP-1279's mirror keys.
//
// A key that has no effect here is named in a warning. If it concerns security it
// is an error, since the connection would be less safe than the file says.
// No message quotes a value that may be a secret.
package clientprops

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/magiconair/properties"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/secrets"
)

// settings hands out each value once, so that what is left over can be reported.
// It keeps the first fault, which lets the readers be written as plain assignments.
type settings struct {
	values   *properties.Properties
	lines    []string
	warnings []string
	err      error
	// unopened is set where the files that keys name are on another machine.
	unopened bool
}

var errorLine = regexp.MustCompile(`^properties: Line (\d+)`)

func parse(data []byte) (*settings, error) {
	text := secrets.Text(data)
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("this is a binary file, not one of properties")
	}
	// Kafka trims every value, so a space at a line's end can only spoil a continuation.
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimFunc(line, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	values, err := loader.LoadBytes([]byte(strings.Join(lines, "\n") + "\n"))
	if err != nil {
		// The library's message quotes the text.
		where := "a line"
		if match := errorLine.FindStringSubmatch(err.Error()); match != nil {
			where = "a line near line " + match[1]
		}
		return nil, fmt.Errorf(`%s has no key, or a backslash that starts no valid escape; in a path, write / or \\`, where)
	}
	values.DisableExpansion = true
	return &settings{values: values, lines: lines}, nil
}

// lookup takes the value of the first of the keys that is set. They are spellings of one setting.
func (s *settings) lookup(keys ...string) (value string, found bool) {
	for _, key := range keys {
		next, ok := s.values.Get(key)
		if !ok {
			continue
		}
		s.values.Delete(key)
		if next = strings.TrimSpace(next); found && next != value {
			s.failf("%s and %s disagree; keep one", keys[0], key)
		}
		value, found = next, true
	}
	return value, found
}

func (s *settings) take(keys ...string) string {
	value, _ := s.lookup(keys...)
	return value
}

// choose takes one of the legal values, in any letter case, or "" for an unset key.
func (s *settings) choose(key string, legal ...string) string {
	value := s.take(key)
	i := slices.IndexFunc(legal, func(l string) bool { return strings.EqualFold(l, value) })
	if i >= 0 {
		return legal[i]
	}
	if value != "" {
		// A stray backslash can join the next line, with its secret, to this value.
		s.failf("%s is not one of %s; the line holds only the value, without quotes or a comment", key, strings.Join(legal, ", "))
	}
	return ""
}

func (s *settings) failf(format string, args ...any) {
	s.err = cmp.Or(s.err, fmt.Errorf(format, args...))
}

func (s *settings) warnf(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

// ignore warns of the keys of a layer that security.protocol has turned off.
func (s *settings) ignore(prefix, protocol string) {
	for _, key := range s.values.FilterPrefix(prefix).Keys() {
		if protocol == "" {
			s.failf("%s is set, and security.protocol is not, which means PLAINTEXT; set security.protocol", key)
		}
		s.values.Delete(key)
		s.warnf("%s has no effect with security.protocol=%s", key, protocol)
	}
}

var (
	// What is neither may be a piece of a secret that lost the backslash before it.
	dottedKey = regexp.MustCompile(`^\w[\w>-]*(\.[\w>-]+)+$`)
	wordKey   = regexp.MustCompile(`^[A-Za-z_-]{1,60}$`)

	securityKey = regexp.MustCompile(`(?i)(^|[._-])(ssl|tls|sasl|security|jaas|acls?|username|password|config[._-]providers)($|[._-])|proxy|socks`)
	// tuningKey matches the keys under ssl and sasl that make nothing safer.
	tuningKey = regexp.MustCompile(`^(sasl\.login\.(refresh|retry|connect|read)\.|sasl\.kerberos\.(kinit|min\.time|ticket\.renew)\.|` +
		`sasl\.oauthbearer\.header\.urlencode$|ssl\.(keymanager|trustmanager)\.algorithm$|ssl\.secure\.random\.implementation$)`)
)

// finish reports what no reader took.
func (s *settings) finish() error {
	for _, key := range s.values.Keys() {
		// This is likely the cause of any other fault.
		if err := s.checkLine(key); err != nil {
			return err
		}
		if securityKey.MatchString(key) && !tuningKey.MatchString(key) {
			s.failf("%s concerns security, and is not supported here; remove it or check its spelling (docs/manual/connecting.md lists the keys)", key)
		} else {
			s.warnf("%s is not supported, and has no effect", key)
		}
	}
	slices.Sort(s.warnings)
	return s.err
}

// checkLine refuses a key that is really the rest of the line before it.
func (s *settings) checkLine(key string) error {
	value, _ := s.values.Get(key)
	switch assigned := strings.Trim(value, "=") != ""; {
	case !dottedKey.MatchString(key) && (!wordKey.MatchString(key) || !assigned):
		line := slices.IndexFunc(s.lines, func(line string) bool { return strings.HasPrefix(line, key) })
		return fmt.Errorf("line %d is not key=value; a value that goes on in the next line needs a backslash at the line's end", line+1)
	case key == "username" || key == "password":
		return fmt.Errorf("%s belongs inside %s, whose lines but the last must each end in a backslash", key, jaasKey)
	}
	return nil
}

// repeated reports whether different lines set the key.
func (s *settings) repeated(key string) bool {
	sets := regexp.MustCompile(`^` + regexp.QuoteMeta(key) + `($|[\s=:])`)
	return len(slices.Compact(slices.DeleteFunc(slices.Clone(s.lines), func(line string) bool { return !sets.MatchString(line) }))) > 1
}

// file returns the bytes of the file that a key names.
func (s *settings) file(key, path string) []byte {
	if s.unopened {
		return []byte(Elsewhere)
	}
	data, err := secrets.ReadFile(path)
	if err != nil {
		s.failf("%s: %w", key, err)
	}
	return data
}

// SimpleName drops a Java class's package, which shaded jars change.
func SimpleName(class string) string { return class[strings.LastIndex(class, ".")+1:] }
