package resources_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/securitytest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/tftest"
)

// importMirrorMaker writes what the command prints into the workspace, and returns its warnings.
func importMirrorMaker(t *testing.T, w *tftest.Workspace, paths ...string) string {
	t.Helper()
	out := enginetest.Run(t, nil, append([]string{"import", "mirrormaker"}, paths...)...)
	if out.ExitCode != 0 {
		t.Fatalf("the import ended with %d: %s", out.ExitCode, out.Stderr)
	}
	must.Succeed(t, os.WriteFile(filepath.Join(w.Dir, "main.tf"), []byte(out.Stdout), 0o600))
	return out.Stderr
}

func TestWhatIsImportedFromMirrorMakerIsValid(t *testing.T) {
	t.Parallel()
	const samples = "../engine/internal/mirrormaker/testdata/"
	paths, err := filepath.Glob(samples + "*.properties")
	must.Succeed(t, err)
	w := tftest.New(t, "")
	importMirrorMaker(t, w, append(paths, samples+"connectors.json")...)
	w.Run(t, "validate", "-no-color").Succeeded(t)
	w.Run(t, "fmt", "-check", "-diff").Succeeded(t)
}

func TestAFlowOfMirrorMakerIsMirroredUnderItsNames(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.m.Name = "east-to-west"
	shop, group := kafkatest.Name("shop"), kafkatest.Name("tf-billing")
	orders, leftOut := shop+"-orders", []string{shop + "-scratch", shop + ".internal", "west." + shop}
	for _, topic := range append(leftOut, orders) {
		f.source.CreateTopic(t, topic, 1)
		f.source.Fill(t, topic, 10)
		f.engine.DeleteAtCleanup("east." + topic)
	}
	f.source.Commit(t, group, orders, 0, 7)

	warnings := importMirrorMaker(t, f.Workspace, securitytest.File(t, fmt.Sprintf(`clusters = east, west
east.bootstrap.servers = %s
west.bootstrap.servers = %s
east->west.enabled = true
east->west.topics = .*%s.*
topics.exclude = .*-scratch
groups = %s
sync.group.offsets.enabled = true
sync.group.offsets.interval.seconds = 1
replication.factor = 1
tasks.max = 4
`, f.source.Bootstrap(), f.destination.Bootstrap(), shop, group)))
	must.Mention(t, warnings, "tasks.max", "west.bootstrap.servers")
	f.Apply(t).Warns(t, "The mirror will copy topic ")

	f.destination.WaitCommitted(t, group, "east."+orders, 0, 7)
	kafkatest.Eventually(t, "the copy has the source's records", func() error {
		return kafkatest.Diff(f.source.Read(t, orders, 0, kafkatest.ReadCommitted), f.destination.Read(t, "east."+orders, 0, kafkatest.ReadCommitted))
	})
	if topics := f.m.Status(t).Topics; len(topics) != 1 {
		t.Errorf("the mirror has more than %s: %+v", orders, topics)
	}
	f.Plan(t).Empty(t)
}
