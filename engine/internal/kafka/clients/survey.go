package clients

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
)

// Survey is the outcome of connecting and authenticating to each of a cluster's addresses.
type Survey struct {
	ClusterID string
	// Bootstrap holds the diagnosed error of each bootstrap server that failed.
	Bootstrap []error
	// Brokers are those that the cluster advertises, by ID. There are none if every bootstrap server failed.
	Brokers []Broker
}

// Broker is an advertised broker. Err is diagnosed, names the address, and is nil if the broker answered.
type Broker struct {
	ID int32
	// Address also names the way there, unless that is direct.
	Address string
	Rack    string
	Err     error
}

// Survey is [Cluster.Check] that does not stop at the first answer or failure.
func (c Cluster) Survey(ctx context.Context) Survey {
	metadata, errs := c.askAll(ctx, c.servers, false)
	c.explainAll(ctx, c.servers, errs)
	survey := Survey{Bootstrap: slices.DeleteFunc(errs, func(err error) bool { return err == nil })}
	if metadata == nil {
		return survey
	}
	survey.ClusterID = lookup.Text(metadata.ClusterID)
	addresses := advertised(metadata)
	errs = c.askBrokers(ctx, metadata)
	c.explainAll(ctx, addresses, errs)
	for i, broker := range metadata.Brokers {
		survey.Brokers = append(survey.Brokers, Broker{ID: broker.NodeID, Address: c.route.describe(addresses[i]), Rack: lookup.Text(broker.Rack), Err: errs[i]})
	}
	slices.SortFunc(survey.Brokers, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	return survey
}

// explainAll replaces the error of each address by its diagnosis.
func (c Cluster) explainAll(ctx context.Context, addresses []string, errs []error) {
	var group sync.WaitGroup
	for i, err := range errs {
		if err != nil {
			group.Go(func() { errs[i] = c.explain(ctx, addresses[i], err, "") })
		}
	}
	group.Wait()
}
