package clientprops

import (
	"github.com/magiconair/properties"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// Elsewhere stands for a value that the settings only point to, such as the content of a store.
const Elsewhere = "${:elsewhere}"

// IsElsewhere reports whether a value is [Elsewhere], or needs a config provider.
func IsElsewhere(value string) bool { return reference.MatchString(value) }

// Property is one key of a file. Its value may be a secret.
type Property struct {
	Key, Value string
	// Repeated is set if earlier lines set the key too, in vain.
	Repeated bool
}

// Parse returns the properties of a file that another program's keys fill, in their order.
// A known key is never taken for a stray piece of the line before it.
func Parse(data []byte, known func(key string) bool) ([]Property, error) {
	s, err := parse(data)
	if err != nil {
		return nil, err
	}
	var all []Property
	for _, key := range s.values.Keys() {
		if err := s.checkLine(key); err != nil && !known(key) {
			return nil, err
		}
		all = append(all, Property{Key: key, Repeated: s.repeated(key), Value: s.take(key)})
	}
	return all, nil
}

// Outline is the connection of a client that runs on another machine.
type Outline struct {
	// Source is not validated, and holds the secrets. What the client would read from a file is [Elsewhere].
	Source api.Source
	// Unread holds the keys that have no counterpart.
	Unread   []string
	Warnings []string
}

// ReadOutline reads a client's settings without opening the files or asking the config providers that they name.
func ReadOutline(client []Property) (Outline, error) {
	s := &settings{values: properties.NewProperties(), unopened: true}
	s.values.DisableExpansion = true
	for _, p := range client {
		s.values.MustSet(p.Key, p.Value)
	}
	source := s.source()
	return Outline{Source: source, Unread: s.values.Keys(), Warnings: s.warnings}, s.err
}
