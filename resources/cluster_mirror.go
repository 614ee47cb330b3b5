package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

var (
	_ resource.ResourceWithConfigure   = (*clusterMirror)(nil)
	_ resource.ResourceWithIdentity    = (*clusterMirror)(nil)
	_ resource.ResourceWithImportState = (*clusterMirror)(nil)
	_ resource.ResourceWithModifyPlan  = (*clusterMirror)(nil)
)

type clusterMirror struct {
	engineUser
}

// NewClusterMirror returns the kafka_cluster_mirror resource.
func NewClusterMirror() resource.Resource { return &clusterMirror{} }

func (*clusterMirror) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_cluster_mirror"
}

func (*clusterMirror) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = clusterMirrorSchema(ctx)
}

func (*clusterMirror) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"name": identityschema.StringAttribute{Description: "The mirror's name.", RequiredForImport: true},
	}}
}

func mirrorReporter(ctx context.Context, diags *diag.Diagnostics) reporter {
	return reporter{schema: clusterMirrorSchema(ctx), diags: diags}
}

func (r *clusterMirror) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	model, spec := wantedMirror(ctx, req.Plan, req.Config, nil, &resp.Diagnostics)
	ctx, cancel := withTimeout(ctx, model.Timeouts.Create, &resp.Diagnostics)
	defer cancel()
	report := mirrorReporter(ctx, &resp.Diagnostics)
	result, ok := r.put(ctx, report, model.Name, spec, api.Options{CreateOnly: true})
	if !ok {
		return
	}
	// The mirror exists from here on, so it is recorded whatever comes of the wait.
	model.ID = types.StringValue(model.Name)
	resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
	resp.Diagnostics.Append(resp.Identity.Set(ctx, mirrorIdentity{Name: model.Name})...)
	appliedHistory(model.State, result.Mirror.Latch).save(ctx, resp.Private, &resp.Diagnostics)
	report.failed(ctx, r.engine.client.Wait(ctx, result.Target), adviceIfUnfinished)
}

func (r *clusterMirror) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	model, spec := wantedMirror(ctx, req.Plan, req.Config, &req.State, &resp.Diagnostics)
	restart := loadHistory(ctx, req.Private, &resp.Diagnostics).restarts(model.State)
	ctx, cancel := withTimeout(ctx, model.Timeouts.Update, &resp.Diagnostics)
	defer cancel()
	report := mirrorReporter(ctx, &resp.Diagnostics)
	result, ok := r.put(ctx, report, model.Name, spec, api.Options{Restart: restart})
	// After a failed wait the prior state stays, so that the next apply waits for an unfinished failover again.
	if !ok || report.failed(ctx, r.engine.client.Wait(ctx, result.Target)) {
		return
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
	resp.Diagnostics.Append(resp.Identity.Set(ctx, mirrorIdentity{Name: model.Name})...)
	appliedHistory(model.State, result.Mirror.Latch).save(ctx, resp.Private, &resp.Diagnostics)
}

func (r *clusterMirror) put(ctx context.Context, report reporter, name string, spec api.MirrorSpec, options api.Options) (api.Result, bool) {
	client, ok := report.connect(ctx, r.engine)
	if !ok {
		return api.Result{}, false
	}
	r.engine.noteApplied(name)
	result, err := client.PutMirror(ctx, name, spec, options)
	return result, !report.failed(ctx, err)
}

func (r *clusterMirror) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var name, state types.String
	resp.Diagnostics.Append(req.State.GetAttribute(ctx, path.Root("name"), &name)...)
	resp.Diagnostics.Append(req.State.GetAttribute(ctx, path.Root("state"), &state)...)
	resp.Diagnostics.Append(resp.Identity.Set(ctx, mirrorIdentity{Name: name.ValueString()})...)
	report := mirrorReporter(ctx, &resp.Diagnostics)
	client, ok := report.connectToRead(ctx, r.engine, req)
	if !ok {
		return
	}
	mirror, err := client.Mirror(ctx, name.ValueString())
	if api.IsNotFound(err) {
		forget(ctx, resp)
		return
	}
	if report.failed(ctx, err) {
		return
	}
	if mirror.Deleting {
		warnOfDeletion(&resp.Diagnostics, "mirror "+mirror.Name)
	}

	model := storedMirror(mirror)
	model.State = refreshState(ctx, resp, state, mirror.Spec.WithDefaults().State, mirror.Latch)
	resp.Diagnostics.Append(req.State.GetAttribute(ctx, path.Root("timeouts"), &model.Timeouts)...)
	resp.Diagnostics.Append(req.State.GetAttribute(ctx, path.Root("source"), &model.Source)...)
	source, diags := sourceFromAPI(ctx, mirror.Spec.Source, model.Source)
	model.Source = source
	if resp.Diagnostics.Append(diags...); !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
	}
}

func (r *clusterMirror) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var model mirrorModel
	resp.Diagnostics.Append(req.State.Get(ctx, &model)...)
	ctx, cancel := withTimeout(ctx, model.Timeouts.Delete, &resp.Diagnostics)
	defer cancel()
	report := mirrorReporter(ctx, &resp.Diagnostics)
	client, ok := report.connect(ctx, r.engine)
	if !ok {
		return
	}
	if _, err := client.DeleteMirror(ctx, model.Name, api.Options{}); !api.IsNotFound(err) && !report.failed(ctx, err) {
		report.failed(ctx, client.WaitMirrorDeleted(ctx, model.Name))
	}
}

func (*clusterMirror) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resource.ImportStatePassthroughWithIdentity(ctx, path.Root("name"), path.Root("name"), req, resp)
}
