package control

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/statetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// TestMain runs more tests at once than there are cores, unless -parallel is given: they mostly wait out quiet periods.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "32"); err != nil {
		panic(err)
	}
	m.Run()
}

// anyGeneration is what a runner has observed that is never behind.
const anyGeneration = 1000

// bench is a service between two fake clusters. No runner works: a test plays that part.
type bench struct {
	*Service
	*Records
	*StatusReader
	*LocalEngine
	config   Config
	t        *testing.T
	store    *statetest.Store
	runners  *runners
	fake     *kfake.Cluster
	src, dst *kafkatest.Cluster
	spec     api.MirrorSpec
	// unready and unwritable are why the engine cannot read and write its state.
	unready, unwritable error
	// asked counts the requests that the source has received.
	asked *atomic.Int64
}

func newCluster(t *testing.T, id string, opts ...kfake.Opt) (*kfake.Cluster, *atomic.Int64) {
	t.Helper()
	cluster, err := kfake.NewCluster(append(opts, kfake.NumBrokers(1), kfake.ClusterID(id))...)
	must.Succeed(t, err)
	t.Cleanup(cluster.Close)
	var asked atomic.Int64
	cluster.Control(func(kmsg.Request) (kmsg.Response, error, bool) { asked.Add(1); return nil, nil, false })
	return cluster, &asked
}

// newBench returns a bench whose source has the topics "orders" and "payments".
func newBench(t *testing.T, destinationOpts ...kfake.Opt) *bench {
	t.Helper()
	b := &bench{t: t, store: statetest.New(), runners: &runners{tasks: tasksAt(anyGeneration)}}
	b.fake, b.asked = newCluster(t, "east", kfake.SeedTopics(1, "orders", "payments"))
	west, _ := newCluster(t, "west", destinationOpts...)
	b.src, b.dst = kafkatest.Connect(b.fake.ListenAddrs()), kafkatest.Connect(west.ListenAddrs())
	b.spec = api.MirrorSpec{Source: api.Source{BootstrapServers: b.src.Servers()}, PromoteQuietPeriod: "1s"}
	b.config = Config{
		Store: b.store, ClusterID: func() string { return "west" }, StateTopic: "__kafka_mirror_state",
		Destination: b.dst.Client(t), Sources: &clients.Sources{}, Supervisor: b.runners,
		Ready: func() error { return b.unready }, Writable: func() error { return b.unwritable },
	}
	b.start(b.store)
	return b
}

// start replaces the bench's engine with a new one, which remembers nothing.
func (b *bench) start(store state.Store) {
	config := b.config
	config.Store, config.Peer = store, func(url string) Engine { return b.config.Peer(url) }
	parts := New(config)
	b.Service, b.Records, b.StatusReader, b.LocalEngine = parts.Changes, parts.Records, parts.Status, parts.Local
}

// running returns a bench with the mirror "dr", which has declared the topics.
func running(t *testing.T, topics ...string) *bench {
	t.Helper()
	b := newBench(t)
	b.ok(b.put(api.Mirroring, api.Options{}))
	for _, topic := range topics {
		b.ok(b.putTopic(topic, api.TopicSpec{}, api.Options{}))
		b.established(topic, state.Partition{})
	}
	return b
}

func (b *bench) put(wanted api.DesiredState, o api.Options) (api.Result, error) {
	spec := b.spec
	spec.State = wanted
	return b.PutMirror(b.t.Context(), "dr", spec, o)
}

func (b *bench) putTopic(topic string, spec api.TopicSpec, o api.Options) (api.Result, error) {
	return b.PutTopic(b.t.Context(), "dr", topic, spec, o)
}

func (b *bench) run(command api.Command, topics ...string) (api.Result, error) {
	return b.Run(b.t.Context(), "dr", command, api.CommandRequest{Topics: topics}, api.Options{})
}

func (b *bench) ok(result api.Result, err error) api.Result {
	b.t.Helper()
	must.Succeed(b.t, err)
	return result
}

func (b *bench) stored() state.Mirror {
	m, _ := b.mirror("dr")
	return m
}

func (b *bench) desired(topic string) api.DesiredState {
	claim, _ := b.claim(topic)
	return claim.Desired(b.stored())
}

// established creates the topic on the destination, and stores and reports it as a runner would.
func (b *bench) established(topic string, p state.Partition) {
	if !b.dst.HasTopic(b.t, topic) {
		b.dst.CreateTopic(b.t, topic, 1)
	}
	b.store.Put(func(tx *state.Tx) {
		state.Copies.Put(tx, state.TopicHome(topic), "", state.Copy{MirrorID: b.stored().ID, Established: true, Partitions: 1})
		state.Partitions.Put(tx, state.TopicHome(topic), strconv.Itoa(int(p.Partition)), p)
	})
	b.runners.report(observed(topic, anyGeneration))
}

// discovered claims a topic as discovery would.
func (b *bench) discovered(topic string) {
	b.store.Put(func(tx *state.Tx) {
		state.Topics.Put(tx, state.TopicHome(topic), "", state.Topic{Name: topic, Mirror: "dr", MirrorID: b.stored().ID, Generation: 1})
	})
}

// runners is a supervisor that reports what it is told.
type runners struct {
	mu     sync.Mutex
	topics []api.TopicStatus
	tasks  []api.TaskStatus
	found  []api.Problem
	onSync func() []api.Skip
}

func (r *runners) report(topic api.TopicStatus) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.topics = append(slices.DeleteFunc(r.topics, func(t api.TopicStatus) bool { return t.Topic == topic.Topic }), topic)
}

func (r *runners) Report(string, []string) api.EngineReport {
	r.mu.Lock()
	defer r.mu.Unlock()
	return api.EngineReport{Topics: slices.Clone(r.topics), Tasks: r.tasks, Problems: slices.Clone(r.found)}
}

func (r *runners) SyncGroups(context.Context, string, []string) ([]api.Skip, error) {
	if r.onSync == nil {
		return nil, nil
	}
	return r.onSync(), nil
}

func refused(t *testing.T, err error, code api.Code, field string, words ...string) {
	t.Helper()
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok || refusal.Code != code || refusal.Field != field {
		t.Fatalf("got %#v, want %s at %q", err, code, field)
	}
	must.Mention(t, refusal.Message, words...)
}

func warns(t *testing.T, result api.Result, words ...string) {
	t.Helper()
	must.Mention(t, fmt.Sprint(result.Plan.Warnings), words...)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
