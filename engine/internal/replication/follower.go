package replication

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/fetchplan"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// followerPatience is how long a follower may take to offer what its leader has. A healthy one
// learns of a new high watermark within replica.fetch.wait.max.ms, which is 500 ms by default.
const followerPatience = 2 * time.Second

var (
	errFollowerLags = errors.New("it lags behind its leader")
	errFollowerHole = errors.New("its log has a hole, which the leader's need not have")
)

// follower is the replica that a buffer reads in place of the leader; see [rack]. The buffer's mutex guards all but broker.
type follower struct {
	broker int32
	// shun keeps the next attempts away from followers.
	shun func()
	// stable is the follower's own last stable offset.
	stable int64
	// owed is a last stable offset of the leader, which the follower has lacked since owedSince if it is above stable.
	owed      int64
	owedSince time.Time
}

func (r *follower) expect(leaderStable int64) {
	if r.owed <= r.stable {
		r.owed, r.owedSince = leaderStable, time.Now()
	}
}

// lag is asked only when the follower has just answered, so a partition that waits for its own turn blames nobody.
func (r *follower) lag() error {
	if r.owed > r.stable && time.Since(r.owedSince) > followerPatience {
		return errFollowerLags
	}
	return nil
}

// leave hides the cause's type. A batch that is damaged on a follower, for one, must not fail the partition.
func (r *follower) leave(cause error) error {
	r.shun()
	return fmt.Errorf("going back to the leader from follower %d: %s", r.broker, cause.Error())
}

// acceptFollower takes the offsets of a follower's reply, and reports whether its steps may be used. The caller holds the mutex.
func (f *fetchBuffer) acceptFollower(steps []fetchplan.Step, ends sourceEnds, fault error) bool {
	if slices.ContainsFunc(steps, func(s fetchplan.Step) bool { return s.Kind == fetchplan.Hole }) {
		fault = cmp.Or(fault, errFollowerHole)
	}
	f.follower.stable = ends.stable
	if fault = cmp.Or(fault, f.follower.lag()); fault != nil {
		f.setError(fault)
		return false
	}
	// A follower shows that the source has grown, but never that it has not. Its log start is its own affair.
	if f.answered = true; f.raise(sourceEnds{f.ends.start, ends.stable, ends.end}) {
		f.observe(f.ends)
	}
	return true
}

// vouch takes the leader's offsets as of now.
func (f *fetchBuffer) vouch(ends sourceEnds) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed || f.err != nil {
		return
	}
	if f.follower.expect(ends.stable); f.raise(ends) {
		timing.Wake(f.ready)
	}
	f.observe(f.ends)
}

// raise keeps the later of two replicas' offsets, and reports a change. Within one leader epoch, none of them falls.
func (f *fetchBuffer) raise(ends sourceEnds) bool {
	before := f.ends
	f.ends = sourceEnds{max(before.start, ends.start), max(before.stable, ends.stable), max(before.end, ends.end)}
	return f.ends != before
}
