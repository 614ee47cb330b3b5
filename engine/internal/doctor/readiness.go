package doctor

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/control"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/aclsync"
)

// schemasTopic is where a Schema Registry keeps its schemas by default.
const schemasTopic = "_schemas"

func (v *visit) checkAlignment(ctx context.Context) {
	found := v.on(api.CheckAlignment, "")
	var offsets, seconds int64
	switch reason := v.unreached(); {
	case v.status != nil:
		offsets, seconds = alignmentLeft(v.running())
	case reason != "":
		found.skip(reason)
		return
	case len(v.topics.fresh) == 0:
		found.skip("no new topic was found")
		return
	default:
		var err error
		if offsets, err = v.dryRun.AlignmentOffsets(ctx, v.topics.fresh); err != nil {
			found.fail("The engine %s", explain(err))
			return
		}
		seconds = control.AlignmentSeconds(offsets)
	}
	if v.report.AlignmentSeconds = &seconds; offsets == 0 {
		found.ok("No offsets are left to fill before the first records.")
		return
	}
	severity, estimate := api.SeverityOK, time.Duration(min(seconds, 1<<32))*time.Second
	if estimate > time.Minute {
		severity = api.SeverityWarning
	}
	found.say(severity, "%d offsets are to be filled before the first records, in about %s. Until then, a failover would lose most of the data.", offsets, estimate)
}

// checkGaps says what a plan would of the gaps that are left to copy.
func (v *visit) checkGaps(ctx context.Context) {
	if v.unreached() != "" {
		return
	}
	for _, warning := range v.dryRun.GapWarnings(ctx, v.topics.mirrored) {
		v.on(api.CheckAlignment, "").warn("%s. %s", warning.Summary, warning.Detail)
	}
}

// alignmentLeft goes by the partitions' own estimates, where they have one.
func alignmentLeft(topics []api.TopicStatus) (offsets, seconds int64) {
	var untimed int64
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			if a := p.Alignment; a != nil {
				left := max(a.Total-a.Done, 0)
				if offsets, seconds = offsets+left, max(seconds, a.SecondsLeft); a.SecondsLeft < 0 {
					untimed += left
				}
			}
		}
	}
	return offsets, max(seconds, control.AlignmentSeconds(untimed))
}

func (v *visit) checkWriteProtection(ctx context.Context) {
	found := v.on(api.CheckWriteProtection, api.SideDestination)
	switch {
	case v.destination.client == nil:
		found.skip(v.destination.unreached())
	case v.destination.hidesACLs && !v.Destination.UsesMSKIAM():
		found.warn("It is not known whether the topics are protected: the engine may not list ACLs, which requires Describe on the cluster.")
	case len(v.topics.subjects) == 0:
		found.skip("no topic is being mirrored")
	default:
		switch protection := aclsync.WriteProtection(ctx, v.Destination, v.destination.client, v.writeTargets()); {
		case protection.Protected:
			found.ok("No ACL lets an application write to the mirrored topics.")
		case protection.Unknown:
			found.warn("It is not known whether the topics are protected: %s.", protection.Reason)
		default:
			found.warn("The topics are not protected: %s.", protection.Reason)
		}
	}
}

// writeTargets falls back on stand-ins while no topic can be seen.
func (v *visit) writeTargets() []string {
	if len(v.topics.mirrored) > 0 {
		return v.topics.mirrored
	}
	return namesOf(v.topics.subjects)
}

func (v *visit) checkSpecialTopics(context.Context) {
	found := v.on(api.CheckSpecialTopics, "")
	had := v.status != nil && slices.ContainsFunc(v.status.Topics, func(t api.TopicStatus) bool { return t.Topic == schemasTopic })
	switch {
	case has(v.topics.mirrored, schemasTopic):
		found.warn("%q is a Schema Registry's log. A registry on the destination writes to it even when no schema changes, "+
			"which stops the mirror or is refused: start that registry only after the failover.", schemasTopic)
	case has(v.topics.offered, schemasTopic) && !had && !v.narrowed:
		found.warn("The source has a Schema Registry's topic, %q, which this mirror does not copy. After a failover, "+
			"records that carry schema IDs can only be read with a registry that has the same IDs: mirror the topic, or copy the schemas.", schemasTopic)
	}
	if streams := where(v.topics.mirrored, func(name string) bool { return control.KafkaStreamsTopic(name) && !v.grouped(name) }); len(streams) > 0 {
		found.warn("These look like internal topics of Kafka Streams: %s. A failover can leave them out of step with the application's input and output. "+
			"Put them in a consistency group, or promote if you can; after a stop without one, reset the application or check its state.", control.Quoted(streams))
	}
	if v.topics.offered == nil {
		found.skip("the source's topics were not listed")
	}
	found.otherwise("No topic of a Schema Registry or of Kafka Streams needs care.")
}

// checkFailover says whether a stop would complete, which needs only the destination, and what it would give.
func (v *visit) checkFailover(context.Context) {
	found := v.on(api.CheckFailover, "")
	if v.status == nil {
		found.skip("the mirror does not exist yet")
		return
	}
	answer := v.status.Failover
	if answer.AtStake == nil {
		found.skip(v.status.FailoverReadyReason)
	} else {
		v.reportOutlook(found, answer)
	}
	if left := answer.LeftBehind; left != nil {
		say := found.warn
		if left.None() {
			say = found.ok
		}
		say("%s", strings.Join(left.LeftBehindWords(), " "))
	}
}

// reportOutlook gives the status's answer, unless the other checks have found an obstacle that the engines have yet to run into.
func (v *visit) reportOutlook(found notes, answer api.FailoverStatus) {
	if answer.Outlook == api.OutlookBlocked {
		v.obstacles = slices.Insert(v.obstacles, 0, answer.Reason)
	}
	if len(v.obstacles) > 0 {
		answer.Outlook, answer.Reason = api.OutlookBlocked, api.Some(slices.Compact(v.obstacles), "; ")
	}
	if v.source.client == nil && answer.SourceOutage == nil {
		answer.SourceOutage = &api.SourceOutage{Whole: true}
	}
	v.report.FailoverPossible = new(answer.Outlook == api.OutlookWorks)
	stake := strings.Join(answer.AtStake.AtStakeWords(), " ")
	switch {
	case answer.Outlook == api.OutlookBlocked:
		found.fail("%s. %s %s", answer.Headline(), answer.Why(), stake)
	case answer.Outlook != api.OutlookWorks:
		found.warn("%s. %s %s", answer.Headline(), answer.Why(), stake)
	case answer.SourceOutage != nil:
		found.ok("%s, with stop; a promotion needs the source.", answer.Headline())
		found.warn("The destination would have only what has been copied. %s", stake)
	default:
		found.ok("%s, and needs no source. %s", answer.Headline(), stake)
	}
	if len(answer.Caveats) > 0 {
		found.warn("The copy is not in good order: %s.", strings.Join(answer.Caveats, "; "))
	}
}
