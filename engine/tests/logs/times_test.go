package logs

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/securitytest"
)

// hour returns a time in the history of these tests, which is far older than its copy.
func hour(n int) time.Time { return time.Date(2020, time.March, 1, n, 0, 0, 0, time.UTC) }

// hourly returns a record for each of the hours.
func hourly(topic string, partition int32, hours ...int) []*kgo.Record {
	records := kafkatest.Records(topic, partition, len(hours))
	for i, n := range hours {
		records[i].Timestamp = hour(n)
	}
	return records
}

// kafkasOffset returns the broker's own answer for partition 0, which is -1 for none.
func kafkasOffset(t *testing.T, cluster *kafkatest.Cluster, topic string, at time.Time) int64 {
	t.Helper()
	listed, err := cluster.Admin(t).ListOffsetsAfterMilli(t.Context(), at.UnixMilli(), topic)
	must.Succeed(t, err)
	must.Succeed(t, listed.Error())
	// The client puts the log end, which has no timestamp, in the place of a missing answer.
	if listed[topic][0].Timestamp < 0 {
		return -1
	}
	return listed[topic][0].Offset
}

// consumersOffsets returns the answers that follow from reading every committed record.
func consumersOffsets(t *testing.T, cluster *kafkatest.Cluster, topic string, at time.Time) (answers []api.PartitionOffset) {
	t.Helper()
	for partition, end := range cluster.StableOffsets(t, topic) {
		answer := api.PartitionOffset{Topic: topic, Partition: int32(partition), Result: api.OffsetOfEnd, Offset: end}
		records := cluster.Read(t, topic, answer.Partition, kafkatest.ReadCommitted)
		if i := slices.IndexFunc(records, func(r *kgo.Record) bool { return !r.Timestamp.Before(at) }); i >= 0 {
			answer.Result, answer.Offset, answer.Timestamp = api.OffsetOfRecord, records[i].Offset, new(records[i].Timestamp.UnixMilli())
		}
		answers = append(answers, answer)
	}
	return answers
}

func offsetsCommand(t *testing.T, m *enginetest.Mirror, at time.Time, args ...string) string {
	t.Helper()
	return m.Engine.CLI(t, append([]string{"offsets", "--mirror", m.Name, "--at", at.Format(time.RFC3339Nano)}, args...)...)
}

// enginesOffsets returns the command's answers, and apart from them their notes.
func enginesOffsets(t *testing.T, m *enginetest.Mirror, at time.Time) (answers []api.PartitionOffset, notes []string) {
	t.Helper()
	var report api.OffsetsReport
	must.Succeed(t, json.Unmarshal([]byte(offsetsCommand(t, m, at, "--json")), &report))
	for _, answer := range report.Partitions {
		notes, answer.Notes = append(notes, answer.Notes...), nil
		answers = append(answers, answer)
	}
	return answers, notes
}

// resetFromFile runs what kafka-consumer-groups.sh runs.
func resetFromFile(t *testing.T, cluster *kafkatest.Cluster, csv string, groupFlags ...string) {
	t.Helper()
	args := []string{"--bootstrap-server", cluster.Bootstrap(), "--reset-offsets", "--execute", "--from-file", securitytest.File(t, csv)}
	kafkatest.RunTool(t, kafkatest.Latest, "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", append(args, groupFlags...)...)
}

