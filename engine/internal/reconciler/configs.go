package reconciler

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/configsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// configs keeps the destination topic's configs as its records ask.
type configs struct {
	task    *configsync.Task
	records *records
	result  atomic.Pointer[configsync.Result]

	// mu serialises changes to the configs, and guards batchBytes, the largest batch that the topic must accept,
	// and chosen, the user's overrides as they were last applied.
	mu         sync.Mutex
	batchBytes int32
	chosen     api.ConfigOverrides
}

// apply sets the topic's stored config overrides and, with follow, the source's configs.
func (c *configs) apply(ctx context.Context, follow bool) error {
	return c.request(ctx, configsync.Request{Follow: follow})
}

// restore ends the temporary overrides. The stop's next commit records that: the originals stay stored until then, and
// setting them twice does no harm.
func (c *configs) restore(ctx context.Context) error {
	c.records.stage(func(c *state.Copy) { c.Hold = state.HoldNone })
	return c.request(ctx, configsync.Request{Note: func(applied state.ConfigLedger) {
		c.records.stage(func(c *state.Copy) { c.Configs = applied })
	}})
}

// request completes a request from the topic's records, and applies it.
func (c *configs) request(ctx context.Context, req configsync.Request) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	copied := c.records.copy()
	req.Topic, req.Spec, req.Valid = c.records.claim.Name, c.records.copySpec(), c.records.lease.Valid
	req.Profile, req.Applied, req.BatchBytes = copied.Hold, copied.Configs, c.batchBytes
	req.Save = func(applied state.ConfigLedger) error {
		return c.records.edit(ctx, func(c *state.Copy) { c.Configs = applied })
	}
	result, err := c.task.Apply(ctx, req)
	if err != nil {
		return err
	}
	if c.chosen = req.Spec.ConfigOverrides; !req.Follow {
		result.Untiered = c.last().Untiered
	}
	c.result.Store(&result)
	return nil
}

// hasChosen reports that the user's overrides have not changed since they were last applied.
func (c *configs) hasChosen() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Equal(c.chosen, c.records.copySpec().ConfigOverrides)
}

// applyChosen applies the user's overrides if they have changed. It needs no source.
func (c *configs) applyChosen(ctx context.Context) error {
	if c.hasChosen() {
		return nil
	}
	return c.apply(ctx, false)
}

// setOverrides stores a set of config overrides and then applies it, without contacting the source.
func (c *configs) setOverrides(ctx context.Context, overrides state.Hold) error {
	if err := c.records.edit(ctx, func(c *state.Copy) { c.Hold = overrides }); err != nil {
		return err
	}
	return c.apply(ctx, false)
}

// allowBatch applies the overrides again, with size limits that allow a batch of that many bytes.
func (c *configs) allowBatch(ctx context.Context, bytes int32) error {
	c.mu.Lock()
	c.batchBytes = max(c.batchBytes, bytes)
	c.mu.Unlock()
	if err := c.apply(ctx, false); err != nil {
		return err
	}
	return c.last().NoRoom
}

// last describes the configs as they were last applied.
func (c *configs) last() configsync.Result {
	if result := c.result.Load(); result != nil {
		return *result
	}
	return configsync.Result{}
}
