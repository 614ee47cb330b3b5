//go:build full

package mirrormaker_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// names are tried as topics and as groups.
var names = []string{
	"orders", "orders.eu", "ordersXeu", "payments", "scratch-1", "billing", "connect-sink", "console-consumer-1", "__own", ".hidden",
	"west.orders", "east.orders", "east_orders", "far.west.orders", "far_east_orders", "midwest.orders", "orders.west", "a.orders", "c.b.orders",
	"heartbeats", "far.heartbeats", "far_heartbeats", "my-heartbeats", "orders.replica", "orders.internal", "orders-internal", "orders_internal",
}

func TestAMirrorSelectsWhatMirrorMakerDoesOnKafka(t *testing.T) {
	classes := kafkatest.V3_9.Jars().Compile(t, "testdata/Flows.java")
	for _, path := range []string{"testdata/three-clusters.properties", "testdata/precedence.properties"} {
		want := strings.Split(strings.TrimSpace(classes.Run(t, "org.apache.kafka.connect.mirror.Flows", append([]string{path}, names...)...)), "\n")
		var got []string
		for _, mirror := range imported(t, read(t, path)).Mirrors {
			spec := mirror.Spec.WithDefaults()
			topics, err := spec.Topics.Compile()
			must.Succeed(t, err)
			groups, err := spec.Groups.Compile()
			must.Succeed(t, err)
			got = append(got, mirror.Name+" reads "+strings.Join(spec.Source.BootstrapServers, ","))
			for _, name := range names {
				if topics.Match(name) {
					got = append(got, mirror.Name+" copies "+name+" to "+spec.TopicPrefix+name)
				}
				if groups.Match(name) {
					got = append(got, mirror.Name+" follows "+name)
				}
			}
		}
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-MirrorMaker +imported):\n%s", path, diff)
		}
	}
}
