package clientprops

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/secrets"
)

// ReadClient returns a file's connection settings, with their secrets, and the warnings.
// Servers, if there are any, take the place of the file's bootstrap.servers.
func ReadClient(path string, servers []string) (api.Source, []string, error) {
	var source api.Source
	warnings, err := read(path, func(s *settings) error {
		if source = s.source(); len(servers) > 0 {
			source.BootstrapServers = servers
		}
		return source.Validate()
	})
	return source, warnings, err
}

// read lets take have a file's settings. What take returns counts only if the file itself has no fault.
func read(path string, take func(*settings) error) (warnings []string, err error) {
	data, err := secrets.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err = refuseMirrorMaker(path, data); err == nil {
		warnings, err = decode(data, take)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return warnings, nil
}

func decode(data []byte, take func(*settings) error) (warnings []string, err error) {
	s, err := parse(data)
	if err != nil {
		return nil, err
	}
	s.resolveReferences()
	invalid := take(s)
	if err := s.finish(); err != nil {
		return nil, err
	}
	return s.warnings, Reword(invalid)
}

func (s *settings) source() api.Source {
	source := api.Source{
		BootstrapServers: Servers(s.take("bootstrap.servers")), ClientID: s.label("client.id"), Rack: s.label("client.rack"),
		BrokerAddresses: s.brokerAddresses(), Proxy: s.proxy(),
	}
	protocol := s.choose("security.protocol", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	if strings.HasSuffix(protocol, "SSL") {
		source.TLS = s.tls()
	} else {
		s.ignore("ssl.", protocol)
	}
	if strings.HasPrefix(protocol, "SASL") {
		source.SASL = s.sasl()
	} else {
		s.ignore("sasl.", protocol)
	}
	return source
}

var listenerName = regexp.MustCompile(`^\w+://`)

// Servers splits a list of brokers. Like Java's clients, it ignores a listener's name before an address.
func Servers(list string) []string {
	servers := splitList(list)
	for i, server := range servers {
		servers[i] = listenerName.ReplaceAllString(server, "")
	}
	return servers
}

// splitList splits at commas, but not at those of a pattern's {1,3} or [a,b]. It never returns nil.
func splitList(list string) []string {
	items := []string{}
	for _, item := range listItem.FindAllString(list, -1) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

var listItem = regexp.MustCompile(`(?:\\.|\{[\d,]*\}|\[[^\]]*\]|[^,])+`)

// fieldKeys names the property behind a field of the spec. The first prefix that fits holds.
var fieldKeys = [][2]string{
	{"source.bootstrapServers", "bootstrap.servers"},
	{"source.clientId", "client.id"},
	{"source.rack", "client.rack"},
	{"source.brokerAddresses", addressesKey},
	{"source.proxy.url", "proxy.url"},
	{"source.proxy.username", "proxy.username"},
	{"source.proxy.password", "proxy.password"},
	{"source.tls.caCert", "the trust store"},
	{"source.tls.client", "the key store"},
	{"source.sasl.oauth.token", "sasl.oauthbearer.token.endpoint.url"},
	{"source.sasl.kerberos.config", "the krb5.conf"},
	{"source.sasl.", "sasl.jaas.config: "},
	{"configs.exclude", "topic.properties.exclude"},
	{"refreshInterval", refreshKey},
	{"rateLimitBytesPerSecond", rateKey},
}

// Reword says a fault of the resulting spec in the terms of the file. Other errors pass through.
func Reword(err error) error {
	fault, ok := errors.AsType[*api.Error](err)
	if !ok {
		return err
	}
	for _, pair := range fieldKeys {
		if rest, ok := strings.CutPrefix(fault.Field, pair[0]); ok {
			if !strings.HasSuffix(pair[1], " ") {
				rest = ""
			}
			return fault.At(pair[1] + rest)
		}
	}
	return fault
}
