package doctor_test

import (
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/child"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/securitytest"
)

func from(source *kafkatest.Cluster, topics ...string) []string {
	return []string{"--source-bootstrap-server", source.Bootstrap(), "--topics", strings.Join(topics, ",")}
}

func TestClustersWithoutAnAuthorizerOnlyWarn(t *testing.T) {
	t.Parallel()
	source, destination := kafkatest.Source(t), kafkatest.Destination(t)
	topic := source.NewTopic(t, 2)
	source.Fill(t, topic, 20)
	source.DeleteRecords(t, topic, 0, 13)
	source.CreateTopic(t, topic+"-store-changelog", 1)
	engine := enginetest.Start(t, destination, enginetest.Options{})

	r := doctor(t, engine, from(source, topic+".*")...)
	r.passes(t)
	r.finds(t, "ok connectivity source", source.Bootstrap())
	r.finds(t, "ok connectivity destination", destination.Bootstrap())
	r.finds(t, "ok versions destination", "4.4")
	r.finds(t, "warning rights source", "no authorizer")
	r.finds(t, "warning write_protection", "no authorizer")
	r.finds(t, "warning special_topics", "Kafka Streams", topic+"-store-changelog")
	r.finds(t, "ok alignment", "13 offsets", "1s")
	for _, check := range api.Checks() {
		if !slices.ContainsFunc(r.Findings, func(f api.Finding) bool { return f.Check == check }) {
			t.Errorf("the report says nothing of %s", check)
		}
	}

	withACLs := securitytest.File(t, "bootstrap.servers="+source.Bootstrap()+"\nacls.include=TOPIC;.*\n")
	doctor(t, engine, "--mirror-config", withACLs, "--topics", topic).finds(t, "error rights destination", "ACL sync needs an authorizer")
}

func TestASchemaRegistrysTopicNeedsCareEitherWay(t *testing.T) {
	t.Parallel()
	// The name is fixed, so it goes to a cluster that no other package shares.
	source, _ := secured(t)
	topic, engine := source.NewTopic(t, 1), enginetest.Start(t, kafkatest.Destination(t), enginetest.Options{})
	doctor(t, engine, from(source, topic)...).finds(t, "ok special_topics")
	source.CreateTopic(t, "_schemas", 1, "cleanup.policy=compact")
	doctor(t, engine, from(source, topic)...).finds(t, "warning special_topics", "_schemas", "does not copy")
	doctor(t, engine, from(source, topic, "_schemas")...).finds(t, "warning special_topics", "_schemas", "only after the failover")
}

func TestEveryCollisionIsReportedAtOnce(t *testing.T) {
	t.Parallel()
	source, destination := kafkatest.Source(t), kafkatest.Destination(t)
	taken, diverged, empty, dotted := source.NewTopic(t, 1), source.NewTopic(t, 1), source.NewTopic(t, 1), kafkatest.Name("a.b")
	lookalike := strings.Replace(dotted, ".", "_", 1)
	source.CreateTopic(t, dotted, 1)
	for _, name := range []string{diverged, empty, lookalike} {
		destination.CreateTopic(t, name, 1)
	}
	destination.Fill(t, diverged, 3)
	engine := enginetest.Start(t, destination, enginetest.Options{})
	other := engine.CreateMirror(t, enginetest.Spec(source), taken)

	r := doctor(t, engine, from(source, taken, diverged, dotted, "no-such-topic")...)
	r.finds(t, "error collisions", taken, other.Name)
	r.finds(t, "error collisions", diverged, "other records")
	r.finds(t, "error collisions destination", dotted, lookalike)
	r.finds(t, "error topics", "no-such-topic")

	r = doctor(t, engine, from(source, empty)...)
	r.passes(t)
	r.finds(t, "warning collisions destination", empty, "adopted")
	doctor(t, engine, append(from(source, empty), "--mirror", other.Name)...).finds(t, "error collisions", other.Name, "exists already")
	doctor(t, engine, from(destination, empty)...).finds(t, "error connectivity source", "own destination")
	pinned := securitytest.File(t, "bootstrap.servers="+source.Bootstrap()+"\nsource.cluster.id=another\n")
	doctor(t, engine, "--mirror-config", pinned).finds(t, "error connectivity source", "source.cluster.id is another")
}

func TestAFailoverIsSaidToWorkWithTheSourceDeadAndDoes(t *testing.T) {
	t.Parallel()
	source, destination := kafkatest.Source(t), kafkatest.Destination(t)
	topic, broken, proxy := source.NewTopic(t, 1), source.NewTopic(t, 1), source.Proxy(t)
	source.Fill(t, topic, 20)
	engine := enginetest.Start(t, destination, enginetest.Options{})
	mirror := engine.CreateMirror(t, enginetest.Spec(proxy.Cluster), topic, broken)
	mirror.WaitCaughtUp(t, source, topic, broken)
	whole := []string{"--mirror", mirror.Name}

	destination.Fill(t, broken, 1)
	source.Fill(t, broken, 5)
	waitReport(t, engine, whole, func(r report) error { return r.lacks("error topics", broken, "wait for recover") })
	narrowed := doctor(t, engine, "--mirror", mirror.Name, "--topics", topic)
	narrowed.passes(t)
	narrowed.finds(t, "ok failover", "A failover works now", "Records not yet mirrored: 0")

	proxy.Down()
	dead := doctor(t, engine, whole...)
	dead.finds(t, "error connectivity source", "nothing listens there")
	dead.finds(t, "skipped rights source")
	dead.finds(t, "ok failover", "The source is unavailable. A failover works now")
	dead.finds(t, "warning failover", "only what has been copied", "Records not yet mirrored")
	if dead.FailoverPossible == nil || !*dead.FailoverPossible {
		t.Errorf("failoverPossible is not true:%s", dead)
	}

	mirror.Run(t, api.CommandStop)
	stopped := doctor(t, engine, whole...)
	stopped.passes(t)
	stopped.finds(t, "warning connectivity source")
	stopped.finds(t, "skipped failover", "have failed over")
}

