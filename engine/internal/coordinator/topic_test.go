package coordinator_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/coordinator"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

func TestAChangedStateTopicIsRefusedOnKafka(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Destination(t)
	grown := site{cluster, cluster.NewTopic(t, 3, "cleanup.policy=compact"), 2}
	wantError(t, grown.start(t).result(t), grown.topic, "has 3 partitions and must have 2")
	expiring := site{cluster, cluster.NewTopic(t, 2, "cleanup.policy=compact,delete"), 2}
	wantError(t, expiring.start(t).result(t), expiring.topic, "cleanup.policy=compact,delete")
}

func TestAnEngineEndsWhenItsStateTopicIsReplacedOnKafka(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Destination(t), 1)
	e := s.start(t)
	e.waitHolds(t, 1)
	s.cluster.DeleteTopic(t, s.topic)
	s.cluster.CreateTopic(t, s.topic, 1, "cleanup.policy=compact")
	wantError(t, e.result(t), s.topic, "deleted")
}

func TestANewerRecordIsRefusedAndNeverOverwrittenOnKafka(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Destination(t), 1)
	running := s.start(t)
	running.waitHolds(t, 1)
	running.onLeave(func(l state.Lease) bool { return l.Update(t.Context(), setGeneration(1)) == nil })
	key := state.Key{Table: state.Topics.Name(), Home: orders}.String()
	s.cluster.Produce(t, []*kgo.Record{{Topic: s.topic, Key: []byte(key), Value: []byte(`{"format":99,"record":{}}`)}})
	end := s.cluster.EndOffsets(t, s.topic)

	wantError(t, running.result(t), key, "format 99", "upgrade")
	wantError(t, s.start(t).result(t), key, "format 99", "upgrade")
	if _, err := coordinator.Snapshot(t.Context(), s.cluster.Client(t), s.topic); !errors.Is(err, state.ErrNewer) {
		t.Errorf("a snapshot returned %v", err)
	}
	if after := s.cluster.EndOffsets(t, s.topic); !slices.Equal(after, end) {
		t.Errorf("the log end moved from %v to %v", end, after)
	}

	s.cluster.Produce(t, []*kgo.Record{{Topic: s.topic, Key: []byte(key)}})
	s.start(t).waitHolds(t, 1)
}

func TestASnapshotReadsOnlyTheCommittedRecordsOfItsShardsOnKafka(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Destination(t), 4)
	wantGeneration(t, s.snapshot(t, orders), 0)
	e := s.start(t)
	e.waitHolds(t, 4)
	l := e.waitLease(t, orders)
	must.Succeed(t, l.Update(t.Context(), setGeneration(1)))
	other := s.cluster.Transactor(t)
	removal := func() []*kgo.Record {
		return []*kgo.Record{{Topic: s.topic, Partition: l.Shard(), Key: []byte(state.Key{Table: state.Topics.Name(), Home: orders}.String())}}
	}
	other.Produce(t, removal())
	other.Abort(t)
	other.Produce(t, removal())

	view := s.snapshot(t, orders)
	other.Abort(t)
	wantGeneration(t, view, 1)
	for key := range state.Owners.All(view) {
		if key.Home != state.ShardHome(l.Shard()) {
			t.Errorf("the snapshot of shard %d holds %s", l.Shard(), key)
		}
	}
}

func TestASnapshotThatMayNotBeReadIsEmptyOnKafka(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Destination(t), 1)
	must.Succeed(t, s.start(t).waitLease(t, orders).Update(t.Context(), setGeneration(1)))
	// Describe without Read: only the fetch is refused.
	proxy := s.cluster.Proxy(t)
	proxy.RewriteReplies(func(_ kmsg.Request, resp kmsg.Response) {
		if fetch, ok := resp.(*kmsg.FetchResponse); ok && len(fetch.Topics) > 0 {
			fetch.Topics[0].Partitions[0].ErrorCode, fetch.Topics[0].Partitions[0].RecordBatches = kerr.TopicAuthorizationFailed.Code, nil
		}
	})
	wantGeneration(t, s.through(proxy).snapshot(t), 0)
}
