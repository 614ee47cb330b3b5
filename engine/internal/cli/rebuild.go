package cli

import (
	"github.com/spf13/cobra"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// rebuildFlags are those of every command that can rebuild a diverged topic.
type rebuildFlags struct {
	wanted bool
	forced []string
}

func (f *rebuildFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.wanted, "rebuild", false,
		"copy diverged topics again, after saving the destination's own records to __kafka_mirror_diverged.TOPIC")
	cmd.Flags().StringSliceVar(&f.forced, "force-rebuild", nil, "with --rebuild, a `LIST` of topics to delete even while producers write to them")
}

func (f *rebuildFlags) request(topics []string) api.CommandRequest {
	return api.CommandRequest{Topics: topics, Rebuild: f.wanted, ForceRebuild: f.forced}
}

// applyTo asks the same for the topics that a new mirror's patterns select.
func (f *rebuildFlags) applyTo(spec api.MirrorSpec) api.MirrorSpec {
	if f.wanted && len(spec.Topics.Include) > 0 {
		spec.RebuildVersion, spec.ForceRebuild = 1, f.forced
	}
	return spec
}
