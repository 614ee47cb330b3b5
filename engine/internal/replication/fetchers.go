package replication

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
)

var errClosed = errors.New("the connection to the source was replaced")

// Fetchers reads one mirror's partitions, with one fetch session at each source broker that leads some, and
// another at each that is read as a follower.
type Fetchers struct {
	client kafka.Client
	// yield lets the one-off fetches at a broker go first, since they share any quota with its sessions.
	yield   func(ctx context.Context, broker int32) error
	account *account
	limiter *Limiter
	// rack is nil unless the source's settings name one.
	rack *rack

	ctx     context.Context //nolint:containedctx // A fetch outlives the partitions that it serves.
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	sessions map[replica]*fetcher
}

// replica is a broker in one of its roles.
type replica struct {
	broker  int32
	follows bool
}

// NewFetchers returns fetchers with a client of their own, since a long poll blocks its connection.
func NewFetchers(source clients.Cluster, reads *kafka.Cluster, budget *Budget, limiter *Limiter) (*Fetchers, error) {
	client, err := newFetchClient(source)
	if err != nil {
		return nil, err
	}
	fs := newFetchers(client, reads.YieldQuota, budget, limiter)
	if source.Rack() == "" {
		return fs, nil
	}
	if client, err = newFetchClient(source); err != nil {
		fs.Close()
		return nil, err
	}
	fs.rack = &rack{name: source.Rack(), leaders: reads, client: client, silence: source.Silence, shunned: map[kafka.TopicPartition]shun{}}
	return fs, nil
}

func newFetchClient(source clients.Cluster) (kafka.Client, error) {
	client, err := source.NewClient(kgo.BrokerMaxReadBytes(1 << 30))
	return kafka.NetworkClient{Client: client}, err
}

func newFetchers(client kafka.Client, yield func(context.Context, int32) error, budget *Budget, limiter *Limiter) *Fetchers {
	ctx, cancel := context.WithCancel(context.Background())
	return &Fetchers{
		client: client, yield: yield, account: &account{budget: budget}, limiter: limiter,
		ctx: ctx, cancel: cancel, sessions: map[replica]*fetcher{},
	}
}

// Close fails every open buffer.
func (fs *Fetchers) Close() {
	fs.mu.Lock()
	fs.cancel()
	fs.mu.Unlock()
	fs.running.Wait()
	fs.client.Close()
	if fs.rack != nil {
		fs.rack.client.Close()
	}
}

// Status returns what has been fetched from each broker.
func (fs *Fetchers) Status() []api.FetcherStatus {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	totals := map[int32]api.FetcherStatus{}
	for at, session := range fs.sessions {
		totals[at.broker] = session.addTo(totals[at.broker], at.broker)
	}
	return slices.SortedFunc(maps.Values(totals), func(a, b api.FetcherStatus) int { return cmp.Compare(a.Broker, b.Broker) })
}

// open starts to fetch a partition from offset. ends are its last known offsets.
func (fs *Fetchers) open(ctx context.Context, leader kafka.Leader, offset int64, how planning, ends sourceEnds, observe func(sourceEnds)) (*fetchBuffer, error) {
	f := &fetchBuffer{leader: leader, observe: observe, ready: make(chan struct{}, 1), planning: how, next: offset, ends: ends}
	at, inRack := replica{broker: leader.Broker}, fs.rack.serves(leader, how)
	if inRack {
		if f.follower = fs.rack.choose(ctx, leader, offset); f.follower != nil {
			at = replica{f.follower.broker, true}
		}
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.ctx.Err() != nil {
		return nil, kafka.Source.Wrap("fetch", errClosed)
	}
	if leader.Broker < 0 {
		return nil, kafka.Source.Wrap("fetch", kerr.LeaderNotAvailable)
	}
	f.fetcher = fs.session(at)
	if f.fetcher.add(f); inRack {
		fs.running.Go(func() { fs.rack.watch(fs.ctx, f) })
	}
	return f, nil
}

// session starts a replica's fetcher on first use. The caller holds the mutex.
func (fs *Fetchers) session(at replica) *fetcher {
	if running := fs.sessions[at]; running != nil {
		return running
	}
	client := fs.client
	if at.follows {
		client = fs.rack.client
	}
	yield := func(ctx context.Context) error { return fs.yield(ctx, at.broker) }
	started := newFetcher(client.Broker(at.broker), yield, fs.account, fs.limiter)
	fs.sessions[at] = started
	fs.running.Go(func() { started.run(fs.ctx) })
	return started
}
