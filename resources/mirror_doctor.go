package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

var _ datasource.DataSourceWithConfigure = (*mirrorDoctor)(nil)

type mirrorDoctor struct {
	engine *Engine
}

type (
	doctorModel struct {
		Mirror           string         `tfsdk:"mirror"`
		Topics           []string       `tfsdk:"topics"`
		Errors           *int           `tfsdk:"errors"`
		Warnings         *int           `tfsdk:"warnings"`
		FailoverPossible *bool          `tfsdk:"failover_possible"`
		Findings         []findingModel `tfsdk:"findings"`
	}
	findingModel struct {
		Check        api.Check    `tfsdk:"check"`
		Severity     api.Severity `tfsdk:"severity"`
		Cluster      types.String `tfsdk:"cluster"`
		Message      string       `tfsdk:"message"`
		GrantCommand types.String `tfsdk:"grant_command"`
		Block        types.String `tfsdk:"block"`
	}
)

// NewMirrorDoctor returns the kafka_mirror_doctor data source.
func NewMirrorDoctor() datasource.DataSource { return &mirrorDoctor{} }

func (*mirrorDoctor) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_mirror_doctor"
}

func (d *mirrorDoctor) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.engine, _ = req.ProviderData.(*Engine)
}

// Read fails for no finding. A dead source is one, and would then block the apply that fails over.
func (d *mirrorDoctor) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var model doctorModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &model)...)
	report := reporter{diags: &resp.Diagnostics}
	client, ok := report.connect(ctx, d.engine)
	if !ok {
		return
	}
	if found, err := client.Doctor(ctx, model.Mirror, model.Topics...); !report.failed(ctx, err) {
		resp.Diagnostics.Append(resp.State.Set(ctx, model.with(found))...)
	}
}

func (m doctorModel) with(report api.DoctorReport) doctorModel {
	m.Errors, m.Warnings, m.FailoverPossible = &report.Errors, &report.Warnings, report.FailoverPossible
	m.Findings = make([]findingModel, len(report.Findings))
	for i, f := range report.Findings {
		m.Findings[i] = findingModel{Check: f.Check, Severity: f.Severity, Cluster: optionalString(f.Cluster), Message: f.Message, Block: optionalString(f.Block)}
		if f.Grant != nil {
			m.Findings[i].GrantCommand = types.StringValue(f.Grant.Command)
		}
	}
	return m
}

func (*mirrorDoctor) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Runs [`doctor`](../manual/doctor.md) on an existing mirror, and changes nothing. The read-only token is enough.\n\n" +
			"A finding fails nothing by itself: a `postcondition` makes it [fail a pipeline](../guides/ci.md#failing-on-doctors-findings). " +
			"Keep that out of the configuration that holds the mirror, where a dead source would block the failover.",
		Attributes: map[string]schema.Attribute{
			"mirror":            mirrorArgument(),
			"topics":            topicsArgument("the checks"),
			"errors":            observedNumber("The number of findings that keep the mirror, or a part of it, from working."),
			"warnings":          observedNumber("The number of findings that need attention, although the mirror works."),
			"failover_possible": observedBool("Whether a stop would complete now. Null where there is nothing to stop."),
			"findings": schema.ListNestedAttribute{
				MarkdownDescription: "Every finding, in the order of the checks.",
				Computed:            true,
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"check":         observedString("The [check](../manual/doctor.md#the-checks), such as `rights` or `failover`."),
					"severity":      observedString("`ok`, `skipped`, `warning` or `error`."),
					"cluster":       observedString("`source` or `destination`, or null if it concerns both."),
					"message":       observedString("The finding in words."),
					"grant_command": observedString("The `kafka-acls.sh` line that grants a missing permission, or null."),
					"block":         observedString("The `consistency_group` block that an application needs, or null."),
				}},
			},
		},
	}
}
