package configsync

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// taskStatus combines the calls for many topics into one status. The task fails while any topic does.
type taskStatus struct {
	env metasync.Env

	mu      sync.Mutex
	status  api.TaskStatus
	errors  map[string]error
	skipped map[string][]api.Skip
	// dropped holds each topic's optional overrides that the destination has refused.
	dropped map[string]map[override]refusal
}

// refusal is the broker's reason, and when it gave it.
type refusal struct {
	reason error
	at     time.Time
}

// refusalMemory is how long a refused override is not asked for again.
const refusalMemory = 5 * time.Minute

// recentRefusal returns nil unless the override was refused a short while ago.
func (c *taskStatus) recentRefusal(topic string, o override) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.dropped[topic][o]; time.Since(r.at) < refusalMemory {
		return r.reason
	}
	return nil
}

// noteAnswer stores the destination's reason to refuse an override, or nil if it accepts it.
func (c *taskStatus) noteAnswer(topic string, o override, reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if reason == nil {
		delete(c.dropped[topic], o)
		return
	}
	if c.dropped[topic] == nil {
		c.dropped[topic] = map[override]refusal{}
	}
	c.dropped[topic][o] = refusal{reason, time.Now()}
}

// forgetUnwanted drops the refusals of what the topic no longer asks for. Those of an alignment stay, since another may follow.
func (c *taskStatus) forgetUnwanted(topic string, wanted []override) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.dropped[topic], func(o override, _ refusal) bool { return !o.aligning && !slices.Contains(wanted, o) })
}

func (c *taskStatus) record(req Request, began time.Time, o metasync.Outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status.LastDurationMillis = time.Since(began).Milliseconds()
	switch {
	case o.Err != nil:
		if len(c.errors) == 0 {
			c.env.Log.Warn("sync failed and is retried", "task", api.TaskConfigs, "error", o.Err)
		}
		c.errors[req.Topic] = o.Err
		c.status.LastErrorAt = time.Now()
		c.status.Errors++
	case req.Follow:
		delete(c.errors, req.Topic)
		c.skipped[req.Topic] = o.Skipped
		if len(c.errors) == 0 {
			c.status.LastSuccess = time.Now()
		}
	case !errors.Is(c.errors[req.Topic], metasync.ErrSource):
		// A call that left the source alone says nothing about the source's error.
		delete(c.errors, req.Topic)
	}
}

// Unrestored returns the problem of a topic that keeps overrides because the destination refuses its own values.
func Unrestored(topic string, applied state.ConfigLedger) []api.Problem {
	var refused []string
	for _, h := range applied.Held {
		if h.Refused != "" {
			own := settings{h.Name: {lookup.Text(h.Original), h.Original != nil}}
			refused = append(refused, fmt.Sprintf("%s (%s)", own, h.Refused))
		}
	}
	if len(refused) == 0 {
		return nil
	}
	return []api.Problem{{Kind: api.ProblemConfigsNotRestored, Topic: topic, Count: int64(len(refused)), Detail: fmt.Sprintf(
		"topic %q keeps the engine's overrides, because the destination does not let it set %s", topic, api.Some(refused, ", "))}}
}

// Forget drops a topic from the status.
func (c *taskStatus) Forget(topic string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.errors, topic)
	delete(c.skipped, topic)
	delete(c.dropped, topic)
}

// Report implements [metasync.Task]. It sums up the latest call for each topic.
// The reconcilers decide when to call, so the observed generation is always the current one.
func (c *taskStatus) Report(string, []string) ([]api.TaskStatus, []api.Problem) {
	// The configs of a topic that has stopped are no longer the engine's concern.
	stopped := func(topic string) bool {
		copied, _ := state.Copies.Get(c.env.Store.View(), state.TopicHome(topic), "")
		return copied.Stopped
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.errors, func(topic string, _ error) bool { return stopped(topic) })
	maps.DeleteFunc(c.skipped, func(topic string, _ []api.Skip) bool { return stopped(topic) })
	maps.DeleteFunc(c.dropped, func(topic string, _ map[override]refusal) bool { return stopped(topic) })
	status := c.status
	if len(c.errors)+len(c.skipped) == 0 {
		// With no topic to follow, nothing is stale.
		status.LastSuccess = time.Now()
	}
	// Every topic may set min.insync.replicas or have an untold source, which must not crowd out the rest.
	common := map[api.Skip][]string{}
	for topic, skips := range c.skipped {
		for _, skip := range skips {
			if skip.Reason == reasonNeverCopied || skip.Reason == reasonUntold {
				common[skip] = append(common[skip], topic)
			} else {
				status.Skipped = append(status.Skipped, api.Skip{Name: topic + " " + skip.Name, Reason: skip.Reason})
			}
		}
	}
	for topic, refusals := range c.dropped {
		for o, r := range refusals {
			skip := o.skip(r.reason)
			common[skip] = append(common[skip], topic)
		}
	}
	for skip, topics := range common {
		status.Skipped = append(status.Skipped, api.Skip{Name: skip.Name + " of " + api.Some(metasync.Union(topics), ", "), Reason: skip.Reason})
	}
	status.Skipped = metasync.BoundSkips(status.Skipped)
	if failed := slices.Sorted(maps.Keys(c.errors)); len(failed) > 0 {
		status.LastError = metasync.AndMore(c.errors[failed[0]], len(failed)-1).Error()
		status.SourceFailed = errors.Is(c.errors[failed[0]], metasync.ErrSource)
	}
	mirror, _ := c.env.StoredMirror()
	status.ObservedGeneration = mirror.Generation
	return []api.TaskStatus{status}, nil
}
