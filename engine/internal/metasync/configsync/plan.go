package configsync

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
)

const (
	cleanupPolicy    = "cleanup.policy"
	retentionMs      = "retention.ms"
	retentionBytes   = "retention.bytes"
	deleteRetention  = "delete.retention.ms"
	minCompactionLag = "min.compaction.lag.ms"
	maxCompactionLag = "max.compaction.lag.ms"
	maxMessageBytes  = "max.message.bytes"
	segmentBytes     = "segment.bytes"
	segmentMs        = "segment.ms"
	dirtyRatio       = "min.cleanable.dirty.ratio"
	minInSync        = "min.insync.replicas"
)

// setting is a config's value in force, and whether the topic sets it itself.
// The value is empty where it is a default that the broker has not shown yet.
type setting struct {
	value    string
	override bool
}

// settings holds a topic's configs by name. As a list of changes, an entry that is no override removes one.
type settings map[string]setting

func (s settings) number(name string, fallback int64) int64 {
	n, err := strconv.ParseInt(s[name].value, 10, 64)
	if err != nil {
		return fallback
	}
	return n
}

func (s settings) policy(word string) bool { return strings.Contains(s[cleanupPolicy].value, word) }

func (s settings) with(changes settings) settings {
	merged := make(settings, len(s))
	maps.Copy(merged, s)
	maps.Copy(merged, changes)
	return merged
}

func (s settings) names() []string { return slices.Sorted(maps.Keys(s)) }

// has reports that the change is already in place.
func (s settings) has(name string, change setting) bool {
	return s[name].override == change.override && (!change.override || sameValue(s[name].value, change.value))
}

const (
	reasonNeverCopied = "this config is never copied, and the destination has another value; set it there, or in config_overrides, if you need it"
	reasonRefused     = "the destination refuses it: "
	reasonUntold      = "the source does not tell its configs, so none is copied. A copy that the engine creates is not compacted and has " +
		"unlimited retention, even after a failover; set cleanup.policy and retention on the destination"

	// allConfigs is the name of a skip that concerns every config of a topic.
	allConfigs = "all configs"
)

