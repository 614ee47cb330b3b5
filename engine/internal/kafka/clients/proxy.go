package clients

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	socks "golang.org/x/net/proxy"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// maxProxyReply bounds the headers of an HTTP proxy's reply.
const maxProxyReply = 64 << 10

// proxy opens tunnels through a SOCKS5 or HTTP proxy.
type proxy struct {
	// url holds no credentials.
	url      *url.URL
	username string
	password api.Secret
}

func newProxy(settings api.Proxy) (*proxy, error) {
	address, err := url.Parse(settings.URL)
	if err != nil {
		return nil, &api.SourceError{Field: "proxy.url", Message: "is not a URL"}
	}
	return &proxy{address, settings.Username, settings.Password}, nil
}

// proxyError says why there is no tunnel. It does not unwrap: a fault of the
// proxy's port or certificate must not pass for the broker's.
type proxyError struct {
	message string
	timeout bool
}

func (e *proxyError) Error() string { return e.message }
func (e *proxyError) Timeout() bool { return e.timeout }

// dial fails as a direct dial does, so that a client goes on to another broker.
func (p *proxy) dial(ctx context.Context, network, address string) (net.Conn, error) {
	failed := func(err error) error {
		return &net.OpError{Op: "dial", Net: network, Err: &proxyError{err.Error(), ctx.Err() != nil}}
	}
	conn, err := p.connect(ctx, network)
	if err != nil {
		return nil, failed(fmt.Errorf("the engine cannot connect to the proxy: %w", err))
	}
	handshake := p.askHTTP
	if strings.HasPrefix(p.url.Scheme, "socks") {
		handshake = p.askSOCKS
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err = handshake(conn, address); !stop() {
		err = errors.New("the proxy gave no answer in time; check its address and scheme, and that it reaches the broker")
	}
	if err != nil {
		_ = conn.Close()
		return nil, failed(err)
	}
	return conn, nil
}

func (p *proxy) connect(ctx context.Context, network string) (net.Conn, error) {
	if p.url.Scheme == "https" {
		return (&tls.Dialer{Config: trusting("")}).DialContext(ctx, network, p.url.Host)
	}
	return new(net.Dialer).DialContext(ctx, network, p.url.Host)
}

// openConn is a dialer that has its connection already.
type openConn struct{ conn net.Conn }

// Dial implements [socks.Dialer].
func (o openConn) Dial(string, string) (net.Conn, error) { return o.conn, nil }

func (p *proxy) askSOCKS(conn net.Conn, address string) error {
	var auth *socks.Auth
	if p.username != "" {
		auth = &socks.Auth{User: p.username, Password: string(p.password)}
	}
	dialer, err := socks.SOCKS5("tcp", p.url.Host, auth, openConn{conn})
	if err != nil {
		return err
	}
	_, err = dialer.Dial("tcp", address)
	if refusal, ok := errors.AsType[*net.OpError](err); ok {
		// The library's errors have no types.
		if strings.Contains(refusal.Err.Error(), "authentication") {
			return errProxyLogin
		}
		return fmt.Errorf("the proxy opens no tunnel (%s); check that it speaks SOCKS5, and that it may and can reach %s",
			strings.TrimPrefix(refusal.Err.Error(), "unknown error "), address)
	}
	return err
}

var errProxyLogin = errors.New("the proxy rejected authentication; check the proxy's username and password")

// askHTTP repeats none of the reply's text: it may hold the secret, or be a page that the API's caller should not see.
func (p *proxy) askHTTP(conn net.Conn, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if p.username != "" {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(p.username+":"+string(p.password))))
	}
	if err := request.Write(conn); err != nil {
		return fmt.Errorf("the proxy took no request: %w", err)
	}
	// In Kafka's protocol and in TLS the client speaks first, so the buffer takes nothing from the tunnel.
	reply, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxProxyReply)), request) //nolint:bodyclose // The body is the tunnel.
	switch {
	case err != nil:
		return errors.New("the proxy does not answer in HTTP; check its port and scheme")
	case reply.StatusCode == http.StatusProxyAuthRequired:
		return errProxyLogin
	case reply.StatusCode/100 != 2:
		return fmt.Errorf("the proxy opens no tunnel (HTTP %d %s); check that it allows CONNECT to %s, and can reach it",
			reply.StatusCode, http.StatusText(reply.StatusCode), address)
	}
	return nil
}
