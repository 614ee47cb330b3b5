package clients

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/child"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/securitytest"
)

func closedPort(t *testing.T) string {
	t.Helper()
	port, err := child.ReservePort(t.Context())
	must.Succeed(t, err)
	t.Cleanup(port.Release)
	return port.Address()
}

// silentPort completes TCP handshakes and never answers.
func silentPort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func TestCheckNeedsOnlyOneBootstrapServer(t *testing.T) {
	t.Parallel()
	fake, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.ClusterID("east"))
	must.Succeed(t, err)
	defer fake.Close()
	if id, err := Plaintext(silentPort(t), closedPort(t), fake.ListenAddrs()[0]).Check(t.Context()); id != "east" {
		t.Errorf("got %q, %v", id, err)
	}
}

func TestSkippingTheHostnameStillChecksTheCA(t *testing.T) {
	t.Parallel()
	fake, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(authority.Issue("broker", "other.invalid").Serve()))
	must.Succeed(t, err)
	defer fake.Close()
	check := func(ca *securitytest.Identity) error {
		cluster, err := Own(api.Source{BootstrapServers: fake.ListenAddrs(), TLS: &api.TLS{CACert: ca.CertPEM, SkipHostnameVerification: true}})
		must.Succeed(t, err)
		_, err = cluster.Check(t.Context())
		return err
	}
	must.Succeed(t, check(authority))
	wantError(t, check(securitytest.NewAuthority("stranger")), "unknown CA")
}

func TestDiagnosisExplainsAndKeepsTheCause(t *testing.T) {
	t.Parallel()
	down := Plaintext(closedPort(t))
	for cause, want := range map[error]string{
		io.EOF:                        "nothing listens there",
		kerr.GroupAuthorizationFailed: "lacks an ACL on a group",
		kerr.NotLeaderForPartition:    "NOT_LEADER_FOR_PARTITION",
	} {
		err := down.Diagnose(t.Context(), cause)
		if wantError(t, err, want); !errors.Is(err, cause) {
			t.Errorf("%v lost its cause", err)
		}
	}
}

func TestDiagnosisOfASilentServerEndsAfterTheCallersDeadline(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	wantError(t, Plaintext(silentPort(t)).Diagnose(ctx, ctx.Err()), "no answer came in time")
}

func TestCallersShareOneResultUntilItIsStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, loads := newCached[int](time.Minute), 0
		get := func() {
			_, _ = cache.get(t.Context(), func() (int, time.Duration, error) {
				time.Sleep(time.Second)
				loads++
				return 0, 0, io.EOF
			})
		}
		var callers sync.WaitGroup
		for range 100 {
			callers.Go(get)
		}
		callers.Wait()
		time.Sleep(time.Minute)
		if get(); loads != 2 {
			t.Errorf("%d loads, want 2", loads)
		}
	})
}

func TestClientLogNeitherFloodsNorDescribesRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var text strings.Builder
		log := newClientLog(slog.New(slog.NewTextHandler(&text, &slog.HandlerOptions{Level: slog.LevelDebug})))
		for range 100 {
			log.Log(kgo.LogLevelWarn, "trouble")
			log.Log(kgo.LogLevelDebug, "request")
			time.Sleep(time.Second)
		}
		if strings.Count(text.String(), "trouble") != 2 || strings.Contains(text.String(), "request") {
			t.Errorf("100 seconds gave:\n%s", &text)
		}
	})
}

func issuerAt(url string) *issuer {
	return newIssuer(&api.SASL{Username: "u", Password: password, OAuth: &api.OAuth{TokenURL: url, CACert: authority.CertPEM}}, Allowed{}, route{})
}

func TestIssuersRefusalIsReportedWithoutItsBody(t *testing.T) {
	t.Parallel()
	server := securitytest.NewIssuer(authority)
	defer server.Close()
	_, err := issuerAt(server.URL).token(t.Context())
	wantError(t, err, "HTTP 401, invalid_client")
}

func TestSecretDoesNotFollowAnIssuersRedirect(t *testing.T) {
	t.Parallel()
	var followed atomic.Bool
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer target.Close()
	server := httptest.NewServer(http.RedirectHandler(target.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	_, err := issuerAt(server.URL).token(t.Context())
	if wantError(t, err, "HTTP 307"); followed.Load() {
		t.Error("the redirect was followed")
	}
}

func TestValidTokenBridgesAnOutageOfTheIssuer(t *testing.T) {
	t.Parallel()
	server := securitytest.NewIssuer(authority)
	defer server.Close()
	server.Accept("u", password)
	tokens := issuerAt(server.URL)
	first, err := tokens.token(t.Context())
	must.Succeed(t, err)
	server.Accept("u", "another")
	renew := func(expiry time.Time) (string, error) {
		tokens.tokens.until, tokens.last.Expiry = time.Time{}, expiry
		return tokens.token(t.Context())
	}
	if second, err := renew(time.Now().Add(time.Hour)); second != first {
		t.Errorf("the valid token was dropped: %v", err)
	}
	_, err = renew(time.Now())
	wantError(t, err, "gave no token")
}
