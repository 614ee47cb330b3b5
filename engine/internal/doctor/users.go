package doctor

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/quotasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/scramcheck"
)

// checkUsers names the SCRAM users of the mirrored topics who could not log in after a failover.
func (v *visit) checkUsers(ctx context.Context) {
	found := v.on(api.CheckUsers, "")
	if reason := v.unreached(); reason != "" {
		found.skip(reason)
		return
	}
	if len(v.topics.mirrored) == 0 {
		found.skip("no topic is being mirrored")
		return
	}
	users, err := scramcheck.Mirrored(ctx, v.source.client, v.mirror.Spec, v.topics.mirrored, v.source.way.Principal())
	if err != nil {
		found.skip("the source does not tell its SCRAM users: " + explain(err))
		return
	}
	missing, err := users.Missing(ctx, v.destination.client)
	switch {
	case err != nil:
		found.skip("the destination does not tell its SCRAM users: " + explain(err))
	case len(missing) > 0:
		v.on(api.CheckUsers, api.SideDestination).warnOf(missing)
	case len(users) == 0:
		found.ok("No SCRAM user of the source, apart from the mirror's own, may use the mirrored topics.")
	default:
		found.ok("The destination has the SCRAM users who may use the mirrored topics (%d). Their passwords cannot be compared.", len(users))
	}
}

// warnOf reports problems that the checks have found themselves. The engines' reports of the same kind are then left out.
func (n notes) warnOf(problems []api.Problem) {
	for _, summary := range api.SummarizeProblems(n.visit.mirror.Name, problems) {
		n.warn("%s", summary)
		n.visit.told = append(n.visit.told, summary.Kind)
	}
}

// syncsQuotas is false for a change, whose own review asks once, when quota sync begins.
func (v *visit) syncsQuotas() bool { return v.start == nil && quotasync.Follows(v.mirror) }

// checkQuotaSync reports what keeps quotas from following, apart from missing ACLs.
func (v *visit) checkQuotaSync(ctx context.Context) {
	if !v.syncsQuotas() || v.unreached() != "" {
		return
	}
	target := quotasync.Target{Client: v.destination.client, Principal: v.Destination.Principal(), StateTopic: v.StateTopic}
	report := func(side api.Side, err error) {
		if err != nil && !errors.Is(err, kerr.ClusterAuthorizationFailed) {
			v.on(api.CheckUsers, side).fail("Client quotas cannot be synced: %s.", explain(err))
		}
	}
	report(api.SideSource, quotasync.CheckSource(ctx, v.source.client))
	report(api.SideDestination, target.Check(ctx))
}

// probeQuotas notes the ACLs that quota sync lacks on one cluster.
func (v *visit) probeQuotas(ctx context.Context, m *missing) {
	if !v.syncsQuotas() {
		return
	}
	const purpose = "quota sync"
	// A stop does without these, so they are no obstacle to one.
	cluster := subject{urgency: expected}
	check, operation := quotasync.CheckAlter, kmsg.ACLOperationAlterConfigs
	if m.cluster == v.source {
		if check, operation = quotasync.CheckDescribe, kmsg.ACLOperationDescribeConfigs; v.source.hidesACLs {
			m.add(kmsg.ACLResourceTypeCluster, cluster, purpose, kmsg.ACLOperationDescribe)
		}
	}
	if errors.Is(check(ctx, m.cluster.client), kerr.ClusterAuthorizationFailed) {
		m.add(kmsg.ACLResourceTypeCluster, cluster, purpose, operation)
	}
}
