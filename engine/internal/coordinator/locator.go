package coordinator

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
)

// lookupsInFlight lets a lookup reach another broker while earlier ones wait for a hung one.
const lookupsInFlight = 3

// locator sends a group's requests to the broker that was last known as its coordinator.
//
// Only the first request waits for a lookup, since any later one might ask a hung broker and outlast
// the session. A coordinator whose follower hangs gives no answer either, yet counts each heartbeat that it gets.
type locator struct {
	client  *kgo.Client
	group   string
	lookups errgroup.Group

	mu     sync.Mutex
	broker *kgo.Broker
	// askedAt is when the lookup that named the broker began.
	askedAt time.Time
}

func newLocator(client *kgo.Client, group string) *locator {
	l := &locator{client: client, group: group}
	l.lookups.SetLimit(lookupsInFlight)
	return l
}

// Request implements [kmsg.Requestor]. It never retries.
func (l *locator) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	if l.known() == nil {
		if err := l.find(ctx); err != nil {
			return nil, fmt.Errorf("find the coordinator: %w", err)
		}
	}
	resp, err := l.known().Request(ctx, req)
	if err != nil {
		l.refresh()
	}
	return resp, err
}

// refresh looks the coordinator up in the background. If that fails or names the wrong broker, the next request's failure repeats it.
func (l *locator) refresh() {
	l.lookups.TryGo(func() error { return l.find(l.client.Context()) })
}

func (l *locator) find(ctx context.Context) error {
	req := kmsg.NewPtrFindCoordinatorRequest()
	req.CoordinatorKey = l.group
	asked := time.Now()
	found, err := lookup.Ask(ctx, l.client, requestTimeout, req)
	if err == nil {
		err = kerr.ErrorForCode(found.ErrorCode)
	}
	if err == nil {
		l.learn(l.client.Broker(int(found.NodeID)), asked)
	}
	return err
}

// learn ignores the late answer to an earlier lookup, which may name a coordinator that does not know of its successor.
func (l *locator) learn(broker *kgo.Broker, asked time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !asked.Before(l.askedAt) {
		l.broker, l.askedAt = broker, asked
	}
}

func (l *locator) known() *kgo.Broker {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.broker
}
