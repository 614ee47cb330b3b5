package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// changeFlags are those of every command that changes a mirror.
type changeFlags struct {
	engine      engineFlags
	dryRun, yes bool
	timeout     time.Duration
}

func (f *changeFlags) register(cmd *cobra.Command) {
	f.engine.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.dryRun, "dry-run", false, "show what would happen, and change nothing")
	flags.BoolVarP(&f.yes, "yes", "y", false, "on a terminal, do not ask before a step that cannot be undone")
	flags.DurationVar(&f.timeout, "timeout", api.DefaultTimeout, "how long to wait for the change to take effect")
}

// change is what differs between the commands that change a mirror.
type change struct {
	send func(context.Context, *api.Client, api.Options) (api.Result, error)
	// wait is nil for the usual wait for the result's target.
	wait func(context.Context, *api.Client) error
	// done is printed when the change is in effect.
	done string
}

// run sends a change, prints its plan, and waits for its effect.
func (f *changeFlags) run(cmd *cobra.Command, c change) error {
	if f.timeout <= 0 {
		return exitUsage.because(fmt.Errorf("--timeout %s: give a length of time above zero, such as 5m", f.timeout))
	}
	client, err := f.engine.client()
	if err != nil {
		return err
	}
	var shown []api.Warning
	if !f.dryRun && !f.yes && isTerminal(cmd.InOrStdin()) && isTerminal(cmd.ErrOrStderr()) {
		if shown, err = f.confirm(cmd, client, c); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
	defer cancel()
	result, err := c.send(ctx, client, api.Options{DryRun: f.dryRun})
	if err != nil {
		return interrupted(ctx, err)
	}
	printWarnings(cmd.ErrOrStderr(), result.Plan.Warnings, shown)
	if err := f.printResult(cmd.OutOrStdout(), result); err != nil {
		return err
	}
	switch {
	case f.dryRun:
		c.done = "Dry run: nothing was changed."
	case c.wait != nil:
		err = c.wait(ctx, client)
	default:
		err = client.Wait(ctx, result.Target)
	}
	if err == nil && !f.engine.json {
		printLine(cmd.OutOrStdout(), c.done)
	}
	return err
}

// interrupted replaces the advice to check the endpoint when the fault is not the engine's.
func interrupted(ctx context.Context, err error) error {
	if ctx.Err() == nil || api.CodeOf(err) != api.CodeUnreachable {
		return err
	}
	return exitNoEngine.because(fmt.Errorf(
		"gave up before the engine answered (%w); `kafka-mirror describe` shows whether the change was stored", context.Cause(ctx)))
}

// confirm asks if a dry run finds something that cannot be undone. It returns the warnings that it showed.
func (f *changeFlags) confirm(cmd *cobra.Command, client *api.Client, c change) ([]api.Warning, error) {
	result, err := c.send(cmd.Context(), client, api.Options{DryRun: true, Timeout: f.timeout})
	warnings := result.Plan.Warnings
	if err != nil || !slices.ContainsFunc(warnings, func(w api.Warning) bool { return w.Irreversible }) {
		return nil, err
	}
	printWarnings(cmd.ErrOrStderr(), warnings, nil)
	_, _ = io.WriteString(cmd.ErrOrStderr(), "Go on? [y/N] ")
	// A read of the terminal cannot be cancelled; after an interrupt it ends with the process.
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		if line == "y" || line == "yes" {
			return warnings, nil
		}
	case <-cmd.Context().Done():
	}
	return nil, errors.New("not confirmed; nothing was changed")
}

func printWarnings(out io.Writer, warnings, except []api.Warning) {
	for _, warning := range warnings {
		// A detail may differ from the dry run's only in how long ago something was.
		if slices.ContainsFunc(except, func(shown api.Warning) bool { return shown.Summary == warning.Summary }) {
			continue
		}
		printLine(out, "Warning: "+warning.Summary)
		for line := range strings.Lines(warning.Detail) {
			printLine(out, "  "+strings.TrimSuffix(line, "\n"))
		}
	}
}

func (f *changeFlags) printResult(out io.Writer, result api.Result) error {
	if f.engine.json {
		return printJSON(out, result)
	}
	if len(result.Plan.Topics) == 0 {
		return nil
	}
	t := newTable(out, "TOPIC", "ACTION", "FROM", "TO", "RECORDS-AT-STAKE", "PATH")
	for _, topic := range result.Plan.Topics {
		path := make([]string, len(topic.Path))
		for i, state := range topic.Path {
			path[i] = string(state)
		}
		t.row(topic.Topic, string(topic.Action), string(topic.From), string(topic.To), offsetCell(topic.RecordsAtStake), strings.Join(path, " → "))
	}
	if err := t.flush(); err != nil {
		return err
	}
	if seconds := result.Plan.AlignmentSeconds; seconds > 0 {
		printLine(out, fmt.Sprintf("Aligning the offsets takes about %s; records follow after that.", time.Duration(seconds)*time.Second))
	}
	return nil
}
