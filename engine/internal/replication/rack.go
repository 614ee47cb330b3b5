package replication

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// With a rack, a partition's records may come from a follower. All else still comes from the leader: the checks of
// the position, the offsets in the status, and the end that a promotion must reach.
//
// A follower adopts a new leader epoch before it cuts its log, and until then serves records that an unclean election
// has dropped. So the metadata never decides: a follower is read only if the leader names it in the epoch of the
// verified position, and only for as long as the leader, asked every second, goes on naming one.
//
// A partition changes its replica as it changes its leader: the buffer fails, and the next attempt verifies the position.

const (
	// vouchEvery spaces the questions to the leader of a partition that reads a follower.
	vouchEvery = time.Second
	// One that reads its leader asks ever less often, since a leader that names no follower answers with a batch.
	shortestNearer = 4 * time.Second
	longestNearer  = 32 * time.Second
	// A partition whose follower has failed it stays with its leader for a pause, which doubles with each further failure.
	shortestShun = 10 * time.Second
	longestShun  = 5 * time.Minute
)

var (
	errNearerReplica  = errors.New("the leader names a replica in the engine's rack")
	errNotNamed       = errors.New("the leader no longer names a follower for the offset")
	errFollowerSilent = errors.New("it does not answer")
)

// rack chooses the replicas of one mirror's partitions. A nil rack always chooses the leader.
type rack struct {
	name    string
	leaders *kafka.Cluster
	// client is for the fetch sessions at followers. Those at leaders may have fallen back to [kafka.LeaderOnly].
	client  kafka.Client
	silence func() *clients.Silence

	mu      sync.Mutex
	shunned map[kafka.TopicPartition]shun
}

// shun keeps a partition with its leader until a time, or until it has another.
type shun struct {
	leader kafka.Leader
	until  time.Time
	pause  time.Duration
}

// serves leaves out a compacted log, since each replica's cleaner has removed other records from it,
// and a cluster without leader epochs, where nothing would tie a follower's reply to the leader's word.
func (r *rack) serves(leader kafka.Leader, how planning) bool {
	return r != nil && !how.compacted && leader.Epoch >= 0
}

// choose returns the follower to read from an offset on, or nil for the leader. An error of the leader shows in the fetch from it.
func (r *rack) choose(ctx context.Context, leader kafka.Leader, offset int64) *follower {
	if r.shuns(leader) {
		return nil
	}
	referral, err := r.leaders.Refer(ctx, leader, r.name, offset)
	if err != nil || !named(referral, offset) || r.silent(referral.Follower) {
		return nil
	}
	chosen := &follower{broker: referral.Follower, stable: offset, shun: func() { r.shun(leader) }}
	chosen.expect(referral.Stable)
	return chosen
}

// named is false for records that the leader has deleted, which a follower may still have.
func named(referral kafka.Referral, offset int64) bool {
	return referral.Follower >= 0 && referral.Start <= offset
}

func (r *rack) silent(broker int32) bool {
	silence := r.silence()
	return silence != nil && slices.Contains(silence.Brokers, broker)
}

// watch ends a buffer that should read another replica. It returns once the buffer has ended, or with ctx.
func (r *rack) watch(ctx context.Context, f *fetchBuffer) {
	every, longest, check := shortestNearer, longestNearer, r.checkLeader
	if f.follower != nil {
		every, longest, check = vouchEvery, vouchEvery, r.checkFollower
	}
	// All partitions ask at the same moment, and so share their requests.
	for ; timing.Sleep(ctx, timing.UntilTick(every)) == nil; every = min(2*every, longest) {
		offset, alive, _ := f.want()
		if !alive {
			return
		}
		if err := check(ctx, f, offset); err != nil && ctx.Err() == nil {
			f.fail(err)
			f.fetcher.touch(f)
		}
	}
}

func (r *rack) checkLeader(ctx context.Context, f *fetchBuffer, offset int64) error {
	if r.choose(ctx, f.leader, offset) != nil {
		return errNearerReplica
	}
	return nil
}

// checkFollower accepts any follower that the leader names: among several in one rack, its choice varies from moment to moment.
func (r *rack) checkFollower(ctx context.Context, f *fetchBuffer, offset int64) error {
	referral, err := r.leaders.Refer(ctx, f.leader, r.name, offset)
	switch {
	case err != nil:
		return err
	case !named(referral, offset):
		return errNotNamed
	}
	if f.vouch(sourceEnds{referral.Start, referral.Stable, referral.End}); r.silent(f.follower.broker) {
		return errFollowerSilent
	}
	return nil
}

func (r *rack) shuns(leader kafka.Leader) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.shunned[leader.TopicPartition]
	return last.leader == leader && time.Now().Before(last.until)
}

func (r *rack) shun(leader kafka.Leader) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pause := shortestShun
	if last := r.shunned[leader.TopicPartition]; last.leader == leader && time.Since(last.until) < longestShun {
		pause = min(2*last.pause, longestShun)
	}
	r.shunned[leader.TopicPartition] = shun{leader, time.Now().Add(pause), pause}
}
