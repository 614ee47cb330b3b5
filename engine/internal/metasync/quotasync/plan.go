package quotasync

import (
	"fmt"
	"strconv"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// facts is what one round of a mirror knows.
type facts struct {
	mirror          state.Mirror
	source, present quotas
	ledger          map[state.Quota]state.QuotaEntry
	// mirrors holds every mirror of the destination, by ID.
	mirrors map[string]state.Mirror
	// mirrored tests for the users of the topics that are being mirrored, and engine for those that the engine may be.
	mirrored, engine func(user string) bool
	// keepsOthers leaves the quotas of all other users as they are, since they may belong to a topic that has failed over.
	keepsOthers bool
}

// step is what to do about one quota.
type step struct {
	// send asks for the destination's quota to be given the value of after, and so to be removed if that is the zero entry.
	send bool
	// intent is the entry to store before that, and after the one that applies from then on. The zero entry is none.
	intent, after state.QuotaEntry
}

type plan struct {
	steps   map[state.Quota]step
	skipped []api.Skip
}

func planQuotas(f facts) plan {
	p := plan{steps: map[state.Quota]step{}}
	for quota := range f.source {
		p.add(f, quota)
	}
	for quota := range f.ledger {
		if f.source[quota] == 0 {
			p.add(f, quota)
		}
	}
	return p
}

func (p *plan) add(f facts, quota state.Quota) {
	wanted, present, entry := f.source[quota], f.present[quota], f.ledger[quota]
	skip := func(reason string) {
		if wanted != 0 && wanted != present {
			p.skipped = append(p.skipped, api.Skip{Name: quota.String(), Reason: reason})
		}
	}
	switch mirrored := f.mirrored(quota.User); {
	case f.engine(quota.User):
		if mirrored {
			skip("the user is the engine's own, which quota sync never throttles")
		}
		wanted = 0
	case !mirrored && f.keepsOthers:
		return
	case !mirrored:
		wanted = 0
	}
	if other := f.mirrors[entry.MirrorID]; !f.inherits(entry) {
		if Follows(other) && !entry.Foreign {
			skip(fmt.Sprintf("mirror %q has set it to %s", other.Name, number(entry.Value)))
			return
		}
		if present != 0 || Follows(other) || wanted == 0 {
			skip(reasonForeign(present))
			return
		}
		entry = state.QuotaEntry{}
	}
	ours := !entry.Foreign && (present == 0 || present == entry.Value || present == entry.Replaced)
	next := step{after: state.QuotaEntry{Quota: quota, MirrorID: f.mirror.ID, SourceClusterID: f.mirror.SourceClusterID, Value: wanted}}
	switch {
	case wanted == 0:
		next = step{send: ours && present != 0, intent: entry}
	case ours || present == 0 && entry.Value != wanted:
		next.send, next.intent = present != wanted, next.after
		next.intent.Replaced = present
	case present == wanted || present == 0:
		skip(reasonForeign(present))
		next.after.Foreign = true
	default:
		skip(reasonForeign(present))
		next = step{}
	}
	if next.send || next.after != f.ledger[quota] {
		p.steps[quota] = next
	}
}

// inherits reports that an entry is none, the mirror's own, or a deleted mirror's from the same source for a user of this one.
func (f facts) inherits(entry state.QuotaEntry) bool {
	_, exists := f.mirrors[entry.MirrorID]
	return entry.MirrorID == "" || entry.MirrorID == f.mirror.ID || !exists && entry.SourceClusterID == f.mirror.SourceClusterID && f.mirrored(entry.User)
}

// Follows reports that a mirror's quotas follow its source's.
func Follows(m state.Mirror) bool { return m.Spec.SyncClientQuotas && !m.Desired().FailedOver() }

func reasonForeign(present float64) string {
	if present == 0 {
		return "the destination had a quota of its own with this value, and somebody has removed it"
	}
	return "the destination has a value of its own, " + number(present) + "; remove that to let the source's follow"
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
