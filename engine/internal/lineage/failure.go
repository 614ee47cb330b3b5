package lineage

import (
	"fmt"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Failure returns a failure whose message ends with the way out. offset is the first that may differ, or -1.
func Failure(cause api.Cause, offset int64, what string) *state.Failure {
	return &state.Failure{Cause: cause, Offset: offset, Message: what + ". " + WayOut(cause)}
}

// Diverged returns the failure for a difference.
func Diverged(cause api.Cause, partition int32, d Difference) *state.Failure {
	return Failure(cause, d.Offset, fmt.Sprintf("partition %d has diverged: %s", partition, d))
}

// WayOut says what to do about a failure that waits for recover.
func WayOut(cause api.Cause) string {
	const (
		recoverIt = "run `kafka-mirror recover`"
		rebuild   = "To save the destination's own records and copy the topic again, rebuild it " +
			"(raise rebuild_version, or run `kafka-mirror recover --rebuild`); to keep it as it is, stop it"
	)
	if cause.NeedsRebuild() {
		return rebuild
	}
	switch cause {
	case api.CauseSourceClusterChanged:
		return "Point the mirror at its own source again and " + recoverIt + ", or stop it and create a new one"
	case api.CauseSourceTopicDeleted:
		return "The destination keeps its records: stop the topic to make it writable. If the source gets the topic again, " + recoverIt + " and then rebuild it"
	case api.CauseLoop:
		return "Stop the mirror that runs the other way, then " + recoverIt
	case api.CauseRecordsExpired:
		return "To accept the loss, " + recoverIt + ": the destination then drops what lies below the source's log start, as the source has"
	default:
		return "Remove the cause and " + recoverIt + ", or stop the topic"
	}
}
