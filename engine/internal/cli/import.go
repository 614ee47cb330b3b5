package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/mirrormaker"
)

func newImportCommand() *cobra.Command {
	from := newImportMirrorMakerCommand()
	cmd := &cobra.Command{
		Use:     "import mirrormaker",
		Short:   "Turn another tool's configuration into Terraform",
		Example: from.Example,
		RunE: func(*cobra.Command, []string) error {
			return exitUsage.because(errors.New("name the tool: mirrormaker"))
		},
	}
	cmd.AddCommand(from)
	return cmd
}

func newImportMirrorMakerCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "mirrormaker FILE...",
		Short: "Print Terraform for the flows of MirrorMaker 2",
		Long: "Print Terraform for each enabled flow of an mm2.properties, or of MirrorMaker's\n" +
			"connector configs in JSON. Secrets become variables. Warnings name each setting\n" +
			"that was not carried over. It needs no engine, and connects to nothing.",
		Example: "  kafka-mirror import mirrormaker mm2.properties\n" +
			"  kafka-mirror import mirrormaker source.json checkpoint.json",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name an mm2.properties, or files with the connectors' configs")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, paths []string) error {
			result, err := mirrormaker.Import(paths...)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), result)
			}
			for _, note := range result.Notes {
				newPrinter(cmd.ErrOrStderr()).warning(note.String())
			}
			_, err = io.WriteString(cmd.OutOrStdout(), result.Terraform)
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
