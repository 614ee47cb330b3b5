package clientprops

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/unicode"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/securitytest"
)

const (
	servers = "bootstrap.servers=a:1\n"
	scram   = `bootstrap.servers=a:1, b:2
security.protocol=SASL_SSL
sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
    username="alice" \
    password="pl4nted é;#\\" ";
`
)

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func client(t *testing.T, text string) (api.Source, []string) {
	t.Helper()
	source, warnings, err := ReadClient(securitytest.File(t, text), nil)
	if err != nil {
		t.Fatal(err)
	}
	return source, warnings
}

func login(mechanism, jaas string) string {
	return fmt.Sprintf("%ssecurity.protocol=SASL_PLAINTEXT\nsasl.mechanism=%s\nsasl.jaas.config=x.%s\n", servers, mechanism, jaas)
}

func TestFileReadsTheSameHoweverSaved(t *testing.T) {
	want := api.Source{
		BootstrapServers: []string{"a:1", "b:2"}, TLS: &api.TLS{},
		SASL: &api.SASL{Mechanism: api.ScramSHA512, Username: "alice", Password: `pl4nted é;#" `},
	}
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(scram) }
	for name, text := range map[string]string{
		"clean":            scram,
		"CRLF":             replace("\n", "\r\n"),
		"byte-order mark":  "\uFEFF" + scram,
		"UTF-16":           sure(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(scram)),
		"Latin-1":          replace("é", "\xe9"),
		"escaped":          replace("é", `\u00e9`),
		"trailing spaces":  replace("\n", " \t\n"),
		"one line":         replace("\\\n", ""),
		"colons":           replace("servers=", "servers : ", "protocol=", "protocol:", "mechanism=", "mechanism "),
		"letter case":      replace("SASL_SSL", "sasl_ssl", "SCRAM-SHA", "Scram-Sha", "required", "REQUIRED"),
		"single quotes":    replace(`"alice"`, "'alice'"),
		"comments":         "# a\n\n! b\n" + strings.TrimSpace(scram),
		"listener's names": replace("a:1", "SASL_SSL://a:1"),
	} {
		t.Run(name, func(t *testing.T) {
			if got, warnings := client(t, text); !cmp.Equal(got, want) || len(warnings) > 0 {
				t.Errorf("warnings %q, and -want +got:\n%s", warnings, cmp.Diff(want, got))
			}
		})
	}
}

func TestEachMechanismIsRead(t *testing.T) {
	const krb5 = "[libdefaults]\n"
	t.Setenv("KRB5_CONFIG", securitytest.File(t, krb5))
	t.Setenv("TEST_USER", "u")
	const url = "sasl.oauthbearer.token.endpoint.url="
	for text, want := range map[string]api.SASL{
		login("PLAIN", `PlainLoginModule required username=u password="${a:b}";`): {Mechanism: api.Plain, Username: "u", Password: "${a:b}"},
		login("PLAIN", `PlainLoginModule required username="${env:TEST_USER}" password="${file:`+securitytest.File(t, "k=p")+`:k}";`) +
			"config.providers=env,file\nconfig.providers.env.class=x.EnvVarConfigProvider\nconfig.providers.file.class=x.FileConfigProvider": {
			Mechanism: api.Plain, Username: "u", Password: "p",
		},
		login("OAUTHBEARER", `OAuthBearerLoginModule required clientId="u" clientSecret="p" scope="a b" extension_pool="x";`) + url + "https://i/t": {
			Mechanism: api.OAuthBearer, Username: "u", Password: "p",
			OAuth: &api.OAuth{TokenURL: "https://i/t", Scopes: []string{"a", "b"}, Extensions: map[string]string{"pool": "x"}},
		},
		login("OAUTHBEARER", "OAuthBearerLoginModule required;") + url + "file:///run/token": {
			Mechanism: api.OAuthBearer, OAuth: &api.OAuth{TokenFile: "/run/token", Scopes: []string{}},
		},
		login("AWS_MSK_IAM", `IAMLoginModule required awsRoleArn="r" awsStsRegion="eu-west-1";`) +
			"sasl.client.callback.handler.class=x.IAMClientCallbackHandler": {
			Mechanism: api.AWSMSKIAM, AWS: &api.AWS{RoleARN: "r", Region: "eu-west-1"},
		},
		login("GSSAPI", `Krb5LoginModule required useKeyTab=true keyTab="`+securitytest.File(t, "keys")+`" principal="u@R";`) +
			"sasl.kerberos.service.name=broker": {
			Mechanism: api.GSSAPI, Username: "u@R",
			Kerberos: &api.Kerberos{Config: krb5, ServiceName: "broker", Keytab: api.Secret(base64.StdEncoding.EncodeToString([]byte("keys")))},
		},
	} {
		if got, _ := client(t, text); !cmp.Equal(*got.SASL, want) {
			t.Errorf("%s\n-want +got:\n%s", text, cmp.Diff(want, *got.SASL))
		}
	}
}

