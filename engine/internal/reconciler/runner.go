// Package reconciler brings one destination topic to its desired state.
//
// A [Runner] is a loop: [lifecycle.NextStep] decides the next step, a stop included, and the runner hands it to the type
// that carries it out. The adopter creates or adopts the topic, the copier mirrors or pauses it, the rebuilder replaces
// it, and the stopper fails it over. Every step reads what is stored and is idempotent, so a runner may end at any point
// and another engine's can continue. The files in testdata show the steps of each scenario.
package reconciler

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency/point"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/isr"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/configsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/groupsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/lifecycle"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/logdiff"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// Mirror is what the topics of one mirror share on an engine.
type Mirror struct {
	// Link returns the connection to the source that the mirror's record asks for.
	Link        func() (*Link, error)
	Cluster     clients.Cluster
	Destination *kafka.Cluster
	Appender    *kafka.Appender
	Configs     *configsync.Task
	Groups      *groupsync.Task
	ISR         *isr.Watch
	// Gates may be nil.
	Gates *Gates
}

// Link is a mirror's clients for its source.
type Link struct {
	Cluster  clients.Cluster
	Source   *kafka.Cluster
	Fetchers *replication.Fetchers
	Checker  *logdiff.Checker
}

// Config is what a runner works with.
type Config struct {
	Claim      state.Topic
	Mirror     Mirror
	View       *state.View
	Lease      state.Lease
	WriteLease kafka.WriteLease
	// Clean is false while a write of the shard's previous owner may still be in flight.
	Clean bool
	Log   *slog.Logger
}

// Runner runs one topic for as long as one claim on it, and one lease, last.
type Runner struct {
	Claim state.Topic

	topic     *topic
	adopter   adopter
	copier    copier
	rebuilder rebuilder
	stopper   stopper
}

// New returns a runner that has done nothing yet.
func New(config Config) *Runner {
	t := newTopic(config)
	r := &Runner{Claim: config.Claim, topic: t, adopter: adopter{topic: t}, copier: copier{t, &refresher{topic: t}}, stopper: stopper{t}}
	if r.rebuilder = (rebuilder{topic: t, usage: &usage{topic: t}}); !config.Clean {
		r.rebuilder.deletedAt = time.Now()
	}
	return r
}

// Wake tells the runner that its claim or its mirror may have changed.
func (r *Runner) Wake() { timing.Wake(r.topic.goals.woken) }

// Status returns the topic's status as of now.
func (r *Runner) Status() api.TopicStatus { return r.topic.status.report() }

// Problems returns what is wrong with the topic beside its failed partitions. It asks no broker.
func (r *Runner) Problems() []api.Problem { return r.topic.status.problems() }

// Progress describes the topic's partitions to its consistency group's coordinator.
func (r *Runner) Progress(details bool) (all []point.Snapshot) {
	for _, p := range r.topic.partitions.all() {
		all = append(all, p.Progress(details))
	}
	return all
}

// Run reconciles the topic until ctx ends or the topic is released. It reports whether it leaves no write in flight.
func (r *Runner) Run(ctx context.Context) (cleanHandover bool) {
	for ctx.Err() == nil {
		w := r.topic.goals.current()
		if w.absent && w.deleting {
			break
		}
		pursuing, cancel := context.WithCancel(ctx)
		var reconciling sync.WaitGroup
		reconciling.Go(func() { r.reconcile(pursuing, w.goal) })
		r.topic.goals.awaitOther(ctx, w)
		cancel()
		reconciling.Wait()
	}
	r.topic.partitions.close()
	return !r.rebuilder.deleting() && !r.topic.partitions.some((*replication.Partition).Lingers)
}

