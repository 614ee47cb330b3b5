package api

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The limits of a [Source].
const (
	MaxBootstrapServers = 100
	// MaxSourceText bounds a name, a path or a URL.
	MaxSourceText = 2048
	// MaxSourceDocument bounds certificates, a secret or a krb5.conf. A system's whole trust store fits.
	MaxSourceDocument = 256 << 10
	// maxClientID is the longest that the engine's Kafka client takes.
	maxClientID = 256
)

// SourceError is a setting of a [Source] that cannot be used. It never quotes a secret.
type SourceError struct {
	// Field is the setting's path within the source, such as "sasl.username".
	Field   string
	Message string
}

// Error names the field and the fault.
func (e *SourceError) Error() string { return "source." + e.Field + ": " + e.Message }

// Unwrap returns the fault as the API reports it.
func (e *SourceError) Unwrap() error {
	return &Error{Code: CodeInvalid, Message: e.Message, Field: "source." + e.Field}
}

func sourceFault(faulty bool, field, message string) *SourceError {
	if !faulty {
		return nil
	}
	return &SourceError{field, message}
}

// Validate returns the first fault as a *[SourceError]. A secret that was left out is no fault.
func (s Source) Validate() error {
	fault := cmp.Or(
		s.checkSizes(), checkServers(s.BootstrapServers), s.TLS.check(), s.SASL.check(),
		checkLabel("clientId", s.ClientID), checkLabel("rack", s.Rack), checkBrokerAddresses(s.BrokerAddresses), s.Proxy.check(),
	)
	if fault != nil {
		return fault
	}
	return nil
}

func (s Source) checkSizes() *SourceError {
	t, sasl, proxy := cmp.Or(s.TLS, &TLS{}), cmp.Or(s.SASL, &SASL{}), cmp.Or(s.Proxy, &Proxy{})
	oauth, aws, kerberos := cmp.Or(sasl.OAuth, &OAuth{}), cmp.Or(sasl.AWS, &AWS{}), cmp.Or(sasl.Kerberos, &Kerberos{})
	for _, f := range []struct {
		field, value string
		limit        int
	}{
		{"clientId", s.ClientID, maxClientID},
		{"rack", s.Rack, MaxSourceText},
		{"proxy.url", proxy.URL, MaxSourceText},
		{"proxy.username", proxy.Username, MaxSourceText},
		{"proxy.password", string(proxy.Password), MaxSourceText},
		{"tls.caCert", t.CACert, MaxSourceDocument},
		{"tls.clientCert", t.ClientCert, MaxSourceDocument},
		{"tls.clientKey", string(t.ClientKey), MaxSourceDocument},
		{"tls.serverName", t.ServerName, MaxSourceText},
		{"sasl.mechanism", string(sasl.Mechanism), MaxSourceText},
		{"sasl.username", sasl.Username, MaxSourceText},
		{"sasl.password", string(sasl.Password), MaxSourceDocument},
		{"sasl.passwordFile", sasl.PasswordFile, MaxSourceText},
		{"sasl.passwordEnv", sasl.PasswordEnv, MaxSourceText},
		{"sasl.oauth.tokenUrl", oauth.TokenURL, MaxSourceText},
		{"sasl.oauth.scopes", strings.Join(oauth.Scopes, " "), MaxSourceText},
		{"sasl.oauth.caCert", oauth.CACert, MaxSourceDocument},
		{"sasl.oauth.assertionFile", oauth.AssertionFile, MaxSourceText},
		{"sasl.oauth.tokenFile", oauth.TokenFile, MaxSourceText},
		{"sasl.oauth.extensions", fmt.Sprint(oauth.Extensions), MaxSourceText},
		{"sasl.aws.sessionToken", string(aws.SessionToken), MaxSourceDocument},
		{"sasl.aws.roleArn", aws.RoleARN, MaxSourceText},
		{"sasl.aws.externalId", aws.ExternalID, MaxSourceText},
		{"sasl.aws.region", aws.Region, MaxSourceText},
		{"sasl.kerberos.config", kerberos.Config, MaxSourceDocument},
		{"sasl.kerberos.serviceName", kerberos.ServiceName, MaxSourceText},
		{"sasl.kerberos.keytab", string(kerberos.Keytab), MaxSourceDocument},
	} {
		if len(f.value) > f.limit {
			return &SourceError{f.field, fmt.Sprintf("has %d bytes; the limit is %d", len(f.value), f.limit)}
		}
	}
	return nil
}

var hostName = regexp.MustCompile(`^[A-Za-z0-9_.:%-]{1,253}$`)

func checkServers(servers []string) *SourceError {
	if len(servers) == 0 || len(servers) > MaxBootstrapServers {
		return &SourceError{"bootstrapServers", fmt.Sprintf("needs 1 to %d brokers, each as host:port", MaxBootstrapServers)}
	}
	for _, server := range servers {
		if fault := checkAddress("bootstrapServers", server); fault != nil {
			return fault
		}
	}
	return nil
}

func checkAddress(field, address string) *SourceError {
	return cmp.Or(
		sourceFault(strings.Contains(address, "@"), field, "an address is host:port and holds no credentials; put them under sasl"),
		sourceFault(!validAddress(address), field, fmt.Sprintf("%.300q is not host:port; give each broker as an item of its own, without a scheme", address)),
	)
}

func validAddress(address string) bool {
	host, port, err := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 32)
	return err == nil && number > 0 && number <= 65535 && hostName.MatchString(host)
}

// checkCertificates refuses a key among certificates, because certificates are stored and shown as they are.
func checkCertificates(field, text string) *SourceError {
	return cmp.Or(
		sourceFault(strings.Contains(text, "PRIVATE KEY"), field, "holds a private key, and this field is not kept secret; give only certificates"),
		sourceFault(text != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(text)), field,
			"holds no certificate in PEM; give the text that starts with -----BEGIN CERTIFICATE-----, not a path"),
	)
}

