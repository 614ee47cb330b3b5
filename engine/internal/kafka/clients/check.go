package clients

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
)

const (
	// attemptTimeout is for one connection with its authentication, probeTimeout for finding out why that failed.
	attemptTimeout = 8 * time.Second
	probeTimeout   = 4 * time.Second
)

// Check authenticates at a bootstrap server and at every broker that the cluster
// advertises, and returns the cluster's ID. Its error is already diagnosed.
// It takes at most two attempts and one probe.
func (c Cluster) Check(ctx context.Context) (clusterID string, err error) {
	if len(c.servers) == 0 {
		return "", errors.New("no bootstrap server was given")
	}
	metadata, errs := c.askAll(ctx, c.servers, true)
	if metadata == nil {
		// A server that answered something tells more than one that is down.
		i := max(slices.IndexFunc(errs, func(err error) bool { return !dialFailed(err) }), 0)
		return "", c.explain(ctx, c.servers[i], errs[i], "")
	}
	addresses := advertised(metadata)
	errs = c.askBrokers(ctx, metadata)
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return "", c.explain(ctx, addresses[i], errs[i], fmt.Sprintf(
			"%s answers, but one of its advertised listeners is unreachable (see the broker's advertised.listeners): ", c))
	}
	return lookup.Text(metadata.ClusterID), nil
}

func advertised(metadata *kmsg.MetadataResponse) []string {
	addresses := make([]string, len(metadata.Brokers))
	for i, broker := range metadata.Brokers {
		addresses[i] = net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
	}
	return addresses
}

func dialFailed(err error) bool {
	operation, ok := errors.AsType[*net.OpError](err)
	return ok && operation.Op == "dial"
}

// askBrokers returns the error of each advertised broker. An address that leads to another cluster, as a wrong map can, is one.
func (c Cluster) askBrokers(ctx context.Context, metadata *kmsg.MetadataResponse) []error {
	answers, errs := c.askEach(ctx, advertised(metadata), false)
	for i, answer := range answers {
		if answer != nil && lookup.Text(answer.ClusterID) != lookup.Text(metadata.ClusterID) {
			errs[i] = &strangerError{lookup.Text(answer.ClusterID), lookup.Text(metadata.ClusterID)}
		}
	}
	return errs
}

// strangerError is an answer from a broker of another cluster.
type strangerError struct{ found, want string }

func (e *strangerError) Error() string {
	return fmt.Sprintf("the broker there belongs to cluster %s, and not to cluster %s", e.found, e.want)
}

// askAll is askEach for one answer, which is nil if there is none.
func (c Cluster) askAll(ctx context.Context, addresses []string, oneIsEnough bool) (metadata *kmsg.MetadataResponse, errs []error) {
	answers, errs := c.askEach(ctx, addresses, oneIsEnough)
	return cmp.Or(answers...), errs
}

// askEach asks all addresses for metadata at once, and returns the answer or error of each. If one is enough, the first answer ends the rest.
func (c Cluster) askEach(ctx context.Context, addresses []string, oneIsEnough bool) ([]*kmsg.MetadataResponse, []error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	answers, errs := make([]*kmsg.MetadataResponse, len(addresses)), make([]error, len(addresses))
	var group sync.WaitGroup
	for i, address := range addresses {
		group.Go(func() {
			answer, err := c.ask(ctx, address, lookup.Metadata([]string{}))
			if errs[i] = err; err != nil {
				return
			}
			if answers[i], _ = answer.(*kmsg.MetadataResponse); oneIsEnough {
				cancel()
			}
		})
	}
	group.Wait()
	return answers, errs
}

// ask sends one request on a connection of its own.
func (c Cluster) ask(ctx context.Context, address string, request kmsg.Request) (kmsg.Response, error) {
	c.servers, c.log, c.hangs = []string{address}, nil, nil
	// A handshake heeds only the client's context, not the request's.
	client, err := c.NewClient(kgo.RequestRetries(0), kgo.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	response, err := client.SeedBrokers()[0].Request(ctx, request)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return response, err
}

func (c Cluster) explain(ctx context.Context, address string, err error, preamble string) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return fmt.Errorf("%s: %w", c, ctx.Err())
	}
	advice := advise(err)
	if advice == "" && mayBeConnection(err) {
		advice = c.probe(ctx, address, err)
	}
	where := preamble + c.route.describe(address)
	if advice == "" {
		return &diagnosis{fmt.Sprintf("%s: %v", where, err), err}
	}
	if _, guess := errors.AsType[*kgo.ErrFirstReadEOF](err); guess || strings.Contains(err.Error(), advice) {
		return &diagnosis{fmt.Sprintf("%s: %s", where, advice), err}
	}
	return &diagnosis{fmt.Sprintf("%s: %s (%v)", where, advice, err), err}
}

