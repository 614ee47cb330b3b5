package fetchplan_test

import (
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/batch"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/fetchplan"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/logtest"
)

func TestMergingKeepsEveryRecordItsOffsetAndItsCodec(t *testing.T) {
	decode := func(t *rapid.T, steps []fetchplan.Step) (records []batch.Record, codecs []batch.Codec) {
		for _, step := range steps {
			for b, err := range batch.Each(step.Batch) {
				decoded, decodeErr := b.Decode()
				if err != nil || decodeErr != nil || int64(len(decoded)) != step.Count || b.BaseOffset != step.Offset {
					t.Fatalf("the step at %d of %d holds %d records from %d: %v, %v", step.Offset, step.Count, len(decoded), b.BaseOffset, err, decodeErr)
				}
				for _, record := range decoded {
					records, codecs = append(records, record), append(codecs, b.Codec)
				}
			}
		}
		return records, codecs
	}
	var merger fetchplan.Merger
	joined := 0
	rapid.Check(t, func(t *rapid.T) {
		log := logtest.Logs(logtest.Shape{MinBatches: 10, MaxBatches: 40, MaxHole: 3, OneEpoch: true}).Draw(t, "log")
		steps, err := fetchplan.Plan(log.Start(), batch.Fetched{Data: log.Encode(), LastStable: log.End()})
		if err != nil {
			t.Fatal(err)
		}
		var merged []fetchplan.Step
		for rest := steps; len(rest) > 0; {
			step, n, err := merger.Merge(rest, fetchplan.Merging{Below: rapid.IntRange(0, 1000).Draw(t, "below"), Bytes: rapid.IntRange(0, 2000).Draw(t, "bytes")})
			if err != nil {
				t.Fatal(err)
			}
			merged, rest, joined = append(merged, step), rest[n:], joined+n-1
		}
		want, wantCodecs := decode(t, steps)
		got, gotCodecs := decode(t, merged)
		if diff := cmp.Diff(want, got) + cmp.Diff(wantCodecs, gotCodecs); diff != "" {
			t.Fatal(diff)
		}
	})
	if joined == 0 {
		t.Error("no log had batches to merge")
	}
}

func TestAFetchOfTinyBatchesBecomesOneBatchThatFits(t *testing.T) {
	const fetchBytes, limit = 1 << 20, 960 << 10
	random := rand.NewChaCha8([32]byte{})
	for name, codec := range map[string]batch.Codec{"compressed": batch.LZ4, "uncompressed": batch.None} {
		var builder batch.Builder
		var steps []fetchplan.Step
		for fetched := 0; fetched < 3*fetchBytes; {
			value := make([]byte, 500)
			_, _ = random.Read(value[:350])
			builder.Add(batch.Record{Value: value})
			raw := builder.Finish(codec)
			steps, fetched = append(steps, fetchplan.Step{Offset: int64(len(steps)), Count: 1, Batch: raw, Codec: codec}), fetched+len(raw)
		}

		step, n, err := new(fetchplan.Merger).Merge(steps, fetchplan.Merging{Below: fetchplan.Tiny, Bytes: limit})

		if err != nil || n < len(steps)/3 || len(step.Batch) > fetchBytes {
			t.Errorf("%s: %d of a fetch's %d batches became one of %d bytes, with the error %v", name, n, len(steps)/3, len(step.Batch), err)
		}
	}
}

func TestMergedBatchesOfSmallRecordsFitThoughTheirDeltasGrow(t *testing.T) {
	var builder batch.Builder
	steps := make([]fetchplan.Step, 1000)
	for i := range steps {
		builder.AddCopies(batch.Record{Timestamp: int64(i) * 60_000, Value: make([]byte, 18)}, 60)
		steps[i] = fetchplan.Step{Offset: int64(60 * i), Count: 60, Batch: builder.Finish(batch.None)}
	}

	step, _, err := new(fetchplan.Merger).Merge(steps, fetchplan.Merging{Below: fetchplan.Tiny, Bytes: 960 << 10})

	if err != nil || len(step.Batch) > 1<<20 {
		t.Errorf("the merged batch has %d bytes, with the error %v", len(step.Batch), err)
	}
}

func TestBatchesThatAreHugeUncompressedAreNotMerged(t *testing.T) {
	var builder batch.Builder
	builder.Add(batch.Record{Value: make([]byte, 8<<20)})
	raw := builder.Finish(batch.Zstd)
	steps := []fetchplan.Step{{Count: 1, Batch: raw, Codec: batch.Zstd}, {Offset: 1, Count: 1, Batch: raw, Codec: batch.Zstd}}

	step, n, err := new(fetchplan.Merger).Merge(steps, fetchplan.Merging{Below: 128 << 10, Bytes: 256 << 10})

	if n != 1 || step.Reencoded || err != nil {
		t.Errorf("%d batches were merged, with the error %v", n, err)
	}
}
