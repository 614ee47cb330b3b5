package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// mirrorPlan is the dry run of one mirror.
type mirrorPlan struct {
	planning
}

func (r *clusterMirror) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	ctx, cancel := context.WithTimeout(ctx, dryRunTimeout)
	defer cancel()
	if p, ok := beginPlan(ctx, r.engine, mirrorReporter(ctx, &resp.Diagnostics), req, resp.Private, "name"); ok {
		p.run(ctx, mirrorPlan{p})
	}
}

func (p mirrorPlan) prior(ctx context.Context) mirrorModel {
	var model mirrorModel
	p.diags.Append(p.req.State.Get(ctx, &model)...)
	return model
}

func (p mirrorPlan) keep(ctx context.Context) {
	model := p.prior(ctx)
	p.engine.notePlanned(model.Name, plannedMirror{})
	p.warnOfFailures(ctx, model.Name)
	restart := "kafka-mirror start --mirror " + model.Name
	if p.history.overrules(model.State) {
		warnOfLatch(p.diags, "mirror "+model.Name, recordByState, restart)
	} else if latched := p.latchedByPattern(ctx, model); len(latched) > 0 {
		warnOfLatch(p.diags, topicList(latched), "exclude those names from the mirror's patterns", restart+" --topics NAMES")
	}
}

// latchedByPattern lists the topics that the patterns ask to mirror, but that have
// failed over. A declared topic has a resource of its own to tell of that.
func (p mirrorPlan) latchedByPattern(ctx context.Context, model mirrorModel) (latched []string) {
	if model.State.FailedOver() || len(model.Topics.Include) == 0 {
		return nil
	}
	patterns, err := api.Filter(model.Topics).Compile()
	if p.failed(ctx, err) {
		return nil
	}
	topics, err := p.client.Topics(ctx, model.Name)
	if api.IsNotFound(err) || p.failed(ctx, err) {
		return nil
	}
	for _, topic := range topics {
		if topic.Latch != "" && !topic.Declared && !topic.Deleting && patterns.Match(topic.Name) {
			latched = append(latched, topic.Name)
		}
	}
	return latched
}

func (p mirrorPlan) remove(ctx context.Context) {
	result, err := p.client.DeleteMirror(ctx, p.prior(ctx).Name, api.Options{DryRun: true})
	p.dryDelete(ctx, result, err)
}

// force lets deletion protection refuse the plan, before the apply has destroyed anything else.
func (p mirrorPlan) force(ctx context.Context) {
	var name types.String
	p.diags.Append(p.req.Plan.GetAttribute(ctx, path.Root("name"), &name)...)
	result, err := p.client.DeleteMirror(ctx, name.ValueString(), api.Options{DryRun: true})
	if api.CodeOf(err) == api.CodeProtected {
		p.failed(ctx, err)
	}
	p.refuseUnlistedDeletion(result.Plan)
}

func (p mirrorPlan) put(ctx context.Context) {
	plan, known := p.knownPlan()
	if known == unknowable {
		p.putUnknown(ctx)
		return
	}
	var prior *tfsdk.State
	if p.op == update {
		prior = &p.req.State
	}
	model, spec := wantedMirror(ctx, plan, p.req.Config, prior, p.diags)
	if p.diags.HasError() {
		return
	}
	options := p.options(model.State)
	p.engine.notePlanned(model.Name, plannedMirror{certainty: known, spec: &spec, restart: options.Restart})
	result, err := p.client.PutMirror(ctx, model.Name, spec, options)
	p.dryRun(ctx, known, result.Plan, err)
	p.taken(ctx, "topics", result.Plan)
	p.warnOfOverlaps(ctx, model.Name, spec, result.Plan)
	p.refuseSecondTaker(ctx, model.Name, "topics", result.Plan)
}

// putUnknown checks what can be checked of a new mirror with unknown values: that its name is free.
func (p mirrorPlan) putUnknown(ctx context.Context) {
	var name types.String
	if p.diags.Append(p.req.Plan.GetAttribute(ctx, path.Root("name"), &name)...); name.IsUnknown() {
		return
	}
	p.engine.notePlanned(name.ValueString(), plannedMirror{certainty: unknowable})
	_, err := p.client.Mirror(ctx, name.ValueString())
	if err == nil {
		p.failed(ctx, api.Errorf(api.CodeAlreadyExists, "mirror %s already exists", name).At("name"), adviceIfExists)
	}
}
