package child

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// Ports come from below the range that kernels hand to outgoing connections and to listeners on port 0,
// so one stays free while its server is down.
const (
	firstPort = 20000
	portCount = 4000
)

// Port is a loopback port that no other user of this package takes until it is released.
type Port struct {
	Number int
	lock   *os.File
}

// ReservePort finds a free port.
func ReservePort(ctx context.Context) (*Port, error) {
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("kafka-mirror-ports-%d", os.Getuid()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for _, n := range rand.Perm(portCount) {
		port := &Port{Number: firstPort + n}
		var err error
		if port.lock, err = os.Create(filepath.Join(dir, strconv.Itoa(port.Number))); err != nil {
			return nil, err
		}
		if syscall.Flock(int(port.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil && port.free(ctx) {
			return port, nil
		}
		port.Release()
	}
	return nil, errors.New("no free loopback port")
}

func (p *Port) free(ctx context.Context) bool {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", p.Address())
	return err == nil && listener.Close() == nil
}

// Listen opens the port. It allows for a moment in which a forked process still holds the previous listener.
func (p *Port) Listen() (net.Listener, error) {
	for attempt := 1; ; attempt++ {
		listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", p.Address())
		if !errors.Is(err, syscall.EADDRINUSE) || attempt == 100 {
			return listener, err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// Address returns host:port.
func (p *Port) Address() string { return "127.0.0.1:" + strconv.Itoa(p.Number) }

// Release gives the port back.
func (p *Port) Release() { _ = p.lock.Close() }
