package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

const configuration = "examples/demo/main.tf"

// highlights are the lines of Terraform's output that the demo shows.
var highlights = regexp.MustCompile(
	`(?m)^(.*: (Creation|Modifications|Destruction) complete.*|(Apply|Destroy) complete.*|No changes\..*)$` +
		`|^Warning: .*|^Mirror ".*(\n.+)*`)

// terraform runs in a folder of its own, apart from the user's settings, state and providers.
type terraform struct {
	dir string
	env []string
}

func newTerraform(ctx context.Context, dir string, s *sandbox) (*terraform, error) {
	root, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	plugins, settings := filepath.Join(dir, "plugins"), filepath.Join(dir, "terraformrc")
	// The configuration asks for no version, so any will do.
	installed := filepath.Join(plugins, "terraform.local/kafka-mirror/kafka/0.0.1", runtime.GOOS+"_"+runtime.GOARCH)
	if err := errors.Join(
		os.MkdirAll(installed, 0o750),
		os.Symlink(filepath.Join(root, "bin/terraform-provider-kafka"), filepath.Join(installed, "terraform-provider-kafka")),
		os.Symlink(filepath.Join(root, configuration), filepath.Join(dir, "main.tf")),
		os.WriteFile(settings, nil, 0o600),
	); err != nil {
		return nil, err
	}
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "TF_") || strings.HasPrefix(variable, "KAFKA_MIRROR_")
	})
	t := &terraform{dir: dir, env: append(env, "TF_CLI_CONFIG_FILE="+settings, "TF_IN_AUTOMATION=1", "TF_INPUT=0",
		"TF_VAR_engine="+s.engine, "TF_VAR_source_server="+s.source)}
	_, err = t.run(ctx, "init", "-plugin-dir="+plugins)
	return t, err
}

func (t *terraform) run(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "terraform", append(args, "-no-color")...)
	cmd.Dir, cmd.Env = t.dir, t.env
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("terraform %s: %w\n%s", args[0], err, output)
	}
	return string(output), nil
}

func (t *terraform) show(ctx context.Context, args ...string) error {
	fmt.Println("$ terraform", strings.Join(args, " "))
	output, err := t.run(ctx, args...)
	for _, line := range highlights.FindAllString(output, -1) {
		fmt.Println(" ", strings.ReplaceAll(line, "\n", "\n  "))
	}
	return err
}
