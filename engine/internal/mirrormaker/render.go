package mirrormaker

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clientprops"
)

const providerAddress = "terraform.local/kafka-mirror/kafka"

// module is a root module that is being written. A block's variables come before it.
type module struct {
	body      *hclwrite.Body
	variables names
}

// render gives each destination a provider, since each has its own engine.
func render(mirrors []Mirror) string {
	file := hclwrite.NewEmptyFile()
	m, labels := module{file.Body(), names{}}, names{}
	setAttributes(m.body.AppendNewBlock("terraform", nil).Body().AppendNewBlock("required_providers", nil).Body(),
		attribute{"kafka", object(attribute{"source", text(providerAddress)})})

	several := slices.ContainsFunc(mirrors, func(other Mirror) bool { return other.destination != mirrors[0].destination })
	providers := map[destination]hclwrite.Tokens{}
	for _, mirror := range mirrors {
		if to := mirror.destination; several && providers[to] == nil {
			alias := labels.unique(identifier(to.alias), "_")
			providers[to] = reference("kafka", alias)
			m.provider(scope{m, alias}, to.alias)
		}
	}
	for _, mirror := range mirrors {
		s := scope{m, labels.unique(identifier(mirror.Name), "_")}
		m.block([]string{"resource", "kafka_cluster_mirror", s.label}, s.mirror(mirror, providers[mirror.destination])...)
	}
	return string(hclwrite.Format(file.Bytes()))
}

var notInIdentifier = regexp.MustCompile(`^\d|\W`)

func identifier(name string) string {
	return notInIdentifier.ReplaceAllStringFunc(strings.ToLower(name), func(found string) string { return "_" + strings.Trim(found, ".-") })
}

func (m module) block(header []string, attributes ...attribute) {
	m.body.AppendNewline()
	setAttributes(m.body.AppendNewBlock(header[0], header[1:]).Body(), attributes...)
}

// provider takes its engine from variables, since the environment can name only one.
func (m module) provider(s scope, cluster string) {
	m.block([]string{"provider", "kafka"},
		attribute{"alias", text(s.label)},
		attribute{"endpoint", s.variable("endpoint", stringType, "The URL of the engine beside "+cluster+".")},
		attribute{"token", s.variable("token", stringType, "That engine's token, if it has any.",
			append(secretFlags(), attribute{"default", hclwrite.TokensForIdentifier("null")})...)},
	)
}

// scope writes the expressions of one block, and declares their variables under its label.
type scope struct {
	module
	label string
}

func stringType() hclwrite.Tokens { return hclwrite.TokensForIdentifier("string") }
func listType() hclwrite.Tokens   { return hclwrite.TokensForFunctionCall("list", stringType()) }

func secretFlags() []attribute {
	return []attribute{{"sensitive", switched(true)}, {"ephemeral", switched(true)}}
}

func (s scope) variable(name string, kind func() hclwrite.Tokens, description string, more ...attribute) hclwrite.Tokens {
	name = s.variables.unique(s.label+"_"+name, "_")
	s.block([]string{"variable", name}, append([]attribute{{"description", text(description)}, {"type", kind()}}, more...)...)
	return reference("var", name)
}

// text is a variable for a value that is elsewhere.
func (s scope) text(name, value string) attribute {
	if clientprops.IsElsewhere(value) {
		return attribute{name, s.variable(name, stringType, "The "+name+", which MirrorMaker's configuration does not show.")}
	}
	return attribute{name, text(value)}
}

func (s scope) list(variable string, values []string, description string) hclwrite.Tokens {
	if slices.ContainsFunc(values, clientprops.IsElsewhere) {
		return s.variable(variable, listType, description)
	}
	return texts(values)
}

// file reads the content, if any is needed, from a path in a variable.
func (s scope) file(variable, content, description string) hclwrite.Tokens {
	if content == "" {
		return nil
	}
	return hclwrite.TokensForFunctionCall("file", s.variable(variable+"_file", stringType, "The path of "+description+"."))
}

// secret returns a write-only attribute and its version, if the source has a use for the field.
func (s scope) secret(source api.Source, field, name, description string) []attribute {
	if !slices.ContainsFunc(source.SecretFields(), func(f api.SecretField) bool { return f.Name == field }) {
		return nil
	}
	return []attribute{{name + "_wo", s.variable(name, stringType, description, secretFlags()...)}, {name + "_wo_version", count(1)}}
}

