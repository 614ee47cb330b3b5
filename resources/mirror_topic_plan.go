package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// topicPlan is the dry run of one topic.
type topicPlan struct {
	planning
}

func (r *mirrorTopic) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	ctx, cancel := context.WithTimeout(ctx, dryRunTimeout)
	defer cancel()
	if p, ok := beginPlan(ctx, r.engine, topicReporter(ctx, &resp.Diagnostics), req, resp.Private, "mirror", "topic"); ok {
		p.run(ctx, topicPlan{p})
	}
}

func (p topicPlan) prior(ctx context.Context) topicModel {
	var model topicModel
	p.diags.Append(p.req.State.Get(ctx, &model)...)
	return model
}

func (p topicPlan) keep(ctx context.Context) {
	model := p.prior(ctx)
	restart := "kafka-mirror start --mirror " + model.Mirror
	// A mirror that is part of this plan has told of its own latch, and of its topics' failures.
	_, planned := p.engine.plannedMirror(model.Mirror)
	if !planned {
		p.warnOfFailures(ctx, model.Mirror, model.Topic)
	}
	if p.history.overrules(model.state()) {
		warnOfLatch(p.diags, "topic "+model.Topic, recordByState, restart+" --topics "+model.Topic)
		return
	}
	if planned || model.state().FailedOver() {
		return
	}
	mirror, err := p.client.Mirror(ctx, model.Mirror)
	if !api.IsNotFound(err) && !p.failed(ctx, err) && (history{Latch: mirror.Latch}).overrules(mirror.Spec.State) {
		warnOfLatch(p.diags, "mirror "+model.Mirror, recordByState, restart)
	}
}

func (p topicPlan) remove(ctx context.Context) {
	model := p.prior(ctx)
	result, err := p.client.DeleteTopic(ctx, model.Mirror, model.Topic, api.Options{DryRun: true})
	p.dryDelete(ctx, result, err)
}

func (p topicPlan) force(ctx context.Context) {
	var mirror, name types.String
	p.diags.Append(p.req.Plan.GetAttribute(ctx, path.Root("mirror"), &mirror)...)
	p.diags.Append(p.req.Plan.GetAttribute(ctx, path.Root("topic"), &name)...)
	// A topic that the engine does not have is not deleted.
	result, _ := p.client.DeleteTopic(ctx, mirror.ValueString(), name.ValueString(), api.Options{DryRun: true})
	p.refuseUnlistedDeletion(result.Plan)
}

func (p topicPlan) put(ctx context.Context) {
	plan, known := p.knownPlan()
	if known == unknowable {
		p.putUnknown(ctx)
		return
	}
	var model topicModel
	if p.diags.Append(plan.Get(ctx, &model)...); p.diags.HasError() {
		return
	}
	mirror, _ := p.engine.plannedMirror(model.Mirror)
	if mirror.certainty == unknowable {
		return
	}
	result, err := p.ask(ctx, model, mirror)
	if api.CodeOf(err) == api.CodeMirrorNotFound {
		p.warnOfRefusal(ctx, err, "If this configuration creates the mirror, refer to the `name` of its resource, so that it is created first.")
		return
	}
	p.dryRun(ctx, max(known, mirror.certainty), result.Plan, err)
	p.refuseSecondTaker(ctx, model.Mirror, "topic", result.Plan)
	if result.Plan.AlignmentSeconds > 0 {
		p.taken(ctx, "startFrom", result.Plan)
	}
}

// ask makes the dry run under the mirror as it will be when the topic is applied.
func (p topicPlan) ask(ctx context.Context, model topicModel, mirror plannedMirror) (api.Result, error) {
	options := p.options(model.state())
	if mirror.spec == nil {
		return p.client.PutTopic(ctx, model.Mirror, model.Topic, model.spec(), options)
	}
	preview := api.TopicPreview{Topic: model.spec(), Mirror: *mirror.spec, MirrorRestart: mirror.restart}
	return p.client.PreviewTopic(ctx, model.Mirror, model.Topic, preview, options)
}

// putUnknown checks what can be checked of a new topic with unknown values: that it is not declared yet.
func (p topicPlan) putUnknown(ctx context.Context) {
	var mirror, name types.String
	p.diags.Append(p.req.Plan.GetAttribute(ctx, path.Root("mirror"), &mirror)...)
	p.diags.Append(p.req.Plan.GetAttribute(ctx, path.Root("topic"), &name)...)
	if mirror.IsUnknown() || name.IsUnknown() {
		return
	}
	if topic, err := p.client.Topic(ctx, mirror.ValueString(), name.ValueString()); err == nil && topic.Declared {
		p.failed(ctx, api.Errorf(api.CodeAlreadyExists, "mirror %s already has topic %s", mirror, name).At("topic"), adviceIfExists)
	}
}
