package doctor

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/aclsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/groupsync"
)

// The permissions below are those of docs/manual/permissions.md.

// sideTopics holds the topics that a rebuild saves records to.
func sideTopics() scope { return scope{text: api.SideTopic(""), prefix: true} }

func (v *visit) checkPermissions(ctx context.Context) {
	source, destination := v.findAuthorizer(ctx, v.source), v.findAuthorizer(ctx, v.destination)
	if source == nil && destination == nil {
		return
	}
	var groups []subject
	if v.start == nil || v.start.Whole || !v.readsEveryGroup(ctx, destination) {
		groups = v.chooseGroups(ctx)
	}
	if source != nil {
		v.probeQuotas(ctx, source)
		v.reportPermissions(source, v.probeSource(ctx, source, groups))
	}
	if destination != nil {
		v.probeQuotas(ctx, destination)
		if v.reportPermissions(destination, v.probeDestination(ctx, destination, groups)); destination.anyRequired() {
			v.obstacles = append(v.obstacles, "the engine lacks ACLs on the destination")
		}
	}
}

// findAuthorizer returns nil, and reports why, unless the cluster can be asked and can deny a permission.
func (v *visit) findAuthorizer(ctx context.Context, c *cluster) *missing {
	found := v.on(api.CheckRights, c.side)
	if c.topics == nil || c.versions == nil {
		found.skip(c.unreached())
		return nil
	}
	authorizer := lookup.Authorizer{Absent: true}
	var err error
	if c.offers(kmsg.DescribeACLs) {
		authorizer, err = lookup.FindAuthorizer(ctx, c.broker())
	}
	switch {
	case err != nil:
		found.unanswered("ask for the authorizer", err)
	case !authorizer.Absent:
		c.hidesACLs = !authorizer.Readable
		return v.newMissing(c)
	case v.syncsACLs():
		found.fail("ACL sync needs an authorizer. Set authorizer.class.name on the brokers, or turn ACL sync off.")
	default:
		found.warn("The cluster has no authorizer, so no ACL is missing, and any client may do anything.")
	}
	return nil
}

func (v *visit) reportPermissions(m *missing, unanswered error) {
	found := v.on(api.CheckRights, m.cluster.side)
	for _, finding := range m.findings() {
		v.add(finding)
	}
	if unanswered != nil {
		found.unanswered("check every permission", unanswered)
	}
	found.otherwise("No ACL is missing.")
}

func (v *visit) syncsACLs() bool {
	return v.mirror.Spec.ACLs.Enabled && (v.status == nil || !v.mirror.Desired().FailedOver())
}

// chooseGroups returns the groups that permissions are needed on.
func (v *visit) chooseGroups(ctx context.Context) []subject {
	if len(v.topics.subjects) == 0 || len(v.mirror.Spec.Groups.Include) == 0 {
		return nil
	}
	patterns := v.mirror.Spec.GroupMatcher()
	var survey groupsync.GroupSurvey
	if v.source.client != nil {
		var err error
		if survey, err = groupsync.SurveyGroups(ctx, v.source.client, patterns, v.topics.mirrored); err != nil {
			v.on(api.CheckRights, api.SideSource).unanswered("read the groups", err)
		}
	}
	followed := survey.Followed
	if v.status != nil {
		followed = sorted(followed, groupsync.RememberedGroups(v.Store.View(), patterns, v.topics.mirrored))
	}
	chosen := selection{scopes: scopesOf(v.mirror.Spec.Groups.Include, v.mirror.Spec.GroupRenaming()), standing: true, seen: sorted(survey.Readable, followed)}
	unlisted := where(chosen.subjects(), func(s subject) bool { return s.grantOn.prefix || patterns.Match(s.name) })
	for i, s := range unlisted {
		// Every group is the default, so it is no fault that some, or all, are hidden.
		if s.grantOn.text == v.mirror.Spec.GroupPrefix {
			unlisted[i].urgency = optional
		}
	}
	return slices.Concat(named(followed, chosen.scopes, required), named(survey.Refused, chosen.scopes, optional), unlisted)
}

func (v *visit) probeSource(ctx context.Context, m *missing, groups []subject) error {
	needed := []kmsg.ACLOperation{kmsg.ACLOperationRead}
	if v.source.offers(kmsg.DescribeConfigs) {
		needed = append(needed, kmsg.ACLOperationDescribeConfigs)
	}
	m.onTopics(v.topics.subjects, "copying records and configs", needed...)
	if slices.ContainsFunc(v.topics.mirrored, func(name string) bool { return !v.source.topics[name].PermissionsKnown() }) {
		v.on(api.CheckRights, api.SideSource).warn("These brokers do not report a client's authorized operations on a topic, as Kafka does from 2.3 on. " +
			"Make sure that the user has Read and DescribeConfigs.")
	}
	if v.source.topics[v.StateTopic].Partitions > 0 {
		m.onTopics(named([]string{v.StateTopic}, nil, optional), "finding loops, and a failback", kmsg.ACLOperationRead)
	}
	if v.syncsACLs() && v.source.hidesACLs {
		m.onCluster("ACL sync", kmsg.ACLOperationDescribe)
	}
	return m.ask(ctx, kmsg.ACLResourceTypeGroup, groups, "reading group offsets", kmsg.ACLOperationDescribe, lookup.MayDescribeGroup)
}

