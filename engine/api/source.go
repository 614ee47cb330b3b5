package api

import "log/slog"

// Source says how to reach a mirror's source cluster. Without TLS the
// connection is plaintext, and without SASL it does not authenticate.
//
// A [Secret] is write-only: the engine never returns it. One that a request
// leaves out keeps its stored value, as long as its version and the party that
// it is sent to stay the same.
type Source struct {
	BootstrapServers []string `json:"bootstrapServers"`
	TLS              *TLS     `json:"tls,omitempty"`
	SASL             *SASL    `json:"sasl,omitempty"`
	// ClientID names the engine in the source's quotas and logs. The default is [DefaultClientID].
	ClientID string `json:"clientId,omitempty"`
	// Rack is where the engine runs, as a broker.rack. Records then come from the replica that a partition's leader names for it.
	Rack string `json:"rack,omitempty"`
	// BrokerAddresses maps a bootstrap server or an advertised address to the one that reaches it, both as host:port.
	// TLS and SASL still go by the first.
	BrokerAddresses map[string]string `json:"brokerAddresses,omitempty"`
	Proxy           *Proxy            `json:"proxy,omitempty"`
}

// Secret is a credential. Only JSON shows its value; fmt and slog do not.
type Secret string

const redacted = "(secret)"

// String hides the value.
func (Secret) String() string { return redacted }

// GoString hides the value from %#v.
func (Secret) GoString() string { return redacted }

// LogValue hides the value from slog.
func (Secret) LogValue() slog.Value { return slog.StringValue(redacted) }

// TLS holds certificates and a key in PEM. Without CACert, the engine's system CA certificates are trusted.
type TLS struct {
	CACert           string `json:"caCert,omitempty"`
	ClientCert       string `json:"clientCert,omitempty"`
	ClientKey        Secret `json:"clientKey,omitempty" writeOnly:"true"`
	ClientKeyVersion *int64 `json:"clientKeyVersion,omitempty"`
	// ServerName is expected in every broker's certificate, in place of the broker's host.
	ServerName string `json:"serverName,omitempty"`
	// SkipHostnameVerification accepts any name in a certificate that CACert signed.
	SkipHostnameVerification bool `json:"skipHostnameVerification,omitempty"`
	// MinVersion is the oldest version that is offered. The default is [TLS12].
	MinVersion TLSVersion `json:"minVersion,omitempty"`
}

// TLSVersion is a version of TLS, under Java's name for it.
type TLSVersion string

// The versions of TLS.
const (
	TLS12 TLSVersion = "TLSv1.2"
	TLS13 TLSVersion = "TLSv1.3"
)

// Mechanism is a SASL mechanism, under Kafka's name for it.
type Mechanism string

// The SASL mechanisms.
const (
	Plain       Mechanism = "PLAIN"
	ScramSHA256 Mechanism = "SCRAM-SHA-256"
	ScramSHA512 Mechanism = "SCRAM-SHA-512"
	OAuthBearer Mechanism = "OAUTHBEARER"
	AWSMSKIAM   Mechanism = "AWS_MSK_IAM"
	GSSAPI      Mechanism = "GSSAPI"
)

// Mechanisms lists the SASL mechanisms.
func Mechanisms() []Mechanism {
	return []Mechanism{Plain, ScramSHA256, ScramSHA512, OAuthBearer, AWSMSKIAM, GSSAPI}
}

// SASL configures SASL authentication. Username and Password are also OAuth's client ID and secret,
// and AWS's access key ID and secret key. For Kerberos, Username is the principal.
type SASL struct {
	Mechanism       Mechanism `json:"mechanism"`
	Username        string    `json:"username,omitempty"`
	Password        Secret    `json:"password,omitempty" writeOnly:"true"`
	PasswordVersion *int64    `json:"passwordVersion,omitempty"`
	// PasswordFile and PasswordEnv name a file or a variable of the engine that holds the password.
	PasswordFile string    `json:"passwordFile,omitempty"`
	PasswordEnv  string    `json:"passwordEnv,omitempty"`
	OAuth        *OAuth    `json:"oauth,omitempty"`
	AWS          *AWS      `json:"aws,omitempty"`
	Kerberos     *Kerberos `json:"kerberos,omitempty"`
}

// OAuth says where bearer tokens come from: an issuer's TokenURL, or a TokenFile of the engine.
type OAuth struct {
	TokenURL string   `json:"tokenUrl,omitempty"`
	Scopes   []string `json:"scopes,omitempty"`
	// CACert holds the CA certificates that verify the issuer, in PEM.
	CACert string `json:"caCert,omitempty"`
	// AssertionFile is a file of the engine with a signed client assertion, used in place of a password.
	AssertionFile string `json:"assertionFile,omitempty"`
	TokenFile     string `json:"tokenFile,omitempty"`
	// Extensions go to the broker with the token, such as Confluent Cloud's logicalCluster.
	Extensions map[string]string `json:"extensions,omitempty"`
}

// AWS refines AWS_MSK_IAM. Without a username, the engine's own cloud identity signs.
type AWS struct {
	// SessionToken belongs to temporary keys, and shares the password's version.
	SessionToken Secret `json:"sessionToken,omitempty" writeOnly:"true"`
	// RoleARN is a role to assume through the token service of Region.
	RoleARN    string `json:"roleArn,omitempty"`
	ExternalID string `json:"externalId,omitempty"`
	Region     string `json:"region,omitempty"`
}

// Kerberos is what GSSAPI needs. The keytab takes the place of a password.
type Kerberos struct {
	// Config is the text of a krb5.conf.
	Config string `json:"config"`
	// ServiceName is the first part of the brokers' principals; the default is "kafka".
	ServiceName string `json:"serviceName,omitempty"`
	// Keytab is in base64.
	Keytab        Secret `json:"keytab,omitempty" writeOnly:"true"`
	KeytabVersion *int64 `json:"keytabVersion,omitempty"`
}
