package control

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi/auth"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/aclsync"
)

// source is a request's own connection to a mirror's source.
type source struct {
	cluster clients.Cluster
	client  *kgo.Client
}

func (s *source) close() {
	if s != nil {
		s.client.Close()
	}
}

// failed explains the error of a request to the source.
func (s *source) failed(ctx context.Context, doing string, err error) error {
	return sourceUnavailable("cannot %s on the source: %v", doing, s.cluster.Diagnose(ctx, err))
}

func sourceUnavailable(format string, args ...any) error {
	return api.Errorf(api.CodeSource, format, args...).At("source")
}

// tolerateInDryRun turns a source that cannot be reached into a warning of a dry run. It passes
// other errors on, such as those of a source that has answered.
func (c *changeSet) tolerateInDryRun(err error) error {
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok || refusal.Code != api.CodeSource || !c.options.DryRun || c.source != nil {
		return err
	}
	if c.sourceErr == nil {
		c.sourceErr = err
		c.warn(api.Warning{
			Summary: "The source was not checked", Field: "source",
			Detail: "The plan " + refusal.Message + ". Applying it checks the source, and changes nothing if that fails.",
		})
	}
	return nil
}

// connector connects a change to its mirror's source.
type connector struct {
	sources    *clients.Sources
	clusterID  func() string
	stateTopic string
}

// connect connects to the change's source, once, and makes sure that it is the pinned cluster.
func (n *connector) connect(ctx context.Context, c *changeSet) error {
	if c.source != nil || c.sourceErr != nil {
		return c.sourceErr
	}
	cluster, err := n.cluster(ctx, c)
	if err != nil {
		return err
	}
	id, err := cluster.Check(ctx)
	if err != nil {
		return sourceUnavailable("cannot reach the source: %v", err)
	}
	return n.attach(ctx, c, cluster, id)
}

// attach gives the change its connection to a source that has just answered with this cluster ID.
func (n *connector) attach(ctx context.Context, c *changeSet, cluster clients.Cluster, id string) error {
	if err := n.pin(c, id); err != nil {
		return err
	}
	// The settings have just worked, so a broker that hangs up is one that is down, and another may answer.
	client, err := cluster.NewClient(kgo.WithContext(ctx), kgo.RequestRetries(5), kgo.AlwaysRetryEOF())
	if err != nil {
		return api.Invalid("source", err)
	}
	c.source = &source{cluster, client}
	return nil
}

// ErrNewSettings is why a read-only caller's new settings for a source are not used.
var ErrNewSettings = sourceUnavailable("may not try new connection settings with the read-only token")

func (n *connector) cluster(ctx context.Context, c *changeSet) (clients.Cluster, error) {
	if c.prepared == nil {
		cluster, err := n.sources.Open(c.mirror)
		if err != nil {
			return cluster, sourceUnavailable("cannot use the source's settings: %v", err)
		}
		return cluster, nil
	}
	switch p := c.prepared; {
	case p.Changed && auth.ReadOnly(ctx):
		return clients.Cluster{}, ErrNewSettings
	case p.Changed && p.Unusable != nil && !c.options.DryRun:
		return clients.Cluster{}, api.Invalid("source", p.Unusable)
	case p.Unusable != nil:
		return clients.Cluster{}, sourceUnavailable("cannot use the source's settings: %v", p.Unusable)
	default:
		return p.Cluster, nil
	}
}

func (n *connector) pin(c *changeSet, id string) error {
	const field = "source.bootstrapServers"
	switch pinned := c.mirror.SourceClusterID; {
	case id == n.clusterID() && !mayMirrorItself(c.mirror.Spec):
		return api.Errorf(api.CodeLoop, "the source is this engine's own destination (cluster %s), and a cluster cannot mirror itself; "+
			"name the other cluster's brokers, or use the engine beside the other cluster. For a drill, set both topic_prefix and group_prefix", id).At(field)
	case pinned != "" && id != pinned:
		return api.Errorf(api.CodeInvalid, "these brokers belong to cluster %s, but mirror %q copies from cluster %s; "+
			"name brokers of that cluster, or create another mirror", id, c.mirror.Name, pinned).At(field)
	}
	c.mirror.SourceClusterID = id
	return nil
}

// checkConnection tries new settings before they replace working ones. A stop must not wait for that.
func (r *clusterReview) checkConnection(ctx context.Context, c *changeSet) error {
	if !c.whole || c.prepared == nil || !c.prepared.Changed {
		return nil
	}
	if c.stored == nil || !c.onlyStops() {
		return c.tolerateInDryRun(r.connector.connect(ctx, c))
	}
	c.warn(api.Warning{
		Summary: "The source was not checked", Field: "source",
		Detail: "A failover never waits for the source, so its new settings are stored without a connection test. A restart will test them.",
	})
	return nil
}

// onlyStops reports a change of a stored mirror that leaves it stopped, or as promoted as it was.
func (c *changeSet) onlyStops() bool {
	to := c.mirror.Desired()
	return to == api.Stopped || to == api.Promoted && c.stored.Desired() == to
}

// checkACLSync makes sure that ACLs can follow, before a mirror begins to rely on it.
func (r *clusterReview) checkACLSync(ctx context.Context, c *changeSet) error {
	if !c.whole || !c.mirror.Spec.ACLs.Enabled {
		return nil
	}
	if c.stored != nil && (c.onlyStops() || c.stored.Spec.ACLs.Enabled && !c.stored.Desired().FailedOver()) {
		return nil
	}
	if err := r.connector.connect(ctx, c); err != nil {
		return c.tolerateInDryRun(err)
	}
	ctx, cancel := context.WithTimeout(ctx, lookup.Timeout)
	defer cancel()
	if err := aclsync.Check(ctx, c.source.client, r.destination); err != nil {
		return api.Errorf(api.CodeUnsupported, "%v", err).At("acls.enabled")
	}
	return nil
}

// sourceTopics lists the source's topics that could be mirrored, by name.
func (n *connector) sourceTopics(ctx context.Context, c *changeSet) ([]string, error) {
	if err := n.connect(ctx, c); err != nil {
		return nil, err
	}
	topics, err := lookup.Topics(ctx, c.source.client, nil)
	if err != nil {
		return nil, c.source.failed(ctx, "list the topics", err)
	}
	var all []string
	for name, topic := range topics {
		all = appendIf(all, !topic.Internal && !api.InternalTopic(name) && name != n.stateTopic, name)
	}
	slices.Sort(all)
	c.sourceTopics = append([]string{}, all...)
	return all, nil
}

func unknownTopics(missing []string) *api.Error {
	return api.Errorf(api.CodeUnknownTopic, "the source has no topic %s that can be mirrored; check the name, and that the mirror's user may describe it",
		Quoted(missing))
}
