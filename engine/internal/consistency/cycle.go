package consistency

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency/point"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

const (
	// cycleEvery spaces the points, each of which is a commit to the state topic. Partitions that run short of memory get them sooner.
	cycleEvery = 400 * time.Millisecond
	// askEvery is the shortest wait between two surveys.
	askEvery = 10 * time.Millisecond
	// unnamedFor is how long a transaction or commit without a name keeps the guarantee down, so that it does not flap.
	unnamedFor = time.Minute
	// retryAfter spaces the cycles while the source does not answer.
	retryAfter = 500 * time.Millisecond
)

// cycles is the coordinator's progress towards the next point.
//
// A point is chosen from what the partitions have in memory. That is right only if all that they have written already
// is a member too. A cycle ensures it for the next: it ends when every transaction below its cut has its markers, so
// the next round lies above those. So a point has a guarantee only if no partition's [point.History] has changed since
// the cycle before it began.
type cycles struct {
	source *sourceReader
	// ready is signalled when a reading has ended.
	ready chan struct{}

	current *cycle
	// previous holds the histories from before the last cycle that was completed, or nil.
	previous histories
	// beganAt is when the latest cycle began, and completedAt when the last one was completed.
	beganAt, completedAt time.Time
	// byName is set if the last cycle let transactions count by their names.
	byName bool
	// hurry is set while a point has no guarantee only for want of a cycle before it.
	hurry bool
	// failure is why the last reading failed.
	failure error
	// candidate holds offsets that are safe once the partitions have been copied up to its round.
	candidate *cycle

	groups []string
	// transactional has the consumer groups that were seen committing in named transactions, and unnamedAt the time of
	// each one's last other commit. That of "" is for the topics.
	transactional map[string]bool
	unnamedAt     map[string]time.Time
}

// cycle is one attempt at a point.
type cycle struct {
	before histories
	// after is the serial of the last point before it.
	after  int64
	cancel context.CancelFunc
	// done is closed once reading or err is set.
	done chan struct{}
	reading
	err error
	// fetched is set once every partition has fetched up to the cut, and offered once the cycle has been the candidate.
	fetched, offered bool
}

func newCycles(source *sourceReader, transactional []string) cycles {
	c := cycles{
		source: source, ready: make(chan struct{}, 1), completedAt: time.Now(),
		transactional: map[string]bool{}, unnamedAt: map[string]time.Time{},
	}
	for _, group := range transactional {
		c.transactional[group] = true
	}
	return c
}

func (c *cycle) read() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *cycles) abandon() {
	if c.current != nil {
		c.current.cancel()
		<-c.current.done
	}
	c.current, c.previous, c.candidate = nil, nil, nil
}

func (c *cycles) wantsDetails() bool { return c.current != nil && c.current.fetched }

func (c *cycles) stalledFor() time.Duration { return time.Since(c.completedAt) }

// waitsFor says what delays the next point.
func (c *cycles) waitsFor(seen survey) string {
	switch {
	case c.failure != nil:
		return c.failure.Error()
	case seen.unstarted != "":
		return fmt.Sprintf("topic %q is not being copied yet", seen.unstarted)
	}
	p, behind := seen.find(func(p point.Snapshot, reported bool) bool {
		return !reported || p.Trouble != "" || c.current != nil && c.current.read() && !p.Decided(c.current.cut[p.Partition])
	})
	switch _, reported := seen.progress[p.Partition]; {
	case !behind && c.source.waitsFor.Load() != nil:
		return *c.source.waitsFor.Load()
	case !behind:
		return ""
	case !reported:
		return "no engine reports on " + label(p.Partition)
	case p.Trouble != "":
		return label(p.Partition) + ": " + p.Trouble
	case p.OpenTransaction != point.Unknown && p.Fetched >= p.OpenTransaction:
		return fmt.Sprintf("a transaction is open in %s from offset %d", label(p.Partition), p.OpenTransaction)
	}
	return label(p.Partition) + " has not been fetched up to the source's log end"
}

