package sync_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

const (
	produceRate = "producer_byte_rate"
	consumeRate = "consumer_byte_rate"
)

func setQuota(t *testing.T, c *kafkatest.Cluster, user, key string, value float64) {
	t.Helper()
	c.SetQuota(t, kafkatest.Quota{Entity: "user", Name: user, Key: key}, value)
}

// quotasOf lists a user's quotas as KEY=VALUE, with the client ID in front where there is one.
func quotasOf(t *testing.T, c *kafkatest.Cluster, user string) string {
	t.Helper()
	client := c.Client(t)
	defer client.Close()
	described, err := kadm.NewClient(client).DescribeClientQuotas(t.Context(), false, []kadm.DescribeClientQuotaComponent{{Type: "user", MatchName: &user}})
	must.Succeed(t, err)
	var all []string
	for _, quota := range described {
		clientID := ""
		if i := slices.IndexFunc(quota.Entity, func(e kadm.ClientQuotaEntityComponent) bool { return e.Type != "user" }); i >= 0 {
			clientID = quota.Entity[i].String() + ":"
		}
		for _, v := range quota.Values {
			all = append(all, fmt.Sprintf("%s%s=%.0f", clientID, v.Key, v.Value))
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func doctorSays(t *testing.T, engine *enginetest.Engine, check api.Check, args ...string) (text string) {
	t.Helper()
	var report api.DoctorReport
	must.Succeed(t, json.Unmarshal([]byte(engine.TryCLI(t, append([]string{"doctor", "--json"}, args...)...).Stdout), &report))
	for _, f := range report.Findings {
		if f.Check == check {
			text += fmt.Sprintf("%s %s: %s\n", f.Severity, f.Cluster, f.Message)
		}
	}
	return text
}

func TestQuotasOfTheMirroredUsersFollowAndNoOthersChange(t *testing.T) {
	t.Parallel()
	src, dst := secured(t)
	prefix := kafkatest.Name("quota")
	engine, own := engineAs(t, dst, prefix, "Alter")
	p := pair{src, dst, engine}
	topics := p.topics(t, prefix, 1, "-a", "-b")
	app, local, moved, stranger := "CN=app "+prefix, prefix+"-local", prefix+"-moved", prefix+"-stranger"
	src.CreateACLs(t, kafkatest.Allow(app, kadm.OpWrite).Topics(topics[0]))
	grant(t, src, allow(local, "Read", "Topic", topics[0]), allow(own, "Read", "Topic", topics[0]), allow(moved, "Read", "Topic", topics[1]))
	for _, user := range []string{app, local, moved, stranger, own} {
		setQuota(t, src, user, produceRate, 1000)
	}
	setQuota(t, dst, local, produceRate, 7000)
	setQuota(t, src, local, consumeRate, 2000)
	user := kadm.ClientQuotaEntityComponent{Type: "user", Name: &app}
	_, err := src.Admin(t).AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{
		{Entity: kadm.ClientQuotaEntity{user, {Type: "client-id", Name: new("batch")}}, Ops: []kadm.AlterClientQuotaOp{{Key: consumeRate, Value: 3000}}},
		{Entity: kadm.ClientQuotaEntity{user, {Type: "client-id"}}, Ops: []kadm.AlterClientQuotaOp{{Key: consumeRate, Value: 4000}}},
	})
	must.Succeed(t, err)
	const ofClients = "client-id=<default>:consumer_byte_rate=4000 client-id=batch:consumer_byte_rate=3000"
	waitQuotas := func(user, want string) {
		t.Helper()
		waitFor(t, "the quotas of "+user, func() string { return quotasOf(t, dst, user) }, want)
	}

	spec := p.specFor(startingWith(prefix))
	m := engine.CreateMirror(t, spec)
	m.WaitCaughtUp(t, src, topics...)
	expect(t, "the quotas without the setting", quotasOf(t, dst, app), "")

	spec.SyncClientQuotas = true
	_, err = engine.API(t).PutMirror(t.Context(), m.Name, spec, api.Options{DryRun: true})
	must.Mention(t, fmt.Sprint(err), "destination", "lacks AlterConfigs on the cluster")
	must.Mention(t, doctorSays(t, engine, api.CheckRights, "--source-bootstrap-server", src.Bootstrap(), "--topics", topics[0], "--sync-client-quotas"),
		"error destination: User:"+own+" lacks AlterConfigs on the cluster, for quota sync")
	alterConfigs := allow(own, "AlterConfigs", "Cluster", "kafka-cluster")
	grant(t, dst, alterConfigs)
	m.Put(t, spec)
	expect(t, "the quotas after the apply", quotasOf(t, dst, app), ofClients+" producer_byte_rate=1000")
	expect(t, "the quotas beside one of the destination's", quotasOf(t, dst, local), "consumer_byte_rate=2000 producer_byte_rate=7000")
	expect(t, "the quotas of the engine and of a stranger", quotasOf(t, dst, own)+quotasOf(t, dst, stranger), "")
	waitSkip(t, m, api.TaskQuotas, own, "engine's own")
	waitSkip(t, m, api.TaskQuotas, local, "a value of its own, 7000")

	// A new process knows which quotas are the engine's.
	engine.Restart(t)
	m.Run(t, api.CommandStop, topics[1])
	setQuota(t, dst, local, consumeRate, 8000)
	for _, user := range []string{local, moved, app} {
		setQuota(t, src, user, produceRate, 0)
	}
	setQuota(t, src, local, consumeRate, 0)
	waitQuotas(app, ofClients)
	fullRound(t, m, api.TaskQuotas)
	expect(t, "the quotas that somebody else has set", quotasOf(t, dst, local), "consumer_byte_rate=8000 producer_byte_rate=7000")
	expect(t, "the quota of a topic that has failed over", quotasOf(t, dst, moved), "producer_byte_rate=1000")

	revoke(t, dst, alterConfigs)
	setQuota(t, src, app, produceRate, 5000)
	waitTask(t, m, api.TaskQuotas, "names the missing ACL", func(s api.TaskStatus) bool { return strings.Contains(s.LastError, "on the cluster; grant it") })
	expect(t, "errors are counted", engine.Metric(t, `kafka_mirror_sync_errors_total\{.*task="quotas".*\}`) > 0, true)
	grant(t, dst, alterConfigs)
	waitQuotas(app, ofClients+" producer_byte_rate=5000")

	m.Delete(t, api.Options{})
	expect(t, "the quotas after the mirror's end", quotasOf(t, dst, app), ofClients+" producer_byte_rate=5000")
}

func TestSCRAMUsersThatTheDestinationLacksAreNamed(t *testing.T) {
	p := securedPair(t)
	topic := p.topics(t, kafkatest.Name("scram"), 1, "")[0]
	app, stranger := newUser(t, p.src), newUser(t, p.src)
	grant(t, p.src, allow(app, "Read", "Topic", topic))
	said := doctorSays(t, p.engine, api.CheckUsers, "--source-bootstrap-server", p.src.Bootstrap(), "--topics", topic)
	must.Mention(t, said, "warning destination", app, "SCRAM-SHA-256 or SCRAM-SHA-512")
	expect(t, "doctor names a user of other topics", strings.Contains(said, stranger), false)

	m := p.engine.CreateMirror(t, p.spec(), topic)
	must.Mention(t, m.WaitProblem(t, api.ProblemUserMissing, "").Detail, app)
	waitFor(t, "the mirror is ready all the same", func() bool { return m.Status(t).FailoverReady }, true)
	must.Mention(t, fmt.Sprint(m.Run(t, api.CommandStop).Plan.Warnings), app)

	p.dst.SetUser(t, app, "another")
	m.WaitNoProblem(t, api.ProblemUserMissing, "")
}
