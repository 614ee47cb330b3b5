package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/creation"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/lifecycle"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/logdiff"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

const protectWithin = 15 * time.Second

var (
	errNoSourceTopic = errors.New("the source has no such topic")
	errUpstreamBusy  = errors.New("the source's topic is itself a mirror, and is aligning or being rebuilt")
)

// adopter starts a copy: it compares the logs, and then creates, adopts or refuses the destination's topic.
type adopter struct {
	*topic
	// link and found are from the last examination.
	link  *Link
	found logdiff.Finding
}

func (a *adopter) examine(ctx context.Context) (lifecycle.Finding, error) {
	if err := a.noteRestart(ctx); err != nil {
		return lifecycle.Nothing, err
	}
	link, source, err := a.metadata.readSource(ctx)
	if failure, ok := errors.AsType[*state.Failure](err); ok {
		a.found = logdiff.Finding{Source: source, Failure: failure}
		return lifecycle.Unfit, nil
	}
	if a.link = link; err == nil {
		a.found, err = link.Checker.Examine(ctx, a.name, source)
	}
	switch {
	case err != nil:
	case a.found.Failure != nil:
		return lifecycle.Unfit, nil
	case !source.Exists():
		err = fmt.Errorf("%w: %q", errNoSourceTopic, a.name)
	case a.found.UpstreamBusy:
		err = errUpstreamBusy
	}
	return lifecycle.Fit, err
}

// noteRestart asks group sync to reset the commits that were made since this mirror stopped the topic.
// It comes first in a restart, because a rebuild forgets that the topic was stopped.
func (a *adopter) noteRestart(ctx context.Context) error {
	copied := a.records.copy()
	stopped := copied.Stopped || copied.Writable || slices.ContainsFunc(a.records.partitions(), func(p state.Partition) bool { return p.Stop != nil })
	if !stopped || copied.Restarted || !copied.Established || copied.MirrorID != a.records.claim.MirrorID {
		return nil
	}
	return a.records.edit(ctx, func(c *state.Copy) { c.Restarted = true })
}

// wasInUse reports that the topic took writes after its stop. Groups that only the destination has are then not a drill's.
func wasInUse(stopped []state.Partition, ends []int64) bool {
	return slices.ContainsFunc(stopped, func(p state.Partition) bool {
		return int(p.Partition) < len(ends) && p.WrittenSinceStop(ends[p.Partition])
	})
}

// refuse stores the examination's failure for every partition, and leaves the destination topic as it was.
func (a *adopter) refuse(ctx context.Context) error {
	failure := *a.found.Failure
	failure.Offset, failure.Before = -1, api.StateLogAlignment
	records := numbered(a.records.partitions(), max(len(a.found.Source.Partitions), 1))
	for i := range records {
		records[i].Failure = &failure
		if err := replication.Apply(&records[i], lifecycle.Fail); err != nil {
			return err
		}
	}
	err := a.records.update(ctx, func(tx *state.Tx, c *state.Copy) {
		c.Writable = c.Writable || c.Stopped
		a.records.replacePartitions(tx, nil, records)
	})
	if err == nil {
		a.partitions.load(records, true)
		a.log.Error("cannot mirror the topic", "cause", failure.Cause, "error", failure.Error())
	}
	return err
}

// numbered returns at least count records, each at the index of its partition. One that is not stored is blank.
func numbered(stored []state.Partition, count int) (records []state.Partition) {
	for number := int32(0); len(stored) > 0 || len(records) < count; number++ {
		record := state.Partition{Partition: number}
		if len(stored) > 0 && stored[0].Partition == number {
			record, stored = stored[0], stored[1:]
		}
		records = append(records, record)
	}
	return records
}

func (a *adopter) createOrAdopt(ctx context.Context) (err error) {
	if a.found.Destination, err = a.ensureTopic(ctx); err != nil {
		return err
	}
	if err := a.adopt(ctx); err != nil {
		return err
	}
	// The topic should have its ACLs before it has records, but a failing ACL task must not block the copy.
	briefly, cancel := context.WithTimeout(ctx, protectWithin)
	defer cancel()
	if err := a.awaitACLs(briefly); err != nil {
		a.log.Debug("copying before the ACLs are in place", "error", err)
	}
	return nil
}