// reconcile takes one step after another until ctx ends. After an error it backs off, and begins a new pass.
func (r *Runner) reconcile(ctx context.Context, g goal) {
	var observed lifecycle.Observed
	var retries timing.Backoff
	defer r.topic.status.begin(g)()
	defer r.topic.records.discardStaged()
	for ctx.Err() == nil {
		step := lifecycle.NextStep(r.topic.describe(g, observed))
		found, err := r.take(ctx, step, g, observed)
		if err == nil || ctx.Err() != nil {
			if observed = observed.With(step, found); observed.Fresh() {
				retries.Reset()
			}
			continue
		}
		observed = lifecycle.Observed{}
		r.topic.records.discardStaged()
		wait := retries.Fail()
		if retries.Notable() {
			r.topic.log.Warn("cannot reach the topic's desired state yet", "state", g.desired, "step", step, "attempt", retries.Attempts(), "error", err)
		}
		r.topic.status.failed(g, err, retries.Lasted())
		_ = timing.Sleep(ctx, wait)
	}
}

// take carries out a step, and returns what it found.
func (r *Runner) take(ctx context.Context, step lifecycle.Step, g goal, observed lifecycle.Observed) (lifecycle.Finding, error) {
	switch step {
	case lifecycle.ExamineLogs:
		return r.adopter.examine(ctx)
	case lifecycle.CopyRecords, lifecycle.PauseCopy:
		return r.copier.run(ctx, g, observed.Did(lifecycle.CloseRequests))
	case lifecycle.BeginRebuild:
		return r.rebuilder.begin(ctx, r.topic.describe(g, observed))
	case lifecycle.FindOldTopic:
		return r.rebuilder.findOld(ctx)
	case lifecycle.SaveOldTopic:
		return r.rebuilder.saveOld(ctx)
	case lifecycle.DeleteOldTopic:
		return r.rebuilder.deleteOld(ctx)
	case lifecycle.AbandonRebuild:
		return r.rebuilder.abandon(ctx)
	case lifecycle.HaltPartitions:
		return r.stopper.halt(ctx)
	default:
		return lifecycle.Nothing, r.act(ctx, step, g, observed)
	}
}

// act carries out the steps that return no finding.
func (r *Runner) act(ctx context.Context, step lifecycle.Step, g goal, observed lifecycle.Observed) error {
	switch t := r.topic; step {
	case lifecycle.RefuseTopic:
		return r.adopter.refuse(ctx)
	case lifecycle.CreateOrAdopt:
		return r.adopter.createOrAdopt(ctx)
	case lifecycle.RevokeWrites:
		return t.revokeWrites(ctx)
	case lifecycle.GrowTopic:
		return r.copier.refresher.grow(ctx)
	case lifecycle.FailPartitions:
		return r.copier.refresher.failAltered(ctx)
	case lifecycle.RecoverPartitions:
		return t.partitions.each(ctx, (*replication.Partition).Recover)
	case lifecycle.CloseRequests:
		return closeRequests(ctx, t.records, g.asked)
	case lifecycle.AcceptProblems:
		return acceptProblems(ctx, t.records)
	case lifecycle.CloseOldTopic:
		return closer{t}.close(ctx, r.rebuilder.old)
	case lifecycle.ReplaceTopic:
		return r.rebuilder.replace(ctx)
	case lifecycle.EndRebuild:
		return r.rebuilder.end(ctx)
	case lifecycle.RefuseRebuild:
		return r.rebuilder.refuse(ctx)
	case lifecycle.CopyLastRecords:
		r.stopper.copyLastRecords(ctx)
		return nil
	case lifecycle.BeginStop:
		return t.partitions.fire(lifecycle.Stop)
	case lifecycle.RemoveFiller:
		return r.stopper.removeFiller(ctx)
	case lifecycle.FlushGroups:
		return r.stopper.flushGroups(ctx)
	case lifecycle.RestoreConfigs:
		return r.stopper.restoreConfigs(ctx, observed.Halted)
	case lifecycle.GrantWrites:
		return r.stopper.grantWrites(ctx)
	case lifecycle.FinishStop:
		return r.stopper.finish(ctx)
	case lifecycle.DiscardTopic:
		return r.stopper.discard(ctx)
	case lifecycle.ReleaseTopic:
		return r.stopper.release(ctx)
	case lifecycle.StayStopped:
		return r.stopper.stay(ctx, g)
	case lifecycle.StayFailed:
		return t.status.idle(ctx, g, t.partitions.failure())
	case lifecycle.AwaitOtherGoal:
		r.Wake()
		<-ctx.Done()
		return nil
	default:
		return fmt.Errorf("the runner cannot %s", step)
	}
}
