package doctor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/control"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/coordinator"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/creation"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/configsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/sidetopic"
)

// checkConfigs reports the configs that the copies and the engine's own topics lack or would lack, and a source that tells none.
func (v *visit) checkConfigs(ctx context.Context) {
	if v.source.versions != nil && !v.source.offers(kmsg.DescribeConfigs) {
		v.on(api.CheckConfigs, api.SideSource).warn("The source has no DescribeConfigs API, so no config is copied. " +
			"Set cleanup.policy and retention on the destination's topics before a failover.")
	}
	found := v.on(api.CheckConfigs, api.SideDestination)
	if v.destination.topics == nil {
		found.skip(v.destination.unreached())
		return
	}
	v.checkStateTopic(ctx, found)
	v.checkSideTopic(ctx, found)
	v.checkOverrides(ctx, found)
	found.otherwise("The destination accepts the configs that the engine asks for, on the copies, the state topic and a rebuild's side topic.")
}

// checkOverrides reports the temporary overrides that the destination refuses, and a cleaner that leaves repeats in place.
func (v *visit) checkOverrides(ctx context.Context, found notes) {
	const repeatsStay = "Repeats in compaction gaps stay until %s, and consumers see those records several times."
	if setting := configsync.CleanerOff(ctx, v.destination.client); setting != "" {
		found.warn("The log cleaner is off (%s), so no topic is compacted, not even the state topic. "+repeatsStay, setting, "it runs")
	}
	if reason := v.unreached(); reason != "" {
		found.skip("the overrides of the copies, because " + reason)
		return
	}
	visible := where(v.topics.mirrored, func(name string) bool {
		return v.source.topics[name].Partitions > 0 && len(v.source.topics[name].Leaderless) == 0 && !v.destination.topics[name].Hidden
	})
	v.checkSettings(ctx, found, visible)
	check, err := v.dryRun.CheckOverrides(ctx, visible)
	if err != nil {
		found.skip("a trial of the copies' overrides failed: " + explain(err))
		return
	}
	if len(check.Refused) > 0 {
		found.fail("Kafka will not let the engine mirror %s.", control.RefusedOverrides(check))
	}
	for _, skip := range slices.SortedFunc(maps.Keys(check.Dropped), func(a, b api.Skip) int { return cmp.Compare(a.Name+a.Reason, b.Name+b.Reason) }) {
		found.warn("The engine does not set %s on %s: %s.", skip.Name, control.Quoted(check.Dropped[skip]), skip.Reason)
	}
	found.warnOf(check.Untiered)
	if len(check.Lagging) > 0 {
		found.warn("The cleaner cannot be hurried on %s, since the engine never lowers min.compaction.lag.ms. "+repeatsStay,
			control.Quoted(check.Lagging), "the topic's own cleaning")
	}
}

// checkSettings says what a plan would of the user's replication factor and config overrides.
func (v *visit) checkSettings(ctx context.Context, found notes, topics []string) {
	warnings, err := v.dryRun.CheckSettings(ctx, topics)
	if api.CodeOf(err) == api.CodeUnsupported {
		found.fail("The copies cannot have their settings: %s.", explain(err))
	} else if err != nil {
		found.skip("a trial of the copies' settings failed: " + explain(err))
	}
	for _, warning := range warnings {
		found.warn("%s. %s", warning.Summary, warning.Detail)
	}
}

func (v *visit) specOf(topic string) configsync.Spec {
	if v.start != nil {
		return v.start.SpecOf(topic)
	}
	return v.dryRun.SpecOf(topic)
}

func (v *visit) checkStateTopic(ctx context.Context, found notes) {
	topic := v.destination.topics[v.StateTopic]
	if topic.Partitions == 0 {
		found.skip("the state topic does not exist or is hidden, and connectivity gives the reason")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lookup.Timeout)
	defer cancel()
	described, err := lookup.TopicConfigs(ctx, v.destination.client, v.StateTopic)
	if err != nil {
		found.skip("the state topic's configs cannot be read: " + explain(err))
		return
	}
	for _, wanted := range coordinator.TopicConfigs(topic.Replicas) {
		i := slices.IndexFunc(described, func(c lookup.Config) bool { return c.Name == wanted.Name })
		// A value that is set on the topic is the engine's, or its operator's choice.
		if i < 0 || described[i].Override || described[i].Value == wanted.Value {
			continue
		}
		found.warn("The state topic has the default %s=%s, because %s was refused or the topic was created by hand. The engine asks for that so that %s.",
			wanted.Name, described[i].Value, wanted.Value, wanted.Purpose)
	}
}

// checkSideTopic validates a stand-in. A policy that goes by names may judge a real side topic otherwise, which the plan of its rebuild shows.
func (v *visit) checkSideTopic(ctx context.Context, found notes) {
	side := sidetopic.Of("", 1, -1)
	side.Name = sideTopics().standIn()
	accepted, err := side.Validate(ctx, v.destination.client)
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		found.skip("the engine may not create a rebuild's side topic")
	case errors.As(err, new(creation.Refusal)):
		found.fail("A rebuild cannot create its side topic: %v. %s.", err, sidetopic.Remedy)
	case err != nil:
		found.skip("a trial of a rebuild's side topic failed: " + explain(err))
	}
	for _, r := range accepted.Dropped {
		found.warn("A rebuild's side topic would have %s at %s, because %s is refused: %v. The engine asks for that so that %s.",
			r.Config.Name, cmp.Or(r.Instead, "its default"), r.Config.Value, r.Reason, r.Config.Purpose)
	}
}

// reportSkips warns of the source's configs that new copies would not get.
func (v *visit) reportSkips(check configsync.CreationCheck) {
	topics := map[api.Skip][]string{}
	for _, name := range slices.Sorted(maps.Keys(check.Skipped)) {
		for _, skip := range check.Skipped[name] {
			topics[skip] = append(topics[skip], name)
		}
	}
	var texts []string
	for skip, names := range topics {
		texts = append(texts, skip.Name+" of "+control.Quoted(names)+": "+skip.Reason)
	}
	if len(texts) > 0 {
		v.on(api.CheckConfigs, "").warn("New copies will differ from their source in %s.", api.Some(sorted(texts), "; and in "))
	}
}

// skipWarnings returns what [visit.reportSkips] has found, for a plan.
func (v *visit) skipWarnings() []api.Warning {
	var warnings []api.Warning
	for _, f := range where(v.report.Findings, func(f api.Finding) bool { return f.Check == api.CheckConfigs }) {
		warnings = append(warnings, api.Warning{Summary: "Configs will be skipped", Detail: f.Message})
	}
	return warnings
}
