package resources_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/tftest"
)

func TestDoctorsFindingsFailAPipelineAndNeverTheFailover(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.m.Name = "east-to-west"
	proxy, topic := f.proxySource(t), f.newTopic(t)
	pipeline := tftest.New(t, f.engine.Endpoint())
	pipeline.Write(t)
	pipeline.Load(t, "../examples/data-sources/kafka_mirror_doctor")
	pipeline.TryPlan(t).Refuses(t, "No such mirror")

	beside := `data "kafka_mirror_doctor" "d" {
  mirror = kafka_cluster_mirror.m.name
  topics = ` + list(topic) + `
}
output "doctor" { value = data.kafka_mirror_doctor.d }`
	f.Write(t, f.mirror(include(topic)), beside)
	f.Apply(t)
	f.m.WaitCaughtUp(t, f.source, topic)
	pipeline.Plan(t).Quiet(t)

	type finding struct{ Check, Severity, Message string }
	var report struct {
		Errors, Warnings int
		FailoverPossible bool `json:"failover_possible"`
		Findings         []finding
	}
	must.Succeed(t, json.Unmarshal([]byte(f.Run(t, "output", "-json", "doctor").Succeeded(t).Output), &report))
	if report.Errors != 0 || report.Warnings == 0 || !report.FailoverPossible || !slices.ContainsFunc(report.Findings, func(f finding) bool {
		return f.Check == "write_protection" && f.Severity == "warning" && strings.Contains(f.Message, "authorizer")
	}) {
		t.Errorf("want a possible failover, and a warning of the missing authorizer; got %+v", report)
	}

	proxy.Down()
	f.m.WaitFailed(t, topic, 0, api.CauseSourceUnavailable)
	pipeline.TryPlan(t).Refuses(t, "postcondition failed", "connectivity: ")
	f.Write(t, f.mirror(include(topic), stopped), beside)
	f.Apply(t)
	assertState(t, f.m, topic, api.StateStopped)
}
