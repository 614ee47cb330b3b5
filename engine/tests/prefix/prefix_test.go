package prefix

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func TestACopyUnderAPrefixKeepsItsOffsetsConfigsAndGroups(t *testing.T) {
	t.Parallel()
	mirrorUnderAPrefix(t, kafkatest.Source(t))
}

func TestTwoSourcesWithTheSameNamesShareADestination(t *testing.T) {
	t.Parallel()
	east, north, west := kafkatest.Source(t), kafkatest.Start(t, kafkatest.Options{}), newSite(t, kafkatest.Destination(t), "")
	topic := east.NewTopic(t, 1)
	north.CreateTopic(t, topic, 2)
	for offset, source := range map[int64]*kafkatest.Cluster{7: east, 11: north} {
		source.Fill(t, topic, 2*int(offset))
		source.Commit(t, topic, topic, 0, offset)
	}
	west.engine.CreateMirror(t, prefixed(east, "east.", topic))
	_, err := west.plan(t, "north", prefixed(north, "east.", topic))
	refused(t, err, api.CodeCollision, "east."+topic, "topic_prefix")
	fromNorth := west.engine.CreateMirror(t, prefixed(north, "north.", topic))
	west.engine.CreateMirror(t, prefixed(east, "again.", topic))

	waitCopied(t, east, topic, west, "east."+topic)
	waitCopied(t, east, topic, west, "again."+topic)
	waitCopied(t, north, topic, west, "north."+topic)
	west.WaitCommitted(t, "east."+topic, "east."+topic, 0, 7)
	west.WaitCommitted(t, "north."+topic, "north."+topic, 0, 11)

	fromNorth.Run(t, api.CommandStop)
	west.AssertNextOffset(t, "north."+topic, 0, 22)
	east.Fill(t, topic, 5)
	waitCopied(t, east, topic, west, "east."+topic)
}

func TestTwoClustersMirrorEachOtherAndNoCopyReturns(t *testing.T) {
	t.Parallel()
	east, west := newSites(t)
	topic := east.NewTopic(t, 1)
	west.CreateTopic(t, topic, 1)
	east.Fill(t, topic, 10)
	west.Fill(t, topic, 20)
	toWest := west.engine.CreateMirror(t, prefixed(east.Cluster, "east.", topic))
	plan, err := east.plan(t, "to-east", prefixed(west.Cluster, "west.", topic))
	must.Succeed(t, err)
	must.Mention(t, fmt.Sprint(plan.Warnings), "Copies are left out", "east."+topic)
	toEast := east.engine.CreateMirror(t, prefixed(west.Cluster, "west.", topic))
	later := topic + "-later"
	east.CreateTopic(t, later, 1)
	east.Fill(t, later, 5)

	waitCopied(t, east.Cluster, topic, west, "east."+topic)
	waitCopied(t, east.Cluster, later, west, "east."+later)
	waitCopied(t, west.Cluster, topic, east, "west."+topic)
	assertTopics(t, waitSkipped(t, toWest, "east.west."+topic, "never returns"), "east."+topic, "east."+later)
	status := waitSkipped(t, toEast, "west.east."+later, "never returns")
	if assertTopics(t, status, "west."+topic); len(status.Problems) > 0 {
		t.Errorf("a copy that stays away is reported as %v", status.Problems)
	}
	_, err = east.engine.API(t).PutTopic(patient(t), toEast.Name, "east."+topic, api.TopicSpec{}, api.Options{})
	refused(t, err, api.CodeLoop)

	// A copy that has failed over does not return either, but its new records are then on one cluster only.
	toWest.Run(t, api.CommandStop, later)
	must.Mention(t, toEast.WaitProblem(t, api.ProblemTopicNotCovered, "west.east."+later).Detail, "strip_topic_prefix")
	assertTopics(t, toEast.Status(t), "west."+topic)
}

func TestCopiesDoNotMultiplyBetweenEnginesThatCannotSeeEachOther(t *testing.T) {
	t.Parallel()
	east, west := newSite(t, kafkatest.Source(t), ""), newSite(t, kafkatest.Destination(t), "")
	topic := east.NewTopic(t, 1)
	toWest := west.engine.CreateMirror(t, prefixed(east.Cluster, "east.", topic))
	east.engine.CreateMirror(t, prefixed(west.Cluster, "west.", topic))
	west.engine.DeleteAtCleanup("east." + topic)
	east.engine.DeleteAtCleanup("west.east." + topic)

	must.Mention(t, toWest.WaitProblem(t, api.ProblemTopicNotCovered, "east.west.east."+topic).Detail, "may be a copy")
	assertTopics(t, toWest.Status(t), "east."+topic)
}

