package renamed_test

import (
	"context"
	"maps"
	"net"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/renamed"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func TestOnlyNamesThatHaveACopyPassAndNoWriteDoes(t *testing.T) {
	t.Parallel()
	source := kafkatest.Fake(t, "east")
	for _, topic := range []string{"east.orders", "east.", "own", "state", "east.state"} {
		source.CreateTopic(t, topic, 1)
	}
	names := renamed.Names{Topics: api.Renaming{Strip: "east."}, Groups: api.Renaming{Add: "drill."}, StateTopic: "state"}
	client := source.Client(t, kgo.RequestRetries(0), kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return renamed.NewConn(conn, names), err
	}))
	topics, err := lookup.Metadata(nil).RequestWith(t.Context(), client)
	must.Succeed(t, err)
	listed := map[string]bool{}
	for _, topic := range topics.Topics {
		listed[*topic.Topic] = true
	}
	if got := slices.Sorted(maps.Keys(listed)); len(topics.Topics) != 2 || !slices.Equal(got, []string{"orders", "state"}) {
		t.Errorf("the source shows %d topics: %q", len(topics.Topics), got)
	}

	admin := kadm.NewClient(client)
	if _, err := admin.FetchOffsets(t.Context(), "readers"); err == nil {
		t.Error("a group without the prefix was asked for")
	}
	if _, err := admin.DeleteTopic(t.Context(), "own"); err == nil || !source.HasTopic(t, "own") {
		t.Errorf("a deletion on the source ended with %v", err)
	}
}
