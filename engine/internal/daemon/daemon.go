// Package daemon puts an engine together from its parts, runs them, and stops them in order. [Run] does so from a [Config].
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/coordinator"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi/auth"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/isr"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metrics"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/secrets"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/supervisor"
)

// Config describes one engine. Only Destination, Listener and Log are needed.
type Config struct {
	Destination clients.Cluster
	// Listener takes the API's requests. Run closes it.
	Listener net.Listener
	Log      *slog.Logger
	// Version is the program's, for logs and metrics.
	Version string

	// API holds the certificate and the tokens. Its Log is filled in.
	API     auth.Config
	Keys    secrets.Keys
	Allowed clients.Allowed
	// MaxBufferBytes bounds what was fetched and not yet appended.
	MaxBufferBytes int64
	StateTopic     string
	Shards         int32
	// NoPartitionMetrics leaves out the series that there is one of for each partition.
	NoPartitionMetrics bool
}

// Run serves until ctx ends or a part fails. The API answers from the start,
// whether or not the destination does.
func Run(ctx context.Context, config Config) error {
	defer func() { _ = config.Listener.Close() }()
	config.API.Log = config.Log
	config.Destination = config.Destination.WithLog(config.Log)
	config.Shards = cmp.Or(config.Shards, coordinator.DefaultShards)
	config.StateTopic = cmp.Or(config.StateTopic, coordinator.DefaultTopic)
	e, err := assemble(config)
	if err != nil {
		return err
	}
	destination, err := config.Destination.NewClient()
	if err != nil {
		return err
	}
	defer destination.Close()
	handler := httpapi.New(httpapi.Config{
		Store: e.store, Ready: e.store.Ready, Writable: e.store.Writable, ClusterID: e.store.ClusterID, StateTopic: config.StateTopic,
		Destination: destination, DestinationCluster: config.Destination, Sources: e.sources, Supervisor: e.supervisor,
		Progress: e.supervisor.Progress, Metrics: e.metrics(config),
		Peers: e.guard.PeerTransport(), Log: config.Log,
	})

	config.Log.Info("listening", "address", config.Listener.Addr().String(), "advertise", e.guard.URL(),
		"destination", config.Destination.String(), "stateTopic", config.StateTopic, "keyFingerprints", config.Keys.Fingerprints())
	defer config.Log.Info("stopped")
	return e.run(ctx, handler, config.Log)
}

type engine struct {
	guard      *auth.Guard
	sources    *clients.Sources
	store      *coordinator.Coordinator
	supervisor *supervisor.Supervisor
}

func assemble(config Config) (*engine, error) {
	e := &engine{sources: &clients.Sources{Keys: config.Keys, Allowed: config.Allowed, StateTopic: config.StateTopic, Log: config.Log}}
	var err error
	if e.guard, err = auth.New(config.Listener, config.API); err != nil {
		return nil, err
	}
	replicas := isr.NewWatch(config.StateTopic)
	e.store, err = coordinator.New(coordinator.Config{
		Destination: config.Destination, Topic: config.StateTopic, Shards: config.Shards,
		Advertise: e.guard.URL(), ISR: replicas, Log: config.Log,
	})
	if err != nil {
		return nil, fmt.Errorf("set up the coordinator: %w", err)
	}
	e.supervisor, err = supervisor.New(supervisor.Config{
		Store: e.store, Destination: config.Destination, StateTopic: config.StateTopic, Sources: e.sources,
		MaxBufferBytes: config.MaxBufferBytes, ISR: replicas, PeerProgress: httpapi.PeerProgress(e.guard.PeerTransport()), Log: config.Log,
	})
	if err != nil {
		return nil, fmt.Errorf("set up the supervisor: %w", err)
	}
	return e, nil
}

func (e *engine) metrics(config Config) http.Handler {
	return metrics.Handler(metrics.Config{
		View: e.store.View(), Report: e.supervisor.Report, SourceThrottled: e.supervisor.SourceThrottled, NoPartitions: config.NoPartitionMetrics,
		Engine: func() metrics.Engine {
			now := metrics.Engine{Version: config.Version, Ready: e.store.Writable() == nil, Shards: int(config.Shards), ShardsHeld: e.supervisor.Shards()}
			now.BufferedBytes, now.MaxBufferBytes = e.supervisor.Buffered()
			now.DestinationThrottled = config.Destination.Throttles().Total()
			return now
		},
	})
}

func (e *engine) run(ctx context.Context, handler *httpapi.Server, log *slog.Logger) error {
	parts, ctx := errgroup.WithContext(ctx)
	// A clean handover waits for the writes in flight, so the supervisor outlives the last lease.
	supervising, stopSupervising := context.WithCancel(context.WithoutCancel(ctx))
	parts.Go(func() error { return e.supervisor.Run(supervising) })
	parts.Go(func() error {
		defer stopSupervising()
		return e.store.Run(ctx, e.supervisor.Serve)
	})
	parts.Go(func() error { return e.guard.Serve(ctx, handler) })
	parts.Go(func() error { return handler.RecordLag(ctx) })
	parts.Go(func() error { return handler.SweepPromotions(ctx) })
	parts.Go(func() error {
		e.sources.Reseal(ctx, e.store, log)
		return nil
	})
	if err := parts.Wait(); err != nil && !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
