package network

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// Broker 1 leads every topic, and broker 2 is in the engine's rack.
const (
	leader   = 1
	follower = 2
	nearRack = "near"
)

// racked is a source whose brokers send consumers to the replica in their rack.
type racked struct {
	*kafkatest.Cluster
	destination *kafkatest.Cluster
	engine      *enginetest.Engine
}

func startRacked(t *testing.T, options kafkatest.Options) racked {
	t.Helper()
	properties := map[string]string{
		"replica.selector.class":  "org.apache.kafka.common.replica.RackAwareReplicaSelector",
		"replica.lag.time.max.ms": "3000", "auto.leader.rebalance.enable": "false",
	}
	maps.Copy(properties, options.Properties)
	options.Properties, options.Racks, options.ReplicationDelay = properties, []string{"far", nearRack, "farther"}, time.Microsecond
	r := racked{Cluster: kafkatest.Start(t, options), destination: kafkatest.Destination(t)}
	r.engine = enginetest.Start(t, r.destination, enginetest.Options{})
	return r
}

// newTopic has one partition with 20 records, on every broker.
func (r racked) newTopic(t *testing.T, configs ...string) string {
	t.Helper()
	topic := r.NewTopic(t, 1, configs...)
	r.Reassign(t, topic, 0, []int32{leader, follower, 3}[:len(r.Brokers())]...)
	r.RestoreLeaders(t)
	r.Fill(t, topic, 20)
	return topic
}

func (r racked) mirror(t *testing.T, topics ...string) *enginetest.Mirror {
	t.Helper()
	spec := enginetest.Spec(r.Cluster)
	spec.Source.Rack = nearRack
	m := r.engine.CreateMirror(t, spec, topics...)
	m.WaitCaughtUp(t, r.Cluster, topics...)
	return m
}

func fetchMetric(t *testing.T, m *enginetest.Mirror, name string, broker int32) float64 {
	t.Helper()
	return m.Engine.Metric(t, fmt.Sprintf(`kafka_mirror_fetch_%s\{broker="%d",mirror=%q\}`, name, broker, m.Name))
}

func waitFetchingFrom(t *testing.T, m *enginetest.Mirror, broker int32) {
	t.Helper()
	kafkatest.Eventually(t, fmt.Sprint("the mirror fetches from broker ", broker), func() error {
		if n := fetchMetric(t, m, "partitions", broker); n != 1 {
			return fmt.Errorf("it fetches %v partitions there", n)
		}
		return nil
	})
}

func wantAllBytesFrom(t *testing.T, m *enginetest.Mirror, broker, notFrom int32) {
	t.Helper()
	if got, other := fetchMetric(t, m, "bytes_total", broker), fetchMetric(t, m, "bytes_total", notFrom); got == 0 || other > 0 {
		t.Errorf("broker %d sent %v bytes and broker %d sent %v, want all from the first", broker, got, notFrom, other)
	}
}

// promote checks that the destination then holds all that the leader has.
func (r racked) promote(t *testing.T, m *enginetest.Mirror, topic string) {
	t.Helper()
	m.Run(t, api.CommandPromote)
	kafkatest.AssertMirrored(t, r.Cluster, r.destination, topic)
	r.destination.AssertNextOffset(t, topic, 0, r.EndOffsets(t, topic)[0])
}

func TestAMirrorWithARackFetchesFromTheReplicaThere(t *testing.T) {
	t.Parallel()
	r := startRacked(t, kafkatest.Options{Brokers: 2, CombinedController: true})

	t.Run("and copies only what is committed", func(t *testing.T) {
		topic := r.newTopic(t)
		m, writer := r.mirror(t, topic), r.Transactor(t)
		writer.Produce(t, kafkatest.Records(topic, 0, 5))
		r.Fill(t, topic, 5)
		open := m.WaitPartition(t, topic, 0, "sees the open transaction", func(p api.PartitionStatus) bool { return p.SourceOffset == 30 })
		if open.OpenTransactionOffset == nil || *open.OpenTransactionOffset != 20 || open.DestinationOffset != 20 {
			t.Errorf("behind a transaction that is open at offset 20, the status is %+v", open)
		}
		writer.Abort(t)
		writer.Produce(t, kafkatest.Records(topic, 0, 5))
		writer.Commit(t)
		m.WaitPartition(t, topic, 0, "passes both markers", func(p api.PartitionStatus) bool { return p.DestinationOffset == 37 })
		m.WaitCaughtUp(t, r.Cluster, topic)
		wantAllBytesFrom(t, m, follower, leader)
		must.Mention(t, r.engine.CLI(t, "doctor", "--mirror", m.Name), `RackAwareReplicaSelector chooses for the rack "near"`)
	})

	t.Run("but not a compacted log, which each replica cleans by itself", func(t *testing.T) {
		wantAllBytesFrom(t, r.mirror(t, r.newTopic(t, "cleanup.policy=compact")), leader, follower)
	})

	t.Run("unless no broker is there, which doctor says", func(t *testing.T) {
		out := r.engine.TryCLI(t, "doctor", "--source-bootstrap-server", r.Bootstrap(), "--source-rack", "Near")
		must.Mention(t, out.Stdout, `No broker has the rack "Near"`, `"near"`)
	})

	t.Run("until it drops out of the ISR, and a promotion reaches the leader's end", func(t *testing.T) {
		topic := r.newTopic(t)
		m := r.mirror(t, topic)
		waitFetchingFrom(t, m, follower)
		r.Broker(leader).CutFollowers()
		r.Fill(t, topic, 10)
		r.promote(t, m, topic)
		if fetchMetric(t, m, "bytes_total", leader) == 0 {
			t.Error("the last records did not come from the leader, so the follower was not cut off")
		}
	})
}
