package resources_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/securitytest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/tftest"
)

// newSecuredFixture mirrors between clusters with TLS and SASL, with an engine that can store secrets.
func newSecuredFixture(t *testing.T, args ...string) (*fixture, *securitytest.Site) {
	t.Helper()
	site := securitytest.Shared(t)
	f := &fixture{source: site.Source, destination: site.Destination}
	key := securitytest.File(t, base64.StdEncoding.EncodeToString(make([]byte, 32)))
	f.engine = enginetest.Start(t, f.destination, enginetest.Options{
		Args: append(args, "--secret-key-file", key), Env: []string{"AWS_EC2_METADATA_DISABLED=true"},
	})
	f.Workspace = tftest.New(t, f.engine.Endpoint())
	f.m = &enginetest.Mirror{Name: "dr", Engine: f.engine}
	return f, site
}

func securedMirror(label string, servers []string, security string, lines ...string) string {
	return block("kafka_cluster_mirror", label, append(lines,
		fmt.Sprintf("name = %q", label), fmt.Sprintf("source = {\nbootstrap_servers = %s\n%s\n}", list(servers...), security))...)
}

func TestRevokedPasswordIsReplacedInPlace(t *testing.T) {
	t.Parallel()
	f, site := newSecuredFixture(t)
	const address, first, second = "kafka_cluster_mirror.dr", "first-Otter-41", "second-Heron-42"
	user, topic := kafkatest.Name("user"), f.newTopic(t)
	f.source.SetUser(t, user, first)
	f.source.CreateACLs(t, kafkatest.Allow(user, kadm.OpRead, kadm.OpDescribeConfigs).Topics(topic))
	configure := func(password string, version int, lines ...string) {
		f.Write(t, securedMirror("dr", f.source.Listener(securitytest.BriefListener), fmt.Sprintf(
			"tls = { ca_cert = %q }\nsasl = { mechanism = \"SCRAM-SHA-512\", username = %q, password_wo = %q, password_wo_version = %d }",
			site.Authority.CertPEM, user, password, version), append(lines, include(topic), `refresh_interval = "1s"`)...))
	}
	configure(first, 1)
	f.Apply(t)
	f.m.WaitCaughtUp(t, f.source, topic)

	f.source.SetUser(t, user, second)
	f.m.WaitPartition(t, topic, 0, "fails to log in", func(p api.PartitionStatus) bool {
		return strings.Contains(p.ErrorMessage, "rejected SASL authentication")
	})
	f.source.Fill(t, topic, 5)
	configure(second, 1)
	f.Plan(t).Empty(t)
	configure(second, 2)
	plan := f.Apply(t).Does(t, changes{address: "update"})
	f.m.WaitCaughtUp(t, f.source, topic)
	if text := plan.Output + f.Run(t, "show", "saved.tfplan").Output + f.engine.Log(); strings.Contains(text, first) || strings.Contains(text, second) {
		t.Errorf("a password shows in:\n%s", text)
	}

	// A secret that changed without its version is not sent, so it cannot spoil another change.
	configure("mistyped", 2, paused)
	f.Apply(t).Quiet(t)
	assertState(t, f.m, topic, api.StatePaused)
}

