//go:build full

package chaos

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

var (
	seed   = flag.Uint64("chaos.seed", 1, "decides the faults, their order and their lengths; 0 picks one")
	faults = flag.Int("chaos.faults", 1, "the least number of faults; every kind is tried at least once")
	pause  = flag.Duration("chaos.pause", 500*time.Millisecond, "the mean time between two faults of one target")
)

const (
	engines        = 3
	shards         = 6
	faultsPerRound = 100
	// extraRounds bounds the short rounds that are added while [world.uncovered] reports something.
	extraRounds = 4
)

// world is everything that outlasts a round.
type world struct {
	source, destination *kafkatest.Cluster
	toSource            *kafkatest.Proxy
	engines             []*enginetest.Engine
	lanes               []*lane
	random              *rand.Rand
	absent              sync.Mutex
	rounds              int
	changelogs          []string

	// injected counts faults by kind, and checked what the checks found.
	injected, checked tally
	windows           windowCounts
}

func TestFaultsLoseDoubleAndShiftNothing(t *testing.T) {
	if *seed == 0 {
		*seed = rand.Uint64()
	}
	t.Logf("seed %d", *seed)
	w := newWorld(t)
	defer func() {
		t.Logf("seed %d, %d faults:%s\nchecked:%s\nwindows:%s", *seed, w.injected.total(), &w.injected, &w.checked, &w.windows)
	}()
	for w.injected.total() < *faults && !t.Failed() {
		w.round(t, min(w.injected.total()+faultsPerRound, *faults))
	}
	// The faults of a short run may keep its mirror from copying whenever a producer could expire.
	for extra := 0; extra < extraRounds && w.uncovered() != nil && !t.Failed(); extra++ {
		w.round(t, w.injected.total()+faultsPerRound/4)
	}
	if t.Failed() {
		return
	}
	w.failOverWhileFrozen(t)
	if err := w.uncovered(); err != nil {
		t.Error(err)
	}
}

func newWorld(t *testing.T) *world {
	t.Helper()
	// Brokers notice each other's faults sooner than by default, so that more faults fit into a run.
	prompt := map[string]string{"broker.heartbeat.interval.ms": "500", "broker.session.timeout.ms": "5000", "auto.leader.rebalance.enable": "false"}
	durable := map[string]string{"default.replication.factor": "3", "min.insync.replicas": "2", "transaction.state.log.min.isr": "2"}
	maps.Copy(durable, prompt)
	// The destination forgets a producer within moments of a batch with old timestamps.
	durable["producer.id.expiration.check.interval.ms"] = "200"
	clusters := kafkatest.StartAll(t,
		kafkatest.Options{Brokers: 2, CombinedController: true, Properties: prompt},
		kafkatest.Options{Brokers: 3, Properties: durable})
	w := &world{source: clusters[0], destination: clusters[1], toSource: clusters[0].Proxy(t), random: rand.New(rand.NewPCG(*seed, 0))}
	w.changelogs = w.newChangelogs(t)
	w.addLane("source", w.sourceFaults())
	w.addLane("destination", w.destinationFaults())
	options := enginetest.Options{Shards: shards}
	for i := range engines {
		proxy := w.destination.Proxy(t)
		w.windows.watch(proxy)
		options.Bootstrap = proxy.Bootstrap()
		engine := enginetest.Start(t, w.destination, options)
		options = engine.Options
		w.engines = append(w.engines, engine)
		absences := w.absences(engine, proxy)
		first := slices.Concat(processFaults(engine), w.networkFaults(proxy), absences[i:i+1])
		w.addLane(fmt.Sprint("engine ", i+1), first, slices.Delete(absences, i, i+1)...)
	}
	return w
}

