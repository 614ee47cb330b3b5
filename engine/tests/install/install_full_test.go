//go:build full

package install

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

func TestInstalledFromACloneItMirrorsAndFailsOver(t *testing.T) {
	t.Parallel()
	user := newHome(t)
	user.setenv("REPOSITORY", publish(t))
	user.run(t, "src", documented(t, "From a clone", "sh"))
	mirrorAndFailOver(t, user)
}

func TestInstalledFromTheArchivesItMirrorsAndFailsOver(t *testing.T) {
	t.Parallel()
	dist := snapshot(t)
	release := "terraform-provider-kafka_" + version(t)
	provider, engine, sums := release+"_"+platform+".zip", "kafka-mirror_"+version(t)+"_"+platform+".tar.gz", release+"_SHA256SUMS"

	t.Run("a registry finds the program and the manifest", func(t *testing.T) {
		archive, err := zip.OpenReader(filepath.Join(dist, provider))
		must.Succeed(t, err)
		defer archive.Close()
		program := "terraform-provider-kafka_v" + version(t)
		if !slices.ContainsFunc(archive.File, func(file *zip.File) bool { return file.Name == program }) {
			t.Errorf("%s lacks %s", provider, program)
		}
		listed, err := os.ReadFile(filepath.Join(dist, sums))
		must.Succeed(t, err)
		must.Mention(t, string(listed), fmt.Sprintf("%x  %s_manifest.json\n", sha256.Sum256([]byte(read(t, "terraform-registry-manifest.json"))), release))
	})

	user := newHome(t)
	for _, name := range []string{provider, engine, sums} {
		user.run(t, "Downloads", `cp "$1" .`, filepath.Join(dist, name))
	}
	must.Mention(t, user.run(t, "Downloads", documented(t, "From archives", "sh")), provider+": OK", engine+": OK")
	mirrorAndFailOver(t, user)
}

// snapshot makes this platform's archives in a clone, and returns their folder.
func snapshot(t *testing.T) string {
	t.Helper()
	tools, err := filepath.Abs(filepath.Join(checkout, ".tools"))
	must.Succeed(t, err)
	must.Succeed(t, os.MkdirAll(tools, 0o750))
	maintainer := newHome(t)
	maintainer.run(t, "src", `git clone --quiet "$1" . && ln -s "$2" .tools && make snapshot PLATFORMS="$3"`, publish(t), tools, platform)
	return filepath.Join(maintainer.dir, "src/dist")
}

// mirrorAndFailOver follows "A first mirror" with what the user has installed.
func mirrorAndFailOver(t *testing.T, user *home) {
	t.Helper()
	must.Mention(t, user.run(t, ".", "command -v kafka-mirror; kafka-mirror --version"), user.dir+"/.local/bin/kafka-mirror\n", " "+version(t)+"\n")

	source, destination := kafkatest.Source(t), kafkatest.Destination(t)
	east, topic := source.Proxy(t), source.NewTopic(t, 3)
	source.Fill(t, topic, 100)
	destination.DeleteAtCleanup(t, topic)

	command := replace(t, strings.TrimSpace(documented(t, "Run an engine", "sh")), "west:9092", destination.Bootstrap())
	engine := serve(t, user.shell(t, ".", "exec "+command+` "$@"`), destination)
	endpoint := "http://" + engine.address
	user.setenv("KAFKA_MIRROR_ENDPOINT", endpoint)
	client, err := api.NewClient(api.ClientConfig{Endpoint: endpoint})
	must.Succeed(t, err)
	engine.await(t, "the engine becomes ready", func() error {
		_, err := client.Mirrors(t.Context())
		return err
	})

	configuration := replace(t, documented(t, "Apply", "hcl"), "http://127.0.0.1:7979", endpoint)
	configuration = replace(t, replace(t, configuration, "east:9092", east.Bootstrap()), "payments", topic)
	for _, folder := range []string{"terraform", "tofu"} {
		must.Succeed(t, os.WriteFile(filepath.Join(user.mkdir(t, folder), "main.tf"), []byte(configuration), 0o600))
	}
	installed := "Installed terraform.local/kafka-mirror/kafka v" + version(t)
	must.Mention(t, user.run(t, "tofu", "tofu init -no-color && tofu plan -no-color"), installed, "1 to add")
	must.Mention(t, user.run(t, "terraform", documented(t, "Apply", "sh")), installed, "1 added")

	awaitAll := func(state api.PartitionState) {
		t.Helper()
		engine.await(t, "three partitions are "+string(state), func() error {
			type partition struct{ State api.PartitionState }
			var described []partition
			must.Succeed(t, json.Unmarshal([]byte(user.run(t, ".", "kafka-mirror describe --json")), &described))
			if !slices.Equal(described, []partition{{state}, {state}, {state}}) {
				return fmt.Errorf("they are %v", described)
			}
			return nil
		})
	}
	awaitAll(api.StateMirroring)
	kafkatest.WaitMirrored(t, source, destination, topic)
	must.Mention(t, user.run(t, ".", documented(t, "Check the copy", "sh")), topic, "equal")

	east.Down()
	must.Mention(t, user.run(t, "terraform", documented(t, "Fail over", "sh")), "1 changed")
	awaitAll(api.StateStopped)
	destination.Fill(t, topic, 1)
	for partition := range int32(3) {
		want, got := source.Read(t, topic, partition, kafkatest.ReadCommitted), destination.Read(t, topic, partition, kafkatest.ReadCommitted)
		if len(got) != len(want)+1 {
			t.Fatalf("partition %d has %d records after the failover, want the source's %d and a new one", partition, len(got), len(want))
		}
		must.Succeed(t, kafkatest.Diff(want, got[:len(want)]))
	}
}

// documented returns the first block of the language under a heading of install.md.
func documented(t *testing.T, heading, language string) string {
	t.Helper()
	section := find(t, `(?s)\n##+ `+heading+`\n(.*?)(?:\n##|$)`, read(t, "docs/manual/install.md"))
	return find(t, "(?s)```"+language+"\n(.*?)```", section)
}

// replace puts the test's own value where the page has an example.
func replace(t *testing.T, text, example, value string) string {
	t.Helper()
	if !strings.Contains(text, example) {
		t.Fatalf("install.md no longer has %q in:\n%s", example, text)
	}
	return strings.ReplaceAll(text, example, value)
}
