package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/creation"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/lifecycle"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// rebuilder replaces a topic that has diverged with an empty one, after saving the records that only it has.
type rebuilder struct {
	*topic
	usage *usage
	// old is the topic to delete, as it was last found.
	old kafka.Topic
	// refusal is why the last step found [lifecycle.Unsafe].
	refusal string
	// deletedAt is the latest time at which a DeleteTopics request that may still be in flight can have been sent.
	deletedAt time.Time
}

// begin stores that the topic is to be rebuilt. From then on it takes no writes.
func (r *rebuilder) begin(ctx context.Context, t lifecycle.Topic) (lifecycle.Finding, error) {
	truncation, copied := !t.Rebuild || !t.Diverged, r.records.copy()
	forced := !truncation && r.forced()
	if t.Rebuilding == lifecycle.Replacing {
		rebuild := *copied.Rebuild
		rebuild.Forced = rebuild.Forced || forced
		return lifecycle.Nothing, r.records.edit(ctx, func(c *state.Copy) { c.Rebuild = &rebuild })
	}
	rebuild := &state.Rebuild{Truncation: truncation, Forced: forced}
	if !forced {
		if err := r.usage.watch(ctx); err != nil {
			return r.unsafeIfInUse(lifecycle.Nothing, err)
		}
		rebuild.Watched = r.usage.writes.First[r.name]
	}
	rebuild.Since = r.records.view.ReviewTime()
	rebuild.Incident = r.incident(*rebuild)
	if copied.Established {
		for _, record := range r.records.partitions() {
			rebuild.Starts = append(rebuild.Starts, min(record.Start, copied.Retention.KeptFrom(record)))
		}
	}
	r.log.Warn("rebuilding the topic", "truncation", truncation, "sideTopic", api.SideTopic(r.name))
	return lifecycle.Nothing, r.records.edit(ctx, func(c *state.Copy) {
		if c.Rebuild != nil && c.Rebuild.Old != nil {
			// An earlier rebuild has yet to put its commits back.
			rebuild.Old = &state.OldTopic{Groups: c.Rebuild.Old.Groups}
		}
		c.Rebuild, c.Writable, c.Refusal = rebuild, false, nil
	})
}

// incident names a rebuild. All that one request to the whole mirror begins have the same name, on whichever engine.
func (r *rebuilder) incident(rebuild state.Rebuild) string {
	request := fmt.Sprint(r.name, rebuild.Since.UnixNano())
	if asked := r.goals.current().asked.MirrorRebuild; !rebuild.Truncation && asked > r.records.copy().Handled.MirrorRebuild {
		// A request that a stop has interrupted may be taken up again, and the two attempts must not share a name.
		if shared := strconv.FormatInt(asked, 10); !slices.Contains(r.records.copy().Abandoned, r.records.claim.Incident(shared)) {
			request = shared
		}
	}
	return r.records.claim.Incident(request)
}

// forced reports that a pending request asks for the topic to be rebuilt even if producers write to it.
func (r *rebuilder) forced() bool {
	w, handled := r.goals.current(), r.records.copy().Handled
	own, mirrors := w.claim.Requests.Rebuild, w.mirror.Requests.Rebuild
	return own.Generation > handled.TopicRebuild && slices.Contains(own.Forced, r.name) ||
		mirrors.Generation > handled.MirrorRebuild && slices.Contains(mirrors.Forced, r.name)
}

// findOld looks for the topic to delete, once its Write ACLs are revoked.
func (r *rebuilder) findOld(ctx context.Context) (_ lifecycle.Finding, err error) {
	rebuild, event := r.records.copy().Rebuild, lifecycle.Rebuild
	if rebuild.Truncation {
		event = lifecycle.Truncate
	}
	if err = r.partitions.fire(event); err == nil {
		err = r.awaitACLs(ctx)
	}
	if err == nil {
		r.old, err = r.mirror.Destination.Topic(ctx, r.name)
	}
	switch {
	case err != nil || !isOld(rebuild, r.old):
		return lifecycle.Gone, err
	case r.records.view.LostSince(r.records.home, rebuild.Since):
		r.refusal = "the topic was not rebuilt, because the state topic has lost records since that was asked for; ask again if it is still needed"
		return lifecycle.Unsafe, nil
	}
	r.status.waitFor("the destination's own records are being saved")
	return lifecycle.Nothing, nil
}

func saved(rebuild *state.Rebuild) bool { return rebuild.Old != nil && rebuild.Old.ID != "" }

// isOld reports that the topic is the one that the rebuild is to delete.
func isOld(rebuild *state.Rebuild, found kafka.Topic) bool {
	return found.Exists() && (!saved(rebuild) || rebuild.Old.ID == found.ID)
}

// saveOld saves the old topic's own records while producers can still write to it.
func (r *rebuilder) saveOld(ctx context.Context) (lifecycle.Finding, error) {
	err := r.save(ctx)
	if err == nil {
		err = r.usage.check(ctx)
	}
	return r.unsafeIfInUse(lifecycle.Nothing, err)
}

// deleteOld saves what is left to save, and deletes the old topic at once.
func (r *rebuilder) deleteOld(ctx context.Context) (lifecycle.Finding, error) {
	err := r.save(ctx)
	if err == nil {
		r.deletedAt = time.Now()
		err = r.admin.deleteTopic(ctx, r.old)
	}
	return r.unsafeIfInUse(lifecycle.Gone, err)
}