func TestOffsetsGivesTheSourcesAnswersForTransactionsThatWereCopiedLate(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 2, "retention.ms=-1")
	producer := source.Transactor(t)
	producer.Produce(t, slices.Concat(hourly(topic, 0, 0, 1, 2), hourly(topic, 1, 0)))
	producer.Commit(t)
	producer.Produce(t, hourly(topic, 0, 6, 23))
	producer.Abort(t)
	producer.Produce(t, slices.Concat(hourly(topic, 0, 5, 6, 12, 7), hourly(topic, 1, 9)))
	producer.Commit(t)
	source.Produce(t, hourly(topic, 0, 17, 18, 19))

	const token, readToken = "the-token-that-may-change-mirrors", "the-token-that-may-only-read-them"
	engine := enginetest.Start(t, destination, enginetest.Options{
		Token: token, Args: []string{"--token-file", securitytest.File(t, token), "--read-token-file", securitytest.File(t, readToken)},
	})
	link := source.Proxy(t)
	m := engine.CreateMirror(t, enginetest.Spec(link.Cluster), topic)
	m.WaitCaughtUp(t, source, topic)
	link.Down()
	m.Run(t, api.CommandStop)
	engine.Options.Token = readToken

	const firstPadding = 3
	requireEqual(t, "Kafka's answers for hours 6 and 18", []int64{firstPadding, firstPadding},
		[]int64{kafkasOffset(t, destination, topic, hour(6)), kafkasOffset(t, destination, topic, hour(18))})
	for _, at := range []time.Time{hour(-1), hour(2), hour(6), hour(7), hour(18), hour(20), time.Now().Add(time.Hour)} {
		want := consumersOffsets(t, source, topic, at)
		// A stop may have sealed the log with one more marker.
		for i, end := range destination.StableOffsets(t, topic) {
			if want[i].Result == api.OffsetOfEnd && end == want[i].Offset+1 {
				want[i].Offset = end
			}
		}
		got, _ := enginesOffsets(t, m, at)
		requireEqual(t, "the offsets for "+at.String(), want, got)
	}

	group := kafkatest.Name("group")
	resetFromFile(t, destination, offsetsCommand(t, m, hour(6), "--csv"), "--group", group)
	requireEqual(t, "the group's offsets", []int64{8, 2}, []int64{destination.Committed(t, group, topic, 0), destination.Committed(t, group, topic, 1)})

	// Applications take over: one transaction is aborted, one is committed and one stays open.
	moved := destination.Transactor(t)
	moved.Produce(t, hourly(topic, 0, 21))
	moved.Abort(t)
	moved.Produce(t, hourly(topic, 0, 22))
	moved.Commit(t)
	moved.Produce(t, hourly(topic, 0, 23))
	for at, note := range map[time.Time]string{hour(21): "is not the source's", hour(23): "an open transaction"} {
		got, notes := enginesOffsets(t, m, at)
		requireEqual(t, "after the failover, the offsets for "+at.String(), consumersOffsets(t, destination, topic, at), got)
		if !anyHolds(notes, note) {
			t.Errorf("the notes for %s are %q, want one with %q", at, notes, note)
		}
	}
	moved.Abort(t)
}

// fillSegments writes a record for each of hours 1 to 3. No two of them fit into a segment of 1 MiB.
func fillSegments(t *testing.T, cluster *kafkatest.Cluster, topic string) {
	t.Helper()
	for _, large := range hourly(topic, 0, 1, 2, 3) {
		large.Value = make([]byte, 600<<10)
		cluster.Produce(t, []*kgo.Record{large}, kgo.ProducerBatchCompression(kgo.NoCompression()))
	}
}

// Padding keeps its time in the index of the first segment, even once it is below the log start.
func TestOffsetsFindsRecordsThatTrimmedPaddingHidesFromKafka(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 1, "retention.ms=-1", "segment.bytes=1048576")
	producer := source.Transactor(t)
	producer.Produce(t, hourly(topic, 0, 0, 0))
	producer.Commit(t)
	fillSegments(t, source, topic)
	m := startMirror(t, source, destination, topic)
	m.WaitCaughtUp(t, source, topic)
	source.DeleteRecords(t, topic, 0, 3)
	destination.DeleteRecords(t, topic, 0, 3)

	requireEqual(t, "Kafka's answer", -1, kafkasOffset(t, destination, topic, hour(3)))
	for n := range 5 {
		got, _ := enginesOffsets(t, m, hour(n))
		requireEqual(t, "the offsets for "+hour(n).String(), consumersOffsets(t, source, topic, hour(n)), got)
	}
}

