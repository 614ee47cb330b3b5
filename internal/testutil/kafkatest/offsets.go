package kafkatest

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// StartOffsets returns each partition's log start. Like its siblings, it waits for the topic to exist.
func (c *Cluster) StartOffsets(t testing.TB, topic string) []int64 {
	t.Helper()
	return c.listOffsets(t, topic, (*kadm.Client).ListStartOffsets)
}

// EndOffsets returns each partition's high watermark.
func (c *Cluster) EndOffsets(t testing.TB, topic string) []int64 {
	t.Helper()
	return c.listOffsets(t, topic, (*kadm.Client).ListEndOffsets)
}

// StableOffsets returns each partition's last stable offset.
func (c *Cluster) StableOffsets(t testing.TB, topic string) []int64 {
	t.Helper()
	return c.listOffsets(t, topic, (*kadm.Client).ListCommittedOffsets)
}

type offsetLister func(*kadm.Client, context.Context, ...string) (kadm.ListedOffsets, error)

func (c *Cluster) listOffsets(t testing.TB, topic string, list offsetLister) (offsets []int64) {
	t.Helper()
	c.retry(t, "list the offsets of "+topic, func(ctx context.Context, client *kgo.Client) error {
		listed, err := list(kadm.NewClient(client), ctx, topic)
		if err := errors.Join(err, listed.Error()); err != nil {
			return err
		}
		if len(listed[topic]) == 0 {
			return kerr.UnknownTopicOrPartition
		}
		offsets = make([]int64, len(listed[topic]))
		for partition, offset := range listed[topic] {
			offsets[partition] = offset.Offset
		}
		return nil
	})
	return offsets
}

// Commit sets the offset of a group that has no members.
func (c *Cluster) Commit(t testing.TB, group, topic string, partition int32, offset int64) {
	t.Helper()
	c.retry(t, "commit for "+group, func(ctx context.Context, client *kgo.Client) error {
		var offsets kadm.Offsets
		offsets.AddOffset(topic, partition, offset, -1)
		return kadm.NewClient(client).CommitAllOffsets(ctx, group, offsets)
	})
}

// Committed returns a group's offset, or -1 if it has none.
func (c *Cluster) Committed(t testing.TB, group, topic string, partition int32) int64 {
	t.Helper()
	committed := int64(-1)
	c.retry(t, "fetch the offsets of "+group, func(ctx context.Context, client *kgo.Client) error {
		offsets, err := kadm.NewClient(client).FetchOffsets(ctx, group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		if offset, ok := offsets.Lookup(topic, partition); ok && err == nil {
			committed = offset.At
			return offset.Err
		}
		return err
	})
	return committed
}

// WaitCommitted waits until a group's offset is the given one.
func (c *Cluster) WaitCommitted(t testing.TB, group, topic string, partition int32, want int64) {
	t.Helper()
	Eventually(t, fmt.Sprintf("group %s reaches %d in %s/%d", group, want, topic, partition), func() error {
		if got := c.Committed(t, group, topic, partition); got != want {
			return fmt.Errorf("it is at %d", got)
		}
		return nil
	})
}

// GroupAt returns a new name whose group has its coordinator on the broker.
func (c *Cluster) GroupAt(t testing.TB, prefix string, broker int32) (name string) {
	t.Helper()
	c.retry(t, fmt.Sprintf("broker %d coordinates a group", broker), func(ctx context.Context, client *kgo.Client) error {
		name = Name(prefix)
		if found := kadm.NewClient(client).FindGroupCoordinators(ctx, name)[name]; found.Err != nil || found.NodeID != broker {
			return fmt.Errorf("the last one tried is at %+v", found)
		}
		return nil
	})
	return name
}
