package clientprops

import (
	"bytes"
	"crypto/cipher"
	"crypto/des"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"

	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/unicode"
)

var (
	oidPBES2 = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 13}
	// oidSHA1TripleDES is PBE-SHA1-3DES, which guides to Kafka recommend since older Java runtimes cannot read PBES2.
	oidSHA1TripleDES = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 1, 3}

	errKeyDamaged = errors.New("the encrypted private key is damaged")
)

// maxIterations is the limit of Java's own key stores.
const maxIterations = 5_000_000

// decryptKey opens an encrypted private key of PKCS #8.
func decryptKey(der []byte, password string) ([]byte, error) {
	var encrypted struct {
		Scheme pkix.AlgorithmIdentifier
		Data   []byte
	}
	if _, err := asn1.Unmarshal(der, &encrypted); err != nil {
		return nil, errKeyDamaged
	}
	switch scheme := encrypted.Scheme; {
	case scheme.Algorithm.Equal(oidSHA1TripleDES):
		return decryptTripleDES(scheme.Parameters.FullBytes, encrypted.Data, password)
	case !scheme.Algorithm.Equal(oidPBES2):
		return nil, fmt.Errorf("the private key is encrypted with the scheme %s, which is neither PBES2 nor PBE-SHA1-3DES; "+
			"convert it with `openssl pkcs8 -topk8 -v2 aes256`", scheme.Algorithm)
	}
	key, err := pkcs8.ParsePKCS8PrivateKey(der, []byte(password))
	if err != nil {
		return nil, errKeyPassword
	}
	return x509.MarshalPKCS8PrivateKey(key)
}

// decryptTripleDES is here because the libraries for PKCS #12 offer this scheme only for a whole store.
func decryptTripleDES(parameters, data []byte, password string) ([]byte, error) {
	var kdf pkcs12KDF
	if _, err := asn1.Unmarshal(parameters, &kdf); err != nil || kdf.Iterations > maxIterations || len(data) == 0 || len(data)%des.BlockSize != 0 {
		return nil, errKeyDamaged
	}
	secret, err := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().Bytes([]byte(password + "\x00"))
	if err != nil {
		return nil, errKeyPassword
	}
	const forKey, forIV = 1, 2
	block, err := des.NewTripleDESCipher(kdf.derive(secret, forKey, 3*des.BlockSize))
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(data))
	cipher.NewCBCDecrypter(block, kdf.derive(secret, forIV, des.BlockSize)).CryptBlocks(plain, data)
	// The parser ignores the padding after the key.
	key, err := x509.ParsePKCS8PrivateKey(plain)
	if err != nil {
		return nil, errKeyPassword
	}
	return x509.MarshalPKCS8PrivateKey(key)
}

// pkcs12KDF is the key derivation of RFC 7292, appendix B.2, with SHA-1.
type pkcs12KDF struct {
	Salt       []byte
	Iterations int
}

func (k pkcs12KDF) derive(secret []byte, purpose byte, size int) []byte {
	input := append(fillBlocks(k.Salt), fillBlocks(secret)...)
	var derived []byte
	for len(derived) < size {
		sum := sha1.Sum(append(bytes.Repeat([]byte{purpose}, sha1.BlockSize), input...))
		for range k.Iterations - 1 {
			sum = sha1.Sum(sum[:])
		}
		derived = append(derived, sum[:]...)
		// Each block of the input, as a big-endian number, grows by the repeated sum and by one.
		for start := 0; start < len(input); start += sha1.BlockSize {
			for i, carry := sha1.BlockSize-1, 1; i >= 0; i-- {
				carry += int(input[start+i]) + int(sum[i%sha1.Size])
				input[start+i], carry = byte(carry), carry>>8
			}
		}
	}
	return derived[:size]
}

// fillBlocks repeats the text up to a whole number of the hash's blocks.
func fillBlocks(text []byte) []byte {
	filled := make([]byte, (len(text)+sha1.BlockSize-1)/sha1.BlockSize*sha1.BlockSize)
	for i := range filled {
		filled[i] = text[i%len(text)]
	}
	return filled
}
