package coordinator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	// requestTimeout bounds a step that is one request and the client's retries of it.
	requestTimeout = 10 * time.Second
	maxBackoff     = time.Second
	logInterval    = time.Minute
)

// refusal is an error that retrying cannot mend: the state topic must not be used.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// trouble remembers a failure that repeats, and logs it once a minute.
type trouble struct {
	log                *slog.Logger
	failing, recovered string

	mu       sync.Mutex
	err      error
	loggedAt time.Time
	logged   bool
}

func (t *trouble) report(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.err = err
	if time.Since(t.loggedAt) >= logInterval {
		t.loggedAt, t.logged = time.Now(), true
		t.log.Warn(t.failing, "error", err)
	}
}

func (t *trouble) clear() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.logged {
		t.log.Info(t.recovered)
	}
	t.err, t.logged = nil, false
}

func (t *trouble) current() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

// explain adds the way out to the errors that come from a cluster's set-up.
func explain(err error) error {
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return fmt.Errorf("%w; the engine needs Create, Read, Write and DescribeConfigs on its state topic", err)
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return fmt.Errorf("%w; the engine needs Read on the group that is named like its state topic", err)
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return fmt.Errorf("%w; the engine needs Write on the transactional IDs that begin with its state topic's name", err)
	case errors.Is(err, kerr.CoordinatorNotAvailable):
		return fmt.Errorf("%w; if this lasts, check that the destination has as many brokers as "+
			"offsets.topic.replication.factor and transaction.state.log.replication.factor ask for", err)
	}
	return err
}

// backoff doubles from 10 ms to a second, with jitter.
func backoff(failures int) time.Duration {
	delay := min(5*time.Millisecond<<min(failures, 10), maxBackoff)
	return delay - rand.N(delay/4) //nolint:gosec // Jitter needs no secrecy.
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
