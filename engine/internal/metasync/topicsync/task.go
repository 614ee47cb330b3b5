// Package topicsync discovers topics. Its [Task] lists the source's topics, claims for the mirror those that its patterns
// select, and stops those that they no longer select. [Claimable] and [Dropped] give others the same decisions.
package topicsync

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Task claims the source topics that a mirror's patterns select, and stops those that they no longer do.
type Task struct {
	env      metasync.Env
	recorder *metasync.Recorder
	// selected holds the matching topics of the latest listing, in every shard.
	selected []sourceTopic
	// late holds the topics that appeared on the source after a promotion.
	late     []api.Problem
	problems atomic.Pointer[[]api.Problem]
}

// New returns the discovery of one mirror.
func New(env metasync.Env) *Task {
	return &Task{env: env, recorder: metasync.NewRecorder(api.TaskTopics, env.Log)}
}

// Run works until ctx ends.
func (t *Task) Run(ctx context.Context) {
	metasync.Scheduler{
		Env: t.env, Recorder: t.recorder, Inputs: t.pending, Round: t.round,
		Interval: func(spec api.MirrorSpec) api.Duration { return spec.RefreshInterval },
	}.Run(ctx)
}

// Report implements [metasync.Task]. The problems are the selected topics of this engine's shards that are not mirrored.
func (t *Task) Report(string, []string) (status []api.TaskStatus, problems []api.Problem) {
	status = []api.TaskStatus{t.recorder.Status()}
	if latest := t.problems.Load(); latest != nil {
		problems = *latest
	}
	return status, problems
}

// pending names the topics that are known to need a round, as after a shard has arrived. It keeps the problems current too.
func (t *Task) pending(mirror state.Mirror) []string {
	patterns, err := mirror.Spec.Topics.Compile()
	if err != nil {
		return nil
	}
	return append(namesOf(t.review(mirror).free), t.unselected(mirror, patterns.Of(mirror.Spec.TopicRenaming()))...)
}

func (t *Task) round(ctx context.Context, mirror state.Mirror) metasync.Outcome {
	patterns, err := mirror.Spec.Topics.Compile()
	if err != nil {
		return metasync.Outcome{Err: fmt.Errorf("topics: %w", err)}
	}
	// Stopping comes first: it needs no source.
	if err := t.stop(ctx, mirror, patterns.Of(mirror.Spec.TopicRenaming())); err != nil {
		return metasync.Outcome{Err: err}
	}
	defer t.review(mirror)
	if mirror.Desired() != api.Promoted {
		t.late = nil
	} else if late, err := t.findLateTopics(ctx, mirror); err == nil {
		// An error does not fail the task, because the old source is expected to be shut down.
		t.late = late
	}
	skipped, err := t.refresh(ctx, mirror)
	if err != nil {
		return metasync.Outcome{Err: err}
	}
	found := t.review(mirror)
	absent, err := t.absentFromDestination(ctx, namesOf(found.freeIfAbsent))
	renewed := slices.DeleteFunc(found.freeIfAbsent, func(topic sourceTopic) bool { return !slices.Contains(absent, topic.name) })
	return metasync.Outcome{Skipped: append(skipped, found.skipped...), Err: cmp.Or(t.claim(ctx, mirror, found.free, renewed), err)}
}

// refresh lists the selected topics anew, and returns the topics that it skips.
func (t *Task) refresh(ctx context.Context, mirror state.Mirror) ([]api.Skip, error) {
	// A topic that was added by name is looked for once it has failed over, since the source may get a new one of that name.
	var stopped []string
	for _, claim := range t.env.Claims(mirror) {
		if claim.Declared && claim.Desired(mirror).FailedOver() {
			stopped = append(stopped, claim.Name)
		}
	}
	switch {
	case mirror.Desired().FailedOver() || len(mirror.Spec.Topics.Include)+len(stopped) == 0:
		t.selected = nil
		return nil, nil
	case len(mirror.Spec.Topics.Include) == 0:
		// Without patterns the task needs no source, so one that is gone must neither fail it nor delay a change for long.
		briefly, cancel := context.WithTimeout(ctx, metasync.BriefTimeout)
		defer cancel()
		if selected, _, err := t.list(briefly, mirror, stopped); err == nil {
			t.selected = selected
		}
		return nil, nil
	}
	selected, skipped, err := t.list(ctx, mirror, stopped)
	if err == nil {
		t.selected = selected
	}
	return skipped, err
}

