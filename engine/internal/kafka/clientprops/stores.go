package clientprops

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/secrets"
)

// identity is a private key and its certificates, in DER.
type identity struct {
	key   []byte
	chain [][]byte
}

func isJKS(data []byte) bool { return bytes.HasPrefix(data, []byte{0xfe, 0xed, 0xfe, 0xed}) }

func readCACertificates(data []byte, password string) ([][]byte, error) {
	if isJKS(data) {
		return readJKSCACertificates(data, password)
	}
	if blocks := decodePEM(data); len(blocks) > 0 {
		return certificatesOf(blocks), nil
	}
	certificates, err := pkcs12.DecodeTrustStore(data, password)
	if err != nil {
		// Java also takes a store with a key as its trust store.
		_, leaf, rest, chainErr := pkcs12.DecodeChain(data, password)
		if chainErr != nil {
			return nil, explainPKCS12(err, "ssl.truststore.password")
		}
		certificates = slices.Insert(rest, 0, leaf)
	}
	return rawOf(certificates), nil
}

func readIdentity(data []byte, password, keyPassword string) (identity, error) {
	if isJKS(data) {
		return readJKSIdentity(data, password, keyPassword)
	}
	if blocks := decodePEM(data); len(blocks) > 0 {
		return readPEMIdentity(blocks, keyPassword)
	}
	key, leaf, rest, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		return identity{}, explainPKCS12(err, "ssl.keystore.password")
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return identity{key: der, chain: rawOf(slices.Insert(rest, 0, leaf))}, err
}

func explainPKCS12(err error, passwordKey string) error {
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return fmt.Errorf("%s does not open the store", passwordKey)
	}
	return fmt.Errorf("this is not a JKS, PKCS12 or PEM store that can be read (%w); convert it to PEM", err)
}

func rawOf(certificates []*x509.Certificate) [][]byte {
	raw := make([][]byte, len(certificates))
	for i, certificate := range certificates {
		raw[i] = certificate.Raw
	}
	return raw
}

// loadJKS skips the integrity check for an empty password, as Java does.
func loadJKS(data []byte, password, passwordKey string) (keystore.KeyStore, error) {
	store := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	err := store.Load(bytes.NewReader(data), []byte(password))
	switch {
	case err == nil:
		return store, nil
	case !strings.Contains(err.Error(), "invalid digest"):
		return store, fmt.Errorf("the JKS store is damaged: %w", err)
	case password == "":
		return store, nil
	default:
		return store, fmt.Errorf("%s does not open the store", passwordKey)
	}
}

func readJKSCACertificates(data []byte, password string) ([][]byte, error) {
	store, err := loadJKS(data, password, "ssl.truststore.password")
	if err != nil {
		return nil, err
	}
	var certificates [][]byte
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			certificates = append(certificates, entry.Certificate.Content)
		} else if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			certificates = append(certificates, chain[0].Content)
		}
	}
	return certificates, nil
}

func readJKSIdentity(data []byte, password, keyPassword string) (identity, error) {
	store, err := loadJKS(data, password, "ssl.keystore.password")
	if err != nil {
		return identity{}, err
	}
	aliases := slices.DeleteFunc(store.Aliases(), func(alias string) bool { return !store.IsPrivateKeyEntry(alias) })
	if len(aliases) != 1 {
		return identity{}, fmt.Errorf("the store must hold one private key, and holds %d", len(aliases))
	}
	entry, err := store.GetPrivateKeyEntry(aliases[0], []byte(keyPassword))
	if err != nil {
		return identity{}, errKeyPassword
	}
	found := identity{key: entry.PrivateKey}
	for _, certificate := range entry.CertificateChain {
		found.chain = append(found.chain, certificate.Content)
	}
	return found, nil
}

var errKeyPassword = errors.New("ssl.key.password does not open the private key, or its cipher is not AES, 3DES or JKS's own")

func readPEMIdentity(blocks []pem.Block, keyPassword string) (identity, error) {
	found := identity{chain: certificatesOf(blocks)}
	i := slices.IndexFunc(blocks, func(b pem.Block) bool { return strings.HasSuffix(b.Type, "PRIVATE KEY") })
	if i < 0 || len(found.chain) == 0 {
		return identity{}, errors.New("a PEM key store needs a private key in PKCS #8 and its certificate")
	}
	// Go reads PKCS #1 and SEC 1 keys under any label.
	if found.key = blocks[i].Bytes; blocks[i].Type != "ENCRYPTED PRIVATE KEY" {
		return found, nil
	}
	var err error
	found.key, err = decryptKey(found.key, keyPassword)
	return found, err
}

var pemBlock = regexp.MustCompile(`-----BEGIN ([A-Z ]+)-----([A-Za-z0-9+/=\s]*)-----END`)

// decodePEM needs no line breaks, unlike encoding/pem: a property's continuation lines lose theirs.
func decodePEM(data []byte) []pem.Block {
	var blocks []pem.Block
	for _, match := range pemBlock.FindAllStringSubmatch(secrets.Text(data), -1) {
		if der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(match[2]), "")); err == nil {
			blocks = append(blocks, pem.Block{Type: match[1], Bytes: der})
		}
	}
	return blocks
}

func certificatesOf(blocks []pem.Block) [][]byte {
	var certificates [][]byte
	for _, block := range blocks {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, block.Bytes)
		}
	}
	return certificates
}

func encodePEM(label string, ders ...[]byte) string {
	var text strings.Builder
	for _, der := range ders {
		text.Write(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
	}
	return text.String()
}
