package logs

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

const anHour = "3600000"

func overriding(source *kafkatest.Cluster, overrides api.ConfigOverrides) api.MirrorSpec {
	spec := enginetest.Spec(source)
	spec.ConfigOverrides = overrides
	return spec
}

func produceAged(t *testing.T, cluster *kafkatest.Cluster, topic string, count int, age time.Duration) {
	t.Helper()
	records := kafkatest.Records(topic, 0, count)
	for _, r := range records {
		r.Timestamp = time.Now().Add(-age)
	}
	cluster.Produce(t, records)
}

func waitStart(t *testing.T, cluster *kafkatest.Cluster, topic string, least int64) {
	t.Helper()
	kafkatest.Eventually(t, "the log start moves", func() error {
		if start := cluster.StartOffsets(t, topic)[0]; start < least {
			return fmt.Errorf("it is %d, want %d", start, least)
		}
		return nil
	})
}

func waitCopied(t *testing.T, m *enginetest.Mirror, source *kafkatest.Cluster, topic string) {
	t.Helper()
	end := source.EndOffsets(t, topic)[0]
	m.WaitPartition(t, topic, 0, "catches up", func(p api.PartitionStatus) bool { return p.State == api.StateMirroring && p.DestinationOffset == end })
}

func requireWarning(t *testing.T, result api.Result, summary string, parts ...string) api.Warning {
	t.Helper()
	i := slices.IndexFunc(result.Plan.Warnings, func(w api.Warning) bool { return strings.Contains(w.Summary, summary) })
	if i < 0 {
		t.Fatalf("no warning says %q: %+v", summary, result.Plan.Warnings)
	}
	must.Mention(t, result.Plan.Warnings[i].Detail, parts...)
	return result.Plan.Warnings[i]
}

// requireNoLoss puts the spec again, which returns after a refresh, and asks everything that reports a loss.
func requireNoLoss(t *testing.T, m *enginetest.Mirror, spec api.MirrorSpec) {
	t.Helper()
	spec.RateLimitBytesPerSecond = 1 << 40
	m.Put(t, spec)
	m.WaitStatus(t, "the mirror is ready", func(status api.MirrorStatus) error {
		if !status.FailoverReady {
			return fmt.Errorf("it is not: %s", status.FailoverReadyReason)
		}
		return nil
	})
	requireVerified(t, m)
	m.Engine.CLI(t, "doctor", "--mirror", m.Name)
}

func TestAShorterRetentionThatTheUserChoseIsNoLoss(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic, group := source.NewTopic(t, 1), kafkatest.Name("slow")
	produceAged(t, source, topic, 100, 2*time.Hour)
	source.Commit(t, group, topic, 0, 10)
	m := startMirror(t, source, destination, topic)
	m.WaitCaughtUp(t, source, topic)

	spec := overriding(source, api.ConfigOverrides{"retention.ms": anHour})
	warning := requireWarning(t, m.Put(t, spec), "Records will be deleted", topic, "retention.ms of 3600000 in place of 604800000", "100 offsets")
	requireEqual(t, "whether the deletion is irreversible", true, warning.Irreversible)
	waitStart(t, destination, topic, 100)

	// The copy goes on at the right offset after the broker has emptied it, in a new process too.
	m.Engine.Restart(t)
	produceAged(t, source, topic, 50, 2*time.Hour)
	waitStart(t, destination, topic, 150)
	source.Fill(t, topic, 50)
	waitCopied(t, m, source, topic)
	requireNoLoss(t, m, spec)
	requireEqual(t, "the records that verify compared", 50, requireVerified(t, m))
	m.Run(t, api.CommandPromote)
	requireEqual(t, "the offset of a group that is behind the retention", 150, destination.Committed(t, group, topic, 0))
	requireEqual(t, "the retention after the failover", anHour, destination.TopicConfigs(t, topic)["retention.ms"])

	m.Run(t, api.CommandStart)
	requireNoLoss(t, m, spec)

	// Without the override the same records are missing, and a rebuild brings them back.
	requireWarning(t, m.Put(t, enginetest.Spec(source)), "Deleted records do not come back", topic)
	requireDropped(t, m, topic, 150)
	m.Rebuild(t)
	m.WaitCaughtUp(t, source, topic)
}

func TestALossWithinTheChosenRetentionIsStillReported(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 1)
	source.Fill(t, topic, 100)
	m := enginetest.Start(t, destination, enginetest.Options{}).CreateMirror(t, overriding(source, api.ConfigOverrides{"retention.ms": anHour}), topic)
	m.WaitCaughtUp(t, source, topic)
	m.Engine.Terminate(t)
	destination.DeleteRecords(t, topic, 0, 40)
	m.Engine.Restart(t)
	requireDropped(t, m, topic, 40)
}

