package resources

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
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

func TestTheStateHasGapsAndKeptTailsAndNoLossThatIsUnknown(t *testing.T) {
	var described datasource.SchemaResponse
	NewMirrorStatus().Schema(t.Context(), datasource.SchemaRequest{}, &described)
	state := tfsdk.State{Schema: described.Schema}
	diags := state.Set(t.Context(), newStatusModel(api.MirrorStatus{
		Failover: api.FailoverStatus{Outlook: api.OutlookWorks, AtStake: &api.Loss{Records: 7, UnknownTopics: []string{"orders"}}, LeftBehind: &api.Loss{Records: 700}},
		Topics: []api.TopicStatus{{Partitions: []api.PartitionStatus{{
			OffsetGap: &api.OffsetRange{From: 100, To: 900}, KeptTails: []api.KeptTail{{OffsetRange: api.OffsetRange{From: 10, To: 20}}},
		}}}},
	}, nil))
	partition, failover := path.Root("partitions").AtListIndex(0), path.Root("failover")
	for want, at := range map[string]path.Path{
		"900":    partition.AtName("offset_gap").AtName("to"),
		"10":     partition.AtName("kept_tails").AtListIndex(0).AtName("from"),
		"700":    failover.AtName("left_behind").AtName("records"),
		"<null>": failover.AtName("at_stake").AtName("records"),
	} {
		var got types.Int64
		if diags.Append(state.GetAttribute(t.Context(), at, &got)...); diags.HasError() || got.String() != want {
			t.Errorf("%s is %s, want %s: %v", at, got, want, diags)
		}
	}
}
