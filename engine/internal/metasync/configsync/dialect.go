package configsync

import (
	"fmt"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// A source that only speaks Kafka's protocol may report a value that Kafka refuses, or no configs at all.

// centuryMillis stands for tombstones that are never removed. Kafka adds delete.retention.ms
// to the present time, so the largest number would overflow and have them removed at once.
const centuryMillis = 100 * 365 * 24 * 60 * 60 * 1000

// nearestValid returns what stands in for a value that every Kafka refuses, if the config has one.
func nearestValid(source settings, name string) (setting, bool) {
	switch value := source.number(name, 0); {
	case name == deleteRetention && value < 0:
		return overrideTo(centuryMillis), true
	case name == retentionMs && value < -1:
		return overrideTo(-1), true
	case name == minCompactionLag && value < 0:
		return overrideTo(0), true
	}
	return setting{}, false
}

// untold reports that a source was asked, and does not say how it cleans the topic. Every Kafka reports a cleanup policy.
func (s settings) untold() bool {
	_, told := s[cleanupPolicy]
	return s != nil && !told
}

// keepEverything returns the configs of a new copy whose source is untold. Under any others the destination might drop
// a record that the source keeps. The copy stays bounded, because it follows the source's log start.
func keepEverything() settings {
	return settings{cleanupPolicy: {"delete", true}, retentionMs: overrideTo(-1), retentionBytes: overrideTo(-1)}
}

// knownSkips returns the source's configs that no destination could be given as they are.
func knownSkips(source settings, r rules) []api.Skip {
	if source.untold() {
		return []api.Skip{{Name: allConfigs, Reason: reasonUntold}}
	}
	var skips []api.Skip
	for _, name := range copiedConfigs(source, r).names() {
		if nearest, replaced := nearestValid(source, name); replaced {
			skips = append(skips, api.Skip{Name: name, Reason: fmt.Sprintf(
				"Kafka refuses the source's value %s, so the nearest that drops no record stands in for it: %s", source[name].value, nearest.value)})
		}
	}
	return skips
}
