package resources

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

func TestLagIsNullUnlessEveryPartitionsIsKnown(t *testing.T) {
	topic := func(lags ...int64) api.TopicStatus {
		return api.TopicStatus{Partitions: convertAll(lags, func(lag int64) api.PartitionStatus { return api.PartitionStatus{Lag: lag} })}
	}
	if total, largest := lags(topic(1, 5), topic(2)); !total.Equal(types.Int64Value(8)) || !largest.Equal(types.Int64Value(5)) {
		t.Errorf("the total is %s and the largest %s, want 8 and 5", total, largest)
	}
	for _, unknown := range []api.TopicStatus{topic(0, api.UnknownOffset), topic()} {
		if total, largest := lags(topic(1), unknown); !total.IsNull() || !largest.IsNull() {
			t.Errorf("with %+v, the total is %s and the largest %s, want nulls", unknown, total, largest)
		}
	}
}