func TestAFailbackStripsThePrefixAndCopiesOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	east, west := newSites(t)
	topic := east.NewTopic(t, 1)
	copied, link := "east."+topic, east.Proxy(t)
	east.Fill(t, topic, 100)
	spec := prefixed(link.Cluster, "east.", topic)
	spec.FailoverOffsetGap = "10s"
	forward := west.engine.CreateMirror(t, spec)
	east.Fill(t, topic, 100)
	waitCopied(t, east.Cluster, topic, west, copied)
	back := prefixed(west.Cluster, "", topic)
	back.StripTopicPrefix, back.StripGroupPrefix = "east.", "east."
	_, err := east.plan(t, "back", back)
	refused(t, err, api.CodeLoop)

	link.Down()
	east.Fill(t, topic, 5)
	forward.Run(t, api.CommandStop)
	link.Up()
	gapEnd := west.EndOffsets(t, copied)[0]
	west.Fill(t, copied, 20)
	west.Commit(t, "east."+topic, copied, 0, gapEnd+8)
	// Neither has the prefix, so neither belongs to the failback.
	west.CreateTopic(t, topic+"-own", 1)
	west.Commit(t, topic, copied, 0, gapEnd+1)

	reverse := east.engine.CreateMirror(t, back)
	partition := reverse.WaitPartition(t, topic, 0, "has the new records", func(p api.PartitionStatus) bool { return p.DestinationOffset == gapEnd+20 })
	if partition.Copied.Records != 20 || len(partition.KeptTails) != 1 {
		t.Errorf("the failback copied %d records and kept %v, want 20 and the tail", partition.Copied.Records, partition.KeptTails)
	}
	east.WaitCommitted(t, topic, topic, 0, gapEnd+8)
	assertTopics(t, reverse.Status(t), topic)
	east.engine.CLI(t, "verify", "--mirror", reverse.Name)

	reverse.Run(t, api.CommandPromote)
	east.Fill(t, topic, 3)
	forward.Delete(t, api.Options{OnlyIfStopped: true})
	forward = west.engine.CreateMirror(t, spec)
	forward.WaitPartition(t, copied, 0, "is protected again", func(p api.PartitionStatus) bool { return p.DestinationOffset == gapEnd+23 })
	west.engine.CLI(t, "verify", "--mirror", forward.Name)
}

func TestAPlanRefusesNamesThatCannotBe(t *testing.T) {
	t.Parallel()
	east, west := kafkatest.Source(t), newSite(t, kafkatest.Destination(t), "")
	mark := kafkatest.Name("names")
	m := west.engine.CreateMirror(t, prefixed(east, "east.", mark))
	long := mark + strings.Repeat("x", api.MaxNameLength-len(mark)-2)
	east.CreateTopic(t, long, 1)
	must.Mention(t, m.WaitProblem(t, api.ProblemTopicNotCovered, "east."+long).Detail, "249")
	_, err := west.plan(t, "other", prefixed(east, "other.", mark))
	refused(t, err, api.CodeInvalid, long, "249")
	_, err = west.engine.API(t).PutTopic(patient(t), m.Name, long, api.TopicSpec{}, api.Options{DryRun: true})
	refused(t, err, api.CodeInvalid, "249")
	_, err = west.plan(t, m.Name, prefixed(east, "other.", mark))
	refused(t, err, api.CodeIllegalTransition, "cannot change")

	topic := east.NewTopic(t, 1)
	east.Fill(t, topic, 5)
	west.CreateTopic(t, "taken."+topic, 1)
	west.Fill(t, "taken."+topic, 1)
	_, err = west.plan(t, "other", prefixed(east, "taken.", topic))
	refused(t, err, api.CodeDiverged, "taken."+topic)
	_, err = west.plan(t, "other", prefixed(east, "taken_", topic))
	refused(t, err, api.CodeUnsupported, `"." and "_"`)

	itself := prefixed(west.Cluster, "drill.", topic)
	itself.GroupPrefix = ""
	_, err = west.plan(t, "other", itself)
	refused(t, err, api.CodeLoop, "group_prefix")
	deleting := enginetest.Spec(east)
	deleting.DeleteOnDestroy = true
	_, err = west.plan(t, "other", deleting)
	refused(t, err, api.CodeInvalid, "only with a topic prefix")
}
