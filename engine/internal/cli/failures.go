package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// topicsInACommand is how many names a suggested command spells out.
const topicsInACommand = 20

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

// incident is the failures of one mirror that have one cause, and so one way out.
type incident struct {
	mirror string
	cause  api.Cause
}

// printIncidents explains each incident with at most limit messages. It never shortens one: its end is the way out.
func printIncidents(p printer, rows []api.PartitionStatus, engine engineFlags, limit int) {
	incidents := map[incident][]api.PartitionStatus{}
	for _, row := range rows {
		key := incident{row.Mirror, row.Cause}
		incidents[key] = append(incidents[key], row)
	}
	for _, i := range slices.SortedFunc(maps.Keys(incidents), func(a, b incident) int {
		return cmp.Or(cmp.Compare(a.mirror, b.mirror), cmp.Compare(a.cause, b.cause))
	}) {
		var messages notes
		var topics []string
		for _, row := range incidents[i] {
			messages.add(api.PartitionLabel(row.Topic, row.Partition), plain.of(row.ErrorMessage))
			topics = append(topics, row.Topic)
		}
		p.line()
		p.line(bad.of(string(i.cause)), strong.of(" in "+counted(len(topics), "partition")+" of mirror "+i.mirror))
		messages.print(p, "  ", limit)
		i.printWayOut(p, slices.Compact(topics), engine)
	}
}

func (i incident) printWayOut(p printer, topics []string, engine engineFlags) {
	step := func(purpose string, command api.Command, flags ...string) {
		p.paragraph(4, strong.of("  "+purpose))
		p.line(plain.of("    " + engine.commandLine(slices.Concat([]string{string(command), "--mirror", i.mirror}, flags)...)))
	}
	// Without --topics a command would also touch topics that are sound, or have failed for another cause.
	only := []string{"--topics", strings.Join(topics, ",")}
	if len(topics) > topicsInACommand {
		only[1] = "NAMES_OR_PATTERNS"
	}
	switch {
	case i.cause == api.CauseSourceUnavailable:
		step("Way out: the engine retries by itself. If the source is lost, fail over:", api.CommandStop)
	case i.cause.Retried():
		p.paragraph(4, strong.of("  Way out: the engine retries by itself, and goes on once the destination is mended."))
	case i.cause.NeedsRebuild():
		step("Way out: save the destination's own records, and copy again:", api.CommandRecover, append(only, "--rebuild")...)
	case i.cause == api.CauseSourceTopicDeleted:
		step("Way out: keep the copy, and make it writable:", api.CommandStop, only...)
	case i.cause == api.CauseRecordsExpired:
		step("Way out: accept the loss, and go on:", api.CommandRecover, only...)
	default:
		step("Way out: remove the cause, then:", api.CommandRecover, only...)
	}
}
