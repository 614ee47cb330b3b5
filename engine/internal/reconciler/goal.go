package reconciler

import (
	"context"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// goal is the part of the specs whose change interrupts what the runner is doing.
type goal struct {
	desired  api.DesiredState
	deleting bool
	// discard is [state.View.Discards].
	discard bool
	// absent is set while the claim or its mirror is not in the view, or may be outdated there.
	absent bool
	link   *Link
	asked  state.Handled
	// acknowledge is the claim's generation while it holds such a request.
	acknowledge int64
}

// wanted is the records that a goal is made of.
type wanted struct {
	goal
	claim  state.Topic
	mirror state.Mirror
	// until is when the goal changes by itself, if it does.
	until time.Time
}

// promoting reports that a promotion is waiting for the topic.
func (w wanted) promoting() bool { return !w.absent && !w.until.IsZero() }

// goals follows the specs of a topic and its mirror.
type goals struct {
	records *records
	link    func() (*Link, error)
	// woken is signalled when the specs may have changed, and renumbered when they have a new generation but the same goal.
	woken, renumbered chan struct{}
}

func (g *goals) current() (w wanted) {
	view, own := g.records.view, g.records.claim
	var claimed bool
	if w.claim, claimed = state.Topics.Get(view, g.records.home, ""); !claimed || w.claim.MirrorID != own.MirrorID {
		return wanted{goal: goal{absent: true, deleting: true}}
	}
	if w.mirror = view.MirrorOf(w.claim); w.mirror.ID == "" {
		w.mirror = state.Mirror{Name: w.claim.Mirror, Deleting: view.Deleted(w.claim.MirrorID), Spec: api.MirrorSpec{}.WithDefaults()}
	}
	if w.absent = view.Halted(w.claim); w.absent {
		return w
	}
	w.desired, w.deleting = w.claim.Desired(w.mirror), w.claim.Deleting || w.mirror.Deleting
	w.discard = view.Discards(w.claim, w.mirror)
	if w.claim.Requests.Acknowledge != nil {
		w.acknowledge = w.claim.Generation
	}
	if w.desired.FailedOver() {
		return w
	}
	for _, until := range []time.Time{w.claim.Requests.CatchUpUntil, w.mirror.Requests.CatchUpUntil} {
		if time.Now().Before(until) {
			w.desired, w.until = api.Mirroring, until
		}
	}
	w.link, _ = g.link()
	w.asked = state.Handled{TopicRecover: w.claim.Requests.Recover.Generation, TopicRebuild: w.claim.Requests.Rebuild.Generation}
	if request := w.mirror.Requests.Recover; request.Covers(own.Name, 0) {
		w.asked.MirrorRecover = request.Generation
	}
	if request := w.mirror.Requests.Rebuild; request.Covers(own.Name, 0) {
		w.asked.MirrorRebuild = request.Generation
	}
	return w
}

// awaitOther returns once the specs ask for another goal, or ctx ends.
func (g *goals) awaitOther(ctx context.Context, w wanted) {
	for current := w; current.goal == w.goal; current = g.current() {
		if current.claim.Generation != w.claim.Generation || current.mirror.Generation != w.mirror.Generation {
			w = current
			timing.Wake(g.renumbered)
		}
		var due <-chan time.Time
		if !current.until.IsZero() {
			due = time.After(time.Until(current.until))
		}
		select {
		case <-g.woken:
		case <-due:
		case <-ctx.Done():
			return
		}
	}
}
