package configsync

import (
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

func chosenOf(text string) rules {
	r := rules{chosen: settings{}}
	for config := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(config, "=")
		r.chosen[name] = setting{value, true}
	}
	return r
}

func TestOnlyACopyThatIsToKeepMoreLeavesTheSourcesLogStart(t *testing.T) {
	for _, c := range []struct {
		source, chosen string
		own, lifted    bool
	}{
		{"retention.bytes=9", "", false, true},
		{"retention.bytes=9", "retention.ms=5", false, true},
		{"retention.bytes=9", "retention.bytes=5", false, false},
		{"retention.bytes=9", "retention.bytes=-1", true, false},
		{"retention.bytes=9", "retention.ms=-1", true, false},
		{"retention.ms=9", "retention.ms=10 retention.bytes=5", true, false},
		{"cleanup.policy=compact", "retention.ms=-1", false, false},
	} {
		r, source := chosenOf(c.chosen), kafkaDefaults(strings.Fields(c.source)...)
		own := source.with(r.chosen)
		if got, lifted := r.ownRetention(own, source), needOf(Request{Follow: true}, r, source, own, own).padding; got != c.own || lifted != c.lifted {
			t.Errorf("%+v: its own retention is %t, and the size limit is lifted: %t", c, got, lifted)
		}
	}
}

func TestWithoutTheSourceAChosenRetentionIsNeitherTrimmedNorGivenItsSizeLimit(t *testing.T) {
	r, own := chosenOf("retention.ms=5"), kafkaDefaults("retention.ms=5", "retention.bytes=9")
	lifted := Request{Applied: state.ConfigLedger{Held: []state.HeldConfig{{Name: retentionBytes, Original: new("9")}}}}
	if !r.ownRetention(own, nil) || !needOf(lifted, r, nil, own, own).padding {
		t.Error("a change that did not read the source would let the copy lose records")
	}
}

func TestValuesAreComparedAsTheBrokerReadsThem(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"1", "1.0"}: true, {"TRUE", "true"}: true, {"+05", "5"}: true, {"0.50d", "0.5"}: true,
		{"9223372036854775807", "9223372036854775806"}: false, {"gzip", "zstd"}: false, {"", "0"}: false,
	} {
		if sameValue(pair[0], pair[1]) != want {
			t.Errorf("%q are the same: want %t", pair, want)
		}
	}
}
