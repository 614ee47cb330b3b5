package security_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/securitytest"
)

// createFrom creates a mirror from a properties file, to which it adds the site's trust store.
func createFrom(t *testing.T, site *securitytest.Site, engine *enginetest.Engine, topic, properties string) *enginetest.Mirror {
	t.Helper()
	mirror := &enginetest.Mirror{Name: kafkatest.Name("mirror"), Engine: engine}
	config := securitytest.File(t, properties+"\nssl.truststore.location="+securitytest.File(t, site.Authority.CertPEM))
	engine.CLI(t, "create", "--mirror", mirror.Name, "--mirror-config", config, "--topics", topic)
	mirror.WaitCaughtUp(t, site.Source, topic)
	return mirror
}

func hiddenLogin(site *securitytest.Site) string {
	return strings.Replace(kafkatest.LoginProperties(securitytest.User, securitytest.Password), "SASL_PLAINTEXT", "SASL_SSL", 1) +
		"bootstrap.servers=" + site.Source.Listener(securitytest.HiddenListener)[0] + "\n"
}

func TestASourceBehindAProxyIsMirroredCheckedAndPromoted(t *testing.T) {
	t.Parallel()
	site, password := securitytest.Shared(t), rand.Text()
	hidden := site.Source.Listener(securitytest.HiddenListener)[0]
	engine := startEngine(t, site.Destination, enginetest.Options{
		Args: []string{"--log-level", "debug"}, Env: []string{"SSL_CERT_FILE=" + securitytest.File(t, site.Authority.CertPEM)},
	})
	for _, scheme := range []string{"socks5", "http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			gateway := securitytest.NewGateway(t, securitytest.GatewayOptions{Scheme: scheme, Authority: site.Authority, User: "gatekeeper", Password: password}, hidden)
			topic := filledTopic(t, site.Source)
			mirror := createFrom(t, site, engine, topic, hiddenLogin(site)+
				fmt.Sprintf("proxy.url=%s\nproxy.username=gatekeeper\nproxy.password=%s", gateway.URL, password))
			gateway.Cut()
			stillMirrors(t, mirror, site.Source, topic)
			report := engine.CLI(t, "doctor", "--mirror", mirror.Name, "--json")
			must.Mention(t, report, hidden+" (through the proxy "+gateway.URL+")")
			engine.CLI(t, "verify", "--mirror", mirror.Name)

			spec := sourceSpec(site, securitytest.HiddenListener, passwordLogin(api.ScramSHA512, securitytest.User, securitytest.Password))
			spec.Source.Proxy = &api.Proxy{URL: gateway.URL, Username: "gatekeeper", Password: api.Secret(password + "-mistyped")}
			_, refusal := engine.API(t).PutMirror(t.Context(), mirror.Name, spec, api.Options{})
			must.Mention(t, fmt.Sprint(refusal), "the proxy rejected authentication")
			mirror.Run(t, api.CommandPromote)

			stored := rawTopic(t, site.Destination, engine.Options.StateTopic)
			must.Mention(t, stored, `{"format":2,"record":{"name":"`+mirror.Name, "gatekeeper")
			shown := fmt.Sprint(report, refusal, stored, engine.CLI(t, "list", "--json"), engine.Log())
			for _, spelling := range spellings(password) {
				if strings.Contains(shown, spelling) {
					t.Errorf("the proxy's password shows as %s", spelling)
				}
			}
		})
	}
}

func TestAMappedAddressIsVerifiedByItsAdvertisedName(t *testing.T) {
	t.Parallel()
	site := securitytest.Shared(t)
	engine, hidden := startEngine(t, site.Destination, enginetest.Options{}), site.Source.Listener(securitytest.HiddenListener)
	// The certificate is for the advertised name, and not for this address.
	reachable := byIP(hidden)[0]
	mirror := createFrom(t, site, engine, filledTopic(t, site.Source), hiddenLogin(site)+"broker.addresses="+hidden[0]+"="+reachable)

	const alias = "other.east.invalid:9092"
	certified := strings.Replace(reachable, "127.0.0.1", "localhost", 1)
	elsewhere := securitytest.NewGateway(t, securitytest.GatewayOptions{Scheme: "http"}, reachable)
	for _, c := range []struct {
		want   string
		change func(*api.Source)
	}{
		{"certificate is not for other.east.invalid", func(s *api.Source) { s.BootstrapServers, s.BrokerAddresses[alias] = []string{alias}, certified }},
		{"speaks TLS, and plaintext is configured", func(s *api.Source) { s.TLS = nil }},
		{"refuses the mechanism PLAIN", func(s *api.Source) { s.SASL.Mechanism = api.Plain }},
		{"does not offer TLS 1.3", func(s *api.Source) { s.TLS.MinVersion = api.TLS13 }},
		{"must be given again", func(s *api.Source) { s.SASL.Password, s.BrokerAddresses[hidden[0]] = "", certified }},
		{"must be given again", func(s *api.Source) { s.SASL.Password, s.Proxy = "", &api.Proxy{URL: elsewhere.URL} }},
	} {
		spec := sourceSpec(site, securitytest.HiddenListener, passwordLogin(api.ScramSHA512, securitytest.User, securitytest.Password))
		spec.Source.BrokerAddresses = map[string]string{hidden[0]: reachable}
		c.change(&spec.Source)
		_, err := engine.API(t).PutMirror(t.Context(), mirror.Name, spec, api.Options{})
		must.Mention(t, fmt.Sprint(err), c.want)
	}
	if n := elsewhere.Tunnels(reachable); n > 0 {
		t.Errorf("the engine made %d connections through a proxy that was refused", n)
	}
}

func TestTheTokenIssuerIsReachedThroughTheSourcesProxy(t *testing.T) {
	t.Parallel()
	site := securitytest.Shared(t)
	issuer, login := site.Issuer.Listener.Addr().String(), passwordLogin(api.OAuthBearer, securitytest.User, securitytest.Password)
	login.OAuth = &api.OAuth{TokenURL: site.Issuer.URL, CACert: site.Authority.CertPEM}
	spec, topic := sourceSpec(site, securitytest.LoginListener, login), filledTopic(t, site.Source)
	gateway := securitytest.NewGateway(t, securitytest.GatewayOptions{Scheme: "socks5"}, issuer, spec.Source.BootstrapServers[0])
	spec.Source.Proxy = &api.Proxy{URL: gateway.URL}
	startEngine(t, site.Destination, enginetest.Options{}).CreateMirror(t, spec, topic).WaitCaughtUp(t, site.Source, topic)
	if gateway.Tunnels(issuer) == 0 {
		t.Error("the token was fetched past the proxy")
	}
}

func TestATripleDESKeyAndTLS13AloneWorkAsInJava(t *testing.T) {
	t.Parallel()
	site := securitytest.Shared(t)
	client := site.Authority.Issue(securitytest.User)
	createFrom(t, site, startEngine(t, site.Destination, enginetest.Options{}), filledTopic(t, site.Source), fmt.Sprintf(
		"bootstrap.servers=%s\nsecurity.protocol=SSL\nssl.enabled.protocols=TLSv1.3\nssl.keystore.type=PEM\nssl.keystore.location=%s\nssl.key.password=for-key",
		site.Source.Listener(securitytest.MutualListener)[0], securitytest.File(t, client.TripleDESKeyPEM("for-key")+client.CertPEM)))
}
