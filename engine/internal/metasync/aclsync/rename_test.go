package aclsync

import (
	"maps"
	"slices"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

func TestARenamedACLReachesNoMoreThanItsOriginal(t *testing.T) {
	t.Parallel()
	on := func(kind, name string, prefixed bool) state.ACL {
		return state.ACL{ResourceType: kind, Name: name, Prefixed: prefixed, Principal: "User:app", Host: wildcard, Operation: "READ"}
	}
	deny := func(a state.ACL) state.ACL { a.Deny = true; return a }
	adding := api.MirrorSpec{TopicPrefix: "east.", GroupPrefix: "east."}
	stripping := api.MirrorSpec{StripTopicPrefix: "east.", StripGroupPrefix: "east."}
	for name, c := range map[string]struct {
		spec         api.MirrorSpec
		source, want []state.ACL
	}{
		"no prefix changes nothing":           {api.MirrorSpec{}, []state.ACL{on(onTopic, wildcard, false)}, []state.ACL{on(onTopic, wildcard, false)}},
		"a wildcard becomes the prefix":       {adding, []state.ACL{on(onGroup, wildcard, false)}, []state.ACL{on(onGroup, "east.", true)}},
		"an ACL that has come back is let go": {adding, []state.ACL{on(onGroup, "west.east.app", false)}, nil},
		"a longer prefix is stripped":         {stripping, []state.ACL{on(onTopic, "east.ord", true), on(onTopic, "own", false)}, []state.ACL{on(onTopic, "ord", true)}},
		"the stripped prefix is no wildcard":  {stripping, []state.ACL{on(onTopic, "ea", true)}, []state.ACL{on(onTopic, "orders", false)}},
		"a Deny comes back only once": {
			adding,
			[]state.ACL{deny(on(onTopic, "west.east.secret", false)), deny(on(onTopic, "west.east.west.east.secret", false))},
			[]state.ACL{deny(on(onTopic, "east.west.east.secret", false))},
		},
		"a name with a star does not become the wildcard": {stripping, []state.ACL{on(onTopic, "east.*", false)}, nil},
		"a Deny on it narrows a wildcard": {
			stripping,
			[]state.ACL{deny(on(onTransactional, "east.", true)), on(onTransactional, wildcard, false)},
			[]state.ACL{deny(on(onTransactional, wildcard, false)), on(onTransactional, wildcard, false)},
		},
		"a Deny on it narrows each Allow": {
			stripping,
			[]state.ACL{deny(on(onGroup, "east.", true)), on(onGroup, "east.app", true)},
			[]state.ACL{deny(on(onGroup, "app", true)), on(onGroup, "app", true)},
		},
	} {
		got, _ := mirrorScope{spec: c.spec, topics: []string{"orders"}}.renamed(c.source, func(state.ACL) bool { return true })
		if !maps.Equal(got, setOf(c.want)) {
			t.Errorf("%s: got %v, want %v", name, slices.Collect(maps.Keys(got)), c.want)
		}
	}
}
