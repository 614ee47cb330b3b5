//go:build full

package compare

import (
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/batch"
)

// workload is one shape of backlog, and a row of a table.
type workload struct {
	// name selects the row with -bench, which matches parts of names, so none contains another. The tables show title.
	name, title string
	codec       batch.Codec
	partitions  int32
	// records is the size of a backlog, and perBatch how many of them share a batch.
	records, perBatch int
	// transactional makes each batch a transaction.
	transactional bool
	// merged has the bare copy merge batches, as the engine is expected to.
	merged bool
	// compacted has the source's cleaner remove about half of the records first.
	compacted bool
	// distance delays every reply of the source.
	distance time.Duration
	// age is how far in the past the records' timestamps lie.
	age time.Duration
}

const (
	// recordBytes is about the size of a record's value.
	recordBytes = 500
	// fullBatch and smallBatch count records. The small one is a Java producer's default batch.size.
	fullBatch, smallBatch = 128, (16 << 10) / recordBytes
	manyPartitions        = 16
)

// These workloads run on more than one kind of destination.
var (
	lz4           = workload{name: "lz4", title: "lz4", codec: batch.LZ4, partitions: manyPartitions, records: 800_000, perBatch: fullBatch}
	busyPartition = workload{name: "busy-partition", title: "one busy partition", codec: batch.LZ4, partitions: 1, records: 800_000, perBatch: smallBatch, merged: true}
	oneRecord     = workload{name: "one-record", title: "one-record batches", codec: batch.LZ4, partitions: manyPartitions, records: 320_000, perBatch: 1, merged: true}
)

// replicatedWorkloads end with the main rows, because the brokers' JVMs keep getting faster for about ten million records.
var replicatedWorkloads = []workload{
	{name: "zstd", title: "zstd", codec: batch.Zstd, partitions: manyPartitions, records: 250_000, perBatch: fullBatch},
	{name: "uncompressed", title: "uncompressed", codec: batch.None, partitions: manyPartitions, records: 250_000, perBatch: fullBatch},
	{name: "16KiB", title: "16 KiB batches", codec: batch.LZ4, partitions: manyPartitions, records: 250_000, perBatch: smallBatch},
	oneRecord,
	{name: "small-transactions", title: "transactions of 1", codec: batch.LZ4, partitions: manyPartitions, records: 3200, perBatch: 1, transactional: true},
	{name: "large-transactions", title: "transactions of 100", codec: batch.LZ4, partitions: manyPartitions, records: 160_000, perBatch: 100, transactional: true},
	{name: "compacted", title: "compacted", codec: batch.LZ4, partitions: manyPartitions, records: 100_000, perBatch: fullBatch, compacted: true},
	{name: "far-source", title: "source 80 ms away", codec: batch.LZ4, partitions: manyPartitions, records: 250_000, perBatch: fullBatch, distance: 80 * time.Millisecond},
	{name: "old-records", title: "old records", codec: batch.LZ4, partitions: manyPartitions, records: 400_000, perBatch: fullBatch, age: 3 * 24 * time.Hour},
	lz4,
	busyPartition,
}

// delayedWorkloads have shorter backlogs, since every contender copies them more slowly.
var delayedWorkloads = []workload{lz4.withRecords(400_000), busyPartition.withRecords(400_000)}

var singleWorkloads = []workload{
	lz4.withRecords(1_600_000),
	oneRecord,
	{name: "one-partition", title: "one-record batches, 1 partition", codec: batch.LZ4, partitions: 1, records: 100_000, perBatch: 1, merged: true},
}

func (w workload) withRecords(records int) workload {
	w.records = records
	return w
}

// passesThrough reports whether the engine has to copy every batch of the backlog without re-encoding it.
func (w workload) passesThrough() bool {
	return w.partitions == manyPartitions && w.perBatch == fullBatch && w.age == 0 && !w.compacted
}

// codecName is the codec as a Java producer's compression.type.
func (w workload) codecName() string {
	return []string{"none", "gzip", "snappy", "lz4", "zstd"}[w.codec]
}
