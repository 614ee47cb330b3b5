package reconciler

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/aclsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/lifecycle"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// retryPeriods is how many quiet periods pass before on_source_truncation tries a refused rebuild again.
const retryPeriods = 6

// topic is the parts that all steps work with.
type topic struct {
	name       string
	log        *slog.Logger
	mirror     Mirror
	records    *records
	goals      *goals
	metadata   *metadata
	admin      admin
	configs    *configs
	partitions *partitions
	status     *status
	tombstones *tombstoneGuard
	// ungated is set during a promotion's last copy, for which the consistency group chooses no more points.
	ungated atomic.Bool
	late    *lateCopies
}

func newTopic(config Config) *topic {
	name, mirror := config.Claim.Name, config.Mirror
	stored := &records{claim: config.Claim, home: state.TopicHome(name), view: config.View, lease: config.Lease}
	t := &topic{
		name: name, log: config.Log.With("topic", name), mirror: mirror, records: stored,
		goals:    &goals{records: stored, link: mirror.Link, woken: make(chan struct{}, 1), renumbered: make(chan struct{}, 1)},
		metadata: &metadata{mirror: mirror, records: stored, missingSince: map[kafka.Side]time.Time{}},
		admin:    admin{mirror.Destination, stored}, configs: &configs{task: mirror.Configs, records: stored}, partitions: &partitions{},
	}
	t.late = &lateCopies{topic: t}
	deps := partitionDeps{t, config.WriteLease}
	t.status, t.tombstones = &status{records: stored, configs: t.configs, goals: t.goals, partitions: t.partitions, mirror: mirror}, newTombstoneGuard(deps)
	t.partitions.open = func(record state.Partition, cleanHandover bool) *replication.Partition {
		return replication.NewPartition(name, record, deps, config.Lease, cleanHandover, t.log)
	}
	copied := stored.copy()
	t.partitions.load(stored.partitions(), config.Clean || copied.Writable || copied.Stopped)
	return t
}

// describe returns what [lifecycle.NextStep] decides on. It asks no broker.
func (t *topic) describe(g goal, observed lifecycle.Observed) lifecycle.Topic {
	copied, spec := t.records.copy(), t.records.spec()
	refusedLately := copied.Refusal != nil && time.Since(copied.Refusal.At) < retryPeriods*spec.PromoteQuietPeriod.Value()
	return lifecycle.Topic{Stored: lifecycle.Read(copied, t.partitions.records()), Observed: observed, Goal: lifecycle.Goal{
		Desired: g.desired, Release: g.deleting, Discard: g.discard, RecordsMissing: g.absent, Acknowledge: g.acknowledge != 0,
		Recover:            g.asked.MirrorRecover > copied.Handled.MirrorRecover || g.asked.TopicRecover > copied.Handled.TopicRecover,
		Rebuild:            g.asked.MirrorRebuild > copied.Handled.MirrorRebuild || g.asked.TopicRebuild > copied.Handled.TopicRebuild,
		RebuildIfTruncated: spec.OnSourceTruncation == api.TruncationRebuild && !refusedLately,
	}}
}

// revokeWrites asks ACL sync to withhold the Write ACLs again, and waits for that.
func (t *topic) revokeWrites(ctx context.Context) error {
	err := t.records.edit(ctx, func(c *state.Copy) {
		// A topic that was writable counts as stopped, so that the next owner knows to wait for the ACLs too.
		c.Stopped, c.Writable = c.Stopped || c.Writable, false
	})
	if err != nil {
		return err
	}
	return t.awaitACLs(ctx)
}

// awaitACLs returns once the withheld Write ACLs are created or deleted, as [state.Copy.Writable] asks.
func (t *topic) awaitACLs(ctx context.Context) error {
	return timing.Curve{Shortest: 20 * time.Millisecond, Longest: time.Second, Growth: 1.25}.Poll(ctx, func() bool {
		inSync := aclsync.InSync(t.records.view, t.name)
		if !inSync {
			t.status.waitFor("the ACL task has yet to grant or revoke the topic's Write permissions")
		}
		return inSync
	})
}