// ensureTopic creates or updates the destination's topic, so that it has the source's partition count and configs.
func (a *adopter) ensureTopic(ctx context.Context) (kafka.Topic, error) {
	want := len(a.found.Source.Partitions)
	if !a.found.Destination.Exists() {
		return a.create(ctx, want)
	}
	err := a.records.edit(ctx, func(c *state.Copy) {
		if c.Hold = state.HoldMirroring; c.DestinationTopicID != "" && c.DestinationTopicID != a.found.Destination.ID {
			c.Configs, c.DestinationTopicID, c.Established = state.ConfigLedger{}, "", false
		}
	})
	if err == nil {
		err = a.configs.apply(ctx, true)
	}
	if err == nil {
		err = a.admin.ensurePartitions(ctx, a.name, a.found.Destination, want)
	}
	return a.found.Destination, err
}

func (a *adopter) create(ctx context.Context, partitions int) (kafka.Topic, error) {
	spec := a.records.copySpec()
	configs, applied, err := a.mirror.Configs.Create(ctx, a.name, spec)
	if err != nil {
		return kafka.Topic{}, err
	}
	err = a.records.edit(ctx, func(c *state.Copy) {
		c.Hold, c.Configs, c.DestinationTopicID, c.Established = state.HoldMirroring, applied, "", false
	})
	if err == nil {
		err = a.admin.createTopic(ctx, a.name, int32(partitions), spec.Replicas(), creation.Values(configs))
	}
	// Validating only after a refusal saves a request for each of thousands of topics. Config sync reports what is left out.
	if creation.MayConcernConfigs(err) {
		err = a.admin.createValidated(ctx, creation.Topic{Name: a.name, Partitions: int32(partitions), Replicas: spec.Replicas(), Configs: configs}, a.log)
	}
	if err != nil {
		return kafka.Topic{}, err
	}
	created, err := a.admin.awaitTopic(ctx, a.name, kafka.Topic.Exists)
	if err != nil {
		return created, err
	}
	return created, a.configs.apply(ctx, true)
}

