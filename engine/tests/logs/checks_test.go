package logs

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// requireStillMirrors writes to a partition of the source, and waits for the copy.
func requireStillMirrors(t *testing.T, m *enginetest.Mirror, source *kafkatest.Cluster, topic string, partition int32) {
	t.Helper()
	records := kafkatest.Records(topic, partition, 3)
	source.Produce(t, records)
	m.WaitPartition(t, topic, partition, "goes on", func(p api.PartitionStatus) bool {
		return p.State == api.StateMirroring && p.DestinationOffset == records[2].Offset+1
	})
}

func TestAForeignWriteFailsAnIdlePartitionAlone(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 2)
	source.Fill(t, topic, 123)
	m := startMirror(t, source, destination, topic)
	m.WaitCaughtUp(t, source, topic)

	destination.Produce(t, kafkatest.Records(topic, 0, 1))

	failed := m.WaitFailed(t, topic, 0, api.CauseDiverged)
	must.Mention(t, failed.ErrorMessage, "123", "--rebuild")
	requireEqual(t, "the retry count", -1, failed.RetryAttempt)
	source.Produce(t, kafkatest.Records(topic, 0, 5))
	requireStillMirrors(t, m, source, topic, 1)
	requireEqual(t, "the failed partition's log end", 124, destination.EndOffsets(t, topic)[0])
}

func TestAForeignWriteDisplacesAtMostOneBatch(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 2)
	source.Fill(t, topic, 123)
	proxy := destination.Proxy(t)
	spec := enginetest.Spec(source)
	spec.Batching = api.BatchingPreserve
	m := enginetest.Start(t, destination, enginetest.Options{Bootstrap: proxy.Bootstrap()}).CreateMirror(t, spec, topic)
	m.WaitCaughtUp(t, source, topic)

	hold := proxy.HoldRequest(kafkatest.Writes(topic))
	for range 3 {
		source.Produce(t, kafkatest.Records(topic, 0, 10))
	}
	hold.Wait(t)
	destination.Produce(t, kafkatest.Records(topic, 0, 1))
	hold.Release()

	must.Mention(t, m.WaitFailed(t, topic, 0, api.CauseDiverged).ErrorMessage, "123", "124", "--rebuild")
	requireStillMirrors(t, m, source, topic, 1)
	requireEqual(t, "the failed partition's log end", 123+1+10, destination.EndOffsets(t, topic)[0])
}

func TestAForeignWriteJustBeforeAMarkerIsNotCountedAsMirrored(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 1)
	proxy := destination.Proxy(t)
	spec := enginetest.Spec(source)
	// No check of the idle partition may come between the marker and the batch after it.
	spec.RefreshInterval = "1h"
	m := enginetest.Start(t, destination, enginetest.Options{Bootstrap: proxy.Bootstrap()}).CreateMirror(t, spec, topic)

	hold := proxy.HoldRequest(kafkatest.Pads(topic))
	transactor := source.Transactor(t)
	transactor.Produce(t, kafkatest.Records(topic, 0, 123))
	transactor.Commit(t)
	hold.Wait(t)
	destination.Produce(t, kafkatest.Records(topic, 0, 1))
	source.Fill(t, topic, 10)
	hold.Release()

	must.Mention(t, m.WaitFailed(t, topic, 0, api.CauseDiverged).ErrorMessage, "wrote to the destination at offset 123")
	spec.State = api.Stopped
	m.Put(t, spec)
	m.WaitPartition(t, topic, 0, "has mirrored what came before the foreign write", func(p api.PartitionStatus) bool {
		return p.LastMirroredOffset != nil && *p.LastMirroredOffset == 123
	})
}

func TestAStopReportsAForeignWriteThatItIsTheFirstToFind(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 1)
	source.Fill(t, topic, 10)
	m := startUnrefreshedMirror(t, source, destination, topic)
	m.WaitCaughtUp(t, source, topic)

	destination.Produce(t, kafkatest.Records(topic, 0, 1))
	m.Run(t, api.CommandStop)
	must.Mention(t, m.WaitProblem(t, api.ProblemDivergedAtStop, topic).Detail, topic, "partition 0", "wrote to the destination at offset 10")
	m.Run(t, api.CommandAcknowledge)
	m.WaitNoProblem(t, api.ProblemDivergedAtStop, topic)
}

