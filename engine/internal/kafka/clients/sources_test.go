package clients

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/secrets"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/statetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/securitytest"
)

const password = "planted-password"

var authority = securitytest.NewAuthority("ca")

func withKeys(t *testing.T, fills ...byte) *Sources {
	t.Helper()
	var text strings.Builder
	for _, fill := range fills {
		fmt.Fprintln(&text, base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{fill}, 32)))
	}
	keys, err := secrets.ReadKeys(securitytest.File(t, text.String()))
	must.Succeed(t, err)
	return &Sources{Keys: keys}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), password) {
		t.Errorf("got %v, want an error with %q and no secret", err, text)
	}
}

func oauthSource(secret api.Secret) api.Source {
	return api.Source{
		BootstrapServers: []string{"a.invalid:1", "b.invalid:1"}, TLS: &api.TLS{CACert: authority.CertPEM},
		SASL: &api.SASL{Mechanism: api.OAuthBearer, Username: "u", Password: secret, OAuth: &api.OAuth{TokenURL: "https://issuer.invalid"}},
	}
}

func stored(t *testing.T, sources *Sources, source api.Source, previous *state.Mirror) state.Mirror {
	t.Helper()
	prepared, err := sources.Prepare("m", source, previous)
	must.Succeed(t, errors.Join(err, prepared.Unusable))
	if record := append(encode(prepared.Public), prepared.Secrets...); bytes.Contains(record, []byte(password)) || !prepared.Changed {
		t.Fatalf("changed: %t, to store: %q", prepared.Changed, record)
	}
	return state.Mirror{Name: "m", Generation: 7, Spec: api.MirrorSpec{Source: prepared.Public}, Secrets: prepared.Secrets}
}

func TestUnchangedSourceKeepsItsRecord(t *testing.T) {
	sources := withKeys(t, 1)
	mirror := stored(t, sources, oauthSource(password), nil)
	for _, secret := range []api.Secret{"", password} {
		p, err := sources.Prepare("m", oauthSource(secret), &mirror)
		if err != nil || p.Changed || p.Unusable != nil || !bytes.Equal(p.Secrets, mirror.Secrets) {
			t.Errorf("got %+v, %v", p, err)
		}
	}
	if values, _ := sources.unseal(stored(t, sources, oauthSource("new"), &mirror)); values["sasl.password"] != "new" {
		t.Error("a new password was not stored")
	}
}

func TestSecretLeftOutIsKeptForTheSameRecipient(t *testing.T) {
	sources := withKeys(t, 1)
	mirror := stored(t, sources, oauthSource(password), nil)
	next := oauthSource("")
	next.BootstrapServers, next.SASL.OAuth.Scopes = []string{"b.invalid:1", "a.invalid:1"}, []string{"kafka"}
	next.ClientID, next.Rack, next.BrokerAddresses = "c", "r", map[string]string{}
	if values, err := sources.unseal(stored(t, sources, next, &mirror)); values["sasl.password"] != password {
		t.Errorf("the password was lost: %v", err)
	}
}

