package reconciler

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/creation"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// appearWithin is how long a change to a topic is waited for in the metadata.
const appearWithin = 20 * time.Second

// admin creates topics and partitions on the destination.
type admin struct {
	cluster *kafka.Cluster
	records *records
}

func (a admin) client() *kadm.Client { return kadm.NewClient(a.cluster.Client()) }

// createTopic treats a topic that already exists as created by an earlier attempt.
func (a admin) createTopic(ctx context.Context, name string, partitions int32, replicas int16, configs map[string]*string) error {
	if err := a.records.checkLease(); err != nil {
		return err
	}
	created, err := a.client().CreateTopic(ctx, partitions, replicas, configs, name)
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	if err == nil && name == a.records.claim.Name {
		return a.records.noteCreation(ctx, lookup.FormatID(created.ID))
	}
	return kafka.Destination.Wrap("create the topic "+name, lookup.WithMessage(err, created.ErrMessage))
}

// createValidated creates a topic without the configs that the destination refuses, if the topic can do without them.
func (a admin) createValidated(ctx context.Context, topic creation.Topic, log *slog.Logger) error {
	accepted, err := topic.Validate(ctx, a.cluster.Client())
	if err != nil {
		return kafka.Destination.Wrap("create the topic "+topic.Name, err)
	}
	if err := a.createTopic(ctx, topic.Name, topic.Partitions, topic.Replicas, accepted.Configs); err != nil {
		return err
	}
	for _, dropped := range accepted.Dropped {
		log.Warn("a new topic goes without a config that the destination refuses", "created", topic.Name, "config", dropped.Config.String(), "reason", dropped.Reason)
	}
	return nil
}

// deleteTopic names the topic by its ID, so that a late request cannot delete its successor.
func (a admin) deleteTopic(ctx context.Context, topic kafka.Topic) error {
	if err := a.records.checkLease(); err != nil {
		return err
	}
	req := kmsg.NewPtrDeleteTopicsRequest()
	req.TopicNames = []string{topic.Partitions[0].Topic}
	req.Topics = []kmsg.DeleteTopicsRequestTopic{{TopicID: topic.Partitions[0].TopicID}}
	resp, err := req.RequestWith(ctx, a.cluster.Client())
	if err == nil && len(resp.Topics) == 1 {
		err = kerr.ErrorForCode(resp.Topics[0].ErrorCode)
	}
	if errors.Is(err, kerr.UnknownTopicID) {
		return nil
	}
	return kafka.Destination.Wrap("delete the topic", err)
}

// ensurePartitions adds the partitions that are stored but not yet created.
func (a admin) ensurePartitions(ctx context.Context, name string, found kafka.Topic, want int) error {
	if len(found.Partitions) >= want {
		return nil
	}
	if err := a.records.checkLease(); err != nil {
		return err
	}
	results, err := a.client().UpdatePartitions(ctx, want, name)
	// Another attempt may have added them, and the metadata be behind.
	if result := results[name]; err == nil && !errors.Is(result.Err, kerr.InvalidPartitions) {
		err = lookup.WithMessage(result.Err, result.ErrMessage)
	}
	if err != nil {
		return kafka.Destination.Wrap("add partitions", err)
	}
	_, err = a.awaitTopic(ctx, name, func(t kafka.Topic) bool { return len(t.Partitions) >= want })
	return err
}

func (a admin) awaitTopic(ctx context.Context, name string, ready func(kafka.Topic) bool) (kafka.Topic, error) {
	polls := timing.Curve{Shortest: 20 * time.Millisecond, Longest: appearWithin / 4, Growth: 1.25}
	for began, tries := time.Now(), 1; ; tries++ {
		found, err := a.cluster.Topic(ctx, name)
		if err != nil || ready(found) {
			return found, err
		}
		if time.Since(began) > appearWithin {
			return found, kafka.Destination.Wrap("wait for the topic "+name, errors.New("the metadata does not show the change"))
		}
		if err := timing.Sleep(ctx, polls.Delay(tries)); err != nil {
			return found, err
		}
	}
}
