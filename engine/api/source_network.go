package api

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// DefaultClientID is the engine's client ID, unless a [Source] names another.
const DefaultClientID = "kafka-mirror"

// MaxBrokerAddresses bounds [Source.BrokerAddresses].
const MaxBrokerAddresses = 1000

// Proxy is a SOCKS5 proxy, or an HTTP proxy that allows CONNECT. It resolves the brokers' names.
type Proxy struct {
	// URL is socks5://HOST:PORT, http://HOST:PORT or https://HOST:PORT. socks5h means the same as socks5.
	URL             string `json:"url"`
	Username        string `json:"username,omitempty"`
	Password        Secret `json:"password,omitempty" writeOnly:"true"`
	PasswordVersion *int64 `json:"passwordVersion,omitempty"`
}

// maxSOCKSCredential is the most that RFC 1929 can carry of a username or a password.
const maxSOCKSCredential = 255

// check never quotes the URL, into which people put passwords.
func (p *Proxy) check() *SourceError {
	if p == nil {
		return nil
	}
	if strings.Contains(p.URL, "@") {
		return &SourceError{"proxy.url", "must hold no credentials; give them as the proxy's username and password"}
	}
	address, err := url.Parse(p.URL)
	if err != nil || !slices.Contains([]string{"socks5", "socks5h", "http", "https"}, address.Scheme) || !validAddress(address.Host) ||
		!strings.EqualFold(strings.TrimSuffix(p.URL, "/"), address.Scheme+"://"+address.Host) {
		return &SourceError{"proxy.url", "must be socks5://HOST:PORT, http://HOST:PORT or https://HOST:PORT"}
	}
	socks, tooLong := strings.HasPrefix(address.Scheme, "socks"), fmt.Sprintf("is longer than the %d bytes that SOCKS5 allows", maxSOCKSCredential)
	return cmp.Or(
		sourceFault(p.Username == "" && (p.Password != "" || p.PasswordVersion != nil), "proxy.username", "is needed with a password"),
		sourceFault(!socks && strings.Contains(p.Username, ":"), "proxy.username", "cannot hold a colon for an HTTP proxy"),
		sourceFault(socks && len(p.Username) > maxSOCKSCredential, "proxy.username", tooLong),
		sourceFault(socks && len(p.Password) > maxSOCKSCredential, "proxy.password", tooLong),
	)
}

func checkBrokerAddresses(addresses map[string]string) *SourceError {
	const field = "brokerAddresses"
	if len(addresses) > MaxBrokerAddresses {
		return &SourceError{field, fmt.Sprintf("has %d entries; the limit is %d", len(addresses), MaxBrokerAddresses)}
	}
	seen := map[string]bool{}
	for _, advertised := range slices.Sorted(maps.Keys(addresses)) {
		fault := cmp.Or(
			checkAddress(field, advertised),
			checkAddress(field, addresses[advertised]),
			sourceFault(seen[strings.ToLower(advertised)], field, fmt.Sprintf("names %s twice; the letter case of a host makes no difference", advertised)),
		)
		if fault != nil {
			return fault
		}
		seen[strings.ToLower(advertised)] = true
	}
	return nil
}

// checkLabel is for a text that brokers compare exactly, and write into their logs.
func checkLabel(field, text string) *SourceError {
	return sourceFault(text != strings.TrimSpace(text) || strings.ContainsFunc(text, unicode.IsControl), field,
		"must hold no control character, and neither begin nor end with a space")
}
