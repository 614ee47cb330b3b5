package resources_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

const (
	appUser, appPassword = "app", "app-password"
	drillAddress         = "kafka_cluster_mirror.drill[0]"
)

// cycle is a round trip between clusters with authorizers, whose application is no super user.
type cycle struct {
	*roundTrip
	// tails holds east's records that failovers have left behind.
	tails []*kgo.Record
	// reading is the application's ACLs on a standby, and writing those on the primary.
	reading, writing []string
}

func TestTheWholeRecoveryCycleKeepsEveryRecordGroupAndACL(t *testing.T) {
	t.Parallel()
	clusters := kafkatest.StartAll(t, kafkatest.Secured(), kafkatest.Secured())
	c := &cycle{roundTrip: newRoundTrip(t, clusters[0], clusters[1])}
	c.Set("failover_offset_gap", "10s")
	for _, cluster := range clusters {
		cluster.SetUser(t, appUser, appPassword)
	}
	c.east.CreateACLs(t, kafkatest.Allow(appUser, kadm.OpRead, kadm.OpWrite).Topics(c.topic))
	c.east.CreateACLs(t, kafkatest.Allow(appUser, kadm.OpRead).Groups(c.group))
	c.reading = []string{"ALLOW READ GROUP " + c.group, "ALLOW READ TOPIC " + c.topic}
	c.writing = append(slices.Clone(c.reading), "ALLOW WRITE TOPIC "+c.topic)
	for partition := range int32(loadPartitions) {
		c.east.Commit(t, c.group, c.topic, partition, 0)
	}

	c.protect(t)
	for range recoveryCycles {
		c.drill(t)
		c.failOver(t)
		c.failBack(t)
		c.protect(t)
		if got, want := values(readAll(t, c.west, c.topic)), slices.Sorted(maps.Keys(c.acked)); !slices.Equal(got, want) {
			t.Fatalf("west holds %d records, want each of the %d acknowledged once", len(got), len(want))
		}
	}
	c.Plan(t).Empty(t)
}

// underLoad does some work while the application runs on a cluster. The group is left behind the log's end.
func (c *cycle) underLoad(t *testing.T, cluster *kafkatest.Cluster, work func()) {
	t.Helper()
	user := cluster.As(appUser, appPassword)
	stopProducer, stopConsumer := c.produce(t, user), c.consume(t, user)
	work()
	c.waitFor(t, c.acked, 100)
	c.waitConsumed(t, c.withoutTails(readAll(t, cluster, c.topic)))
	stopConsumer()
	c.waitFor(t, c.acked, 40)
	stopProducer()
}

func (c *cycle) protect(t *testing.T) {
	t.Helper()
	c.underLoad(t, c.east, func() { c.phase(t, "normal") })
	c.agree(t, c.east, c.west)
	c.haveACLs(t, c.writing, c.reading)
}

func (c *cycle) drill(t *testing.T) {
	t.Helper()
	drill := newApplication("drill." + c.topic)
	drill.group = "drill." + c.group
	c.Set("drill", "copying")
	c.Apply(t).Does(t, changes{drillAddress: "create"})
	kafkatest.Eventually(t, "the drill has west's records", func() error {
		return kafkatest.Diff(readAll(t, c.west, c.topic), readAll(t, c.west, drill.topic))
	})
	for partition := range int32(loadPartitions) {
		c.west.WaitCommitted(t, drill.group, drill.topic, partition, c.west.Committed(t, c.group, c.topic, partition))
	}

	c.underLoad(t, c.east, func() {
		c.Set("drill", "failed_over")
		c.Apply(t).Does(t, changes{drillAddress: "update"})
		user := c.west.As(appUser, appPassword)
		stopProducer := drill.produce(t, user)
		drill.waitFor(t, drill.acked, 40)
		stopProducer()
		c.haveACLs(t, c.writing, append(slices.Clone(c.reading), "ALLOW READ GROUP "+drill.group, "ALLOW READ TOPIC "+drill.topic, "ALLOW WRITE TOPIC "+drill.topic))
		stopConsumer := drill.consume(t, user)
		written := readAll(t, c.west, drill.topic)
		drill.waitConsumed(t, written[len(written)-1:])
		stopConsumer()
	})
	c.agree(t, c.east, c.west)
	if status := c.forward.Status(t); len(status.Problems) > 0 {
		t.Fatalf("during a drill, the real mirror has the problems %v", status.Problems)
	}

	c.Set("drill", "off")
	c.Apply(t).Does(t, changes{drillAddress: "delete"}).Warns(t, "Topics will be deleted", drill.topic, drill.group, "ALLOW User:app WRITE")
	groups, err := c.west.Admin(t).ListGroups(t.Context())
	must.Succeed(t, err)
	if _, stays := groups[drill.group]; stays || c.west.HasTopic(t, drill.topic) {
		t.Fatalf("the drill's topic or its group is still there: %v", groups.Groups())
	}
	c.agree(t, c.east, c.west)
	c.haveACLs(t, c.writing, c.reading)
}

