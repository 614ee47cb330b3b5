package api_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/securitytest"
)

const plantedSecret = "planted-secret"

func TestSourceValidationNamesTheFieldAtFault(t *testing.T) {
	ca := securitytest.NewAuthority("ca")
	servers := func(list ...string) api.Source { return api.Source{BootstrapServers: list} }
	tls := func(t api.TLS) api.Source { return api.Source{BootstrapServers: []string{"a:1"}, TLS: &t} }
	sasl := func(s api.SASL) api.Source { return api.Source{BootstrapServers: []string{"a:1"}, SASL: &s} }
	oauth := func(o api.OAuth) api.Source {
		return sasl(api.SASL{Mechanism: api.OAuthBearer, Username: "u", OAuth: &o})
	}
	proxy := func(p api.Proxy) api.Source { return api.Source{BootstrapServers: []string{"a:1"}, Proxy: &p} }
	mapped := func(m map[string]string) api.Source {
		return api.Source{BootstrapServers: []string{"a:1"}, BrokerAddresses: m}
	}
	for _, c := range []struct {
		source api.Source
		field  string
	}{
		{servers("a.example:9092", "[::1]:9092", "my_host:1"), ""},
		{servers(), "bootstrapServers"},
		{servers("a"), "bootstrapServers"},
		{servers("a:1,b:2"), "bootstrapServers"},
		{servers("a:70000"), "bootstrapServers"},
		{servers("SSL://a:1"), "bootstrapServers"},
		{servers("u:" + plantedSecret + "@a:1"), "bootstrapServers"},
		{api.Source{BootstrapServers: []string{"a:1"}, ClientID: strings.Repeat("c", 257)}, "clientId"},
		{api.Source{BootstrapServers: []string{"a:1"}, Rack: "a\n"}, "rack"},
		{mapped(map[string]string{"a:1": "[::1]:2", "b:1": "[::1]:2"}), ""},
		{mapped(map[string]string{"a": "b:2"}), "brokerAddresses"},
		{mapped(map[string]string{"a:1": ""}), "brokerAddresses"},
		{mapped(map[string]string{"a:1": "b:2", "A:1": "c:3"}), "brokerAddresses"},
		{proxy(api.Proxy{URL: "SOCKS5h://p:1080/", Username: "u"}), ""},
		{proxy(api.Proxy{URL: "p:1080"}), "proxy.url"},
		{proxy(api.Proxy{URL: "http://p"}), "proxy.url"},
		{proxy(api.Proxy{URL: "socks4://p:1"}), "proxy.url"},
		{proxy(api.Proxy{URL: "http://p:1/?password=" + plantedSecret}), "proxy.url"},
		{proxy(api.Proxy{URL: "http://u:" + plantedSecret + "@p:1"}), "proxy.url"},
		{proxy(api.Proxy{URL: "http://p:1", Password: plantedSecret}), "proxy.username"},
		{proxy(api.Proxy{URL: "socks5://p:1", Username: "u", Password: api.Secret(strings.Repeat(plantedSecret, 20))}), "proxy.password"},
		{tls(api.TLS{MinVersion: "1.3"}), "tls.minVersion"},
		{tls(api.TLS{}), ""},
		{tls(api.TLS{CACert: "/etc/ca.pem"}), "tls.caCert"},
		{tls(api.TLS{ClientCert: ca.CertPEM + ca.KeyPEM}), "tls.clientCert"},
		{tls(api.TLS{ClientKey: plantedSecret}), "tls.clientCert"},
		{tls(api.TLS{SkipHostnameVerification: true}), "tls.skipHostnameVerification"},
		{sasl(api.SASL{Mechanism: api.Plain, Username: "u"}), ""},
		{sasl(api.SASL{Mechanism: api.AWSMSKIAM}), ""},
		{sasl(api.SASL{Mechanism: "scram"}), "sasl.mechanism"},
		{sasl(api.SASL{Mechanism: api.Plain}), "sasl.username"},
		{sasl(api.SASL{Mechanism: api.Plain, Username: "u", Password: plantedSecret, PasswordEnv: "P"}), "sasl.password"},
		{sasl(api.SASL{Mechanism: api.Plain, Username: "u", Password: api.Secret(strings.Repeat(plantedSecret, 1<<16))}), "sasl.password"},
		{sasl(api.SASL{Mechanism: api.Plain, Username: "u", AWS: &api.AWS{}}), "sasl.aws"},
		{sasl(api.SASL{Mechanism: api.OAuthBearer, Username: "u"}), "sasl.oauth"},
		{sasl(api.SASL{Mechanism: api.AWSMSKIAM, AWS: &api.AWS{RoleARN: "r", Region: "x.example/"}}), "sasl.aws.region"},
		{sasl(api.SASL{Mechanism: api.GSSAPI, Username: "u", Kerberos: &api.Kerberos{Config: "/etc/krb5.conf"}}), "sasl.kerberos.config"},
		{oauth(api.OAuth{TokenURL: "http://localhost:1/token"}), ""},
		{oauth(api.OAuth{TokenURL: "http://issuer.example/token"}), "sasl.oauth.tokenUrl"},
		{oauth(api.OAuth{TokenURL: "file:///token"}), "sasl.oauth.tokenUrl"},
		{oauth(api.OAuth{TokenURL: "https://u:" + plantedSecret + "@issuer.example"}), "sasl.oauth.tokenUrl"},
		{oauth(api.OAuth{TokenFile: "/token"}), "sasl.oauth.tokenFile"},
		{oauth(api.OAuth{TokenURL: "https://issuer.example", Extensions: map[string]string{"a": "b\x01auth=c"}}), "sasl.oauth.extensions"},
	} {
		err := c.source.Validate()
		var field string
		if fault, ok := errors.AsType[*api.Error](err); ok {
			field = strings.TrimPrefix(fault.Field, "source.")
		}
		if field != c.field || strings.Contains(fmt.Sprint(err), plantedSecret) {
			t.Errorf("%v: got %v, want a fault at %q that quotes no secret", c.source.BootstrapServers, err, c.field)
		}
	}
}

func TestSecretsStayOutOfFormattedText(t *testing.T) {
	login := api.SASL{Password: plantedSecret}
	var text strings.Builder
	fmt.Fprintf(&text, "%v %+v %#v %q", login, login, login, login.Password)
	slog.New(slog.NewJSONHandler(&text, nil)).Info("", "password", login.Password)
	if strings.Contains(text.String(), plantedSecret) {
		t.Errorf("the secret shows in %s", &text)
	}
}

func TestWithoutSecretsClearsACopy(t *testing.T) {
	source := api.Source{
		TLS: &api.TLS{ClientKey: "a"}, Proxy: &api.Proxy{Password: "e"},
		SASL: &api.SASL{Password: "b", AWS: &api.AWS{SessionToken: "c"}, Kerberos: &api.Kerberos{Keytab: "d"}},
	}
	all := func(s api.Source) string {
		return string(s.TLS.ClientKey + s.SASL.Password + s.SASL.AWS.SessionToken + s.SASL.Kerberos.Keytab + s.Proxy.Password)
	}
	if public := source.WithoutSecrets(); all(public) != "" || all(source) != "abcde" {
		t.Errorf("the copy has %q and the original %q", all(public), all(source))
	}
}
