package doctor

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/control"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/topicsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// topics is what the mirror selects. Each list is by name.
type topics struct {
	// offered is all that the source shows; it is nil if the source was not asked.
	offered []string
	// mirrored are those that the mirror has or would start, unless they have failed over. It has no claim on the fresh ones yet.
	mirrored, fresh []string
	// taken are the claims of other mirrors on topics that this one selects.
	taken []state.Topic
	// subjects are what permissions are needed on.
	subjects []subject
}

// entry is one name or pattern of a proposal's topics.
type entry struct {
	text    string
	scopes  []scope
	matches []string
}

func (v *visit) checkTopics(ctx context.Context) {
	found := v.on(api.CheckTopics, "")
	if v.source.client != nil {
		offered, err := v.dryRun.SourceTopics(ctx)
		if err != nil {
			v.on(api.CheckTopics, api.SideSource).fail("The engine %s", explain(err))
		} else {
			v.topics.offered = sorted(offered)
		}
	}
	entries := v.chooseTopics(ctx)
	v.describeTopics(ctx, v.source)
	v.describeTopics(ctx, v.destination)
	v.checkEntries(entries)
	v.checkReplicas(ctx)
	if v.status != nil {
		v.checkPartitions()
	}
	switch {
	case len(v.topics.mirrored) > 0:
		found.ok("Topics to mirror (%d): %s.", len(v.topics.mirrored), control.Quoted(v.topics.mirrored))
	case v.status != nil && len(v.status.Topics) > 0:
		found.ok("The topics have failed over.")
	case v.topics.offered == nil:
		found.skip("the source's topics were not listed")
	default:
		found.warn("The mirror selects no topic that its user may see on the source.")
	}
}

// chooseTopics fills in the visit's topics, and returns the proposal's entries.
func (v *visit) chooseTopics(ctx context.Context) []entry {
	patterns := v.mirror.Spec.TopicMatcher()
	var had, selected []string
	if v.status != nil {
		for _, topic := range v.status.Topics {
			if had = append(had, topic.Topic); !topic.State.FailedOver() {
				v.topics.mirrored = append(v.topics.mirrored, topic.Topic)
			}
		}
	}
	standing, once := selection{standing: true}, selection{}
	if v.status == nil || !v.narrowed && !v.mirror.Desired().FailedOver() {
		standing.scopes, selected = v.topicScopes(v.mirror.Spec.Topics.Include), v.discovered(ctx, where(v.topics.offered, patterns.Match), sorted(had))
	}
	entries := make([]entry, len(v.proposal.Topics))
	for i, text := range v.proposal.Topics {
		entries[i] = v.newEntry(text)
		once.scopes, selected = append(once.scopes, entries[i].scopes...), append(selected, entries[i].matches...)
	}
	v.sortByOwner(sorted(selected), sorted(had))

	v.topics.subjects = named(v.topics.mirrored, slices.Concat(standing.scopes, once.scopes), required)
	standing.seen = sorted(v.topics.offered, had)
	once.seen = standing.seen
	v.topics.subjects = slices.Concat(v.topics.subjects, v.unlisted(standing), v.unlisted(once))
	return entries
}

// unlisted returns the selection's stand-ins that the mirror could select.
func (v *visit) unlisted(chosen selection) []subject {
	patterns := v.mirror.Spec.TopicMatcher()
	return where(chosen.subjects(), func(s subject) bool {
		return api.ValidateTopicName(s.name) == nil && (s.grantOn.prefix || !patterns.Excludes(s.name))
	})
}

func (v *visit) topicScopes(patterns []string) []scope {
	return scopesOf(patterns, v.mirror.Spec.TopicRenaming())
}

// discovered returns those of the matching topics that the mirror has, or that discovery would add.
func (v *visit) discovered(ctx context.Context, matching, had []string) []string {
	found := v.on(api.CheckTopics, api.SideSource)
	if long := where(matching, func(name string) bool { return len(name) > api.MaxNameLength }); len(long) > 0 {
		found.fail("The names %s are longer than Kafka's limit of %d characters. Shorten the prefix, or exclude these topics.", control.Quoted(long), api.MaxNameLength)
	}
	matching = where(matching, func(name string) bool { return len(name) <= api.MaxNameLength })
	fresh := where(matching, func(name string) bool { return !has(had, name) })
	if len(fresh) == 0 {
		return matching
	}
	passed, err := v.dryRun.Passed(ctx, fresh)
	if err != nil {
		found.fail("The engine %s", explain(err))
	}
	for _, name := range where(fresh, func(name string) bool { return passed[name].Uncovered }) {
		found.warn("Topic %q is not mirrored: %s.", v.mirror.Spec.TopicRenaming().SourceName(name), passed[name].Reason)
	}
	return where(matching, func(name string) bool { return passed[name].Reason == "" })
}

