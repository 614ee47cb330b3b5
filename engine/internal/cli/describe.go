package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

const shortestInterval = 100 * time.Millisecond

type describeCommand struct {
	engine engineFlags
	selection
	all              allFlag
	failed, watching bool
	interval         time.Duration
}

func newDescribeCommand() *cobra.Command {
	var d describeCommand
	cmd := &cobra.Command{
		Use:   "describe",
		Short: "Show whether a failover works, and each partition's lag and state",
		Long: "Show whether a failover works now and what it would lose, and then each\npartition's offsets, lag and state.\n\n" +
			"Below the table come write protection, each consistency group's guarantee, the\n" +
			"sync tasks, failures, alignment, lost ranges and warnings.",
		Example: "  kafka-mirror describe\n  kafka-mirror describe --watch\n  kafka-mirror describe --failed\n" +
			"  kafka-mirror describe --mirror east-to-west --topics 'orders\\..*' --json",
		RunE: func(cmd *cobra.Command, _ []string) error { return d.run(cmd) },
	}
	d.engine.register(cmd)
	d.registerTopics(cmd, "only these topics")
	d.all.register(cmd)
	flags := cmd.Flags()
	flags.Var(nonEmpty{&d.mirror}, "mirror", "only the mirror with this `NAME`")
	flags.BoolVar(&d.failed, "failed", false, "only FAILED partitions, each with its cause and remedy")
	flags.BoolVarP(&d.watching, "watch", "w", false, "repeat until Ctrl-C: redraw a terminal, and append to anything else")
	flags.DurationVar(&d.interval, "interval", 2*time.Second, "how often --watch asks the engine")
	return cmd
}

func (d *describeCommand) checkFlags(cmd *cobra.Command) error {
	switch {
	case cmd.Flags().Changed("interval") && !d.watching:
		return errors.New("--interval needs --watch")
	case d.interval < shortestInterval:
		return fmt.Errorf("--interval %s: give at least %s", d.interval, shortestInterval)
	case bool(d.all) && d.watching:
		return errors.New("--watch shows what fits the terminal, so it does not take --all; narrow it with --topics")
	}
	return nil
}

func (d *describeCommand) run(cmd *cobra.Command) error {
	if err := d.checkFlags(cmd); err != nil {
		return exitUsage.because(err)
	}
	client, err := d.engine.client()
	if err != nil {
		return err
	}
	statuses, err := d.statuses(cmd.Context(), client)
	switch out := cmd.OutOrStdout(); {
	case err != nil:
		return err
	case d.watching:
		return d.watch(cmd.Context(), client, sample{statuses: statuses, at: time.Now()}, out, cmd.ErrOrStderr())
	case d.engine.json:
		return printJSON(out, d.rows(statuses))
	default:
		return report(out, func(p printer) {
			text := p.render(func(p printer) { d.print(p, statuses) })
			_, _ = io.WriteString(p.out, text)
			// A terminal shows only the end of a long report.
			if _, height := terminalSize(out); strings.Count(text, "\n") >= height && !d.failed {
				p.line()
				d.printAnswers(p, statuses)
			}
		})
	}
}

func (d *describeCommand) statuses(ctx context.Context, client *api.Client) (statuses []api.MirrorStatus, err error) {
	mirrors := []api.MirrorSummary{{Mirror: api.Mirror{Name: d.mirror}}}
	if d.mirror == "" {
		if mirrors, err = client.Mirrors(ctx); err != nil {
			return nil, err
		}
	}
	for _, mirror := range mirrors {
		status, err := client.Status(ctx, mirror.Name, d.topics...)
		switch {
		case d.mirror == "" && api.IsNotFound(err):
			// It was deleted since it was listed.
		case err != nil:
			return nil, err
		case len(d.topics) == 0 || len(status.Topics) > 0:
			statuses = append(statuses, status)
		}
	}
	if len(d.topics) > 0 && len(statuses) == 0 {
		return nil, fmt.Errorf("no mirrored topic matches %s; leave --topics out to see them all", strings.Join(d.topics, ","))
	}
	return statuses, nil
}

func (d *describeCommand) rows(statuses []api.MirrorStatus) []describedPartition {
	if d.failed {
		return withGroups(failedRows(statuses), statuses)
	}
	return withGroups(partitionRows(statuses...), statuses)
}

func (d *describeCommand) print(p printer, statuses []api.MirrorStatus) {
	rows, notes := d.all.limits(p)
	d.printAnswers(p, statuses)
	d.printTable(p, statuses, rows)
	d.printDetails(p, statuses, time.Now(), notes)
}

func (d *describeCommand) printAnswers(p printer, statuses []api.MirrorStatus) {
	for _, status := range statuses {
		if !d.failed {
			printAnswer(p, status, d.selected(status), d.engine)
		}
	}
}

// selected returns the topics that an answer is about, or none for the whole mirror.
func (d *describeCommand) selected(status api.MirrorStatus) (topics []string) {
	for _, topic := range status.Topics {
		if len(d.topics) > 0 {
			topics = append(topics, topic.Topic)
		}
	}
	return topics
}

func (d *describeCommand) printTable(p printer, statuses []api.MirrorStatus, limit int) {
	if d.failed {
		printFailedPartitions(p, failedRows(statuses), limit)
		return
	}
	printPartitions(p, statuses, limit)
}

func (d *describeCommand) printDetails(p printer, statuses []api.MirrorStatus, now time.Time, limit int) {
	for _, status := range statuses {
		if d.failed {
			printFailures(p, status, d.engine, limit)
		} else {
			printSummary(p, status, d.engine, now, limit)
		}
	}
}
