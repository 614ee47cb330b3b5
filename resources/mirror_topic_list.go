package resources

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// NewMirrorTopicList returns the kafka_mirror_topic list resource.
func NewMirrorTopicList() list.ListResource { return &mirrorTopic{} }

func (*mirrorTopic) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Finds the topics that were added to a mirror one by one, in the order of their mirrors and names.\n\n" +
			"A topic that only a mirror's patterns select is not listed: it is part of its `kafka_cluster_mirror`, and there is nothing to import.",
		Attributes: map[string]schema.Attribute{
			"mirrors": nameFilterAttribute("the topics of these mirrors"),
			"topics":  nameFilterAttribute("these topics"),
			"states":  stateFilterAttribute("Lists only the topics in these states, be it their own, their mirror's or a failover made with the CLI."),
		},
	}
}

func (r *mirrorTopic) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	stream.Results = slices.Values(answerQuery[topicSearch](ctx, r.engine, req))
}

type topicSearch struct {
	Mirrors nameFilter  `tfsdk:"mirrors"`
	Topics  nameFilter  `tfsdk:"topics"`
	States  stateFilter `tfsdk:"states"`
}

func (s topicSearch) find(ctx context.Context, client *api.Client) (found []listed, err error) {
	names, err := s.Topics.compile()
	if err != nil {
		return nil, err
	}
	mirrors, err := s.Mirrors.mirrors(ctx, client)
	if err != nil {
		return nil, err
	}
	for _, mirror := range mirrors {
		topics, err := client.Topics(ctx, mirror.Name)
		// A mirror may have been deleted since it was listed.
		if err != nil && !api.IsNotFound(err) {
			return nil, err
		}
		for _, topic := range topics {
			state := api.Further(mirror.State, topic.Spec.State, topic.Latch)
			if topic.Declared && !topic.Deleting && names.Match(topic.Name) && s.States.passes(state) {
				found = append(found, listedTopic{Topic: topic, inForce: state})
			}
		}
	}
	return found, nil
}

type listedTopic struct {
	api.Topic
	inForce api.DesiredState
}

func (t listedTopic) describe(ctx context.Context, result *list.ListResult, withResource bool) {
	model := topicModel{topicIdentity: topicIdentity{Mirror: t.Mirror, Topic: t.Name}}
	result.DisplayName = fmt.Sprintf("%s (%s)", model.id(), t.inForce)
	result.Diagnostics.Append(result.Identity.Set(ctx, model.topicIdentity)...)
	if withResource {
		result.Diagnostics.Append(result.Resource.GetAttribute(ctx, path.Root("timeouts"), &model.Timeouts)...)
		result.Diagnostics.Append(result.Resource.Set(ctx, model.stored(t.Spec, topicRevision(t.Topic).importedState()))...)
	}
}
