package metasync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

const (
	// RequestTimeout bounds one request with its retries, so that a dead cluster ends a round.
	RequestTimeout = 10 * time.Second
	// BriefTimeout bounds a request whose answer a change of state can do without.
	BriefTimeout = 2 * time.Second
	// PropagationTimeout is how long a change may take to reach every broker.
	PropagationTimeout = 30 * time.Second
)

// Ask is [lookup.Ask] within [RequestTimeout], with an error that names the request.
func Ask[R kmsg.Response](ctx context.Context, to kmsg.Requestor, req lookup.Request[R]) (R, error) {
	resp, err := lookup.Ask(ctx, to, RequestTimeout, req)
	return resp, requestError(req, err)
}

// AskShards sends a request that the client splits between brokers, within [RequestTimeout].
func AskShards(ctx context.Context, client *kgo.Client, req kmsg.Request) []kgo.ResponseShard {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	shards := client.RequestSharded(ctx, req)
	for i := range shards {
		shards[i].Err = requestError(req, shards[i].Err)
	}
	return shards
}

func requestError(req kmsg.Request, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s got no answer in time: %w", kmsg.NameForKey(req.Key()), err)
	default:
		return fmt.Errorf("%s: %w", kmsg.NameForKey(req.Key()), err)
	}
}

// DescribeTopics reads fresh metadata: the client's cache may be older than a round.
func DescribeTopics(ctx context.Context, client *kgo.Client, topics []string) (*kmsg.MetadataResponse, error) {
	return Ask(ctx, client, lookup.Metadata(topics))
}

// CheckCluster fails unless the client is connected to the cluster that the mirror was created for.
func CheckCluster(ctx context.Context, client *kgo.Client, mirror state.Mirror) error {
	cluster, err := DescribeTopics(ctx, client, []string{})
	if err != nil {
		return err
	}
	if id := lookup.Text(cluster.ClusterID); id != mirror.SourceClusterID {
		return fmt.Errorf("the bootstrap servers lead to cluster %q, but the mirror was created for %q; "+
			"point it back, or create another mirror", id, mirror.SourceClusterID)
	}
	return nil
}

// AskEveryBroker returns the response of each broker that answers. A broker
// that does not answer serves no client either, so only no answer at all is an error.
func AskEveryBroker[R kmsg.Response](ctx context.Context, client *kgo.Client, build func() lookup.Request[R]) ([]R, error) {
	cluster, err := DescribeTopics(ctx, client, []string{})
	if err != nil {
		return nil, err
	}
	var (
		brokers   sync.WaitGroup
		mu        sync.Mutex
		responses []R
	)
	err = errors.New("the cluster lists no broker")
	for _, broker := range cluster.Brokers {
		brokers.Go(func() {
			resp, failure := Ask(ctx, client.Broker(int(broker.NodeID)), build())
			mu.Lock()
			defer mu.Unlock()
			if err = failure; failure == nil {
				responses = append(responses, resp)
			}
		})
	}
	brokers.Wait()
	if len(responses) == 0 {
		return nil, err
	}
	return responses, nil
}

// Await repeats check until it returns nil, and returns its last error after [PropagationTimeout].
func Await(ctx context.Context, check func() error) (err error) {
	deadline := time.Now().Add(PropagationTimeout)
	_ = timing.Curve{Shortest: 10 * time.Millisecond, Longest: time.Second, Growth: 2}.Poll(ctx, func() bool {
		err = check()
		return err == nil || time.Now().After(deadline)
	})
	return err
}

// ListOffsets returns a position of the topics' partitions. It leaves out the partitions that give no answer.
func ListOffsets(ctx context.Context, client *kgo.Client, topics []kmsg.MetadataResponseTopic, at lookup.Position) lookup.Offsets {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	partitions := map[string][]int32{}
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			// The client would retry a partition without a leader until the timeout.
			if p.Leader >= 0 {
				partitions[lookup.Text(topic.Topic)] = append(partitions[lookup.Text(topic.Topic)], p.Partition)
			}
		}
	}
	found, _ := lookup.List(ctx, client, partitions, at)
	for _, offsets := range found {
		maps.DeleteFunc(offsets, func(_ int32, offset int64) bool { return offset < 0 })
	}
	return found
}

// LogEnds returns the high watermarks of those of the topics' partitions that answer.
func LogEnds(ctx context.Context, client *kgo.Client, topics []string) (lookup.Offsets, error) {
	found, err := DescribeTopics(ctx, client, topics)
	if err != nil {
		return nil, err
	}
	return ListOffsets(ctx, client, found.Topics, lookup.HighWatermark), nil
}

// Refused reports an error from a broker that is not retriable.
func Refused(err error) bool {
	answer, ok := errors.AsType[*kerr.Error](err)
	return ok && !answer.Retriable
}

// AnyBrokersConfig is [BrokerConfig] for the first broker that the cluster lists.
func AnyBrokersConfig(ctx context.Context, client *kgo.Client, name string) (value string, found bool) {
	cluster, err := DescribeTopics(ctx, client, []string{})
	if err != nil || len(cluster.Brokers) == 0 {
		return "", false
	}
	return BrokerConfig(ctx, client, cluster.Brokers[0].NodeID, name)
}

// BrokerConfig returns one config of a broker, if the engine may see it. The value of a sensitive config is empty.
func BrokerConfig(ctx context.Context, client *kgo.Client, broker int32, name string) (value string, found bool) {
	resp, err := Ask(ctx, client, &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(broker)), ConfigNames: []string{name}},
	}})
	if err != nil || len(resp.Resources) == 0 {
		return "", false
	}
	for _, config := range resp.Resources[0].Configs {
		if config.Name == name {
			return lookup.Text(config.Value), true
		}
	}
	return "", false
}
