package mirror

import (
	"bytes"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

var codecs = map[kgo.CompressionCodecType]kgo.CompressionCodec{
	kgo.CodecNone:   kgo.NoCompression(),
	kgo.CodecGzip:   kgo.GzipCompression(),
	kgo.CodecSnappy: kgo.SnappyCompression(),
	kgo.CodecLz4:    kgo.Lz4Compression(),
	kgo.CodecZstd:   kgo.ZstdCompression(),
}

// checkPassThrough mirrors a topic in each codec, with a batch from before the mirror and one from after.
// The batches are too large for the engine to merge.
func checkPassThrough(t *testing.T, source, destination *kafkatest.Cluster, options enginetest.Options) {
	t.Helper()
	const partitions = 2
	mirror := enginetest.Start(t, destination, options).CreateMirror(t, enginetest.Spec(source))
	for codec, compression := range codecs {
		topic := source.NewTopic(t, partitions)
		source.Fill(t, topic, 2000, kgo.ProducerBatchCompression(compression))
		mirror.PutTopic(t, topic, api.TopicSpec{})
		source.Fill(t, topic, 1500, kgo.ProducerBatchCompression(compression))
		mirror.WaitCaughtUp(t, source, topic)

		for partition := range int32(partitions) {
			want, got := source.Batches(t, topic, partition), destination.Batches(t, topic, partition)
			if len(want) != 2 || len(got) != 2 {
				t.Fatalf("codec %d: %d batches on the source and %d on the destination, want 2", codec, len(want), len(got))
			}
			for i := range want {
				if want[i].Codec() != codec || got[i].Codec() != codec {
					t.Errorf("a batch in codec %d has %d on the source and %d on the destination", codec, want[i].Codec(), got[i].Codec())
				}
				if got[i].FirstOffset != want[i].FirstOffset || !bytes.Equal(got[i].Records, want[i].Records) {
					t.Errorf("codec %d: the batch at offset %d moved or its payload changed", codec, want[i].FirstOffset)
				}
			}
		}
	}
}

func TestPayloadsArriveByteIdenticalInEveryCodec(t *testing.T) {
	t.Parallel()
	checkPassThrough(t, kafkatest.Source(t), kafkatest.Destination(t), enginetest.Options{})
}

func TestADestinationThatRecompressesByDefaultKeepsThePayloads(t *testing.T) {
	t.Parallel()
	destination := kafkatest.Start(t, kafkatest.Options{Properties: map[string]string{"compression.type": "gzip"}})
	checkPassThrough(t, kafkatest.Source(t), destination, enginetest.Options{RealDefaults: true})
}

func TestTheTopicHasTheSourcesShapeBeforeTheFirstWrite(t *testing.T) {
	t.Parallel()
	r := newRig(t, 5, "cleanup.policy=compact,delete", "retention.ms=2592000000", "max.message.bytes=3000000")
	r.start(t)
	first := r.toDestination.HoldRequest(kafkatest.Writes(r.topic))
	r.source.Produce(t, kafkatest.Records(r.topic, 4, 1))
	first.Wait(t)

	r.destination.AssertEnds(t, r.topic, 0, 0, 0, 0, 0)
	want, got := r.source.TopicConfigs(t, r.topic), r.destination.TopicConfigs(t, r.topic)
	for _, name := range []string{"cleanup.policy", "retention.ms", "max.message.bytes"} {
		if got[name] != want[name] {
			t.Errorf("%s is %q on the destination, want %q", name, got[name], want[name])
		}
	}
	first.Release()
	r.waitCaughtUp(t)
}

func TestPartitionsShareRequestsAndTheSourceIsOnlyRead(t *testing.T) {
	t.Parallel()
	r := newRig(t, 16)
	for range 10 {
		r.source.Fill(t, r.topic, 20)
	}
	var mu sync.Mutex
	widest, asked := 0, map[kmsg.Key]bool{}
	r.toSource.Observe(func(request kmsg.Request) {
		mu.Lock()
		defer mu.Unlock()
		asked[kmsg.Key(request.Key())] = true
	})
	r.toDestination.Observe(func(request kmsg.Request) {
		if kafkatest.Writes(r.topic)(request) {
			mu.Lock()
			defer mu.Unlock()
			widest = max(widest, len(request.(*kmsg.ProduceRequest).Topics[0].Partitions))
		}
	})
	r.start(t)
	r.waitCaughtUp(t)
	failOver(t, r.mirror, r.toSource.Cluster)

	mu.Lock()
	defer mu.Unlock()
	if widest < 2 {
		t.Errorf("no Produce carried more than %d partition", widest)
	}
	reads := []kmsg.Key{
		kmsg.ApiVersions, kmsg.Metadata, kmsg.DescribeCluster, kmsg.Fetch, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch,
		kmsg.DescribeConfigs, kmsg.FindCoordinator, kmsg.ListGroups, kmsg.DescribeGroups, kmsg.OffsetFetch,
		kmsg.DescribeShareGroupOffsets, kmsg.DescribeProducers, kmsg.DescribeACLs, kmsg.DescribeUserSCRAMCredentials,
	}
	for key := range asked {
		if !slices.Contains(reads, key) {
			t.Errorf("the engine sent %s to the source", key.Name())
		}
	}
}
