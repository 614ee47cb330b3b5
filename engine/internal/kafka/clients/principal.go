package clients

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// Principal returns whom brokers with Kafka's default rules take the cluster's
// clients for, or "" if the settings do not tell. No request asks a broker that.
func (c Cluster) Principal() string {
	name := "ANONYMOUS"
	if c.auth != nil {
		name = c.saslUser()
	} else if c.tls != nil && c.tls.GetClientCertificate != nil {
		name = c.certificateName()
	}
	if name == "" {
		return ""
	}
	return "User:" + name
}

func (c Cluster) saslUser() string {
	switch api.Mechanism(c.auth.Name()) {
	case api.Plain, api.ScramSHA256, api.ScramSHA512:
		return c.user
	case api.GSSAPI:
		name, _, _ := strings.Cut(c.user, "@")
		name, _, _ = strings.Cut(name, "/")
		return name
	default:
		// A token's issuer, or AWS, chooses the name.
		return ""
	}
}

// certificateName keeps the subject's own order, as Java does and [pkix.Name] does not.
func (c Cluster) certificateName() string {
	pair, err := c.tls.GetClientCertificate(nil)
	if err != nil || pair.Leaf == nil {
		return ""
	}
	var subject pkix.RDNSequence
	if _, err := asn1.Unmarshal(pair.Leaf.RawSubject, &subject); err != nil {
		return ""
	}
	return subject.String()
}

// MayBeUser reports whether brokers may know a principal by a user's name: its own, or the common name of a
// certificate's subject, which is what ssl.principal.mapping.rules usually leaves of it.
func MayBeUser(principal, user string) bool {
	name, isUser := strings.CutPrefix(principal, "User:")
	return isUser && (name == user || strings.Contains(strings.ToLower(","+name+","), strings.ToLower(",CN="+user+",")))
}
