package clientprops

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// Java's clients have no key for a map of addresses or for a proxy, so those are the engine's own.
const addressesKey = "broker.addresses"

// label takes a name that brokers compare exactly. With a slip in it, a quota or a rack would silently not apply.
func (s *settings) label(key string) string {
	value := s.take(key)
	if decoration.MatchString(value) {
		s.failf("%s: quotes and a comment at the line's end would be part of the name; remove them", key)
	}
	return value
}

func (s *settings) brokerAddresses() map[string]string {
	addresses, err := BrokerAddresses(splitList(s.take(addressesKey)))
	if err != nil {
		s.failf("%s: %w", addressesKey, err)
	}
	return addresses
}

// BrokerAddresses reads pairs of the form ADVERTISED=REACHABLE. It returns nil for none.
func BrokerAddresses(pairs []string) (map[string]string, error) {
	if len(pairs) == 0 {
		return nil, nil
	}
	addresses := map[string]string{}
	for i, pair := range pairs {
		advertised, reachable, found := strings.Cut(pair, "=")
		if !found || strings.Contains(reachable, "=") {
			return nil, errors.New("an entry is ADVERTISED=REACHABLE, both as host:port, and commas separate the entries")
		}
		if addresses[strings.TrimSpace(advertised)] = strings.TrimSpace(reachable); len(addresses) == i {
			return nil, fmt.Errorf("entry %d repeats an advertised address", i+1)
		}
	}
	return addresses, nil
}

func (s *settings) proxy() *api.Proxy {
	proxy := api.Proxy{URL: s.take("proxy.url"), Username: s.take("proxy.username"), Password: api.Secret(s.take("proxy.password"))}
	if proxy == (api.Proxy{}) {
		return nil
	}
	return &proxy
}
