package cli

import (
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

func failedRows(statuses []api.MirrorStatus) []api.PartitionStatus {
	return slices.DeleteFunc(partitionRows(statuses...), func(p api.PartitionStatus) bool { return p.State != api.StateFailed })
}

func printFailedPartitions(p printer, rows []api.PartitionStatus, limit int) {
	if len(rows) == 0 {
		p.line(good.of("No partition has failed."))
		return
	}
	t := table{columns: []column{mirrorColumn, topicColumn, partitionColumn, {heading: "RETRY"}, {heading: "CAUSE"}}}
	for _, row := range rows {
		retry := figure(row.RetryAttempt)
		if row.RetryAttempt < 0 {
			retry = plain.of("NonRetryable")
		}
		t.add(plain.of(row.Mirror), plain.of(row.Topic), figure(row.Partition), retry, bad.of(string(row.Cause)))
	}
	p.table(t, limit)
}

// printFailures explains each cause with at most limit details, and then gives its remedy.
func printFailures(p printer, status api.MirrorStatus, engine engineFlags, limit int) {
	for _, failure := range status.Failures() {
		var messages notes
		for _, row := range failure.Partitions {
			messages.add(api.PartitionLabel(row.Topic, row.Partition), plain.of(row.Detail()))
		}
		p.line()
		p.line(bad.of(string(failure.Cause)), strong.of(" in "+counted(len(failure.Partitions), "partition")+" of mirror "+status.Mirror))
		messages.print(p, "  ", limit)
		printFix(p, "Fix", failure, engine)
	}
}

func printFix(p printer, label string, failure api.FailureSummary, engine engineFlags) {
	step := "  " + label + ": " + failure.Cause.Remedy().Step
	if failure.Command == "" {
		p.paragraph(4, strong.of(step+"."))
		return
	}
	p.paragraph(4, strong.of(step+":"))
	p.line(plain.of("    " + failure.Command + engine.flags()))
	if failure.Scope != "" {
		p.paragraph(4, plain.of("    "+failure.Scope))
	}
}
