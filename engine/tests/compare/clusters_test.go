//go:build full

package compare

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// destinationKind is a destination cluster with the workloads that are copied to it.
type destinationKind struct {
	// name selects the kind with -bench, and title heads its tables.
	name, title string
	brokers     int
	// delay is added to each round trip between two brokers.
	delay     time.Duration
	workloads []workload
}

var replicated = destinationKind{name: "replicated", title: "Three brokers, replication factor 3", brokers: 3, workloads: replicatedWorkloads}

var destinationKinds = []destinationKind{
	replicated,
	{name: "delayed", title: "Three brokers 2 ms apart, replication factor 3", brokers: 3, delay: 2 * time.Millisecond, workloads: delayedWorkloads},
	{name: "single", title: "One broker", brokers: 1, workloads: singleWorkloads},
}

func fullSpeed(brokers int) kafkatest.Options {
	return kafkatest.Options{Brokers: brokers, CombinedController: brokers > 1, JVM: kafkatest.FullSpeed(), Properties: map[string]string{
		"default.replication.factor": fmt.Sprint(brokers), "min.insync.replicas": fmt.Sprint(brokers/2 + 1),
		"log.segment.delete.delay.ms": "1000", "log.retention.check.interval.ms": "300000",
	}}
}

// onDemand returns a function that starts the cluster at its first call. The cluster ends with the owner.
func (k destinationKind) onDemand(owner *testing.B) func(*testing.B) *kafkatest.Cluster {
	var cluster *kafkatest.Cluster
	return func(b *testing.B) *kafkatest.Cluster {
		if cluster == nil {
			options := fullSpeed(k.brokers)
			options.ReplicationDelay = k.delay
			started, err := kafkatest.LaunchAll(b.Context(), options)
			must.Succeed(b, err)
			cluster = started[0]
			owner.Cleanup(cluster.Close)
		}
		return cluster
	}
}

// emptyAtCleanup deletes all but Kafka's internal topics when the benchmark ends. That frees the disk, and
// spares the next benchmark's brokers the state topics of this one. Call it before any contender starts.
func emptyAtCleanup(b *testing.B, clusters ...*kafkatest.Cluster) {
	for _, cluster := range clusters {
		admin := cluster.Admin(b)
		b.Cleanup(func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(b.Context()), kafkatest.Patience)
			defer cancel()
			topics, err := admin.ListTopics(ctx)
			must.Succeed(b, err)
			deleted, err := admin.DeleteTopics(ctx, topics.Names()...)
			must.Succeed(b, errors.Join(err, deleted.Error()))
		})
	}
}

// totalEnd returns the sum of the high watermarks of a topic's partitions.
func totalEnd(b *testing.B, admin *kadm.Client, topic string) (total int64) {
	ends, err := admin.ListEndOffsets(b.Context(), topic)
	must.Succeed(b, errors.Join(err, ends.Error()))
	for _, end := range ends[topic] {
		total += end.Offset
	}
	return total
}