// advance takes the cycle as far as the latest survey allows, and returns when to survey again.
func (c *coordinator) advance(ctx context.Context) time.Duration {
	c.acceptSafe()
	switch current := c.cycles.current; {
	case current == nil:
		return c.begin(ctx)
	case !current.read():
		return watchEvery
	case current.err != nil:
		c.cycles.current, c.cycles.failure = nil, current.err
		return watchEvery
	default:
		c.cycles.failure, c.cycles.groups, c.draft.Uncovered = nil, current.groups, current.uncovered
		return c.await(current)
	}
}

func (c *coordinator) begin(ctx context.Context) time.Duration {
	_, pressed := c.seen.find(func(p point.Snapshot, _ bool) bool { return p.Pressed })
	due := cycleEvery
	switch {
	case c.cycles.failure != nil:
		due = retryAfter
	case pressed || c.cycles.hurry:
		due = askEvery
	}
	if left := due - time.Since(c.cycles.beganAt); left > 0 || !c.seen.whole() {
		return min(max(left, askEvery, (time.Since(c.cycles.beganAt)-due)/4), watchEvery/2)
	}
	reading, cancel := context.WithCancel(ctx)
	current := &cycle{before: c.seen.histories(), after: c.draft.Point.Serial, cancel: cancel, done: make(chan struct{})}
	c.cycles.current, c.cycles.beganAt = current, time.Now()
	scope := c.scope()
	go func() {
		defer timing.Wake(c.cycles.ready)
		defer close(current.done)
		defer cancel()
		source, err := c.config.Source(scope.mirror)
		if current.err = err; err == nil {
			current.reading, current.err = c.cycles.source.read(reading, source, scope)
		}
	}()
	return watchEvery
}

// scope returns what a reading covers.
func (c *coordinator) scope() scope {
	s := scope{mirror: c.mirror, topicIDs: map[string]string{}}
	for _, member := range c.draft.Members {
		copied, _ := state.Copies.Get(c.config.Store.View(), state.TopicHome(member.Name), "")
		s.topicIDs[member.Name] = copied.SourceTopicID
	}
	return s
}

// await completes the cycle once every partition has its records and markers up to the cut.
func (c *coordinator) await(current *cycle) time.Duration {
	if c.cycles.candidate == nil && !current.offered && len(current.before) == len(current.cut) {
		c.cycles.candidate, current.offered = current, true
	}
	complete := c.seen.whole() && len(c.seen.partitions) == len(current.cut)
	for partition, cut := range current.cut {
		complete = complete && c.seen.progress[partition].Decided(cut)
	}
	_, truncated := c.seen.find(func(p point.Snapshot, _ bool) bool { return p.SourceEnd < current.cut[p.Partition] })
	switch {
	case len(c.seen.partitions) != len(current.before), truncated && time.Since(c.cycles.beganAt) > staleAfter:
		// The engines have followed new partitions since, or the source will never reach the cut.
		c.cycles.current, c.cycles.previous = nil, nil
	case complete && c.seen.details:
		c.choose(current)
	case complete:
		current.fetched = true
		return 0
	}
	return min(max(time.Since(c.cycles.beganAt)/8, askEvery), 2*watchEvery)
}

