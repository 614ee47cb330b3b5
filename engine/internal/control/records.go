package control

import (
	"cmp"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/topicsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Records reads the stored mirrors and topics from this engine's view.
type Records struct{ view *state.View }

// Mirrors lists the mirrors by name.
func (r *Records) Mirrors() []api.MirrorSummary {
	counts := map[string]int{}
	for _, claim := range state.Topics.All(r.view) {
		counts[claim.MirrorID]++
	}
	list := []api.MirrorSummary{}
	for _, m := range r.view.Mirrors() {
		list = append(list, api.MirrorSummary{Mirror: publicMirror(m), State: m.Desired(), Topics: counts[m.ID]})
	}
	return list
}

// Mirror returns one mirror. One whose spec was lost is not found, so that Terraform creates it again.
func (r *Records) Mirror(name string) (api.Mirror, error) {
	m, err := r.mirror(name)
	if m.Sourceless() && !m.Deleting {
		return api.Mirror{}, api.Errorf(api.CodeMirrorNotFound, "the spec of mirror %q was lost from the state topic; create the mirror again", name)
	}
	return publicMirror(m), err
}

// Topics lists a mirror's topics by name.
func (r *Records) Topics(mirror string) ([]api.Topic, error) {
	m, err := r.mirror(mirror)
	if err != nil {
		return nil, err
	}
	list := []api.Topic{}
	for _, claim := range r.view.Claims(m.ID) {
		list = append(list, publicTopic(claim))
	}
	return list, nil
}

// Topic returns one topic of a mirror, by its name on the source.
func (r *Records) Topic(mirror, name string) (api.Topic, error) {
	claim, ok := r.claimOn(mirror, name)
	if !ok {
		return api.Topic{}, topicNotFound(mirror, name)
	}
	return publicTopic(claim), nil
}

// Select returns a stored mirror, and its topics that the names or patterns
// select, or all. A name or pattern that selects none is an error.
func (r *Records) Select(mirror string, wanted []string) (state.Mirror, []string, error) {
	m, err := r.mirror(mirror)
	if err := cmp.Or(err, api.CommandRequest{Topics: wanted}.Validate()); err != nil {
		return m, nil, err
	}
	known := r.claimNames(m)
	if len(wanted) == 0 {
		return m, known, nil
	}
	selected, missing := Choose(known, wanted, m.Spec.TopicRenaming())
	if len(missing) > 0 {
		return m, nil, topicNotFound(mirror, missing[0])
	}
	return m, selected, nil
}

func (r *Records) mirror(name string) (state.Mirror, error) {
	m, ok := r.view.Mirror(name)
	if !ok {
		return m, api.Errorf(api.CodeMirrorNotFound, "there is no mirror %q; `kafka-mirror list` shows those that exist", name)
	}
	return m, nil
}

func topicNotFound(mirror, name string) error {
	return api.Errorf(api.CodeTopicNotFound, "mirror %q has no topic %q; `kafka-mirror describe` shows those that it has", mirror, name)
}

func (r *Records) claim(topic string) (state.Topic, bool) {
	return state.Topics.Get(r.view, state.TopicHome(topic), "")
}

// TopicHome returns the home of a mirror's topic, by its name on the source.
func (r *Records) TopicHome(mirror, source string) state.Home {
	if m, ok := state.Mirrors.Get(r.view, state.MirrorHome(mirror), ""); ok && !m.Sourceless() {
		name, _ := m.Spec.TopicRenaming().ToCopy(source)
		return state.TopicHome(name)
	}
	// The mirror's record may be lost, or may not have reached this engine yet.
	for key, claim := range state.Topics.All(r.view) {
		if claim.Mirror == mirror && claim.SourceName == source {
			return key.Home
		}
	}
	return state.TopicHome(source)
}

// claimOn returns a mirror's claim on a topic, by its name on the source.
func (r *Records) claimOn(mirror, source string) (state.Topic, bool) {
	claim, ok := state.Topics.Get(r.view, r.TopicHome(mirror, source), "")
	return claim, ok && claim.Mirror == mirror && claim.Source() == source
}

func (r *Records) copyOf(topic string) state.Copy {
	done, _ := state.Copies.Get(r.view, state.TopicHome(topic), "")
	return done
}

// begun reports that the mirror has created or adopted the topic; an earlier mirror's work does not count.
func (r *Records) begun(m state.Mirror, topic string) bool {
	done := r.copyOf(topic)
	return done.Established && done.MirrorID == m.ID
}

func (r *Records) claimNames(m state.Mirror) []string {
	var known []string
	for _, claim := range r.view.Claims(m.ID) {
		known = appendIf(known, !claim.Deleting, claim.Name)
	}
	return known
}

func (r *Records) chooseClaims(m state.Mirror, wanted []string) []state.Topic {
	// Each topic's apply polls for its own name, which must not cost a pass over the mirror.
	if claim, ok := r.claim(wanted[0]); ok && len(wanted) == 1 && claim.MirrorID == m.ID {
		return []state.Topic{claim}
	}
	claims := r.view.Claims(m.ID)
	known := make([]string, len(claims))
	for i, claim := range claims {
		known[i] = claim.Name
	}
	chosen, _ := Choose(known, wanted, m.Spec.TopicRenaming())
	return slices.DeleteFunc(claims, func(claim state.Topic) bool { _, ok := slices.BinarySearch(chosen, claim.Name); return !ok })
}

// discoverable reports that discovery adds the topic if a pattern matches it.
func (r *Records) discoverable(m state.Mirror, topic string) bool {
	ok, _ := topicsync.Claimable(r.view, m, topic)
	return ok
}

// failures returns a topic's failures that wait for recover.
func (r *Records) failures(topic string) []*state.Failure {
	var failures []*state.Failure
	for _, p := range r.view.Partitions(topic) {
		if p.Failure != nil {
			failures = append(failures, p.Failure)
		}
	}
	return failures
}

// rebuildPending reports a rebuild that was asked for earlier and is not complete.
func (r *Records) rebuildPending(m state.Mirror, topic string) bool {
	done := r.copyOf(topic)
	return done.Rebuild != nil || m.Requests.Rebuild.Covers(topic, done.Handled.MirrorRebuild)
}

func publicMirror(m state.Mirror) api.Mirror {
	return api.Mirror{
		Name: m.Name, Generation: m.Generation, Spec: m.Spec,
		SourceClusterID: m.SourceClusterID, Latch: m.Latch, Deleting: m.Deleting,
	}
}

func publicTopic(t state.Topic) api.Topic {
	topic := api.Topic{
		Mirror: t.Mirror, Name: t.Source(), Generation: t.Generation, Spec: t.Spec,
		Declared: t.Declared, Latch: t.Latch, Deleting: t.Deleting,
	}
	if t.SourceName != "" {
		topic.DestinationName = t.Name
	}
	return topic
}
