package mirror

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

const (
	// batchRecords makes a batch larger than what a fetch may ask for at limitedRate, so that each fetch brings one.
	batchRecords = 1000
	limitedRate  = 1 << 20
	// largeTransaction is the number of records in a transaction of five batches.
	largeTransaction = 4999
)

// transaction is the records of a committed transaction in partition 0.
type transaction []*kgo.Record

func (x transaction) end() int64 { return x[len(x)-1].Offset + 1 }

// newSmallBufferRig has one partition, which may hold back 512 KiB.
func newSmallBufferRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{source: kafkatest.Source(t), destination: kafkatest.Destination(t)}
	r.toSource, r.toDestination, r.topic = r.source.Proxy(t), r.destination.Proxy(t), r.source.NewTopic(t, 1)
	r.engine = enginetest.Start(t, r.destination, enginetest.Options{Bootstrap: r.toDestination.Bootstrap(), Args: []string{"--max-buffer-bytes=1048576"}})
	return r
}

func (r *rig) transactor(t *testing.T) *kafkatest.Transactor {
	t.Helper()
	return r.source.Transactor(t, kgo.ProducerBatchCompression(kgo.NoCompression()))
}

// commitInTurn has one producer commit a transaction of each size.
func (r *rig) commitInTurn(t *testing.T, sizes ...int) (all []transaction) {
	t.Helper()
	producer := r.transactor(t)
	for _, size := range sizes {
		records := kafkatest.Records(r.topic, 0, size)
		for batch := range slices.Chunk(records, batchRecords) {
			producer.Produce(t, batch)
		}
		producer.Commit(t)
		all = append(all, records)
	}
	return all
}

// commitOverlapping has each producer commit two transactions of two batches, so that one is open at every offset. They are returned in the order of the log.
func (r *rig) commitOverlapping(t *testing.T, count int) (all []transaction) {
	t.Helper()
	producers := make([]*kafkatest.Transactor, count)
	for i := range 3 * count {
		if i < count {
			producers[i] = r.transactor(t)
		} else {
			producers[i%count].Produce(t, all[i-count][batchRecords:])
			producers[i%count].Commit(t)
		}
		if i < 2*count {
			all = append(all, kafkatest.Records(r.topic, 0, 2*batchRecords))
			producers[i%count].Produce(t, all[i][:batchRecords])
		}
	}
	return all
}

func (r *rig) startLimited(t *testing.T) {
	t.Helper()
	spec := enginetest.Spec(r.toSource.Cluster)
	spec.RateLimitBytesPerSecond = limitedRate
	r.mirror = r.engine.CreateMirror(t, spec, r.topic)
}

// copyPart starts a limited mirror that gets no record from the offset unfetched on, and waits until it has copied up to another.
func (r *rig) copyPart(t *testing.T, unfetched, copied int64) {
	t.Helper()
	fetch := r.toSource.HoldRequest(func(request kmsg.Request) bool {
		fetch, ok := request.(*kmsg.FetchRequest)
		return ok && slices.ContainsFunc(fetch.Topics, func(topic kmsg.FetchRequestTopic) bool {
			return slices.ContainsFunc(topic.Partitions, func(p kmsg.FetchRequestTopicPartition) bool { return p.FetchOffset >= unfetched })
		})
	})
	r.startLimited(t)
	fetch.Wait(t)
	r.mirror.WaitPartition(t, r.topic, 0, "has copied what it may", func(p api.PartitionStatus) bool { return p.DestinationOffset >= copied })
}

// copyOverlapping leaves the copy inside the producers' first transactions, with the beginnings of their second ones in between.
func (r *rig) copyOverlapping(t *testing.T, producers int) (whole, unfinished []transaction) {
	t.Helper()
	all := r.commitOverlapping(t, producers)
	r.copyPart(t, all[producers][batchRecords].Offset, all[producers][0].Offset)
	return all[:producers], all[producers:]
}

// copyOneBatch returns once the destination has a transaction's first batch, and the engine waits for the reply.
func (r *rig) copyOneBatch(t *testing.T) *kafkatest.Hold {
	t.Helper()
	reply := r.toDestination.HoldReply(kafkatest.Writes(r.topic))
	r.startLimited(t)
	reply.Wait(t)
	return reply
}

// stopWithoutSource returns the partition's last mirrored offset.
func (r *rig) stopWithoutSource(t *testing.T) int64 {
	t.Helper()
	r.toSource.Down()
	r.mirror.Run(t, api.CommandStop)
	return *r.mirror.WaitState(t, r.topic, api.StateStopped).Partitions[0].LastMirroredOffset
}

