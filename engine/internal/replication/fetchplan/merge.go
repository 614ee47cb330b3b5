package fetchplan

import (
	"errors"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/batch"
)

// Tiny is the size below which a batch costs more to send on its own than to merge with its neighbours.
const Tiny = 4 << 10

// mostMerged is the uncompressed size at which a merge is given up. Only batches that compress very well reach it.
const mostMerged = 4 << 20

// Merging says which batches are merged. With the zero value, none is.
type Merging struct {
	// Below is the size from which a batch stays as it is.
	Below int
	// Bytes is the uncompressed size that a merged batch grows to.
	Bytes int
}

// recordGrowth is ample for what a record's offset delta, timestamp delta and length grow by in a merged batch.
const recordGrowth = 8

// limit returns the uncompressed size up to which the next batch joins. payloads totals the compressed records up to and
// including it, with their growth. Tiny batches compress better together than alone, so that total shows that they fit,
// and a fetch of them then takes one request.
func (how Merging) limit(next, payloads int) int {
	if next < Tiny && payloads <= how.Bytes {
		return 2 * how.Bytes
	}
	return how.Bytes
}

// Merger joins batches. Its zero value is ready, and keeps its buffers between calls.
type Merger struct{ builder batch.Builder }

// Merge joins the batches at the front of steps that share a codec and a leader epoch. It returns
// the step that replaces them and their number; with fewer than two, the first step as it is.
func (m *Merger) Merge(steps []Step, how Merging) (Step, int, error) {
	first := steps[0]
	joins := func(s Step) bool {
		return s.Kind == Data && len(s.Batch) < how.Below && s.SourceEpoch == first.SourceEpoch && s.Codec == first.Codec
	}
	if len(steps) < 2 || !joins(first) || !joins(steps[1]) {
		return first, 1, nil
	}
	n, payloads := 0, 0
	for ; n < len(steps) && joins(steps[n]); n++ {
		next := len(steps[n].Batch)
		if payloads += next - batch.HeaderSize + recordGrowth*int(steps[n].Count); n >= 2 && m.builder.Size()+next > how.limit(next, payloads) {
			break
		}
		err := m.add(steps[n])
		if err != nil || m.builder.Size() > mostMerged {
			// The buffers have grown too large to keep.
			m.builder = batch.Builder{}
			if err == nil || errors.Is(err, batch.ErrTooLarge) {
				return first, 1, nil
			}
			return Step{}, 0, err
		}
	}
	merged := Step{Kind: Data, Offset: first.Offset, Count: m.builder.Len(), Codec: first.Codec, SourceEpoch: first.SourceEpoch, Reencoded: true}
	merged.Relayed = slices.ContainsFunc(steps[:n], func(s Step) bool { return s.Relayed })
	merged.Batch = m.builder.Finish(first.Codec)
	return merged, n, nil
}

func (m *Merger) add(step Step) error {
	for b, err := range batch.Each(step.Batch) {
		if err == nil {
			err = m.builder.AddAll(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
