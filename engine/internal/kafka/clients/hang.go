package clients

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
)

const (
	watchTick = 250 * time.Millisecond
	// stalledAfter is longer than any of the engine's long polls. It also spaces the questions about a stall.
	stalledAfter = time.Second
	// recheckEvery spaces the questions about a fenced broker, and forgetAfter ends them once nobody dials it.
	recheckEvery = 2 * time.Second
	forgetAfter  = time.Minute
	// witnesses is how many brokers are asked who belongs to the cluster. One of them may be the hung one.
	witnesses = 2
)

// hangWatch frees all clients of a cluster from a hung broker once Kafka has fenced it.
//
// The kernel of a hung broker keeps its connections open and accepts new ones.
// A client therefore waits out its time-out, and then sends the request to the
// same coordinator or bootstrap server again. So when a connection stalls, the
// watch asks other brokers for the metadata. If that lacks the address, and a new
// connection to it gets no answer either, the watch closes every connection to it
// and fails new dials, as if the broker had crashed. A broker that is merely
// slow stays listed, and is left alone.
//
// A request in flight on a closed connection fails as on any lost connection:
// the broker may or may not have carried it out.
type hangWatch struct {
	silence atomic.Pointer[Silence]

	mu        sync.Mutex
	running   bool
	conns     map[*watchedConn]struct{}
	endpoints map[string]*endpoint
	// listed holds the brokers' IDs by address, as of the last question.
	listed map[string]int32
	// fencedAt is when an address was last found fenced.
	fencedAt time.Time
}

// endpoint is an address that was dialled or listed.
type endpoint struct {
	address string
	heard   moment
	// The watch's mutex guards the rest.
	bootstrap, fenced bool
	wantedAt          time.Time
}

func newHangWatch() *hangWatch {
	return &hangWatch{conns: map[*watchedConn]struct{}{}, endpoints: map[string]*endpoint{}}
}

// dial returns a bare connection if there is no watch.
func (w *hangWatch) dial(ctx context.Context, cluster Cluster, network, address string) (net.Conn, error) {
	if w == nil {
		return cluster.route.dial(ctx, network, address)
	}
	conn, admitted := w.admit(cluster, address)
	if !admitted {
		return nil, refusedDial(network, address)
	}
	if err := conn.open(ctx, cluster.route, network, address); err != nil {
		return nil, err
	}
	return conn, nil
}

func (w *hangWatch) admit(cluster Cluster, address string) (*watchedConn, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.running {
		w.running = true
		go w.run(cluster)
	}
	to := w.endpoint(address)
	if to.wantedAt = time.Now(); to.fenced {
		return nil, false
	}
	conn := &watchedConn{endpoint: to, resends: cluster.resends}
	conn.life, conn.cut = context.WithCancelCause(context.Background())
	w.conns[conn] = struct{}{}
	return conn, true
}

// endpoint needs the mutex.
func (w *hangWatch) endpoint(address string) *endpoint {
	if w.endpoints[address] == nil {
		w.endpoints[address] = &endpoint{address: address}
	}
	return w.endpoints[address]
}

// standIns returns brokers to bootstrap from while all of the servers are fenced.
func (w *hangWatch) standIns(servers []string) []string {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if slices.ContainsFunc(servers, func(server string) bool { return !w.endpoint(server).fenced }) {
		return nil
	}
	return slices.Collect(maps.Keys(w.listed))
}

// run lasts while there is a connection or a fenced address. It sends nothing while the brokers answer.
func (w *hangWatch) run(cluster Cluster) {
	var asking atomic.Bool
	var askedAt time.Time
	for {
		time.Sleep(watchTick)
		stalled, fenced, alive := w.survey()
		if !alive {
			return
		}
		since := time.Since(askedAt)
		if due := len(stalled) > 0 && since >= stalledAfter || len(fenced) > 0 && since >= recheckEvery; due && asking.CompareAndSwap(false, true) {
			askedAt = time.Now()
			go func() {
				defer asking.Store(false)
				w.examine(cluster, slices.Concat(stalled, fenced))
			}()
		}
	}
}