// assertOnly checks that the destination has the transactions in full, and no other record.
func (r *rig) assertOnly(t *testing.T, whole ...transaction) {
	t.Helper()
	offsets := map[int64]bool{}
	for _, record := range slices.Concat(whole...) {
		offsets[record.Offset] = true
	}
	if got := len(r.destination.Read(t, r.topic, 0, kafkatest.ReadCommitted)); got != len(offsets) {
		t.Fatalf("the destination shows %d records, want the %d of %d whole transactions", got, len(offsets), len(whole))
	}
	source := r.source.Read(t, r.topic, 0, kafkatest.ReadCommitted)
	assertReads(t, r.destination, r.topic, 0, slices.DeleteFunc(source, func(record *kgo.Record) bool { return !offsets[record.Offset] }))
}

// assertReported checks which of the two problems of a stop among transactions the status has.
func (r *rig) assertReported(t *testing.T, want ...api.ProblemKind) {
	t.Helper()
	status := r.mirror.Status(t)
	for _, kind := range []api.ProblemKind{api.ProblemTransactionCut, api.ProblemRecordsLeftOut} {
		problem, found := enginetest.FindProblem(status, kind, r.topic)
		if found != slices.Contains(want, kind) {
			t.Fatalf("the problems are %+v, want %v", status.Problems, want)
		}
		if found {
			must.Mention(t, problem.Detail, api.PartitionLabel(r.topic, 0))
		}
	}
}

func TestAFailoverUnderARateLimitLeavesNoPartOfATransaction(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	all := r.commitInTurn(t, largeTransaction, largeTransaction)
	r.copyPart(t, all[1][3*batchRecords].Offset, all[0].end())

	r.stopWithoutSource(t)
	r.assertOnly(t, all[0])
	r.assertReported(t)
}

func TestAFailoverAmongOverlappingProducersLeavesNoPartOfATransaction(t *testing.T) {
	t.Parallel()
	for _, producers := range []int{2, 3} {
		t.Run(fmt.Sprint(producers, " producers"), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			whole, unfinished := r.copyOverlapping(t, producers)

			last := r.stopWithoutSource(t)
			r.assertOnly(t, whole...)
			r.assertReported(t, api.ProblemRecordsLeftOut)
			if want := unfinished[0][0].Offset; last != want {
				t.Errorf("the last mirrored offset is %d, want %d, where the first record was left out", last, want)
			}
			r.toSource.Up()
			kafkatest.Eventually(t, "verify finds the logs equal", func() error {
				if out := r.engine.TryCLI(t, "verify", "--mirror", r.mirror.Name); out.ExitCode != 0 {
					return fmt.Errorf("it gave %+v", out)
				}
				return nil
			})

			_, err := r.engine.API(t).Run(t.Context(), r.mirror.Name, api.CommandStart, api.CommandRequest{}, api.Options{})
			if err == nil {
				t.Fatal("a restart without a rebuild was accepted")
			}
			must.Mention(t, err.Error(), fmt.Sprint("at offset ", last), "rebuild")
			r.engine.DeleteAtCleanup(api.SideTopic(r.topic))
			_, err = r.engine.API(t).Run(t.Context(), r.mirror.Name, api.CommandStart, api.CommandRequest{Rebuild: true}, api.Options{})
			must.Succeed(t, err)
			r.waitCaughtUp(t)
		})
	}
}

func TestAFailoverFinishesOneProducersTransactionAndRestartsWithoutARebuild(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	all := r.commitInTurn(t, largeTransaction, largeTransaction)
	reply := r.copyOneBatch(t)
	r.toSource.Down()
	reply.Drop()

	if last := r.stopWithoutSource(t); last < all[0].end() || last > all[1][0].Offset {
		t.Errorf("the last mirrored offset is %d, want the end of the first transaction, %d", last, all[0].end())
	}
	r.assertOnly(t, all[0])
	r.assertReported(t)
	r.toSource.Up()
	r.mirror.Run(t, api.CommandStart)
	r.waitCaughtUp(t)
}

func TestAFailoverFinishesASmallTransactionThoughTheBacklogFillsTheBuffer(t *testing.T) {
	t.Parallel()
	r := newSmallBufferRig(t)
	all := r.commitInTurn(t, slices.Repeat([]int{2 * batchRecords}, 8)...)
	reply := r.toDestination.HoldReply(kafkatest.Writes(r.topic))
	r.start(t)
	reply.Wait(t)
	r.toSource.Down()
	reply.Drop()

	r.stopWithoutSource(t)
	r.assertOnly(t, all[0])
	r.assertReported(t)
}

func TestAFailoverAfterATakeoverFinishesASmallTransactionThoughTheBacklogFillsTheBuffer(t *testing.T) {
	t.Parallel()
	r := newSmallBufferRig(t)
	plain := kafkatest.Records(r.topic, 0, 5)
	r.source.Produce(t, plain)
	r.start(t)
	r.waitCaughtUp(t)
	r.engine.Kill()
	all := r.commitInTurn(t, slices.Repeat([]int{2 * batchRecords}, 8)...)
	reply := r.toDestination.HoldReply(kafkatest.Writes(r.topic))
	r.engine.Restart(t)
	reply.Wait(t)
	r.toSource.Down()
	reply.Drop()

	r.stopWithoutSource(t)
	r.assertOnly(t, plain, all[0])
	r.assertReported(t)
}

