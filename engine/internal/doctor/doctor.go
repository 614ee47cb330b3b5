// Package doctor checks an existing or a proposed mirror against both of its
// clusters, and reports all that it finds where a dry run stops at the first
// refusal. It changes nothing. [Doctor] runs the checks.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/control"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Doctor runs the checks. Its errors are for bad requests; a fault of the mirror is a finding.
type Doctor struct {
	Records *control.Records
	Status  *control.StatusReader
	DryRuns *control.DryRuns
	Store   state.Store
	// Ready says why the engine cannot read its state, if it cannot.
	Ready       func() error
	StateTopic  string
	Destination clients.Cluster
}

// Existing checks a stored mirror: the topics that the names or patterns select, or all.
func (d *Doctor) Existing(ctx context.Context, name string, wanted []string) (api.DoctorReport, error) {
	mirror, _, err := d.Records.Select(name, wanted)
	if err != nil {
		return api.DoctorReport{}, err
	}
	status, err := d.Status.Status(ctx, name, wanted)
	if err != nil {
		return api.DoctorReport{}, err
	}
	v := &visit{Doctor: d, dryRun: d.DryRuns.OfStored(mirror), status: &status, narrowed: len(wanted) > 0}
	return v.run(ctx), nil
}

// Proposed checks a mirror that has not been created. It follows a dry run's rules on tokens and secrets.
func (d *Doctor) Proposed(ctx context.Context, proposal api.Proposal) (api.DoctorReport, error) {
	if len(proposal.Topics) > 0 {
		if err := (api.CommandRequest{Topics: proposal.Topics}).Validate(); err != nil {
			return api.DoctorReport{}, err
		}
	}
	dryRun, err := d.DryRuns.OfProposed(ctx, proposal.Name, proposal.Spec)
	if err != nil {
		return api.DoctorReport{}, err
	}
	v := &visit{Doctor: d, dryRun: dryRun, proposal: proposal}
	return v.run(ctx), nil
}

// visit is one run of the checks.
type visit struct {
	*Doctor
	dryRun *control.DryRun
	mirror state.Mirror
	// status is set for an existing mirror, and proposal otherwise.
	status   *api.MirrorStatus
	proposal api.Proposal
	// start is set instead for a [Doctor.Preflight], which has no dry run.
	start *control.Start
	// narrowed is set when only some topics of an existing mirror were asked for.
	narrowed bool

	source, destination *cluster
	topics              topics
	// obstacles are the reasons why a stop might not complete.
	obstacles []string
	// told holds the kinds of problem that a check has found itself.
	told   []api.ProblemKind
	report api.DoctorReport
}

func (v *visit) run(ctx context.Context) api.DoctorReport {
	ctx, cancel := context.WithTimeout(ctx, api.DoctorTimeout)
	defer cancel()
	defer v.dryRun.Close()
	v.mirror, _ = v.dryRun.Mirror()
	v.report = api.DoctorReport{Mirror: v.mirror.Name, Proposed: v.status == nil}

	v.checkConnectivity(ctx)
	if client := v.destination.client; client != nil {
		defer client.Close()
	}
	for _, check := range []func(context.Context){
		v.checkVersions, v.checkTopics, v.checkPermissions, v.checkUsers, v.checkQuotaSync, v.checkCollisions, v.checkConfigs,
		v.checkAlignment, v.checkGaps, v.checkWriteProtection, v.checkSpecialTopics, v.checkConsistency, v.checkProblems, v.checkFailover,
	} {
		check(ctx)
	}
	slices.SortStableFunc(v.report.Findings, func(a, b api.Finding) int {
		return cmp.Compare(slices.Index(api.Checks(), a.Check), slices.Index(api.Checks(), b.Check))
	})
	return v.report
}

func (v *visit) add(finding api.Finding) {
	v.report.Findings = append(v.report.Findings, finding)
	switch finding.Severity {
	case api.SeverityError:
		v.report.Errors++
	case api.SeverityWarning:
		v.report.Warnings++
	case api.SeverityOK, api.SeveritySkipped:
	}
}

// notes adds findings to one check, about one cluster or both.
type notes struct {
	visit *visit
	check api.Check
	side  api.Side
}

func (v *visit) on(check api.Check, side api.Side) notes { return notes{v, check, side} }

func (n notes) say(severity api.Severity, format string, args ...any) {
	n.visit.add(api.Finding{Check: n.check, Severity: severity, Cluster: n.side, Message: fmt.Sprintf(format, args...)})
}

func (n notes) ok(format string, args ...any)   { n.say(api.SeverityOK, format, args...) }
func (n notes) warn(format string, args ...any) { n.say(api.SeverityWarning, format, args...) }
func (n notes) fail(format string, args ...any) { n.say(api.SeverityError, format, args...) }
func (n notes) skip(reason string)              { n.say(api.SeveritySkipped, "Not checked: %s.", reason) }

// unanswered reports a question that got no answer.
func (n notes) unanswered(doing string, err error) {
	n.fail("Cannot %s: %s", doing, explain(err))
	if n.side == api.SideDestination {
		n.visit.obstacles = append(n.visit.obstacles, "the destination does not answer every request")
	}
}

// otherwise reports that all is well, unless something else has been reported.
func (n notes) otherwise(message string) {
	if !slices.ContainsFunc(n.visit.report.Findings, func(f api.Finding) bool {
		return f.Check == n.check && (n.side == "" || f.Cluster == n.side)
	}) {
		n.ok("%s", message)
	}
}

// explain leaves out the field that a refusal points at.
func explain(err error) string {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal.Message
	}
	return clients.Explain(err)
}

// where returns the items that pass the test, in a list that is never nil: to a broker, nil means every topic.
func where[T any](items []T, test func(T) bool) []T {
	return slices.DeleteFunc(append([]T{}, items...), func(item T) bool { return !test(item) })
}

// sorted returns the lists' items in order, each once.
func sorted[T cmp.Ordered](lists ...[]T) []T {
	all := append([]T{}, slices.Concat(lists...)...)
	slices.Sort(all)
	return slices.Compact(all)
}

func has(sortedNames []string, name string) bool {
	_, found := slices.BinarySearch(sortedNames, name)
	return found
}
