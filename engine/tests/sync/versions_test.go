//go:build full

package sync_test

import (
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func TestOldSourcesSyncAndSurviveTheLossOfALeader(t *testing.T) {
	for _, version := range []kafkatest.Version{kafkatest.V2_1, kafkatest.V2_8, kafkatest.V3_9} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			src := kafkatest.Start(t, kafkatest.Options{Version: version, Brokers: 2})
			p, prefix := newPair(t, src, kafkatest.Destination(t)), kafkatest.Name("old")
			topic := prefix + "-orders"
			src.CreateTopic(t, topic, 2, "segment.ms=123456", "segment.bytes=500000", "message.downconversion.enable=false")
			src.Fill(t, topic, 20)
			groups := []string{src.GroupAt(t, "group", 1), src.GroupAt(t, "group", 2)}
			m := p.engine.CreateMirror(t, p.specFor(startingWith(prefix)))
			for _, offset := range []int64{10, 30} {
				for _, group := range groups {
					src.Commit(t, group, topic, 1, offset)
				}
				m.WaitCaughtUp(t, src, topic)
				for _, group := range groups {
					p.dst.WaitCommitted(t, group, topic, 1, offset)
				}
				src.Broker(2).Kill()
				src.Fill(t, topic, 20)
			}
			waitSkip(t, m, api.TaskConfigs, "message.downconversion.enable", "does not know")
			waitSkip(t, m, api.TaskConfigs, "segment.bytes", "refuses")
			fullRound(t, m, api.TaskShareGroups)
			m.WaitCaughtUp(t, src, topic)
			m.Run(t, api.CommandStop)
			kafkatest.AssertMirrored(t, src, p.dst, topic)
			expect(t, "segment.ms", p.dst.TopicConfigs(t, topic)["segment.ms"], "123456")
		})
	}
}

func TestAnOlderDestinationTakesACLsAndGroupsAndReportsShareGroups(t *testing.T) {
	t.Parallel()
	src, _ := secured(t)
	options := kafkatest.Secured()
	options.Version = kafkatest.V3_9
	p, name := newPair(t, src, kafkatest.Start(t, options)), kafkatest.Name("older")
	app, topic := newUser(t, p.dst), p.topics(t, name, 10, "")[0]
	grant(t, src, allow(app, "All", "Topic", topic))
	src.Commit(t, name, topic, 0, 4)
	src.SetShareStart(t, name+"-share", topic, 3)
	m := p.engine.CreateMirror(t, withACLs(p.spec()), topic)
	p.dst.WaitCommitted(t, name, topic, 0, 4)
	waitSkip(t, m, api.TaskShareGroups, name+"-share", "share groups need Kafka 4")
	expectRefused(t, p.dst, app, topic)
	m.Run(t, api.CommandStop)
	must.Succeed(t, tryWrite(t, p.dst, app, topic))
}
