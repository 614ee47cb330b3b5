package quotasync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// quotasPerRequest stays well below the 10,000 records that a controller writes at once.
const quotasPerRequest = 1000

// Target is the destination's quotas, which the tasks of all mirrors share.
type Target struct {
	Client *kgo.Client
	// Principal is the engine's on the destination, or empty if its credentials do not tell.
	Principal  string
	StateTopic string

	// mu lets one mirror at a time read and change the quotas.
	mu sync.Mutex
}

// enginePrincipals returns whom the destination may take this engine, or another, for. Only engines may write to the state
// topic, so its ACLs also reveal a name that a token or the brokers' mapping rules decide.
func (t *Target) enginePrincipals(ctx context.Context) ([]string, error) {
	grants, err := readGrants(ctx, t.Client)
	if err != nil && (t.Principal == "" || !errors.Is(err, kerr.ClusterAuthorizationFailed)) {
		return nil, err
	}
	writers := grants.Writers(t.StateTopic)
	if t.Principal == "" && len(writers) == 0 {
		return nil, fmt.Errorf("the engine's credentials do not tell its user, so a quota could throttle the engine itself; "+
			"give that user an ACL that allows Write on topic %q, or turn quota sync off", t.StateTopic)
	}
	return append(writers, t.Principal), nil
}

// Check fails unless quotas could be copied to the destination. It changes nothing.
func (t *Target) Check(ctx context.Context) error {
	if err := CheckAlter(ctx, t.Client); err != nil {
		return err
	}
	_, err := t.enginePrincipals(ctx)
	return err
}

// carryOut takes the steps. A quota that the destination refuses as invalid is skipped.
func (t *Target) carryOut(ctx context.Context, store state.Store, steps map[state.Quota]step) (skipped []api.Skip, err error) {
	byKey := map[string][]state.Quota{}
	var writes []metasync.Write
	for quota, s := range steps {
		if s.send {
			byKey[quota.Key] = append(byKey[quota.Key], quota)
		} else {
			writes = append(writes, write(quota, s.after))
		}
	}
	if err := metasync.Save(ctx, store, writes); err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		for chunk := range slices.Chunk(byKey[key], quotasPerRequest) {
			refused, err := t.send(ctx, store, chunk, steps)
			if skipped = append(skipped, refused...); err != nil {
				return skipped, err
			}
		}
	}
	return skipped, nil
}

// send validates first, so that the ledger never claims a quota that the destination would not let the engine set.
func (t *Target) send(ctx context.Context, store state.Store, chunk []state.Quota, steps map[state.Quota]step) (skipped []api.Skip, err error) {
	changes := quotas{}
	for _, quota := range chunk {
		changes[quota] = steps[quota].after.Value
	}
	failures, err := alterQuotas(ctx, t.Client, changes, true)
	if err != nil {
		return nil, err
	}
	for quota, failure := range failures {
		if !errors.Is(failure, kerr.InvalidRequest) {
			return nil, failure
		}
		delete(changes, quota)
		skipped = append(skipped, api.Skip{Name: quota.String(), Reason: "the destination refuses it: " + failure.Error()})
	}
	if len(changes) == 0 {
		return skipped, nil
	}
	var intents, results []metasync.Write
	for quota := range changes {
		intents, results = append(intents, write(quota, steps[quota].intent)), append(results, write(quota, steps[quota].after))
	}
	if err := metasync.Save(ctx, store, intents); err != nil {
		return skipped, err
	}
	if err := t.alter(ctx, store, changes); err != nil {
		return skipped, err
	}
	return skipped, metasync.Save(ctx, store, results)
}

func (t *Target) alter(ctx context.Context, store state.Store, changes quotas) error {
	if !metasync.LeaseValid(store, state.QuotaHome) {
		return state.ErrNotOwner
	}
	failures, err := alterQuotas(ctx, t.Client, changes, false)
	for quota, failure := range failures {
		err = fmt.Errorf("change %s: %w", quota, failure)
	}
	if err != nil {
		return err
	}
	return awaitQuotas(ctx, t.Client, changes)
}

func write(quota state.Quota, entry state.QuotaEntry) metasync.Write {
	return metasync.Write{Home: state.QuotaHome, Change: func(tx *state.Tx) {
		if entry == (state.QuotaEntry{}) {
			state.QuotaLedger.Delete(tx, state.QuotaHome, quota.String())
		} else {
			state.QuotaLedger.Put(tx, state.QuotaHome, quota.String(), entry)
		}
	}}
}
