package api

import (
	"fmt"
	"strings"
	"time"
)

// Headline answers in one sentence, without a full stop, whether a failover works now, or how it ended.
func (f FailoverStatus) Headline() string {
	switch f.Outlook {
	case OutlookWorks:
		return f.SourceOutage.lead() + "A failover works now"
	case OutlookBlocked:
		return f.SourceOutage.lead() + "A failover is blocked"
	case OutlookUnderWay:
		if f.Reason != "" {
			return "The failover is held up"
		}
		return "A failover is under way"
	case OutlookDone:
		return f.LeftBehind.outcome()
	case OutlookNoTopics:
		return "There is no topic to fail over"
	default:
		return f.SourceOutage.lead() + "It is not known whether a failover would complete"
	}
}

func (o *SourceOutage) lead() string {
	switch {
	case o == nil:
		return ""
	case o.Whole:
		return "The source is unavailable. "
	}
	return "Part of the source is unavailable. "
}

func (l *Loss) outcome() string {
	switch {
	case l == nil:
		return "Failed over"
	case l.None():
		return "Failed over, and left nothing behind"
	case l.Records == 1:
		return "Failed over, and left at least 1 record behind"
	case l.Records > 1:
		return fmt.Sprintf("Failed over, and left at least %d records behind", l.Records)
	}
	return "Failed over; whether records were left behind is unknown"
}

// Why returns the reason as a sentence, or "".
func (f FailoverStatus) Why() string {
	if f.Outlook == "" {
		return "The engine's release tells that only to the doctor command."
	}
	if f.Reason == "" {
		return ""
	}
	return strings.ToUpper(f.Reason[:1]) + f.Reason[1:] + "."
}

// Sentences returns all that follows the headline: the reason, what is at stake, and what was left behind.
func (f FailoverStatus) Sentences() (sentences []string) {
	if why := f.Why(); why != "" {
		sentences = append(sentences, why)
	}
	if f.AtStake != nil {
		sentences = append(sentences, f.AtStake.AtStakeWords()...)
	}
	if f.AtStake != nil && f.LeftBehind != nil {
		sentences = append(sentences, "Some topics have failed over already.")
	}
	if f.LeftBehind != nil {
		sentences = append(sentences, f.LeftBehind.LeftBehindWords()...)
	}
	return sentences
}

// AtStakeWords says what a failover now would lose: a sentence each for the records, the time and the group offsets.
func (l Loss) AtStakeWords() []string {
	var sentences []string
	if l.SourceSeenAgeSeconds != nil {
		sentences = append(sentences, fmt.Sprintf("Records not yet mirrored: %d when the source was last seen, %s ago, and any written since.",
			l.Records, duration(*l.SourceSeenAgeSeconds)))
	}
	if len(l.UnknownTopics) > 0 {
		sentences = append(sentences, "Records not yet mirrored are "+l.UnknownWords()+".")
	}
	if len(l.OpenTransactions) > 0 {
		sentences = append(sentences, "An open transaction holds back "+Some(l.OpenTransactions, ", ")+".")
	}
	if l.RecoveryPointAgeSeconds == nil {
		sentences = append(sentences, "The recovery point is unknown.")
	} else {
		sentences = append(sentences, fmt.Sprintf("The recovery point is %s old%s.", duration(*l.RecoveryPointAgeSeconds), l.behind()))
	}
	switch {
	case l.GroupsNotSynced:
		return append(sentences, noGroups)
	case l.GroupsSyncedAgeSeconds == nil:
		return append(sentences, "The age of the group offsets is unknown: an engine has not synced them since it started, or does not answer.")
	}
	return append(sentences, fmt.Sprintf("Group offsets were last synced %s ago; what was consumed since may be read again.", duration(*l.GroupsSyncedAgeSeconds)))
}

const noGroups = "The mirror syncs no group offsets."

// LeftBehindWords is [Loss.AtStakeWords] for topics that have failed over.
func (l Loss) LeftBehindWords() []string {
	if l.None() {
		return []string{"No record was left behind: the promotion found the source quiet and fully copied."}
	}
	var sentences []string
	if l.Records > 0 || len(l.UnknownTopics) == 0 {
		seen := ""
		if !l.SourceSeenAt.IsZero() {
			seen = ", at " + instant(l.SourceSeenAt)
		}
		sentences = append(sentences, fmt.Sprintf("Records left behind: %d when the source was last seen%s. What it took after that is unknown.", l.Records, seen))
	}
	if len(l.UnknownTopics) > 0 {
		sentences = append(sentences, "Records left behind are "+l.UnknownWords()+".")
	}
	if !l.RecoveryPointAt.IsZero() {
		sentences = append(sentences, fmt.Sprintf("The recovery point is %s%s.", instant(l.RecoveryPointAt), l.behind()))
	}
	switch {
	case l.GroupsNotSynced:
		return append(sentences, noGroups)
	case l.GroupsSyncedAt.IsZero():
		return append(sentences, "The age of the group offsets is unknown.")
	}
	return append(sentences, "Group offsets are those of "+instant(l.GroupsSyncedAt)+".")
}

// UnknownWords says for which topics the loss is unknown, and how that comes about.
func (l Loss) UnknownWords() string {
	return "unknown for " + Some(l.UnknownTopics, ", ") + ": no engine has seen both logs since it started, or they cannot be compared"
}

func (l Loss) behind() string {
	if l.BehindSeconds == nil {
		return ""
	}
	return fmt.Sprintf("; the copy was %s behind when the source was last seen", duration(*l.BehindSeconds))
}

func duration(seconds float64) time.Duration {
	d := time.Duration(seconds * float64(time.Second))
	if d < 10*time.Second {
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Second)
}

func instant(t time.Time) string { return t.UTC().Format(time.RFC3339) }
