// Package httpapi is the engine's HTTP API. It decodes requests, sends each to
// the engine that owns the record's shard, and leaves the rules to [control]. [Server] is its handler.
package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency/point"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/control"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/doctor"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi/page"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi/page/trend"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Config is what a [Server] works with.
type Config struct {
	Store state.Store
	// Ready says why the engine cannot read its state, if it cannot.
	Ready func() error
	// Writable says why it cannot write all of its state, if it cannot.
	Writable func() error
	// ClusterID returns the destination's.
	ClusterID   func() string
	StateTopic  string
	Destination *kgo.Client
	// DestinationCluster is the way to the brokers that Destination is a client of.
	DestinationCluster clients.Cluster
	Sources            *clients.Sources
	Supervisor         control.Supervisor
	// Progress answers the coordinator of a consistency group.
	Progress func(mirror string, q consistency.Question) []point.Snapshot
	Metrics  http.Handler
	// Peers carries requests to other engines, with whatever they need to accept them.
	Peers http.RoundTripper
	Log   *slog.Logger
}

// Server answers the API's requests.
type Server struct {
	config  Config
	control control.Parts
	doctor  *doctor.Doctor
	lag     trend.Recorder
	// replaying holds the names of the topics that a replay is appending to.
	replaying sync.Map
	// local answers on this engine; front decides first which engine should.
	local, front *http.ServeMux
}

// New returns a server. It starts nothing.
func New(config Config) *Server {
	s := &Server{config: config, local: http.NewServeMux(), front: http.NewServeMux()}
	s.control = control.New(control.Config{
		Store: config.Store, ClusterID: config.ClusterID, StateTopic: config.StateTopic, Destination: config.Destination,
		DestinationCluster: config.DestinationCluster, Sources: config.Sources, Supervisor: config.Supervisor,
		Ready: config.Ready, Writable: config.Writable,
		Preflight: func(ctx context.Context, start control.Start) ([]api.Warning, error) {
			return s.doctor.Preflight(ctx, start)
		},
		Peer: func(url string) control.Engine { return peer{url, config.Peers} },
	})
	s.doctor = &doctor.Doctor{
		Records: s.control.Records, Status: s.control.Status, DryRuns: s.control.DryRuns,
		Store: config.Store, Ready: config.Ready, StateTopic: config.StateTopic, Destination: config.DestinationCluster,
	}
	s.register(humago.New(s.local, openAPI()))
	s.local.Handle("GET /metrics", config.Metrics)
	page.Register(s.local, s.picture)
	s.local.HandleFunc("/", s.noRoute)

	s.front.Handle("/", s.local)
	s.front.HandleFunc("/v1/mirrors", s.onceReady)
	s.front.HandleFunc("/v1/cluster", s.onceReady)
	s.front.HandleFunc("/v1/mirrors/{name}", s.atMirrorsOwner)
	s.front.HandleFunc("/v1/mirrors/{name}/{rest...}", s.atMirrorsOwner)
	s.front.HandleFunc("GET /v1/mirrors/{name}/topics/{topic}", s.atCopysOwner)
	s.front.HandleFunc(divergedPath, s.onceReady)
	s.front.HandleFunc(replayPath, s.atTopicsOwner)
	return s
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.front.ServeHTTP(w, r) }

// SweepPromotions runs [control.Promoter.Run].
func (s *Server) SweepPromotions(ctx context.Context) error { return s.control.Promoter.Run(ctx) }

func openAPI() huma.Config {
	config := huma.DefaultConfig("kafka-mirror", "1")
	// The documentation page would load scripts from the internet, and schema links would add a field to every body.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	// A misspelt dryRun must not turn a plan into a change.
	config.RejectUnknownQueryParameters = true
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	return config
}

// schemaName keeps the state's records apart from the API's types of the same names.
func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, hint)
	if strings.HasSuffix(t.PkgPath(), "/state") {
		return "Stored" + name
	}
	return name
}

func (s *Server) noRoute(w http.ResponseWriter, r *http.Request) {
	writeError(w, api.Errorf(api.CodeNoRoute, "the engine has no route %.10s %.300q; /openapi.json lists them", r.Method, r.URL.Path))
}
