package state

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	_ "github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/seeded"
)

// The fixture is what a release of format 1 wrote, as a key and a value on each
// line. Lines may be added; one that is changed no longer tests an upgrade.
func TestRecordsOfFormat1OpenAndKeepEveryField(t *testing.T) {
	fixture, err := os.ReadFile("testdata/format-1.txt")
	if err != nil {
		t.Fatal(err)
	}
	missing := maps.Clone(decoders)
	for line := range strings.Lines(string(fixture)) {
		key, stored, _ := strings.Cut(line, " ")
		change, err := Decode([]byte(key), []byte(stored))
		if err != nil {
			t.Fatal(err)
		}
		rewritten, err := change.Encode()
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(recordOf(t, []byte(stored)), recordOf(t, rewritten)); diff != "" {
			t.Errorf("rewriting %s changes it (-stored +rewritten):\n%s", key, diff)
		}
		delete(missing, change.Key.Table)
	}
	if len(missing) > 0 {
		t.Errorf("the fixture has no record of the tables %v", slices.Sorted(maps.Keys(missing)))
	}
}

func recordOf(t *testing.T, value []byte) map[string]any {
	t.Helper()
	var e struct{ Record map[string]any }
	if err := json.Unmarshal(value, &e); err != nil {
		t.Fatal(err)
	}
	return e.Record
}

func TestShardsStayWhereEarlierReleasesPutThem(t *testing.T) {
	for home, want := range map[Home]int32{TopicHome("orders"): 11, MirrorHome("east-to-west"): 43, ShardHome(49): 49} {
		if got := home.Shard(50); got != want {
			t.Errorf("%s is in shard %d, want %d", home, got, want)
		}
	}
}

func TestAnyNameSurvivesAsAKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.Map(rapid.SliceOf(rapid.OneOf(rapid.Byte(), rapid.SampledFrom([]byte("/%:")))), func(b []byte) string { return string(b) })
		key := Key{Topics.Name(), TopicHome(text.Draw(t, "topic")), text.Draw(t, "name")}
		if change, err := Decode([]byte(key.String()), nil); err != nil || change != (Change{Key: key}) {
			t.Fatalf("%s came back as %+v, %v", key, change, err)
		}
	})
}

func TestUnreadableRecordsAreRefusedByName(t *testing.T) {
	const key, value = "v1/topic/topic:orders/", `{"format":1,"record":{}}`
	for _, c := range []struct {
		key, value, want string
		newer            bool
	}{
		{key, `{"format":99,"record":"anything"}`, "format 99", true},
		{"v1/schema/topic:orders/", value, `table "schema"`, true},
		{"v2/topic/topic:orders", value, `version "v2"`, true},
		{"orders", value, "key is not", false},
		{"v1/topic/topic%3Aorders/", value, "key is not", false},
		{key, "", "value is not", false},
		{key, `{"record":{}}`, "value is not", false},
		{key, `{"format":1}`, "decode a topic record", false},
		{key, `{"format":1,"record":{"generation":"x"}}`, "decode a topic record", false},
	} {
		_, err := Decode([]byte(c.key), append([]byte{}, c.value...))
		if err == nil || !strings.Contains(err.Error(), c.key) || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrNewer) != c.newer {
			t.Errorf("%s %s: got %v, want an error with the key and %q", c.key, c.value, err, c.want)
		}
	}
}
