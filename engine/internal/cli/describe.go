package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

type describeCommand struct {
	engine engineFlags
	selection
	failed bool
}

func newDescribeCommand() *cobra.Command {
	var d describeCommand
	cmd := &cobra.Command{
		Use:   "describe",
		Short: "Show each partition's offsets, lag and state",
		Long: "Show each partition's offsets, lag and state.\n\n" +
			"Below the table come failures, alignment progress, lost ranges, warnings, the sync tasks,\n" +
			"and whether the mirror is write-protected and ready for a failover.",
		Example: "  kafka-mirror describe\n  kafka-mirror describe --mirror east-to-west --topics 'orders\\..*' --json\n  kafka-mirror describe --failed",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return d.run(cmd.Context(), cmd.OutOrStdout()) },
	}
	d.engine.register(cmd)
	cmd.Flags().Var(nonEmpty{&d.mirror}, "mirror", "only the mirror with this `NAME`")
	d.registerTopics(cmd, "only these topics")
	cmd.Flags().BoolVar(&d.failed, "failed", false, "only FAILED partitions, with their errors")
	return cmd
}

func (d *describeCommand) run(ctx context.Context, out io.Writer) error {
	statuses, err := d.statuses(ctx)
	if err != nil {
		return err
	}
	rows := partitionRows(statuses)
	if d.failed {
		rows = slices.DeleteFunc(rows, func(p api.PartitionStatus) bool { return p.State != api.StateFailed })
	}
	switch {
	case d.engine.json:
		return printJSON(out, rows)
	case d.failed:
		return printFailures(out, rows)
	}
	if err := printPartitions(out, rows); err != nil {
		return err
	}
	for _, status := range statuses {
		printSummary(out, status, time.Now())
	}
	return nil
}

func (d *describeCommand) statuses(ctx context.Context) ([]api.MirrorStatus, error) {
	client, err := d.engine.client()
	if err != nil {
		return nil, err
	}
	mirrors := []api.MirrorSummary{{Mirror: api.Mirror{Name: d.mirror}}}
	if d.mirror == "" {
		if mirrors, err = client.Mirrors(ctx); err != nil {
			return nil, err
		}
	}
	var statuses []api.MirrorStatus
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

func partitionRows(statuses []api.MirrorStatus) []api.PartitionStatus {
	rows := []api.PartitionStatus{}
	for _, status := range statuses {
		for _, topic := range status.Topics {
			rows = append(rows, topic.Partitions...)
		}
	}
	slices.SortFunc(rows, func(a, b api.PartitionStatus) int {
		return cmp.Or(cmp.Compare(a.Mirror, b.Mirror), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return rows
}

func printPartitions(out io.Writer, rows []api.PartitionStatus) error {
	t := newTable(out, "MIRROR", "TOPIC", "PARTITION", "SOURCE-OFFSET", "DESTINATION-OFFSET", "LAG", "STATE")
	for _, p := range rows {
		t.row(p.Mirror, p.Topic, strconv.Itoa(int(p.Partition)),
			offsetCell(p.SourceOffset), offsetCell(p.DestinationOffset), offsetCell(p.Lag), string(p.State))
	}
	return t.flush()
}

// printFailures never shortens an error: its end is the way out.
func printFailures(out io.Writer, rows []api.PartitionStatus) error {
	t := newTable(out, "MIRROR", "TOPIC", "PARTITION", "RETRY", "ERROR")
	for _, p := range rows {
		retry := strconv.Itoa(p.RetryAttempt)
		if p.RetryAttempt < 0 {
			retry = "NonRetryable"
		}
		t.row(p.Mirror, p.Topic, strconv.Itoa(int(p.Partition)), retry, p.ErrorMessage)
	}
	return t.flush()
}
