package replication

import (
	"log/slog"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

func TestOnlyWhatEqualsTheSourceCountsAsCopied(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		failure *state.Failure
		lag     int64
	}{
		"no failure":      {nil, 0},
		"a foreign write": {&state.Failure{Cause: api.CauseDiverged, Offset: 100}, 50},
		"a deleted copy":  {&state.Failure{Cause: api.CauseDestinationTopicDeleted, Offset: -1}, api.UnknownOffset},
	} {
		record := state.Partition{State: api.StateMirroring}
		if record.Failure = c.failure; c.failure != nil {
			record.State = api.StateFailed
		}
		shown := newShownStatus("orders", record)
		shown.wrote(150, 0, func(*api.Counters) {})
		shown.sawSource(sourceEnds{0, 150, 150})
		row := shown.snapshot(newStoredRecord("orders", record, nil, slog.Default()))
		if row.Lag != c.lag || row.RecoveryPointAt.IsZero() != (c.failure != nil) {
			t.Errorf("with %s the lag is %d, want %d, and the recovery point is %v", name, row.Lag, c.lag, row.RecoveryPointAt)
		}
	}
}
