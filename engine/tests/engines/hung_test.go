package engines

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// threeReplicas is a cluster that can lose any one broker.
func threeReplicas() kafkatest.Options {
	return kafkatest.Options{Brokers: 3, Properties: map[string]string{
		"default.replication.factor": "3", "min.insync.replicas": "2", "transaction.state.log.min.isr": "2",
		"auto.leader.rebalance.enable": "false",
	}}
}

// hang is the freezing of one broker, which several stories watch.
type hang struct {
	cluster *kafkatest.Cluster
	broker  *kafkatest.Node
	// fenced is closed once fencedAt is set.
	fenced   chan struct{}
	fencedAt time.Time
}

// story is set up before a hang.
type story struct {
	// before, if set, runs once all stories are set up.
	before func(*testing.T)
	// frozen begins with the freeze, and the broker stays frozen until it returns.
	frozen, thawed func(*testing.T)
}

// keepBusy writes to the topics, so that none stores an idle mark at the moment of the freeze.
// If the broker hung before that commit's marker, Kafka would block the shard for 40 s.
func keepBusy(source *kafkatest.Cluster, mirror *enginetest.Mirror, topics ...string) func(*testing.T) {
	return func(t *testing.T) {
		for _, topic := range topics {
			source.Fill(t, topic, 10)
		}
		mirror.WaitCaughtUp(t, source, topics...)
	}
}

func newHang(t testing.TB, cluster *kafkatest.Cluster, id int32) *hang {
	t.Helper()
	// The first commit creates the offsets topic.
	cluster.Commit(t, kafkatest.Name("group"), cluster.NewTopic(t, 1), 0, 0)
	cluster.RestoreLeaders(t)
	return &hang{cluster: cluster, broker: cluster.Broker(id), fenced: make(chan struct{})}
}

func (h *hang) tell(t *testing.T, stories map[string]story) {
	t.Helper()
	for _, s := range stories {
		if s.before != nil {
			s.before(t)
		}
	}
	h.broker.Freeze()
	var told sync.WaitGroup
	for name, s := range stories {
		told.Go(func() { t.Run(name, s.frozen) })
	}
	func() {
		defer h.broker.Thaw()
		defer told.Wait()
		defer close(h.fenced)
		h.fencedAt = h.cluster.WaitFenced(t, h.broker)
	}()
	for name, s := range stories {
		if !t.Failed() {
			t.Run(name+", once it is back", s.thawed)
		}
	}
}

// others are the brokers that answer.
func (h *hang) others() *kafkatest.Cluster { return h.cluster.Without(h.broker) }

// servers lists the hung broker first.
func (h *hang) servers() []string {
	return slices.Concat([]string{h.broker.Address()}, h.others().Servers())
}

// logDelay only reports, since BenchmarkFailoverWithAHungBroker has the target.
func (h *hang) logDelay(t *testing.T, what string) {
	t.Helper()
	<-h.fenced
	t.Logf("%s %s after the broker was fenced", what, time.Since(h.fencedAt).Round(100*time.Millisecond))
}

// nameInShard returns a new name whose home is in the shard.
func nameInShard(home func(string) state.Home, shard, of int32) string {
	for {
		if name := kafkatest.Name("orders"); home(name).Shard(of) == shard {
			return name
		}
	}
}

// stop repeats the command while the engine is not ready, and returns the outcome of the wait.
func stop(t testing.TB, m *enginetest.Mirror, topics ...string) error {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
	defer cancel()
	client := m.Engine.API(t)
	for {
		result, err := client.Run(ctx, m.Name, api.CommandStop, api.CommandRequest{Topics: topics}, api.Options{})
		if err == nil {
			return client.Wait(ctx, result.Target)
		}
		if api.CodeOf(err) != api.CodeNotReady {
			return err
		}
	}
}

// writable is the query with which /readyz also asks whether the state can be written.
const writable = "?writable=true"

// readiness returns nil for status 200, or else the answer.
func readiness(t *testing.T, engine *enginetest.Engine, query string) error {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, engine.Endpoint()+"/readyz"+query, nil)
	must.Succeed(t, err)
	response, err := http.DefaultClient.Do(request)
	must.Succeed(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if must.Succeed(t, err); response.StatusCode == http.StatusOK {
		return nil
	}
	return errors.New(string(body))
}

func waitReady(t *testing.T, engine *enginetest.Engine, query string) {
	t.Helper()
	kafkatest.Eventually(t, "the engine is ready", func() error { return readiness(t, engine, query) })
}

