package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// forget carries out [api.CommandForget].
func (s *Service) forget(ctx context.Context, mirror string, topics []string, o api.Options) (api.Result, error) {
	if len(topics) == 0 {
		return api.Result{}, api.Errorf(api.CodeInvalid,
			"name the topics to forget; to forget the whole mirror, run `kafka-mirror delete --mirror %s`", mirror).At("topics")
	}
	result, err := s.submit(ctx, mirror, o, func(ctx context.Context, c *changeSet) error {
		if err := cmp.Or(s.editor.load(c, mirror), c.checkMirrorGeneration(mirror)); err != nil {
			return err
		}
		// A topic that the destination refuses to delete has left the mirror already, but can still be forgotten.
		others := slices.DeleteFunc(slices.Clone(topics), func(name string) bool {
			claim, _ := s.records.claim(name)
			discarding := claim.MirrorID == c.mirror.ID && claim.Discard && !slices.Contains(names(c.topics), name)
			if discarding {
				c.add(claim)
			}
			return discarding
		})
		if err := s.editor.addSelected(ctx, c, others, false); err != nil {
			return err
		}
		return forgetTopics(c)
	})
	result.Target.Released = err == nil
	return result, err
}

// forgetTopics releases the change's topics, which must have failed over, so that no pattern adds them again.
func forgetTopics(c *changeSet) error {
	c.resolve()
	if running := names(c.where((*topicChange).running)); len(running) > 0 {
		return api.Errorf(api.CodeIllegalTransition, "only a topic that has failed over can be forgotten, and mirror %q still holds %s. "+
			"To make them writable first, run `kafka-mirror stop --mirror %[1]s --topics %[3]s`", c.mirror.Name, Quoted(running), strings.Join(running, ",")).At("topics")
	}
	patterns := matcher(c.mirror)
	var matched, declared []string
	for _, t := range c.topics {
		t.own, t.released, t.claim.Deleting, t.claim.Forgotten = true, true, true, true
		matched = appendIf(matched, patterns.Match(t.claim.Name), t.claim.Name)
		declared = appendIf(declared, t.claim.Declared, t.claim.Name)
	}
	if len(matched) > 0 {
		c.warn(api.Warning{Summary: "The patterns still match", Field: "topics", Detail: fmt.Sprintf(
			"The patterns of mirror %q match %s, but no pattern adds a forgotten topic again. While the source has a topic of such a name, "+
				"a running mirror is not ready for a failover, until you exclude the topic or start it by name. "+
				"Only a topic that is created again on the source, after its copy was deleted on the destination, is mirrored without that.", c.mirror.Name, list(matched))})
	}
	c.noteIfAny(declared, "Topics were added by name", "If a kafka_mirror_topic declares %s, remove it from the configuration. "+
		"Otherwise the next apply lists the topic again, as stopped.")
	return nil
}