func (v *visit) probeDestination(ctx context.Context, m *missing, groups []subject) error {
	return errors.Join(
		m.onOwnTopics(ctx, v.topics.subjects, "keeping the copies", kmsg.ACLOperationRead, kmsg.ACLOperationWrite,
			kmsg.ACLOperationDelete, kmsg.ACLOperationAlter, kmsg.ACLOperationAlterConfigs),
		m.ask(ctx, kmsg.ACLResourceTypeGroup, groups, "committing group offsets", kmsg.ACLOperationRead, lookup.MayReadGroup),
		v.probeDestinationCluster(ctx, m),
		v.probeState(ctx, m),
		m.onOwnTopics(ctx, v.sideSubjects(), "a rebuild", kmsg.ACLOperationWrite),
	)
}

// probeState asks nothing for a change, which only an engine with these permissions can accept.
func (v *visit) probeState(ctx context.Context, m *missing) error {
	if v.start != nil {
		return nil
	}
	const forState = "the engine's state"
	own, shards := named([]string{v.StateTopic}, nil, required), scope{text: v.StateTopic + "-", prefix: true}
	return errors.Join(
		m.onOwnTopics(ctx, own, forState, kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribeConfigs),
		m.ask(ctx, kmsg.ACLResourceTypeGroup, own, forState, kmsg.ACLOperationRead, lookup.MayReadGroup),
		m.ask(ctx, kmsg.ACLResourceTypeTransactionalId, []subject{{shards.standIn(), shards, required}}, forState, kmsg.ACLOperationWrite, lookup.MayWriteTransactions),
	)
}

func (v *visit) probeDestinationCluster(ctx context.Context, m *missing) error {
	if c := v.destination; c.offers(kmsg.WriteTxnMarkers) {
		allowed, err := lookup.MayWriteMarkers(ctx, c.broker())
		if err != nil {
			return err
		}
		operation := kmsg.ACLOperationAlter
		if !atLeast(c.versions, kversion.V3_8_0(), kmsg.Produce) {
			operation = kmsg.ACLOperationClusterAction
		}
		if !allowed {
			m.onCluster("keeping offsets equal", operation)
		}
	}
	if !v.syncsACLs() {
		return nil
	}
	err := aclsync.Check(ctx, nil, v.destination.client)
	if errors.Is(err, kerr.ClusterAuthorizationFailed) {
		m.onCluster("ACL sync", kmsg.ACLOperationAlter)
		return nil
	}
	return err
}

func (m *missing) onCluster(purpose string, operation kmsg.ACLOperation) {
	m.add(kmsg.ACLResourceTypeCluster, subject{urgency: required}, purpose, operation)
}

func (m *missing) onTopics(subjects []subject, purpose string, operations ...kmsg.ACLOperation) {
	for _, s := range subjects {
		m.add(kmsg.ACLResourceTypeTopic, s, purpose, m.cluster.topics[s.name].Lacks(operations...)...)
	}
}

// onOwnTopics is onTopics for topics that the engine creates. Create on the cluster does for that too, so the broker is asked.
func (m *missing) onOwnTopics(ctx context.Context, subjects []subject, purpose string, operations ...kmsg.ACLOperation) error {
	m.onTopics(subjects, purpose, operations...)
	refused, err := lookup.Uncreatable(ctx, m.cluster.client, where(namesOf(subjects), func(name string) bool {
		topic := m.cluster.topics[name]
		return topic.Partitions == 0 && topic.Lacks(kmsg.ACLOperationCreate) != nil
	}))
	for _, s := range subjects {
		if has(refused, s.name) {
			m.add(kmsg.ACLResourceTypeTopic, s, purpose, kmsg.ACLOperationCreate)
		}
	}
	return err
}

// ask tries one operation on each subject.
func (m *missing) ask(
	ctx context.Context, kind kmsg.ACLResourceType, subjects []subject, purpose string,
	operation kmsg.ACLOperation, may func(context.Context, *kgo.Broker, string) (bool, error),
) error {
	for _, s := range subjects {
		allowed, err := may(ctx, m.cluster.broker(), s.name)
		if err != nil {
			return err
		}
		if !allowed {
			m.add(kind, s, purpose, operation)
		}
	}
	return nil
}
