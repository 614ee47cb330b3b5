package securitytest

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"

	"software.sslmate.com/src/go-pkcs12"
)

// TripleDESKeyPEM returns the key as `openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES` does. An old PKCS12 store holds it in that form.
func (i *Identity) TripleDESKeyPEM(password string) string {
	store := sure(pkcs12.LegacyDES.Encode(i.Key, i.Certificate, nil, password))
	for start := range store {
		var key struct {
			Scheme pkix.AlgorithmIdentifier
			Data   []byte
		}
		if _, err := asn1.Unmarshal(store[start:], &key); err == nil && key.Scheme.Algorithm.String() == "1.2.840.113549.1.12.1.3" {
			return string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: sure(asn1.Marshal(key))}))
		}
	}
	panic("the store holds no key under PBE-SHA1-3DES")
}
