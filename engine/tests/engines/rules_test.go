package engines

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

func TestAKillBetweenAppendAndReplyLeavesOneWriter(t *testing.T) {
	t.Parallel()
	proxy := kafkatest.Destination(t).Proxy(t)
	p := newPairVia(t, kafkatest.Destination(t), proxy.Bootstrap())
	topic := p.topics[0]
	owner, other := p.owner(t, topic)
	reply := proxy.HoldReply(kafkatest.Writes(topic))
	p.source.Produce(t, kafkatest.Records(topic, 0, 10))
	reply.Wait(t)
	owner.Kill()
	reply.Drop()

	p.source.Produce(t, kafkatest.Records(topic, 0, 7))
	p.mirror.Engine = other
	p.mirror.WaitCaughtUp(t, p.source, topic)
	if copied := other.Metric(t, "kafka_mirror_copied_records_total"); copied != 7 {
		t.Errorf("the second owner copied %v records, want the 7 that the first had not", copied)
	}
}

func TestOfTwoConcurrentAppliesOneWinsAndTheOtherIsTold(t *testing.T) {
	t.Parallel()
	p := newPair(t, kafkatest.Destination(t))
	clients := []*api.Client{p.a.API(t), p.b.API(t)}
	for round := range int64(10) {
		planned, err := clients[0].Mirror(t.Context(), p.mirror.Name)
		if err != nil {
			t.Fatal(err)
		}
		limits, outcomes := []int64{1e9 + 2*round, 1e9 + 2*round + 1}, make([]error, 2)
		var applies sync.WaitGroup
		for i, client := range clients {
			applies.Go(func() {
				spec := planned.Spec
				spec.RateLimitBytesPerSecond = limits[i]
				_, outcomes[i] = client.PutMirror(t.Context(), p.mirror.Name, spec, api.Options{IfGeneration: planned.Generation})
			})
		}
		applies.Wait()
		winner := 0
		if outcomes[0] != nil {
			winner = 1
		}
		if lost := outcomes[1-winner]; outcomes[winner] != nil || api.CodeOf(lost) != api.CodeConflict || !strings.Contains(lost.Error(), "someone else") {
			t.Fatalf("the applies ended with %v", outcomes)
		}
		kafkatest.Eventually(t, "the winner's spec is stored", func() error {
			stored, err := clients[0].Mirror(t.Context(), p.mirror.Name)
			if err == nil && (stored.Spec.RateLimitBytesPerSecond != limits[winner] || stored.Generation != planned.Generation+1) {
				err = errors.New("another is")
			}
			return err
		})
	}
}

// bulk writes so many batches of 50 kB to the topic's first partition.
func bulk(t testing.TB, cluster *kafkatest.Cluster, topic string, batches int) (bytes int64) {
	t.Helper()
	const size = 50_000
	records := kafkatest.Records(topic, 0, batches)
	for _, record := range records {
		record.Value = make([]byte, size)
	}
	cluster.Produce(t, records, kgo.ProducerBatchMaxBytes(size*3/2))
	return int64(batches) * size
}

// A slow machine only makes the copy longer. Engines that each took the whole limit would halve it.
func TestARateLimitHoldsAcrossEngines(t *testing.T) {
	t.Parallel()
	const limit = 500_000
	p := newPair(t, kafkatest.Destination(t))
	spec := enginetest.Spec(p.source)
	spec.RateLimitBytesPerSecond, spec.State = limit, api.Paused
	p.mirror.Put(t, spec)
	bytes := bulk(t, p.source, p.topics[0], 40) + bulk(t, p.source, p.topics[1], 40)

	began := time.Now()
	p.mirror.Run(t, api.CommandResume)
	for _, topic := range p.topics {
		p.mirror.WaitPartition(t, topic, 0, "catches up", func(p api.PartitionStatus) bool { return p.DestinationOffset == 40 })
	}
	if rate := float64(bytes) / time.Since(began).Seconds(); rate > 1.25*limit {
		t.Errorf("two engines copied %.0f bytes a second under a limit of %d", rate, limit)
	}
}

func TestAnEngineExitsOnARecordOfANewerFormat(t *testing.T) {
	t.Parallel()
	const key = "v1/mirror/mirror:east-to-west/"
	destination := kafkatest.Destination(t)
	topic := destination.NewTopic(t, 1, "cleanup.policy=compact")
	destination.Produce(t, []*kgo.Record{{Topic: topic, Key: []byte(key), Value: []byte(`{"format":99,"record":{}}`)}})
	out := enginetest.Run(t, nil, "serve", "--bootstrap-server", destination.Bootstrap(), "--listen", "127.0.0.1:0", "--state-topic", topic, "--shards", "1")
	if out.ExitCode != 1 || !strings.Contains(out.Stderr, key) || !strings.Contains(out.Stderr, "upgrade") {
		t.Errorf("serve ended with %+v", out)
	}
	if end := destination.EndOffsets(t, topic)[0]; end != 1 {
		t.Errorf("the state topic ends at %d", end)
	}
}