func (s scope) mirror(mirror Mirror, provider hclwrite.Tokens) []attribute {
	spec, prefix := mirror.Spec, text(mirror.Spec.TopicPrefix)
	if clientprops.IsElsewhere(spec.TopicPrefix) {
		prefix = s.variable("topic_prefix", stringType, "What the names of the copies begin with, or null to keep the source's names.")
	}
	return []attribute{
		{"provider", provider},
		{"name", text(mirror.Name)},
		{"topic_prefix", prefix},
		{"replication_factor", count(spec.ReplicationFactor)},
		{"refresh_interval", text(spec.RefreshInterval)},
		{"source", s.source(spec.Source)},
		{"topics", object(s.filter("topics", spec.Topics)...)},
		{"groups", object(append(s.filter("groups", spec.Groups.Filter), attribute{"interval", text(spec.Groups.Interval)})...)},
		{"configs", section(attribute{"mode", text(spec.Configs.Mode)}, attribute{"exclude", texts(spec.Configs.Exclude)})},
		{"acls", section(attribute{"enabled", switched(spec.ACLs.Enabled)}, attribute{"include", rules(spec.ACLs.Include)}, attribute{"exclude", rules(spec.ACLs.Exclude)})},
	}
}

func (s scope) filter(subject string, filter api.Filter) []attribute {
	return []attribute{
		{"include", s.list(subject, filter.Include, "The "+subject+" to mirror, as RE2 patterns. MirrorMaker's selection could not be carried over.")},
		{"exclude", texts(filter.Exclude)},
	}
}

func rules(all []api.ACLRule) hclwrite.Tokens {
	if all == nil {
		return nil
	}
	var items []hclwrite.Tokens
	for _, rule := range all {
		items = append(items, object(attribute{"resource_type", text(rule.ResourceType)},
			attribute{"operation", text(rule.Operation)}, attribute{"permission_type", text(rule.PermissionType)}))
	}
	return hclwrite.TokensForTuple(items)
}

func (s scope) source(source api.Source) hclwrite.Tokens {
	return object(
		attribute{"bootstrap_servers", s.list("bootstrap_servers", source.BootstrapServers, "Brokers of the source, each as host:port.")},
		s.text("client_id", source.ClientID), s.text("rack", source.Rack),
		attribute{"tls", s.tls(source)}, attribute{"sasl", s.sasl(source)},
	)
}

func (s scope) tls(source api.Source) hclwrite.Tokens {
	tls := source.TLS
	if tls == nil {
		return nil
	}
	return object(append([]attribute{
		{"ca_cert", s.file("ca_cert", tls.CACert, "the certificates of the source's trust store, in PEM")},
		{"skip_hostname_verification", switched(tls.SkipHostnameVerification)},
		{"min_version", text(tls.MinVersion)},
		{"client_cert", s.file("client_cert", tls.ClientCert, "the certificate chain of the source's key store, in PEM")},
	}, s.secret(source, "tls.clientKey", "client_key", "The private key of the source's key store, in PEM and not encrypted.")...)...)
}

func (s scope) sasl(source api.Source) hclwrite.Tokens {
	sasl := source.SASL
	if sasl == nil {
		return nil
	}
	return object(slices.Concat(
		[]attribute{{"mechanism", text(sasl.Mechanism)}, s.text("username", sasl.Username)},
		s.secret(source, "sasl.password", "password", "The password or secret of the source's user."),
		[]attribute{{"oauth", s.oauth(sasl.OAuth)}, {"aws", s.aws(sasl.AWS)}, {"kerberos", s.kerberos(source)}},
	)...)
}

func (s scope) oauth(oauth *api.OAuth) hclwrite.Tokens {
	if oauth == nil {
		return nil
	}
	var scopes []string
	var extensions []attribute
	for _, name := range slices.Sorted(maps.Keys(oauth.Extensions)) {
		extensions = append(extensions, s.text(name, oauth.Extensions[name]))
	}
	return object(
		s.text("token_url", oauth.TokenURL), s.text("assertion_file", oauth.AssertionFile), s.text("token_file", oauth.TokenFile),
		attribute{"scopes", s.list("scopes", append(scopes, oauth.Scopes...), "The scopes to ask the issuer for.")},
		attribute{"ca_cert", s.file("issuer_ca_cert", oauth.CACert, "the certificates of the issuer's trust store, in PEM")},
		attribute{"extensions", section(extensions...)},
	)
}

func (s scope) aws(aws *api.AWS) hclwrite.Tokens {
	if aws == nil {
		return nil
	}
	var token hclwrite.Tokens
	if aws.SessionToken != "" {
		token = s.variable("session_token", stringType, "The session token of the source's temporary keys.", secretFlags()...)
	}
	return section(s.text("role_arn", aws.RoleARN), s.text("external_id", aws.ExternalID), s.text("region", aws.Region), attribute{"session_token_wo", token})
}

func (s scope) kerberos(source api.Source) hclwrite.Tokens {
	kerberos := source.SASL.Kerberos
	if kerberos == nil {
		return nil
	}
	return object(append([]attribute{
		{"config", s.file("krb5_conf", clientprops.Elsewhere, "the krb5.conf")}, s.text("service_name", kerberos.ServiceName),
	}, s.secret(source, "sasl.kerberos.keytab", "keytab", "The keytab of the source's principal, in base64.")...)...)
}