// round runs two new mirrors until so many faults have been injected in all.
// One fails over on the way; the other must catch up at the end. Beside them, changelogs are aligned and failed over.
func (w *world) round(t *testing.T, until int) {
	t.Helper()
	modes := []api.Batching{api.BatchingPreserve, api.BatchingAuto}
	steady, failing := w.newMirror(t, modes[w.rounds%2]), w.newMirror(t, modes[1-w.rounds%2])
	w.rounds++
	topics := slices.Concat(steady.topics(), failing.topics())
	failAt := w.injected.total() + 1 + w.random.IntN(until-w.injected.total())
	var running sync.WaitGroup
	for _, l := range w.lanes {
		running.Go(func() {
			t.Run(l.name, func(t *testing.T) { l.run(t, topics, &w.injected, until) })
		})
	}
	var alignments []alignment
	random := rand.New(rand.NewPCG(w.random.Uint64(), 0))
	running.Go(func() {
		t.Run("alignments", func(t *testing.T) { alignments = w.alignAndFailOver(t, random) })
	})
	stopWatching := w.watchExpiry(t, steady.load.old)
	defer stopWatching()
	stopped := t.Run("failover", func(t *testing.T) {
		for w.injected.total() < failAt && w.lanesRun() {
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(between(w.random, 0, 10**pause))
		w.failOver(t, failing, w.destination)
	})
	running.Wait()

	steady.endLoad(t)
	failing.endLoad(t)
	w.checkCaughtUp(t, steady)
	if stopped {
		w.checkFailedOver(t, failing)
	}
	for _, a := range alignments {
		w.checkAlignment(t, a)
	}
	for _, m := range []*mirror{steady, failing} {
		m.Delete(t, api.Options{})
	}
}

// failOverWhileFrozen ends the run with a failover that a broker of the destination sleeps through.
func (w *world) failOverWhileFrozen(t *testing.T) {
	t.Helper()
	m := w.newMirror(t, api.BatchingPreserve)
	broker := w.destination.Brokers()[w.random.IntN(len(w.destination.Brokers()))]
	w.destination.RestoreLeaders(t)
	broker.Freeze()
	defer broker.Thaw()
	w.failOver(t, m, w.destination.Without(broker))
	w.checked.add("failovers that ended while a broker was frozen", 1)
	broker.Thaw()
	m.endLoad(t)
	w.destination.WaitInSync(t)
	w.checkFailedOver(t, m)
}

func (w *world) lanesRun() bool {
	return !slices.ContainsFunc(w.lanes, func(l *lane) bool { return l.broken.Load() })
}

// askAny asks one engine after another, as a client behind a load balancer would.
func (w *world) askAny(t *testing.T, what string, ask func(*api.Client) error) {
	t.Helper()
	attempt := 0
	kafkatest.Eventually(t, what, func() error {
		attempt++
		return ask(w.engines[attempt%engines].API(t))
	})
}

func (w *world) stop(t *testing.T, mirror string) {
	t.Helper()
	w.askAny(t, "the mirror stops", func(client *api.Client) error {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		result, err := client.Run(ctx, mirror, api.CommandStop, api.CommandRequest{}, api.Options{})
		if err != nil {
			return err
		}
		return client.Wait(ctx, result.Target)
	})
}

// failOver stops a mirror, and then writes to the destination as the applications would.
func (w *world) failOver(t *testing.T, m *mirror, destination *kafkatest.Cluster) {
	t.Helper()
	w.stop(t, m.Name)
	m.sourceCommitsAtStop = m.load.commits()
	for _, topic := range m.topics() {
		for partition := range int32(partitions) {
			m.applications = append(m.applications, kafkatest.Records(topic, partition, 1)...)
		}
	}
	destination.Produce(t, m.applications)
	w.injected.add("failover", 1)
}

// tally counts by name.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *tally) add(name string, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	c.counts[name] += n
}

func (c *tally) count(name string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts[name]
}

func (c *tally) total() (sum int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.counts {
		sum += n
	}
	return sum
}

func (c *tally) String() (text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(c.counts)) {
		text += fmt.Sprintf("\n%8d  %s", c.counts[name], name)
	}
	return text
}
