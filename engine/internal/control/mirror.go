package control

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi/auth"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// PutMirror creates or changes a mirror.
func (s *Service) PutMirror(ctx context.Context, name string, spec api.MirrorSpec, o api.Options) (api.Result, error) {
	if err := cmp.Or(api.Invalid("name", api.ValidateName(name)), spec.Validate()); err != nil {
		return api.Result{}, err
	}
	return s.submit(ctx, name, o, func(ctx context.Context, c *changeSet) error {
		if s.editor.load(c, name) == nil && o.CreateOnly && !c.stored.Deleting && !c.stored.Sourceless() {
			return api.Errorf(api.CodeAlreadyExists, "mirror %q already exists; import it, or choose another name", name).At("name")
		}
		if err := cmp.Or(c.checkMirrorGeneration(name), s.editor.editMirror(ctx, c, name, spec, o.Restart)); err != nil {
			return err
		}
		s.editor.addAll(c)
		if c.mirror.Latch != "" && !c.mirror.Spec.State.FailedOver() {
			c.warnOfLatch(mirrorSubject(name), c.mirror.Latch)
		}
		c.warnOfLatchedTopics()
		stopUnmatched(c)
		return nil
	})
}

// editor applies a request to copies of the stored records, which gives its change set.
type editor struct {
	records   *Records
	sources   *clients.Sources
	connector *connector
}

// editMirror puts a spec into the change's mirror.
func (e *editor) editMirror(ctx context.Context, c *changeSet, name string, spec api.MirrorSpec, restart bool) error {
	spec = spec.WithDefaults()
	if auth.ReadOnly(ctx) {
		// Otherwise the plan would tell whether a guess equals the stored secret.
		spec.Source = spec.Source.WithoutSecrets()
	}
	c.mirror = state.Mirror{Name: name, ID: rand.Text()}
	var from api.DesiredState
	if c.stored != nil {
		c.mirror, from = *c.stored, c.stored.Desired()
	}
	if c.mirror.Deleting {
		return beingDeleted(mirrorSubject(name))
	}
	// A spec that still says "promoted" after a later stop asks for nothing new.
	if spec.State != c.mirror.Spec.State && (!c.mirror.Sourceless() || !from.FailedOver()) {
		if err := checkTransition(mirrorSubject(name), from, spec.State); err != nil {
			return err
		}
	}
	if err := e.checkPrefixesKept(c, spec); err != nil {
		return err
	}
	prepared, err := e.sources.Prepare(name, spec.Source, c.stored)
	if err != nil {
		return api.Invalid("source", err)
	}
	prepared.Cluster = e.sources.Renamed(prepared.Cluster, spec)
	c.prepared, spec.Source = &prepared, prepared.Public
	c.rebuild, c.forced = spec.RebuildVersion > c.mirror.Spec.RebuildVersion, added(c.mirror.Spec.ForceRebuild, spec.ForceRebuild)
	c.mirror.Spec, c.mirror.Secrets, c.mirror.SpecLost = spec, prepared.Secrets, false
	c.mirror.Latch = nextLatch(c.mirror.Latch, spec.State, restart)
	e.noteIntent(c, spec)
	return nil
}

// DeleteMirror stops a mirror's topics, and forgets them and it. The topics themselves stay, unless the spec says otherwise.
func (s *Service) DeleteMirror(ctx context.Context, name string, o api.Options) (api.Result, error) {
	return s.submit(ctx, name, o, func(_ context.Context, c *changeSet) error {
		if err := cmp.Or(s.editor.load(c, name), c.checkMirrorGeneration(name)); err != nil {
			return err
		}
		if c.mirror.Spec.DeletionProtection {
			return api.Errorf(api.CodeProtected, "mirror %q has deletion protection; turn it off in a change of its own, then delete", name).
				At("deletionProtection")
		}
		s.editor.addAll(c)
		c.mirror.Deleting, c.intent = true, stops
		for _, t := range c.topics {
			t.released = true
		}
		return c.checkStopped()
	})
}

// checkStopped refuses to release running topics, if the request says so.
func (c *changeSet) checkStopped() error {
	c.resolve()
	if running := c.where((*topicChange).failsOver); c.options.OnlyIfStopped && len(running) > 0 {
		return api.Errorf(api.CodeIllegalTransition, "mirror %q is not stopped: it still holds %s; stop or promote first, then delete",
			c.mirror.Name, list(names(running)))
	}
	return nil
}

// load starts a change from a stored mirror.
func (e *editor) load(c *changeSet, name string) error {
	m, err := e.records.mirror(name)
	if err == nil {
		c.stored, c.mirror = &m, m
	}
	return err
}

// addAll makes the change one of the whole mirror.
func (e *editor) addAll(c *changeSet) {
	c.whole = true
	for _, claim := range e.records.view.Claims(c.mirror.ID) {
		c.add(claim)
	}
}

func (c *changeSet) checkMirrorGeneration(name string) error {
	return c.checkGeneration(mirrorSubject(name), cmp.Or(c.stored, &state.Mirror{}).Generation)
}

func (c *changeSet) checkGeneration(subject string, stored int64) error {
	if wanted := c.options.IfGeneration; wanted != 0 && wanted != stored {
		return api.Errorf(api.CodeConflict, "%s was changed by someone else (its generation is %d, not %d); read or plan it again",
			subject, stored, wanted)
	}
	return nil
}

func beingDeleted(subject string) error {
	return stale("%s is being deleted; try again once it is gone", subject)
}