func (t *Task) list(ctx context.Context, mirror state.Mirror, named []string) ([]sourceTopic, []api.Skip, error) {
	source, err := t.env.CheckedSource(ctx)
	if err != nil {
		return nil, nil, err
	}
	resp, err := metasync.DescribeTopics(ctx, source, nil)
	if err != nil {
		return nil, nil, metasync.FromSource(err)
	}
	listing := make([]sourceTopic, len(resp.Topics))
	for i, topic := range resp.Topics {
		name := lookup.Text(topic.Topic)
		listing[i] = sourceTopic{name: name, id: lookup.FormatID(topic.TopicID), internal: topic.IsInternal || api.InternalTopic(name)}
	}
	slices.SortFunc(listing, func(a, b sourceTopic) int { return cmp.Compare(a.name, b.name) })
	selected, skipped := selectTopics(listing, mirror.Spec, named)
	view := t.env.Store.View()
	unclaimed := slices.DeleteFunc(namesOf(selected), func(topic string) bool {
		_, claimed := state.Topics.Get(view, state.TopicHome(topic), "")
		return claimed
	})
	passed, err := Origins{source, t.env.Destination, view, t.env.StateTopic}.Passed(ctx, mirror, unclaimed)
	for i := range selected {
		selected[i].passed = passed[selected[i].name]
	}
	return selected, skipped, err
}

// finding is what to do about the selected topics of this engine's shards.
type finding struct {
	free, freeIfAbsent []sourceTopic
	skipped            []api.Skip
}

// review compares the latest listing with the current records, and stores the problems.
func (t *Task) review(mirror state.Mirror) (found finding) {
	if mirror.Desired().FailedOver() {
		t.problems.Store(new(t.late))
		return found
	}
	var problems []api.Problem
	view := t.env.Store.View()
	patterns := mirror.Spec.TopicMatcher()
	for _, topic := range t.selected {
		// The listing may be older than the spec.
		claim, _ := state.Topics.Get(view, state.TopicHome(topic.name), "")
		wanted := patterns.Match(topic.name) || claim.Declared && claim.MirrorID == mirror.ID
		if !wanted || !t.env.Owns(topic.name) {
			continue
		}
		c := coverageOf(view, mirror, topic)
		if c.free {
			found.free = append(found.free, topic)
		} else if c.freeIfAbsent {
			found.freeIfAbsent = append(found.freeIfAbsent, topic)
		}
		if c.reason != "" {
			found.skipped = append(found.skipped, api.Skip{Name: topic.name, Reason: c.reason})
		}
		if c.unintended {
			problems = append(problems, api.Problem{
				Kind: api.ProblemTopicNotCovered, Topic: topic.name, Count: 1, Detail: fmt.Sprintf("topic %q is not mirrored: %s", topic.name, c.reason),
			})
		}
	}
	t.problems.Store(new(metasync.BoundProblems(problems)))
	return found
}

// absentFromDestination returns those of the topics that the destination says it does not have.
func (t *Task) absentFromDestination(ctx context.Context, topics []string) (absent []string, err error) {
	if len(topics) == 0 {
		return nil, nil
	}
	found, err := metasync.DescribeTopics(ctx, t.env.Destination, topics)
	if err != nil {
		return nil, fmt.Errorf("destination: %w", err)
	}
	for _, topic := range found.Topics {
		if topic.ErrorCode == kerr.UnknownTopicOrPartition.Code {
			absent = append(absent, lookup.Text(topic.Topic))
		}
	}
	return absent, nil
}

func namesOf(topics []sourceTopic) []string {
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = topic.name
	}
	return names
}

func (t *Task) unselected(mirror state.Mirror, patterns api.Matcher) []string {
	var topics []string
	for _, claim := range t.env.Claims(mirror) {
		if Dropped(claim, patterns) {
			topics = append(topics, claim.Name)
		}
	}
	return topics
}

