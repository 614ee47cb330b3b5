package clientprops

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

func TestTheWayToASourceIsRead(t *testing.T) {
	want := api.Source{
		BootstrapServers: []string{"b1.east.invalid:9093"}, ClientID: "mirror-west", Rack: "eu-west-1a", TLS: &api.TLS{MinVersion: api.TLS13},
		BrokerAddresses: map[string]string{"b1.east.invalid:9093": "localhost:19093", "b2.east.invalid:9093": "[::1]:29093"},
		Proxy:           &api.Proxy{URL: "socks5://bastion.invalid:1080", Username: "alice", Password: "pl4nted"},
	}
	got, err := ReadMirror("testdata/network.properties")
	if diff := cmp.Diff(want, got.Spec.Source); diff != "" || err != nil || len(got.Warnings) > 0 {
		t.Errorf("%v, warnings %q, -want +got:\n%s", err, got.Warnings, diff)
	}
}

func TestAFaultyWayIsNamedByItsKey(t *testing.T) {
	for line, want := range map[string]string{
		"broker.addresses=a:1":                 "broker.addresses: an entry is ADVERTISED=REACHABLE",
		"broker.addresses=a:1=b:2 c:3=d:4":     "commas separate",
		"broker.addresses=a:1=b:2,a:1=c:3":     "entry 2 repeats",
		"broker.addresses=a=b":                 `broker.addresses: "a" is not host:port`,
		"proxy.url=http://u:pl4nted@p:1":       "proxy.url: must hold no credentials",
		"proxy.password=pl4nted":               "proxy.url: must be",
		"proxy.host=p":                         "proxy.host concerns security",
		"socksProxyHost=p":                     "socksProxyHost concerns security",
		`client.rack="a"`:                      "client.rack: quotes",
		"client.id=mirror # for the DR quotas": "client.id: quotes and a comment",
	} {
		wantRefusal(t, servers+line, want)
	}
}
