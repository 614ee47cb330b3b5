package clientprops

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/secrets"
)

// modules holds the mechanisms of each login module.
var modules = map[string][]api.Mechanism{
	// Kafka takes a username and a password from either of these two.
	"PlainLoginModule":       {api.Plain, api.ScramSHA256, api.ScramSHA512},
	"ScramLoginModule":       {api.Plain, api.ScramSHA256, api.ScramSHA512},
	"OAuthBearerLoginModule": {api.OAuthBearer},
	"IAMLoginModule":         {api.AWSMSKIAM},
	"Krb5LoginModule":        {api.GSSAPI},
}

func (s *settings) sasl() *api.SASL {
	var names []string
	for _, mechanism := range api.Mechanisms() {
		names = append(names, string(mechanism))
	}
	auth := &api.SASL{Mechanism: cmp.Or(api.Mechanism(s.choose("sasl.mechanism", names...)), api.GSSAPI)}
	module, options := s.jaas()
	if module == "" && auth.Mechanism != api.OAuthBearer {
		s.failf("%s is needed for SASL; a JAAS file of the JVM is not read", jaasKey)
	} else if module != "" && !slices.Contains(modules[module], auth.Mechanism) {
		s.failf("%s has the module %s, which is not supported for sasl.mechanism=%s", jaasKey, module, auth.Mechanism)
	}
	switch auth.Mechanism {
	case api.OAuthBearer:
		s.oauth(auth, options)
	case api.AWSMSKIAM:
		s.iam(auth, options)
	case api.GSSAPI:
		s.kerberos(auth, options)
	default:
		auth.Username, auth.Password = options.exact("username"), api.Secret(options.exact("password"))
	}
	s.finishJAAS(options)
	if auth.Mechanism != api.GSSAPI {
		// Shared templates carry it whatever the mechanism.
		s.take("sasl.kerberos.service.name")
	}
	for _, field := range (&api.Source{SASL: auth}).SecretFields() {
		if field.Needed && *field.Value == "" {
			s.failf("%s has no password or secret for %s", jaasKey, auth.Username)
		}
	}
	return auth
}

// class accepts a plug-in whose work is built in here.
func (s *settings) class(key string, builtIn ...string) {
	if class := s.take(key); class != "" && !slices.Contains(builtIn, SimpleName(class)) {
		s.failf("%s names a Java class that cannot run here; built in is: %s", key, strings.Join(builtIn, ", "))
	}
}

// oauth reads the keys of Kafka's handler, old and new, and of Strimzi's.
func (s *settings) oauth(auth *api.SASL, options *settings) {
	const prefix = "sasl.oauthbearer."
	s.class("sasl.login.callback.handler.class", "OAuthBearerLoginCallbackHandler", "JaasClientOauthLoginCallbackHandler")
	s.class(prefix+"jwt.retriever.class", "DefaultJwtRetriever", "ClientCredentialsJwtRetriever", "FileJwtRetriever")
	s.choose(prefix+"grant.type", "client_credentials")
	auth.Username = cmp.Or(s.take(prefix+"client.credentials.client.id"), options.take("clientId", "oauth.client.id"))
	auth.Password = api.Secret(cmp.Or(s.take(prefix+"client.credentials.client.secret"), options.take("clientSecret", "oauth.client.secret")))
	auth.OAuth = &api.OAuth{
		TokenURL:      cmp.Or(s.take(prefix+"token.endpoint.url"), options.take("oauth.token.endpoint.uri")),
		Scopes:        strings.Fields(cmp.Or(s.take(prefix+"scope"), options.take("scope", "oauth.scope"))),
		AssertionFile: cmp.Or(s.take(prefix+"assertion.file"), options.take("oauth.client.assertion.location")),
		TokenFile:     options.take("oauth.access.token.location"),
		CACert:        options.trustStore(),
	}
	if address, err := url.Parse(auth.OAuth.TokenURL); err == nil && address.Scheme == "file" {
		auth.OAuth.TokenURL, auth.OAuth.TokenFile = "", cmp.Or(address.Path, address.Opaque)
	}
	if extensions := options.values.FilterStripPrefix("extension_"); extensions.Len() > 0 {
		auth.OAuth.Extensions = extensions.Map()
		for _, name := range extensions.Keys() {
			options.take("extension_" + name)
		}
	}
}

func (s *settings) iam(auth *api.SASL, options *settings) {
	s.class("sasl.client.callback.handler.class", "IAMClientCallbackHandler")
	options.take("awsDebugCreds")
	options.take("awsMaxRetries")
	options.take("awsMaxBackOffTimeMs")
	if options.take("awsRoleSessionName") != "" {
		s.warnf("%s: awsRoleSessionName has no effect; the session is named kafka-mirror", jaasKey)
	}
	auth.Username, auth.Password = options.take("awsRoleAccessKeyId"), api.Secret(options.take("awsRoleSecretAccessKey"))
	settings := api.AWS{
		SessionToken: api.Secret(options.take("awsRoleSessionToken")),
		RoleARN:      options.take("awsRoleArn"), ExternalID: options.take("awsRoleExternalId"), Region: options.take("awsStsRegion"),
	}
	if settings.RoleARN != "" {
		settings.Region = cmp.Or(settings.Region, "aws-global")
	}
	if settings != (api.AWS{}) {
		auth.AWS = &settings
	}
}

// kerberos finds the krb5.conf where Kerberos's own tools do: Java takes it from a flag of the JVM, not from this file.
func (s *settings) kerberos(auth *api.SASL, options *settings) {
	for _, name := range []string{"useKeyTab", "storeKey", "useTicketCache", "renewTicket", "renewTGT", "doNotPrompt", "refreshKrb5Config", "debug", "client"} {
		options.take(name)
	}
	keytab := strings.TrimPrefix(options.take("keyTab"), "file:")
	if keytab == "" {
		s.failf("%s needs keyTab and principal; a ticket cache is not supported", jaasKey)
		return
	}
	auth.Username = options.take("principal")
	auth.Kerberos = &api.Kerberos{
		ServiceName: cmp.Or(s.take("sasl.kerberos.service.name"), options.take("serviceName")),
		Keytab:      api.Secret(base64.StdEncoding.EncodeToString(s.file(jaasKey+": keyTab", keytab))),
		Config:      secrets.Text(s.file("the krb5.conf (set KRB5_CONFIG to its path)", cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))),
	}
}
