package quotasync

import (
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

func TestOnlyQuotasThatTheMirrorHasSetAreChanged(t *testing.T) {
	const untouched = -1
	mine := func(value float64) state.QuotaEntry { return state.QuotaEntry{MirrorID: "me", Value: value} }
	seen := state.QuotaEntry{MirrorID: "me", Value: 5, Foreign: true}
	for name, c := range map[string]struct {
		user            string
		source, present float64
		entry           state.QuotaEntry
		keepsOthers     bool
		sent            float64
		owned           bool
		skip            string
	}{
		"a new quota is set":                      {source: 5, sent: 5, owned: true},
		"its change follows":                      {source: 6, present: 5, entry: mine(5), sent: 6, owned: true},
		"its removal follows":                     {present: 5, entry: mine(5), sent: 0},
		"it is set again once it is removed":      {source: 5, entry: mine(5), sent: 5, owned: true},
		"a lost request is sent again":            {source: 6, present: 5, entry: state.QuotaEntry{MirrorID: "me", Value: 6, Replaced: 5}, sent: 6, owned: true},
		"the destination's own stays":             {source: 6, present: 5, sent: untouched, skip: "of its own, 5"},
		"an equal one is not taken over":          {source: 5, present: 5, sent: untouched},
		"nor is it changed later":                 {source: 6, present: 5, entry: seen, sent: untouched, skip: "of its own"},
		"nor is it removed later":                 {present: 5, entry: seen, sent: untouched},
		"nor is its echo copied back":             {source: 5, entry: seen, sent: untouched, skip: "removed"},
		"but a new value is":                      {source: 6, entry: seen, sent: 6, owned: true},
		"one that somebody has changed is theirs": {source: 5, present: 7, entry: mine(5), sent: untouched, skip: "of its own, 7"},
		"and outlasts the source's":               {present: 7, entry: mine(5), sent: untouched},
		"the engine gets none":                    {user: "engine", source: 5, sent: untouched, skip: "engine's own"},
		"and loses one that it got earlier":       {user: "engine", source: 5, present: 5, entry: mine(5), keepsOthers: true, sent: 0},
		"a stranger gets none":                    {user: "stranger", source: 5, sent: untouched},
		"a former user loses it":                  {user: "stranger", source: 5, present: 5, entry: mine(5), sent: 0},
		"unless a topic has failed over":          {user: "stranger", present: 5, entry: mine(5), keepsOthers: true, sent: untouched, owned: true},
		"another mirror's stays":                  {source: 6, present: 5, entry: state.QuotaEntry{MirrorID: "other", Value: 5}, sent: untouched, skip: `mirror "west"`},
		"a deleted mirror's is inherited":         {source: 6, present: 5, entry: state.QuotaEntry{MirrorID: "gone", SourceClusterID: "east", Value: 5}, sent: 6, owned: true},
		"but not for a stranger":                  {user: "stranger", present: 5, entry: state.QuotaEntry{MirrorID: "gone", SourceClusterID: "east", Value: 5}, sent: untouched},
		"nor if it had another source":            {source: 6, present: 5, entry: state.QuotaEntry{MirrorID: "gone", Value: 5}, sent: untouched, skip: "of its own"},
	} {
		t.Run(name, func(t *testing.T) {
			quota, syncing := state.Quota{User: c.user, Key: "producer_byte_rate"}, api.MirrorSpec{SyncClientQuotas: true}
			f := facts{
				mirror: state.Mirror{ID: "me", SourceClusterID: "east"}, mirrors: map[string]state.Mirror{"other": {Name: "west", Spec: syncing}},
				source: quotas{quota: c.source}, present: quotas{quota: c.present}, ledger: map[state.Quota]state.QuotaEntry{}, keepsOthers: c.keepsOthers,
				mirrored: func(user string) bool { return user != "stranger" }, engine: func(user string) bool { return user == "engine" },
			}
			if c.entry.MirrorID != "" {
				c.entry.Quota = quota
				f.ledger[quota] = c.entry
			}
			p := planQuotas(f)
			sent, after, skip := float64(untouched), c.entry, ""
			if s, planned := p.steps[quota]; planned {
				if after = s.after; s.send {
					sent = s.after.Value
				}
			}
			for _, s := range p.skipped {
				skip += s.Reason
			}
			if owned := after.MirrorID == "me" && !after.Foreign; sent != c.sent || owned != c.owned || !strings.Contains(skip, c.skip) || (skip == "") != (c.skip == "") {
				t.Errorf("it sends %v, records %+v and skips for %q", sent, after, skip)
			}
		})
	}
}
