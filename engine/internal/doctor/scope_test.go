package doctor

import (
	"slices"
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"

	"pgregory.net/rapid"

	_ "github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/seeded"
)

func TestPatternsBecomeTheNarrowestNamesAndPrefixes(t *testing.T) {
	t.Parallel()
	// A prefix ends in "*" if the pattern takes all that has it, and otherwise in "…".
	for pattern, want := range map[string]string{
		`orders`:             "orders",
		`^orders\.eu$`:       "orders.eu",
		`orders\..*`:         "orders.*",
		`.*`:                 "*",
		`orders|offers`:      "offers orders",
		`(eu|us)-shop-.+`:    "eu-shop-* us-shop-*",
		`logs?-[12]`:         "log-1 log-2 logs-1 logs-2",
		`shop-[0-9]+`:        "shop-…",
		`shop-.*-changelog`:  "shop-…",
		`(?i)orders`:         "…",
		`t[0-9][0-9][0-9]-x`: "t0… t1… t2… t3… t4… t5… t6… t7… t8… t9…",
	} {
		var got []string
		for _, sc := range scopesOf([]string{pattern}, api.Renaming{}) {
			if sc.whole {
				sc.text += "*"
			} else if sc.prefix {
				sc.text += "…"
			}
			got = append(got, sc.text)
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
}

func TestScopesHoldEveryNameThatAPatternMatches(t *testing.T) {
	t.Parallel()
	pieces := rapid.SampledFrom([]string{"a", "bc", `\.`, ".", ".*", "[a-c]", `\d`, "(x|yz)", "(p.*|q)", "m?", "n+", "o{2}", "(?i:k)", "|"})
	rapid.Check(t, func(t *rapid.T) {
		pattern := strings.Join(rapid.SliceOfN(pieces, 1, 6).Draw(t, "pattern"), "")
		name, scopes := rapid.StringMatching(pattern).Draw(t, "name"), scopesOf([]string{pattern}, api.Renaming{})
		if !slices.ContainsFunc(scopes, func(sc scope) bool { return sc.holdsAny([]string{name}) }) {
			t.Fatalf("%s matches %q, which is in none of %v", pattern, name, scopes)
		}
	})
}
