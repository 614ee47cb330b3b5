package topicsync

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/statetest"
)

func TestATopicIsFreeOnlyIfNoMirrorHasItAndNoFailoverReleasedIt(t *testing.T) {
	mirror := state.Mirror{Name: "dr", ID: "id", SourceClusterID: "source"}
	stopped := state.Copy{MirrorID: "id", Stopped: true, SourceClusterID: "source", SourceTopicID: "first"}
	for name, c := range map[string]struct {
		claim  *state.Topic
		copied state.Copy
		id     string
		// The reason is a part of the whole.
		want coverage
	}{
		"never seen":                 {want: coverage{free: true}},
		"released by another mirror": {copied: state.Copy{MirrorID: "other", Stopped: true}, want: coverage{free: true}},
		"mirrored":                   {claim: &state.Topic{MirrorID: "id"}},
		"another mirror's": {
			claim: &state.Topic{Mirror: "other", MirrorID: "other"},
			want:  coverage{unintended: true, reason: "forget --mirror other --topics orders"},
		},
		"forgotten by another mirror": {
			copied: state.Copy{MirrorID: "other", Forgotten: true},
			want:   coverage{unintended: true, reason: "was removed from its mirror"},
		},
		"released":                 {copied: stopped, id: "first", want: coverage{unintended: true, reason: "was removed from its mirror"}},
		"released, with no new ID": {copied: stopped, want: coverage{unintended: true, reason: "was removed from its mirror"}},
		"released and created again": {
			copied: stopped, id: "second",
			want: coverage{unintended: true, freeIfAbsent: true, reason: "start --mirror dr --topics orders --rebuild"},
		},
		"stopped on its own": {
			claim: &state.Topic{MirrorID: "id", Latch: api.Stopped}, copied: stopped, id: "first",
			want: coverage{reason: "failed over on its own"},
		},
		"stopped and created again": {
			claim: &state.Topic{MirrorID: "id", Latch: api.Stopped}, copied: stopped, id: "second",
			want: coverage{unintended: true, reason: "created again on the source"},
		},
	} {
		store := statetest.New()
		store.Put(func(tx *state.Tx) {
			if c.claim != nil {
				state.Topics.Put(tx, state.TopicHome("orders"), "", *c.claim)
			}
			state.Copies.Put(tx, state.TopicHome("orders"), "", c.copied)
		})
		got := coverageOf(store.View(), mirror, sourceTopic{name: "orders", id: c.id})
		if c.want.reason != "" && strings.Contains(got.reason, c.want.reason) {
			got.reason = c.want.reason
		}
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestSelectionReportsOnlyWhatTheUserDidNotExclude(t *testing.T) {
	listing := []sourceTopic{
		{name: "__consumer_offsets", internal: true}, {name: "__hidden"}, {name: "__named"},
		{name: "orders"}, {name: "orders.test"}, {name: "payments"},
	}
	filter := api.Filter{Include: []string{"orders.*", "__.*", "typo"}, Exclude: []string{api.DefaultTopicExclude, "orders.test"}}
	selected, skipped := selectTopics(listing, api.MirrorSpec{Topics: filter}, []string{"__named", "__consumer_offsets"})

	if diff := cmp.Diff([]string{"__named", "orders"}, namesOf(selected)); diff != "" {
		t.Errorf("selected (-want +got):\n%s", diff)
	}
	var names []string
	for _, skip := range skipped {
		names = append(names, skip.Name)
	}
	if diff := cmp.Diff([]string{"__consumer_offsets", "__hidden", "typo"}, names); diff != "" {
		t.Errorf("skipped (-want +got):\n%s", diff)
	}
}

func TestOnlyARunningTopicThatAPatternClaimedIsDropped(t *testing.T) {
	patterns, _ := api.Filter{Include: []string{"orders"}}.Compile()
	if !Dropped(state.Topic{Name: "payments"}, patterns) {
		t.Error("a topic that no pattern selects is not dropped")
	}
	for _, claim := range []state.Topic{
		{Name: "orders"}, {Name: "payments", Declared: true}, {Name: "payments", Deleting: true}, {Name: "payments", Latch: api.Promoted},
	} {
		if Dropped(claim, patterns) {
			t.Errorf("%+v is dropped", claim)
		}
	}
}
