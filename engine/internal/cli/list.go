package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

func newListCommand() *cobra.Command {
	var engine engineFlags
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the mirrors",
		Example: "  kafka-mirror list\n  kafka-mirror list --endpoint https://mirror.example.com:7979 --token-file token --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := engine.client()
			if err != nil {
				return err
			}
			mirrors, err := client.Mirrors(cmd.Context())
			if err != nil {
				return err
			}
			if engine.json {
				return printJSON(cmd.OutOrStdout(), append([]api.MirrorSummary{}, mirrors...))
			}
			t := newTable(cmd.OutOrStdout(), "MIRROR", "TOPICS", "SOURCE-CLUSTER-ID", "SOURCE-BOOTSTRAP-SERVER", "STATE")
			for _, m := range mirrors {
				state := string(m.State)
				if m.Deleting {
					state = "deleting"
				}
				t.row(m.Name, strconv.Itoa(m.Topics), m.SourceClusterID, strings.Join(m.Spec.Source.BootstrapServers, ","), state)
			}
			return t.flush()
		},
	}
	engine.register(cmd)
	return cmd
}