// claim assigns the free topics to the mirror, and the renewed ones. A renewed topic has the name of
// one that left the mirror, but was created again on the source and deleted from the destination.
func (t *Task) claim(ctx context.Context, mirror state.Mirror, free, renewed []sourceTopic) error {
	return t.change(ctx, mirror, namesOf(slices.Concat(free, renewed)), "discovered topics", func(tx *state.Tx, topic string) {
		stillRenewed := func(r sourceTopic) bool { return r.name == topic && coverageOf(tx, mirror, r).freeIfAbsent }
		if ok, _ := Claimable(tx, mirror, topic); ok || slices.ContainsFunc(renewed, stillRenewed) {
			claim := mirror.Claim(topic)
			claim.Generation = 1
			state.Topics.Put(tx, state.TopicHome(topic), "", claim)
		}
	})
}

func (t *Task) stop(ctx context.Context, mirror state.Mirror, patterns api.Matcher) error {
	topics := t.unselected(mirror, patterns)
	return t.change(ctx, mirror, topics, "stopping topics that the patterns no longer select", func(tx *state.Tx, topic string) {
		home := state.TopicHome(topic)
		if claim, _ := state.Topics.Get(tx, home, ""); claim.MirrorID == mirror.ID && Dropped(claim, patterns) {
			claim.Latch = api.Stopped
			claim.Generation++
			state.Topics.Put(tx, home, "", claim)
		}
	})
}

// change edits each topic's records, unless the spec that the edit was decided on has been replaced.
func (t *Task) change(ctx context.Context, mirror state.Mirror, topics []string, what string, edit func(*state.Tx, string)) error {
	if len(topics) == 0 {
		return nil
	}
	writes := make([]metasync.Write, len(topics))
	for i, topic := range topics {
		writes[i] = metasync.Write{Home: state.TopicHome(topic), Change: func(tx *state.Tx) {
			current, _ := state.Mirrors.Get(tx, state.MirrorHome(mirror.Name), "")
			if current.ID == mirror.ID && current.Generation == mirror.Generation {
				edit(tx, topic)
			}
		}}
	}
	t.env.Log.InfoContext(ctx, what, "count", len(topics), "first", topics[0])
	return metasync.Save(ctx, t.env.Store, writes)
}

// findLateTopics returns the matching topics that were created and written on the source of a promoted mirror.
func (t *Task) findLateTopics(ctx context.Context, mirror state.Mirror) ([]api.Problem, error) {
	view := t.env.Store.View()
	failedBack := slices.ContainsFunc(view.Claims(mirror.ID), func(claim state.Topic) bool {
		copied, _ := metasync.CopyOf(view, mirror, claim.Name)
		return copied.OldSource != nil && copied.OldSource.FailedBack
	})
	if failedBack || len(mirror.Spec.Topics.Include) == 0 {
		return nil, nil
	}
	selected, _, err := t.list(ctx, mirror, nil)
	if err != nil {
		return nil, err
	}
	var late []string
	for _, topic := range selected {
		if t.env.Owns(topic.name) && coverageOf(view, mirror, topic).free {
			late = append(late, topic.name)
		}
	}
	// One that the destination has too may be the work of a mirror in the other direction.
	if late, err = t.absentFromDestination(ctx, late); err != nil || len(late) == 0 {
		return nil, err
	}
	source, err := t.env.CheckedSource(ctx)
	if err != nil {
		return nil, err
	}
	ends, err := metasync.LogEnds(ctx, source, late)
	return lateTopicProblems(ends), metasync.FromSource(err)
}

func lateTopicProblems(ends lookup.Offsets) (problems []api.Problem) {
	for topic, partitions := range ends {
		problem := api.Problem{Kind: api.ProblemSourceWritten, Topic: topic}
		for _, end := range partitions {
			problem.Count += end
		}
		if problem.Count > 0 {
			problem.Detail = fmt.Sprintf("topic %q is new on the source since the promotion, and has %d offsets that the destination lacks", problem.Topic, problem.Count)
			problems = append(problems, problem)
		}
	}
	return metasync.BoundProblems(problems)
}