func TestOffsetsStepsOverTheGapsOfACompactedTopic(t *testing.T) {
	t.Parallel()
	source, destination := ownClusters(t)
	log := sparse(0, 100, 4)
	topic := plant(t, source, []seed{{log: log}}, compact, neverCleaned)
	m := startMirror(t, source, destination, topic)
	m.WaitPartition(t, topic, 0, "has no lag", func(p api.PartitionStatus) bool { return p.DestinationOffset == log.End() && p.Lag == 0 })

	for _, record := range log.Committed(0) {
		got, notes := enginesOffsets(t, m, time.UnixMilli(record.Timestamp))
		requireEqual(t, "the answer", []api.PartitionOffset{
			{Topic: topic, Result: api.OffsetOfRecord, Offset: record.Offset, Timestamp: &record.Timestamp},
		}, got)
		requireEqual(t, "its notes", nil, notes)
	}
}

func TestStatusThePlanAndDoctorNameTheTimesThatWereCopiedLate(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	late, prompt, dense := source.NewTopic(t, 1, "retention.ms=-1"), source.NewTopic(t, 1), source.NewTopic(t, 1, "retention.ms=-1")
	producer := source.Transactor(t)
	for n := range 3 {
		producer.Produce(t, slices.Concat(hourly(late, 0, n), kafkatest.Records(prompt, 0, 1)))
		producer.Commit(t)
	}
	source.Produce(t, hourly(dense, 0, 0, 1, 2))
	began := time.Now()
	// Nothing here may wait for a refresh.
	spec := enginetest.Spec(source)
	spec.RefreshInterval = "24h"
	m := enginetest.Start(t, destination, enginetest.Options{}).CreateMirror(t, spec, prompt, dense, late)
	m.WaitCaughtUp(t, source, prompt, dense, late)

	// The first padding is followed by the record of hour 1.
	problem := m.WaitProblem(t, api.ProblemCopiedLate, late)
	named := []string{late, "from " + hour(1).Format(time.RFC3339) + " to "}
	must.Mention(t, problem.Detail, named...)
	if to := hour(1).Add(time.Duration(problem.Count) * time.Second); to.Before(began.Add(-time.Second)) || to.After(time.Now()) {
		t.Errorf("the range ends at %s, and the copy began at %s", to, began)
	}
	m.WaitStatus(t, "the mirror is ready, and has only that problem", func(status api.MirrorStatus) error {
		if len(status.Problems) != 1 || !status.FailoverReady {
			return fmt.Errorf("it has %+v: %s", status.Problems, status.FailoverReadyReason)
		}
		return nil
	})
	plan, err := dryRun(t, m, api.CommandStop)
	must.Succeed(t, err)
	named = append(named, "kafka-mirror offsets --help")
	must.Mention(t, fmt.Sprint(plan.Warnings), named...)
	must.Mention(t, m.Engine.CLI(t, "doctor", "--mirror", m.Name), named...)

	m.Engine.Restart(t)
	problem = m.WaitProblem(t, api.ProblemCopiedLate, late)
	m.Run(t, api.CommandAcknowledge)
	m.WaitNoProblem(t, api.ProblemCopiedLate, late)

	// The range grows once the clock has moved on, and a stop stores it.
	kafkatest.Eventually(t, "the clock passes the range", func() error {
		if time.Since(hour(1)) < time.Duration(problem.Count+2)*time.Second {
			return errors.New("it has not")
		}
		return nil
	})
	for n := range 2 {
		producer.Produce(t, hourly(late, 0, 3+n))
		producer.Commit(t)
	}
	m.WaitCaughtUp(t, source, late)
	m.Run(t, api.CommandStop)
	m.WaitProblem(t, api.ProblemCopiedLate, late)
}

func TestTimesThatWereCopiedLateAreForgottenOncePastRetention(t *testing.T) {
	t.Parallel()
	source, destination := sharedClusters(t)
	topic := source.NewTopic(t, 1, "retention.ms=-1")
	producer := source.Transactor(t)
	for n := range 2 {
		producer.Produce(t, hourly(topic, 0, n))
		producer.Commit(t)
	}
	m := startMirror(t, source, destination, topic)
	m.WaitProblem(t, api.ProblemCopiedLate, topic)
	source.SetTopicConfigs(t, topic, "retention.ms=1000")
	m.WaitNoProblem(t, api.ProblemCopiedLate, topic)
}