func TestACopyThatExpiresWhileItIsWrittenKeepsItsOffsets(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	bySize, byAge := source.NewTopic(t, 1, "segment.bytes=1048576"), source.NewTopic(t, 1)
	spec := enginetest.Spec(source)
	m := enginetest.Start(t, destination, enginetest.Options{}).CreateMirror(t, spec)
	requireWarning(t, m.PutTopic(t, bySize, api.TopicSpec{}.WithOverrides(api.ConfigOverrides{"retention.bytes": "1048576"})),
		"Copies will keep less", "retention.bytes of 1048576 in place of unlimited")
	m.PutTopic(t, byAge, api.TopicSpec{}.WithOverrides(api.ConfigOverrides{"retention.ms": "1"}))
	transactor := source.Transactor(t)
	for range 3 {
		before := source.EndOffsets(t, bySize)[0]
		for range 3 {
			records := kafkatest.Records(bySize, 0, 900)
			for _, r := range records {
				r.Value = make([]byte, 1000)
			}
			source.Produce(t, records, kgo.ProducerBatchCompression(kgo.NoCompression()))
			transactor.Produce(t, kafkatest.Records(byAge, 0, 10))
			transactor.Commit(t)
		}
		waitStart(t, destination, bySize, before+1)
		waitStart(t, destination, byAge, source.EndOffsets(t, byAge)[0])
	}
	waitCopied(t, m, source, bySize)
	requireNoLoss(t, m, spec)
	m.Run(t, api.CommandPromote)
	requireEqual(t, "the size limit after the failover", "1048576", destination.TopicConfigs(t, bySize)["retention.bytes"])
	for _, topic := range []string{bySize, byAge} {
		destination.AssertNextOffset(t, topic, 0, source.EndOffsets(t, topic)[0])
	}
}

func TestOnlyALongerRetentionOutlastsTheSourcesLogStart(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	archive, brief := source.NewTopic(t, 1), source.NewTopic(t, 1)
	m := enginetest.Start(t, destination, enginetest.Options{}).CreateMirror(t, overriding(source, api.ConfigOverrides{"retention.ms": anHour}), brief)
	m.PutTopic(t, archive, api.TopicSpec{}.WithOverrides(api.ConfigOverrides{"retention.ms": "-1"}))
	source.Fill(t, archive, 100)
	source.Fill(t, brief, 100)
	m.WaitCaughtUp(t, source, archive, brief)

	m.Engine.Terminate(t)
	source.DeleteRecords(t, archive, 0, 40)
	m.Engine.Restart(t)
	for _, start := range []int64{40, 50} {
		source.DeleteRecords(t, brief, 0, start)
		waitStart(t, destination, brief, start)
	}
	requireEqual(t, "the start of the longer copy", 0, destination.StartOffsets(t, archive)[0])
	requireVerified(t, m)

	result, err := m.Engine.API(t).PutTopic(t.Context(), m.Name, archive, api.TopicSpec{}, api.Options{DryRun: true})
	must.Succeed(t, err)
	requireWarning(t, result, "Records will be deleted", "retention.ms of 3600000 in place of unlimited")
	requireEqual(t, "the retention after a plan", "-1", destination.TopicConfigs(t, archive)["retention.ms"])
}

func TestAFailbackSaysWhichOlderRecordsTheOldPrimaryLoses(t *testing.T) {
	t.Parallel()
	primary, standby := sharedClusters(t)
	brief, late, whole := primary.NewTopic(t, 1), primary.NewTopic(t, 1), primary.NewTopic(t, 1)
	for _, topic := range []string{brief, late, whole} {
		primary.Fill(t, topic, 100)
	}
	forward := enginetest.Start(t, standby, enginetest.Options{}).CreateMirror(t, enginetest.Spec(primary), whole)
	forward.PutTopic(t, brief, api.TopicSpec{}.WithOverrides(api.ConfigOverrides{"retention.ms": anHour}))
	forward.PutTopic(t, late, api.TopicSpec{StartFrom: api.Latest})
	waitCopied(t, forward, primary, late)
	primary.Fill(t, late, 10)
	for _, topic := range []string{brief, late, whole} {
		waitCopied(t, forward, primary, topic)
	}
	forward.Run(t, api.CommandPromote)

	back := enginetest.Start(t, primary, enginetest.Options{StateTopic: forward.Engine.Options.StateTopic}).CreateMirror(t, enginetest.Spec(standby))
	plan := func(topic string) api.Result {
		result, err := back.Engine.API(t).PutTopic(t.Context(), back.Name, topic, api.TopicSpec{}, api.Options{DryRun: true})
		must.Succeed(t, err)
		return result
	}
	const loses = "will lose older records"
	warning := requireWarning(t, plan(brief), loses, brief, "retention.ms of 3600000 in place of 604800000", "configs.exclude")
	requireEqual(t, "whether the loss is irreversible", true, warning.Irreversible)
	requireWarning(t, plan(late), loses, late, "100 offsets below the source's log start")

	spec := enginetest.Spec(standby)
	spec.Configs.Exclude = []string{"retention.*"}
	keeping := back.Engine.CreateMirror(t, spec)
	for _, result := range []api.Result{back.PutTopic(t, whole, api.TopicSpec{}), keeping.PutTopic(t, brief, api.TopicSpec{}), keeping.PutTopic(t, late, api.TopicSpec{})} {
		if slices.ContainsFunc(result.Plan.Warnings, func(w api.Warning) bool { return strings.Contains(w.Summary, loses) }) {
			t.Errorf("a failback that deletes nothing has the warnings %+v", result.Plan.Warnings)
		}
	}
	// A refresh has come once another topic has followed the source's log start.
	waitCopied(t, keeping, standby, late)
	waitCopied(t, keeping, standby, brief)
	for _, start := range []int64{10, 20} {
		standby.DeleteRecords(t, whole, 0, start)
		waitStart(t, primary, whole, start)
	}
	requireEqual(t, "the log start under the exclusion that the plan advises", 0, primary.StartOffsets(t, late)[0])
	requireEqual(t, "whether the shorter retention was copied", false, primary.TopicConfigs(t, brief)["retention.ms"] == anHour)
}
