package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clientprops"
)

// networkFlags say how the engine reaches a source. Each takes the place of its keys in --mirror-config.
type networkFlags struct {
	clientID, rack, proxy string
	addresses             []string
}

func (f *networkFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(nonEmpty{&f.clientID}, "source-client-id", "the engine's client `ID` on the source (default "+api.DefaultClientID+")")
	flags.Var(nonEmpty{&f.rack}, "source-rack", "fetch from the source's replicas in this `RACK`")
	flags.StringSliceVar(&f.addresses, "source-broker-addresses", nil, "where the engine reaches the source's brokers, as a `LIST` of ADVERTISED=REACHABLE")
	flags.Var(nonEmpty{&f.proxy}, "source-proxy", "the `URL` of a SOCKS5 or HTTP proxy to the source; one with a password belongs in --mirror-config")
}

func (f *networkFlags) given() bool {
	return cmp.Or(f.clientID, f.rack, f.proxy) != "" || len(f.addresses) > 0
}

func (f *networkFlags) applyTo(source *api.Source) error {
	source.ClientID, source.Rack = cmp.Or(f.clientID, source.ClientID), cmp.Or(f.rack, source.Rack)
	if f.proxy != "" {
		// The file's password is for the file's proxy.
		source.Proxy = &api.Proxy{URL: f.proxy}
	}
	addresses, err := clientprops.BrokerAddresses(f.addresses)
	if err != nil {
		return fmt.Errorf("--source-broker-addresses: %w", err)
	}
	if addresses != nil {
		source.BrokerAddresses = addresses
	}
	return nil
}
