package clients

import (
	"crypto/tls"
	"crypto/x509"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// newTLS returns nil for plaintext.
func newTLS(settings *api.TLS) (*tls.Config, error) {
	if settings == nil {
		return nil, nil
	}
	config := trusting(settings.CACert)
	config.ServerName = settings.ServerName
	if settings.MinVersion == api.TLS13 {
		config.MinVersion = tls.VersionTLS13
	}
	if settings.SkipHostnameVerification {
		// Go can only skip both checks, so the chain is checked here.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state.PeerCertificates, x509.VerifyOptions{Roots: config.RootCAs})
		}
	}
	if settings.ClientCert == "" {
		return config, nil
	}
	pair, err := tls.X509KeyPair([]byte(settings.ClientCert), []byte(settings.ClientKey))
	if err != nil {
		return nil, &api.SourceError{Field: "tls.clientKey", Message: explainKey(settings.ClientKey, err)}
	}
	// Go would hold back a certificate whose issuer the broker does not list, and the broker would report none given.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	return config, nil
}

func explainKey(key api.Secret, err error) string {
	switch {
	case strings.Contains(string(key), "ENCRYPTED"):
		return "is encrypted; give it without a passphrase, as `openssl pkey -in FILE` prints it"
	case !strings.Contains(string(key), "PRIVATE KEY-----"):
		return "holds no private key in PEM; give the key's text, not a path"
	default:
		return "does not go with the client certificate: " + err.Error()
	}
}

// trusting trusts the CA certificates in a validated PEM text, or the system's if it is empty.
func trusting(caCerts string) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caCerts != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(caCerts))
	}
	return config
}

// verifyChain checks the certificates that a server presented, as a handshake would.
func verifyChain(chain []*x509.Certificate, options x509.VerifyOptions) error {
	options.Intermediates = x509.NewCertPool()
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