func TestAStopReportsAForeignWriteToAPartitionThatHadFailedForAnotherReason(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 1)
	source.Fill(t, topic, 10)
	m := startMirror(t, source, destination, topic)
	m.WaitCaughtUp(t, source, topic)
	source.DeleteTopic(t, topic)
	m.WaitFailed(t, topic, 0, api.CauseSourceTopicDeleted)

	destination.Produce(t, kafkatest.Records(topic, 0, 1))
	m.Run(t, api.CommandStop)
	must.Mention(t, m.WaitProblem(t, api.ProblemDivergedAtStop, topic).Detail, "wrote to the destination at offset 10")
}

func TestAForeignWriteWhileTheEngineIsDownIsNotTakenForACopy(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 2)
	source.Fill(t, topic, 123)
	m := startMirror(t, source, destination, topic)
	m.WaitCaughtUp(t, source, topic)

	m.Engine.Terminate(t)
	// The log ends stay plausible: only the tail tells.
	destination.Produce(t, kafkatest.Records(topic, 0, 10))
	source.Fill(t, topic, 10)
	source.Fill(t, topic, 10)
	m.Engine.Restart(t)

	m.WaitPartition(t, topic, 0, "fails", func(p api.PartitionStatus) bool { return p.State == api.StateFailed && p.Cause.NeedsRebuild() })
	requireStillMirrors(t, m, source, topic, 1)
	requireEqual(t, "the failed partition's log end", 133, destination.EndOffsets(t, topic)[0])
}

func TestADeletedSourceTopicFailsForGood(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic, other := source.NewTopic(t, 1), source.NewTopic(t, 1)
	source.Fill(t, topic, 10)
	m := startMirror(t, source, destination, topic, other)
	m.WaitCaughtUp(t, source, topic, other)

	source.DeleteTopic(t, topic)

	must.Mention(t, m.WaitFailed(t, topic, 0, api.CauseSourceTopicDeleted).ErrorMessage, topic)
	for range 3 {
		waitForRefresh(t, m)
		p := m.WaitTopic(t, topic, "is listed", func(api.TopicStatus) bool { return true }).Partitions[0]
		if p.State != api.StateFailed || p.RetryAttempt != -1 {
			t.Fatalf("a refresh later the partition is %s, at retry %d", p.State, p.RetryAttempt)
		}
	}
	requireStillMirrors(t, m, source, other, 0)
	requireEqual(t, "the records that the destination keeps", 10, len(destination.Read(t, topic, 0, kafkatest.ReadCommitted)))
}

// waitForRefresh waits until the mirror has looked at the source's topics once more.
func waitForRefresh(t *testing.T, m *enginetest.Mirror) {
	t.Helper()
	round := func(status api.MirrorStatus) api.TaskStatus {
		i := slices.IndexFunc(status.Tasks, func(task api.TaskStatus) bool { return task.Task == api.TaskTopics })
		if i < 0 {
			return api.TaskStatus{}
		}
		return status.Tasks[i]
	}
	before := round(m.Status(t))
	m.WaitStatus(t, "the next refresh", func(status api.MirrorStatus) error {
		if now := round(status); now.LastSuccess.Equal(before.LastSuccess) && now.Errors == before.Errors {
			return fmt.Errorf("the task is still at %+v", now)
		}
		return nil
	})
}

// recreate replaces a topic with one that holds batches of the given sizes.
func recreate(t *testing.T, cluster *kafkatest.Cluster, topic string, batches ...int) {
	t.Helper()
	cluster.DeleteTopic(t, topic)
	admin := cluster.Admin(t)
	// ZooKeeper keeps the name for a while after the brokers have dropped the topic.
	kafkatest.Eventually(t, "the name is free", func() error {
		_, err := admin.CreateTopic(t.Context(), 1, 1, nil, topic)
		return err
	})
	cluster.EndOffsets(t, topic)
	for _, records := range batches {
		cluster.Fill(t, topic, records)
	}
}