// choose puts the cycle's point into the draft.
func (c *coordinator) choose(current *cycle) {
	logs, holes := current.offsetLogs, false
	for _, partition := range c.seen.partitions {
		p := c.seen.progress[partition]
		logs, holes = append(logs, point.Log{
			Partition: partition, Round: current.round[partition], Cut: current.cut[partition], Transactions: p.Transactions, LastPlain: p.LastPlain,
		}), holes || p.Holes
	}
	unnamed := c.cycles.whyNotByName(current, logs)
	if unnamed != "" {
		logs = point.WithoutNames(logs)
	}
	chosen := point.Choose(logs, current.committed)
	next := state.GroupPoint{
		Serial: c.draft.Point.Serial, At: c.draft.Point.At, Guarantee: api.ExactlyOnce, Outside: chosen.Outside, Commits: chosen.Commits,
	}
	if unnamed != "" {
		next.Guarantee, next.Reason = api.AtLeastOnce, unnamed
	}
	// A cycle without names may have let a part of a transaction be copied, as a stray write does.
	c.cycles.hurry = holes || current.fresh || !maps.Equal(c.cycles.previous, c.seen.histories()) || unnamed == "" && !c.cycles.byName
	if c.cycles.byName = unnamed == ""; c.cycles.hurry {
		next.Guarantee, next.Reason = "", "the partitions have only just caught up, or changed their engine"
	} else if chosen.Torn {
		next.Guarantee, next.Reason = "", "a consumer group commits offsets of transactions that are still open; it needs isolation.level=read_committed"
	}
	members := slices.Clone(c.draft.Members)
	for i := range members {
		members[i].Targets = nil
		for _, partition := range c.seen.partitions {
			if partition.Topic == members[i].Name {
				members[i].Targets = append(members[i].Targets, point.Target{Bound: chosen.Bounds[partition], Thinnings: c.seen.progress[partition].Thinnings})
			}
		}
	}
	if !reflect.DeepEqual(next, c.draft.Point) || !reflect.DeepEqual(members, c.draft.Members) {
		next.Serial, next.At = next.Serial+1, current.at
	}
	c.draft.Point, c.draft.Members, c.draft.Open, c.confirmedAt = next, members, false, current.at
	c.draft.Transactional = slices.DeleteFunc(slices.Clone(current.groups), func(group string) bool { return !c.cycles.transactional[group] })
	c.cycles.current, c.cycles.previous, c.cycles.completedAt = nil, current.before, time.Now()
}

// whyNotByName says why the transactions cannot be told apart by their names, which exactly once needs, or nothing.
func (c *cycles) whyNotByName(current *cycle, logs []point.Log) string {
	if slices.ContainsFunc(logs, point.Log.HasUnnamed) {
		c.unnamedAt[""] = time.Now()
	}
	for group, named := range current.named {
		if !named {
			c.unnamedAt[group] = time.Now()
		}
		c.transactional[group] = named && time.Since(c.unnamedAt[group]) > unnamedFor
	}
	if current.offsetsDenied {
		return "the engine may not read the source's topic __consumer_offsets, so it cannot tell which transaction made a commit"
	}
	for _, group := range current.groups {
		switch {
		case c.transactional[group]:
		case c.unnamedAt[group].IsZero():
			return fmt.Sprintf("consumer group %q has not committed since the engine began to watch it", group)
		default:
			return fmt.Sprintf("consumer group %q commits outside transactions, or its client or the brokers are older than Kafka 4.0", group)
		}
	}
	if time.Since(c.unnamedAt[""]) <= unnamedFor {
		return "a transactional producer's client, or the brokers, are older than Kafka 4.0"
	}
	return ""
}

// acceptSafe puts the candidate's offsets into the draft, once all that was written before them has been copied.
func (c *coordinator) acceptSafe() {
	candidate := c.cycles.candidate
	if candidate == nil || !c.seen.whole() {
		return
	}
	if !candidate.before.sameThinnings(c.seen.histories()) {
		c.cycles.candidate = nil
		return
	}
	if _, behind := c.seen.find(func(p point.Snapshot, _ bool) bool { return p.Diverged || p.Position < candidate.round[p.Partition] }); behind {
		return
	}
	members := slices.Clone(c.draft.Members)
	for i := range members {
		members[i].SafeFrom = nil
		for _, partition := range c.seen.partitions {
			if partition.Topic == members[i].Name {
				members[i].SafeFrom = append(members[i].SafeFrom, candidate.round[partition])
			}
		}
	}
	if safe := point.Latest(candidate.committed); !slices.Equal(safe, c.draft.Safe) || !reflect.DeepEqual(members, c.draft.Members) {
		c.draft.Safe, c.draft.SafeAt, c.draft.SafeAfter, c.draft.Members = safe, candidate.at, candidate.after, members
	}
	c.cycles.candidate = nil
}
