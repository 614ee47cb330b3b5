package clientprops

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

func (s *settings) tls() *api.TLS {
	settings := &api.TLS{CACert: s.trustStore()}
	settings.ClientCert, settings.ClientKey = s.keyStore()

	s.choose("ssl.protocol", "TLS", "TLSv1.2", "TLSv1.3")
	settings.MinVersion = s.minTLSVersion()
	const identification = "ssl.endpoint.identification.algorithm"
	if algorithm, set := s.lookup(identification); set && !strings.EqualFold(algorithm, "https") {
		switch {
		case strings.Trim(algorithm, `"`) != "":
			s.failf("%s is https, or empty to accept any host name", identification)
		case settings.CACert == "":
			s.warnf("%s is empty, but without a trust store the host name is checked all the same", identification)
		default:
			settings.SkipHostnameVerification = true
		}
	}
	return settings
}

// minTLSVersion is empty for the default.
func (s *settings) minTLSVersion() api.TLSVersion {
	enabled := splitList(strings.ToUpper(s.take("ssl.enabled.protocols")))
	switch {
	case len(enabled) == 0 || slices.Contains(enabled, "TLSV1.2"):
		return ""
	case !slices.Contains(enabled, "TLSV1.3"):
		s.failf("ssl.enabled.protocols needs %s or %s; the engine speaks no older version", api.TLS12, api.TLS13)
	}
	return api.TLS13
}

// store returns a store's bytes, from the file or from the keys that hold PEM inline. Its
// type is only checked: the bytes tell it better, as they do for Java's default type.
func (s *settings) store(prefix string, inline ...string) (key string, data []byte) {
	s.choose(prefix+".type", "JKS", "PKCS12", "PEM")
	for _, name := range inline {
		if text := s.take(name); text != "" {
			key, data = name, append(data, text+"\n"...)
		}
	}
	path := s.take(prefix + ".location")
	if path == "" {
		return key, data
	}
	if data != nil {
		s.failf("%s.location and %s are both set; keep one", prefix, key)
	}
	return prefix + ".location", append([]byte{}, s.file(prefix+".location", path)...)
}

func (s *settings) trustStore() string {
	key, data := s.store("ssl.truststore", "ssl.truststore.certificates")
	password := s.take("ssl.truststore.password")
	if data == nil {
		return ""
	}
	if s.unopened {
		return Elsewhere
	}
	certificates, err := readCACertificates(data, password)
	if err != nil {
		s.failf("%s: %w", key, err)
	} else if len(certificates) == 0 {
		s.failf("%s: the store holds no certificate", key)
	}
	// A store's order varies from one reading to the next.
	slices.SortFunc(certificates, bytes.Compare)
	return encodePEM("CERTIFICATE", certificates...)
}

func (s *settings) keyStore() (chain string, privateKey api.Secret) {
	key, data := s.store("ssl.keystore", "ssl.keystore.certificate.chain", "ssl.keystore.key")
	password := s.take("ssl.keystore.password")
	keyPassword := cmp.Or(s.take("ssl.key.password"), password)
	if data == nil {
		return "", ""
	}
	if s.unopened {
		return Elsewhere, Elsewhere
	}
	found, err := readIdentity(data, password, keyPassword)
	if err != nil {
		s.failf("%s: %w", key, err)
	}
	return encodePEM("CERTIFICATE", found.chain...), api.Secret(encodePEM("PRIVATE KEY", found.key))
}
