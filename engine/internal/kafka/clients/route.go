package clients

import (
	"context"
	"net"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// route is the way from an address that a cluster advertises to a socket. Everything above it, from TLS
// to the hang watch, knows only the advertised address. The zero value dials that address itself.
type route struct {
	// reachable has its keys in lower case.
	reachable map[string]string
	proxy     *proxy
}

func newRoute(settings api.Source) (r route, err error) {
	r.reachable = map[string]string{}
	for advertised, reachable := range settings.BrokerAddresses {
		r.reachable[strings.ToLower(advertised)] = reachable
	}
	if settings.Proxy != nil {
		r.proxy, err = newProxy(*settings.Proxy)
	}
	return r, err
}

func (r route) target(address string) string {
	if reachable, mapped := r.reachable[strings.ToLower(address)]; mapped {
		return reachable
	}
	return address
}

func (r route) direct(address string) bool { return r.proxy == nil && r.target(address) == address }

func (r route) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if r.proxy != nil {
		return r.proxy.dial(ctx, network, r.target(address))
	}
	return new(net.Dialer).DialContext(ctx, network, r.target(address))
}

// describe names an address, and the way to it unless that is direct.
func (r route) describe(address string) string {
	var way []string
	if target := r.target(address); target != address {
		way = append(way, "mapped to "+target)
	}
	if r.proxy != nil {
		way = append(way, "through the proxy "+r.proxy.url.String())
	}
	if way == nil {
		return address
	}
	return address + " (" + strings.Join(way, ", ") + ")"
}
