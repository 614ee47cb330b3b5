package resources

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// dryRunTimeout bounds the engine's checks for one resource's plan.
const dryRunTimeout = 2 * time.Minute

// certainty is how far a dry run stands for the apply.
type certainty int

const (
	// exact is for a dry run of what will be applied.
	exact certainty = iota
	// assumed is for one in which present values stand in for unknown ones.
	assumed
	// unknowable is for a new resource with unknown values, which has no dry run.
	unknowable
)

// operation is what a plan does to a resource.
type operation int

const (
	unchanged operation = iota
	create
	update
	replace
	destroy
	// replanned is Terraform's second call for a replacement, which presents it
	// as new. Terraform shows that call's errors and drops its warnings. It is the
	// only sign of a replacement that -replace or replace_triggered_by forces.
	replanned
)

// classify tells the operation. Keys are the attributes that force a replacement.
func classify(req resource.ModifyPlanRequest, h history, keys ...string) operation {
	switch {
	case req.Plan.Raw.IsNull():
		return destroy
	case req.State.Raw.IsNull() && h.tracked():
		return replanned
	case req.State.Raw.IsNull():
		return create
	case req.Plan.Raw.Equal(req.State.Raw):
		return unchanged
	}
	planned, prior := attributesOf(req.Plan.Raw), attributesOf(req.State.Raw)
	for _, key := range keys {
		if !planned[key].Equal(prior[key]) {
			return replace
		}
	}
	return update
}

// planning is what the dry runs of both resources share.
type planning struct {
	reporter
	engine  *Engine
	client  *api.Client
	req     resource.ModifyPlanRequest
	history history
	op      operation
}

// dryRunner is a resource's own part of a plan.
type dryRunner interface {
	// keep is for a resource that stays as it is.
	keep(ctx context.Context)
	// remove and put are dry runs of the prior resource's DELETE and the planned one's PUT.
	remove(ctx context.Context)
	put(ctx context.Context)
	// force is for a replacement that only Terraform's second call reveals. It can refuse, but not warn.
	force(ctx context.Context)
}

// beginPlan reports false when there is nothing to ask the engine, or no engine to ask. Next goes to the apply.
func beginPlan(ctx context.Context, engine *Engine, report reporter, req resource.ModifyPlanRequest, next privateState, keys ...string) (planning, bool) {
	p := planning{reporter: report, engine: engine, req: req, history: loadHistory(ctx, req.Private, report.diags)}
	p.op = classify(req, p.history, keys...)
	if p.op == replace || p.op == destroy {
		p.history.Announced = true
		p.history.save(ctx, next, p.diags)
	}
	if engine == nil {
		warnIfUnchecked(p.op, p.diags)
		return p, false
	}
	var ok bool
	p.client, ok = report.connect(ctx, engine)
	return p, ok
}

func (p planning) run(ctx context.Context, r dryRunner) {
	switch p.op {
	case unchanged:
		r.keep(ctx)
	case create, update:
		r.put(ctx)
	case replace:
		r.remove(ctx)
		r.put(ctx)
	case destroy:
		r.remove(ctx)
	case replanned:
		if !p.history.Announced {
			r.force(ctx)
		}
	}
}

// options returns those of the dry run that puts the state.
func (p planning) options(state api.DesiredState) api.Options {
	return api.Options{DryRun: true, CreateOnly: p.op != update, Restart: p.op == update && p.history.restarts(state)}
}

func attributesOf(object tftypes.Value) map[string]tftypes.Value {
	var attributes map[string]tftypes.Value
	// A resource's plan and state are always objects, and never unknown as a whole.
	_ = object.Copy().As(&attributes)
	return attributes
}

// knownPlan returns the plan to give to a dry run. In an update, attributes that
// are unknown keep their present values: a failover must be announced even if
// something beside it is not known yet.
func (p planning) knownPlan() (tfsdk.Plan, certainty) {
	req := p.req
	planned, prior := attributesOf(req.Plan.Raw), attributesOf(req.State.Raw)
	known := exact
	for name, value := range planned {
		if value.IsFullyKnown() || name == "id" || name == "timeouts" {
			continue
		}
		if p.op != update {
			return req.Plan, unknowable
		}
		if name == "state" {
			p.diags.AddAttributeWarning(path.Root(name), "The state is not known yet",
				"The plan cannot tell whether the apply will pause, fail over or restart. The engine checks the transition then.")
		}
		planned[name], known = prior[name], assumed
	}
	return tfsdk.Plan{Schema: req.Plan.Schema, Raw: tftypes.NewValue(req.Plan.Raw.Type(), planned)}, known
}

