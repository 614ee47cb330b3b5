package main

import (
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/batch"
)

// mergedBytes is the uncompressed size at which a merged batch ends. It stays below the default max.message.bytes.
const mergedBytes = 900 << 10

var builders = sync.Pool{New: func() any { return new(batch.Builder) }}

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// write is a batch, or a run of markers.
type write struct {
	batch   []byte
	markers int
}

// plan returns the writes for what was fetched of a partition, and the offset after them.
// It takes a producer that has aborted a transaction to abort them all.
func plan(data []byte, aborted []abortedTransaction) (writes []write, end int64, err error) {
	builder, _ := builders.Get().(*batch.Builder)
	defer builders.Put(builder)
	var codec batch.Codec
	finish := func() {
		if builder.Len() > 0 {
			writes = append(writes, write{batch: builder.Finish(codec)})
		}
	}
	for b, err := range batch.Each(data) {
		if err != nil {
			return nil, 0, err
		}
		gap := b.Control || slices.ContainsFunc(aborted, func(t abortedTransaction) bool { return t.ProducerID == b.ProducerID })
		if gap || b.Codec != codec || builder.Size() >= mergedBytes {
			finish()
		}
		switch end, codec = b.LastOffset+1, b.Codec; {
		case gap && len(writes) > 0 && writes[len(writes)-1].markers > 0:
			writes[len(writes)-1].markers += int(b.Records)
		case gap:
			writes = append(writes, write{markers: int(b.Records)})
		case *merge:
			if err := builder.AddAll(b); err != nil {
				return nil, 0, err
			}
		default:
			writes = append(writes, write{batch: b.Raw})
		}
	}
	finish()
	for _, w := range writes {
		if w.batch != nil {
			batch.Restamp(w.batch, -1, -1, -1)
		}
	}
	return writes, end, nil
}
