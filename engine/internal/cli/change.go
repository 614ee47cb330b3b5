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
	// aligned extends the wait to the end of the alignment.
	aligned bool
	timeout time.Duration
}

func (f *changeFlags) register(cmd *cobra.Command) {
	f.engine.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.dryRun, "dry-run", false, "show what would happen, and change nothing")
	flags.BoolVarP(&f.yes, "yes", "y", false, "on a terminal, do not ask before a step that cannot be undone")
	flags.DurationVar(&f.timeout, "timeout", api.DefaultTimeout, "how long to wait for the change to take effect")
}

func (f *changeFlags) registerAlignment(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.aligned, "wait-for-alignment", false, "also wait, within --timeout, until the offsets are aligned and records flow")
}

// change is what differs between the commands that change a mirror.
type change struct {
	subject selection
	send    func(context.Context, *api.Client, api.Options) (api.Result, error)
	// promotes is set for a promotion, whose request takes long to answer and so shows its progress.
	promotes bool
	// wait is nil for the usual wait for the result's target.
	wait func(context.Context, *api.Client) error
	// done is printed when the change is in effect.
	done string
	// doneDeleting takes its place if the change has deleted a topic.
	doneDeleting string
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
	if !f.dryRun && !f.yes && asks(cmd) {
		if shown, err = f.confirm(cmd, client, c); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
	defer cancel()
	line := progressLine{cmd.ErrOrStderr()}
	result, err := f.send(ctx, client, c, line)
	if err != nil {
		return interrupted(ctx, err)
	}
	if err := f.printPlan(cmd.OutOrStdout(), result); err != nil {
		return err
	}
	// After the plan, which may be longer than the screen.
	f.engine.printWarnings(cmd.ErrOrStderr(), result.Plan.Warnings, shown)
	done := good.of(c.done)
	if slices.ContainsFunc(result.Plan.Topics, func(topic api.TopicPlan) bool { return topic.Deleted }) {
		done = good.of(c.doneDeleting)
	}
	if f.dryRun {
		done = plain.of("Dry run: nothing was changed.")
	} else if err := f.await(ctx, client, c, result.Target, line); err != nil {
		return err
	}
	if !f.engine.json {
		newPrinter(cmd.OutOrStdout()).line(done)
	}
	if !f.dryRun {
		f.printAftermath(cmd, client, result)
	}
	return nil
}

func (f *changeFlags) send(ctx context.Context, client *api.Client, c change, line progressLine) (result api.Result, err error) {
	var measure gauge
	if c.promotes && !f.dryRun {
		measure = promotionGauge(client, c.subject)
	}
	err = line.during(ctx, measure, func() (err error) {
		result, err = c.send(ctx, client, api.Options{DryRun: f.dryRun})
		return err
	})
	return result, err
}

func (f *changeFlags) await(ctx context.Context, client *api.Client, c change, target api.Target, line progressLine) error {
	err := line.during(ctx, changeGauge(client, target), func() error {
		if c.wait != nil {
			return c.wait(ctx, client)
		}
		return client.Wait(ctx, target)
	})
	if err != nil || !f.aligned {
		return err
	}
	return awaitAlignment(ctx, client, c.subject, line)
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
	f.engine.printWarnings(cmd.ErrOrStderr(), warnings, nil)
	return warnings, ask(cmd)
}

// asks reports whether there is someone to ask before a step that cannot be undone.
func asks(cmd *cobra.Command) bool {
	return isTerminal(cmd.InOrStdin()) && isTerminal(cmd.ErrOrStderr())
}

// ask returns an error unless the answer is yes.
func ask(cmd *cobra.Command) error {
	_, _ = io.WriteString(cmd.ErrOrStderr(), "Continue? [y/N] ")
	// A read of the terminal cannot be cancelled; after an interrupt it ends with the process.
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		if line == "y" || line == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("not confirmed; nothing was changed")
}

func (p printer) warning(text string) { p.paragraph(2, caution.of("Warning: "), strong.of(text)) }

func (f *engineFlags) printWarnings(out io.Writer, warnings, except []api.Warning) {
	p := newPrinter(out)
	for _, warning := range warnings {
		// A detail may differ from the dry run's only in how long ago something was.
		if slices.ContainsFunc(except, func(shown api.Warning) bool { return shown.Summary == warning.Summary }) {
			continue
		}
		p.warning(warning.Summary)
		for line := range strings.Lines(f.addressed(warning.Detail)) {
			p.paragraph(2, plain.of("  "+strings.TrimSuffix(line, "\n")))
		}
	}
}

func (f *changeFlags) printPlan(out io.Writer, result api.Result) error {
	if f.engine.json {
		return printJSON(out, result)
	}
	if len(result.Plan.Topics) == 0 {
		return nil
	}
	t := table{columns: []column{
		topicColumn,
		{heading: "ACTION"},
		{heading: "FROM"},
		{heading: "TO"},
		{heading: "RECORDS-AT-STAKE", brief: "AT-STAKE", figures: true},
		{heading: "PATH", optional: true},
	}}
	for _, topic := range result.Plan.Topics {
		path := make([]string, len(topic.Path))
		for i, state := range topic.Path {
			path[i] = string(state)
		}
		atStake := figure(topic.RecordsAtStake)
		if topic.RecordsAtStake != 0 {
			atStake.tone = bad
		}
		action := plain.of(string(topic.Action))
		if topic.Deleted {
			action = bad.of("delete")
		}
		t.add(plain.of(topic.Topic), action, plain.of(string(topic.From)), plain.of(string(topic.To)),
			atStake, plain.of(strings.Join(path, " → ")))
	}
	return report(out, func(p printer) {
		p.table(t, unlimited)
		if seconds := result.Plan.AlignmentSeconds; seconds > 0 {
			p.paragraph(0, plain.of(fmt.Sprintf("Aligning the offsets takes about %s, and records follow after that; "+
				"`kafka-mirror describe --watch` shows the progress.", time.Duration(seconds)*time.Second)))
		}
	})
}
