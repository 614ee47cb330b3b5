// Package renamed shows a source cluster under the names that a mirror gives its copies.
//
// The engine knows each topic and group by one name, that on the destination. A [Conn] puts the source's own name into
// each request, and the copy's into each reply, and leaves out of a reply what has no copy. Doing this in one place means
// that no request can be forgotten: on a cluster that mirrors itself, such a request would read the copy as its own source.
//
// Names stay as the source has them in ACLs, in the assignments of a group's members, in records, and in error messages.
package renamed

import (
	"fmt"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// Names is how one mirror renames.
type Names struct {
	Topics, Groups api.Renaming
	// StateTopic keeps its name, as every internal topic does.
	StateTopic string
}

// Of returns a mirror's names.
func Of(spec api.MirrorSpec, stateTopic string) Names {
	return Names{Topics: spec.TopicRenaming(), Groups: spec.GroupRenaming(), StateTopic: stateTopic}
}

// Renames reports whether any name changes.
func (n Names) Renames() bool { return n.Topics.Renames() || n.Groups.Renames() }

func (n Names) internal(topic string) bool { return topic == n.StateTopic || api.InternalTopic(topic) }

// outbound gives the source's names to one request. It remembers a name that the source cannot have.
type outbound struct {
	Names
	err error
}

func (o *outbound) rename(kind string, r api.Renaming, name *string) {
	source, ok := r.ToSource(*name)
	if !ok {
		o.err = fmt.Errorf("no %s of the source is mirrored as %q, since that name lacks the prefix %q", kind, *name, r.Add)
	}
	*name = source
}

// topic and group pass over an empty name, which is a field that the request's version does not have.
func (o *outbound) topic(name *string) {
	if name != nil && *name != "" && !o.internal(*name) {
		o.rename("topic", o.Topics, name)
	}
}

func (o *outbound) group(name *string) {
	if *name != "" {
		o.rename("group", o.Groups, name)
	}
}

// inbound gives the copies' names to a reply. Its methods report whether the name has a copy.
type inbound struct{ Names }

func (i inbound) topic(name *string) (ok bool) {
	if name == nil || *name == "" || i.internal(*name) {
		return true
	}
	*name, ok = i.Topics.ToCopy(*name)
	return ok && !i.internal(*name)
}

func (i inbound) group(name *string) (ok bool) {
	if *name == "" {
		return !i.Groups.Renames()
	}
	*name, ok = i.Groups.ToCopy(*name)
	return ok
}

// each changes the items in place.
func each[T any](items []T, change func(*T)) {
	for i := range items {
		change(&items[i])
	}
}

// keep changes the items in place, and removes those for which the change returns false.
func keep[T any](items *[]T, change func(*T) bool) {
	kept := (*items)[:0]
	for i := range *items {
		if change(&(*items)[i]) {
			kept = append(kept, (*items)[i])
		}
	}
	*items = kept
}
