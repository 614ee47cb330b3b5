package resources

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// search is a list block's filters.
type search interface {
	find(ctx context.Context, client *api.Client) ([]listed, error)
}

// listed is a mirror or a topic that a query has found.
type listed interface {
	// describe writes the item's name and identity and, if asked, the values that an import would give it.
	describe(ctx context.Context, result *list.ListResult, withResource bool)
}

// answerQuery reads a list block's filters, and returns what they find.
func answerQuery[Filters search](ctx context.Context, engine *Engine, req list.ListRequest) []list.ListResult {
	var filters Filters
	diags := req.Config.Get(ctx, &filters)
	report := reporter{diags: &diags}
	client, ok := report.connect(ctx, engine)
	if !ok {
		return []list.ListResult{{Diagnostics: diags}}
	}
	items, err := filters.find(ctx, client)
	if report.failed(ctx, err) {
		return []list.ListResult{{Diagnostics: diags}}
	}

	var results []list.ListResult
	if int64(len(items)) > req.Limit {
		// Terraform stops reading at the limit, so the warning goes first.
		results = append(results, list.ListResult{Diagnostics: diag.Diagnostics{diag.NewWarningDiagnostic("The list is incomplete",
			fmt.Sprintf("It shows %d of %d matches. Set `limit = %[2]d` in the list block to get them all.", req.Limit, len(items)))}})
		items = items[:req.Limit]
	}
	for _, item := range items {
		result := req.NewListResult(ctx)
		item.describe(ctx, &result, req.IncludeResource)
		results = append(results, result)
	}
	return results
}

// nameFilter holds patterns. Unset, it lets every name pass.
type nameFilter []string

func nameFilterAttribute(what string) schema.Attribute {
	return schema.ListAttribute{
		MarkdownDescription: "Lists only " + what + ", as names or RE2 patterns on the whole name.",
		ElementType:         types.StringType,
		Optional:            true,
		Validators:          append(patternValidators(), listvalidator.SizeAtLeast(1)),
	}
}

func (f nameFilter) compile() (api.Matcher, error) {
	if f == nil {
		f = nameFilter{".*"}
	}
	return api.Filter{Include: f}.Compile()
}

// mirrors returns those that pass, by name. One that is being deleted cannot be managed, and never passes.
func (f nameFilter) mirrors(ctx context.Context, client *api.Client) ([]api.MirrorSummary, error) {
	names, err := f.compile()
	if err != nil {
		return nil, err
	}
	mirrors, err := client.Mirrors(ctx)
	return slices.DeleteFunc(mirrors, func(m api.MirrorSummary) bool { return m.Deleting || !names.Match(m.Name) }), err
}

// stateFilter holds states in force. Unset, it lets every state pass.
type stateFilter []api.DesiredState

func stateFilterAttribute(description string) schema.Attribute {
	state := enumAttribute(description, api.DesiredStates()...)
	return schema.ListAttribute{
		MarkdownDescription: strings.Replace(state.MarkdownDescription, "One of", "Any of", 1),
		ElementType:         types.StringType,
		Optional:            true,
		Validators:          []validator.List{listvalidator.SizeAtLeast(1), listvalidator.ValueStringsAre(state.Validators...)},
	}
}

func (f stateFilter) passes(state api.DesiredState) bool {
	return f == nil || slices.Contains(f, state)
}
