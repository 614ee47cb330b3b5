package control

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/aclsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/groupsync"
)

// warnOfDeletions lists all that [api.MirrorSpec.DeleteOnDestroy] deletes as topics leave the mirror.
func (r *clusterReview) warnOfDeletions(ctx context.Context, c *changeSet) error {
	for _, t := range c.topics {
		t.deleted = t.released && r.records.view.Discards(t.claim, c.mirror)
	}
	topics := names(c.where(func(t *topicChange) bool { return t.deleted }))
	if len(topics) == 0 {
		return nil
	}
	if enabled, _ := metasync.AnyBrokersConfig(ctx, r.destination, "delete.topic.enable"); enabled == "false" {
		return api.Errorf(api.CodeUnsupported, "the destination has delete.topic.enable=false, so %s cannot be deleted; turn delete_on_destroy off first", Quoted(topics))
	}
	groups, err := groupsync.Discarded(ctx, r.destination, r.records.view, c.mirror, topics, func(topic string) bool {
		_, deleted := slices.BinarySearch(topics, topic)
		return !deleted
	})
	if err != nil {
		return destinationUnavailable("find the groups to delete", err)
	}
	// The lists are whole, however long they are.
	detail := fmt.Sprintf("Mirror %q has delete_on_destroy, and deletes what it created on the destination.\n\nTopics, with all their records: %s.",
		c.mirror.Name, strings.Join(topics, ", "))
	if len(groups) > 0 {
		detail += fmt.Sprintf("\n\nGroups, unless they still have members: %s.", strings.Join(groups, ", "))
	}
	if acls := aclsync.Discarded(r.records.view, topics); len(acls) > 0 {
		detail += "\n\nACLs, with any that the stop grants first:\n" + strings.Join(acls, "\n")
	}
	c.warn(api.Warning{Summary: "Topics will be deleted", Field: "deleteOnDestroy", Irreversible: true, Detail: detail})
	return nil
}
