package mirrormaker

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
)

// kinds explains the settings that are left over. The first that fits holds.
var kinds = []struct {
	keys *regexp.Regexp
	text string
}{
	{
		regexp.MustCompile(`(^|\.)(ssl|sasl|security)\.|(^|\.)bootstrap\.servers$`),
		"not carried over; a mirror connects as MirrorMaker's consumer of the source does, which does not use these",
	},
	{
		regexp.MustCompile(`(^|\.)config\.providers`),
		"not carried over; what a provider supplies is a variable",
	},
	{
		regexp.MustCompile(`(^|\.)(key|value|header)\.converter|(^|\.)(transforms|predicates)\.`),
		"not carried over; records pass through unchanged",
	},
	{
		regexp.MustCompile(`(^|\.)(heartbeats|checkpoints|offset-syncs|storage|refresh\.groups|offset\.(lag|flush)|tasks?|errors|exactly\.once|dedicated\.mode|rest|plugin)\.|` +
			`(^|\.)(listeners|clusters|group\.id)$|\.internal\.topic\.separator\.`),
		"not carried over; only MirrorMaker's own topics and workers need these",
	},
	{
		regexp.MustCompile(`(^|\.)(consumer|producer|admin)\.|\.(bytes|ms|size|memory|records)$|(^|\.)compression\.type$`),
		"not carried over; the engine tunes its own clients",
	},
}

// leftovers names every setting that has not been told of.
func (d *document) leftovers() (notes []Note) {
	keys := map[string][]string{}
	for _, key := range slices.Sorted(maps.Keys(d.settings)) {
		if s := d.settings[key]; !s.told {
			text := cmp.Or(s.purpose, kindOf(key))
			keys[text] = append(keys[text], key)
		}
	}
	for _, text := range slices.Sorted(maps.Keys(keys)) {
		notes = append(notes, Note{d.name, keys[text], text})
	}
	return notes
}

func kindOf(key string) string {
	for _, kind := range kinds {
		if kind.keys.MatchString(key) {
			return kind.text
		}
	}
	return "not carried over: overridden by another key, not read by MirrorMaker in this place, or without a counterpart here"
}

// skip returns the one note that stands for all of a connector's settings.
func (d *document) skip(text string) Note {
	for _, s := range d.settings {
		s.told = true
	}
	return Note{Subject: d.name, Text: text}
}
