package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/control"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/configsync"
)

func (v *visit) checkCollisions(ctx context.Context) {
	found := v.on(api.CheckCollisions, "")
	if v.Ready() != nil {
		found.skip("the engine cannot read its state")
		return
	}
	if _, stored := v.dryRun.Mirror(); stored && v.status == nil {
		found.fail("Mirror %q exists already. Choose another name, or leave the source out to check that mirror.", v.mirror.Name)
	}
	if reason := v.unreached(); reason != "" {
		found.skip(reason)
		return
	}
	// Discovery passes over such a topic, where create refuses the mirror.
	severity := api.SeverityWarning
	if v.status == nil {
		severity = api.SeverityError
	}
	var taken []string
	for _, claim := range v.topics.taken {
		taken = append(taken, fmt.Sprintf("%q belongs to mirror %q", claim.Name, claim.Mirror))
	}
	if len(taken) > 0 {
		found.say(severity, "A topic of the destination has one mirror, and %s. Remove it from that mirror, exclude it here, or set topic_prefix.", api.Some(taken, "; "))
	}
	v.checkCreation(ctx)
	if v.status == nil {
		// An existing mirror's runners compare the logs themselves, and may be writing them now.
		v.compareLogs(ctx)
	}
	found.otherwise("No name collides.")
}

// checkCreation finds the topics that the destination would not create as a runner asks for them.
func (v *visit) checkCreation(ctx context.Context) {
	partitions := map[string]int32{}
	for _, name := range v.topics.mirrored {
		if count := v.source.topics[name].Partitions; count > 0 && v.destination.topics[name].Absent {
			partitions[name] = count
		}
	}
	found := v.on(api.CheckCollisions, api.SideDestination)
	check, err := configsync.CheckCreation(ctx, v.source.client, v.destination.client, partitions, v.specOf)
	if err != nil {
		found.unanswered("try the creation of the topics", err)
	}
	v.reportSkips(check)
	refusals := check.Refused
	var misnamed, refused []string
	for _, name := range slices.Sorted(maps.Keys(refusals)) {
		if errors.Is(refusals[name], kerr.InvalidTopicException) && strings.ContainsAny(name, "._") {
			misnamed = append(misnamed, name)
		} else {
			refused = append(refused, fmt.Sprintf("%q (%v)", name, refusals[name]))
		}
	}
	if v.checkLookalikes(ctx, misnamed); len(refused) > 0 {
		found.fail("Kafka will not create %s. Create the topic there yourself, exclude or override the config that is refused, or leave the topic out.", api.Some(refused, ", "))
	}
}

// checkLookalikes names the topics that stand in the way of absent ones, since Kafka treats "." and "_" as the same.
func (v *visit) checkLookalikes(ctx context.Context, absent []string) {
	if len(absent) == 0 {
		return
	}
	found := v.on(api.CheckCollisions, api.SideDestination)
	all, err := lookup.Topics(ctx, v.destination.client, nil)
	if err != nil {
		found.unanswered("list the topics", err)
		return
	}
	key := strings.NewReplacer(".", "_").Replace
	existing := map[string]string{}
	for name := range all {
		existing[key(name)] = name
	}
	var pairs []string
	for _, name := range absent {
		if other, ok := existing[key(name)]; ok && other != name {
			pairs = append(pairs, fmt.Sprintf("%q beside %q", name, other))
		} else {
			pairs = append(pairs, strconv.Quote(name))
		}
	}
	found.fail(`Kafka treats "." and "_" as the same character, and will not create %s. Delete the destination's topic, or leave the source's out.`, api.Some(pairs, ", "))
}

// compareLogs looks for loops, and for topics of the same name that hold other records.
func (v *visit) compareLogs(ctx context.Context) {
	found := v.on(api.CheckCollisions, "")
	readable := where(v.topics.fresh, func(name string) bool {
		return !slices.ContainsFunc([]*cluster{v.source, v.destination}, func(c *cluster) bool {
			topic := c.topics[name]
			return topic.Hidden || len(topic.Leaderless) > 0 || !topic.Absent && topic.Lacks(kmsg.ACLOperationRead) != nil
		})
	})
	if left := len(v.topics.fresh) - len(readable); left > 0 {
		found.skip(fmt.Sprintf("the logs of %d of the topics cannot be read, and so not compared", left))
	}
	if err := v.dryRun.Compare(ctx, readable); err != nil {
		found.fail("The mirror would be refused: %s.", explain(err))
		return
	}
	if adopted := where(readable, func(name string) bool { return v.destination.topics[name].Partitions > 0 }); len(adopted) > 0 {
		v.on(api.CheckCollisions, api.SideDestination).warn(
			"These topics exist already, hold nothing that the source does not, and would be adopted as read-only mirrors: %s.", control.Quoted(adopted))
	}
}
