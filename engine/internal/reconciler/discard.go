package reconciler

import (
	"context"
	"fmt"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// noteCreation stores that the mirror has created its copy, if it may have to delete it again. A rebuild does not make
// an adopted topic the mirror's own.
func (r *records) noteCreation(ctx context.Context, topicID string) error {
	if copied := r.copy(); r.spec().TopicPrefix == "" || copied.Rebuild != nil && copied.Created.MirrorID != r.claim.MirrorID {
		return nil
	}
	// A destroy that interrupts the start must find this.
	return r.edit(context.WithoutCancel(ctx), func(c *state.Copy) { c.Created = state.Creation{MirrorID: r.claim.MirrorID, TopicID: topicID} })
}

// discard deletes a stopped topic that its mirror created for a drill, with its groups and ACLs.
func (s stopper) discard(ctx context.Context) error {
	if err := s.mirror.Groups.Discard(ctx, s.name); err != nil {
		return kafka.Destination.Wrap("delete the topic's groups", err)
	}
	found, err := s.mirror.Destination.Topic(ctx, s.name)
	if err != nil {
		return err
	}
	// Somebody else may have replaced the topic.
	if id := s.records.copy().Created.TopicID; found.Exists() && found.ID == id {
		if err := s.admin.deleteTopic(ctx, found); err != nil {
			return fmt.Errorf("%w; to leave it there, run `kafka-mirror forget --mirror %s --topics %s`", err, s.records.claim.Mirror, s.name)
		}
		if _, err := s.admin.awaitTopic(ctx, s.name, func(t kafka.Topic) bool { return t.ID != id }); err != nil {
			return err
		}
		s.log.Info("deleted the topic, as its mirror asks on a destroy")
	}
	if err := s.records.edit(ctx, func(c *state.Copy) { c.Discarded = true }); err != nil {
		return err
	}
	return s.awaitACLs(ctx)
}

// forgetDiscarded removes the claim with all that is stored of a deleted topic, so that the next drill begins afresh.
func (s stopper) forgetDiscarded(ctx context.Context) error {
	return kafka.Destination.Wrap("remove the topic's state", s.records.lease.Update(ctx, func(tx *state.Tx) error {
		if claim, _ := state.Topics.Get(tx, s.records.home, ""); claim.MirrorID == s.records.claim.MirrorID {
			s.records.view.DeleteHome(tx, s.records.home)
		}
		return nil
	}))
}
