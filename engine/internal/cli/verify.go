package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

func newVerifyCommand() *cobra.Command {
	var engine engineFlags
	var selected selection
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Compare a mirror's records on both clusters",
		Long: "Compare offset, key, value, headers and timestamp of every record, up to the destination's\n" +
			"present log end, while mirroring goes on. The exit status is 0 only if every partition is equal.",
		Example: "  kafka-mirror verify --mirror east-to-west\n  kafka-mirror verify --mirror east-to-west --topics payments --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := engine.client()
			if err != nil {
				return err
			}
			bar := newProgressBar(cmd.ErrOrStderr())
			report, err := client.Verify(cmd.Context(), selected.mirror, selected.topics, bar.draw)
			bar.erase()
			if err != nil {
				return err
			}
			if engine.json {
				err = printJSON(cmd.OutOrStdout(), report)
			} else {
				err = printVerification(cmd.OutOrStdout(), report)
			}
			if err != nil {
				return err
			}
			return verificationError(report)
		},
	}
	engine.register(cmd)
	selected.register(cmd)
	return cmd
}

func printVerification(w io.Writer, report api.VerifyReport) error {
	t := newTable(w, "TOPIC", "PARTITION", "FROM", "TO", "RECORDS", "CLEANED", "RESULT")
	var details []string
	var records int64
	for _, p := range report.Partitions {
		t.row(p.Topic, strconv.Itoa(int(p.Partition)), offsetCell(p.From), offsetCell(p.To), offsetCell(p.Records), offsetCell(p.Cleaned), string(p.Verdict))
		records += p.Records
		if p.Verdict != api.VerdictEqual {
			details = append(details, finding(p))
		}
		for _, note := range p.Notes {
			details = append(details, fmt.Sprintf("%s/%d: note: %s", p.Topic, p.Partition, note))
		}
	}
	if err := t.flush(); err != nil {
		return err
	}
	if report.Equal {
		details = append(details, fmt.Sprintf("Equal. Partitions: %d, records: %d.", len(report.Partitions), records))
	}
	printLine(w, "")
	for _, line := range details {
		printLine(w, line)
	}
	return nil
}

func finding(p api.VerifiedPartition) string {
	if p.Difference == nil {
		return fmt.Sprintf("%s/%d is not verified: %s", p.Topic, p.Partition, p.Reason)
	}
	return fmt.Sprintf("%s/%d differs at offset %d: %s", p.Topic, p.Partition, p.Difference.Offset, p.Difference.Message)
}

// verificationError names the first difference or, without any, the first partition that was not compared.
func verificationError(report api.VerifyReport) error {
	byVerdict := map[api.Verdict][]api.VerifiedPartition{}
	for _, p := range report.Partitions {
		byVerdict[p.Verdict] = append(byVerdict[p.Verdict], p)
	}
	if different := byVerdict[api.VerdictDifferent]; len(different) > 0 {
		return exitFault.because(fmt.Errorf("%s (partitions that differ: %d of %d)", finding(different[0]), len(different), len(report.Partitions)))
	}
	if unverified := byVerdict[api.VerdictUnverified]; len(unverified) > 0 {
		return fmt.Errorf("%s (partitions not verified: %d of %d)", finding(unverified[0]), len(unverified), len(report.Partitions))
	}
	return nil
}

// progressBar redraws one line of a terminal.
type progressBar struct{ terminal io.Writer }

// newProgressBar returns a bar that draws nothing unless w is a terminal.
func newProgressBar(w io.Writer) progressBar {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return progressBar{w}
	}
	return progressBar{io.Discard}
}

func (b progressBar) draw(p api.VerifyProgress) {
	const width = 30
	share := min(max(float64(p.Done)/float64(max(p.Total, 1)), 0), 1)
	_, _ = fmt.Fprintf(b.terminal, "\r[%-*s] %3.0f%%  %d of %d offsets", width, strings.Repeat("#", int(share*width)), 100*share, p.Done, p.Total)
}

func (b progressBar) erase() { _, _ = fmt.Fprint(b.terminal, "\r\x1b[K") }
