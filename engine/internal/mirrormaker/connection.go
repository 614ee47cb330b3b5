package mirrormaker

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clientprops"
)

const jaasKey = "sasl.jaas.config"

var identityKeys = regexp.MustCompile(`^client\.(id|rack)$`)

// connection returns how the flow's consumer reaches the source, without secrets.
func (t *translation) connection() api.Source {
	consumer := consumerConfig(t.records)
	consumer = layered(consumer.matching(connectionKeys), consumer.matching(identityKeys))
	// Settings at the top of a file reach every cluster, so a plaintext one may have some for TLS.
	client := layered(config{"security.protocol": implied("PLAINTEXT")}, consumer, t.loginFromElsewhere(consumer))
	var properties []clientprops.Property
	for _, name := range slices.Sorted(maps.Keys(client)) {
		properties = append(properties, clientprops.Property{Key: name, Value: client[name].Value})
	}
	outline, err := clientprops.ReadOutline(properties)
	if err != nil {
		t.failf("the source: %w", err)
	}
	for _, warning := range outline.Warnings {
		t.note("the source: " + warning)
	}
	var unread []*setting
	for name, s := range consumer {
		if s.told = true; slices.Contains(outline.Unread, name) {
			unread = append(unread, s)
		}
	}
	if len(unread) > 0 {
		t.note("not supported, so the engine connects to the source without them; check that this is safe enough", unread...)
	}

	source := outline.Source
	for _, field := range source.SecretFields() {
		if *field.Value != "" {
			*field.Value = clientprops.Elsewhere
		}
	}
	if consumer[serversKey] == nil {
		t.failf("the source has no %s", serversKey)
	} else if (api.Source{BootstrapServers: source.BootstrapServers}).Validate() != nil {
		t.note("this is not a list of host:port, so bootstrap_servers is a variable", consumer[serversKey])
		source.BootstrapServers = []string{clientprops.Elsewhere}
	}
	if err := standIns(source).Validate(); err != nil {
		t.failf("the source: %w", clientprops.Reword(err))
	}
	if source.ClientID != "" {
		t.note("MirrorMaker adds its flow and task to this ID, and the engine uses it as it is; check the source's quotas", consumer["client.id"])
	}
	return source
}

// loginFromElsewhere stands in for a login module that a config provider or the JVM's JAAS file holds.
func (t *translation) loginFromElsewhere(consumer config) config {
	jaas := consumer.peek(jaasKey, clientprops.Elsewhere)
	if !strings.HasPrefix(strings.ToUpper(consumer.peek("security.protocol", "")), "SASL") || !strings.HasPrefix(jaas, "${") {
		return nil
	}
	t.note("the source's JAAS configuration is not in the file, so its user and secret are variables; add any other option of it yourself", consumer[jaasKey])
	module := "PlainLoginModule required username=? password=?;"
	switch api.Mechanism(strings.ToUpper(consumer.peek("sasl.mechanism", string(api.GSSAPI)))) {
	case api.GSSAPI:
		module = "Krb5LoginModule required principal=? keyTab=?;"
	case api.AWSMSKIAM:
		module = "IAMLoginModule required;"
	case api.OAuthBearer:
		const url = "sasl.oauthbearer.token.endpoint.url"
		if module = "OAuthBearerLoginModule required clientId=? clientSecret=?;"; consumer[url] == nil {
			module = "OAuthBearerLoginModule required clientId=? clientSecret=? oauth.token.endpoint.uri=?;"
		} else if consumer["sasl.oauthbearer.client.credentials.client.id"] != nil || strings.HasPrefix(consumer[url].Value, "file:") {
			module = "OAuthBearerLoginModule required;"
		}
	case api.Plain, api.ScramSHA256, api.ScramSHA512:
	}
	return config{jaasKey: implied(strings.ReplaceAll(module, "?", clientprops.Elsewhere))}
}

// standIns returns a source that can be validated, with something valid in place of each value that is elsewhere.
func standIns(source api.Source) api.Source {
	known := func(value, standIn string) string {
		if clientprops.IsElsewhere(value) {
			return standIn
		}
		return value
	}
	source = source.Clone()
	source.BootstrapServers, source.TLS = []string{"localhost:9092"}, nil
	source.ClientID, source.Rack = known(source.ClientID, ""), known(source.Rack, "")
	sasl := cmp.Or(source.SASL, &api.SASL{})
	if sasl.OAuth != nil {
		sasl.OAuth = new(*sasl.OAuth)
		sasl.OAuth.CACert, sasl.OAuth.TokenURL = "", known(sasl.OAuth.TokenURL, "https://localhost")
	}
	if sasl.AWS != nil {
		sasl.AWS.Region = known(sasl.AWS.Region, "aws-global")
	}
	if sasl.Kerberos != nil {
		sasl.Kerberos.Config = "[libdefaults]"
	}
	return source
}
