package api

import (
	"strings"
	"testing"
)

func TestTheRemedyThatTheFirstReleaseAppendedIsShownOnce(t *testing.T) {
	const detail = "partition 0: it broke. The broker said so"
	for cause, advice := range map[Cause]string{
		CauseSourceTruncated: "To save the destination's own records and copy the topic again, rebuild it " +
			"(raise rebuild_version, or run `kafka-mirror recover --rebuild`); to keep it as it is, stop it",
		CauseSourceClusterChanged: "Point the mirror at its own source again and run `kafka-mirror recover`, or stop it and create a new one",
		CauseSourceTopicDeleted: "The destination keeps its records: stop the topic to make it writable. " +
			"If the source gets the topic again, run `kafka-mirror recover` and then rebuild it",
		CauseLoop: "Stop the mirror that runs the other way, then run `kafka-mirror recover`",
		CauseRecordsExpired: "To accept the loss, run `kafka-mirror recover`: " +
			"the destination then drops what lies below the source's log start, as the source has",
		CauseUnreadableBatch: "Remove the cause and run `kafka-mirror recover`, or stop the topic",
	} {
		for _, message := range []string{detail, detail + ". " + advice} {
			p := PartitionStatus{ErrorMessage: message}
			if p.SetFailure(cause, 7, p.Detail()); p.ErrorDetail != detail || p.ErrorMessage != detail+". "+p.Remedy || *p.ErrorOffset != 7 {
				t.Errorf("%q became %+v", message, p)
			}
		}
	}
}

func TestARetriedFailureKeepsItsRemedyOutOfTheMessage(t *testing.T) {
	var p PartitionStatus
	if p.SetFailure(CauseSourceUnavailable, UnknownOffset, "no route"); p.ErrorMessage != "no route" || p.Remedy == "" || p.ErrorOffset != nil {
		t.Errorf("got %+v", p)
	}
}

func TestARemedyNamesTheMirrorInItsCommands(t *testing.T) {
	for cause, want := range map[Cause]string{
		CauseDestinationChanged: "`kafka-mirror recover --mirror dr --rebuild`",
		CauseSourceUnavailable:  "`kafka-mirror stop --mirror dr`",
		"of_a_later_release":    "`kafka-mirror recover --mirror dr`",
	} {
		if got := Addressed(cause.WayOut(), "dr"); !strings.Contains(got, want) {
			t.Errorf("%s: %q lacks %s", cause, got, want)
		}
	}
}
