package install

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/securitytest"
)

// What install.md says of all three examples.
const (
	settingsDir = "/etc/kafka-mirror"
	apiPort     = 7979
)

func TestTheUnitsCommandRunsAGuardedEngine(t *testing.T) {
	t.Parallel()
	command := find(t, `(?m)^ExecStart=/usr/local/bin/kafka-mirror (.*)`, joinLines(read(t, "examples/deploy/kafka-mirror.service")))
	runDeployed(t, strings.Fields(command), "/readyz")
}

func TestTheImagesCommandRunsAGuardedEngine(t *testing.T) {
	t.Parallel()
	var args []string
	must.Succeed(t, json.Unmarshal([]byte(find(t, `(?m)^CMD (.*)`, joinLines(read(t, "examples/deploy/Dockerfile")))), &args))
	runDeployed(t, args, "/readyz")
}

func TestThePodsCommandRunsAGuardedEngineThatAnswersItsProbesAndItsMonitor(t *testing.T) {
	t.Parallel()
	all := render(t, "--set=caKey=ca.crt", "--set=extraArgs={--max-buffer-bytes=67108864}")
	pod := all.named(t, "StatefulSet", helmRelease).container(t)
	engine := runDeployed(t, pod.Args, pod.Liveness.HTTP.Path, pod.Readiness.HTTP.Path)

	for _, monitored := range []manifests{all, render(t)} {
		scrape := monitored.named(t, "ServiceMonitor", helmRelease).Spec.Endpoints[0]
		trust := &tls.Config{ServerName: scrape.TLS.ServerName, RootCAs: x509.NewCertPool()}
		trust.RootCAs.AppendCertsFromPEM([]byte(engine.files[scrape.TLS.CA.Secret.Key]))
		engine.expect(t, trust, scrape.Path, engine.files[scrape.Authorization.Credentials.Key], http.StatusOK)
	}
}

func TestTheImageIsBuiltWithTheModulesGo(t *testing.T) {
	t.Parallel()
	image := find(t, `(?m)^FROM golang:(\S+)`, read(t, "examples/deploy/Dockerfile"))
	if module := find(t, `(?m)^go (\d+\.\d+)`, read(t, "go.mod")); image != module {
		t.Errorf("the Dockerfile has Go %s, and go.mod %s", image, module)
	}
}

func joinLines(text string) string { return strings.ReplaceAll(text, "\\\n", " ") }

// deployed is an engine, and the files of its settings by name.
type deployed struct {
	engine
	files map[string]string
}

// runDeployed starts an engine with an example's arguments and the files that install.md lists.
// The probes must pass without a token, and the API must ask for one.
func runDeployed(t *testing.T, args []string, probes ...string) deployed {
	t.Helper()
	if listen := fmt.Sprintf("--listen=:%d", apiPort); !slices.Contains(args, listen) {
		t.Errorf("%q lacks %s", args, listen)
	}
	destination, authority := kafkatest.Destination(t), securitytest.NewAuthority("deploy")
	identity, token, readToken := authority.Issue("engine", "127.0.0.1", serviceHost), rand.Text(), rand.Text()
	dir := t.TempDir()
	files := map[string]string{
		"destination.properties": "bootstrap.servers=" + destination.Bootstrap(),
		"tls.crt":                identity.CertPEM,
		"tls.key":                identity.KeyPEM,
		"tokens":                 token,
		"read-tokens":            readToken,
		"secret.key":             base64.StdEncoding.EncodeToString([]byte((rand.Text() + rand.Text())[:32])),
		"ca.crt":                 authority.CertPEM,
		"metrics-token":          readToken,
	}
	for name, content := range files {
		must.Succeed(t, os.WriteFile(filepath.Join(dir, name), []byte(content+"\n"), 0o600))
	}
	cmd := exec.CommandContext(t.Context(), enginetest.Binary(t))
	for _, arg := range args {
		cmd.Args = append(cmd.Args, strings.Replace(arg, settingsDir, dir, 1))
	}
	d, trust := deployed{serve(t, cmd, destination), files}, authority.Trust()
	for _, path := range probes {
		d.expect(t, trust, path, "", http.StatusOK)
	}
	d.expect(t, trust, "/v1/mirrors", "", http.StatusUnauthorized)
	d.expect(t, trust, "/v1/mirrors", token, http.StatusOK)
	d.expect(t, trust, "/v1/mirrors", readToken, http.StatusOK)
	return d
}

// expect waits until the path answers with the status.
func (d deployed) expect(t *testing.T, trust *tls.Config, path, token string, status int) {
	t.Helper()
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: trust}, Timeout: kafkatest.Patience}
	defer client.CloseIdleConnections()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+d.address+path, nil)
	must.Succeed(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	d.await(t, fmt.Sprintf("%s answers %d", path, status), func() error {
		reply, err := client.Do(request)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if reply.StatusCode != status {
			return fmt.Errorf("it answers %s", reply.Status)
		}
		return nil
	})
}