func TestAReplacedTopicIsNeverContinued(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	changes := map[api.Cause]func(topic string){
		api.CauseSourceTopicRecreated:      func(topic string) { recreate(t, source, topic, 10, 10) },
		api.CauseDestinationTopicRecreated: func(topic string) { recreate(t, destination, topic) },
		api.CauseDestinationTopicDeleted:   func(topic string) { destination.DeleteTopic(t, topic) },
	}
	other := source.NewTopic(t, 1)
	m := startMirror(t, source, destination, other)
	topics := map[api.Cause]string{}
	for cause := range changes {
		topics[cause] = source.NewTopic(t, 1)
		source.Fill(t, topics[cause], 10)
		m.PutTopic(t, topics[cause], api.TopicSpec{})
		m.WaitCaughtUp(t, source, topics[cause])
	}

	// An engine that saw the moment between deletion and creation would name the deletion.
	m.Engine.Freeze()
	for cause, change := range changes {
		change(topics[cause])
	}
	m.Engine.Thaw()

	for cause, topic := range topics {
		must.Mention(t, m.WaitFailed(t, topic, 0, cause).ErrorMessage, "--rebuild")
	}
	requireStillMirrors(t, m, source, other, 0)
	requireEqual(t, "the log end under a new source topic", []int64{10}, destination.EndOffsets(t, topics[api.CauseSourceTopicRecreated]))
	requireEqual(t, "the new destination topic's log end", []int64{0}, destination.EndOffsets(t, topics[api.CauseDestinationTopicRecreated]))
	requireEqual(t, "whether the deleted topic is back", false, destination.HasTopic(t, topics[api.CauseDestinationTopicDeleted]))
}

func TestAnotherClusterAtTheSourcesAddressFailsOnlyItsMirror(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic, other := source.NewTopic(t, 1), source.NewTopic(t, 1)
	source.Fill(t, topic, 10)
	const impostor = "AnotherClusterAAAAAAAA"
	var replaced atomic.Bool
	proxy := source.Proxy(t)
	proxy.RewriteReplies(func(_ kmsg.Request, response kmsg.Response) {
		if metadata, ok := response.(*kmsg.MetadataResponse); ok && replaced.Load() {
			metadata.ClusterID = kmsg.StringPtr(impostor)
		}
	})
	m := startMirror(t, proxy.Cluster, destination, topic)
	direct := m.Engine.CreateMirror(t, enginetest.Spec(source), other)
	m.WaitCaughtUp(t, source, topic)
	pinned := m.Status(t).SourceClusterID

	replaced.Store(true)

	must.Mention(t, m.WaitFailed(t, topic, 0, api.CauseSourceClusterChanged).ErrorMessage, pinned, impostor)
	source.Fill(t, topic, 10)
	requireStillMirrors(t, direct, source, other, 0)
	requireEqual(t, "the failed partition's log end", []int64{10}, destination.EndOffsets(t, topic))

	replaced.Store(false)
	m.Run(t, api.CommandRecover)
	m.WaitCaughtUp(t, source, topic)
}

func TestACorruptBatchIsNeverWritten(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 2)
	source.Fill(t, topic, 10)
	var damaged atomic.Bool
	proxy := source.Proxy(t)
	proxy.RewriteReplies(func(_ kmsg.Request, response kmsg.Response) {
		if fetch, ok := response.(*kmsg.FetchResponse); ok && damaged.Load() {
			damageLastBatch(fetch)
		}
	})
	m := startMirror(t, proxy.Cluster, destination, topic)
	m.WaitCaughtUp(t, source, topic)

	damaged.Store(true)
	source.Fill(t, topic, 10)

	must.Mention(t, m.WaitFailed(t, topic, 0, api.CauseUnreadableBatch).ErrorMessage, "offset 10", "checksum")
	requireStillMirrors(t, m, source, topic, 1)
	requireEqual(t, "the failed partition's log end", 10, destination.EndOffsets(t, topic)[0])

	damaged.Store(false)
	m.Run(t, api.CommandRecover)
	m.WaitCaughtUp(t, source, topic)
}

// damageLastBatch flips a bit in what partition 0 returns.
func damageLastBatch(fetch *kmsg.FetchResponse) {
	for _, topic := range fetch.Topics {
		for _, p := range topic.Partitions {
			if p.Partition == 0 && len(p.RecordBatches) > 0 {
				p.RecordBatches[len(p.RecordBatches)-1] ^= 1
			}
		}
	}
}

func TestADestinationWithoutMarkersIsRefused(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	proxy := destination.Proxy(t)
	proxy.RewriteReplies(func(_ kmsg.Request, response kmsg.Response) {
		if versions, ok := response.(*kmsg.ApiVersionsResponse); ok {
			versions.ApiKeys = slices.DeleteFunc(versions.ApiKeys, func(key kmsg.ApiVersionsResponseApiKey) bool {
				return key.ApiKey == kmsg.WriteTxnMarkers.Int16()
			})
		}
	})
	engine := enginetest.Start(t, destination, enginetest.Options{Bootstrap: proxy.Bootstrap()})

	_, err := engine.API(t).PutMirror(t.Context(), "refused", enginetest.Spec(source), api.Options{})

	requireEqual(t, "the error's code", api.CodeUnsupported, api.CodeOf(err))
	must.Mention(t, err.Error(), "WriteTxnMarkers")
}