// survey returns the addresses that keep a connection waiting, and those that are fenced.
func (w *hangWatch) survey() (stalled, fenced []string, alive bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for address, e := range w.endpoints {
		if e.fenced = e.fenced && time.Since(e.wantedAt) < forgetAfter; e.fenced {
			fenced = append(fenced, address)
		}
	}
	waits := map[*endpoint]time.Duration{}
	for conn := range w.conns {
		waited := conn.waited()
		if waited >= stalledAfter && w.behindFenced(conn, waited, len(fenced) > 0) {
			conn.cut(errBehindFenced)
		}
		if conn.life.Err() != nil {
			delete(w.conns, conn)
		} else if waited >= stalledAfter {
			waits[conn.endpoint] = max(waits[conn.endpoint], waited)
		}
	}
	for e := range waits {
		stalled = append(stalled, e.address)
	}
	w.silence.Store(w.silent(waits))
	w.running = len(w.conns)+len(fenced) > 0
	return stalled, fenced, w.running
}

// behindFenced reports a stalled connection to another address that may yet depend on a fenced broker.
func (w *hangWatch) behindFenced(conn *watchedConn, waited time.Duration, anyFenced bool) bool {
	// A partition's leader has a transactional write confirmed by the transaction
	// coordinator, and waits request.timeout.ms for a hung one. A retry goes to its successor.
	if conn.resends && waited > time.Since(w.fencedAt) {
		return true
	}
	// A bootstrap address may be a load balancer, which led this connection to the hung broker.
	_, listed := w.listed[conn.endpoint.address]
	return anyFenced && !listed && conn.endpoint.bootstrap && waited >= recheckEvery
}

// examine decides which of the suspects are fenced.
func (w *hangWatch) examine(cluster Cluster, suspects []string) {
	asked := w.witnesses(cluster.servers)
	if len(asked) == 0 || len(asked) == 1 && slices.Equal(asked, suspects) {
		return
	}
	began := time.Now()
	metadata, _ := cluster.askAll(context.Background(), asked, true)
	// A suspect gets more time than a healthy broker has just needed.
	ctx, cancel := context.WithTimeout(context.Background(), stalledAfter+2*time.Since(began))
	defer cancel()
	var probes sync.WaitGroup
	for _, address := range w.unlisted(metadata, suspects) {
		probes.Go(func() {
			_, err := cluster.ask(ctx, address, lookup.Metadata([]string{}))
			w.setFenced(address, err != nil)
		})
	}
	probes.Wait()
}

// witnesses returns the addresses that were heard from last.
func (w *hangWatch) witnesses(servers []string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, server := range servers {
		w.endpoint(server).bootstrap = true
	}
	heard := map[string]int64{}
	for address, e := range w.endpoints {
		if !e.fenced {
			heard[address] = e.heard.at.Load()
		}
	}
	addresses := slices.Collect(maps.Keys(heard))
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	slices.SortStableFunc(addresses, func(a, b string) int { return cmp.Compare(heard[b], heard[a]) })
	return addresses[:min(len(addresses), witnesses)]
}

// unlisted takes note of the metadata, and returns the suspects that it lacks and the brokers that have just left it.
// Without metadata nothing new is concluded, but a fenced broker may be back.
func (w *hangWatch) unlisted(metadata *kmsg.MetadataResponse, suspects []string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if metadata == nil || len(metadata.Brokers) == 0 {
		return slices.DeleteFunc(suspects, func(address string) bool { return !w.endpoint(address).fenced })
	}
	suspects = slices.AppendSeq(suspects, maps.Keys(w.listed))
	w.listed = map[string]int32{}
	for i, address := range advertised(metadata) {
		w.listed[address], w.endpoint(address).fenced = metadata.Brokers[i].NodeID, false
	}
	slices.Sort(suspects)
	return slices.DeleteFunc(slices.Compact(suspects), func(address string) bool {
		_, listed := w.listed[address]
		return listed
	})
}

func (w *hangWatch) setFenced(address string, fenced bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	e := w.endpoint(address)
	if fenced && !e.fenced {
		w.fencedAt, e.wantedAt = time.Now(), time.Now()
		for conn := range w.conns {
			if conn.endpoint == e {
				conn.cut(errFenced)
			}
		}
	}
	e.fenced = fenced
}