// neverCopied names the configs that describe a cluster's hardware, durability or storage rather than the data.
func neverCopied(name string) bool {
	switch name {
	case minInSync, "unclean.leader.election.enable", "message.format.version":
		return true
	}
	return strings.HasSuffix(name, ".replication.throttled.replicas") ||
		slices.ContainsFunc([]string{"message.timestamp.", "mirror.", "remote.", "local.retention."},
			func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// decidesLifetime names the configs that together decide when a record is dropped. They change as one.
func decidesLifetime(name string) bool {
	return slices.Contains([]string{cleanupPolicy, retentionMs, retentionBytes, deleteRetention, minCompactionLag, maxCompactionLag}, name)
}

// pinned reports that the source's value is copied even where it is only the
// source's default: the destination's default may differ, now or later.
func pinned(source settings, name string) bool {
	switch name {
	case cleanupPolicy, retentionMs, retentionBytes, maxMessageBytes:
		return true
	default:
		return decidesLifetime(name) && source.policy("compact")
	}
}

// copiedConfigs returns the overrides that the source asks of the destination.
func copiedConfigs(source settings, r rules) settings {
	copied := settings{}
	for name, s := range source {
		if (s.override || pinned(source, name)) && !neverCopied(name) && r.follows(name) {
			copied[name] = setting{s.value, true}
			if nearest, replaced := nearestValid(source, name); replaced {
				copied[name] = nearest
			}
		}
	}
	return copied
}

// Lifetime is how much of a log each kind of cleanup leaves alone.
type Lifetime struct{ millis, bytes, uncompactedMillis int64 }

func lifetimeOf(s settings) Lifetime {
	l := Lifetime{math.MaxInt64, math.MaxInt64, math.MaxInt64}
	if limit := s.number(retentionMs, -1); limit >= 0 && s.policy("delete") {
		l.millis = limit
	}
	if limit := s.number(retentionBytes, -1); limit >= 0 && s.policy("delete") {
		l.bytes = limit
	}
	if s.policy("compact") {
		l.uncompactedMillis = s.number(minCompactionLag, 0)
	}
	return l
}

// dropsMore reports that a change makes the destination drop records that both it and the source kept.
func dropsMore(before, after, source Lifetime) bool {
	return after.millis < min(before.millis, source.millis) ||
		after.bytes < min(before.bytes, source.bytes) ||
		after.uncompactedMillis < min(before.uncompactedMillis, source.uncompactedMillis)
}

// unsafeInPart is [dropsMore] for a change of which the destination takes only a part. It also looks at tombstones.
func unsafeInPart(before, after, source settings) bool {
	return dropsMore(lifetimeOf(before), lifetimeOf(after), lifetimeOf(source)) ||
		tombstoneMillis(after) < min(tombstoneMillis(before), tombstoneMillis(source))
}

func tombstoneMillis(s settings) int64 {
	if limit := s.number(deleteRetention, -1); limit >= 0 && s.policy("compact") {
		return min(limit, centuryMillis)
	}
	return centuryMillis
}

// syncPlan is what would bring a topic's own configs in line with the source's.
type syncPlan struct {
	// units are the changes. Those of one unit are made in one request, and in part only where that drops no record.
	units []settings
	// inPlace names the copied overrides that need no change.
	inPlace []string
	skipped []api.Skip
}

// planSync compares a topic's own configs with the source's. synced names the overrides that were copied earlier.
// It leaves the configs that the user has chosen alone.
func planSync(source, own settings, synced []string, r rules) syncPlan {
	plan := syncPlan{skipped: knownSkips(source, r)}
	if source.untold() {
		// The topic keeps what it has, since its owner may know what the source does not tell.
		return plan
	}
	wanted := copiedConfigs(source, r)
	for _, name := range synced {
		if _, still := wanted[name]; !still && r.follows(name) && own[name].override && r.mode != api.ConfigCheck {
			wanted[name] = setting{}
		}
	}
	for _, name := range source.names() {
		if source[name].override && neverCopied(name) && r.follows(name) && source[name].value != own[name].value {
			plan.skip(name, reasonNeverCopied)
		}
	}
	together := settings{}
	for _, name := range wanted.names() {
		want := wanted[name]
		current, known := own[name]
		switch {
		case !known:
			plan.skip(name, "the destination's version of Kafka does not know this config")
		case r.mode == api.ConfigCheck:
			if current.value != want.value {
				plan.skip(name, "differs: "+strconv.Quote(want.value)+" on the source, "+strconv.Quote(current.value)+" on the destination")
			}
		case current == want:
			plan.inPlace = append(plan.inPlace, name)
		case decidesLifetime(name):
			together[name] = want
		default:
			plan.units = append(plan.units, settings{name: want})
		}
	}
	if dropsMore(lifetimeOf(own), lifetimeOf(own.with(together)), lifetimeOf(source.with(r.chosen))) {
		plan.skipAll(together, "with the configs that are excluded, the destination would drop records that the source keeps; "+
			"exclude fewer, or set them on the destination")
	} else if len(together) > 0 {
		plan.units = append(plan.units, together)
	}
	return plan
}

func (p *syncPlan) skip(name, reason string) {
	p.skipped = append(p.skipped, api.Skip{Name: name, Reason: reason})
}

func (p *syncPlan) skipAll(unit settings, reason string) {
	for _, name := range unit.names() {
		p.skip(name, reason)
	}
}

// stillSynced returns the names of the overrides that are the source's once the accepted changes are made.
func stillSynced(synced, inPlace []string, accepted, own settings, r rules) []string {
	names := slices.DeleteFunc(slices.Concat(synced, inPlace, accepted.names()), func(name string) bool {
		return r.leaves(name) || !own[name].override
	})
	return metasync.Union(names)
}
