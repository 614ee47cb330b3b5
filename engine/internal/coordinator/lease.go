package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// lease is this engine's ownership of a shard, from one takeover until it is revoked or lost.
type lease struct {
	ctx     context.Context
	end     context.CancelCauseFunc
	session *session
	tail    *tail
	writer  *writer
	clean   bool
	// updates has no buffer: an update that was received is always answered.
	updates chan *update
	// shortage names a partition that would refuse a shard's commit now.
	shortage func(shard int32) error
	// committing is when the commit in progress began, or nil.
	committing atomic.Pointer[time.Time]
}

type update struct {
	change func(*state.Tx) error
	result chan error
}

var _ state.Lease = (*lease)(nil)

func (l *lease) Shard() int32 { return l.writer.shard }
func (l *lease) Clean() bool  { return l.clean }
func (l *lease) Valid() bool  { return l.ctx.Err() == nil && l.session.valid() }

// Update observes ctx only until change runs. From then on it waits for the
// outcome, so that an error never hides a commit under a lease that goes on.
func (l *lease) Update(ctx context.Context, change func(*state.Tx) error) error {
	u := &update{change, make(chan error, 1)}
	for ctx.Err() == nil {
		// While the destination is unreachable a commit would only time out, and take the lease with it.
		updates, again := l.updates, (<-chan time.Time)(nil)
		if !l.Valid() {
			updates, again = nil, time.After(heartbeatInterval/2)
		}
		select {
		case updates <- u:
			return <-u.result
		case <-l.ctx.Done():
			return l.ended()
		case <-again:
		case <-ctx.Done():
		}
	}
	if l.ctx.Err() != nil {
		return l.ended()
	}
	return fmt.Errorf("wait to update shard %d: %w", l.Shard(), ctx.Err())
}

// ended does not wrap the cause, which may be a context's error that is not the caller's.
func (l *lease) ended() error {
	return fmt.Errorf("shard %d: %w: %s", l.Shard(), state.ErrNotOwner, context.Cause(l.ctx).Error())
}

// expireAfter ends the lease when the grace period after its revocation has run out.
func (l *lease) expireAfter(assigned context.Context) {
	select {
	case <-l.ctx.Done():
		return
	case <-assigned.Done():
	}
	// Without a valid session nothing can be finished, so there is nothing to wait for.
	deadline := time.Now().Add(handoverGrace)
	for l.Valid() && time.Now().Before(deadline) {
		_ = timing.Sleep(l.ctx, min(heartbeatInterval, time.Until(deadline)))
	}
	l.end(errors.New("it was revoked"))
}

// longestLinger bounds the wait for more updates, which is a part of the time that the last commit took.
const longestLinger = 100 * time.Millisecond

// commitUpdates runs the updates until the lease ends. Those that arrive during one commit share the next.
func (l *lease) commitUpdates() {
	for took := time.Duration(0); ; {
		select {
		case <-l.ctx.Done():
			return
		case first := <-l.updates:
			// A topic's partitions come to the same step at about the same time. Without the linger, all but the first would wait for two commits.
			_ = timing.Sleep(l.ctx, min(took/4, longestLinger))
			began := time.Now()
			l.commitTogether(l.gather(first))
			took = time.Since(began)
		}
	}
}

func (l *lease) gather(first *update) []*update {
	for updates := []*update{first}; ; {
		select {
		case u := <-l.updates:
			updates = append(updates, u)
		default:
			return updates
		}
	}
}

// commitTogether answers no update before the commit, not even one that
// failed or wrote nothing: it may have read what an earlier one wrote.
func (l *lease) commitTogether(updates []*update) {
	all := state.NewTx(l.tail.view)
	records := map[state.Key]*kgo.Record{}
	results := make([]error, len(updates))
	for i, u := range updates {
		results[i] = l.stage(u, all, records)
	}
	var altered []*kgo.Record
	for _, change := range all.Changes() {
		if change.Alters(l.tail.view) {
			altered = append(altered, records[change.Key])
		}
	}
	err := l.commit(altered)
	for i, u := range updates {
		u.result <- cmp.Or(err, results[i])
	}
}

// stage adds all of an update's changes to the shared transaction, or none.
func (l *lease) stage(u *update, all *state.Tx, records map[state.Key]*kgo.Record) error {
	tx := state.NewTx(all)
	if err := u.change(tx); err != nil {
		return err
	}
	own := map[state.Key]*kgo.Record{}
	for _, change := range tx.Changes() {
		record, err := l.writer.record(change)
		if err != nil {
			return err
		}
		own[change.Key] = record
	}
	all.Merge(tx)
	maps.Copy(records, own)
	return nil
}

// commit returns once the view holds the records. A commit that fails ends the lease; one that is not tried does not.
func (l *lease) commit(records []*kgo.Record) error {
	err := cmp.Or(context.Cause(l.ctx), l.tail.refused(l.Shard()))
	if err == nil && len(records) > 0 {
		// The shard's topics go on being copied for as long as they need no commit.
		if err := l.shortage(l.Shard()); err != nil {
			return err
		}
		l.committing.Store(new(time.Now()))
		defer l.committing.Store(nil)
		err = l.append(records)
	}
	if err != nil {
		l.end(err)
		return l.ended()
	}
	return nil
}