// replace creates the deleted topic's successor, with its configs, and forgets its partitions. It needs no source.
func (r *rebuilder) replace(ctx context.Context) error {
	rebuild := *r.records.copy().Rebuild
	if old := rebuild.Old; saved(&rebuild) {
		// No config is required, since a stop needs the topic. Config sync tries again, and reports those that are refused.
		successor := creation.Topic{Name: r.name, Partitions: old.Partitions, Replicas: old.ReplicationFactor}
		for _, config := range old.Configs {
			successor.Configs = append(successor.Configs, creation.Config{Name: config.Name, Value: config.Value})
		}
		if _, err := r.admin.awaitTopic(ctx, r.name, func(t kafka.Topic) bool { return t.ID != old.ID }); err != nil {
			return err
		}
		if err := r.createSuccessor(ctx, successor); err != nil {
			return err
		}
		if _, err := r.admin.awaitTopic(ctx, r.name, func(t kafka.Topic) bool { return t.Exists() && t.ID != old.ID }); err != nil {
			return err
		}
	}
	rebuild.Recreated = true
	records := r.records.partitions()
	err := r.records.update(ctx, func(tx *state.Tx, c *state.Copy) {
		c.Rebuild, c.Established, c.Stopped, c.DestinationTopicID = &rebuild, false, false, ""
		c.MissedTombstones = false
		c.Retention = state.Retention{Own: c.Retention.Own}
		r.records.replacePartitions(tx, records, nil)
	})
	if err == nil {
		r.partitions.load(nil, true)
	}
	return err
}

// createSuccessor tries the replication factor that the user chose. If that is refused, the topic gets
// the old one's, since a stop needs it; status reports the difference.
func (r *rebuilder) createSuccessor(ctx context.Context, successor creation.Topic) error {
	chosen := successor
	chosen.Replicas = cmp.Or(r.records.copySpec().ReplicationFactor, successor.Replicas)
	err := r.admin.createValidated(ctx, chosen, r.log)
	if chosen.Replicas == successor.Replicas || !metasync.Refused(err) {
		return err
	}
	r.log.Warn("the rebuilt topic keeps its replication factor", "refused", chosen.Replicas, "error", err)
	return r.admin.createValidated(ctx, successor, r.log)
}

// abandon makes sure that a stop finds a topic: the old one if it is still there, or else its successor.
func (r *rebuilder) abandon(ctx context.Context) (lifecycle.Finding, error) {
	rebuild := r.records.copy().Rebuild
	found, err := r.mirror.Destination.Topic(ctx, r.name)
	switch {
	case err != nil || saved(rebuild) && !isOld(rebuild, found):
		return lifecycle.Gone, err
	case r.deleting():
		// The request must not delete the topic under its new producers, and sending it again would lose what is still there.
		return lifecycle.Nothing, errors.New("a rebuild's request to delete the topic may still be in flight")
	}
	if err := (closer{r.topic}).reopen(ctx); err != nil {
		return lifecycle.Nothing, err
	}
	return lifecycle.Nothing, r.records.edit(ctx, (*state.Copy).DropRebuild)
}

// deleting reports that a request to delete the topic may yet take effect.
func (r *rebuilder) deleting() bool {
	rebuild := r.records.copy().Rebuild
	return rebuild != nil && !rebuild.Recreated && saved(rebuild) && time.Since(r.deletedAt) < kafka.MaxInFlightAge
}

// unsafeIfInUse turns an error that says that a producer uses the topic into a finding. It returns anything else unchanged.
func (r *rebuilder) unsafeIfInUse(found lifecycle.Finding, err error) (lifecycle.Finding, error) {
	use, ok := errors.AsType[*lookup.InUse](err)
	if !ok {
		return found, err
	}
	r.refusal = fmt.Sprintf("the topic was not rebuilt, because it is in use on the destination: %s. "+
		"Stop its producers and ask for the rebuild again, or force it: raise rebuild_version with force_rebuild, or run "+
		"`kafka-mirror recover --mirror %s --topics %s --rebuild --force-rebuild %[3]s`", use, r.records.claim.Mirror, r.name)
	return lifecycle.Unsafe, nil
}

// refuse leaves the topic as it was before the rebuild, and stores why.
func (r *rebuilder) refuse(ctx context.Context) error {
	if err := (closer{r.topic}).reopen(ctx); err != nil {
		return err
	}
	w := r.goals.current()
	err := r.records.edit(ctx, func(c *state.Copy) {
		if c.Rebuild != nil && !c.Rebuild.Recreated {
			c.DropRebuild()
			c.Writable = c.Stopped
		}
		c.Refusal = &state.Refusal{Reason: r.refusal, At: time.Now().UTC(), Generation: w.claim.Generation, MirrorGeneration: w.mirror.Generation}
	})
	if err != nil {
		return err
	}
	r.usage.writes = nil
	r.partitions.load(r.records.partitions(), !r.partitions.some((*replication.Partition).Lingers))
	r.log.Error("refused to rebuild the topic", "error", r.refusal)
	if !r.records.copy().Writable {
		return nil
	}
	return r.awaitACLs(ctx)
}

// end puts the old topic's commits back, which lets group sync go on.
func (r *rebuilder) end(ctx context.Context) error {
	if old := r.records.copy().Rebuild.Old; old != nil {
		if err := (commits{r.topic}).restore(ctx, old.Groups); err != nil {
			return fmt.Errorf("put the groups' offsets back: %w", err)
		}
	}
	r.log.Info("the rebuild has ended")
	return r.records.edit(ctx, func(c *state.Copy) { c.Rebuild = nil })
}
