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
	c.mu.Lock()
	defer c.mu.Unlock()
	copied, spec := c.records.copy(), c.records.copySpec()
	result, err := c.task.Apply(ctx, configsync.Request{
		Topic: c.records.claim.Name, Spec: spec, Follow: follow, Profile: copied.Hold, BatchBytes: c.batchBytes,
		Applied: copied.Configs, Valid: c.records.lease.Valid,
		Save: func(applied state.ConfigLedger) error {
			return c.records.edit(ctx, func(c *state.Copy) { c.Configs = applied })
		},
	})
	if err != nil {
		return err
	}
	if c.chosen = spec.ConfigOverrides; !follow {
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
