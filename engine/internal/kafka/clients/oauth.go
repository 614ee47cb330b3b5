package clients

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// issuerPause is the least time between two requests for a token.
const issuerPause = time.Second

func newOAuth(auth *api.SASL, allowed Allowed, way route) sasl.Mechanism {
	token := func(context.Context) (string, error) { return allowed.read(auth.OAuth.TokenFile) }
	if auth.OAuth.TokenFile == "" {
		token = newIssuer(auth, allowed, way).token
	}
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		value, err := token(ctx)
		return oauth.Auth{Token: value, Extensions: auth.OAuth.Extensions}, err
	})
}

// issuer gets tokens by OAuth's client credentials grant.
type issuer struct {
	auth    *api.SASL
	allowed Allowed
	client  *http.Client
	tokens  *cached[string]
	// last is guarded by tokens.
	last *oauth2.Token
}

func newIssuer(auth *api.SASL, allowed Allowed, way route) *issuer {
	client := &http.Client{
		Transport: issuerTransport(auth.OAuth, way),
		// A redirect would take the secret to an address that nobody configured.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &issuer{auth: auth, allowed: allowed, client: client, tokens: newCached[string](issuerPause)}
}

// issuerTransport takes the source's route, if that covers the issuer, and else the proxy of the engine's
// environment. An issuer without TLS is on loopback, and no route may lead its secret off the machine.
func issuerTransport(settings *api.OAuth, way route) *http.Transport {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trusting(settings.CACert), DisableKeepAlives: true}
	address, err := url.Parse(settings.TokenURL)
	if err == nil && address.Scheme == "https" && !way.direct(net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "443"))) {
		transport.Proxy = nil
		transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			// The transport lets a dial outlive its request.
			ctx, cancel := context.WithTimeout(ctx, dialTimeout)
			defer cancel()
			return way.dial(ctx, network, address)
		}
	}
	return transport
}

// token renews at half of a token's life, since a broker ends a session with
// its token. The other half bridges an outage of the issuer.
func (i *issuer) token(ctx context.Context) (string, error) {
	return i.tokens.get(ctx, func() (string, time.Duration, error) {
		token, err := i.request(ctx)
		if err == nil {
			i.last = token
			return token.AccessToken, time.Until(token.Expiry) / 2, nil
		}
		if i.last != nil && time.Until(i.last.Expiry) > 2*issuerPause {
			return i.last.AccessToken, 0, nil
		}
		return "", 0, err
	})
}

func (i *issuer) request(ctx context.Context) (*oauth2.Token, error) {
	settings := i.auth.OAuth
	config := clientcredentials.Config{ClientID: i.auth.Username, TokenURL: settings.TokenURL, Scopes: settings.Scopes}
	var err error
	if settings.AssertionFile == "" {
		config.ClientSecret, err = i.allowed.password(i.auth)
	} else {
		var assertion string
		assertion, err = i.allowed.read(settings.AssertionFile)
		config.AuthStyle = oauth2.AuthStyleInParams
		config.EndpointParams = url.Values{
			"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
			"client_assertion":      {assertion},
		}
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, i.client), credentialTimeout)
	defer cancel()
	token, err := config.Token(ctx)
	if err != nil {
		return nil, explainIssuer(settings.TokenURL, err)
	}
	return token, nil
}

var oauthErrorCode = regexp.MustCompile(`^(invalid|unauthorized|unsupported|access)_[a-z_]{1,20}$`)

// explainIssuer leaves out the reply's body: it may repeat the secret, or be a page that the API's caller should not see.
func explainIssuer(address string, err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		answer := fmt.Sprintf("HTTP %d", refusal.Response.StatusCode)
		if oauthErrorCode.MatchString(refusal.ErrorCode) {
			answer += ", " + refusal.ErrorCode
		}
		return fmt.Errorf("the issuer at %s gave no token (%s); check the URL, the client's ID and secret or assertion, and the scopes", address, answer)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("the issuer at %s cannot be reached: %w", address, failure.Err)
	}
	return fmt.Errorf("the reply of %s holds no token; is that the issuer's token endpoint?", address)
}
