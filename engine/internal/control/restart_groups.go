package control

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/groupsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// warnOfGroupResets says what a restart does to the commits that were made on the destination since the stop.
func (r *clusterReview) warnOfGroupResets(ctx context.Context, c *changeSet) error {
	restarting := c.where(func(t *topicChange) bool { return t.starts() && r.records.begun(c.mirror, t.claim.Name) })
	if len(restarting) == 0 {
		return nil
	}
	_, ends, err := destinationEnds(ctx, r.destination, names(restarting))
	if err != nil {
		return err
	}
	copies := map[string]state.Copy{}
	for _, t := range restarting {
		name := t.claim.Name
		copied := r.records.copyOf(name)
		if t.rebuild || slices.ContainsFunc(r.records.view.Partitions(name), func(p state.Partition) bool {
			return p.WrittenSinceStop(ends[kafka.TopicPartition{Topic: name, Partition: p.Partition}])
		}) {
			copied.LocalGroups = nil
		}
		copies[name] = copied
	}
	groups, err := groupsync.SurveyRestart(ctx, r.destination, r.records.view, c.mirror.Spec.GroupMatcher(), copies)
	if err != nil {
		c.warn(api.Warning{Summary: "Groups may be reset", Field: "state", Irreversible: true, Detail: fmt.Sprintf(
			"The plan could not read every group on the destination: %v. Each selected group that has committed there since the stop is reset to the source's offsets.", err)})
	}
	if detail := sentences(
		namedIf(groups.Reset, "These groups have commits of their own on the destination, and are reset to the source's offsets: %s. "+
			"Their offsets in partitions where the source has none are deleted."),
		namedIf(groups.Deleted, "These groups began to read on the destination after the stop, and their offsets in the restarted topics are deleted, unless the source has some: %s."),
	); detail != "" {
		c.warn(api.Warning{Summary: "Groups will be reset", Field: "state", Irreversible: true, Detail: detail + " To keep a group's offsets, add it to groups.exclude."})
	}
	c.noteIfAny(groups.Active, "Groups cannot be reset yet", "These groups have members on the destination: %s. "+
		"They are reset once their consumers there have stopped, and until then the mirror is not ready for a failover.")
	if detail := sentences(
		namedIf(groups.Local, "These groups have offsets only on the destination, and are not known to be a drill's: %s."),
		namedIf(groups.Unselected, "These groups are outside the mirror's group patterns: %s."),
	); detail != "" {
		c.note("Groups keep their offsets", "%s After the next failover they continue from their current offsets.", detail)
	}
	return nil
}

// namedIf puts the names into a sentence, and returns none without any.
func namedIf(items []string, format string) string {
	if len(items) == 0 {
		return ""
	}
	return fmt.Sprintf(format, list(items))
}

func sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}
