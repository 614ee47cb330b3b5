package control

import (
	"cmp"
	"context"
	"fmt"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// PutTopic declares or changes a topic of a mirror.
func (s *Service) PutTopic(ctx context.Context, mirror, name string, spec api.TopicSpec, o api.Options) (api.Result, error) {
	if err := validateTopic(mirror, name, spec); err != nil {
		return api.Result{}, err
	}
	return s.submit(ctx, mirror, o, func(_ context.Context, c *changeSet) error {
		if err := s.editor.load(c, mirror); err != nil {
			return err
		}
		return s.editor.editTopic(c, name, spec)
	})
}

// PreviewTopic plans a topic's PUT as if its mirror's had come first.
func (s *Service) PreviewTopic(ctx context.Context, mirror, name string, p api.TopicPreview, o api.Options) (api.Result, error) {
	if err := cmp.Or(validateTopic(mirror, name, p.Topic), p.Mirror.Validate()); err != nil {
		return api.Result{}, err
	}
	o.DryRun = true
	return s.submit(ctx, mirror, o, func(ctx context.Context, c *changeSet) error {
		_ = s.editor.load(c, mirror) // The mirror may be new.
		if err := s.editor.editMirror(ctx, c, mirror, p.Mirror, p.MirrorRestart); err != nil {
			return err
		}
		copied, _ := c.mirror.Spec.TopicRenaming().ToCopy(name)
		if _, claimed := s.records.claim(copied); c.rebuild && (claimed || matcher(c.mirror).Match(copied)) {
			c.mirror.Requests.Rebuild = state.Request{Generation: c.mirror.Generation + 1, Topics: []string{copied}}
		}
		c.stored, c.afterLossAccepted = new(c.mirror), c.intent != edits
		return s.editor.editTopic(c, name, p.Topic)
	})
}

func validateTopic(mirror, name string, spec api.TopicSpec) error {
	return cmp.Or(api.Invalid("mirror", api.ValidateName(mirror)), api.Invalid("topic", api.ValidateTopicName(name)), spec.Validate())
}

// editTopic takes the topic's name on the source.
func (e *editor) editTopic(c *changeSet, source string, spec api.TopicSpec) error {
	c.single = true
	name, err := copyName(c.mirror, source)
	if err != nil {
		return err
	}
	t, err := e.declare(c, name)
	if err != nil {
		return err
	}
	before := cmp.Or(t.stored, &state.Topic{})
	if c.options.CreateOnly && before.Declared {
		return api.Errorf(api.CodeAlreadyExists, "mirror %q already declares topic %q; import it as %s/%s", c.mirror.Name, source, c.mirror.Name, source).
			At("topic")
	}
	spec = spec.WithDefaults()
	if err := cmp.Or(c.checkGeneration(topicSubject(name), before.Generation), e.checkStartFrom(c, t, spec.StartFrom)); err != nil {
		return err
	}
	c.resolve()
	if spec.State != before.Spec.State {
		if err := checkTransition(topicSubject(name), t.from, spec.State); err != nil {
			return err
		}
	}
	if t.stored == nil && e.records.copyOf(name).Forgotten {
		// A configuration that still declares the topic must not undo its failover.
		t.claim.Latch = api.Stopped
	}
	c.rebuild, c.forced = spec.RebuildVersion > before.Spec.RebuildVersion, appendIf(nil, spec.ForceRebuild && !before.Spec.ForceRebuild, name)
	t.claim.Spec, t.claim.Latch = spec, nextLatch(t.claim.Latch, spec.State, c.options.Restart)
	e.restoreTopic(c, t)
	if t.claim.Latch != "" && !spec.State.FailedOver() {
		c.warnOfLatch(topicSubject(name), t.claim.Latch, name)
	}
	warnIfOverriddenByMirror(c, t)
	return nil
}

// declare adds a topic to the change as a declared one, whether or not the mirror has it yet.
func (e *editor) declare(c *changeSet, name string) (*topicChange, error) {
	if c.mirror.Deleting {
		return nil, beingDeleted(mirrorSubject(c.mirror.Name))
	}
	var t *topicChange
	switch claim, claimed := e.records.claim(name); {
	case !claimed:
		t = c.addNew(name)
	case claim.MirrorID != c.mirror.ID:
		return nil, collision([]state.Topic{claim}).At("topic")
	case claim.Deleting:
		return nil, beingDeleted(topicSubject(name))
	default:
		t = c.add(claim)
	}
	t.own, t.claim.Declared = true, true
	return t, nil
}

func collision(claims []state.Topic) *api.Error {
	var taken []string
	for _, claim := range claims {
		taken = append(taken, fmt.Sprintf("topic %q belongs to mirror %q", claim.Name, claim.Mirror))
	}
	return api.Errorf(api.CodeCollision, "%s. A topic of the destination has one mirror: remove it from that one first, exclude it here, or set topic_prefix",
		reasons(taken))
}

// warnIfOverriddenByMirror says when a change to a topic has no effect, because the mirror's state takes precedence.
func warnIfOverriddenByMirror(c *changeSet, t *topicChange) {
	own, held := api.Further(t.claim.Spec.State, t.claim.Latch), c.mirror.Desired()
	if t.stored == nil && held != api.Mirroring {
		c.note("The mirror is not mirroring", "Mirror %q is %s, so nothing of topic %q is copied.", c.mirror.Name, held, t.claim.Name)
	} else if t.stored != nil && t.stored.Spec.State != t.claim.Spec.State && api.Further(own, held) != own {
		c.note("The mirror's state takes precedence", "Topic %q stays %s with mirror %q: of the two states, the later in the order mirroring, paused, promoted, stopped applies.",
			t.claim.Name, held, c.mirror.Name)
	}
}

// checkStartFrom refuses to move the beginning of a copy that has begun.
func (e *editor) checkStartFrom(c *changeSet, t *topicChange, start api.StartFrom) error {
	before := t.claim.Spec.WithDefaults().StartFrom
	at, isTime := start.Time()
	if beforeAt, _ := before.Time(); t.stored == nil || start == before || isTime && at.Equal(beforeAt) {
		return nil
	}
	if !t.stored.Declared {
		// Whether discovery or this request comes first is a race, which must not decide between success and failure.
		c.warn(api.Warning{Summary: "The copy has already begun", Field: "startFrom", Detail: fmt.Sprintf(
			"A pattern of mirror %q started topic %q first, so %q has no effect. Exclude a topic from the patterns to choose where it starts.",
			c.mirror.Name, t.claim.Name, start)})
		return nil
	}
	if !e.records.begun(c.mirror, t.claim.Name) {
		return nil
	}
	return api.Errorf(api.CodeIllegalTransition, "the copy of topic %q began at %q, and that cannot change. To start elsewhere, "+
		"remove the topic from the mirror, delete it on the destination, and add it again", t.claim.Name, before).At("startFrom")
}

// DeleteTopic stops a topic and forgets it. If a pattern matches it, only its own spec goes.
func (s *Service) DeleteTopic(ctx context.Context, mirror, source string, o api.Options) (api.Result, error) {
	return s.submit(ctx, mirror, o, func(_ context.Context, c *changeSet) error {
		if err := s.editor.load(c, mirror); err != nil {
			return err
		}
		claim, ok := s.records.claimOn(mirror, source)
		if !ok || claim.MirrorID != c.mirror.ID {
			return topicNotFound(mirror, source)
		}
		t, name := c.add(claim), claim.Name
		c.single, t.own = true, true
		if matcher(c.mirror).Match(name) {
			t.claim.Declared, t.claim.Spec = false, api.TopicSpec{}.WithDefaults()
			c.note("The topic stays in the mirror", "A pattern of mirror %q matches topic %q, so only its own settings are removed, and it is %s. "+
				"Exclude it from the patterns to release it.", mirror, name, t.claim.Desired(c.mirror))
		} else {
			t.claim.Deleting, t.released, c.intent = true, true, stops
			t.claim.Discard = c.mirror.Spec.DeleteOnDestroy
		}
		return cmp.Or(c.checkGeneration(topicSubject(name), claim.Generation), c.checkStopped())
	})
}
