package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/control"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
)

// cluster is one side of the mirror, as far as the checks have got.
type cluster struct {
	side api.Side
	way  clients.Cluster
	clients.Survey
	// client is nil unless every broker answered; nothing more is asked of such a cluster.
	client *kgo.Client
	// versions are those of the broker that stands for all in questions about permissions.
	versions *kversion.Versions
	// hidesACLs is set when the cluster has an authorizer, and we may not describe the cluster.
	hidesACLs bool
	// topics holds what the cluster said of the names that matter.
	topics map[string]lookup.Topic
}

func (c *cluster) broker() *kgo.Broker { return c.client.Broker(int(c.Brokers[0].ID)) }

func (c *cluster) unreached() string { return fmt.Sprintf("the %s was not reached", c.side) }

// unreached says which cluster is missing for a check that needs both, or "".
func (v *visit) unreached() string {
	for _, c := range []*cluster{v.source, v.destination} {
		if c.client == nil {
			return c.unreached()
		}
	}
	return ""
}

func (v *visit) checkConnectivity(ctx context.Context) {
	v.source, v.destination = &cluster{side: api.SideSource}, &cluster{side: api.SideDestination, way: v.Destination}
	var surveys sync.WaitGroup
	surveys.Go(func() { v.destination.Survey = v.Destination.Survey(ctx) })
	v.reachSource(ctx)
	v.checkRack(ctx)
	surveys.Wait()

	found := v.on(api.CheckConnectivity, api.SideDestination)
	if v.reportBrokers(v.destination, api.SeverityError) {
		var err error
		// A client of its own, so that thousands of questions hold up no other request.
		if v.destination.client, err = v.Destination.NewClient(kgo.WithContext(ctx), kgo.AlwaysRetryEOF()); err != nil {
			found.unanswered("connect", err)
		}
	} else {
		v.obstacles = append(v.obstacles, "the engine does not reach every broker of the destination")
	}
	if err := v.Ready(); err != nil {
		found.fail("The engine cannot read its state: %v", err)
		v.obstacles = append(v.obstacles, "the engine cannot read its state")
	}
}

func (v *visit) reachSource(ctx context.Context) {
	found, severity := v.on(api.CheckConnectivity, api.SideSource), api.SeverityError
	if v.status != nil && v.mirror.Desired().FailedOver() {
		// After a failover, the source may well be gone.
		severity = api.SeverityWarning
	}
	var err error
	switch v.source.way, err = v.dryRun.Source(ctx); {
	case errors.Is(err, control.ErrNewSettings):
		found.warn("The source was not checked: the engine %s.", explain(err))
		return
	case err != nil:
		found.say(severity, "The engine %s", explain(err))
		return
	}
	if v.source.Survey = v.source.way.Survey(ctx); !v.reportBrokers(v.source, severity) {
		return
	}
	if want := v.proposal.SourceClusterID; want != "" && want != v.source.ClusterID {
		found.fail("The bootstrap servers belong to cluster %s, but source.cluster.id is %s; correct one of the two.", v.source.ClusterID, want)
	} else if v.source.client, err = v.dryRun.Connect(ctx, v.source.way, v.source.ClusterID); err != nil {
		found.say(severity, "This cannot be the source: %s.", explain(err))
	}
}

// reportBrokers returns whether every broker answered.
func (v *visit) reportBrokers(c *cluster, severity api.Severity) bool {
	found := v.on(api.CheckConnectivity, c.side)
	var answered []string
	for _, broker := range c.Brokers {
		if broker.Err == nil {
			answered = append(answered, fmt.Sprintf("%d at %s", broker.ID, broker.Address))
		} else {
			found.say(severity, "Broker %d is unreachable at its advertised listener, %v", broker.ID, broker.Err)
		}
	}
	if len(answered) > 0 {
		found.ok("%d of %d brokers of cluster %s answer: %s.", len(answered), len(c.Brokers), c.ClusterID, strings.Join(answered, ", "))
		// Another bootstrap server is enough.
		severity = api.SeverityWarning
	}
	for _, err := range c.Bootstrap {
		found.say(severity, "Bootstrap server %v", err)
	}
	if len(c.Brokers)+len(c.Bootstrap) == 0 {
		found.say(severity, "%s lists no broker.", c.way)
	}
	return len(answered) > 0 && len(answered) == len(c.Brokers)
}

func (v *visit) checkVersions(ctx context.Context) {
	v.checkBrokerVersions(ctx, v.source, func(versions *kversion.Versions) string {
		if !atLeast(versions, kversion.V2_1_0(), kmsg.Fetch) {
			return "a source must be Kafka 2.1 or later"
		}
		return ""
	})
	v.checkBrokerVersions(ctx, v.destination, func(versions *kversion.Versions) string {
		if missing := lookup.MissingAPIs(versions); missing != nil {
			return fmt.Sprintf("offsets cannot be kept equal without %s; use Apache Kafka 3.0 or later", strings.Join(missing, ", "))
		}
		return ""
	})
}

// checkBrokerVersions gives the brokers that are alike one finding.
func (v *visit) checkBrokerVersions(ctx context.Context, c *cluster, fault func(*kversion.Versions) string) {
	found := v.on(api.CheckVersions, c.side)
	if c.client == nil {
		found.skip(c.unreached())
		return
	}
	type kind struct{ release, fault string }
	brokers := map[kind][]string{}
	for _, broker := range slices.Backward(c.Brokers) {
		versions, err := lookup.Versions(ctx, c.client.Broker(int(broker.ID)))
		if err != nil {
			found.unanswered(fmt.Sprintf("ask broker %d for its APIs", broker.ID), err)
			continue
		}
		k := kind{release(versions), fault(versions)}
		c.versions, brokers[k] = versions, append([]string{strconv.Itoa(int(broker.ID))}, brokers[k]...)
	}
	kinds := slices.SortedFunc(maps.Keys(brokers), func(a, b kind) int { return slices.Compare(brokers[a], brokers[b]) })
	for _, k := range kinds {
		if ids := strings.Join(brokers[k], ", "); k.fault == "" {
			found.ok("Broker %s (%s) has every needed API.", ids, k.release)
		} else {
			found.fail("Broker %s (%s) is not supported: %s.", ids, k.release, k.fault)
		}
	}
}

// release names only an exact match: one API that a vendor leaves out makes the guess years too old.
func release(versions *kversion.Versions) string {
	if number, exact := strings.CutPrefix(versions.VersionGuess(), "v"); exact {
		return "the APIs of Kafka " + number
	}
	return "no Kafka release that the engine knows"
}

// atLeast reports that a broker's version of an API is that of a release, or later.
func atLeast(versions, least *kversion.Versions, key kmsg.Key) bool {
	have, _ := versions.LookupMaxKeyVersion(key.Int16())
	want, _ := least.LookupMaxKeyVersion(key.Int16())
	return have >= want
}

// offers reports an API that the cluster is known to have. A client fails a request that it does not.
func (c *cluster) offers(key kmsg.Key) bool {
	return c.versions != nil && c.versions.HasKey(key.Int16())
}