func TestStoredSecretNeverGoesToAnotherRecipient(t *testing.T) {
	sources := withKeys(t, 1)
	mirror := stored(t, sources, oauthSource(password), nil)
	for name, change := range map[string]func(*api.Source){
		"added server":   func(s *api.Source) { s.BootstrapServers = append(s.BootstrapServers, "c.invalid:1") },
		"proxy":          func(s *api.Source) { s.Proxy = &api.Proxy{URL: "socks5://c.invalid:1"} },
		"mapped address": func(s *api.Source) { s.BrokerAddresses = map[string]string{"a.invalid:1": "c.invalid:1"} },
		"no TLS":         func(s *api.Source) { s.TLS = nil },
		"other CA":       func(s *api.Source) { s.TLS.CACert = "" },
		"server name":    func(s *api.Source) { s.TLS.ServerName = "c.invalid" },
		"any host name":  func(s *api.Source) { s.TLS.SkipHostnameVerification = true },
		"mechanism":      func(s *api.Source) { s.SASL.Mechanism, s.SASL.OAuth = api.Plain, nil },
		"token URL":      func(s *api.Source) { s.SASL.OAuth.TokenURL = "https://other.invalid" },
		"issuer's trust": func(s *api.Source) { s.SASL.OAuth.CACert = authority.CertPEM },
	} {
		t.Run(name, func(t *testing.T) {
			next := oauthSource("")
			change(&next)
			prepared, err := sources.Prepare("m", next, &mirror)
			must.Succeed(t, err)
			wantError(t, prepared.Unusable, "must be given again")
			if !prepared.Changed || prepared.Secrets != nil {
				t.Errorf("got %+v", prepared)
			}
			edited := mirror
			edited.Spec.Source = next
			_, err = sources.Open(edited)
			wantError(t, err, "altered")
		})
	}
	mirror.Name = "other"
	_, err := sources.Open(mirror)
	wantError(t, err, "another mirror")
}

func TestAProxysPasswordNeverGoesToAnotherProxy(t *testing.T) {
	sources := withKeys(t, 1)
	behind := func(url string, secret api.Secret) api.Source {
		return api.Source{BootstrapServers: []string{"a.invalid:1"}, Proxy: &api.Proxy{URL: url, Username: "u", Password: secret}}
	}
	mirror := stored(t, sources, behind("https://p.invalid:1", password), nil)
	for _, url := range []string{"https://q.invalid:1", "http://p.invalid:1"} {
		prepared, err := sources.Prepare("m", behind(url, ""), &mirror)
		must.Succeed(t, err)
		wantError(t, prepared.Unusable, "source.proxy.password: must be given again")
	}
}

func TestMissingSecretLeavesAPlanPossible(t *testing.T) {
	sources := withKeys(t, 1)
	prepared, err := sources.Prepare("m", oauthSource(""), nil)
	must.Succeed(t, err)
	wantError(t, prepared.Unusable, "source.sasl.password: is needed")

	mirror, next := stored(t, sources, oauthSource(password), nil), oauthSource("")
	next.SASL.PasswordVersion = new(int64(2))
	prepared, err = sources.Prepare("m", next, &mirror)
	must.Succeed(t, err)
	wantError(t, prepared.Unusable, "new version")

	_, err = new(Sources).Prepare("m", oauthSource(""), nil)
	wantError(t, err, "--secret-key-file")
}

func TestLostKeyBlocksOnlyTheConnection(t *testing.T) {
	mirror := stored(t, withKeys(t, 1), oauthSource(password), nil)
	for _, sources := range []*Sources{withKeys(t, 2), {}} {
		prepared, err := sources.Prepare("m", oauthSource(""), &mirror)
		wantError(t, prepared.Unusable, "not in this engine's --secret-key-file")
		if err != nil || prepared.Changed || !bytes.Equal(prepared.Secrets, mirror.Secrets) {
			t.Errorf("got %+v, %v", prepared, err)
		}
	}
	_, err := withKeys(t, 2).Open(stored(t, withKeys(t, 2), oauthSource(password), &mirror))
	must.Succeed(t, err)
}

func TestResealMovesSecretsToTheFirstKey(t *testing.T) {
	store, home := statetest.New(), state.MirrorHome("m")
	mirror := stored(t, withKeys(t, 1), oauthSource(password), nil)
	store.Put(func(tx *state.Tx) { state.Mirrors.Put(tx, home, "", mirror) })
	rotated, onlyNew := withKeys(t, 2, 1), withKeys(t, 2)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { rotated.Reseal(ctx, store, slog.New(slog.DiscardHandler)) })
	kafkatest.Eventually(t, "the old key is no longer needed", func() error {
		latest, _ := state.Mirrors.Get(store.View(), home, "")
		if latest.Generation != mirror.Generation {
			t.Fatalf("the generation became %d", latest.Generation)
		}
		_, err := onlyNew.Open(latest)
		return err
	})
}

