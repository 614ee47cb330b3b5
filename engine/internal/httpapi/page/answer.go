package page

import (
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// urgency orders mirrors by how much they need a look, the most urgent first.
type urgency int

const (
	blocked urgency = iota
	heldUp
	sourceLost
	underWay
	uncertain
	flawed
	sound
	failedOver
	empty
)

// verdict is a mirror's answer in a few words.
type verdict struct {
	Text    string
	Tone    tone
	urgency urgency
}

func verdictOf(answer api.FailoverStatus) verdict {
	switch outlook := answer.Outlook; {
	case outlook == api.OutlookBlocked:
		return verdict{"Failover blocked", bad, blocked}
	case outlook == api.OutlookUnderWay && answer.Reason != "":
		return verdict{"Failover held up", bad, heldUp}
	case outlook == api.OutlookUnderWay:
		return verdict{"Failing over", busy, underWay}
	case outlook == api.OutlookDone:
		return verdict{"Failed over", over, failedOver}
	case outlook == api.OutlookNoTopics:
		return verdict{"No topics", idle, empty}
	case outlook != api.OutlookWorks:
		return verdict{"Unknown", idle, uncertain}
	case answer.SourceOutage != nil:
		return verdict{"Source unavailable; can fail over", busy, sourceLost}
	case len(answer.Caveats) > 0:
		return verdict{"Can fail over; needs attention", busy, flawed}
	}
	return verdict{"Can fail over", good, sound}
}

// figure is one measure of a loss, with a sentence that says how to read it.
type figure struct {
	Title, Value, Note string
	// Alarming marks a value that is unknown, or a loss that has happened.
	Alarming bool
}

const unknown = "Unknown"

// atStake returns the figures of what a failover now would lose.
func atStake(answer api.FailoverStatus) []figure {
	loss := answer.AtStake
	if loss == nil {
		return nil
	}
	var seen string
	if age := loss.SourceSeenAgeSeconds; age != nil {
		if seen = "When the source was last seen, " + seconds(*age) + " ago."; answer.SourceOutage != nil {
			seen += " Any written since would be lost too."
		}
	}
	point, groups := recoveryPoint(loss), groupOffsets(loss)
	if age := loss.RecoveryPointAgeSeconds; age != nil {
		point.Value, point.Alarming = seconds(*age)+" ago", false
	}
	if age := loss.GroupsSyncedAgeSeconds; age != nil {
		groups.Value, groups.Alarming = seconds(*age)+" old", false
	}
	return []figure{records("Records it would lose", loss, seen), point, groups}
}

// leftBehind returns the figures of what a failover has lost.
func leftBehind(loss *api.Loss) []figure {
	if loss == nil {
		return nil
	}
	lost := records("Records left behind", loss, "")
	switch {
	case loss.None():
		lost.Note = "The promotion found the source quiet and fully copied."
	case len(loss.UnknownTopics) > 0:
	case loss.Records == 0:
		lost.Value, lost.Note = unknown, "None when the source was last seen"+seenAt(loss)+". Any that it took after that were left behind."
	default:
		lost.Value, lost.Note = "≥ "+lost.Value, "When the source was last seen"+seenAt(loss)+". What it took after that is unknown."
	}
	lost.Alarming = !loss.None()
	point, groups := recoveryPoint(loss), groupOffsets(loss)
	if !loss.RecoveryPointAt.IsZero() {
		point.Value, point.Alarming = instant(loss.RecoveryPointAt), false
	}
	if !loss.GroupsSyncedAt.IsZero() {
		groups.Value, groups.Alarming = instant(loss.GroupsSyncedAt), false
	}
	return []figure{lost, point, groups}
}

func seenAt(loss *api.Loss) string {
	if loss.SourceSeenAt.IsZero() {
		return ""
	}
	return ", on " + instant(loss.SourceSeenAt)
}

func records(title string, loss *api.Loss, note string) figure {
	f := figure{Title: title, Value: count(loss.Records), Note: note}
	if len(loss.UnknownTopics) > 0 {
		if f.Value, f.Alarming = "≥ "+f.Value, true; loss.Records == 0 {
			f.Value, note = unknown, ""
		}
		f.Note = strings.TrimSpace(note + " It is " + loss.UnknownWords() + ".")
	}
	return f
}

// recoveryPoint and groupOffsets return figures that are unknown until they are given a value.
func recoveryPoint(loss *api.Loss) figure {
	if loss.BehindSeconds == nil {
		return figure{"Recovery point", unknown, "For some partitions, it is not known up to when the copy is complete.", true}
	}
	return figure{"Recovery point", unknown, "The copy is complete up to then. It was " + seconds(*loss.BehindSeconds) + " behind when the source was last seen.", true}
}

func groupOffsets(loss *api.Loss) figure {
	switch {
	case loss.GroupsNotSynced:
		return figure{"Group offsets", "Not synced", "The mirror selects no consumer group.", false}
	case loss.GroupsSyncedAt.IsZero():
		return figure{"Group offsets", unknown, "Consumers resume at the last synced offsets, whose age no engine knows.", true}
	}
	return figure{"Group offsets", unknown, "Consumers read again what they have consumed since.", true}
}
