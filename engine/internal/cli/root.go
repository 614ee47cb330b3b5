// Package cli is the kafka-mirror command: the engine's daemon, and a client of its API.
package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// Main runs the process's command line and returns its exit code. The first
// SIGINT or SIGTERM asks the command to finish; a second ends the process.
func Main(version string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	return Run(ctx, version, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// Run runs one command line and returns its exit code.
func Run(ctx context.Context, version string, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand(version, stdout)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetErr(stderr)
	accepted := noteAcceptance(root)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return int(exitOK)
	}
	if !*accepted {
		err = exitUsage.because(err)
	}
	code := exitCodeOf(ctx, err)
	printError(newPrinter(stderr), cmd, code, err)
	return int(code)
}

func printError(p printer, cmd *cobra.Command, code exitCode, err error) {
	// The API points at the spec's state, which a command line does not have.
	engine := engineFlagsOf(cmd)
	message := engine.addressed(strings.TrimPrefix(err.Error(), "state: "))
	if code == exitInterrupted && api.IsUnavailable(err) {
		// The request was cut off from this side.
		message = "interrupted"
	}
	label := bad.of("Error: ")
	for line := range strings.Lines(message) {
		if line = strings.Trim(line, "\t\n"); line != "" {
			p.paragraph(2, label, plain.of(line))
			label = plain.of("  ")
		}
	}
	if code == exitUsage {
		p.line(plain.of("See `" + cmd.CommandPath() + " --help`."))
	}
}

// noteAcceptance returns a flag that is set once a command begins to run.
// Cobra's errors have no type, but all that come before are about the command line.
func noteAcceptance(root *cobra.Command) *bool {
	accepted := new(bool)
	for _, cmd := range ownCommands(root) {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				*accepted = true
				return run(cmd, args)
			}
		}
	}
	return accepted
}

// ownCommands returns the root's commands, and theirs.
func ownCommands(root *cobra.Command) (commands []*cobra.Command) {
	for _, cmd := range root.Commands() {
		commands = append(append(commands, cmd), cmd.Commands()...)
	}
	return commands
}

func newRootCommand(version string, stdout io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:     "kafka-mirror",
		Long:    rootHelp(),
		Version: version,
		Example: "  kafka-mirror serve --bootstrap-server west:9092\n" +
			"  kafka-mirror create --mirror dr --source-bootstrap-server east:9092 \\\n    --topics payments\n" +
			"  kafka-mirror describe --watch\n  kafka-mirror stop --mirror dr",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetOut(stdout)
	addGroup(root, "Look", newListCommand(), newDescribeCommand(), newDoctorCommand(), newVerifyCommand(), newOffsetsCommand())
	addGroup(root, "Change a mirror", append(newLifecycleCommands(), newCreateCommand(), newDeleteCommand())...)
	addGroup(root, "Get records back", newDivergedCommand())
	addGroup(root, "Switch from another tool", newImportCommand())
	addGroup(root, "Run an engine", newServeCommand(), newSandboxCommand())
	root.AddCommand(newVersionCommand())
	registerCompletions(root)
	refineBuiltIns(root)
	return root
}
