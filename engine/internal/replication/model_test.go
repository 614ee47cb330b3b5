package replication_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/batch"
)

// entryKind says who wrote an entry, and how.
type entryKind int

const (
	batchEntry entryKind = iota
	markerEntry
	foreignEntry
)

// entry is a batch in the model's log.
type entry struct {
	kind          entryKind
	offset, count int64
	// holds has the source offset of each record in a batch of the engine's, or of the record that it repeats.
	holds                 []int64
	producer              int64
	epoch                 int16
	coordinator, sequence int32
	raw                   []byte
	replicatedAt          time.Time
	// sender is the number of the owner that wrote it.
	sender uint64
}

// model is a partition on two brokers, with Kafka's checks of epochs and sequences. Its methods need mu.
type model struct {
	mu  sync.Mutex
	log []entry
	// start is the log start offset. The entries below it stay in log.
	start int64
	// aborted lists the transactions that a read-committed fetch reports.
	aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction
	// remembered is the index from which entries count towards producer state.
	remembered int
	// expiration is producer.id.expiration.ms. If it is 0, the broker has the default and does not tell.
	expiration  time.Duration
	leaderEpoch int32
	// epochStart is where the leader epoch begins, and truncatedAt when an election last cut entries off.
	epochStart  int64
	truncatedAt time.Time
	nextID      int64
}

func (m *model) leader() int32 { return m.leaderEpoch % 2 }

func (m *model) end() int64 {
	if n := len(m.log); n > 0 {
		return m.log[n-1].offset + m.log[n-1].count
	}
	return 0
}

// replicated returns how many entries lie below the high watermark.
func (m *model) replicated() int {
	if i := slices.IndexFunc(m.log, func(e entry) bool { return e.replicatedAt.After(time.Now()) }); i >= 0 {
		return i
	}
	return len(m.log)
}

func (m *model) highWatermark() int64 {
	if i := m.replicated(); i < len(m.log) {
		return m.log[i].offset
	}
	return m.end()
}

func (m *model) push(e entry, replication time.Duration) entry {
	e.offset, e.replicatedAt, e.raw = m.end(), time.Now().Add(replication), slices.Clone(e.raw)
	binary.BigEndian.PutUint64(e.raw, uint64(e.offset))
	if n := len(m.log); n > 0 && m.log[n-1].replicatedAt.After(e.replicatedAt) {
		e.replicatedAt = m.log[n-1].replicatedAt
	}
	m.log = append(m.log, e)
	return e
}

// producerState is what a broker remembers of a producer.
type producerState struct {
	epoch       int16
	coordinator int32
	// batches are those of the latest epoch.
	batches []entry
}

func (p *producerState) lastSequence() int32 {
	if n := len(p.batches); n > 0 {
		return p.batches[n-1].sequence + int32(p.batches[n-1].count) - 1
	}
	return -1
}

func (m *model) producers() map[int64]*producerState {
	all := map[int64]*producerState{}
	for _, e := range m.log[m.remembered:] {
		if e.kind == foreignEntry {
			continue
		}
		p := cmp.Or(all[e.producer], &producerState{})
		if all[e.producer] = p; e.epoch != p.epoch {
			p.epoch, p.batches = e.epoch, nil
		}
		if e.kind == markerEntry {
			p.coordinator = e.coordinator
		} else {
			p.batches = append(p.batches, e)
		}
	}
	return all
}

func (m *model) append(e entry, replication time.Duration) (entry, *kerr.Error) {
	switch p := m.producers()[e.producer]; {
	case p == nil:
	case e.epoch < p.epoch:
		return e, kerr.InvalidProducerEpoch
	case e.epoch > p.epoch && e.sequence != 0:
		return e, kerr.OutOfOrderSequenceNumber
	case e.epoch == p.epoch:
		for _, earlier := range p.batches[max(len(p.batches)-5, 0):] {
			if earlier.sequence == e.sequence && earlier.count == e.count {
				return earlier, nil
			}
		}
		if e.sequence != p.lastSequence()+1 {
			return e, kerr.OutOfOrderSequenceNumber
		}
	}
	return m.push(e, replication), nil
}

func (m *model) mark(e entry, count int, replication time.Duration) (last entry, refusal *kerr.Error) {
	switch p := m.producers()[e.producer]; {
	case p == nil:
	case e.epoch < p.epoch:
		return e, kerr.InvalidProducerEpoch
	case e.coordinator < p.coordinator:
		return e, kerr.TransactionCoordinatorFenced
	}
	for range count {
		last = m.push(e, replication)
	}
	return last, nil
}

// elect moves the leadership to the other broker, which may lack what was not yet replicated.
func (m *model) elect(random *rand.Rand) {
	m.leaderEpoch++
	safe := m.replicated()
	kept := safe + random.IntN(len(m.log)-safe+1)
	if kept < len(m.log) {
		m.truncatedAt = time.Now()
	}
	m.log, m.remembered = m.log[:kept], min(m.remembered, kept)
	if m.epochStart = m.end(); m.start >= m.end() {
		m.remembered = kept
	}
}

// expire forgets the producer if its last entry is a batch with old timestamps. A broker does that from time to time,
// and when it loads the producers' state after a truncation.
func (m *model) expire() {
	if n := len(m.log); n > 0 && m.log[n-1].kind == batchEntry &&
		time.Since(time.UnixMilli(batch.MaxTimestamp(m.log[n-1].raw))) >= cmp.Or(m.expiration, 24*time.Hour) {
		m.remembered = n
	}
}

