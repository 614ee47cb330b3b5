//go:build full

package chaos

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

const expiries = "times that the old topic's producer was seen to have expired"

// windowCounts says how much of the engines' traffic was in windows, and how often a fault struck there.
type windowCounts struct {
	hit atomic.Int64

	mu                sync.Mutex
	requests, longest int
}

// watch counts the requests of one engine.
func (c *windowCounts) watch(proxy *kafkatest.Proxy) {
	runs := map[place]int{}
	proxy.Observe(func(request kmsg.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		inWindow := kafkatest.LeaderOnly(request)
		if inWindow {
			c.requests++
		}
		for _, at := range writtenBy(request) {
			if inWindow {
				runs[at]++
				c.longest = max(c.longest, runs[at])
			} else {
				delete(runs, at)
			}
		}
	})
}

// writtenBy returns the partitions to which a request appends batches or markers.
func writtenBy(request kmsg.Request) (places []place) {
	switch r := request.(type) {
	case *kmsg.ProduceRequest:
		for _, topic := range r.Topics {
			for _, partition := range topic.Partitions {
				places = append(places, place{topic.Topic, partition.Partition})
			}
		}
	case *kmsg.WriteTxnMarkersRequest:
		for _, marker := range r.Markers {
			for _, topic := range marker.Topics {
				for _, partition := range topic.Partitions {
					places = append(places, place{topic.Topic, partition})
				}
			}
		}
	}
	return places
}

func (c *windowCounts) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return fmt.Sprintf("\n%8d  requests with acks=1\n%8d  in the longest run of them for one partition\n%8d  faults that hit one",
		c.requests, c.longest, c.hit.Load())
}

// watchExpiry counts how often the destination, having had a producer for the topic's first partition, has none.
func (w *world) watchExpiry(t *testing.T, topic string) (stop func()) {
	t.Helper()
	admin := w.destination.Admin(t)
	ctx, cancel := context.WithCancel(t.Context())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for remembered := false; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			described, err := admin.DescribeProducers(ctx, kadm.TopicsSet{topic: {0: {}}})
			partition, answered := described[topic].Partitions[0]
			if err != nil || !answered || partition.Err != nil {
				continue
			}
			if remembered && len(partition.ActiveProducers) == 0 {
				w.checked.add(expiries, 1)
			}
			remembered = len(partition.ActiveProducers) > 0
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

// uncovered returns an error until windows and expired producers have been put to the test.
func (w *world) uncovered() error {
	switch {
	case w.windows.hit.Load() == 0:
		return errors.New("no fault hit a request with acks=1")
	case w.checked.count(expiries) == 0:
		return errors.New("the destination was never seen to expire the old topic's producer")
	}
	return nil
}
