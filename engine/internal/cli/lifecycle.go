package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// lifecycleCommand is the wording of one of the API's commands.
type lifecycleCommand struct {
	command                    api.Command
	short, long, example, done string
	canRebuild, needsTopics    bool
}

var lifecycleCommands = []lifecycleCommand{
	{
		command: api.CommandStart,
		short:   "Start mirroring topics, or restart stopped ones",
		long: "--topics may name topics of the source that the mirror does not have yet.\n" +
			"A stopped topic that has been written to starts again only with --rebuild.\n\n" +
			"--replication-factor and --config-override give the named topics settings of\n" +
			"their own, also while they are mirrored. NAME= removes a topic's override.",
		example:    `--topics 'payments,orders\..*'`,
		done:       "Started",
		canRebuild: true,
	},
	{
		command: api.CommandPause,
		short:   "Stop copying for now, and keep the topics read-only",
		example: "--topics payments",
		done:    "Paused",
	},
	{
		command: api.CommandResume,
		short:   "Resume copying paused topics",
		example: "--topics payments",
		done:    "Resumed",
	},
	{
		command: api.CommandStop,
		short:   "Fail over now: stop copying and make the topics writable",
		long: "It needs only the destination. Records that were not copied yet stay behind.\n" +
			"`terraform apply` does not undo the stop; `kafka-mirror start` or a change of\n`state` does.",
		example: "--dry-run",
		done:    "Stopped",
	},
	{
		command: api.CommandPromote,
		short:   "Catch up and fail over, once the source has gone quiet",
		long: "It waits until nothing is left to copy, syncs the groups once more, and stops.\n" +
			"If the source has not been quiet within three quiet periods (30s by default), or\n" +
			"--timeout passes, it fails and mirroring continues.",
		example: "--topics payments --timeout 10m",
		done:    "Promoted",
	},
	{
		command:    api.CommandRecover,
		short:      "Retry partitions whose failure is not retried automatically",
		long:       "`kafka-mirror describe --failed` shows the failures.\nA topic that has diverged needs --rebuild.",
		example:    "--topics payments --rebuild",
		done:       "Finished recover for",
		canRebuild: true,
	},
	{
		command: api.CommandAcknowledge,
		short:   "Accept the losses known so far, which ends their alerts",
		long:    "No record comes back, and a later loss is reported again.\n`kafka-mirror describe` shows the losses.",
		example: "--topics payments --dry-run",
		done:    "Acknowledged the known losses of",
	},
	{
		command: api.CommandForget,
		short:   "Remove topics that have failed over from their mirror",
		long: "The topics stay on the destination, writable, with their records and groups.\n" +
			"No pattern adds them again; `kafka-mirror start --topics` does.",
		example:     "--dry-run",
		done:        "Forgot",
		needsTopics: true,
	},
}

func newLifecycleCommands() []*cobra.Command {
	commands := make([]*cobra.Command, len(lifecycleCommands))
	for i, l := range lifecycleCommands {
		commands[i] = l.build()
	}
	return commands
}

func (l lifecycleCommand) build() *cobra.Command {
	var (
		flags   changeFlags
		sel     selection
		rebuild rebuildFlags
		copies  copyFlags
	)
	whole := "  kafka-mirror " + string(l.command) + " --mirror east-to-west"
	use := string(l.command) + " --mirror NAME"
	if l.needsTopics {
		whole, use = whole+" --topics payments", use+" --topics NAMES"
	}
	cmd := &cobra.Command{
		Use:     use,
		Short:   l.short,
		Long:    strings.TrimSpace(l.short + ".\n\n" + l.long),
		Example: whole + "\n" + whole + " " + l.example,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.run(cmd, change{
				subject: sel,
				send: func(ctx context.Context, client *api.Client, o api.Options) (api.Result, error) {
					request := rebuild.request(sel.topics)
					request.ReplicationFactor, request.ConfigOverrides = copies.ReplicationFactor, copies.ConfigOverrides
					return client.Run(ctx, sel.mirror, l.command, request, o)
				},
				done:     l.done + " " + sel.String() + ".",
				promotes: l.command == api.CommandPromote,
			})
		},
	}
	flags.register(cmd)
	sel.register(cmd)
	if l.needsTopics {
		cobra.CheckErr(cmd.MarkFlagRequired("topics"))
	}
	if l.command == api.CommandStart {
		copies.register(cmd, "the named topics' copies")
	}
	if l.canRebuild {
		flags.registerAlignment(cmd)
		rebuild.register(cmd)
	}
	return cmd
}

func newDeleteCommand() *cobra.Command {
	var (
		flags changeFlags
		sel   selection
	)
	cmd := &cobra.Command{
		Use:     "delete --mirror NAME",
		Short:   "Forget a stopped mirror; its topics stay, unless it is a drill",
		Long:    "Forget a stopped mirror. Its topics, their records and their groups stay on the\ndestination. A mirror with --delete-on-destroy deletes those that it created.",
		Example: "  kafka-mirror stop --mirror east-to-west\n  kafka-mirror delete --mirror east-to-west",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.run(cmd, change{
				send: func(ctx context.Context, client *api.Client, o api.Options) (api.Result, error) {
					o.OnlyIfStopped = true
					return client.DeleteMirror(ctx, sel.mirror, o)
				},
				wait:         func(ctx context.Context, client *api.Client) error { return client.WaitMirrorDeleted(ctx, sel.mirror) },
				done:         "Deleted " + sel.String() + ". Its topics stay.",
				doneDeleting: "Deleted " + sel.String() + ", and the topics that it created.",
			})
		},
	}
	flags.register(cmd)
	sel.registerMirror(cmd)
	return cmd
}