func (v *visit) newEntry(text string) entry {
	source := text
	if api.ValidateName(text) == nil {
		source = regexp.QuoteMeta(text)
	}
	pattern, _ := api.Filter{Include: []string{source}, Exclude: v.mirror.Spec.Topics.Exclude}.Compile()
	return entry{text, v.topicScopes([]string{source}), where(v.topics.offered, pattern.Of(v.mirror.Spec.TopicRenaming()).Match)}
}

func (v *visit) sortByOwner(selected, had []string) {
	view := v.Store.View()
	for _, name := range where(selected, func(name string) bool { return !has(had, name) }) {
		claim, claimed := state.Topics.Get(view, state.TopicHome(name), "")
		switch free, _ := topicsync.Claimable(view, v.mirror, name); {
		case free:
			v.topics.fresh = append(v.topics.fresh, name)
		case claimed && claim.MirrorID != v.mirror.ID:
			v.topics.taken = append(v.topics.taken, claim)
		case claimed:
			v.topics.mirrored = append(v.topics.mirrored, name)
		}
	}
	v.topics.mirrored = sorted(v.topics.mirrored, v.topics.fresh)
}

// describeTopics asks a cluster about the subjects and the engine's own topics, and reports those that are down.
func (v *visit) describeTopics(ctx context.Context, c *cluster) {
	if c.client == nil {
		return
	}
	found := v.on(api.CheckTopics, c.side)
	var err error
	if c.topics, err = lookup.Names(ctx, c.client, sorted(namesOf(v.topics.subjects), namesOf(v.sideSubjects()), []string{v.StateTopic})); err != nil {
		found.unanswered("describe the topics", err)
		return
	}
	var leaderless []string
	var offline []int32
	for _, name := range slices.Sorted(maps.Keys(c.topics)) {
		if name == v.StateTopic && (c == v.source || v.start != nil) {
			continue
		}
		for _, partition := range c.topics[name].Leaderless {
			leaderless = append(leaderless, api.PartitionLabel(name, partition))
		}
		offline = append(offline, c.topics[name].Offline...)
	}
	if len(offline) > 0 {
		v.on(api.CheckConnectivity, c.side).warn("Replicas of the mirror's topics are offline on the brokers %v.", sorted(offline))
	}
	if len(leaderless) > 0 {
		found.fail("Partitions have no leader: %s.", api.Some(leaderless, ", "))
		if c == v.destination {
			v.obstacles = append(v.obstacles, "partitions on the destination have no leader")
		}
	}
}

// checkEntries refuses what create would: an entry that selects nothing. Where an ACL is missing, that is reported instead.
func (v *visit) checkEntries(entries []entry) {
	if v.topics.offered == nil {
		return
	}
	var idle []string
	for _, e := range entries {
		if len(e.matches) == 0 && !slices.ContainsFunc(e.scopes, func(sc scope) bool { return v.source.topics[sc.standIn()].Hidden }) {
			idle = append(idle, e.text)
		}
	}
	if len(idle) > 0 {
		v.on(api.CheckTopics, api.SideSource).fail("No topic that the mirror may copy matches %s; check the name, and topics.exclude.", control.Quoted(idle))
	}
}

// checkPartitions reports what the engines know to be wrong with an existing mirror's topics.
func (v *visit) checkPartitions() {
	found := v.on(api.CheckTopics, "")
	var failed, warnings []string
	for _, topic := range v.running() {
		if i := slices.IndexFunc(topic.Partitions, func(p api.PartitionStatus) bool {
			return p.State == api.StateFailed && !p.Cause.Retried()
		}); i >= 0 {
			failed = append(failed, topic.Topic+": "+topic.Partitions[i].ErrorMessage)
		} else if topic.Stalled != "" {
			failed = append(failed, topic.Topic+": "+topic.Stalled)
		}
		for _, warning := range v.status.WarningsBesideProblems(topic) {
			warnings = append(warnings, topic.Topic+": "+warning)
		}
	}
	if len(failed) > 0 {
		found.fail("Topics have failed, and wait for recover. %s", api.Some(failed, "; "))
	}
	if len(warnings) > 0 {
		found.warn("%s", api.Some(warnings, "; "))
	}
}

// running returns an existing mirror's topics that have not failed over.
func (v *visit) running() []api.TopicStatus {
	return where(v.status.Topics, func(topic api.TopicStatus) bool { return !topic.State.FailedOver() })
}
