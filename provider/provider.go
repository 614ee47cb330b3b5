// Package provider holds the provider's schema, and turns its configuration
// into the engine that the resources talk to.
package provider

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/resources"
)

// Address is the provider's source address.
const Address = "terraform.local/kafka-mirror/kafka"

var _ provider.ProviderWithListResources = kafkaProvider{}

type kafkaProvider struct {
	version string
}

type model struct {
	Endpoint             types.String `tfsdk:"endpoint"`
	Token                types.String `tfsdk:"token"`
	CACert               types.String `tfsdk:"ca_cert"`
	DestinationClusterID types.String `tfsdk:"destination_cluster_id"`
}

// New returns a factory of the provider.
func New(version string) func() provider.Provider {
	return func() provider.Provider { return kafkaProvider{version: version} }
}

func (p kafkaProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "kafka"
	resp.Version = p.version
}

func (kafkaProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	// An empty string is mostly a variable that was not set. Reading it as "the
	// default" would aim at another engine, or switch a guard off.
	notEmpty := []validator.String{stringvalidator.LengthAtLeast(1)}
	resp.Schema = schema.Schema{
		MarkdownDescription: "Mirrors Kafka topics between clusters at identical offsets, through a `kafka-mirror` engine beside the destination.",
		Attributes: map[string]schema.Attribute{
			"endpoint": schema.StringAttribute{
				MarkdownDescription: "URL of the engine. Default: `" + api.EndpointVariable + "`, or else `" + api.DefaultEndpoint + "`.",
				Optional:            true,
				Validators:          notEmpty,
			},
			"token": schema.StringAttribute{
				MarkdownDescription: "The engine's bearer token. The read-only one is enough to plan. Default: `" + api.TokenVariable + "`.",
				Optional:            true,
				Sensitive:           true,
			},
			"ca_cert": schema.StringAttribute{
				MarkdownDescription: "CA certificates, in PEM, used to verify the engine's certificate. Default: the system's.",
				Optional:            true,
			},
			"destination_cluster_id": schema.StringAttribute{
				MarkdownDescription: "Kafka's ID of the destination cluster. When set, an engine that serves any other cluster is refused.",
				Optional:            true,
				Validators:          notEmpty,
			},
		},
	}
}

func (kafkaProvider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	// The resources get no engine, and so leave their checks to the apply.
	if !req.Config.Raw.IsFullyKnown() {
		return
	}
	var config model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() {
		return
	}
	client, err := api.NewClient(api.ClientConfig{
		Endpoint: cmp.Or(config.Endpoint.ValueString(), os.Getenv(api.EndpointVariable), api.DefaultEndpoint),
		Token:    cmp.Or(config.Token.ValueString(), os.Getenv(api.TokenVariable)),
		CACert:   config.CACert.ValueString(),
	})
	if err != nil {
		resp.Diagnostics.AddAttributeError(attributeAtFault(err), "Invalid provider configuration", err.Error())
		return
	}
	engine := resources.NewEngine(client, config.DestinationClusterID.ValueString())
	resp.ResourceData, resp.ListResourceData, resp.DataSourceData = engine, engine, engine
}

func attributeAtFault(err error) path.Path {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return path.Root(resources.AttributeName(refusal.Field))
	}
	return path.Empty()
}

func (kafkaProvider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{resources.NewClusterMirror, resources.NewMirrorTopic}
}

func (kafkaProvider) ListResources(context.Context) []func() list.ListResource {
	return []func() list.ListResource{resources.NewClusterMirrorList, resources.NewMirrorTopicList}
}

func (kafkaProvider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{resources.NewMirrorStatus, resources.NewMirrorDoctor}
}