func TestAnUnreachableBrokerAndAMissingAPIAreNamed(t *testing.T) {
	t.Parallel()
	source, destination := kafkatest.Source(t).Proxy(t), kafkatest.Destination(t).Proxy(t)
	topic := kafkatest.Source(t).NewTopic(t, 1)
	engine := enginetest.Start(t, kafkatest.Destination(t), enginetest.Options{Bootstrap: destination.Bootstrap()})
	closed, err := child.ReservePort(t.Context())
	must.Succeed(t, err)
	t.Cleanup(closed.Release)

	spare := doctor(t, engine, "--source-bootstrap-server", closed.Address()+","+source.Bootstrap(), "--topics", topic)
	spare.passes(t)
	spare.finds(t, "warning connectivity source", "Bootstrap server "+closed.Address())

	host, _, err := net.SplitHostPort(closed.Address())
	must.Succeed(t, err)
	source.RewriteReplies(func(_ kmsg.Request, reply kmsg.Response) {
		if metadata, ok := reply.(*kmsg.MetadataResponse); ok {
			metadata.Brokers = append(metadata.Brokers, kmsg.MetadataResponseBroker{NodeID: 7, Host: host, Port: int32(closed.Number)})
		}
	})
	destination.RewriteReplies(func(_ kmsg.Request, reply kmsg.Response) {
		if versions, ok := reply.(*kmsg.ApiVersionsResponse); ok {
			versions.ApiKeys = slices.DeleteFunc(versions.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == kmsg.WriteTxnMarkers.Int16() })
		}
	})
	r := doctor(t, engine, from(source.Cluster, topic)...)
	r.finds(t, "ok connectivity source", "1 of 2 brokers")
	r.finds(t, "error connectivity source", "Broker 7", strconv.Itoa(closed.Number), "nothing listens there")
	r.finds(t, "error versions destination", "WriteTxnMarkers")
}

func TestDoctorKeepsTheDryRunsRulesOnTokensAndSecrets(t *testing.T) {
	t.Parallel()
	source, _ := secured(t)
	const full, readOnly = "full-0123456789abcdef0123456789ab", "read-0123456789abcdef0123456789ab"
	engine := enginetest.Start(t, kafkatest.Destination(t), enginetest.Options{Token: full, Args: []string{
		keyFlag(t), "--token-file", securitytest.File(t, full), "--read-token-file", securitytest.File(t, readOnly),
	}})
	user := kafkatest.Name("stored")
	source.SetUser(t, user, securitytest.Password)
	spec := api.MirrorSpec{Source: api.Source{
		BootstrapServers: source.Listener(kafkatest.SCRAMListener),
		SASL:             &api.SASL{Mechanism: api.ScramSHA512, Username: user, Password: securitytest.Password},
	}}
	mirror := engine.CreateMirror(t, spec)
	reader, err := api.NewClient(api.ClientConfig{Endpoint: engine.Endpoint(), Token: readOnly})
	must.Succeed(t, err)
	propose := func(client *api.Client, name string, source api.Source) report {
		t.Helper()
		r, err := client.DoctorProposal(t.Context(), api.Proposal{Name: name, Spec: api.MirrorSpec{Source: source}})
		must.Succeed(t, err)
		return report{r}
	}

	stored, err := reader.Doctor(t.Context(), mirror.Name)
	must.Succeed(t, err)
	report{stored}.finds(t, "ok connectivity source")
	propose(reader, mirror.Name, spec.Source.WithoutSecrets()).finds(t, "ok connectivity source")

	other, asked := kafkatest.Source(t).Proxy(t), new(atomic.Bool)
	other.Observe(func(kmsg.Request) { asked.Store(true) })
	moved, plain := spec.Source.WithoutSecrets(), api.Source{BootstrapServers: other.Servers()}
	moved.BootstrapServers = other.Servers()
	propose(reader, "", plain).finds(t, "warning connectivity source", "read-only token")
	propose(reader, mirror.Name, moved).finds(t, "warning connectivity source", "read-only token")
	propose(engine.API(t), mirror.Name, moved).finds(t, "error connectivity source", "must be given again")
	moved.SASL.PasswordEnv = "HOME"
	_, err = engine.API(t).DoctorProposal(t.Context(), api.Proposal{Spec: api.MirrorSpec{Source: moved}})
	if refusal, ok := errors.AsType[*api.Error](err); !ok || !strings.Contains(refusal.Message, "--allow-source-env") {
		t.Errorf("a variable that is not allowed: %v", err)
	}
	if asked.Load() {
		t.Fatal("the engine connected with settings that it may not use")
	}
	if propose(engine.API(t), "", plain).finds(t, "ok connectivity source"); !asked.Load() {
		t.Error("with the full token, the same proposal did not connect")
	}
}

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	engine := enginetest.Start(t, kafkatest.Destination(t), enginetest.Options{})
	for want, args := range map[string][]string{
		"source-bootstrap-server": {},
		"there is no mirror":      {"--mirror", "absent"},
		"bootstrapServers":        {"--source-bootstrap-server", ""},
		"name":                    {"--mirror", "a/b", "--source-bootstrap-server", kafkatest.Source(t).Bootstrap()},
	} {
		out := engine.TryCLI(t, append([]string{"doctor"}, args...)...)
		if out.ExitCode == 0 || out.ExitCode == exitFault || out.Stdout != "" || !strings.Contains(out.Stderr, want) {
			t.Errorf("doctor %q: got %+v, want an error about %q", args, out, want)
		}
	}
}
