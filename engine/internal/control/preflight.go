package control

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/configsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Start is the part of a change that needs something new of the clusters.
type Start struct {
	Mirror state.Mirror
	// New is set for a mirror that does not exist yet, and Whole for any change to the mirror itself.
	New, Whole bool
	// Source and SourceClient are unset if the source was not reached, or not needed.
	Source                    clients.Cluster
	SourceClient, Destination *kgo.Client
	// Topics begin to be copied, and Rebuilt are those of them that are deleted first.
	Topics, Rebuilt []string
	// SpecOf returns what is asked of the copy of one of Topics.
	SpecOf func(topic string) configsync.Spec
	// Patterns are the topic patterns that the change adds, and Offered all that the source shows if there are any.
	Patterns, Offered []string
}

// preflight makes doctor's checks for the topics that a change starts. A change that stops any topic waits for none of them.
func (r *clusterReview) preflight(ctx context.Context, c *changeSet, starting []*topicChange) error {
	stopping := c.where(func(t *topicChange) bool { return t.failsOver() && !t.promoted() })
	if r.doctor == nil || c.mirror.Desired().FailedOver() || len(stopping) > 0 {
		return nil
	}
	start := Start{
		Mirror: c.mirror, New: c.stored == nil, Whole: c.whole, Destination: r.destination,
		Topics: names(starting), Rebuilt: names(c.rebuilt()), SpecOf: c.specs(starting),
	}
	before := cmp.Or(c.stored, &state.Mirror{}).Spec
	if c.source != nil {
		start.Source, start.SourceClient = c.source.cluster, c.source.client
		if c.sourceTopics != nil {
			start.Patterns, start.Offered = added(before.Topics.Include, c.mirror.Spec.Topics.Include), c.sourceTopics
		}
	}
	if len(starting)+len(start.Patterns) == 0 && !start.New {
		return nil
	}
	warnings, err := r.doctor(ctx, start)
	c.warnings = append(c.warnings, warnings...)
	return err
}

// preflightRebuilds checks the permissions on the side topics of rebuilds that only a comparison of the logs has called for.
func (r *clusterReview) preflightRebuilds(ctx context.Context, c *changeSet, topics []string) error {
	if r.doctor == nil || len(topics) == 0 {
		return nil
	}
	_, err := r.doctor(ctx, Start{Mirror: c.mirror, Destination: r.destination, Rebuilt: topics})
	return err
}

// checkDestination makes sure that a new mirror will be able to keep offsets equal.
func (r *clusterReview) checkDestination(ctx context.Context, c *changeSet) error {
	if c.stored != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookup.Timeout)
	defer cancel()
	// The first broker that answers stands for all; one that is down must not block the mirror.
	brokers, err := kadm.NewClient(r.destination).ListBrokers(ctx)
	for _, b := range brokers {
		if err = checkBroker(ctx, r.destination.Broker(int(b.NodeID))); err == nil || api.CodeOf(err) != "" {
			return err
		}
	}
	return destinationUnavailable("check the brokers", err)
}

func checkBroker(ctx context.Context, broker *kgo.Broker) error {
	versions, err := lookup.Versions(ctx, broker)
	if err != nil {
		return err
	}
	if missing := lookup.MissingAPIs(versions); len(missing) > 0 {
		return api.Errorf(api.CodeUnsupported, "the destination lacks the Kafka APIs %s, without which offsets cannot be kept equal; "+
			"use Apache Kafka 3.0 or later as the destination", list(missing))
	}
	if allowed, err := lookup.MayWriteMarkers(ctx, broker); allowed || err != nil {
		return err
	}
	return api.Errorf(api.CodeUnsupported, "the engine's user may not write transaction markers on the destination, "+
		"which keep offsets equal; grant it Alter on the cluster (before Kafka 3.8: ClusterAction)")
}
