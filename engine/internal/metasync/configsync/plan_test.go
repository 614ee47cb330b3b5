package configsync

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	_ "github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/seeded"
)

// kafkaDefaults returns a topic without overrides, but for those given as name=value; name~value changes a default.
func kafkaDefaults(changes ...string) settings {
	s := settings{}
	for _, config := range append([]string{
		"cleanup.policy~delete", "retention.ms~604800000", "retention.bytes~-1", "delete.retention.ms~86400000",
		"min.compaction.lag.ms~0", "max.message.bytes~1048588", "segment.bytes~1073741824", "segment.ms~604800000",
		"compression.type~producer", "message.timestamp.type~CreateTime", "message.timestamp.after.max.ms~3600000",
		"min.insync.replicas~1", "min.cleanable.dirty.ratio~0.5", "file.delete.delay.ms~60000", "segment.jitter.ms~0",
	}, changes...) {
		at := strings.IndexAny(config, "=~")
		s[config[:at]] = setting{config[at+1:], config[at] == '='}
	}
	return s
}

const pins = "cleanup.policy=delete retention.ms=604800000 retention.bytes=-1 max.message.bytes=1048588 "

func TestConfigSyncDecisions(t *testing.T) {
	for name, c := range map[string]struct {
		source, own, synced, exclude string
		mode                         api.ConfigMode
		chosen                       api.ConfigOverrides
		changes, skipped             string
	}{
		"defaults that decide which data lives are pinned": {
			own:     "retention.ms~60000",
			changes: "cleanup.policy=delete, max.message.bytes=1048588, retention.bytes=-1, retention.ms=604800000",
		},
		"an override is copied, and a local one stays": {source: "segment.ms=5", own: pins + "segment.bytes=7", changes: "segment.ms=5"},
		"a removed override is removed":                {own: pins + "segment.ms=5", synced: "segment.ms", changes: "segment.ms (to its default)"},
		"a removed retention becomes the source's default": {
			own: pins + "retention.ms=5", synced: "retention.ms", changes: "retention.ms=604800000",
		},
		"exclusions are left alone, and those that the user did not ask for are listed": {
			source: "min.insync.replicas=2 remote.storage.enable=true segment.ms=9", own: pins + "segment.ms=5", synced: "segment.ms", exclude: `segment\..*`,
			skipped: "min.insync.replicasremote.storage.enable",
		},
		"a chosen config neither follows the source nor is reported": {
			source: "retention.ms=9 min.insync.replicas=2", own: pins + "retention.ms=5 min.insync.replicas=3", synced: "retention.ms min.insync.replicas",
			chosen: api.ConfigOverrides{"retention.ms": "5", "min.insync.replicas": "3"},
		},
		"a policy may wake a chosen retention": {
			source: "retention.ms=-1", own: pins + "cleanup.policy=compact retention.ms=5", chosen: api.ConfigOverrides{"retention.ms": "5"}, changes: "cleanup.policy=delete",
		},
		"an unknown config is skipped": {source: "vendor.option=1", own: pins, skipped: "vendor.option"},
		"check mode reports values, not their origin": {
			source: "segment.ms=9", own: "segment.bytes=7", synced: "segment.bytes", mode: api.ConfigCheck, skipped: "segment.ms",
		},
		"a policy does not wake a shorter retention": {
			source: "retention.ms=-1", own: pins + "cleanup.policy=compact retention.ms=5", exclude: `retention\.ms`, skipped: "cleanup.policy",
		},
		"a retention that is idle on the source is not applied": {
			source: "cleanup.policy=compact retention.ms=5", own: pins + "delete.retention.ms=86400000 min.compaction.lag.ms=0",
			exclude: `cleanup\.policy`, skipped: "retention.ms",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := Spec{api.Configs{Mode: c.mode, Exclude: strings.Fields(c.exclude)}, api.CopySettings{ConfigOverrides: c.chosen}}.rules()
			if err != nil {
				t.Fatal(err)
			}
			plan := planSync(kafkaDefaults(strings.Fields(c.source)...), kafkaDefaults(strings.Fields(c.own)...), strings.Fields(c.synced), r)
			changes, skipped := settings{}, ""
			for _, unit := range plan.units {
				changes = changes.with(unit)
			}
			for _, skip := range plan.skipped {
				skipped += skip.Name
			}
			if changes.String() != c.changes || skipped != c.skipped {
				t.Errorf("changes %q and skips %q, want %q and %q", changes, skipped, c.changes, c.skipped)
			}
		})
	}
}

