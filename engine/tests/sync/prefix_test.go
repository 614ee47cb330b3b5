package sync_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/securitytest"
)

// It runs alone, since every other test's mirror would copy its wildcard to the shared destination.
func TestACLsTakeThePrefixAndAWildcardReachesNoOtherTopic(t *testing.T) {
	src, dst := secured(t)
	p, name := newPair(t, src, dst), kafkatest.Name("shop")
	app, prefix := newUser(t, p.dst), kafkatest.Name("east")+"."
	topic, own := p.topics(t, name, 5, "-orders")[0], p.dst.NewTopic(t, 1)
	grant(t, p.src, allow(app, "All", "Topic", "*"), "Deny "+app+" Delete Topic "+name+"*",
		allow(app, "Read", "Group", name), allow(app, "Write", "TransactionalID", name+"*"))
	defer revoke(t, p.src, allow(app, "All", "Topic", "*"))
	spec := withACLs(p.spec())
	spec.TopicPrefix, spec.GroupPrefix, spec.DeleteOnDestroy = prefix, prefix, true
	spec.ACLs.Include = []api.ACLRule{{Principal: "User:" + app}}
	m := p.engine.CreateMirror(t, spec, topic)
	reading := []string{allow(app, "Read", "Topic", prefix+"*"), "Deny " + app + " Delete Topic " + prefix + name + "*", allow(app, "Read", "Group", prefix+name)}
	writing := []string{allow(app, "All", "Topic", prefix+"*"), allow(app, "Write", "TransactionalID", prefix+name+"*")}
	expectACLs(t, p.dst, true, reading...)
	expectRefused(t, p.dst, app, prefix+topic, own)

	m.Run(t, api.CommandStop)
	expectACLs(t, p.dst, true, writing...)
	must.Succeed(t, tryWrite(t, p.dst, app, prefix+topic))
	expectRefused(t, p.dst, app, own)

	// An ACL that somebody else made stays.
	others := allow(newUser(t, p.dst), "Read", "Topic", prefix+"*")
	grant(t, p.dst, others)
	result, err := p.engine.API(t).DeleteTopic(t.Context(), m.Name, topic, api.Options{})
	must.Succeed(t, err)
	must.Mention(t, fmt.Sprint(result.Plan.Warnings), "Topics will be deleted", "ALLOW User:"+app+" READ on GROUP")
	must.Succeed(t, p.engine.API(t).WaitTopicDeleted(t.Context(), m.Name, topic))
	expectACLs(t, p.dst, false, append(reading, writing...)...)
	expectACLs(t, p.dst, true, others)
	expect(t, "the topic is there", p.dst.HasTopic(t, prefix+topic), false)
}

func TestADrillFromTheStandbyGetsWithheldWritesButNoRevokedAccess(t *testing.T) {
	p, name := securedPair(t), kafkatest.Name("shop")
	app, prefix := newUser(t, p.dst), kafkatest.Name("drill")+"."
	names := p.topics(t, name, 5, "-moved", "-standby")
	moved, standby := names[0], names[1]
	grant(t, p.src, allow(app, "Read", "Topic", moved), allow(app, "Write", "Topic", standby))
	spec := withACLs(p.spec())
	spec.ACLs.Include = []api.ACLRule{{Principal: "User:" + app}}
	p.engine.CreateMirror(t, spec, names...).Run(t, api.CommandStop, moved)
	revoke(t, p.dst, allow(app, "Read", "Topic", moved))

	spec.Source.BootstrapServers, spec.TopicPrefix, spec.GroupPrefix, spec.DeleteOnDestroy = p.dst.Servers(), prefix, prefix, true
	p.dst.CreateTopic(t, prefix+"own", 1)
	drill := &enginetest.Mirror{Name: "drill", Engine: p.engine}
	must.Mention(t, fmt.Sprint(drill.Put(t, spec).Plan.Warnings), "not this mirror's alone", prefix+"own")
	for _, topic := range names {
		drill.PutTopic(t, topic, api.TopicSpec{})
	}
	drill.Run(t, api.CommandStop)
	must.Succeed(t, tryWrite(t, p.dst, app, prefix+standby))
	expectRefused(t, p.dst, app, standby)
	expectACLs(t, p.dst, false, allow(app, "Read", "Topic", prefix+moved))
	drill.Delete(t, api.Options{})
}

func TestADrillsTopicThatCannotBeDeletedCanBeForgotten(t *testing.T) {
	t.Parallel()
	src, dst := secured(t)
	name := kafkatest.Name("shop")
	engine, user := engineAs(t, dst, "drill."+name, "Alter")
	topic := pair{src, dst, engine}.topics(t, name, 5, "-orders")[0]
	engine.DeleteAtCleanup("drill." + topic)
	spec := enginetest.Spec(src)
	spec.TopicPrefix, spec.DeleteOnDestroy = "drill.", true
	m := engine.CreateMirror(t, spec, topic)
	m.Run(t, api.CommandStop)
	grant(t, dst, "Deny "+user+" Delete Topic drill."+topic)

	_, err := engine.API(t).DeleteTopic(t.Context(), m.Name, topic, api.Options{})
	must.Succeed(t, err)
	m.WaitTopic(t, "drill."+topic, "names the way out", func(s api.TopicStatus) bool { return strings.Contains(fmt.Sprint(s), "kafka-mirror forget") })
	m.Run(t, api.CommandForget, "drill."+topic)
	m.Delete(t, api.Options{})
	expect(t, "the topic is there", dst.HasTopic(t, "drill."+topic), true)
}

func TestAPrefixedMirrorAsksForACLsUnderEachClustersOwnNames(t *testing.T) {
	p, name := securedPair(t), kafkatest.Name("shop")
	user, topic := newUser(t, p.src), p.topics(t, name, 5, "-orders")[0]
	engine := enginetest.Start(t, p.dst, enginetest.Options{Args: []string{"--secret-key-file", securitytest.File(t, base64.StdEncoding.EncodeToString(make([]byte, 32)))}})
	spec := enginetest.Spec(p.src.As(user, password))
	spec.Source.SASL = &api.SASL{Mechanism: api.ScramSHA512, Username: user, Password: password}
	spec.TopicPrefix, spec.Topics.Include = "east.", []string{".*" + name + ".*"}
	grant(t, p.src, allow(user, "Read", "Topic", topic))
	_, err := engine.API(t).PutMirror(t.Context(), "m", spec, api.Options{DryRun: true})
	must.Mention(t, fmt.Sprint(err), "--operation DescribeConfigs --topic "+topic)

	// This could be a copy from the destination, and the user may not read the state topic that would tell.
	p.dst.CreateTopic(t, name, 1)
	suspect := p.topics(t, "west."+name, 1, "")[0]
	grant(t, p.src, allow(user, "All", "Topic", topic), allow(user, "All", "Topic", suspect))
	engine.DeleteAtCleanup("east." + topic)
	m := engine.CreateMirror(t, spec)
	m.WaitState(t, "east."+topic, api.StateMirroring)
	must.Mention(t, m.WaitProblem(t, api.ProblemTopicNotCovered, "east."+suspect).Detail, "Grant Read on "+engine.Options.StateTopic)
}
