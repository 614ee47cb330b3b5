package resources

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// NewClusterMirrorList returns the kafka_cluster_mirror list resource.
func NewClusterMirrorList() list.ListResource { return &clusterMirror{} }

func (*clusterMirror) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Finds the engine's mirrors, in the order of their names, whoever created them.",
		Attributes: map[string]schema.Attribute{
			"names":  nameFilterAttribute("these mirrors"),
			"states": stateFilterAttribute("Lists only the mirrors in these states, a failover made with the CLI included."),
			"source_cluster_id": schema.StringAttribute{
				MarkdownDescription: "Lists only the mirrors of the source that has this Kafka cluster ID.",
				Optional:            true,
				Validators:          []validator.String{checkedBy(notEmpty)},
			},
		},
	}
}

func (r *clusterMirror) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	stream.Results = slices.Values(answerQuery[mirrorSearch](ctx, r.engine, req))
}

type mirrorSearch struct {
	Names           nameFilter  `tfsdk:"names"`
	States          stateFilter `tfsdk:"states"`
	SourceClusterID *string     `tfsdk:"source_cluster_id"`
}

func (s mirrorSearch) find(ctx context.Context, client *api.Client) (found []listed, err error) {
	mirrors, err := s.Names.mirrors(ctx, client)
	for _, mirror := range mirrors {
		if s.States.passes(mirror.State) && (s.SourceClusterID == nil || *s.SourceClusterID == mirror.SourceClusterID) {
			found = append(found, listedMirror(mirror))
		}
	}
	return found, err
}

type listedMirror api.MirrorSummary

func (m listedMirror) describe(ctx context.Context, result *list.ListResult, withResource bool) {
	result.DisplayName = fmt.Sprintf("%s (%s, topics: %d)", m.Name, m.State, m.Topics)
	result.Diagnostics.Append(result.Identity.Set(ctx, mirrorIdentity{Name: m.Name})...)
	if withResource {
		model := storedMirror(ctx, m.Mirror, mirrorRevision(m.Mirror).importedState(), result.Resource, &result.Diagnostics)
		result.Diagnostics.Append(result.Resource.Set(ctx, model)...)
	}
}
