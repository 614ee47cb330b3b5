package cli

import (
	"github.com/spf13/cobra"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// prefixFlags say how a proposed mirror names its copies.
type prefixFlags struct {
	topics, groups  api.Renaming
	deleteOnDestroy bool
}

func (f *prefixFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(nonEmpty{&f.topics.Add}, "topic-prefix", "put this `PREFIX` before each topic's name on the destination")
	flags.Var(nonEmpty{&f.groups.Add}, "group-prefix", "put this `PREFIX` before each group's name on the destination")
	flags.Var(nonEmpty{&f.topics.Strip}, "strip-topic-prefix", "copy only the topics that begin with this `PREFIX`, and remove it")
	flags.Var(nonEmpty{&f.groups.Strip}, "strip-group-prefix", "sync only the groups that begin with this `PREFIX`, and remove it")
	flags.BoolVar(&f.deleteOnDestroy, "delete-on-destroy", false, "for a drill: when the mirror is deleted, delete the topics, groups and ACLs that it created")
}

func (f *prefixFlags) applyTo(spec *api.MirrorSpec) {
	spec.TopicPrefix, spec.StripTopicPrefix = f.topics.Add, f.topics.Strip
	spec.GroupPrefix, spec.StripGroupPrefix = f.groups.Add, f.groups.Strip
	spec.DeleteOnDestroy = f.deleteOnDestroy
}
