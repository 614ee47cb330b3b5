package renamed

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A frame begins with its size. In a reply, the correlation ID of its request follows.
const (
	sizeBytes        = 4
	correlationBytes = 4
)

// Conn is a client's connection to a broker of the source. It takes each request in one Write, as franz-go sends it.
type Conn struct {
	net.Conn
	names Names

	mu sync.Mutex
	// awaited holds, by correlation ID, the requests whose replies are to be renamed.
	awaited map[int32]kmsg.Request

	// frame is the rest of the reply that is being read.
	frame io.Reader
	left  int
}

// NewConn renames on a connection that has not been used yet.
func NewConn(conn net.Conn, names Names) *Conn {
	return &Conn{Conn: conn, names: names, awaited: map[int32]kmsg.Request{}}
}

// NetConn returns the connection underneath, as a TLS connection does.
func (c *Conn) NetConn() net.Conn { return c.Conn }

// Write sends one request under the source's names.
func (c *Conn) Write(frame []byte) (int, error) {
	header := kbin.Reader{Src: frame}
	size, req, version, correlation := header.Int32(), kmsg.RequestForKey(header.Int16()), header.Int16(), header.Int32()
	if req == nil || !header.Ok() {
		// Kerberos sends its tokens without a request around them.
		return c.Conn.Write(frame)
	}
	if req.SetVersion(version); nameless(req) {
		return c.Conn.Write(frame)
	}
	if header.NullableString(); req.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	if err := req.ReadFrom(header.Src); err != nil || int(size) != len(frame)-sizeBytes {
		return 0, fmt.Errorf("the %s request to be renamed is not whole", kmsg.NameForKey(req.Key()))
	}
	if err := (&outbound{Names: c.names}).request(req); err != nil {
		return 0, err
	}
	c.mu.Lock()
	c.awaited[correlation] = req
	c.mu.Unlock()
	if _, err := c.Conn.Write(sized(req.AppendTo(slices.Clone(frame[:len(frame)-len(header.Src)])))); err != nil {
		return 0, err
	}
	return len(frame), nil
}

// Read returns the replies under the copies' names.
func (c *Conn) Read(p []byte) (int, error) {
	if c.left == 0 {
		if err := c.beginFrame(); err != nil {
			return 0, err
		}
	}
	n, err := c.frame.Read(p[:min(len(p), c.left)])
	c.left -= n
	return n, err
}

// beginFrame reads a whole reply only if it is to be renamed.
func (c *Conn) beginFrame() error {
	head := make([]byte, sizeBytes, sizeBytes+correlationBytes)
	if _, err := io.ReadFull(c.Conn, head); err != nil {
		return err
	}
	length := sizeBytes + int(binary.BigEndian.Uint32(head))
	var req kmsg.Request
	if length >= cap(head) && c.awaits() {
		head = head[:cap(head)]
		if _, err := io.ReadFull(c.Conn, head[sizeBytes:]); err != nil {
			return err
		}
		req = c.take(int32(binary.BigEndian.Uint32(head[sizeBytes:])))
	}
	if req == nil {
		c.frame, c.left = io.MultiReader(bytes.NewReader(head), c.Conn), length
		return nil
	}
	frame := make([]byte, length)
	copy(frame, head)
	if _, err := io.ReadFull(c.Conn, frame[len(head):]); err != nil {
		return err
	}
	frame, err := c.renameReply(req, frame)
	c.frame, c.left = bytes.NewReader(frame), len(frame)
	return err
}

func (c *Conn) renameReply(req kmsg.Request, frame []byte) ([]byte, error) {
	resp, body := req.ResponseKind(), kbin.Reader{Src: frame[sizeBytes+correlationBytes:]}
	if resp.IsFlexible() {
		kmsg.SkipTags(&body)
	}
	if err := resp.ReadFrom(body.Src); err != nil {
		return nil, fmt.Errorf("decode the reply to %s: %w", kmsg.NameForKey(req.Key()), err)
	}
	inbound{c.names}.reply(req, resp)
	return sized(resp.AppendTo(append(make([]byte, 0, len(frame)), frame[:len(frame)-len(body.Src)]...))), nil
}

func (c *Conn) awaits() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.awaited) > 0
}

func (c *Conn) take(correlation int32) kmsg.Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer delete(c.awaited, correlation)
	return c.awaited[correlation]
}

// sized writes a frame's new size into it.
func sized(frame []byte) []byte {
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-sizeBytes))
	return frame
}