func TestUnreadableSecretIsRefusedWithoutQuotingIt(t *testing.T) {
	client := authority.Issue("client")
	kerberos := func(config, keytab string) *api.SASL {
		return &api.SASL{Mechanism: api.GSSAPI, Username: "u@R", Kerberos: &api.Kerberos{Config: config, Keytab: api.Secret(keytab)}}
	}
	for want, source := range map[string]api.Source{
		"holds no private key": {TLS: &api.TLS{ClientCert: client.CertPEM, ClientKey: password}},
		"does not go with":     {TLS: &api.TLS{ClientCert: client.CertPEM, ClientKey: api.Secret(authority.KeyPEM)}},
		"is not a keytab":      {SASL: kerberos("[libdefaults]", base64.StdEncoding.EncodeToString([]byte("\x05\x02\x00\x00\x10\x00"+password)))},
		"not a valid krb5":     {SASL: kerberos("[realms]\n}\n", "x")},
	} {
		_, err := withKeys(t, 1).Prepare("m", source, nil)
		wantError(t, err, want)
	}
}

func TestEnginesSurroundingsNeedTheOperatorsFlag(t *testing.T) {
	dir := t.TempDir()
	allowed := Allowed{Directories: []string{dir}, Variables: []string{"ALLOWED"}, CloudIdentity: true}
	file := func(path string) api.SASL { return api.SASL{Mechanism: api.Plain, Username: "u", PasswordFile: path} }
	for _, c := range []struct {
		auth      api.SASL
		flag      string
		allowable bool
	}{
		{file(dir + "/password"), "--allow-source-dir", true},
		{file(dir + "/../password"), "--allow-source-dir", false},
		{file(dir + "-sibling/password"), "--allow-source-dir", false},
		{file("password"), "--allow-source-dir", false},
		{api.SASL{Mechanism: api.OAuthBearer, OAuth: &api.OAuth{TokenFile: dir + "/token"}}, "--allow-source-dir", true},
		{api.SASL{Mechanism: api.OAuthBearer, Username: "u", OAuth: &api.OAuth{AssertionFile: dir + "/jwt"}}, "--allow-source-dir", true},
		{api.SASL{Mechanism: api.Plain, Username: "u", PasswordEnv: "ALLOWED"}, "--allow-source-env", true},
		{api.SASL{Mechanism: api.Plain, Username: "u", PasswordEnv: "OTHER"}, "--allow-source-env", false},
		{api.SASL{Mechanism: api.AWSMSKIAM}, "--allow-cloud-identity", true},
	} {
		source := api.Source{SASL: &c.auth}
		_, err := new(Sources).Prepare("m", source, nil)
		wantError(t, err, c.flag)
		_, err = new(Sources).Open(state.Mirror{Spec: api.MirrorSpec{Source: source}})
		wantError(t, err, c.flag)
		if _, err := (&Sources{Allowed: allowed}).Prepare("m", source, nil); (err == nil) != c.allowable {
			t.Errorf("%+v with the flags: %v", c.auth, err)
		}
	}
}

func TestLinkDoesNotLeadOutOfAnAllowedDirectory(t *testing.T) {
	dir := t.TempDir()
	securitytest.Replace(t, filepath.Join(dir, "data"), "inside\r\n")
	must.Succeed(t, os.Symlink("data", filepath.Join(dir, "in")))
	must.Succeed(t, os.Symlink(securitytest.File(t, password), filepath.Join(dir, "out")))
	allowed := Allowed{Directories: []string{dir}}
	if text, err := allowed.read(filepath.Join(dir, "in")); text != "inside" {
		t.Errorf("a link within the directory gave %q, %v", text, err)
	}
	_, err := allowed.read(filepath.Join(dir, "out"))
	wantError(t, err, "escapes")
	_, err = allowed.read(dir)
	wantError(t, err, "not a regular file")
}
