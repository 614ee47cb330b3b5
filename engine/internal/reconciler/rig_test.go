package reconciler

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/isr"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/configsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/groupsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/logdiff"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/statetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

const (
	topicName = "orders"
	groupName = "billing"
)

// rig is a runner for a topic of two partitions, between two in-memory clusters.
type rig struct {
	source, destination *kafkatest.Cluster
	store               *statetest.Store
	config              Config
	runner              *Runner
	deleted             bool
}

type endlessLease struct{ state.Lease }

func (endlessLease) Over() <-chan struct{} { return nil }

func newRig(t *testing.T) *rig {
	r := &rig{source: kafkatest.Fake(t, "source"), destination: kafkatest.Fake(t, "destination"), store: statetest.New()}
	r.source.CreateTopic(t, topicName, 2)
	r.putMirror(api.MirrorSpec{RefreshInterval: "100ms", PromoteQuietPeriod: "20ms"})
	lease, _ := r.store.Lease(state.TopicHome(topicName))
	log := slog.New(slog.DiscardHandler)
	r.config = Config{
		Claim:  state.Topic{Name: topicName, Mirror: "dr", MirrorID: "id", Spec: api.TopicSpec{}.WithDefaults()},
		Mirror: r.connect(t, log), View: r.store.View(), Lease: lease, WriteLease: endlessLease{lease}, Log: log,
	}
	r.changeClaim(func(*state.Topic) {})
	r.takeOver(true)
	return r
}

func (r *rig) putMirror(spec api.MirrorSpec) {
	r.store.Put(func(tx *state.Tx) {
		state.Mirrors.Put(tx, state.MirrorHome("dr"), "", state.Mirror{Name: "dr", ID: "id", Generation: 1, SourceClusterID: "source", Spec: spec.WithDefaults()})
	})
}

func (r *rig) connect(t *testing.T, log *slog.Logger) Mirror {
	from, to := clients.Plaintext(r.source.Servers()...), clients.Plaintext(r.destination.Servers()...)
	source, destination := kafka.NewCluster(kafka.Source, r.source.Client(t)), kafka.NewCluster(kafka.Destination, r.destination.Client(t))
	fetchers, err := replication.NewFetchers(from, source, replication.NewBudget(1<<20), &replication.Limiter{})
	must.Succeed(t, err)
	appender, err := kafka.NewAppender(to, &kafka.Paces{})
	must.Succeed(t, err)
	checker := logdiff.New(logdiff.Config{Source: source.Client(), Destination: destination.Client(), View: r.store.View(), StateTopic: "state"})
	link := &Link{Cluster: from, Source: source, Fetchers: fetchers, Checker: checker}
	env := metasync.Env{
		Store: r.store, Mirror: "dr", Source: func() (*kgo.Client, error) { return source.Client(), nil },
		Destination: destination.Client(), Log: log, Lanes: to.NewPool(),
	}
	groups := groupsync.New(env)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { groups.Run(ctx) })
	t.Cleanup(func() {
		cancel()
		running.Wait()
		fetchers.Close()
		appender.Close()
		env.Lanes.Close()
	})
	return Mirror{
		Link: func() (*Link, error) { return link, nil }, Cluster: to, Destination: destination, Appender: appender,
		Configs: configsync.New(env), Groups: groups, ISR: isr.NewWatch("state"),
	}
}

func (r *rig) changeClaim(change func(*state.Topic)) {
	r.config.Claim.Generation++
	change(&r.config.Claim)
	r.store.Put(func(tx *state.Tx) { state.Topics.Put(tx, state.TopicHome(topicName), "", r.config.Claim) })
}

// stored returns the records as another engine would read them.
func (r *rig) stored() *records {
	return &records{claim: r.config.Claim, home: state.TopicHome(topicName), view: r.store.View()}
}

// takeOver replaces the runner with one that knows only what is stored.
func (r *rig) takeOver(clean bool) {
	r.config.Clean = clean
	r.runner = New(r.config)
	r.skipMetadataGrace()
}

func (r *rig) deleteTopic(t *testing.T) {
	r.destination.DeleteTopic(t, topicName)
	r.deleted = true
	r.skipMetadataGrace()
}

func (r *rig) skipMetadataGrace() {
	if r.deleted {
		r.runner.topic.metadata.missingSince[kafka.Destination] = time.Now().Add(-metadataGrace)
	}
}
