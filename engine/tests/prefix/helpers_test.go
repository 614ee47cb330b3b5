package prefix

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// site is a cluster with the engine beside it.
type site struct {
	*kafkatest.Cluster
	engine *enginetest.Engine
}

func newSite(t *testing.T, cluster *kafkatest.Cluster, stateTopic string) site {
	t.Helper()
	return site{cluster, enginetest.Start(t, cluster, enginetest.Options{StateTopic: stateTopic})}
}

// newSites returns the shared clusters, whose engines can read each other's state.
func newSites(t *testing.T) (east, west site) {
	t.Helper()
	west = newSite(t, kafkatest.Destination(t), "")
	return newSite(t, kafkatest.Source(t), west.engine.Options.StateTopic), west
}

// prefixed selects every topic and group that has the mark in its name, as ".*" would on clusters of the test's own.
func prefixed(source *kafkatest.Cluster, prefix, mark string) api.MirrorSpec {
	spec := enginetest.Spec(source)
	spec.TopicPrefix, spec.GroupPrefix = prefix, prefix
	spec.Topics.Include, spec.Groups.Include = []string{".*" + mark + ".*"}, []string{".*" + mark + ".*"}
	return spec
}

// waitCopied waits until the copy has the log ends of the original, and the same records at the same offsets.
func waitCopied(t *testing.T, from *kafkatest.Cluster, original string, to site, copied string) {
	t.Helper()
	to.engine.DeleteAtCleanup(copied)
	ends := from.StableOffsets(t, original)
	kafkatest.Eventually(t, copied+" has the log ends of "+original, func() error {
		if !to.HasTopic(t, copied) || !slices.Equal(to.EndOffsets(t, copied), ends) {
			return fmt.Errorf("they are not %v", ends)
		}
		return nil
	})
	for partition := range int32(len(ends)) {
		must.Succeed(t, kafkatest.Diff(from.Read(t, original, partition, kafkatest.ReadCommitted), to.Read(t, copied, partition, kafkatest.ReadUncommitted)))
	}
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
	t.Cleanup(cancel)
	return ctx
}

func (s site) plan(t *testing.T, mirror string, spec api.MirrorSpec) (api.Plan, error) {
	t.Helper()
	result, err := s.engine.API(t).PutMirror(patient(t), mirror, spec, api.Options{DryRun: true})
	return result.Plan, err
}

func refused(t *testing.T, err error, code api.Code, words ...string) {
	t.Helper()
	if api.CodeOf(err) != code {
		t.Fatalf("got %q (%v), want %q", api.CodeOf(err), err, code)
	}
	must.Mention(t, err.Error(), words...)
}

// waitSkipped waits for a round of discovery that leaves a topic out.
func waitSkipped(t *testing.T, m *enginetest.Mirror, topic, reason string) api.MirrorStatus {
	t.Helper()
	return m.WaitStatus(t, "discovery leaves out "+topic, func(status api.MirrorStatus) error {
		for _, task := range status.Tasks {
			if i := slices.IndexFunc(task.Skipped, func(s api.Skip) bool { return s.Name == topic }); i >= 0 {
				must.Mention(t, task.Skipped[i].Reason, reason)
				return nil
			}
		}
		return fmt.Errorf("the tasks are %+v", status.Tasks)
	})
}

func assertTopics(t *testing.T, status api.MirrorStatus, want ...string) {
	t.Helper()
	var got []string
	for _, topic := range status.Topics {
		got = append(got, topic.Topic)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("mirror %s has the topics %q, want %q", status.Mirror, got, want)
	}
}

// mirrorUnderAPrefix takes a trimmed log with transactions, a config and a group through a promotion.
func mirrorUnderAPrefix(t *testing.T, source *kafkatest.Cluster) {
	t.Helper()
	west := newSite(t, kafkatest.Destination(t), "")
	topic := source.NewTopic(t, 2, "retention.ms=123456789")
	group, copied := topic+"-readers", "east."+topic
	source.Fill(t, topic, 30)
	source.DeleteRecords(t, topic, 0, 12)
	source.Commit(t, group, topic, 1, 17)
	stop := source.Load(t, topic)
	spec := prefixed(source, "east.", topic)
	spec.GroupPrefix = "from-east-"
	m := west.engine.CreateMirror(t, spec)
	stop()

	waitCopied(t, source, topic, west, copied)
	west.WaitCommitted(t, "from-east-"+group, copied, 1, 17)
	if got := west.TopicConfigs(t, copied)["retention.ms"]; got != "123456789" || west.HasTopic(t, topic) {
		t.Fatalf("the copy has the retention %q, or there is a topic without the prefix", got)
	}
	west.engine.CLI(t, "verify", "--mirror", m.Name, "--topics", topic)
	west.engine.CLI(t, "doctor", "--mirror", m.Name)
	if records := west.engine.Metric(t, `kafka_mirror_copied_records_total\{.*topic="`+copied+`".*\}`); records < 48 {
		t.Errorf("the metrics count %v records under the copy's name", records)
	}
	// Commands take either name.
	m.Run(t, api.CommandPause, copied)
	m.Run(t, api.CommandResume, topic)
	source.Commit(t, group, topic, 1, 25)
	m.Run(t, api.CommandPromote)
	if got := west.Committed(t, "from-east-"+group, copied, 1); got != 25 {
		t.Errorf("the group resumes at %d, want 25", got)
	}
	west.AssertNextOffset(t, copied, 0, source.EndOffsets(t, topic)[0])
}