func TestPolicyAndRetentionChangeAsOne(t *testing.T) {
	own := kafkaDefaults(strings.Fields(pins + "cleanup.policy=compact retention.ms=5")...)
	plan := planSync(kafkaDefaults("retention.ms=-1"), own, nil, rules{})
	if len(plan.units) != 1 || plan.units[0].String() != "cleanup.policy=delete, retention.ms=-1" {
		t.Errorf("units = %v, want the policy and the retention in one", plan.units)
	}
}

func TestOverridesCoverOnlyWhatDiffers(t *testing.T) {
	const unbounded = "message.timestamp.after.max.ms=9223372036854775807"
	for _, c := range []struct {
		profile state.Hold
		own     string
		need    capacity
		want    string
	}{
		{state.HoldNone, "compression.type=gzip", capacity{batch: 9 << 20}, ""},
		{state.HoldMirroring, "", capacity{batch: 1000, allowed: 1048588}, unbounded},
		{state.HoldMirroring, "compression.type~gzip " + unbounded, capacity{allowed: 2000000}, "compression.type=producer, max.message.bytes=2000000"},
		{state.HoldMirroring, "segment.bytes=1048576 " + unbounded, capacity{batch: 3000000}, "max.message.bytes=3000000, segment.bytes=3000000"},
		{state.HoldFilling, "cleanup.policy=compact max.message.bytes=100 " + unbounded, capacity{},
			"cleanup.policy=delete, file.delete.delay.ms=1000, max.message.bytes=1048576, retention.ms=-1, segment.bytes=67108864"},
		{state.HoldRolling, "cleanup.policy=compact,delete min.compaction.lag.ms=9 segment.jitter.ms=5 " + unbounded, capacity{},
			"min.cleanable.dirty.ratio=0.0, segment.bytes=1048576, segment.jitter.ms=0, segment.ms=1"},
		{state.HoldRolling, "max.message.bytes=5000000 " + unbounded, capacity{batch: 3000000}, "min.cleanable.dirty.ratio=0.0, segment.bytes=3000000, segment.ms=1"},
		{state.HoldCleaning, "cleanup.policy=compact,delete min.compaction.lag.ms=9 " + unbounded, capacity{}, "min.cleanable.dirty.ratio=0.0"},
	} {
		if got := valuesOf(planOverrides(c.profile, kafkaDefaults(strings.Fields(c.own)...), c.need)).String(); got != c.want {
			t.Errorf("profile %q over %q = %q, want %q", c.profile, c.own, got, c.want)
		}
	}
}

func TestOnlyWhatKeepsRecordsRightIsRequired(t *testing.T) {
	for _, c := range []struct {
		profile   state.Hold
		own, want string
	}{
		{state.HoldMirroring, "compression.type=gzip max.message.bytes=100", ""},
		{state.HoldRolling, "message.timestamp.type=LogAppendTime cleanup.policy=compact", "message.timestamp.type=CreateTime"},
		{state.HoldFilling, "retention.bytes=5", ""},
		{state.HoldFilling, "cleanup.policy=compact,delete", "cleanup.policy=delete"},
		{state.HoldFilling, "cleanup.policy=compact retention.bytes=5", "cleanup.policy=delete, retention.bytes=-1, retention.ms=-1"},
	} {
		wanted := planOverrides(c.profile, kafkaDefaults(strings.Fields(c.own)...), capacity{batch: 5000})
		if got := valuesOf(slices.DeleteFunc(wanted, func(o override) bool { return !o.required })).String(); got != c.want {
			t.Errorf("profile %q over %q requires %q, want %q", c.profile, c.own, got, c.want)
		}
	}
}

