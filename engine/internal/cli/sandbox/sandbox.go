// Package sandbox runs two in-memory clusters, an engine and an application in one process,
// for trying the provider without Kafka or Java.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/daemon"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// Config describes a sandbox.
type Config struct {
	// Listener takes the engine's requests. Run closes it.
	Listener net.Listener
	// The clusters' loopback ports; 0 takes any that is free.
	SourcePort, DestinationPort int
	// Commands are the console's lines. The sandbox keeps running after the channel is closed.
	Commands <-chan string
	// Console takes the addresses and the answers to commands.
	Console io.Writer
	// JSON makes each of those one line of JSON.
	JSON bool
	Log  *slog.Logger
	// Version is the program's.
	Version string
}

// Run serves until ctx ends.
func Run(ctx context.Context, config Config) error {
	defer config.Listener.Close()
	source, err := newCluster("source", config.SourcePort)
	if err != nil {
		return err
	}
	defer source.Close()
	destination, err := newCluster("destination", config.DestinationPort)
	if err != nil {
		return err
	}
	defer destination.Close()
	if err := createTopics(source); err != nil {
		return err
	}

	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error {
		return daemon.Run(ctx, daemon.Config{
			Destination: clients.Plaintext(destination.ListenAddrs()...), Listener: config.Listener, Log: config.Log, Version: config.Version,
		})
	})
	parts.Go(func() error {
		c := &console{out: config.Console, json: config.JSON, log: config.Log, source: source, destination: destination}
		return c.run(ctx, "http://"+config.Listener.Addr().String(), config.Commands)
	})
	if err := parts.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func newCluster(name string, port int) (*kfake.Cluster, error) {
	if port < 0 || port > 65535 {
		return nil, fmt.Errorf("--%s-port is from 0 to 65535, not %d", name, port)
	}
	cluster, err := kfake.NewCluster(kfake.Ports(port), kfake.ClusterID("sandbox-"+name), kfake.GroupMinSessionTimeout(time.Second))
	if err != nil {
		return nil, fmt.Errorf("start the %s: %w; choose a free port with --%s-port", name, err, name)
	}
	// kfake would list ACLs that it does not enforce, and status would call the mirrors write-protected.
	cluster.ControlKey(kmsg.DescribeACLs.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := kmsg.NewPtrDescribeACLsResponse()
		response.Version, response.ErrorCode = request.GetVersion(), kerr.SecurityDisabled.Code
		return response, nil, true
	})
	// kfake leaves out the aborted transactions of a fetch that reaches this limit, so their records would read as committed.
	// The limit of each partition has no such fault, and still bounds the reply.
	cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if fetch, ok := request.(*kmsg.FetchRequest); ok {
			fetch.MaxBytes = math.MaxInt32
		}
		return nil, nil, false
	})
	return cluster, nil
}

func awaitEngine(ctx context.Context, endpoint string) error {
	client, err := api.NewClient(api.ClientConfig{Endpoint: endpoint})
	if err != nil {
		return err
	}
	return timing.Every(50*time.Millisecond).Poll(ctx, func() bool {
		_, err := client.Mirrors(ctx)
		return err == nil
	})
}
