// Package clients turns connection settings into Kafka clients, and explains why a connection failed.
//
// A [Cluster] makes clients. [Sources] gives the Cluster of a mirror, and keeps
// the rules on what an API caller may do with secrets and with the engine's own files.
package clients

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/renamed"
)

// Cluster is the addresses and credentials of one Kafka cluster. It holds no connection.
// Its copies share their cached tokens, their last diagnosis, and what they know of the brokers.
type Cluster struct {
	servers []string
	route   route
	tls     *tls.Config
	auth    sasl.Mechanism
	log     kgo.Logger
	checks  *cached[string]
	// user is the SASL username, if there is one.
	user string
	// clientID and rack are empty unless they were given.
	clientID, rack string

	addresses *addressBook
	throttles *Throttles
	hangs     *hangWatch
	// resends is set by [Cluster.Resending].
	resends bool
	// names is set by [Sources.Renamed].
	names renamed.Names
}

// Plaintext returns a cluster without TLS or authentication.
func Plaintext(servers ...string) Cluster {
	return Cluster{
		servers: servers, checks: newCached[string](diagnosisLifetime),
		addresses: newAddressBook(), throttles: &Throttles{last: map[int32]Throttle{}}, hangs: newHangWatch(),
	}
}

// Own returns a cluster whose settings the engine's operator gave,
// and which may therefore use any file, variable or cloud identity.
func Own(settings api.Source) (Cluster, error) {
	if err := settings.Validate(); err != nil {
		return Cluster{}, err
	}
	// The append protocol bounds how late a write can arrive by closing its socket. A relay in between could deliver it later.
	const sourceOnly = "is only for a source; the engine must reach its destination's brokers directly"
	if settings.Proxy != nil {
		return Cluster{}, &api.SourceError{Field: "proxy.url", Message: sourceOnly}
	}
	if len(settings.BrokerAddresses) > 0 {
		return Cluster{}, &api.SourceError{Field: "brokerAddresses", Message: sourceOnly}
	}
	return newCluster(settings, Allowed{everything: true})
}

// newCluster takes valid settings that hold their secrets. It does no I/O.
func newCluster(settings api.Source, allowed Allowed) (Cluster, error) {
	if err := allowed.check(settings.SASL); err != nil {
		return Cluster{}, err
	}
	for _, field := range settings.SecretFields() {
		if field.Needed && *field.Value == "" {
			return Cluster{}, &api.SourceError{Field: field.Name, Message: "was not given"}
		}
	}
	cluster := Plaintext(settings.BootstrapServers...)
	cluster.clientID, cluster.rack = settings.ClientID, settings.Rack
	var err error
	if cluster.route, err = newRoute(settings); err != nil {
		return Cluster{}, err
	}
	if cluster.tls, err = newTLS(settings.TLS); err != nil {
		return Cluster{}, err
	}
	if settings.SASL != nil {
		mechanism, err := newMechanism(settings.SASL, allowed, cluster.route)
		if err != nil {
			return Cluster{}, err
		}
		cluster.auth, cluster.user = markedMechanism{mechanism}, settings.SASL.Username
	}
	return cluster, nil
}

// WithLog returns the cluster with clients that log their warnings, each at most once in a while.
func (c Cluster) WithLog(log *slog.Logger) Cluster {
	c.log = newClientLog(log.With("cluster", c.String()))
	return c
}

// Resending returns the cluster for clients that can safely send any request twice. When Kafka
// fences a hung broker, their requests that wait at other brokers are cut short too.
func (c Cluster) Resending() Cluster {
	c.resends = true
	return c
}

// Rack returns the rack that the engine is in, or "".
func (c Cluster) Rack() string { return c.rack }

// String names the bootstrap servers.
func (c Cluster) String() string { return strings.Join(c.servers, ",") }

// NewClient returns a client of its own, which connects on first use. The caller closes it.
func (c Cluster) NewClient(opts ...kgo.Opt) (*kgo.Client, error) {
	seeds := slices.Concat(c.servers, c.hangs.standIns(c.servers))
	base := []kgo.Opt{kgo.SeedBrokers(seeds...), kgo.Dialer(c.dialRenamed), kgo.ClientID(cmp.Or(c.clientID, api.DefaultClientID)), kgo.DisableClientMetrics()}
	if c.auth != nil {
		base = append(base, kgo.SASL(c.auth))
	}
	if c.log != nil {
		base = append(base, kgo.WithLogger(c.log))
	}
	if c.addresses != nil {
		base = append(base, kgo.WithHooks(&addressHook{book: c.addresses}, c.throttles))
	}
	client, err := kgo.NewClient(slices.Concat(base, opts)...)
	if err != nil {
		return nil, fmt.Errorf("configure a client for %s: %w", c, err)
	}
	return client, nil
}
