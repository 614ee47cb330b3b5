package clients

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// diagnosisLifetime is how long one look at a cluster explains its failures.
	diagnosisLifetime = 3 * time.Second
	// overtime is how long a diagnosis may go on after its caller's deadline.
	overtime = 2 * time.Second
)

// diagnosis is an error that already says what to do.
type diagnosis struct {
	text  string
	cause error
}

func (d *diagnosis) Error() string { return d.text }
func (d *diagnosis) Unwrap() error { return d.cause }

// Diagnose wraps the error of a request to the cluster with its likely cause and remedy.
// Where the error does not tell, it runs [Cluster.Check], for as long as ctx allows.
func (c Cluster) Diagnose(ctx context.Context, err error) error {
	if _, done := errors.AsType[*diagnosis](err); done || err == nil {
		return err
	}
	if advise(err) != "" {
		return &diagnosis{fmt.Sprintf("%s: %s", c, Explain(err)), err}
	}
	if c.checks == nil || !mayBeConnection(err) || errors.Is(ctx.Err(), context.Canceled) {
		return fmt.Errorf("%s: %w", c, err)
	}
	if ctx.Err() != nil {
		// The request used up its time, which is often just what needs explaining.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), overtime)
		defer cancel()
	}
	_, failure := c.checks.get(ctx, func() (string, time.Duration, error) {
		id, err := c.Check(ctx)
		return id, 0, err
	})
	if found, ok := errors.AsType[*diagnosis](failure); ok && (ctx.Err() == nil || errors.Is(err, context.DeadlineExceeded)) {
		return &diagnosis{found.text, err}
	}
	return fmt.Errorf("%s: %w", c, err)
}

// Explain is what [Cluster.Diagnose] can say without asking the cluster: the error's text, after any advice.
func Explain(err error) string {
	if _, done := errors.AsType[*diagnosis](err); !done && advise(err) != "" {
		return fmt.Sprintf("%s (%v)", advise(err), err)
	}
	return fmt.Sprint(err)
}

// mayBeConnection is false for what a broker said after authentication succeeded.
func mayBeConnection(err error) bool {
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return code == kerr.UnsupportedSaslMechanism || code == kerr.IllegalSaslState
	}
	_, credential := errors.AsType[*credentialError](err)
	_, stranger := errors.AsType[*strangerError](err)
	return !credential && !stranger && !errors.Is(err, context.Canceled) && !errors.Is(err, kgo.ErrClientClosed)
}

// advise explains the errors that speak for themselves, and returns "" for the rest.
func advise(err error) string {
	if refused, ok := errors.AsType[*kadm.AuthError](err); ok {
		err = refused.Err
	}
	const denied = "the engine's principal lacks an ACL on %s; grant the ACLs that docs/manual/permissions.md lists"
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return fmt.Sprintf(denied, "a topic")
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return fmt.Sprintf(denied, "a group")
	case errors.Is(err, kerr.ClusterAuthorizationFailed):
		return fmt.Sprintf(denied, "the cluster")
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return fmt.Sprintf(denied, "a transactional ID")
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "the broker rejected SASL authentication; check the username and the password, token or key"
	default:
		return adviseCertificate(err)
	}
}

func adviseCertificate(err error) string {
	if unknown, ok := errors.AsType[x509.UnknownAuthorityError](err); ok && unknown.Cert != nil {
		return fmt.Sprintf("the broker's certificate comes from an unknown CA, %q; give that CA certificate "+
			"(ca_cert, or ssl.truststore.location)", unknown.Cert.Issuer)
	}
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Sprintf("wrong host name: the broker's certificate is not for %s; connect by a name that it holds, or set server_name", wrong.Host)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "the broker's certificate has expired or is not valid yet; renew it, or correct the engine's clock"
	}
	return ""
}

func adviseDial(err error) string {
	if refusal, ok := errors.AsType[*proxyError](err); ok {
		return refusal.message
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Sprintf("the engine cannot resolve the name %s", lookup.Name)
	}
	if strings.Contains(err.Error(), "refused") {
		return "nothing listens there; check the port, and that the broker is running"
	}
	return "the engine cannot connect there; check the address, routes and firewalls"
}
