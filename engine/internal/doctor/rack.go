package doctor

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
)

const selectorConfig = "replica.selector.class"

// checkRack names a rack that has no effect, of which brokers say nothing.
func (v *visit) checkRack(ctx context.Context) {
	found, rack := v.on(api.CheckConnectivity, api.SideSource), v.source.way.Rack()
	if rack == "" || v.source.client == nil {
		return
	}
	var racks []string
	for _, broker := range v.source.Brokers {
		if broker.Rack != "" && !slices.Contains(racks, broker.Rack) {
			racks = append(racks, broker.Rack)
		}
	}
	if !slices.Contains(racks, rack) {
		found.warn("No broker has the rack %q, so Kafka's RackAwareReplicaSelector leaves every fetch to the leaders. The brokers' racks are %q.", rack, racks)
		return
	}
	switch selector, known := v.source.selector(ctx); {
	case !known:
		found.ok("The source has brokers in the rack %q. Fetches go there if it has a %s, which the engine may not read.", rack, selectorConfig)
	case selector == "":
		found.warn("The rack %q has no effect, because the brokers have no %s. Set that to org.apache.kafka.common.replica.RackAwareReplicaSelector.", rack, selectorConfig)
	default:
		found.ok("Fetches go to the replicas that %s chooses for the rack %q.", selector, rack)
	}
}

// selector reads one broker's replica selector, which takes DescribeConfigs on the cluster.
func (c *cluster) selector(ctx context.Context) (class string, known bool) {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(c.Brokers[0].ID)), ConfigNames: []string{selectorConfig},
	}}
	resp, err := req.RequestWith(ctx, c.broker())
	if err != nil || len(resp.Resources) != 1 || len(resp.Resources[0].Configs) != 1 {
		return "", false
	}
	return lookup.Text(resp.Resources[0].Configs[0].Value), true
}