func TestEveryLoginAppliesAndImportsWithoutADiff(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	f, site := newSecuredFixture(t, "--allow-source-dir", dir)
	const user, password = securitytest.User, securitytest.Password
	securitytest.Replace(t, dir+"/password", password+"\n")
	client, ca := site.Authority.Issue(user), site.Authority.CertPEM
	login := func(label, format string, args ...any) string {
		return securedMirror(label, f.source.Listener(securitytest.LoginListener),
			fmt.Sprintf("tls = { ca_cert = %q }\nsasl = { username = %q, %s }", ca, user, fmt.Sprintf(format, args...)))
	}
	hidden := f.source.Listener(securitytest.HiddenListener)
	inner := strings.Replace(hidden[0], securitytest.HiddenHost, "inner.east.invalid", 1)
	gateway := securitytest.NewGateway(t, securitytest.GatewayOptions{Scheme: "socks5", User: user, Password: password}, inner)
	mirrors := map[string]string{
		"distant": securedMirror("distant", hidden, fmt.Sprintf(`client_id = "west"
			rack = "a"
			broker_addresses = { %q = %q }
			proxy = { url = %q, username = %q, password_wo = %q, password_wo_version = 1 }
			tls = { ca_cert = %q, min_version = "TLSv1.2" }
			sasl = { mechanism = "SCRAM-SHA-512", username = %[4]q, password_wo = %[5]q }`, hidden[0], inner, gateway.URL, user, password, ca)),
		"mutual": securedMirror("mutual", f.source.Listener(securitytest.MutualListener), fmt.Sprintf(
			`tls = { ca_cert = %q, client_cert = %q, client_key_wo = %q, client_key_wo_version = 0, server_name = "localhost" }`, ca, client.CertPEM, client.KeyPEM)),
		"plain": login("plain", `mechanism = "PLAIN", password_file = %q`, dir+"/password"),
		"scram": login("scram", `mechanism = "SCRAM-SHA-256", password_wo = %q`, password),
		"oauth": login("oauth", `mechanism = "OAUTHBEARER", password_wo = %q, password_wo_version = 3, `+
			`oauth = { token_url = %q, ca_cert = %q, scopes = ["kafka"], extensions = { pool = "a" } }`, password, site.Issuer.URL, ca),
		"kerberos": login("kerberos", `mechanism = "GSSAPI", kerberos = { config = %q, service_name = "kafka", keytab_wo = filebase64(%q), keytab_wo_version = 1 }`,
			site.KDC.Config, securitytest.File(t, securitytest.Keytab(user, password))),
	}
	var blocks, imports []string
	want := changes{}
	for label, text := range mirrors {
		blocks = append(blocks, text)
		imports = append(imports, fmt.Sprintf("import {\n  to = kafka_cluster_mirror.%s\n  id = %[1]q\n}", label))
		want["kafka_cluster_mirror."+label] = "import"
	}
	f.Write(t, blocks...)
	f.Apply(t).Quiet(t)
	f.Plan(t).Empty(t)

	fresh := tftest.New(t, f.engine.Endpoint())
	fresh.Write(t, append(blocks, imports...)...)
	fresh.Plan(t).Does(t, want)

	// What a query generates holds no secret, and needs none to import.
	generator := f.querier(t)
	query := generator.Query(t, []string{listBlock(mirrorType, "all", "")}, generateFlag).Succeeded(t)
	if strings.Contains(query.Output, password) || strings.Contains(query.Output, "PRIVATE KEY") {
		t.Errorf("a secret shows in:\n%s", query.Output)
	}
	generator.Plan(t).Does(t, generatedImports(mirrorType, "all", len(mirrors))).Quiet(t)
}

func TestFaultyLoginIsRefusedAtPlanAtItsAttribute(t *testing.T) {
	t.Parallel()
	f, _ := newSecuredFixture(t)
	servers := f.source.Servers()
	f.Write(t,
		securedMirror("path", servers, `tls = { ca_cert = "ca.pem" }`),
		securedMirror("identity", servers, `sasl = { mechanism = "AWS_MSK_IAM" }`),
		securedMirror("role", servers, `sasl = { mechanism = "AWS_MSK_IAM", aws = { external_id = "x" } }`),
		securedMirror("proxy", servers, `proxy = { url = "bastion.invalid:1080" }`),
	)
	f.TryPlan(t).Refuses(t, `ca_cert = "ca.pem"`, "not a path").Refuses(t, "--allow-cloud-identity").Refuses(t, "needed with an external ID").
		Refuses(t, `url = "bastion.invalid:1080"`, "must be socks5://HOST:PORT")
}
