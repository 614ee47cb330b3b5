package clients

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// credentialTimeout bounds the wait for a token issuer or for AWS. It is
// below attemptTimeout, so that a check can name the party that is slow.
const credentialTimeout = 6 * time.Second

func newMechanism(auth *api.SASL, allowed Allowed, way route) (sasl.Mechanism, error) {
	scramAuth := func(context.Context) (scram.Auth, error) {
		password, err := allowed.password(auth)
		return scram.Auth{User: auth.Username, Pass: password}, err
	}
	switch auth.Mechanism {
	case api.Plain:
		return plain.Plain(func(context.Context) (plain.Auth, error) {
			password, err := allowed.password(auth)
			return plain.Auth{User: auth.Username, Pass: password}, err
		}), nil
	case api.ScramSHA256:
		return scram.Sha256(scramAuth), nil
	case api.ScramSHA512:
		return scram.Sha512(scramAuth), nil
	case api.OAuthBearer:
		return newOAuth(auth, allowed, way), nil
	case api.AWSMSKIAM:
		return newIAM(auth, allowed), nil
	case api.GSSAPI:
		return newKerberos(auth)
	default:
		return nil, &api.SourceError{Field: "sasl.mechanism", Message: fmt.Sprintf("this engine does not know %q", auth.Mechanism)}
	}
}

// credentialError is a failure to get the credentials for SASL authentication. It does not unwrap:
// an issuer's refused connection must not pass for the broker's.
type credentialError struct{ message string }

func (e *credentialError) Error() string { return e.message }

// markedMechanism makes a [credentialError] of whatever fails before the broker is asked.
type markedMechanism struct{ sasl.Mechanism }

// Authenticate begins SASL authentication.
func (m markedMechanism) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	session, first, err := m.Mechanism.Authenticate(ctx, host)
	if err != nil {
		return nil, nil, &credentialError{fmt.Sprintf("could not get the credentials for %s: %v", m.Name(), err)}
	}
	return session, first, nil
}