func TestAnOwnersChangeToAnOverriddenConfigIsWhatItReturnsTo(t *testing.T) {
	applied := state.ConfigLedger{Held: []state.HeldConfig{{Name: "compression.type", Original: new("gzip")}}}
	if got := ownConfigs(kafkaDefaults("compression.type=zstd"), applied)["compression.type"]; got != (setting{"zstd", true}) {
		t.Errorf("own compression.type = %v, want the owner's zstd", got)
	}
}

func TestEveryOriginalReturnsAfterAnyOverridesAndCrashes(t *testing.T) {
	profiles := []state.Hold{state.HoldNone, state.HoldMirroring, state.HoldFilling, state.HoldRolling, state.HoldCleaning}
	options := []string{
		"cleanup.policy=compact,delete", "cleanup.policy~compact", "retention.ms=5", "retention.ms=-1", "compression.type~gzip",
		"compression.type=producer", "message.timestamp.type=LogAppendTime", "segment.bytes=2000000", "max.message.bytes=100", "segment.ms=7",
	}
	rapid.Check(t, func(t *rapid.T) {
		chosen := rapid.SliceOf(rapid.SampledFrom(options)).Draw(t, "configs")
		defaults := kafkaDefaults(slices.DeleteFunc(slices.Clone(chosen), func(c string) bool { return strings.Contains(c, "=") })...)
		original := kafkaDefaults(chosen...)
		topic, applied := original, state.ConfigLedger{}
		apply := func(profile state.Hold, batch int64, completed int) {
			own := ownConfigs(topic, applied)
			steps := planSteps(topic, own, valuesOf(planOverrides(profile, own, capacity{batch: batch})), applied, nil)
			applied = steps.before
			if completed >= 2 {
				topic = topic.with(steps.changes)
				for name, change := range steps.changes {
					if !change.override {
						topic[name] = defaults[name]
					}
				}
			}
			if completed == 3 {
				applied = steps.after
			}
			if lifetimeOf(topic).millis < lifetimeOf(original).millis {
				t.Fatalf("profile %q lets retention take more than the topic's own configs do: %v", profile, topic)
			}
		}
		for range rapid.IntRange(1, 8).Draw(t, "changes") {
			apply(rapid.SampledFrom(profiles).Draw(t, "profile"), rapid.Int64Range(0, 5<<20).Draw(t, "batch"), rapid.IntRange(1, 3).Draw(t, "steps"))
		}
		apply(state.HoldNone, 0, 3)
		if !maps.Equal(topic, original) || len(applied.Held) > 0 {
			t.Fatalf("restored %v with stored configs %v, want %v", topic, applied, original)
		}
	})
}

func TestAnUntoldSourceRemovesNothingThatWasSynced(t *testing.T) {
	own := kafkaDefaults("retention.ms=-1", "cleanup.policy=compact")
	plan := planSync(settings{}, own, []string{retentionMs, cleanupPolicy}, rules{})
	if len(plan.units) > 0 || len(plan.skipped) != 1 || plan.skipped[0].Name != allConfigs {
		t.Errorf("the plan is %+v, want no change and one skip", plan)
	}
}

func TestAPartOfAChangeIsMadeOnlyIfItDropsNothing(t *testing.T) {
	for _, c := range []struct {
		own, part, source string
		unsafe            bool
	}{
		{"", "retention.ms=-1", "retention.ms=-1 retention.bytes=5", false},
		{"cleanup.policy=compact", "cleanup.policy=delete", "retention.ms=-1", true},
		{"", "cleanup.policy=compact", "cleanup.policy=compact min.compaction.lag.ms=9", true},
		{"", "cleanup.policy=compact", "cleanup.policy=compact delete.retention.ms=-1", true},
		{"", "cleanup.policy=compact", "cleanup.policy=compact delete.retention.ms=5", false},
	} {
		own, after := kafkaDefaults(strings.Fields(c.own)...), kafkaDefaults(strings.Fields(c.own+" "+c.part)...)
		if got := unsafeInPart(own, after, kafkaDefaults(strings.Fields(c.source)...)); got != c.unsafe {
			t.Errorf("%+v: unsafe is %v", c, got)
		}
	}
}