// adopt stores that this mirror copies into the topic, from the log ends up to which it matches the source.
func (a *adopter) adopt(ctx context.Context) error {
	before, old := a.records.copy(), a.records.partitions()
	continued := before.Established && before.SourceClusterID == a.found.Source.ClusterID && before.SourceTopicID == a.found.Source.ID
	resumed := continued && before.MirrorID == a.records.claim.MirrorID
	count := len(a.found.Source.Partitions)
	records := numbered(old, count)[:count]
	group, reading := errgroup.WithContext(ctx)
	for i := range records {
		group.Go(func() (err error) {
			records[i], err = a.firstRecord(reading, records[i], continued, resumed && records[i].State != "")
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	retention, earlier := state.Retention{}, []state.Partition(nil)
	if resumed {
		retention, earlier = before.Retention, numbered(old, 0)
	}
	dropped, err := a.droppedAtAdoption(ctx, records, earlier, retention)
	if err != nil {
		return err
	}
	err = a.records.update(ctx, func(tx *state.Tx, c *state.Copy) {
		c.MirrorID, c.Origins, c.Partitions = a.records.claim.MirrorID, a.found.Origins, int32(len(records))
		c.SourceClusterID, c.SourceTopicID, c.DestinationTopicID = a.found.Source.ClusterID, a.found.Source.ID, a.found.Destination.ID
		c.Established, c.Writable, c.Stopped, c.Relayed = true, false, false, a.found.Relayed
		c.SourceTopic = a.records.claim.SourceName
		c.Restarted, c.Forgotten, c.OldSource = c.Restarted && before.MirrorID == a.records.claim.MirrorID, false, nil
		if !resumed || wasInUse(old, a.found.Ends) {
			c.LocalGroups = nil
		}
		c.Outcome, c.CutsAcknowledged, c.LeftOutAcknowledged, c.GapsAcknowledged, c.DivergenceAcknowledged = nil, false, false, false, false
		c.Retention, c.SealsAcknowledged = state.Retention{Dropped: dropped, Accepted: retention.Accepted, Own: retention.Own}, false
		if !continued {
			c.AcknowledgedKeyless, c.Late = 0, state.LateCopy{}
			c.MissedTombstones, c.TombstonesUnchecked, c.CaughtUpAt, c.AcknowledgedLoss = false, false, firstCaughtUp(a.found.Ends), 0
		}
		a.records.replacePartitions(tx, old, records)
	})
	if err == nil {
		a.partitions.load(a.records.partitions(), true)
		a.log.Info("mirroring the topic", "partitions", len(records), "adopted", len(a.found.Ends) > 0)
	}
	return err
}

// firstRecord returns the record with which a partition's copy begins. continued says that the earlier one is of a copy
// from the same source topic, and resumed that this mirror made that copy too.
func (a *adopter) firstRecord(ctx context.Context, earlier state.Partition, continued, resumed bool) (state.Partition, error) {
	record, err := replication.Started(earlier)
	if err != nil {
		return record, err
	}
	if int(record.Partition) < len(a.found.Ends) {
		record.Adopted, record.Kept = a.found.Ends[record.Partition], a.nameTails(a.found.Kept[record.Partition])
	}
	if continued {
		record.Lost, record.LostOffsets, record.Padded, record.Keyless = earlier.Lost, earlier.LostOffsets, earlier.Padded, earlier.Keyless
	}
	// No point from before the stop may count for the new copy.
	if earlier.State != "" {
		record.Thinnings = earlier.Thinnings + 1
	}
	copied := a.records.copy()
	// Consumers may be waiting for a topic that is rebuilt.
	record.Unread = len(a.found.Ends) == 0 && earlier.State == "" && copied.Rebuild == nil
	if record.Adopted > 0 && copied.DestinationTopicID == a.found.Destination.ID {
		record.Filler, record.Repeats, record.Transactional = earlier.Filler, earlier.Repeats, earlier.Transactional
		if earlier.Stop != nil && !earlier.Stop.Cut {
			record.WholeAt = earlier.Stop.LogEnd
		}
	}
	var known *int64
	if resumed {
		known = &earlier.Start
	}
	if record.Start, err = a.start(ctx, record, known); err != nil {
		return record, err
	}
	record.Start, err = a.startBeforeRetention(ctx, record, known)
	return record, err
}

// nameTails gives a tail that was just found its incident, which is also that of the rebuilds that the same change asks for.
func (a *adopter) nameTails(tails []api.KeptTail) []api.KeptTail {
	tails = slices.Clone(tails)
	for i := range tails {
		if tails[i].Incident == "" {
			tails[i].Incident, tails[i].KeptAt = a.records.claim.Incident(strconv.FormatInt(a.records.mirror().Generation, 10)), time.Now().UTC()
		}
	}
	return tails
}

// start decides where a partition's copy begins. known is where it began before a stop, if it did.
func (a *adopter) start(ctx context.Context, record state.Partition, known *int64) (int64, error) {
	i := int(record.Partition)
	if record.Adopted > 0 {
		first, err := a.mirror.Destination.Offset(ctx, a.found.Destination.Partitions[i].Leader, lookup.LogStart)
		if err != nil || first < record.Adopted {
			return first, err
		}
	}
	if known != nil {
		return max(*known, record.Adopted), nil
	}
	leader := a.found.Source.Partitions[i].Leader
	first, err := a.link.Source.Offset(ctx, leader, lookup.LogStart)
	if err != nil {
		return 0, err
	}
	asked, err := a.askedStart(ctx, leader)
	return max(first, asked, record.Adopted), err
}

// askedStart resolves start_from. A rebuild copies again what the first copy had.
func (a *adopter) askedStart(ctx context.Context, leader kafka.Leader) (int64, error) {
	from, limit := a.goals.current().claim.Spec.WithDefaults().StartFrom, int64(-1)
	if from == api.Earliest {
		return 0, nil
	}
	if rebuild := a.records.copy().Rebuild; rebuild != nil && len(rebuild.Starts) > 0 {
		if limit = 0; int(leader.Partition) < len(rebuild.Starts) {
			limit = rebuild.Starts[leader.Partition]
		}
	}
	// The end is read first, so that a record which arrives between the two reads is not skipped.
	stable, err := a.link.Source.Offset(ctx, leader, lookup.LastStable)
	if at, isTime := from.Time(); err == nil && limit < 0 && isTime {
		limit, err = a.link.Source.OffsetAt(ctx, leader, at)
	}
	if limit < 0 {
		return stable, err
	}
	return min(limit, stable), err
}
