package control

import (
	"slices"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// atStake returns what a failover of the topics would lose now.
func atStake(m state.Mirror, topics []api.TopicStatus, seen observation) api.Loss {
	loss := lossOf(m, topics)
	if !loss.GroupsNotSynced && len(seen.silent) == 0 {
		loss.GroupsSyncedAt = task(seen.tasks, api.TaskGroups).LastSuccess
	}
	loss.SourceSeenAgeSeconds, loss.RecoveryPointAgeSeconds, loss.GroupsSyncedAgeSeconds = ageOf(loss.SourceSeenAt), ageOf(loss.RecoveryPointAt), ageOf(loss.GroupsSyncedAt)
	return loss
}

// leftBehind returns what the failover of the topics has lost.
func (r *Records) leftBehind(m state.Mirror, topics []api.TopicStatus) api.Loss {
	topics = slices.Clone(topics)
	promoted, synced := true, make([]time.Time, len(topics))
	for i, topic := range topics {
		if !r.begun(m, topic.Topic) {
			// Any offsets are those of an earlier mirror's stop.
			topics[i].Partitions = nil
		}
		promoted, synced[i] = promoted && topic.State == api.Promoted, r.copyOf(topic.Topic).GroupsSyncedAt
	}
	loss := lossOf(m, topics)
	if loss.Promoted = promoted; !loss.GroupsNotSynced {
		loss.GroupsSyncedAt = oldest(synced)
	}
	return loss
}

// lossOf adds up what the topics' partitions lack.
func lossOf(m state.Mirror, topics []api.TopicStatus) api.Loss {
	loss := api.Loss{GroupsNotSynced: len(m.Spec.WithDefaults().Groups.Include) == 0}
	var sightings, points []time.Time
	var behind time.Duration
	for _, topic := range topics {
		loss.UnknownTopics = appendIf(loss.UnknownTopics, lagOf(topic) == api.UnknownOffset, topic.Topic)
		for _, p := range topic.Partitions {
			if p.OpenTransactionOffset != nil {
				loss.OpenTransactions = append(loss.OpenTransactions, api.PartitionLabel(p.Topic, p.Partition))
			}
			if p.Lag != api.UnknownOffset {
				loss.Records += p.Lag
				sightings, points = appendIf(sightings, !p.SourceSeenAt.IsZero(), p.SourceSeenAt), append(points, p.RecoveryPointAt)
				behind = max(behind, p.SourceSeenAt.Sub(p.RecoveryPointAt))
			}
		}
	}
	loss.SourceSeenAt = oldest(sightings)
	if point := oldest(points); !point.IsZero() && len(loss.UnknownTopics) == 0 {
		loss.RecoveryPointAt, loss.BehindSeconds = point, secondsOf(behind)
	}
	return loss
}

// lagOf returns a topic's lag, or [api.UnknownOffset] unless that of every partition is known.
func lagOf(topic api.TopicStatus) (lag int64) {
	if len(topic.Partitions) == 0 {
		return api.UnknownOffset
	}
	for _, p := range topic.Partitions {
		if p.Lag == api.UnknownOffset {
			return api.UnknownOffset
		}
		lag += p.Lag
	}
	return lag
}

// oldest returns the zero time, which stands for an unknown one, if any of the times is zero or there is none.
func oldest(times []time.Time) time.Time {
	if len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

func ageOf(t time.Time) *float64 {
	if t.IsZero() {
		return nil
	}
	return secondsOf(max(time.Since(t), 0))
}

func secondsOf(d time.Duration) *float64 { return new(float64(d.Milliseconds()) / 1000) }