func TestEachKindOfStoreIsRead(t *testing.T) {
	ca := securitytest.NewAuthority("ca")
	me := ca.Issue("me")
	jks, jksBytes := keystore.New(), new(bytes.Buffer)
	sure(0, jks.SetPrivateKeyEntry("me", keystore.PrivateKeyEntry{
		PrivateKey: sure(x509.MarshalPKCS8PrivateKey(me.Key)), CertificateChain: []keystore.Certificate{{Type: "X509", Content: me.Certificate.Raw}},
	}, []byte("for-key")))
	sure(0, jks.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{Certificate: keystore.Certificate{Type: "X509", Content: ca.Certificate.Raw}}))
	sure(0, jks.Store(jksBytes, []byte("for-store")))
	files := func(trust, key []byte) string {
		return fmt.Sprintf("ssl.truststore.location=%s\nssl.keystore.location=%s\nssl.truststore.password=for-store\nssl.keystore.password=for-store\n",
			securitytest.File(t, trust), securitytest.File(t, key))
	}
	inline := func(text string) string { return strings.ReplaceAll(strings.TrimSpace(text), "\n", " \\\n  ") + "\n" }
	encrypted := encodePEM("ENCRYPTED PRIVATE KEY", sure(pkcs8.MarshalPrivateKey(me.Key, []byte("for-key"), nil)))
	for name, text := range map[string]string{
		"JKS": files(jksBytes.Bytes(), jksBytes.Bytes()) + "ssl.key.password=for-key",
		"PKCS12": files(sure(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{ca.Certificate}, "for-store")),
			sure(pkcs12.Modern.Encode(me.Key, me.Certificate, nil, "for-store"))),
		"PEM":           files([]byte(ca.CertPEM), []byte(me.KeyPEM+me.CertPEM)) + "ssl.keystore.type=pem",
		"encrypted PEM": files([]byte(ca.CertPEM), []byte(encrypted+me.CertPEM)) + "ssl.key.password=for-key",
		"3DES":          files([]byte(ca.CertPEM), []byte(me.TripleDESKeyPEM("for-kéy")+me.CertPEM)) + "ssl.key.password=for-kéy",
		"inline PEM": "ssl.truststore.certificates=" + inline(ca.CertPEM) +
			"ssl.keystore.certificate.chain=" + inline(me.CertPEM) + "ssl.keystore.key=" + inline(me.KeyPEM),
	} {
		t.Run(name, func(t *testing.T) {
			text := servers + "security.protocol=SSL\n" + text
			got, _ := client(t, text)
			_, err := tls.X509KeyPair([]byte(got.TLS.ClientCert), []byte(got.TLS.ClientKey))
			if err != nil || got.TLS.ClientCert != me.CertPEM || !strings.Contains(got.TLS.CACert, ca.CertPEM) {
				t.Errorf("got %+v: %v", got.TLS, err)
			}
			wrong := strings.ReplaceAll(text, "=for-", "=pl4nted-")
			if !strings.HasSuffix(name, "PEM") || name == "encrypted PEM" {
				wantRefusal(t, wrong, "password does not open")
			}
		})
	}
}

func wantRefusal(t *testing.T, text, want string) {
	t.Helper()
	_, err := ReadMirror(securitytest.File(t, text))
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "pl4nted") {
		t.Errorf("%s\ngot %v, want %q and no secret", text, err, want)
	}
}

func TestWhatAffectsSecurityIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "bootstrap.servers: needs",
		scram + "ssl.cipher.suites=X":           "ssl.cipher.suites concerns security",
		scram + "ssl.enabled.protocols=TLSv1.1": "needs TLSv1.2 or TLSv1.3",
		scram + "ssl.truststore.location=missing":  "ssl.truststore.location: open missing",
		scram + "sasl.login.class=x.Own":           "sasl.login.class concerns security",
		scram + "pl4nted":                          "line 7 is not key=value",
		scram + "=pl4nted":                         "has no key",
		servers + `ssl.keystore.location=C:\users`: "backslash",
		servers + "Security.Protocol=SSL":          "Security.Protocol concerns security",
		servers + "consumer.security.protocol=SSL": "concerns security",
		servers + "security.protocol=TLS":          "security.protocol is not one of",
		servers + "sasl.mechanism=PLAIN":           "set security.protocol",
		servers + `topics.exclude="a"`:             "would be part of the pattern",
		servers + "topics.include=*":               "topics.include[0]",
		servers + "acls.include=TOPIC;a;FLY":       "acls.include[0].operation",
		servers + refreshKey + "=1,000":            "whole number",

		strings.ReplaceAll(scram, " \\\n", "\n"):                                         "sasl.jaas.config",
		login("PLAIN", `PlainLoginModule required username="u" password="pl4nted;`):      "not one login module",
		login("PLAIN", `Krb5LoginModule required;`):                                      "not supported for sasl.mechanism=PLAIN",
		login("PLAIN", `ScramLoginModule required username=u password=p tokenauth=true`): "option tokenauth is not supported",
		login("GSSAPI", `Krb5LoginModule required useTicketCache=true;`):                 "ticket cache",
	} {
		wantRefusal(t, text, want)
	}
}

func TestUnsupportedKeyIsNamedInAWarning(t *testing.T) {
	_, got := client(t, servers+"security.protocol=SSL\nacks=all\nfetch.max.bytes=1\nsasl.mechanism=PLAIN\nssl.keymanager.algorithm=PKIX")
	want := []string{
		"acks is not supported, and has no effect", "fetch.max.bytes is not supported, and has no effect",
		"sasl.mechanism has no effect with security.protocol=SSL", "ssl.keymanager.algorithm is not supported, and has no effect",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestBackslashThatAPatternLosesIsNamedInAWarning(t *testing.T) {
	got, err := ReadMirror(securitytest.File(t, servers+`topics.include=orders\..*`))
	if err != nil || !strings.Contains(fmt.Sprint(got.Warnings), "topics.include reads as orders..*") {
		t.Errorf("got %q, %v", got.Warnings, err)
	}
}

func TestMirrorKeysBecomeASpec(t *testing.T) {
	source := api.Source{BootstrapServers: []string{"a:1"}}
	for text, want := range map[string]Mirror{
		servers: {Spec: api.MirrorSpec{Source: source, Topics: api.Filter{Include: []string{".*"}}}},
		servers + "mirror.topics.include=\nmirror.acl.include=.*, group;g": {TopicsGiven: true, Spec: api.MirrorSpec{
			Source: source, Topics: api.Filter{Include: []string{}},
			ACLs: api.ACLs{Enabled: true, Include: []api.ACLRule{{}, {ResourceType: "GROUP", ResourceName: "g"}}},
		}},
		string(sure(os.ReadFile("testdata/mirror.properties"))): {TopicsGiven: true, SourceClusterID: "east", Spec: api.MirrorSpec{
			Source: api.Source{
				BootstrapServers: []string{"a:1", "b:2"}, TLS: &api.TLS{},
				SASL: &api.SASL{Mechanism: api.Plain, Username: "alice", Password: "pl4nted"},
			},
			Topics:  api.Filter{Include: []string{`orders\..*`, "shard-[0-9]{1,3}"}, Exclude: []string{".*-tmp"}},
			Groups:  api.Groups{Filter: api.Filter{Include: []string{"app-.*"}}},
			Configs: api.Configs{Exclude: []string{"retention.bytes"}},
			ACLs: api.ACLs{Enabled: true, Include: []api.ACLRule{
				{ResourceType: "TOPIC", ResourceName: "a|b", Operation: "READ", PermissionType: "ALLOW", Principal: "User:CN=a,O=b"},
				{ResourceType: "GROUP"},
			}},
			RefreshInterval: "30s", RateLimitBytesPerSecond: 5000000,
		}},
	} {
		got, err := ReadMirror(securitytest.File(t, text))
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%v, -want +got:\n%s", err, diff)
		}
	}
}
