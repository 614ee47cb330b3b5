package prefix

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func drillOf(source *kafkatest.Cluster, mark string) api.MirrorSpec {
	spec := prefixed(source, "drill.", mark)
	spec.DeleteOnDestroy = true
	return spec
}

func hasGroup(t *testing.T, cluster *kafkatest.Cluster, group string) bool {
	t.Helper()
	groups, err := cluster.Admin(t).ListGroups(t.Context())
	must.Succeed(t, err)
	return slices.Contains(groups.Groups(), group)
}

func TestADrillIsWrittenToAndDeletedWhileTheRealMirrorRuns(t *testing.T) {
	t.Parallel()
	for _, from := range []string{"the source", "the standby"} {
		t.Run("from "+from, func(t *testing.T) {
			t.Parallel()
			east, west := kafkatest.Source(t), newSite(t, kafkatest.Destination(t), "")
			topic := east.NewTopic(t, 2)
			east.Fill(t, topic, 20)
			east.Commit(t, topic, topic, 0, 9)
			protection := west.engine.CreateMirror(t, prefixed(east, "", topic))
			origin := map[string]*kafkatest.Cluster{"the source": east, "the standby": west.Cluster}[from]
			// The second drill finds nothing of the first.
			for range 2 {
				protection.WaitCaughtUp(t, east, topic)
				drill := west.engine.CreateMirror(t, drillOf(origin, topic))
				waitCopied(t, east, topic, west, "drill."+topic)
				west.WaitCommitted(t, "drill."+topic, "drill."+topic, 0, 9)
				stop := east.Load(t, topic)
				drill.Run(t, api.CommandStop)
				west.Fill(t, "drill."+topic, 5)
				west.Commit(t, "drill."+topic, "drill."+topic, 0, 15)
				kafkatest.WaitProgress(t, east, west.Cluster, topic)
				assertTopics(t, drill.Status(t), "drill."+topic)

				drill.Delete(t, api.Options{})
				if stop(); west.HasTopic(t, "drill."+topic) || hasGroup(t, west.Cluster, "drill."+topic) {
					t.Fatal("the drill has left its topic or its group")
				}
			}
			protection.WaitCaughtUp(t, east, topic)
			if status, offset := protection.Status(t), west.Committed(t, topic, topic, 0); len(status.Problems) > 0 || offset != 9 {
				t.Errorf("the real mirror has the problems %v, and its group is at %d", status.Problems, offset)
			}
		})
	}
}

func TestADrillDeletesATopicThatItHasRebuilt(t *testing.T) {
	t.Parallel()
	east, west := kafkatest.Source(t), newSite(t, kafkatest.Destination(t), "")
	topic := east.NewTopic(t, 1)
	east.Fill(t, topic, 5)
	west.engine.DeleteAtCleanup(api.SideTopic("drill." + topic))
	west.engine.CLI(t, "create", "--mirror", "drill", "--source-bootstrap-server", east.Bootstrap(), "--topics", topic,
		"--topic-prefix", "drill.", "--group-prefix", "drill.", "--delete-on-destroy")
	drill := &enginetest.Mirror{Name: "drill", Engine: west.engine}
	waitCopied(t, east, topic, west, "drill."+topic)
	west.Fill(t, "drill."+topic, 1)
	drill.WaitFailed(t, "drill."+topic, 0, api.CauseDiverged)
	drill.Rebuild(t)
	waitCopied(t, east, topic, west, "drill."+topic)

	drill.Run(t, api.CommandStop)
	must.Mention(t, west.engine.CLI(t, "delete", "--mirror", "drill"), "and the topics that it created")
	if west.HasTopic(t, "drill."+topic) {
		t.Error("the rebuilt topic is still there")
	}
}

func TestADrillDeletesOnlyWhatItCreated(t *testing.T) {
	t.Parallel()
	east, west := kafkatest.Source(t), newSite(t, kafkatest.Destination(t), "")
	mark := kafkatest.Name("only")
	created, adopted, replaced, forgotten := mark+"-created", mark+"-adopted", mark+"-replaced", mark+"-forgotten"
	for _, topic := range []string{created, adopted, replaced, forgotten} {
		east.CreateTopic(t, topic, 1)
		east.Fill(t, topic, 5)
	}
	west.CreateTopic(t, "drill."+adopted, 1)
	own := west.NewTopic(t, 1)
	west.Commit(t, "drill."+mark+"-shared", own, 0, 0)
	for _, group := range []string{mark + "-shared", mark + "-drilled"} {
		east.Commit(t, group, created, 0, 3)
	}
	drill := west.engine.CreateMirror(t, drillOf(east, mark))
	for _, topic := range []string{created, adopted, replaced, forgotten} {
		waitCopied(t, east, topic, west, "drill."+topic)
	}
	west.WaitCommitted(t, "drill."+mark+"-shared", "drill."+created, 0, 3)
	west.WaitCommitted(t, "drill."+mark+"-drilled", "drill."+created, 0, 3)
	drill.Run(t, api.CommandStop)
	drill.Run(t, api.CommandForget, forgotten)
	west.DeleteTopic(t, "drill."+replaced)
	west.CreateTopic(t, "drill."+replaced, 1)

	result, err := west.engine.API(t).DeleteMirror(patient(t), drill.Name, api.Options{DryRun: true})
	must.Succeed(t, err)
	i := slices.IndexFunc(result.Plan.Warnings, func(w api.Warning) bool { return w.Summary == "Topics will be deleted" && w.Irreversible })
	if i < 0 || strings.Contains(result.Plan.Warnings[i].Detail, adopted) || strings.Contains(result.Plan.Warnings[i].Detail, "-shared") {
		t.Fatalf("the plan says %v", result.Plan.Warnings)
	}
	must.Mention(t, result.Plan.Warnings[i].Detail, "drill."+created, "drill."+mark+"-drilled")
	drill.Delete(t, api.Options{})

	got := fmt.Sprint(west.HasTopic(t, "drill."+created), hasGroup(t, west.Cluster, "drill."+mark+"-drilled"),
		west.HasTopic(t, "drill."+adopted), west.HasTopic(t, "drill."+replaced), west.HasTopic(t, "drill."+forgotten), west.Committed(t, "drill."+mark+"-shared", own, 0))
	if want := "false false true true true 0"; got != want {
		t.Errorf("of the created topic and group, the adopted, replaced and forgotten topics, and the shared group's offset, there remain %s; want %s", got, want)
	}
}