func TestAFailoverFinishesATransactionWhoseFirstBatchWasStoredInSpiteOfAnError(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	all := r.commitInTurn(t, largeTransaction)
	var once sync.Once
	r.toDestination.RewriteReplies(func(request kmsg.Request, response kmsg.Response) {
		if produced, ok := response.(*kmsg.ProduceResponse); ok && kafkatest.Writes(r.topic)(request) {
			once.Do(func() { produced.Topics[0].Partitions[0].ErrorCode = kerr.RequestTimedOut.Code })
		}
	})
	reply := r.copyOneBatch(t)
	r.toSource.Down()
	reply.Release()
	r.mirror.WaitPartition(t, r.topic, 0, "retries", func(p api.PartitionStatus) bool { return p.ErrorMessage != "" })

	r.stopWithoutSource(t)
	r.assertOnly(t, all...)
	r.assertReported(t)
}

// strayMarker writes a marker of the engine's own producer, as one that arrives late does.
func (r *rig) strayMarker(t *testing.T) {
	t.Helper()
	own := r.destination.Batches(t, r.topic, 0)[0]
	_, err := r.destination.Admin(t).WriteTxnMarkers(t.Context(), kadm.TxnMarkers{
		ProducerID: own.ProducerID, ProducerEpoch: own.ProducerEpoch, CoordinatorEpoch: int32(own.ProducerEpoch), Topics: kadm.TopicsSet{r.topic: {0: {}}},
	})
	must.Succeed(t, err)
}

func TestAFailoverDoesNotCountADisplacedBatchWhoseReplyWasLostAsMirrored(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.source.Fill(t, r.topic, 5)
	r.start(t)
	r.waitCaughtUp(t)
	batch := r.toDestination.HoldRequest(kafkatest.Writes(r.topic))
	r.source.Fill(t, r.topic, 5)
	batch.Wait(t)
	r.toSource.Down()
	r.strayMarker(t)
	batch.Cut(t)
	batch.Release()
	batch.WaitAnswered(t)
	r.destination.AssertEnds(t, r.topic, 11)

	if last := r.stopWithoutSource(t); last != 5 {
		t.Errorf("the last mirrored offset is %d, want 5", last)
	}
}

func TestAFailoverDoesNotCountAStrayMarkerAfterTheFetchedRecordsAsMirrored(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.commitInTurn(t, 5)
	r.start(t)
	r.waitCaughtUp(t)
	reply := r.toDestination.HoldReply(kafkatest.Writes(r.topic))
	r.source.Fill(t, r.topic, 5)
	reply.Wait(t)
	r.toSource.Down()
	want := r.source.EndOffsets(t, r.topic)[0]
	r.strayMarker(t)
	r.destination.AssertEnds(t, r.topic, want+1)
	reply.Drop()

	if last := r.stopWithoutSource(t); last != want {
		t.Errorf("the last mirrored offset is %d, want %d", last, want)
	}
}

func TestAFailoverOfAPausedMirrorLeavesNoPartOfATransaction(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	whole, unfinished := r.copyOverlapping(t, 2)
	r.mirror.Run(t, api.CommandPause)
	// A pause pads over no record, since the copy must be able to go on.
	r.destination.AssertEnds(t, r.topic, unfinished[0][0].Offset)

	r.stopWithoutSource(t)
	r.assertOnly(t, whole...)
	r.assertReported(t, api.ProblemRecordsLeftOut)
}

func TestATransactionLargerThanTheBufferIsStreamedAndItsCutIsReported(t *testing.T) {
	t.Parallel()
	r := newSmallBufferRig(t)
	large := r.commitInTurn(t, 10*batchRecords)[0]
	cut := large[8*batchRecords].Offset
	r.copyPart(t, cut, cut)

	if last := r.stopWithoutSource(t); last != cut {
		t.Errorf("the last mirrored offset is %d, want %d", last, cut)
	}
	r.assertReported(t, api.ProblemTransactionCut)
	r.mirror.Run(t, api.CommandAcknowledge)
	r.mirror.WaitNoProblem(t, api.ProblemTransactionCut, r.topic)
}

func TestAnEngineThatDiesWithTheSourceInsideATransactionReportsTheCut(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.commitInTurn(t, largeTransaction)
	reply := r.copyOneBatch(t)
	r.engine.Kill()
	r.toSource.Down()
	reply.Drop()
	r.engine.Restart(t)

	if last := r.stopWithoutSource(t); last != batchRecords {
		t.Errorf("the last mirrored offset is %d, want %d", last, batchRecords)
	}
	r.assertReported(t, api.ProblemTransactionCut)
}

func TestAFailoverOfAnIdleTransactionalPartitionReportsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	all := r.commitInTurn(t, 5, 5)
	r.start(t)
	r.waitCaughtUp(t)

	r.stopWithoutSource(t)
	r.assertOnly(t, all...)
	r.assertReported(t)
}
