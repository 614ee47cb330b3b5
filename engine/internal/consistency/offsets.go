package consistency

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency/point"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/batch"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// coordinatorPartition returns a group's partition of __consumer_offsets, as Kafka derives it from Java's String.hashCode.
func coordinatorPartition(group string, partitions int) int {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		return 0
	}
	return int(max(hash, -hash)) % partitions
}

// renaming is needed for __consumer_offsets, whose records have the source's names in them.
type renaming struct{ topics, groups api.Renaming }

// tail follows some groups' commits in one partition of __consumer_offsets. It reads uncommitted, so that the
// transactions of other groups do not hold it up.
type tail struct {
	groups []string
	names  renaming
	next   int64
	// open holds the transactions that wait for their markers, by producer, and committed the others that may still matter.
	open      map[int64]*point.Transaction
	committed []point.Transaction
	// lastRound is the round of the last take.
	lastRound int64
	// skipped is set if the log cleaner has removed offsets since the last take.
	skipped bool
}

// newTail begins at the last stable offset, below which no transaction is open.
func newTail(ctx context.Context, source *kafka.Cluster, leader kafka.Leader, groups []string, names renaming) (*tail, error) {
	stable, err := source.Offset(ctx, leader, lookup.LastStable)
	if err == nil {
		// Only a fetch shows whether the engine may read the topic.
		_, err = source.FetchRaw(ctx, leader, stable, 1)
	}
	return &tail{groups: groups, names: names, next: stable, open: map[int64]*point.Transaction{}}, err
}

func (t *tail) follows(group string) bool { return slices.Contains(t.groups, group) }

// readUntil reads up to the cut, and on until each transaction that begins below it has ended.
func (t *tail) readUntil(ctx context.Context, source *kafka.Cluster, leader kafka.Leader, cut int64, waiting func(string)) error {
	for began := time.Now(); ; {
		if t.next >= cut {
			undecided := t.undecided(cut)
			if undecided == nil {
				return nil
			}
			waiting(fmt.Sprintf("a transaction with offsets of consumer group %q is open", undecided.Commits[0].Group))
			// A fetch that waits for records would hold up the other requests on its connection.
			end, err := source.Offset(ctx, leader, lookup.HighWatermark)
			if err == nil && end <= t.next {
				err = timing.Sleep(ctx, min(max(time.Since(began)/8, askEvery), watchEvery))
			}
			if err != nil {
				return err
			}
			if end <= t.next {
				continue
			}
		}
		fetched, err := source.FetchRaw(ctx, leader, t.next, 1<<20)
		if err != nil {
			return err
		}
		before := t.next
		if err := t.add(fetched.Data); err != nil {
			return fmt.Errorf("read %s: %w", leader.TopicPartition, err)
		}
		if t.next == before {
			return source.Wrap("fetch "+leader.String(), kafka.ErrNoRecords)
		}
	}
}

func (t *tail) undecided(cut int64) *point.Transaction {
	for _, transaction := range t.open {
		if transaction.First < cut {
			return transaction
		}
	}
	return nil
}

func (t *tail) add(data []byte) error {
	for b, err := range batch.Each(data) {
		if err == nil && b.LastOffset >= t.next {
			t.skipped = t.skipped || b.BaseOffset > t.next || int64(b.Records) <= b.LastOffset-b.BaseOffset
			t.next, err = b.LastOffset+1, t.addBatch(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *tail) addBatch(b batch.Batch) error {
	if b.Control {
		aborts, err := b.Aborts()
		if transaction := t.open[b.ProducerID]; transaction != nil && !aborts {
			transaction.Marker, transaction.Named = b.BaseOffset, b.ProducerEpoch == transaction.Epoch+1
			t.committed = append(t.committed, *transaction)
		}
		delete(t.open, b.ProducerID)
		return err
	}
	for record, err := range b.All() {
		if err != nil {
			return err
		}
		commit, ok := t.names.decodeCommit(record)
		if !ok || !t.follows(commit.Group) {
			continue
		}
		if !b.Transactional {
			t.committed = append(t.committed, point.Transaction{
				ID: point.ID{Producer: -1}, First: record.Offset, Last: record.Offset, Marker: record.Offset, Commits: []point.Commit{commit},
			})
			continue
		}
		if t.open[b.ProducerID] == nil {
			t.open[b.ProducerID] = &point.Transaction{ID: point.ID{Producer: b.ProducerID, Epoch: b.ProducerEpoch}, First: record.Offset}
		}
		transaction := t.open[b.ProducerID]
		transaction.Last, transaction.Commits = record.Offset, append(transaction.Commits, commit)
	}
	return nil
}

// decodeCommit passes over the topic's other records: group metadata, and the tombstones of deleted offsets.
func (r renaming) decodeCommit(record batch.Record) (point.Commit, bool) {
	const lastCommitKeyVersion = 1
	var key kmsg.OffsetCommitKey
	var value kmsg.OffsetCommitValue
	if len(record.Key) < 2 || binary.BigEndian.Uint16(record.Key) > lastCommitKeyVersion || record.Value == nil ||
		key.ReadFrom(record.Key) != nil || value.ReadFrom(record.Value) != nil {
		return point.Commit{}, false
	}
	group, synced := r.groups.ToCopy(key.Group)
	// A commit in a topic that has no copy still belongs to its transaction.
	topic, copied := r.topics.ToCopy(key.Topic)
	if !copied {
		topic = ""
	}
	return point.Commit{Group: group, Partition: point.Partition{Topic: topic, Number: key.Partition}, Offset: value.Offset, Metadata: value.Metadata}, synced
}

// take returns the committed transactions in the order of their first records. It forgets those that were decided below
// the round, but not before a later reading has had a whole cycle to find them among the group's offsets.
func (t *tail) take(round int64) []point.Transaction {
	taken := slices.Clone(t.committed)
	slices.SortFunc(taken, func(a, b point.Transaction) int { return cmp.Compare(a.First, b.First) })
	t.committed, t.skipped = slices.DeleteFunc(t.committed, func(c point.Transaction) bool { return c.Marker < t.lastRound }), false
	t.lastRound = round
	return taken
}
