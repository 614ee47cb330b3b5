package doctor

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/control"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
)

// Preflight makes the checks that concern one change, for its plan and its apply alike, and refuses
// it for what doctor reports as an error. A broker that is down is only a warning: a mirror can do without it.
func (d *Doctor) Preflight(ctx context.Context, start control.Start) ([]api.Warning, error) {
	v := &visit{
		Doctor: d, mirror: start.Mirror, start: &start,
		source:      &cluster{side: api.SideSource, way: start.Source},
		destination: &cluster{side: api.SideDestination, way: d.Destination},
	}
	v.join(ctx, v.source, start.SourceClient)
	v.join(ctx, v.destination, start.Destination)
	added := selection{scopes: v.topicScopes(start.Patterns), seen: start.Offered}
	v.topics.mirrored, v.topics.fresh = start.Topics, start.Topics
	v.topics.subjects = append(named(start.Topics, v.topicScopes(start.Mirror.Spec.Topics.Include), required), v.unlisted(added)...)
	v.checkVersions(ctx)
	v.describeTopics(ctx, v.source)
	v.describeTopics(ctx, v.destination)
	v.checkPermissions(ctx)
	if v.report.Errors == 0 && v.unreached() == "" {
		v.checkCreation(ctx)
	}
	if v.report.Errors > 0 {
		return nil, v.refusal()
	}
	return append(v.skipWarnings(), v.downBrokers(ctx)...), nil
}

// join lets whichever broker answers first stand for its cluster.
func (v *visit) join(ctx context.Context, c *cluster, client *kgo.Client) {
	if client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lookup.Timeout)
	defer cancel()
	answer := client.RequestSharded(ctx, lookup.Metadata([]string{}))[0]
	if answer.Err != nil {
		v.on(api.CheckConnectivity, c.side).unanswered("reach a broker", answer.Err)
		return
	}
	c.client, c.Brokers = client, []clients.Broker{{ID: answer.Meta.NodeID}}
}

// refusal sums up the errors, each with the command that grants what is missing.
func (v *visit) refusal() error {
	code, sentences := api.CodeUnsupported, []string(nil)
	for _, f := range where(v.report.Findings, func(f api.Finding) bool { return f.Severity == api.SeverityError }) {
		sentence := "On the " + string(f.Cluster) + ": " + f.Message
		if f.Cluster == "" {
			sentence = f.Message
		}
		if f.Grant != nil {
			sentence += " To grant " + strings.Join(f.Grant.Operations, ", ") + ", run:\n" + f.Grant.Command
		}
		if f.Check == api.CheckTopics || f.Check == api.CheckConnectivity {
			code = api.CodeDestination
			if f.Cluster == api.SideSource {
				code = api.CodeSource
			}
		}
		sentences = append(sentences, sentence)
	}
	return api.Errorf(code, "%s", api.Some(sentences, "\n"))
}

func (v *visit) downBrokers(ctx context.Context) []api.Warning {
	if !v.start.New || v.unreached() != "" {
		return nil
	}
	var surveys sync.WaitGroup
	for _, c := range []*cluster{v.source, v.destination} {
		surveys.Go(func() { c.Survey = c.way.Survey(ctx) })
	}
	surveys.Wait()
	var warnings []api.Warning
	for _, c := range []*cluster{v.source, v.destination} {
		var down []string
		for _, broker := range c.Brokers {
			if broker.Err != nil {
				down = append(down, broker.Err.Error())
			}
		}
		if len(down) > 0 {
			warnings = append(warnings, api.Warning{Summary: "Brokers of the " + string(c.side) + " do not answer", Detail: "Partitions that they " +
				"come to lead will not be copied: " + strings.Join(down, "; ")})
		}
	}
	return warnings
}

// readsEveryGroup reports that the engine may commit for whatever the patterns select, which spares
// a single topic's plan the survey of the source's groups. It does not see a Deny on one group.
func (v *visit) readsEveryGroup(ctx context.Context, destination *missing) bool {
	return destination == nil || !slices.ContainsFunc(scopesOf(v.mirror.Spec.Groups.Include, v.mirror.Spec.GroupRenaming()), func(s scope) bool {
		allowed, _ := lookup.MayReadGroup(ctx, v.destination.broker(), s.standIn())
		return !allowed
	})
}

// sideSubjects returns the side topics that a change needs.
func (v *visit) sideSubjects() []subject {
	var subjects []subject
	if v.start != nil {
		for _, name := range v.start.Rebuilt {
			subjects = append(subjects, subject{api.SideTopic(name), sideTopics(), required})
		}
	}
	return append(subjects, subject{sideTopics().standIn(), sideTopics(), optional})
}