// check returns the error code for a request to a broker that names a leader epoch, or -1 for any.
func (m *model) check(broker, epoch int32) int16 {
	switch {
	case broker != m.leader():
		return kerr.NotLeaderForPartition.Code
	case epoch >= 0 && epoch != m.leaderEpoch:
		return kerr.FencedLeaderEpoch.Code
	}
	return 0
}

// answer serves a request that writes nothing to the log. It takes the lock itself.
func (m *model) answer(broker int32, req kmsg.Request) kmsg.Response {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch req := req.(type) {
	case *kmsg.MetadataRequest:
		return &kmsg.MetadataResponse{Version: req.MaxVersion(), Topics: []kmsg.MetadataResponseTopic{{
			Topic: new(topicName), TopicID: topicID, Partitions: []kmsg.MetadataResponseTopicPartition{{Leader: m.leader(), LeaderEpoch: m.leaderEpoch}},
		}}}
	case *kmsg.InitProducerIDRequest:
		m.nextID++
		return &kmsg.InitProducerIDResponse{ProducerID: m.nextID}
	case *kmsg.ListOffsetsRequest:
		return m.listOffsets(broker, req)
	case *kmsg.OffsetForLeaderEpochRequest:
		p := kmsg.OffsetForLeaderEpochResponseTopicPartition{EndOffset: m.end()}
		if req.Topics[0].Partitions[0].LeaderEpoch < m.leaderEpoch {
			p.EndOffset = m.epochStart
		}
		return &kmsg.OffsetForLeaderEpochResponse{Topics: []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: topicName, Partitions: one(p)}}}
	case *kmsg.DeleteRecordsRequest:
		m.start = max(m.start, req.Topics[0].Partitions[0].Offset)
		p := kmsg.DeleteRecordsResponseTopicPartition{LowWatermark: m.start}
		return &kmsg.DeleteRecordsResponse{Topics: []kmsg.DeleteRecordsResponseTopic{{Topic: topicName, Partitions: one(p)}}}
	case *kmsg.DescribeConfigsRequest:
		broker := kmsg.DescribeConfigsResponseResource{ErrorCode: kerr.ClusterAuthorizationFailed.Code}
		if m.expiration > 0 {
			config := kmsg.DescribeConfigsResponseResourceConfig{Name: "producer.id.expiration.ms", Value: new(fmt.Sprint(m.expiration.Milliseconds()))}
			broker = kmsg.DescribeConfigsResponseResource{Configs: one(config)}
		}
		return &kmsg.DescribeConfigsResponse{Resources: one(broker)}
	case *kmsg.DescribeProducersRequest:
		p := kmsg.DescribeProducersResponseTopicPartition{ErrorCode: m.check(broker, -1)}
		for id, known := range m.producers() {
			p.ActiveProducers = append(p.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
				ProducerID: id, ProducerEpoch: int32(known.epoch), LastSequence: known.lastSequence(),
			})
		}
		return &kmsg.DescribeProducersResponse{Topics: []kmsg.DescribeProducersResponseTopic{{Topic: topicName, Partitions: one(p)}}}
	case *kmsg.FetchRequest:
		return &kmsg.FetchResponse{Version: req.MaxVersion(), Topics: []kmsg.FetchResponseTopic{{Topic: topicName, Partitions: one(m.fetch(broker, req))}}}
	}
	panic(fmt.Sprintf("the model does not serve %T", req))
}

func (m *model) listOffsets(broker int32, req *kmsg.ListOffsetsRequest) kmsg.Response {
	asked := req.Topics[0].Partitions[0]
	p := kmsg.ListOffsetsResponseTopicPartition{ErrorCode: m.check(broker, asked.CurrentLeaderEpoch)}
	switch {
	case asked.Timestamp >= 0:
		panic("the model has no time index")
	case asked.Timestamp != -1:
		p.Offset = m.start
	case req.ReplicaID >= 0:
		p.Offset = m.end()
	default:
		p.Offset = m.highWatermark()
	}
	return &kmsg.ListOffsetsResponse{Topics: []kmsg.ListOffsetsResponseTopic{{Topic: topicName, Partitions: one(p)}}}
}

func (m *model) fetch(broker int32, req *kmsg.FetchRequest) kmsg.FetchResponseTopicPartition {
	asked, p := req.Topics[0].Partitions[0], kmsg.NewFetchResponseTopicPartition()
	if p.ErrorCode = m.check(broker, asked.CurrentLeaderEpoch); p.ErrorCode == 0 && asked.FetchOffset > m.end() {
		p.ErrorCode = kerr.OffsetOutOfRange.Code
	}
	if p.ErrorCode != 0 {
		return p
	}
	p.LogStartOffset, p.HighWatermark, p.LastStableOffset = m.start, m.highWatermark(), m.highWatermark()
	for _, e := range m.log[:m.replicated()] {
		if len(p.RecordBatches) > 0 && len(p.RecordBatches)+len(e.raw) > int(asked.PartitionMaxBytes) {
			break
		}
		if e.offset+e.count > asked.FetchOffset {
			p.RecordBatches = append(p.RecordBatches, e.raw...)
		}
	}
	if req.IsolationLevel == 1 {
		p.AbortedTransactions = m.aborted
	}
	return p
}

func one[T any](only T) []T { return []T{only} }
