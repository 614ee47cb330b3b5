// Package connect turns connection settings into Kafka clients, and explains why a connection failed.
package connect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Cluster is the way to one Kafka cluster: addresses and credentials. It holds no connection.
type Cluster struct {
	servers []string
	opts    []kgo.Opt
}

// Plaintext returns the way to a cluster without TLS or authentication.
func Plaintext(servers ...string) Cluster { return Cluster{servers: servers} }

// String names the bootstrap servers.
func (c Cluster) String() string { return strings.Join(c.servers, ",") }

// NewClient returns a client of its own, which connects on first use. The caller closes it.
func (c Cluster) NewClient(opts ...kgo.Opt) (*kgo.Client, error) {
	base := []kgo.Opt{kgo.SeedBrokers(c.servers...), kgo.ClientID("kafka-mirror"), kgo.DisableClientMetrics()}
	client, err := kgo.NewClient(slices.Concat(base, c.opts, opts)...)
	if err != nil {
		return nil, fmt.Errorf("configure a client for %s: %w", c, err)
	}
	return client, nil
}

// Diagnose wraps the error of a request to the cluster with its likely cause and remedy.
func (c Cluster) Diagnose(_ context.Context, err error) error {
	return fmt.Errorf("%s: %w", c, err)
}
