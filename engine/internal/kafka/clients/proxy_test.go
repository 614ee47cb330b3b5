package clients

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/securitytest"
)

func TestAProxysFaultIsNotTakenForTheBrokers(t *testing.T) {
	t.Parallel()
	gateway := func(scheme, user string) string {
		return securitytest.NewGateway(t, securitytest.GatewayOptions{Scheme: scheme, Authority: authority, User: user, Password: user}).URL
	}
	for _, c := range []struct {
		proxy api.Proxy
		want  string
	}{
		{api.Proxy{URL: "http://" + closedPort(t)}, "cannot connect to the proxy"},
		{api.Proxy{URL: gateway("https", "")}, "cannot connect to the proxy: tls: failed to verify certificate"},
		{api.Proxy{URL: gateway("http", "")}, "opens no tunnel (HTTP 403 Forbidden); check that it allows CONNECT to east.invalid:9092"},
		{api.Proxy{URL: gateway("socks5", "")}, "opens no tunnel (connection refused)"},
		{api.Proxy{URL: gateway("socks5", "u")}, "rejected authentication"},
		{api.Proxy{URL: gateway("socks5", "u"), Username: "u", Password: password}, "rejected authentication"},
		{api.Proxy{URL: gateway("http", "u"), Username: "u", Password: password}, "rejected authentication"},
		{api.Proxy{URL: "http" + gateway("socks5", "")[len("socks5"):]}, "does not answer in HTTP"},
	} {
		cluster, err := newCluster(api.Source{BootstrapServers: []string{"east.invalid:9092"}, Proxy: &c.proxy}, Allowed{})
		must.Succeed(t, err)
		_, err = cluster.Check(t.Context())
		wantError(t, err, c.want)
	}
}

func TestASilentProxyEndsAsADialsTimeOut(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"socks5://", "http://"} {
		silent, err := newProxy(api.Proxy{URL: scheme + silentPort(t)})
		must.Succeed(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		_, err = silent.dial(ctx, "tcp", "east.invalid:9092")
		cancel()
		if failure, ok := errors.AsType[*net.OpError](err); !ok || !dialFailed(err) || !failure.Timeout() {
			t.Errorf("%s gave %v", scheme, err)
		}
	}
}

func TestNoRouteLeadsASecretWithoutTLSOffTheMachine(t *testing.T) {
	t.Parallel()
	way := route{reachable: map[string]string{"localhost:443": "elsewhere.invalid:443"}}
	for url, want := range map[string]bool{"http://localhost:443/token": false, "https://localhost/token": true, "https://localhost:1/token": false} {
		if routed := issuerTransport(&api.OAuth{TokenURL: url}, way).DialContext != nil; routed != want {
			t.Errorf("%s takes the route: %t", url, routed)
		}
	}
}

func TestTheDestinationIsReachedDirectly(t *testing.T) {
	t.Parallel()
	for _, settings := range []api.Source{{Proxy: &api.Proxy{URL: "http://a.invalid:1"}}, {BrokerAddresses: map[string]string{"a.invalid:1": "b.invalid:1"}}} {
		settings.BootstrapServers = []string{"a.invalid:1"}
		_, err := Own(settings)
		wantError(t, err, "only for a source")
	}
}

func TestABrokerThatHangsBehindAProxyIsNamedByItsOwnAddress(t *testing.T) {
	t.Parallel()
	const advertised = "east.invalid:9092"
	hung := silentPort(t)
	gateway := securitytest.NewGateway(t, securitytest.GatewayOptions{Scheme: "http"}, hung)
	cluster, err := newCluster(api.Source{
		BootstrapServers: []string{advertised}, BrokerAddresses: map[string]string{advertised: hung}, Proxy: &api.Proxy{URL: gateway.URL},
	}, Allowed{})
	must.Succeed(t, err)
	client, err := cluster.NewClient()
	must.Succeed(t, err)
	defer client.Close()
	client.ForceMetadataRefresh()
	kafkatest.Eventually(t, "the watch names the broker", func() error {
		if silence := cluster.Silence(); silence == nil || silence.Error() != "no answer from "+advertised || gateway.Tunnels(hung) == 0 {
			return errors.New("it does not")
		}
		return nil
	})
}
