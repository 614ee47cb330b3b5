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
	root := newRootCommand()
	root.Version = version
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	accepted := noteAcceptance(root)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return int(exitOK)
	}
	if !*accepted {
		err = exitUsage.because(err)
	}
	code, p := exitCodeOf(ctx, err), newPrinter(stderr)
	label := bad.of("Error: ")
	for line := range strings.Lines(strings.TrimSpace(err.Error())) {
		p.line(label, plain.of(strings.TrimSuffix(line, "\n")))
		label = plain.of("  ")
	}
	if code == exitUsage {
		p.line(plain.of("See `" + cmd.CommandPath() + " --help`."))
	}
	return int(code)
}

// noteAcceptance returns a flag that is set once a command begins to run.
// Cobra's errors have no type, but all that come before are about the command line.
func noteAcceptance(root *cobra.Command) *bool {
	accepted := new(bool)
	for _, cmd := range root.Commands() {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				*accepted = true
				return run(cmd, args)
			}
		}
	}
	return accepted
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "kafka-mirror",
		Short:         "Mirror Kafka topics between clusters at identical offsets",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newListCommand(), newDescribeCommand(), newCreateCommand(), newDeleteCommand(), newVerifyCommand())
	root.AddCommand(newLifecycleCommands()...)
	root.AddCommand(newSandboxCommand())
	root.AddCommand(newServeCommand())
	return root
}
