package securitytest

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/child"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

// User is a super user under every mechanism, and as the name in a client certificate.
// Password is its password and its OAuth secret.
const (
	User     = "mirror"
	Password = "Zebra-7-quartz-lantern"
)

// The listeners of a [Site]'s clusters, beside those of [kafkatest.Secured].
// The brokers' certificate is for localhost and [HiddenHost], and not for 127.0.0.1.
const (
	TLSListener    = "TLS"
	MutualListener = "MUTUAL"
	// LoginListener is SASL_SSL with PLAIN, both SCRAMs, OAUTHBEARER and GSSAPI.
	LoginListener = "LOGIN"
	// BriefListener is SASL_SSL with SCRAM-SHA-512, and makes its clients log in again every few seconds.
	BriefListener = "BRIEF"
	// MisadvertisedListener is bound to 127.0.0.1 and advertises 127.0.0.2.
	MisadvertisedListener = "MISADVERTISED"
	// HiddenListener is SASL_SSL with SCRAM-SHA-512, over TLS 1.2 alone. It advertises [HiddenHost].
	HiddenListener = "HIDDEN"
)

// HiddenHost is a name for loopback that only a [Gateway] resolves.
const HiddenHost = "broker.east.invalid"

// Site is two clusters with an authorizer and every listener, and the services that they trust.
type Site struct {
	Source, Destination *kafkatest.Cluster
	Authority           *Identity
	Issuer              *Issuer
	KDC                 *KDC
}

var (
	site  = sync.OnceValues(launch)
	users sync.Once
)

// Shared returns the test process's site, which starts on first use and ends with the process.
func Shared(t testing.TB) *Site {
	t.Helper()
	s, err := site()
	if err != nil {
		t.Fatal(err)
	}
	s.KDC.wait(t)
	users.Do(func() {
		s.Source.SetUser(t, User, Password)
		s.Destination.SetUser(t, User, Password)
	})
	return s
}

func launch() (*Site, error) {
	ctx := context.Background()
	dir, _, err := child.TempDir("securitytest-")
	if err != nil {
		return nil, err
	}
	s := &Site{Authority: NewAuthority("Test CA")}
	s.Issuer = NewIssuer(s.Authority)
	s.Issuer.Accept(User, Password)
	if s.KDC, err = startKDC(ctx, dir); err != nil {
		return nil, err
	}
	broker := s.Authority.Issue("broker", "localhost", HiddenHost)
	for name, content := range map[string]string{
		"broker.pem": broker.KeyPEM + broker.CertPEM, "ca.pem": s.Authority.CertPEM, "jwks.json": s.Issuer.keySet(),
		"broker.keytab": string(Keytab(brokerPrincipal, brokerPassword)), "broker-krb5.conf": s.KDC.Config,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return nil, err
		}
	}
	clusters, err := kafkatest.LaunchAll(ctx, brokerOptions(dir), brokerOptions(dir))
	if err != nil {
		return nil, err
	}
	s.Source, s.Destination = clusters[0], clusters[1]
	return s, nil
}

func brokerOptions(dir string) kafkatest.Options {
	const (
		security = "org.apache.kafka.common.security."
		login    = "listener.name.login."
		scram    = security + "scram.ScramLoginModule required;"
	)
	keys := "file://" + filepath.Join(dir, "jwks.json")
	options := kafkatest.Secured()
	options.JVM = []string{
		"-Djava.security.krb5.conf=" + filepath.Join(dir, "broker-krb5.conf"), "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + keys,
	}
	options.Listeners = append(options.Listeners,
		kafkatest.Listener{Name: TLSListener, Protocol: "SSL", Host: "localhost"},
		kafkatest.Listener{Name: MutualListener, Protocol: "SSL", Host: "localhost"},
		kafkatest.Listener{Name: LoginListener, Protocol: "SASL_SSL", Host: "localhost"},
		kafkatest.Listener{Name: BriefListener, Protocol: "SASL_SSL", Host: "localhost"},
		kafkatest.Listener{Name: MisadvertisedListener, Protocol: "PLAINTEXT", Host: "127.0.0.2"},
		kafkatest.Listener{Name: HiddenListener, Protocol: "SASL_SSL", Host: HiddenHost},
	)
	options.Properties["super.users"] += ";User:" + User + ";User:CN=" + User
	maps.Copy(options.Properties, map[string]string{
		"num.network.threads": "1",
		"ssl.keystore.type":   "PEM", "ssl.keystore.location": filepath.Join(dir, "broker.pem"),
		"ssl.truststore.type": "PEM", "ssl.truststore.location": filepath.Join(dir, "ca.pem"),

		"listener.name.mutual.ssl.client.auth": "required",

		"listener.name.brief.sasl.enabled.mechanisms":                 "SCRAM-SHA-512",
		"listener.name.brief.scram-sha-512.sasl.jaas.config":          scram,
		"listener.name.brief.scram-sha-512.connections.max.reauth.ms": "5000",

		"listener.name.hidden.ssl.enabled.protocols":          "TLSv1.2",
		"listener.name.hidden.sasl.enabled.mechanisms":        "SCRAM-SHA-512",
		"listener.name.hidden.scram-sha-512.sasl.jaas.config": scram,

		login + "sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER,GSSAPI",
		login + "plain.sasl.jaas.config":         fmt.Sprintf("%splain.PlainLoginModule required user_%s=%q;", security, User, Password),
		login + "scram-sha-256.sasl.jaas.config": scram,
		login + "scram-sha-512.sasl.jaas.config": scram,

		login + "oauthbearer.sasl.jaas.config":                   security + "oauthbearer.OAuthBearerLoginModule required;",
		login + "oauthbearer.sasl.server.callback.handler.class": security + "oauthbearer.OAuthBearerValidatorCallbackHandler",
		// With any limit set, a session also ends with its token.
		login + "oauthbearer.connections.max.reauth.ms": "3600000",
		"sasl.oauthbearer.jwks.endpoint.url":            keys,
		"sasl.oauthbearer.expected.audience":            audience,
		"sasl.oauthbearer.expected.issuer":              issuerName,
		"sasl.oauthbearer.clock.skew.seconds":           "0",

		"sasl.kerberos.service.name": "kafka",
		login + "gssapi.sasl.jaas.config": fmt.Sprintf(
			"com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true isInitiator=false keyTab=%q principal=%q;",
			filepath.Join(dir, "broker.keytab"), brokerPrincipal+"@"+Realm),
	})
	return options
}
