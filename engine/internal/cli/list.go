package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

const noMirrors = "There are no mirrors yet; make one with Terraform, or see `kafka-mirror create --help`."

func newListCommand() *cobra.Command {
	var engine engineFlags
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the mirrors",
		Example: "  kafka-mirror list\n  kafka-mirror list --json\n  kafka-mirror list --endpoint https://mirror.example.com:7979 --token-file token",
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := engine.client()
			if err != nil {
				return err
			}
			mirrors, err := client.Mirrors(cmd.Context())
			if err != nil {
				return err
			}
			return printResult(cmd.OutOrStdout(), engine.json, append([]api.MirrorSummary{}, mirrors...), func(p printer) { printMirrors(p, mirrors) })
		},
	}
	engine.register(cmd)
	return cmd
}

func printMirrors(p printer, mirrors []api.MirrorSummary) {
	if len(mirrors) == 0 {
		p.paragraph(0, plain.of(noMirrors))
		return
	}
	t := table{columns: []column{
		mirrorColumn,
		{heading: "TOPICS", figures: true},
		{heading: "SOURCE-CLUSTER-ID", brief: "CLUSTER-ID"},
		{heading: "SOURCE-BOOTSTRAP-SERVER", brief: "SOURCE"},
		{heading: "STATE"},
	}}
	for _, m := range mirrors {
		state := caution.of(string(m.State))
		if m.Deleting {
			state.text = "deleting"
		} else if m.State == api.Mirroring {
			state.tone = good
		}
		t.add(plain.of(m.Name), figure(m.Topics), plain.of(m.SourceClusterID), plain.of(strings.Join(m.Spec.Source.BootstrapServers, ",")), state)
	}
	p.table(t, unlimited)
}
