package api_test

import (
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

func TestPatternsMatchTheWholeNameAndExclusionWins(t *testing.T) {
	matcher, err := api.Filter{Include: []string{`orders-.*`, `a|ab`, `\Qx.y`}, Exclude: []string{`orders-eu`}}.Compile()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{
		"orders-us": true, "orders-eu": false, "orders-eu2": true, "old-orders-us": false,
		"a": true, "ab": true, "abc": false, "a\n": false, "x.y": true, "xzy": false,
	} {
		if got := matcher.Match(name); got != want {
			t.Errorf("Match(%q) = %t, want %t", name, got, want)
		}
	}
}

func TestABadPatternIsNamedWithItsFault(t *testing.T) {
	for pattern, want := range map[string]string{
		"":                            "empty pattern",
		"*":                           `write ".*"`,
		"orders(":                     "missing closing )",
		strings.Repeat("a", 5000):     "the limit is 4096",
		strings.Repeat("a{1000}b", 9): "repeats too much",
		"a)|(b":                       "unexpected )",
	} {
		if err := api.ValidatePattern(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ValidatePattern(%q) = %v, want an error with %q", pattern, err, want)
		}
	}
}

func TestOnlyKafkasAndTheEnginesTopicsAreInternal(t *testing.T) {
	for name, want := range map[string]bool{
		"__consumer_offsets": true, "__kafka_mirror_state": true, "__kafka_mirror_diverged.orders": true,
		"__mine": false, "_schemas": false,
	} {
		if got := api.InternalTopic(name); got != want {
			t.Errorf("InternalTopic(%q) = %t, want %t", name, got, want)
		}
	}
}
