package httpapi

import (
	"context"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/control"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/diverged"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

const (
	divergedPath = "/v1/diverged"
	replayPath   = divergedPath + "/{topic}/replay"
)

type divergedQuery struct {
	Topics []string `query:"topic,explode" doc:"Names or patterns of the topics to list; all without any."`
}

type replayRequest struct {
	Topic  string `path:"topic" maxLength:"249"`
	DryRun bool   `query:"dryRun" doc:"Count the records and append none."`
	Body   api.ReplayRequest
}

// Resolve implements [huma.Resolver].
func (*replayRequest) Resolve(ctx huma.Context) []error { return checkDryRun(ctx) }

func (s *Server) registerDiverged(routes huma.API) {
	const events = "One event a line: progress, and at last the report or an error."
	huma.Register(routes, huma.Operation{
		Method: http.MethodGet, Path: divergedPath, OperationID: "list-diverged", Summary: "List the records that rebuilds have saved",
		Responses: streamOf[api.DivergedEvent](routes, events),
	}, s.listDiverged)
	huma.Register(routes, huma.Operation{
		Method: http.MethodPost, Path: replayPath, OperationID: "replay", Summary: "Append saved records to their topic, once",
		Responses: streamOf[api.DivergedEvent](routes, events), DefaultStatus: http.StatusOK, BodyReadTimeout: -1,
	}, s.replay)
}

func (s *Server) listDiverged(_ context.Context, in *divergedQuery) (*huma.StreamResponse, error) {
	if err := (api.CommandRequest{Topics: in.Topics}).Validate(); err != nil {
		return nil, err
	}
	return s.streamDiverged(func(ctx context.Context, store *diverged.Store) (api.DivergedReport, error) {
		topics, err := store.Topics(ctx)
		if err != nil {
			return api.DivergedReport{}, err
		}
		if len(in.Topics) > 0 {
			var missing []string
			if topics, missing = control.Choose(topics, in.Topics, api.Renaming{}); len(missing) > 0 {
				return api.DivergedReport{}, api.Errorf(api.CodeTopicNotFound, "%q has no kept or saved records, or the engine may not see its side topic", missing[0])
			}
		}
		return store.List(ctx, topics)
	})
}

func (s *Server) replay(_ context.Context, in *replayRequest) (*huma.StreamResponse, error) {
	if err := api.Invalid("topic", api.ValidateName(in.Topic)); err != nil {
		return nil, err
	}
	lease, held := s.config.Store.Lease(state.TopicHome(in.Topic))
	if !held {
		return nil, notReady(state.ErrNotOwner)
	}
	return s.streamDiverged(func(ctx context.Context, store *diverged.Store) (api.DivergedReport, error) {
		if _, busy := s.replaying.LoadOrStore(in.Topic, true); busy {
			return api.DivergedReport{}, api.Errorf(api.CodeConflict, "another replay of topic %q is running; try again once it has ended", in.Topic)
		}
		defer s.replaying.Delete(in.Topic)
		appender, err := kafka.NewAppender(s.config.DestinationCluster, new(kafka.Paces))
		if err != nil {
			return api.DivergedReport{}, err
		}
		defer appender.Close()
		return (&diverged.Replay{Store: store, Appender: appender, Lease: lease, Topic: in.Topic, Request: in.Body, DryRun: in.DryRun}).Run(ctx)
	})
}

// streamDiverged runs work with a client of its own, so that its reads delay no request of a failover.
func (s *Server) streamDiverged(work func(context.Context, *diverged.Store) (api.DivergedReport, error)) (*huma.StreamResponse, error) {
	client, err := s.config.DestinationCluster.NewClient(kgo.BrokerMaxReadBytes(1 << 30))
	if err != nil {
		return nil, api.Errorf(api.CodeDestination, "%v", err)
	}
	store := &diverged.Store{Cluster: kafka.NewCluster(kafka.Destination, client), View: s.config.Store.View()}
	run := func(ctx context.Context) api.DivergedEvent {
		report, err := work(ctx, store)
		if err == nil {
			return api.DivergedEvent{Report: &report}
		}
		refusal, worded := errors.AsType[*api.Error](err)
		if !worded {
			refusal = api.Errorf(api.CodeDestination, "%v", err)
		}
		return api.DivergedEvent{Error: refusal}
	}
	return &huma.StreamResponse{Body: func(stream huma.Context) {
		defer client.Close()
		send := openStream[api.DivergedEvent](stream)
		if last, complete := withProgress(stream.Context(), run, func() { send(api.DivergedEvent{Progress: new(store.Progress())}) }); complete {
			send(last)
		}
	}}, nil
}