func TestAHungBrokerDelaysOnlyWhatDependsOnIt(t *testing.T) {
	t.Parallel()
	options := threeReplicas()
	options.CombinedController = true
	h := newHang(t, kafkatest.Start(t, options), 2)
	h.tell(t, map[string]story{
		"a broker of the destination":     hungDestination(t, h, 1),
		"the engines' group coordinator":  hungDestination(t, h, h.broker.ID),
		"a broker of the source":          hungSource(t, h),
		"a replica that some topics need": underMinISR(t, h, 1, 3),
	})
}

// hungDestination has so many shards that the hung broker leads some, and coordinates the transactions of others.
func hungDestination(t *testing.T, h *hang, groupCoordinator int32) story {
	t.Helper()
	const shards = 12
	source := kafkatest.Source(t)
	engine := enginetest.Start(t, h.cluster, enginetest.Options{
		Shards: shards, StateTopic: h.cluster.GroupAt(t, "__kafka_mirror_state", groupCoordinator), Bootstrap: strings.Join(h.servers(), ","),
	})
	going, group := source.NewTopic(t, 3), h.cluster.GroupAt(t, "group", h.broker.ID)
	failing := make([]string, shards)
	for shard := range int32(shards) {
		failing[shard] = nameInShard(state.TopicHome, shard, shards)
		source.CreateTopic(t, failing[shard], 1)
		source.Fill(t, failing[shard], 10)
	}
	source.Fill(t, going, 10)
	source.Commit(t, group, failing[0], 0, 5)
	topics := slices.Concat(failing, []string{going})
	mirror := engine.CreateMirror(t, enginetest.Spec(source), topics...)
	mirror.WaitCaughtUp(t, source, topics...)
	h.cluster.WaitCommitted(t, group, failing[0], 0, 5)
	waitReady(t, engine, writable)

	return story{
		before: keepBusy(source, mirror, topics...),
		frozen: func(t *testing.T) {
			// Both the stop and these records are in flight when the broker is fenced.
			stopped := make(chan error, 1)
			go func() { stopped <- stop(t, mirror, failing...) }()
			source.Fill(t, going, 10)
			for named := false; !named; time.Sleep(50 * time.Millisecond) {
				select {
				case <-h.fenced:
					t.Error("/readyz never named the hung broker")
					named = true
				default:
					named = strings.Contains(fmt.Sprint(readiness(t, engine, writable)), "no answer from broker "+fmt.Sprint(h.broker.ID))
				}
			}
			must.Succeed(t, <-stopped)
			h.logDelay(t, "the topics failed over")
			source.Fill(t, going, 10)
			kafkatest.WaitMirrored(t, source, h.others(), going)
			h.logDelay(t, "the other topic was copied")
			waitReady(t, engine, writable)
			if _, lost, found := strings.Cut(engine.Log(), "cannot acquire a shard"); found {
				t.Errorf("the engine lost a shard: %.400s", lost)
			}
		},
		thawed: func(t *testing.T) {
			h.cluster.RestoreLeaders(t)
			source.Fill(t, going, 10)
			mirror.WaitCaughtUp(t, source, going)
			for _, topic := range failing {
				kafkatest.AssertMirrored(t, source, h.cluster, topic)
			}
		},
	}
}

func hungSource(t *testing.T, h *hang) story {
	t.Helper()
	destination := kafkatest.Destination(t)
	topic, group := h.cluster.NewTopic(t, 3), h.cluster.GroupAt(t, "group", h.broker.ID)
	h.cluster.Fill(t, topic, 10)
	h.cluster.Commit(t, group, topic, 0, 5)
	spec := enginetest.Spec(kafkatest.Connect(h.servers()))
	mirror := enginetest.Start(t, destination, enginetest.Options{}).CreateMirror(t, spec, topic)
	mirror.WaitCaughtUp(t, h.cluster, topic)
	destination.WaitCommitted(t, group, topic, 0, 5)

	return story{
		frozen: func(t *testing.T) {
			<-h.fenced
			h.others().Fill(t, topic, 10)
			h.others().Commit(t, group, topic, 0, 15)
			kafkatest.WaitMirrored(t, h.others(), destination, topic)
			destination.WaitCommitted(t, group, topic, 0, 15)
			h.logDelay(t, "records and offsets were copied")
		},
		thawed: func(t *testing.T) {
			h.cluster.RestoreLeaders(t)
			h.cluster.Fill(t, topic, 10)
			mirror.WaitCaughtUp(t, h.cluster, topic)
		},
	}
}