func (t *TLS) check() *SourceError {
	if t == nil {
		return nil
	}
	return cmp.Or(
		checkCertificates("tls.caCert", t.CACert),
		checkCertificates("tls.clientCert", t.ClientCert),
		sourceFault(t.ClientCert == "" && (t.ClientKey != "" || t.ClientKeyVersion != nil), "tls.clientCert", "is needed with a client key"),
		sourceFault(t.SkipHostnameVerification && t.CACert == "", "tls.skipHostnameVerification",
			"needs the cluster's own CA certificate: with the system's CA certificates, any publicly signed certificate would be accepted"),
		sourceFault(t.SkipHostnameVerification && t.ServerName != "", "tls.serverName", "is not checked when hostname verification is skipped; set one of them"),
		sourceFault(!slices.Contains([]TLSVersion{"", TLS12, TLS13}, t.MinVersion), "tls.minVersion", fmt.Sprintf("must be %s or %s", TLS12, TLS13)),
	)
}

func (s *SASL) check() *SourceError {
	if s == nil {
		return nil
	}
	if !slices.Contains(Mechanisms(), s.Mechanism) {
		return &SourceError{"sasl.mechanism", fmt.Sprintf("%.40q is not one of %v", s.Mechanism, Mechanisms())}
	}
	only := func(set bool, field string, mechanism Mechanism) *SourceError {
		return sourceFault(set && s.Mechanism != mechanism, field, "is only for the mechanism "+string(mechanism))
	}
	needed := "is needed for the mechanism " + string(s.Mechanism)
	anonymous := s.Mechanism == AWSMSKIAM || s.OAuth != nil && s.OAuth.TokenFile != ""
	return cmp.Or(
		only(s.OAuth != nil, "sasl.oauth", OAuthBearer),
		only(s.AWS != nil, "sasl.aws", AWSMSKIAM),
		only(s.Kerberos != nil, "sasl.kerberos", GSSAPI),
		sourceFault(s.Mechanism == OAuthBearer && s.OAuth == nil, "sasl.oauth", needed),
		sourceFault(s.Mechanism == GSSAPI && s.Kerberos == nil, "sasl.kerberos", needed),
		sourceFault(s.Username == "" && !anonymous, "sasl.username", needed),
		s.checkCredential(),
		s.OAuth.check(s.Username),
		s.AWS.check(s.Username),
		s.Kerberos.check(),
	)
}

func (s *SASL) checkCredential() *SourceError {
	given := 0
	for _, set := range []bool{
		s.Password != "", s.PasswordFile != "", s.PasswordEnv != "", s.Kerberos != nil, s.OAuth != nil && s.OAuth.AssertionFile != "",
	} {
		if set {
			given++
		}
	}
	return cmp.Or(
		sourceFault(given > 1, "sasl.password", "give only one of a password, a password file, a password variable, an assertion file and Kerberos's keytab"),
		sourceFault(given > 0 && s.Username == "", "sasl.username", "is needed with a password"),
	)
}

var (
	extensionName  = regexp.MustCompile(`^[A-Za-z]+$`)
	extensionValue = regexp.MustCompile(`^[\x20-\x7e]+$`)
	regionName     = regexp.MustCompile(`^[a-z0-9-]*$`)
)

func (o *OAuth) check(username string) *SourceError {
	if o == nil {
		return nil
	}
	for name, value := range o.Extensions {
		if name == "auth" || !extensionName.MatchString(name) || !extensionValue.MatchString(value) {
			return &SourceError{"sasl.oauth.extensions", fmt.Sprintf("%.40q needs a name of letters, other than auth, and a value of printable ASCII", name)}
		}
	}
	if o.TokenFile != "" {
		return sourceFault(o.TokenURL != "" || username != "" || len(o.Scopes) > 0 || o.CACert != "", "sasl.oauth.tokenFile",
			"holds a ready-made token, so a token URL, username, scopes and CA certificate have no use; leave them out")
	}
	return cmp.Or(checkTokenURL(o.TokenURL), checkCertificates("sasl.oauth.caCert", o.CACert))
}

func checkTokenURL(text string) *SourceError {
	const field = "sasl.oauth.tokenUrl"
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || address.Scheme != "https" && address.Scheme != "http" {
		return &SourceError{field, "needs the https URL of the issuer's token endpoint, unless a token file is given"}
	}
	return cmp.Or(
		sourceFault(address.User != nil, field, "must hold no credentials; give the client's ID and secret as username and password"),
		sourceFault(address.Scheme == "http" && !LoopbackHost(address.Hostname()), field, "must be https unless the issuer is on loopback, because the client's secret goes there"),
	)
}

// LoopbackHost reports whether a host, without a port, can only mean this machine.
func LoopbackHost(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func (a *AWS) check(username string) *SourceError {
	if a == nil {
		return nil
	}
	return cmp.Or(
		sourceFault(a.SessionToken != "" && username == "", "sasl.username", "is needed with a session token"),
		sourceFault(a.RoleARN != "" && a.Region == "", "sasl.aws.region", "is needed to assume a role"),
		sourceFault(a.RoleARN == "" && a.ExternalID != "", "sasl.aws.roleArn", "is needed with an external ID"),
		sourceFault(!regionName.MatchString(a.Region), "sasl.aws.region", "is not a region's name, such as eu-west-1"),
	)
}

func (k *Kerberos) check() *SourceError {
	if k == nil {
		return nil
	}
	return sourceFault(!strings.Contains(k.Config, "["), "sasl.kerberos.config", "needs the text of a krb5.conf, not a path")
}
