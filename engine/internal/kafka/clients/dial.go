package clients

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"
)

const dialTimeout = 10 * time.Second

// dial opens a connection that the cluster's [hangWatch] knows of.
func (c Cluster) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := c.hangs.dial(ctx, c, network, address)
	if err != nil || c.tls == nil {
		return conn, err
	}
	config := c.tls.Clone()
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(address)
	}
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secured, nil
}

// errFenced is why a connection was closed or refused. As a time-out of a dial,
// it makes the client forget that broker as a coordinator, and retry.
var errFenced net.Error = fencedError{}

type fencedError struct{}

func (fencedError) Error() string {
	return "the broker does not answer, and the cluster no longer lists it"
}
func (fencedError) Timeout() bool   { return true }
func (fencedError) Temporary() bool { return true }

var errBehindFenced = errors.New("the request may be waiting for a broker that the cluster no longer lists")

// moment is a reading of the monotonic clock that several goroutines share, or none.
type moment struct{ at atomic.Int64 }

var clockStart = time.Now()

func (m *moment) set()   { m.at.Store(int64(time.Since(clockStart)) + 1) }
func (m *moment) clear() { m.at.Store(0) }

// age is 0 while there is no reading.
func (m *moment) age() time.Duration {
	if at := m.at.Load(); at != 0 {
		return time.Since(clockStart) - time.Duration(at)
	}
	return 0
}

// watchedConn is a connection, or a dial in progress, that tells how long it has been waiting.
// The client reads only while a reply is due.
type watchedConn struct {
	net.Conn
	endpoint *endpoint
	// resends is set where the client may send any request again.
	resends          bool
	reading, writing moment

	life context.Context //nolint:containedctx // Its end closes the connection.
	cut  context.CancelCauseFunc
}

func (c *watchedConn) open(ctx context.Context, way route, network, address string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	c.writing.set()
	defer c.writing.clear()
	conn, err := way.dial(ctx, network, address)
	if err != nil {
		if c.life.Err() != nil {
			err = refusedDial(network, address)
		}
		c.cut(net.ErrClosed)
		return err
	}
	c.Conn = conn
	context.AfterFunc(c.life, func() { _ = conn.Close() })
	return nil
}

func refusedDial(network, address string) error {
	return fmt.Errorf("%s: %w", address, &net.OpError{Op: "dial", Net: network, Err: errFenced})
}

func (c *watchedConn) waited() time.Duration { return max(c.reading.age(), c.writing.age()) }

func (c *watchedConn) Read(p []byte) (int, error) {
	c.reading.set()
	n, err := c.Conn.Read(p)
	c.reading.clear()
	if n > 0 {
		c.endpoint.heard.set()
	}
	return n, c.explain(err)
}

func (c *watchedConn) Write(p []byte) (int, error) {
	c.writing.set()
	n, err := c.Conn.Write(p)
	c.writing.clear()
	return n, c.explain(err)
}

func (c *watchedConn) explain(err error) error {
	if cause := context.Cause(c.life); errors.Is(err, net.ErrClosed) && cause != nil && !errors.Is(cause, net.ErrClosed) {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}

func (c *watchedConn) Close() error {
	defer c.cut(net.ErrClosed)
	return c.Conn.Close()
}

// NetConn returns the socket, as a TLS connection does.
func (c *watchedConn) NetConn() net.Conn { return c.Conn }
