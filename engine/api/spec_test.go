package api_test

import (
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

func TestTheFurtherDesiredStateHolds(t *testing.T) {
	order := api.DesiredStates()
	for i, a := range order {
		for j, b := range order {
			if got := api.Further(a, "", b); got != order[max(i, j)] {
				t.Errorf("Further(%s, %s) = %s", a, b, got)
			}
		}
	}
	if got := api.Further(""); got != api.Mirroring {
		t.Errorf("an unset state means %s", got)
	}
}
