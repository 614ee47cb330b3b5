package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func rootHelp() string {
	text := "Mirror Kafka topics between clusters at identical offsets.\n\n" +
		"`serve` runs an engine beside a destination cluster, and the other commands call\n" +
		"it. To try them without Kafka, run `sandbox` in another terminal.\n\nExit codes:"
	for _, e := range exitMeanings {
		text += fmt.Sprintf("\n  %3d  %s", e.code, e.meaning)
	}
	return text
}

// addGroup lists commands under a title in the help. They take flags, and no arguments.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		cmd.Args = noArguments
	}
	root.AddCommand(commands...)
}

// noArguments replaces cobra's own check, which calls a stray name an unknown command.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	advice := ""
	if cmd.Flags().Changed("topics") {
		advice = "; put commas, not spaces, between the names in --topics"
	} else if cmd.Flag("mirror") != nil && !cmd.Flags().Changed("mirror") {
		advice = "; name a mirror with --mirror"
	}
	return fmt.Errorf("unexpected argument %q%s", args[0], advice)
}

// refineBuiltIns gives cobra's own commands examples, and makes them refuse what they do not know.
func refineBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  kafka-mirror help describe"
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			cmd.Short = "Print a script that completes commands, flags and names in a shell"
			cmd.Example = "  kafka-mirror completion bash > ~/.local/share/bash-completion/completions/kafka-mirror"
			cmd.Args = cobra.ArbitraryArgs
			cmd.RunE = func(*cobra.Command, []string) error {
				return exitUsage.because(errors.New("name one of the shells bash, fish, powershell and zsh"))
			}
			for _, shell := range cmd.Commands() {
				shell.Example = "  kafka-mirror completion " + shell.Name()
			}
		}
	}
	if width, _ := terminalSize(root.OutOrStdout()); width != unlimited {
		root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", fmt.Sprintf(".FlagUsagesWrapped %d ", width)))
	}
}
