package page

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
)

var formats = template.FuncMap{
	"count": count, "plural": plural, "seconds": seconds, "ago": ago, "words": words,
	"tone": stateTone, "guaranteeTone": guaranteeTone, "remarks": remarks, "join": strings.Join, "odd": func(i int) bool { return i%2 == 1 },
}

// count groups a number's digits. A negative number is unknown.
func count(n int64) string {
	if n < 0 {
		return "–"
	}
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(int64(n)) + " " + noun
}

// seconds gives a length of time in the unit that suits it.
func seconds(s float64) string {
	in := func(length float64, unit string) string {
		return strings.TrimSuffix(fmt.Sprintf("%.1f", s/length), ".0") + " " + unit
	}
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch {
	case s < 2*minute:
		return in(1, "s")
	case s < 2*hour:
		return in(minute, "min")
	case s < 2*day:
		return in(hour, "h")
	}
	return in(day, "days")
}

func ago(t time.Time) string {
	return seconds(max(time.Since(t), 0).Round(time.Second).Seconds()) + " ago"
}

func instant(t time.Time) string { return t.UTC().Format("2 Jan 15:04:05 UTC") }

// words turns a name such as source_unavailable into a heading.
func words(name string) string {
	if name == "acls" {
		return "ACLs"
	}
	first := min(len(name), 1)
	return strings.ToUpper(name[:first]) + strings.ReplaceAll(name[first:], "_", " ")
}
