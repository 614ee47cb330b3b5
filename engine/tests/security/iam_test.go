package security_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/securitytest"
)

const region = "eu-west-1"

// fakeMSK is kfake with a login that only the keys pass, by the AWS SDK's own signer.
func fakeMSK(t *testing.T, keys aws.Credentials) (*kafkatest.Cluster, *atomic.Int64) {
	t.Helper()
	fake, err := kfake.NewCluster(kfake.NumBrokers(1))
	must.Succeed(t, err)
	t.Cleanup(fake.Close)
	fake.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
		if request.(*kmsg.SASLHandshakeRequest).Mechanism != string(api.AWSMSKIAM) {
			response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return response, nil, true
	})
	logins := new(atomic.Int64)
	fake.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if signedBy(keys, request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes) {
			logins.Add(1)
			response.SASLAuthBytes = []byte(`{"version":"2020_10_22"}`)
		} else {
			response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		}
		return response, nil, true
	})
	return kafkatest.Connect(fake.ListenAddrs()), logins
}

// signedBy signs the same request again; it is never sent.
func signedBy(keys aws.Credentials, message []byte) bool {
	var login struct {
		Host, Action string
		Date         string `json:"x-amz-date"`
		Expires      string `json:"x-amz-expires"`
		Signature    string `json:"x-amz-signature"`
	}
	if json.Unmarshal(message, &login) != nil {
		return false
	}
	at, _ := time.Parse("20060102T150405Z", login.Date)
	query := url.Values{"Action": {login.Action}, "X-Amz-Expires": {login.Expires}}
	request, _ := http.NewRequest(http.MethodGet, "https://"+login.Host+"/?"+query.Encode(), nil)
	const emptyBody = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	signed, _, err := signer.NewSigner().PresignHTTP(context.Background(), keys, request, emptyBody, "kafka-cluster", region, at)
	address, _ := url.Parse(signed)
	return err == nil && address.Query().Get("X-Amz-Signature") == login.Signature
}

// fakeSTS grants the keys for one role.
func fakeSTS(t *testing.T, role string, keys aws.Credentials) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.PostFormValue("RoleArn") != role || r.PostFormValue("ExternalId") != "outside" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		_, _ = fmt.Fprintf(w, "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>"+
			"<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>",
			keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestMSKIAMMirrorsFromAFake(t *testing.T) {
	t.Parallel()
	const role = "arn:aws:iam::000000000000:role/mirror"
	given := aws.Credentials{AccessKeyID: "GIVEN", SecretAccessKey: "given-secret", SessionToken: "given-token"}
	own := aws.Credentials{AccessKeyID: "OWN", SecretAccessKey: "own-secret"}
	assumed := aws.Credentials{AccessKeyID: "ASSUMED", SecretAccessKey: "assumed-secret", SessionToken: "assumed-token"}
	engine := startEngine(t, securitytest.Shared(t).Destination, enginetest.Options{Args: []string{"--allow-cloud-identity"}, Env: []string{
		"AWS_REGION=" + region, "AWS_ACCESS_KEY_ID=" + own.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + own.SecretAccessKey,
		"AWS_ENDPOINT_URL_STS=" + fakeSTS(t, role, assumed),
	}})
	for keys, login := range map[aws.Credentials]api.SASL{
		given:   {Username: given.AccessKeyID, Password: api.Secret(given.SecretAccessKey), AWS: &api.AWS{SessionToken: api.Secret(given.SessionToken)}},
		own:     {},
		assumed: {AWS: &api.AWS{RoleARN: role, ExternalID: "outside", Region: region}},
	} {
		t.Run(keys.AccessKeyID, func(t *testing.T) {
			source, logins := fakeMSK(t, keys)
			topic, spec := filledTopic(t, source), enginetest.Spec(source)
			spec.Source.SASL = passwordLogin(api.AWSMSKIAM, keys.AccessKeyID, "wrong")
			_, err := engine.API(t).PutMirror(t.Context(), "refused", spec, api.Options{})
			must.Mention(t, fmt.Sprint(err), "refused the login")

			login.Mechanism, spec.Source.SASL = api.AWSMSKIAM, &login
			mirror := engine.CreateMirror(t, spec, topic)
			mirror.WaitCaughtUp(t, source, topic)
			mirror.Run(t, api.CommandStop)
			if logins.Load() == 0 {
				t.Error("the engine never logged in")
			}
		})
	}
}