// noMechanism is for a SASL handshake that only asks. Every listener answers one, with or without SASL.
const noMechanism = "NONE"

// probe finds out what a listener speaks. It sends no password or token.
func (c Cluster) probe(ctx context.Context, address string, err error) string {
	if dialFailed(err) {
		return adviseDial(err)
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	mechanism := noMechanism
	if c.auth != nil {
		mechanism = c.auth.Name()
	}
	response, err := c.anonymous(c.tls).ask(ctx, address, &kmsg.SASLHandshakeRequest{Mechanism: mechanism})
	if handshake, ok := response.(*kmsg.SASLHandshakeResponse); ok && err == nil {
		return c.adviseSASL(handshake)
	}
	if advice := c.probeTransport(ctx, address); advice != "" {
		return advice
	}
	if ctx.Err() != nil {
		return "no answer came in time; check the address, routes and firewalls, and that the broker is not frozen"
	}
	if !c.route.direct(address) {
		return "the listener does not answer as a Kafka broker; check the port, and that the tunnel's far end reaches the broker"
	}
	return "the listener does not answer as a Kafka broker; check the port"
}

// anonymous returns the cluster without SASL, and with other TLS settings.
func (c Cluster) anonymous(config *tls.Config) Cluster {
	return Cluster{route: c.route, clientID: c.clientID, tls: config}
}

func (c Cluster) adviseSASL(handshake *kmsg.SASLHandshakeResponse) string {
	offered := strings.Join(handshake.SupportedMechanisms, ", ")
	switch handshake.ErrorCode {
	case kerr.IllegalSaslState.Code:
		if c.auth != nil {
			return "the listener does not use SASL; leave sasl out, or use the port of a SASL listener"
		}
	case kerr.UnsupportedSaslMechanism.Code:
		if c.auth == nil {
			return "the listener requires SASL authentication, and none is configured; it offers " + offered
		}
		return fmt.Sprintf("the listener refuses the mechanism %s; it offers %s", c.auth.Name(), offered)
	}
	return ""
}

func (c Cluster) probeTransport(ctx context.Context, address string) string {
	if c.tls != nil {
		if _, err := c.anonymous(nil).ask(ctx, address, &kmsg.SASLHandshakeRequest{Mechanism: noMechanism}); err == nil {
			return "the listener speaks plaintext, and TLS is configured; turn TLS off, or use the port of a TLS listener"
		}
	}
	version, wantsCertificate := c.probeTLS(ctx, address)
	switch {
	case version == 0:
		return ""
	case c.tls == nil:
		return "the listener speaks TLS, and plaintext is configured; turn TLS on (tls = {}, or security.protocol=SSL or SASL_SSL)"
	case version < c.tls.MinVersion:
		return "the listener does not offer TLS 1.3; add it to the broker's ssl.enabled.protocols, or allow TLSv1.2 (min_version, or ssl.enabled.protocols)"
	case !wantsCertificate:
		return ""
	case c.tls.GetClientCertificate == nil:
		return "the listener needs a client certificate, and none is configured"
	default:
		return "the listener refuses the client certificate; it must be unexpired, and be signed by a CA that the broker trusts"
	}
}

// probeTLS only does the handshake and sends no data, so it need not verify the peer. Without TLS, the version is 0.
func (c Cluster) probeTLS(ctx context.Context, address string) (version uint16, wantsCertificate bool) {
	trustful := c.anonymous(&tls.Config{
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			version = state.Version
			return nil
		},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			wantsCertificate = true
			return &tls.Certificate{}, nil
		},
	})
	if conn, err := trustful.dial(ctx, "tcp", address); err == nil {
		_ = conn.Close()
	}
	return version, wantsCertificate
}
