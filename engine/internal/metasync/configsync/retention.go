package configsync

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// clockSkew is how far a broker's clock may be ahead of the engine's.
const clockSkew = time.Minute

// SyncsRetention reports whether a copy has the source's retention, apart from what the user's overrides change.
func (s Spec) SyncsRetention() bool {
	r, _ := s.rules()
	return r.syncsRetention()
}

// ChoosesSize reports that the user overrides retention.bytes.
func (s Spec) ChoosesSize() bool { return s.ConfigOverrides[retentionBytes] != "" }

// LimitsRetention reports that the user has chosen a limit on the records' age or size.
func (s Spec) LimitsRetention() bool {
	return s.LimitsSize() || chosenSettings(s.ConfigOverrides).number(retentionMs, -1) >= 0
}

// LimitsSize reports that the user has chosen a retention.bytes, which may delete a record of any age.
func (s Spec) LimitsSize() bool {
	return chosenSettings(s.ConfigOverrides).number(retentionBytes, -1) >= 0
}

// KeptSince returns the time before which the copy need not hold a record, or the zero time if there is none. Such a record is past
// the retention.ms of the source or of the user's overrides.
func (c *Task) KeptSince(ctx context.Context, topic string, spec Spec) (time.Time, error) {
	source, err := c.readSource(ctx, topic)
	if source.untold() {
		source = keepEverything()
	}
	millis := min(lifetimeOf(source).millis, lifetimeOf(source.with(chosenSettings(spec.ConfigOverrides))).millis)
	if now := time.Now().UnixMilli(); err == nil && millis < now {
		return time.UnixMilli(now - millis).Add(clockSkew), nil
	}
	return time.Time{}, err
}

// ownRetention reports that a copy must not follow its source's log start. One that the user's overrides only make
// shorter does follow it. source is nil if it was not read, and any override may then be the longer.
func (r rules) ownRetention(own, source settings) bool {
	if r.leaves(retentionMs) || r.leaves(retentionBytes) {
		return true
	}
	if source == nil {
		return r.mode == api.ConfigCheck || r.chooses(retentionMs) || r.chooses(retentionBytes)
	}
	if source.untold() {
		source = keepEverything()
	}
	ours, theirs, asked := lifetimeOf(own), lifetimeOf(source), lifetimeOf(source.with(r.chosen))
	return ours.millis != asked.millis || ours.bytes != asked.bytes || asked.millis > theirs.millis || asked.bytes > theirs.bytes
}

// mayLiftSizeLimit decides whether a copy that follows its source's log start goes without the source's retention.bytes
// while it is mirrored. Padding can take far more room than what it stands for, so the limit would evict records that the source keeps.
func (r rules) mayLiftSizeLimit(own settings) bool {
	return r.syncsRetention() && !r.chooses(retentionBytes) && lifetimeOf(own).bytes != math.MaxInt64
}

// LiftedSizeLimit returns the retention.bytes that the topic gets back at a stop, if it has one.
func LiftedSizeLimit(applied state.ConfigLedger) (int64, bool) {
	for _, h := range applied.Held {
		if h.Name == retentionBytes {
			limit, err := strconv.ParseInt(cmp.Or(lookup.Text(h.Original), h.Default), 10, 64)
			return limit, err == nil && limit >= 0
		}
	}
	return 0, false
}

// WithSizeLimit returns the record with another retention.bytes to restore at a stop.
func WithSizeLimit(applied state.ConfigLedger, limit int64) state.ConfigLedger {
	applied.Held = slices.Clone(applied.Held)
	for i, h := range applied.Held {
		if h.Name == retentionBytes {
			applied.Held[i] = state.HeldConfig{Name: retentionBytes, Original: new(strconv.FormatInt(limit, 10))}
		}
	}
	return applied
}

// Forever is the retention of what is never removed.
const Forever time.Duration = math.MaxInt64

// Cleanup is what a topic's broker removes by itself.
type Cleanup struct {
	// Records and Tombstones are how long each is kept at least.
	Records, Tombstones time.Duration
	// BySize is set when the log's size can remove records sooner.
	BySize bool
}

// SourceCleanup reads how the source cleans a topic now. The copy's own configs may differ.
func (c *Task) SourceCleanup(ctx context.Context, topic string) (Cleanup, error) {
	source, err := c.readSource(ctx, topic)
	if err != nil {
		return Cleanup{}, err
	}
	if source.untold() {
		// Anything may have been removed at any time, so that no missing record or tombstone is explained away.
		return Cleanup{BySize: true}, nil
	}
	kept := lifetimeOf(source)
	return Cleanup{
		Records: duration(kept.millis), Tombstones: duration(source.number(deleteRetention, 0)), BySize: kept.bytes != math.MaxInt64,
	}, nil
}

func duration(millis int64) time.Duration {
	if millis >= Forever.Milliseconds() {
		return Forever
	}
	return time.Duration(millis) * time.Millisecond
}