// failOver lets east run ahead of west, and kills it.
func (c *cycle) failOver(t *testing.T) {
	t.Helper()
	c.underLoad(t, c.east, func() {
		kafkatest.WaitProgress(t, c.east, c.west, c.topic)
		c.link.Down()
	})
	written := c.withoutTails(readAll(t, c.east, c.topic))
	c.reverse.Engine.Kill()
	c.east.Kill()

	c.phase(t, "failed_over").Does(t, changes{forwardAddress: "update"}).Warns(t, "offset gap")
	before, stopped := len(c.tails), c.forward.Status(t).Topics[0].Partitions
	for _, record := range written {
		if record.Offset >= *stopped[record.Partition].LastMirroredOffset {
			c.tails = append(c.tails, record)
		}
	}
	if len(c.tails) == before {
		t.Fatal("east has no unmirrored tail")
	}
	must.Succeed(t, kafkatest.Diff(c.withoutTails(written), readAll(t, c.west, c.topic)))
	c.underLoad(t, c.west, func() {
		c.east.Restart(t)
		c.link.Up()
		c.reverse.Engine.Restart(t)
	})
	c.haveACLs(t, c.writing, c.writing)
}

func (c *cycle) failBack(t *testing.T) {
	t.Helper()
	c.underLoad(t, c.west, func() {
		c.phase(t, "failing_back").Does(t, changes{reverseAddress: "create"}).
			Warns(t, "Topics will be adopted", "to copy").Warns(t, "stay in place").Warns(t, "Existing writes will be withheld", "User:app")
	})
	c.agree(t, c.west, c.east)
	c.haveACLs(t, append(slices.Clone(c.writing), "DENY WRITE TOPIC "+c.topic), c.writing)

	c.phase(t, "failed_back").Does(t, changes{forwardAddress: "delete", reverseAddress: "update"})
	c.agree(t, c.west, c.east)
	c.haveACLs(t, c.writing, c.writing)
	c.reverse.Engine.CLI(t, "verify", "--mirror", c.reverse.Name)

	listed, err := c.reverse.Engine.API(t).Diverged(t.Context(), nil, nil)
	must.Succeed(t, err)
	// An earlier incident is replayed again, which must add nothing.
	for _, saved := range listed.Saved {
		c.reverse.Engine.CLI(t, "diverged", "replay", "--incident", saved.Incident)
	}
}

func (c *cycle) withoutTails(records []*kgo.Record) []*kgo.Record {
	return slices.DeleteFunc(slices.Clone(records), func(r *kgo.Record) bool {
		return slices.ContainsFunc(c.tails, func(tail *kgo.Record) bool { return tail.Partition == r.Partition && tail.Offset == r.Offset })
	})
}

// agree waits until the standby has the primary's records and commits. East must also have kept each tail.
func (c *cycle) agree(t *testing.T, primary, standby *kafkatest.Cluster) {
	t.Helper()
	kafkatest.Eventually(t, "both clusters have the same records at the same offsets", func() error {
		east := readAll(t, c.east, c.topic)
		shared := c.withoutTails(east)
		if kept := len(east) - len(shared); kept != len(c.tails) {
			return fmt.Errorf("east has %d of its %d unmirrored records", kept, len(c.tails))
		}
		return kafkatest.Diff(shared, readAll(t, c.west, c.topic))
	})
	for partition := range int32(loadPartitions) {
		standby.WaitCommitted(t, c.group, c.topic, partition, primary.Committed(t, c.group, c.topic, partition))
	}
}

// haveACLs checks all of the application's ACLs now: an apply has to have waited for them.
func (c *cycle) haveACLs(t *testing.T, east, west []string) {
	t.Helper()
	for cluster, want := range map[*kafkatest.Cluster][]string{c.east: east, c.west: west} {
		filter := kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Operations().
			Allow("User:" + appUser).AllowHosts().Deny("User:" + appUser).DenyHosts()
		results, err := cluster.Admin(t).DescribeACLs(t.Context(), filter)
		must.Succeed(t, err)
		var got []string
		for _, result := range results {
			for _, a := range result.Described {
				got = append(got, fmt.Sprint(a.Permission, " ", a.Operation, " ", a.Type, " ", a.Name))
			}
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Fatalf("%s has the ACLs %q, want %q", cluster.Bootstrap(), got, want)
		}
	}
}
