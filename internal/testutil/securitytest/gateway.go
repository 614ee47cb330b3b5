package securitytest

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/armon/go-socks5"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// Gateway is the only way into a network: a proxy that leads to the addresses it was given, all of them on loopback.
type Gateway struct {
	// URL is for a source's proxy.
	URL string

	open []string

	mu      sync.Mutex
	tunnels map[string]int
	conns   []net.Conn
}

// GatewayOptions describe a [Gateway].
type GatewayOptions struct {
	// Scheme is socks5, http or https. For https, Authority signs the certificate.
	Scheme    string
	Authority *Identity
	// User and Password are demanded if they are set.
	User, Password string
}

// NewGateway serves until the test ends. It takes the host of each address for 127.0.0.1, and refuses other addresses.
func NewGateway(t testing.TB, options GatewayOptions, addresses ...string) *Gateway {
	t.Helper()
	g := &Gateway{open: addresses, tunnels: map[string]int{}}
	t.Cleanup(g.Cut)
	if options.Scheme == "socks5" {
		g.serveSOCKS(t, options)
		return g
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.connect(w, r, options) }))
	if options.Scheme == "https" {
		server.TLS = options.Authority.Issue("gateway", "127.0.0.1").Serve()
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	g.URL = server.URL
	return g
}

// Tunnels counts the connections that were made to an address.
func (g *Gateway) Tunnels(address string) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.tunnels[address]
}

// Cut closes the open tunnels, as a restart of the proxy does.
func (g *Gateway) Cut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, conn := range g.conns {
		_ = conn.Close()
	}
	g.conns = nil
}

func (g *Gateway) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if !slices.Contains(g.open, address) {
		return nil, errors.New("refused")
	}
	_, port, _ := net.SplitHostPort(address)
	conn, err := new(net.Dialer).DialContext(ctx, network, "127.0.0.1:"+port)
	if err == nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.tunnels[address]++
		g.conns = append(g.conns, conn)
	}
	return conn, err
}

// noResolver leaves a name as it is.
type noResolver struct{}

func (noResolver) Resolve(ctx context.Context, _ string) (context.Context, net.IP, error) {
	return ctx, nil, nil
}

func (g *Gateway) serveSOCKS(t testing.TB, options GatewayOptions) {
	t.Helper()
	config := &socks5.Config{Resolver: noResolver{}, Dial: g.dial, Logger: log.New(io.Discard, "", 0)}
	if options.User != "" {
		config.Credentials = socks5.StaticCredentials{options.User: options.Password}
	}
	server, err := socks5.New(config)
	must.Succeed(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() { _ = server.Serve(listener) }()
	g.URL = "socks5://" + listener.Addr().String()
}

func (g *Gateway) connect(w http.ResponseWriter, r *http.Request, options GatewayOptions) {
	r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
	if user, password, _ := r.BasicAuth(); user != options.User || password != options.Password {
		http.Error(w, "not the password: "+password, http.StatusProxyAuthRequired)
		return
	}
	server, err := g.dial(r.Context(), "tcp", r.Host)
	if err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
