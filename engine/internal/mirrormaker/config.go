package mirrormaker

import (
	"maps"
	"regexp"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clientprops"
)

// setting is a key as the user wrote it, under whichever names MirrorMaker passes it on.
type setting struct {
	clientprops.Property
	// told is set once the setting has been carried over, or named in a note.
	told bool
	// purpose is why the setting has no place in a mirror, if its place in the file shows that.
	purpose string
}

// config holds settings by the names that one part of MirrorMaker knows them by.
type config map[string]*setting

// under returns the settings whose names have the prefix, without it.
func (c config) under(prefix string) config {
	inner := config{}
	for name, s := range c {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			inner[rest] = s
		}
	}
	return inner
}

// prefixed is the reverse of [config.under].
func (c config) prefixed(prefix string) config {
	outer := config{}
	for name, s := range c {
		outer[prefix+name] = s
	}
	return outer
}

func (c config) matching(names *regexp.Regexp) config {
	found := maps.Clone(c)
	maps.DeleteFunc(found, func(name string, _ *setting) bool { return !names.MatchString(name) })
	return found
}

// layered merges configs, of which the later ones win.
func layered(layers ...config) config {
	merged := config{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}

// peek returns a setting's value, or MirrorMaker's default.
func (c config) peek(name, fallback string) string {
	if s := c[name]; s != nil {
		return s.Value
	}
	return fallback
}

// take is [config.peek] for a value that is carried over.
func (c config) take(name, fallback string) string {
	if s := c[name]; s != nil {
		s.told = true
	}
	return c.peek(name, fallback)
}

// class takes a Java class's name without its package, which shaded jars and Strimzi's copies change.
func (c config) class(name, fallback string) string {
	return clientprops.SimpleName(c.take(name, fallback))
}

// explain gives the settings a purpose, unless they have one.
func (c config) explain(purpose string) {
	for _, s := range c {
		if s.purpose == "" {
			s.purpose = purpose
		}
	}
}

// splitList splits as Kafka does: at every comma, even inside a pattern. It never returns nil.
func splitList(list string) []string {
	items := []string{}
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
