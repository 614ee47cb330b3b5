package resources

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// pipeline is a configuration, its Terraform state and the engine's record, reduced to the attribute `state`.
type pipeline struct {
	config, state api.DesiredState
	history       history
	// lastApplied is the configuration of the last run, whether or not its plan was empty.
	lastApplied   api.DesiredState
	stored, latch api.DesiredState
}

func (p *pipeline) revision() revision { return revision{state: p.stored, latch: p.latch} }

// run refreshes and applies. Another attribute's change makes an update of a plan that would be empty.
func (p *pipeline) run(otherChange bool) {
	p.state, p.history = p.history.refreshed(p.state, p.revision())
	p.lastApplied = p.config
	if p.state == p.config && !otherChange {
		return
	}
	if p.config.FailedOver() {
		p.latch = p.config
	} else if p.history.restarts(p.config) {
		p.latch = ""
	}
	p.stored, p.state, p.history = p.config, p.config, appliedHistory(p.config, p.revision())
}

func TestOnlyAnEditOfStateClearsALatch(t *testing.T) {
	states := rapid.SampledFrom(append(api.DesiredStates(), ""))
	running := rapid.SampledFrom([]api.DesiredState{api.Mirroring, api.Paused})
	rapid.Check(t, func(t *rapid.T) {
		p := pipeline{history: appliedHistory("", revision{})}
		t.Repeat(map[string]func(*rapid.T){
			"edit":            func(t *rapid.T) { p.config = states.Draw(t, "state") },
			"pause or resume": func(t *rapid.T) { p.stored = running.Draw(t, "state") },
			"stop":            func(*rapid.T) { p.latch = api.Stopped },
			"start":           func(*rapid.T) { p.stored, p.latch = api.Mirroring, "" },
			"refresh":         func(*rapid.T) { p.state, p.history = p.history.refreshed(p.state, p.revision()) },
			"apply": func(t *rapid.T) {
				before := p
				p.run(rapid.Bool().Draw(t, "other change"))
				if before.latch != "" && p.latch == "" && orMirroring(before.config) == orMirroring(before.lastApplied) {
					t.Fatalf("the same configuration cleared the latch: %+v", before)
				}
				if state, _ := p.history.refreshed(p.state, p.revision()); state != p.config {
					t.Fatalf("the plan after an apply changes %q to %q: %+v", state, p.config, before)
				}
			},
		})
	})
}
