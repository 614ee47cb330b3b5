package resources

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// revision is what an apply needs to know of a stored mirror or topic.
type revision struct {
	// subject names it in errors, since Terraform does not say which destroy has failed.
	subject    string
	generation int64
	// digest stands for the spec. Unlike the generation, it outlasts a failover or a recover.
	digest string
	state  api.DesiredState
	latch  api.DesiredState
}

// importedState is the value of `state` for a resource that Terraform has not seen before: a failover in force counts.
func (r revision) importedState() api.DesiredState { return cmp.Or(r.latch, r.state) }

// revisionReader fetches a resource's present revision.
type revisionReader func(context.Context, *api.Client) (revision, error)

func mirrorRevision(mirror api.Mirror) revision {
	spec := mirror.Spec.WithDefaults()
	return revision{subject: "mirror " + mirror.Name, generation: mirror.Generation, digest: digest(spec), state: spec.State, latch: mirror.Latch}
}

func topicRevision(topic api.Topic) revision {
	return revision{
		subject: "topic " + topic.Name, generation: topic.Generation,
		digest: digest(topic.Spec.WithDefaults()), state: topic.Spec.State, latch: topic.Latch,
	}
}

// storedRevision returns the revision of the mirror or topic that was put.
func storedRevision(result api.Result) revision {
	if result.Topic != nil {
		return topicRevision(*result.Topic)
	}
	return mirrorRevision(result.Mirror)
}

func readMirrorRevision(name string) revisionReader {
	return func(ctx context.Context, client *api.Client) (revision, error) {
		mirror, err := client.Mirror(ctx, name)
		return mirrorRevision(mirror), err
	}
}

func (i topicIdentity) readRevision(ctx context.Context, client *api.Client) (revision, error) {
	topic, err := client.Topic(ctx, i.Mirror, i.Topic)
	return topicRevision(topic), err
}

// digest is only for specs that the engine returned, which hold no secret.
func digest[Spec api.MirrorSpec | api.TopicSpec](spec Spec) string {
	// It was decoded from JSON, so it encodes.
	data, _ := json.Marshal(spec)
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// guard returns options under which a change takes effect only on the spec that its plan was made from.
func (h history) guard(ctx context.Context, client *api.Client, read revisionReader) (api.Options, error) {
	present, err := read(ctx, client)
	if err == nil && h.Digest != "" && present.digest != h.Digest {
		err = api.Errorf(api.CodeConflict, "someone else has changed %s since the plan read it, so it was left alone; plan again", present.subject)
	}
	return api.Options{IfGeneration: present.generation}, err
}
