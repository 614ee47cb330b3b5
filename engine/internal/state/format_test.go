package state

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

func TestOnlyRecordsThatAnOlderEngineWouldMisreadHaveTheNewFormat(t *testing.T) {
	overrides := api.ConfigOverrides{"retention.ms": "-1"}
	mirrorOf := func(source api.Source) value { return typed[Mirror]{Mirror{Spec: api.MirrorSpec{Source: source}}} }
	for _, c := range []struct {
		record value
		want   int
	}{
		{typed[Mirror]{Mirror{Spec: api.MirrorSpec{ConfigOverrides: api.ConfigOverrides{}}}}, 1},
		{typed[Mirror]{Mirror{Spec: api.MirrorSpec{ConfigOverrides: overrides}}}, 2},
		{typed[Mirror]{Mirror{Spec: api.MirrorSpec{ReplicationFactor: 3}}}, 2},
		{typed[Mirror]{Mirror{Spec: api.MirrorSpec{SyncClientQuotas: true}}}, 2},
		{mirrorOf(api.Source{ClientID: "c", Rack: "r", BrokerAddresses: map[string]string{}, TLS: &api.TLS{}}), 1},
		{mirrorOf(api.Source{Proxy: &api.Proxy{URL: "socks5://proxy:1080"}}), 2},
		{mirrorOf(api.Source{BrokerAddresses: map[string]string{"a:1": "b:2"}}), 2},
		{mirrorOf(api.Source{TLS: &api.TLS{MinVersion: api.TLS13}}), 2},
		{typed[Mirror]{Mirror{Spec: api.MirrorSpec{GroupPrefix: "east."}}}, 2},
		{typed[Topic]{}, 1},
		{typed[Topic]{Topic{SourceName: "orders"}}, 2},
		{typed[Topic]{Topic{Spec: api.TopicSpec{ConfigOverrides: &overrides}}}, 2},
		{typed[Topic]{Topic{Spec: api.TopicSpec{ReplicationFactor: 3}}}, 2},
		{typed[Copy]{}, 1},
	} {
		encoded, err := Change{value: c.record}.Encode()
		if err != nil || !strings.HasPrefix(string(encoded), fmt.Sprintf(`{"format":%d,`, c.want)) {
			t.Errorf("got %s, %v, want format %d", encoded, err, c.want)
		}
	}
}
