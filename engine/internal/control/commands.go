package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// Run carries out a command on a mirror, or on some of its topics.
func (s *Service) Run(ctx context.Context, mirror string, command api.Command, r api.CommandRequest, o api.Options) (api.Result, error) {
	if err := r.Validate(); err != nil {
		return api.Result{}, err
	}
	if r.Rebuild && command != api.CommandRecover && command != api.CommandStart {
		return api.Result{}, api.Errorf(api.CodeInvalid, "only recover and start can rebuild, not %s", command).At("rebuild")
	}
	if r.ChangesSettings() && command != api.CommandStart {
		return api.Result{}, api.Errorf(api.CodeInvalid, "only start takes a replication factor or config overrides, not %s", command)
	}
	if command == api.CommandForget {
		return s.forget(ctx, mirror, r.Topics, o)
	}
	return s.submit(ctx, mirror, o, func(ctx context.Context, c *changeSet) error {
		if err := cmp.Or(s.editor.load(c, mirror), c.checkMirrorGeneration(mirror)); err != nil {
			return err
		}
		if c.mirror.Deleting {
			return beingDeleted(mirrorSubject(mirror))
		}
		c.intent, c.forced = intentOf(command), r.ForceRebuild
		c.rebuild, c.recover, c.acknowledge = r.Rebuild, command == api.CommandRecover, command == api.CommandAcknowledge
		if len(r.Topics) == 0 {
			s.editor.addAll(c)
			return commandMirror(c, command)
		}
		if err := s.editor.addSelected(ctx, c, r.Topics, command == api.CommandStart); err != nil {
			return err
		}
		return cmp.Or(giveSettings(c, r), commandTopics(c, command))
	})
}

// giveSettings declares the change's topics with the request's settings, if it has any.
func giveSettings(c *changeSet, r api.CommandRequest) error {
	if !r.ChangesSettings() {
		return nil
	}
	for _, t := range c.topics {
		spec := t.claim.Spec.WithOverrides(t.claim.Spec.Overrides().With(r.ConfigOverrides))
		spec.ReplicationFactor = cmp.Or(r.ReplicationFactor, spec.ReplicationFactor)
		if err := spec.Validate(); err != nil {
			return err
		}
		t.claim.Spec, t.claim.Declared = spec, true
	}
	return nil
}

func commandMirror(c *changeSet, command api.Command) error {
	m := &c.mirror
	if err := applyCommand(command, mirrorSubject(m.Name), m.Desired(), &m.Spec.State, &m.Latch); err != nil {
		return err
	}
	m.Spec.State = cmp.Or(m.Spec.State, api.Mirroring)
	// A topic's own state would outlast the mirror's, so these two commands lift it as well.
	patterns := matcher(*m)
	for _, t := range c.where(func(t *topicChange) bool { return !t.claim.Deleting && selected(t.claim, patterns) }) {
		held := t.claim.Desired(*m)
		if command == api.CommandStart && held != api.Mirroring || command == api.CommandResume && held == api.Paused {
			t.own, t.claim.Spec.State, t.claim.Latch = true, "", ""
		}
	}
	if command == api.CommandResume {
		c.warnOfLatchedTopics()
	}
	return nil
}

func commandTopics(c *changeSet, command api.Command) error {
	held := c.mirror.Desired()
	if command == api.CommandStart && held.FailedOver() || command == api.CommandResume && held == api.Paused {
		return api.Errorf(api.CodeIllegalTransition, "mirror %q is %s as a whole, which applies to each of its topics; %s the mirror, without naming topics",
			c.mirror.Name, held, command)
	}
	c.resolve()
	patterns := matcher(c.mirror)
	for _, t := range c.topics {
		t.own = true
		if err := applyCommand(command, topicSubject(t.claim.Name), t.from, &t.claim.Spec.State, &t.claim.Latch); err != nil {
			return err
		}
		if command == api.CommandStart {
			// Discovery would stop a topic again that nothing selects.
			t.claim.Declared = t.claim.Declared || !patterns.Match(t.claim.Name)
			warnIfOverriddenByMirror(c, t)
		}
	}
	return nil
}

// applyCommand applies a command to the state and the latch of a mirror or topic that is in the state from.
func applyCommand(command api.Command, subject string, from api.DesiredState, spec, latch *api.DesiredState) error {
	if from.FailedOver() && (command == api.CommandPause || command == api.CommandResume) {
		return api.Errorf(api.CodeIllegalTransition, "%s is %s, so there is nothing to %s; only start undoes a failover", subject, from, command)
	}
	switch command {
	case api.CommandStart, api.CommandResume:
		if *latch = ""; *spec != api.Mirroring {
			*spec = ""
		}
	case api.CommandPause:
		*spec = api.Paused
	case api.CommandStop:
		*latch = api.Stopped
	case api.CommandPromote:
		*latch = api.Further(*latch, api.Promoted)
		return checkTransition(subject, from, api.Promoted)
	case api.CommandRecover, api.CommandAcknowledge, api.CommandForget:
	}
	return nil
}

// addSelected adds the mirror's topics that the names or patterns select, and with take the source's too.
func (e *editor) addSelected(ctx context.Context, c *changeSet, wanted []string, take bool) error {
	known, renaming := e.records.claimNames(c.mirror), c.mirror.Spec.TopicRenaming()
	if take && slices.ContainsFunc(wanted, func(name string) bool { _, ok := named(known, name, renaming); return !ok }) {
		all, err := e.connector.sourceTopics(ctx, c)
		if err != nil {
			return err
		}
		// The mirror's exclusions narrow a pattern, but not a topic that is asked for by name.
		matches := matcher(c.mirror)
		all = slices.DeleteFunc(all, func(name string) bool {
			return matches.Excludes(name) && !slices.Contains(wanted, name) && !slices.Contains(wanted, renaming.SourceName(name))
		})
		known = slices.Compact(slices.Sorted(slices.Values(append(known, all...))))
	}
	chosen, missing := Choose(known, wanted, renaming)
	if len(missing) > 0 && take {
		return unknownTopics(missing)
	} else if len(missing) > 0 {
		return topicNotFound(c.mirror.Name, missing[0])
	}
	for _, name := range chosen {
		if claim, ok := e.records.claim(name); ok && claim.MirrorID == c.mirror.ID && !claim.Deleting {
			c.add(claim)
		} else if _, err := e.declare(c, name); err != nil {
			return err
		}
	}
	return nil
}

// Choose picks from sorted names by names or patterns, and returns the entries
// that picked none. An entry that is one of the names picks only that, although
// as a pattern "a.b" would match "a_b" too. The known names are those of copies, and patterns go by the source's.
func Choose(known, wanted []string, renaming api.Renaming) (chosen, missing []string) {
	for _, entry := range wanted {
		if name, ok := named(known, entry, renaming); ok {
			chosen = append(chosen, name)
			continue
		}
		pattern, _ := api.Filter{Include: []string{entry}}.Compile()
		before := len(chosen)
		for _, name := range known {
			chosen = appendIf(chosen, pattern.Of(renaming).Match(name), name)
		}
		missing = appendIf(missing, len(chosen) == before, entry)
		slices.Sort(chosen)
		chosen = slices.Compact(chosen)
	}
	slices.Sort(chosen)
	return slices.Compact(chosen), missing
}

// named finds a topic by either of its names. The copy's comes first, since that is the one in the commands that the engine prints.
func named(known []string, entry string, renaming api.Renaming) (string, bool) {
	for _, name := range append([]string{entry}, renaming.Copies([]string{entry})...) {
		if _, ok := slices.BinarySearch(known, name); ok {
			return name, true
		}
	}
	return "", false
}
