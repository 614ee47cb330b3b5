package control

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi/auth"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/lifecycle"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// A change is attempted again when a record moved under it: discovery and the
// runners write too, and the view trails for the shards of other engines.
const (
	maxAttempts  = 8
	attemptDelay = 150 * time.Millisecond
)

// staleError is a refusal that may not hold once the view has caught up.
type staleError struct{ refusal *api.Error }

func (e staleError) Error() string { return e.refusal.Error() }
func (e staleError) Unwrap() error { return e.refusal }

func stale(format string, args ...any) error {
	return staleError{api.Errorf(api.CodeConflict, format, args...)}
}

var errReadOnly = api.Errorf(api.CodeForbidden, "the read-only token can read and plan, but change nothing; use the full token")

// Service takes the API's changes through their steps: edit, review, and store or promote.
type Service struct {
	records  *Records
	editor   *editor
	reviews  []review
	planner  *planner
	writer   *writer
	promoter *Promoter
}

// review refuses a change that cannot work, or notes what else it brings about. It stores nothing.
type review func(context.Context, *changeSet) error

// submit takes a change of the mirror or its topics from its edit of the stored records to its result.
func (s *Service) submit(ctx context.Context, mirror string, o api.Options, edit func(context.Context, *changeSet) error) (result api.Result, err error) {
	if !o.DryRun && auth.ReadOnly(ctx) {
		return result, errReadOnly
	}
	id := requestID(ctx)
	m, _ := s.records.mirror(mirror)
	if _, repeated := m.Promotion(id); repeated && !o.DryRun {
		return s.promoter.carryOut(ctx, mirror, id)
	}
	limited, cancel := context.WithTimeout(ctx, cmp.Or(o.Timeout, api.DefaultTimeout))
	defer cancel()
	var c *changeSet
	attempts := 0
	_ = timing.Every(attemptDelay).Poll(limited, func() bool {
		c, attempts = &changeSet{options: o}, attempts+1
		result, err = s.attempt(limited, id, c, edit)
		_, again := errors.AsType[staleError](err)
		return !again || attempts == maxAttempts
	})
	if err == nil && c.needsPromotion() {
		return s.promoter.carryOut(ctx, mirror, id)
	}
	return result, err
}

func (s *Service) attempt(ctx context.Context, id string, c *changeSet, edit func(context.Context, *changeSet) error) (api.Result, error) {
	defer func() { c.source.close() }()
	if err := edit(ctx, c); err != nil {
		return api.Result{}, err
	}
	c.resolve()
	c.endCatchUp()
	for _, review := range s.reviews {
		if err := review(ctx, c); err != nil {
			return api.Result{}, err
		}
	}
	warnOfRelease(c)
	warnOfRepairs(c)
	if c.needsPromotion() {
		return api.Result{}, s.promoter.begin(ctx, id, c)
	}
	s.planner.assignGenerations(c)
	if c.options.DryRun {
		return s.planner.result(c), nil
	}
	return s.planner.result(c), s.writer.store(ctx, c)
}

// planner works out a reviewed change's generations and its result.
type planner struct{ records *Records }

// assignGenerations gives the changed records their next generations, and the requests that go with them.
func (p *planner) assignGenerations(c *changeSet) {
	var rebuild, retry []string
	for _, t := range c.topics {
		// A request goes into the record whose change lets the topic run, so that the runner sees both at once.
		if c.whole && !t.changed() {
			rebuild, retry = appendIf(rebuild, t.rebuild, t.claim.Name), appendIf(retry, t.recover, t.claim.Name)
		} else if t.changed() || t.rebuild || t.recover {
			p.assignClaimGeneration(c, t)
		}
	}
	if !c.changed() && rebuild == nil && retry == nil {
		return
	}
	c.mirror.Generation++
	if rebuild != nil {
		c.mirror.Requests.Rebuild = c.rebuildRequest(c.mirror.Generation, rebuild...)
		c.mirror.Requests.Rebuild.Topics = rebuild
	}
	if retry != nil {
		c.mirror.Requests.Recover = state.Request{Generation: c.mirror.Generation, Topics: retry}
	}
}

func (p *planner) assignClaimGeneration(c *changeSet, t *topicChange) {
	t.claim.Generation = max(t.claim.Generation+1, p.firstGeneration(t.claim.Name))
	if t.rebuild {
		t.claim.Requests.Rebuild = c.rebuildRequest(t.claim.Generation, t.claim.Name)
	}
	if t.recover {
		t.claim.Requests.Recover = state.Request{Generation: t.claim.Generation}
	}
}

// firstGeneration lies above every request that an earlier claim on the topic
// carried out, so that this claim's requests are not mistaken for handled ones.
func (p *planner) firstGeneration(topic string) int64 {
	earlier := p.records.copyOf(topic)
	return max(earlier.Handled.TopicRecover, earlier.Handled.TopicRebuild) + 1
}

func (p *planner) result(c *changeSet) api.Result {
	result := api.Result{
		Plan:   api.Plan{Warnings: c.warnings},
		Mirror: publicMirror(c.mirror),
		Target: api.Target{Mirror: c.mirror.Name, MirrorGeneration: c.mirror.Generation, Whole: c.whole, Topics: map[string]int64{}},
	}
	var alignment, gap int64
	for _, t := range c.topics {
		if t.own {
			result.Target.Topics[t.claim.Name] = t.claim.Generation
		}
		if action := t.action(); action != "" {
			result.Plan.Topics = append(result.Plan.Topics, api.TopicPlan{
				Topic: t.claim.Name, SourceTopic: t.claim.SourceName, Action: action, Deleted: t.deleted, From: t.from, To: t.to, Path: p.path(t),
				RecordsAtStake: t.atStake, AlignmentOffsets: t.alignment, SavedOffsets: t.saved, RecopiedOffsets: t.recopied,
				Adopted: t.adopted(), KeptOffsets: t.kept, BytesToCopy: max(t.bytes, 0), GapOffsets: t.gap,
			})
		}
		alignment, gap = alignment+t.alignment, gap+t.gap
	}
	result.Plan.AlignmentSeconds, result.Plan.GapSeconds = AlignmentSeconds(alignment), gapSeconds(gap)
	if c.single {
		result.Topic = new(publicTopic(c.topics[0].claim))
	}
	return result
}

func (t *topicChange) action() api.Action {
	switch {
	case t.rebuild:
		return api.ActionRebuild
	case t.recover:
		return api.ActionRecover
	case t.own && t.claim.Requests.Acknowledge != nil:
		return api.ActionAcknowledge
	case t.stored == nil:
		return api.ActionTake
	case t.released:
		return api.ActionRelease
	case t.from != t.to:
		return api.ActionTransition
	default:
		return ""
	}
}

// path returns the states that the topic's partition that is furthest from MIRRORING will pass through.
func (p *planner) path(t *topicChange) []api.PartitionState {
	goal := lifecycle.Goal{Desired: t.to, Recover: t.recover, Rebuild: t.rebuild}
	return lifecycle.Path(cmp.Or(t.observed, p.storedState(t)), len(p.records.failures(t.claim.Name)) > 0, goal)
}

// storedState is a topic's state as far as the records tell it.
func (p *planner) storedState(t *topicChange) api.PartitionState {
	switch {
	case t.from == "":
		return api.StateUnknown
	case t.from.FailedOver():
		return api.StateStopped
	case len(p.records.failures(t.claim.Name)) > 0:
		return api.StateFailed
	case t.from == api.Paused:
		return api.StatePaused
	default:
		return api.StateMirroring
	}
}
