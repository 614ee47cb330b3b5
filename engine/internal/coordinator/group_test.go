package coordinator_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func TestAnOutageIsRiddenOutQuietlyOnKafka(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Destination(t)
	s, proxy := newSite(t, cluster, 4), cluster.Proxy(t)
	proxy.Down()
	e := s.through(proxy).start(t)
	unready := func() error {
		if err := e.Ready(); err == nil || !strings.Contains(err.Error(), "127.0.0.1") {
			return errors.Join(errors.New("readiness does not name the broker"), err)
		}
		return nil
	}
	kafkatest.Eventually(t, "the engine reports the outage at its start", unready)
	proxy.Up()
	e.waitHolds(t, 4)
	l := e.waitLease(t, orders)
	must.Succeed(t, l.Update(t.Context(), setGeneration(1)))

	proxy.Down()
	e.waitHolds(t, 0)
	kafkatest.Eventually(t, "the engine reports the outage", unready)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if err := l.Update(ctx, setGeneration(2)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an update during the outage returned %v", err)
	}
	proxy.Up()
	e.waitHolds(t, 4)
	wantGeneration(t, e.View(), 1)
	must.Succeed(t, e.waitLease(t, orders).Update(t.Context(), setGeneration(3)))
	if lines := strings.Count(e.logged(), "\n"); lines > 12 {
		t.Errorf("two outages took %d lines of the log", lines)
	}

	proxy.Hang()
	e.stop(t)
}

// Kafka 4 answers a heartbeat only once all earlier writes to its partition of the offsets topic are replicated.
func TestAHungFollowerOfTheOffsetsTopicCostsNoShardOnKafka(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t, kafkatest.Options{Brokers: 2, CombinedController: true, Properties: map[string]string{"broker.session.timeout.ms": "14000"}})
	neighbour := cluster.GroupAt(t, "group", 1)
	cluster.Commit(t, neighbour, cluster.NewTopic(t, 1), 0, 0)
	// Each engine chooses by chance which broker it asks for its coordinator, so there are many.
	engines := make([]*engine, 10)
	for i := range engines {
		engines[i] = site{cluster, cluster.GroupAt(t, "__kafka_mirror_state", 1), 1}.start(t)
	}
	for _, e := range engines {
		e.waitHolds(t, 1)
	}
	cluster.WaitInSync(t)

	follower := cluster.Broker(2)
	follower.Freeze()
	defer follower.Thaw()
	write := &kmsg.DeleteGroupsRequest{Groups: []string{neighbour}}
	_, err := write.RequestWith(t.Context(), cluster.Without(follower).Client(t).SeedBrokers()[0])
	must.Succeed(t, err)
	engines[0].waitHolds(t, 0)
	cluster.WaitFenced(t, follower)
	for _, e := range engines {
		e.waitHolds(t, 1)
		if leases := e.served(); len(leases) != 1 {
			t.Errorf("%s has had %d leases", e.url, len(leases))
		}
	}
}

func TestShardsThatStayDoNotPauseWhileAnEngineDiesOnKafka(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Destination(t)
	s, proxy := newSite(t, cluster, 3), cluster.Proxy(t)
	survivor := s.start(t)
	survivor.waitHolds(t, 3)
	s.through(proxy).start(t).waitHolds(t, 1)
	survivor.waitHolds(t, 2)

	// The newcomer starts a rebalance, which must wait a whole session for the dead engine.
	proxy.Down()
	newcomer := s.start(t)
	kafkatest.Eventually(t, "the newcomer takes the dead engine's shard", func() error {
		if held := survivor.held(); len(held) != 2 {
			t.Fatalf("the survivor holds %v", held)
		}
		if len(newcomer.held()) != 1 {
			return errors.New("it holds nothing")
		}
		return nil
	})
}

func TestAServeThatHangsCannotKeepItsShardOnKafka(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Destination(t), 2)
	first := s.start(t)
	first.waitHolds(t, 2)
	first.onLeave(func(state.Lease) bool {
		<-t.Context().Done()
		return true
	})
	second := s.start(t)
	second.waitHolds(t, 1)
	if held := first.held(); len(held) != 1 || second.served()[0].Clean() {
		t.Errorf("the first engine holds %v, and the handover has Clean %v", held, second.served()[0].Clean())
	}
}

func TestTheSessionIsAsLongAsTheBrokerDemands(t *testing.T) {
	t.Parallel()
	s := newSite(t, fakeCluster(t, kfake.GroupMinSessionTimeout(20*time.Second)), 1)
	must.Succeed(t, s.start(t).waitLease(t, orders).Update(t.Context(), setGeneration(1)))
}

func TestEnginesWithOneAddressShareTheShardsAndWarnOnKafka(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Destination(t), 2)
	first := s.start(t)
	first.waitHolds(t, 2)
	second := s.startAt(t, first.url)
	second.waitHolds(t, 1)
	kafkatest.Eventually(t, "the first engine warns", func() error {
		if !strings.Contains(first.logged(), "--advertise") {
			return errors.New("it has not")
		}
		return nil
	})
	if held, leases := first.held(), first.served(); len(held) != 1 || len(leases) != 2 {
		t.Errorf("the first engine holds %v after %d leases", held, len(leases))
	}
}
