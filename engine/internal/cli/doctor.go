package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

type doctorCommand struct {
	engine engineFlags
	proposal
}

func newDoctorCommand() *cobra.Command {
	var c doctorCommand
	cmd := &cobra.Command{
		Use:   "doctor (--mirror NAME | --source-bootstrap-server HOST:PORT | --mirror-config FILE)",
		Short: "Check an existing or a proposed mirror, and change nothing",
		Long: "Check brokers, versions, ACLs, names, configs, alignment, write protection\n" +
			"and failover, and change nothing. Each missing ACL comes with the kafka-acls.sh\n" +
			"line that grants it, and each application that needs a consistency group with\n" +
			"the block to add. Warnings leave the exit code at 0.\n\n" +
			"With only --mirror it checks that mirror. With a source it checks the mirror\n" +
			"that create would make of the same flags.",
		Example: "  kafka-mirror doctor --mirror east-to-west\n" +
			"  kafka-mirror doctor --source-bootstrap-server east:9092 --topics 'payments,orders\\..*'\n" +
			"  kafka-mirror doctor --mirror east-to-west --mirror-config east.properties --json",
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	c.engine.register(cmd)
	cmd.Flags().Var(nonEmpty{&c.mirror}, "mirror", "the `NAME` of the mirror, or the one to give a proposed mirror")
	c.registerTopics(cmd, "only these topics, or those that a proposed mirror starts")
	c.registerSource(cmd)
	c.settings.register(cmd)
	cmd.MarkFlagsOneRequired("mirror", "source-bootstrap-server", "mirror-config")
	return cmd
}

func (c *doctorCommand) run(cmd *cobra.Command) error {
	result, err := c.ask(cmd)
	if err != nil {
		return err
	}
	if err := printResult(cmd.OutOrStdout(), c.engine.json, result, func(p printer) { printDoctorReport(p, result, c.engine) }); err != nil {
		return err
	}
	var failed []string
	for _, finding := range result.Findings {
		if finding.Severity == api.SeverityError {
			failed = append(failed, checkName(finding.Check))
		}
	}
	if len(failed) > 0 {
		return exitFault.because(fmt.Errorf("checks failed: %s", strings.Join(slices.Compact(failed), ", ")))
	}
	return nil
}

func (c *doctorCommand) ask(cmd *cobra.Command) (api.DoctorReport, error) {
	client, err := c.engine.client()
	if err != nil {
		return api.DoctorReport{}, err
	}
	if c.configFile == "" && !cmd.Flags().Changed("source-bootstrap-server") {
		if c.settings.given() || c.network.given() {
			return api.DoctorReport{}, exitUsage.because(errors.New("settings describe a proposed mirror; give its source too, or leave them out"))
		}
		return client.Doctor(cmd.Context(), c.mirror, c.topics...)
	}
	if err := c.readConfig(cmd.ErrOrStderr()); err != nil {
		return api.DoctorReport{}, err
	}
	c.settings.applyTo(&c.config.Spec)
	return client.DoctorProposal(cmd.Context(), api.Proposal{
		Name: c.mirror, Spec: c.config.Spec, Topics: c.topics, SourceClusterID: c.config.SourceClusterID,
	})
}

func checkName(check api.Check) string { return strings.ReplaceAll(string(check), "_", " ") }

func printDoctorReport(p printer, report api.DoctorReport, engine engineFlags) {
	const hang = len("  warning  ")
	tones := map[api.Severity]tone{api.SeverityOK: good, api.SeverityWarning: caution, api.SeverityError: bad}
	var check api.Check
	grants := false
	for _, finding := range report.Findings {
		if finding.Check != check {
			check = finding.Check
			p.line(strong.of(strings.ToUpper(checkName(check))))
		}
		text := engine.addressed(finding.Message)
		if finding.Cluster != "" {
			text = string(finding.Cluster) + ": " + text
		}
		p.paragraph(hang, plain.of("  "), tones[finding.Severity].of(fmt.Sprintf("%-7s", finding.Severity)), plain.of("  "+text))
		if finding.Grant != nil {
			p.line(plain.of(strings.Repeat(" ", hang) + finding.Grant.Command))
			grants = true
		}
		for line := range strings.Lines(finding.Block) {
			p.line(plain.of(strings.Repeat(" ", hang) + strings.TrimSuffix(line, "\n")))
		}
	}
	p.line()
	if grants {
		p.paragraph(0, plain.of("Run the grants with an administrator's client settings in admin.properties. "+
			"They assume Kafka's default principal names, and do not override a Deny ACL."))
	}
	subject := "Mirror"
	if report.Proposed {
		subject = "Proposed mirror"
	}
	p.line(strong.of(strings.TrimSpace(subject+" "+report.Mirror)+":"), plain.of(" "+counted(report.Errors, "error")+", "+counted(report.Warnings, "warning")+"."))
}
