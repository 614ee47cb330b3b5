package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// printAnswer says whether the topics, or without any the whole mirror, can fail over now, and what that would lose or has lost.
func printAnswer(p printer, status api.MirrorStatus, topics []string, engine engineFlags) {
	answer := status.Failover
	say := func(sentences ...string) {
		for _, sentence := range sentences {
			if sentence != "" {
				p.paragraph(4, plain.of("  "+sentence))
			}
		}
	}
	subject := status.Mirror
	if len(topics) > 0 {
		subject = api.Some(topics, ", ") + " of " + subject
	}
	p.paragraph(2, strong.of(subject+": "), answerTone(answer).of(answer.Headline()+"."))
	if answer.AtStake != nil && p.clip {
		say(answer.Why(), briefly(*answer.AtStake))
	} else {
		say(answer.Sentences()...)
	}
	if outage := answer.SourceOutage; outage != nil && !p.clip {
		say("The engine keeps trying the source for "+counted(outage.Partitions, "partition")+": "+outage.Detail, "If the source is lost, fail over:")
		p.line(plain.of("    " + api.CommandStop.Line(status.Mirror, status.WithGroupMembers(topics)...) + engine.flags()))
	}
	p.line()
}

// briefly is [api.Loss.AtStakeWords] for a screen, which has few lines.
func briefly(loss api.Loss) string {
	old := func(seconds *float64) string {
		if seconds == nil {
			return "unknown"
		}
		return (time.Duration(*seconds) * time.Second).String() + " old"
	}
	records, groups := counted(loss.Records, "record")+" as last seen", old(loss.GroupsSyncedAgeSeconds)
	if len(loss.UnknownTopics) > 0 {
		records = "unknown"
	}
	if loss.GroupsNotSynced {
		groups = "not synced"
	}
	return "Loss: " + records + "; recovery point " + old(loss.RecoveryPointAgeSeconds) + "; groups " + groups
}

func answerTone(answer api.FailoverStatus) tone {
	switch {
	case answer.Outlook == api.OutlookBlocked, answer.Outlook == api.OutlookUnderWay && answer.Reason != "":
		return bad
	case answer.Outlook == api.OutlookWorks && answer.SourceOutage == nil && len(answer.Caveats) == 0:
		return good
	}
	return caution
}

// readiness gives [api.MirrorStatus.FailoverReady] without repeating an error, and without seeming to forbid a stop.
func readiness(status api.MirrorStatus) []span {
	answer := status.Failover
	if status.FailoverReady || answer.AtStake == nil {
		return verdict(status.FailoverReady, status.FailoverReadyReason)
	}
	faults := slices.Clone(answer.Caveats)
	if answer.SourceOutage != nil {
		faults = append(faults, "the copy cannot follow the source")
	}
	if answer.Outlook != api.OutlookWorks {
		return verdict(false, strings.Join(faults, "; "))
	}
	return []span{caution.of("no"), plain.of(", which does not block a stop: " + strings.Join(faults, "; "))}
}