// adviceIfExists also meets a resource that a failed create left tainted.
// Terraform plans that as new, and replacing it would fail its topics over.
const adviceIfExists = "If the resource is tainted, because an apply failed while creating it, run `terraform untaint` on it: " +
	"a replacement would fail its topics over. Otherwise, import it."

// dryRun reports the engine's answer to a planned PUT.
func (p planning) dryRun(ctx context.Context, known certainty, plan api.Plan, err error) {
	switch code := api.CodeOf(err); {
	case err == nil:
		p.warnings(ctx, plan)
	case code == api.CodeAlreadyExists:
		p.failed(ctx, err, adviceIfExists)
	case code == api.CodeCollision && p.op == replace:
		p.warnOfRefusal(ctx, err, "This does not apply if the topic belongs to the resource that this replacement destroys first.")
	case known == assumed && dependsOnValues(code):
		p.warnOfRefusal(ctx, err, "Some values are not known until the apply, so the engine decides then.")
	default:
		p.failed(ctx, err)
	}
}

// dependsOnValues reports whether another spec might be accepted.
func dependsOnValues(code api.Code) bool {
	return code != api.CodeUnreachable && code != api.CodeNotReady && code != api.CodeUnauthorized
}

// dryDelete reports the engine's answer to a planned DELETE.
func (p planning) dryDelete(ctx context.Context, result api.Result, err error) {
	if !api.IsNotFound(err) && !p.failed(ctx, err) {
		p.warnings(ctx, result.Plan)
	}
}

// refuseUnlistedDeletion is for a forced replacement, whose plan shows no warning, and so could not list what it deletes.
func (p planning) refuseUnlistedDeletion(plan api.Plan) {
	deleted := slices.DeleteFunc(plan.Topics, func(topic api.TopicPlan) bool { return !topic.Deleted })
	if len(deleted) > 0 {
		p.diags.AddError("The replacement would delete topics", fmt.Sprintf(
			"The mirror has delete_on_destroy, so this would delete %s. The plan of a forced replacement cannot list all that goes with that. Destroy the resource first, and then apply again.",
			topicList(convertAll(deleted, func(topic api.TopicPlan) string { return topic.Topic }))))
	}
}

// warnOfFailures tells of topics that are not being copied, and of writes to the old cluster, which an empty plan would otherwise hide.
func (p planning) warnOfFailures(ctx context.Context, mirror string, topics ...string) {
	progress, err := p.client.Progress(ctx, mirror, topics...)
	// This is only advice, and must not keep another resource of the plan from failing over.
	if err != nil && !api.IsNotFound(err) {
		p.diags.AddWarning("The mirror's health is unknown", err.Error())
	}
	p.warnings(ctx, api.Plan{Warnings: api.ProblemWarnings(mirror, progress.SourceWrites)})
	failing := slices.DeleteFunc(progress.Topics, func(topic api.TopicProgress) bool { return topic.Failure == "" })
	if len(failing) > 0 {
		names := convertAll(failing, func(topic api.TopicProgress) string { return topic.Topic })
		p.diags.AddWarning("Mirroring is failing", fmt.Sprintf("Mirror %s cannot copy %s.\n\n%s: %s\n\nSee `kafka-mirror describe --mirror %[1]s`.",
			mirror, topicList(names), failing[0].Topic, failing[0].Failure))
	}
}

// warnIfUnchecked is for a change to an existing resource while the provider's configuration is unknown.
func warnIfUnchecked(op operation, diags *diag.Diagnostics) {
	if op == update || op == replace || op == destroy {
		diags.AddWarning("The change was not checked",
			"The provider's configuration is not known until the apply, so the plan cannot say what the change does to the topics. "+
				"A failover, a replacement or a destroy makes them writable on the destination.")
	}
}
