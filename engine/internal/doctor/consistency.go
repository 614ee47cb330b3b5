package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/control"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// checkConsistency reports on the mirror's consistency groups, and on the applications that need one.
func (v *visit) checkConsistency(ctx context.Context) {
	v.reportGuarantees()
	found := v.on(api.CheckConsistency, api.SideSource)
	switch {
	case v.topics.offered == nil || v.source.versions == nil:
		found.skip("the source's topics were not listed")
		return
	case len(v.topics.mirrored) == 0:
		found.skip("no topic is being mirrored")
		return
	}
	configured := v.mirror.Spec.ConsistencyGroups
	if len(configured) > 0 {
		v.checkTransactionVersion(ctx)
	}
	if slices.ContainsFunc(configured, func(g api.ConsistencyGroup) bool { return len(g.Groups) > 0 }) {
		v.checkOffsetsReadable(ctx)
	}
	// An application may also have topics of the mirror that the checks were not asked for.
	view := v.Store.View()
	ours := sorted(v.topics.mirrored, where(v.topics.offered, func(name string) bool {
		claim, claimed := state.Topics.Get(view, state.TopicHome(name), "")
		return claimed && claim.MirrorID == v.mirror.ID
	}))
	seen, unseen := searchSource(ctx, v.source, ours)
	// The advice is a configuration, whose patterns go by the source's names.
	topics := v.mirror.Spec.TopicRenaming()
	offered, mirrored := sorted(topics.SourceNames(v.topics.offered)), topics.SourceNames(v.topics.mirrored)
	seen = seen.onSource(topics, v.mirror.Spec.GroupRenaming())
	applications := where(seen.applications(offered), func(a application) bool { return overlap(a.topics, mirrored) })
	var taken []string
	for _, g := range configured {
		taken = append(taken, g.Name)
	}
	all := advise(applications, configured)
	for _, a := range all {
		group := a.group(offered, taken)
		taken = append(taken, group.Name)
		v.add(api.Finding{
			Check: api.CheckConsistency, Severity: api.SeverityWarning, Cluster: api.SideSource,
			Message: v.explainAdvice(a, topics.SourceNames(ours)), ConsistencyGroup: &group, Block: block(group),
		})
	}
	if len(all) == 0 {
		found.ok("No Kafka Streams or transactional application that the mirror's user can see lacks a consistency group.")
	}
	if len(unseen) > 0 {
		found.say(api.SeveritySkipped, "Applications or their topics may have been missed. Not seen: %s.", strings.Join(unseen, "; "))
	}
}

func (v *visit) explainAdvice(a advice, mirrored []string) string {
	var names, groups, blind, replaced []string
	for _, app := range a.applications {
		if names, groups = append(names, app.String()), append(groups, app.group); !app.hasOutput {
			blind = append(blind, app.group)
		}
	}
	for _, g := range a.replaces {
		replaced = append(replaced, g.Name)
	}
	text := fmt.Sprintf("No consistency group covers %s", api.Some(names, " and "))
	if len(replaced) > 0 {
		text += " in full"
	}
	text += ", so a failover can lose updates or apply them twice."
	if len(names) > 1 {
		text += " They belong together, since a topic can be in only one group."
	}
	if len(replaced) > 0 {
		text += fmt.Sprintf(" Put the block below in place of %s.", control.Quoted(replaced))
	} else {
		text += " Add the block below to the mirror."
	}
	if len(blind) > 0 {
		text += fmt.Sprintf(" The output topics of %s are not known: add them to its topics.", control.Quoted(blind))
	} else {
		text += " Add any other output topic too: only recent writes can be seen."
	}
	if absent := where(a.topics, func(topic string) bool { return !has(mirrored, topic) }); len(absent) > 0 {
		text += fmt.Sprintf(" The mirror must also copy %s, which the block does not select.", control.Quoted(absent))
	}
	synced, _ := v.mirror.Spec.Groups.Compile()
	if absent := where(groups, func(group string) bool { return !synced.Match(group) }); len(absent) > 0 {
		text += fmt.Sprintf(" The mirror's groups setting must also select %s.", control.Quoted(absent))
	}
	return text
}

func (v *visit) reportGuarantees() {
	if v.status == nil {
		return
	}
	for _, g := range v.status.ConsistencyGroups {
		severity, text := api.SeverityWarning, "A failover now would give consistency group %q %s"
		if g.FailedOver {
			text = "The failover gave consistency group %q %s"
		}
		text = fmt.Sprintf(text, g.Name, strings.NewReplacer("_", " ", "none", "no guarantee").Replace(string(g.Guarantee)))
		if g.Guarantee == api.ExactlyOnce {
			severity = api.SeverityOK
		}
		if g.Reason != "" {
			text += ": " + g.Reason
		}
		if g.Waiting != "" {
			severity, text = api.SeverityWarning, text+". Its next point is delayed: "+strings.TrimSuffix(g.Waiting, ".")
		}
		v.on(api.CheckConsistency, "").say(severity, "%s.", text)
	}
}

func (v *visit) checkTransactionVersion(ctx context.Context) {
	found := v.on(api.CheckConsistency, api.SideSource)
	response, err := lookup.Ask(ctx, v.source.broker(), lookup.Timeout, lookup.VersionsRequest())
	if err != nil {
		found.skip("transaction.version could not be read: " + explain(err))
		return
	}
	var level int16
	for _, feature := range response.FinalizedFeatures {
		if feature.Name == "transaction.version" {
			level = feature.MaxVersionLevel
		}
	}
	if level < 2 {
		found.warn("The feature transaction.version is %d, so consistency groups give transactional applications at least once. Exactly once needs 2: "+
			"on Kafka 4.0 or later, run `kafka-features.sh upgrade --feature transaction.version=2`.", level)
	}
}

func (v *visit) checkOffsetsReadable(ctx context.Context) {
	topics, err := lookup.Names(ctx, v.source.client, []string{offsetsTopic})
	if err != nil {
		v.on(api.CheckConsistency, api.SideSource).skip("the permissions on " + offsetsTopic + " could not be read: " + explain(err))
		return
	}
	m := missing{cluster: v.source, lacks: map[resource]lack{}}
	m.add(kmsg.ACLResourceTypeTopic, subject{offsetsTopic, scope{text: offsetsTopic}, expected},
		"telling which transaction made a commit", topics[offsetsTopic].Lacks(kmsg.ACLOperationRead)...)
	for _, finding := range m.findings() {
		finding.Check, finding.Severity = api.CheckConsistency, api.SeverityWarning
		finding.Message += " Without it, a consistency group that has consumer groups gives at least once."
		v.add(finding)
	}
}

// grouped reports that a consistency group has the topic.
func (v *visit) grouped(topic string) bool {
	return slices.ContainsFunc(v.mirror.Spec.ConsistencyGroups, func(g api.ConsistencyGroup) bool {
		topics, _ := v.mirror.Spec.MemberMatchers(g)
		return topics.Match(topic)
	})
}
