package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/child"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

const checkout = "../../.."

// engine is a `kafka-mirror serve` whose command line comes from a page or an example.
type engine struct {
	address string
	process *child.Process
}

// serve runs cmd until the test ends. The flags that it adds override earlier ones,
// and keep the engine on loopback and apart from other tests' engines.
func serve(t *testing.T, cmd *exec.Cmd, destination *kafkatest.Cluster) engine {
	t.Helper()
	port, err := child.ReservePort(t.Context())
	must.Succeed(t, err)
	t.Cleanup(port.Release)
	stateTopic := kafkatest.Name("__kafka_mirror_state")
	destination.DeleteAtCleanup(t, stateTopic)

	cmd.Args = append(cmd.Args, "--listen="+port.Address(), "--advertise="+port.Address(), "--state-topic="+stateTopic, "--shards=4")
	process, err := child.Start(cmd, filepath.Join(t.TempDir(), "engine.log"))
	must.Succeed(t, err)
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Logf("the end of the engine's log:\n%s", process.Tail(40))
		}
	})
	return engine{address: port.Address(), process: process}
}

// await waits until the check passes, unless the engine has exited.
func (e engine) await(t *testing.T, what string, check func() error) {
	t.Helper()
	kafkatest.Eventually(t, what, func() error {
		if !e.process.Running() {
			t.Fatalf("the engine has exited: %v", e.process.Wait())
		}
		return check()
	})
}

// read returns a file of the checkout.
func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(checkout, path))
	must.Succeed(t, err)
	return string(text)
}

// find returns the first group of the pattern's first match.
func find(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("nothing matches %s in:\n%s", pattern, text)
	}
	return match[1]
}

func version(t *testing.T) string {
	t.Helper()
	return find(t, `(?m)^VERSION := (\S+)`, read(t, "GNUmakefile"))
}
