package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clientprops"
)

const undoTimeout = 30 * time.Second

// proposal is a mirror that does not exist yet, as its flags describe it.
type proposal struct {
	selection
	servers    []string
	configFile string
	network    networkFlags
	settings   settingFlags

	config clientprops.Mirror
}

type createCommand struct {
	flags changeFlags
	proposal
	groups   []api.ConsistencyGroup
	withhold bool
	rebuild  rebuildFlags
	gap      string
}

func newCreateCommand() *cobra.Command {
	var c createCommand
	cmd := &cobra.Command{
		Use:   "create --mirror NAME (--source-bootstrap-server HOST:PORT | --mirror-config FILE)",
		Short: "Create a mirror and start its topics",
		Long: "Create a mirror and start its topics. It returns once they are being copied,\nwithout waiting for them to catch up.\n\n" +
			"--topics starts the source's topics that match now. To add later ones too, set\n" +
			"topics.include in --mirror-config. As in KIP-1279, a file without it mirrors\nevery topic, unless --topics is given.",
		Example: "  kafka-mirror create --mirror east-to-west \\\n    --source-bootstrap-server east:9092 --topics 'payments,orders\\..*'\n" +
			"  kafka-mirror create --mirror east-to-west --mirror-config east.properties",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.readConfig(cmd.ErrOrStderr()); err != nil {
				return err
			}
			c.config.Spec.ConsistencyGroups, c.config.Spec.WithholdExistingWrites = c.groups, c.withhold
			c.config.Spec.FailoverOffsetGap = api.Duration(c.gap)
			c.settings.applyTo(&c.config.Spec)
			return c.flags.run(cmd, change{subject: selection{mirror: c.mirror}, send: c.send, done: "Created mirror " + c.mirror + "."})
		},
	}
	c.flags.register(cmd)
	c.flags.registerAlignment(cmd)
	c.registerMirror(cmd)
	c.registerTopics(cmd, "the topics to start")
	c.registerSource(cmd)
	c.settings.register(cmd)
	cmd.Flags().Var(groupList{&c.groups}, "consistency-group",
		"a `GROUP` of topics and consumer groups that fail over to one point, as 'name=NAME;topics=LIST;groups=LIST'; it may be repeated")
	cmd.Flags().Var(nonEmpty{&c.gap}, "failover-offset-gap", "at a stop, skip the offsets that the source would use in this `DURATION`, such as 60s")
	cmd.Flags().BoolVar(&c.withhold, "withhold-existing-writes", false, "until the failover, deny Write to those whom the destination's own ACLs allow it; it needs ACL sync")
	c.rebuild.register(cmd)
	cmd.MarkFlagsOneRequired("source-bootstrap-server", "mirror-config")
	return cmd
}

func (c *proposal) registerSource(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&c.servers, "source-bootstrap-server", nil, "the source's brokers, as a `LIST` of host:port, without TLS or SASL")
	cmd.Flags().Var(nonEmpty{&c.configFile}, "mirror-config", "a properties `FILE` with KIP-1279's mirror keys and Kafka's client keys")
	c.network.register(cmd)
	cmd.MarkFlagsMutuallyExclusive("source-bootstrap-server", "mirror-config")
}

func (c *proposal) readConfig(stderr io.Writer) (err error) {
	if c.configFile == "" {
		c.config.Spec.Source.BootstrapServers = c.servers
		return c.network.applyTo(&c.config.Spec.Source)
	}
	c.config, err = clientprops.ReadMirror(c.configFile)
	for _, warning := range c.config.Warnings {
		newPrinter(stderr).warning(warning)
	}
	if len(c.topics) > 0 && !c.config.TopicsGiven {
		c.config.Spec.Topics.Include = nil
	}
	return cmp.Or(err, c.network.applyTo(&c.config.Spec.Source))
}

func (c *createCommand) send(ctx context.Context, client *api.Client, o api.Options) (api.Result, error) {
	o.CreateOnly = true
	var preview api.Result
	if o.DryRun || len(c.topics) > 0 || c.config.SourceClusterID != "" {
		var err error
		if preview, err = c.preview(ctx, client, o); err != nil || o.DryRun {
			return preview, err
		}
	}
	created, err := client.PutMirror(ctx, c.mirror, c.rebuild.applyTo(c.config.Spec), o)
	if err != nil || len(c.topics) == 0 {
		return created, err
	}
	started, err := client.Run(ctx, c.mirror, api.CommandStart, c.rebuild.request(c.topics), api.Options{})
	if err != nil {
		return created, c.undo(ctx, client, err)
	}
	// Only the preview saw the consistency groups together with --topics.
	created.Plan.Warnings = append(slices.DeleteFunc(created.Plan.Warnings, isAboutGroups),
		slices.DeleteFunc(preview.Plan.Warnings, func(w api.Warning) bool { return !isAboutGroups(w) })...)
	return combine(created, started), nil
}

// preview is a dry run of both steps at once: --topics stand in as patterns of
// the mirror, since a mirror that does not exist cannot be told to start.
func (c *createCommand) preview(ctx context.Context, client *api.Client, o api.Options) (api.Result, error) {
	o.DryRun = true
	spec := c.config.Spec
	// Names in excess of a spec's limit are checked by the start itself.
	checked := c.topics[:min(len(c.topics), max(api.MaxPatterns-len(spec.Topics.Include), 0))]
	spec.Topics.Include = slices.Clone(spec.Topics.Include)
	for _, entry := range checked {
		spec.Topics.Include = append(spec.Topics.Include, asPattern(entry))
	}
	result, err := client.PutMirror(ctx, c.mirror, c.rebuild.applyTo(spec), o)
	if err != nil {
		return result, err
	}
	found := result.Mirror.SourceClusterID
	result.Mirror.Spec.Topics.Include = c.config.Spec.WithDefaults().Topics.Include
	switch want := c.config.SourceClusterID; {
	case want != "" && found == "":
		return result, fmt.Errorf("cannot compare source.cluster.id, because the engine did not reach the source: %s", details(result.Plan.Warnings))
	case want != "" && found != want:
		return result, fmt.Errorf("%s has source.cluster.id=%s, but its bootstrap servers belong to cluster %s; correct one of the two", c.configFile, want, found)
	case found == "":
		return result, nil
	}
	return result, checkAllMatched(checked, result.Plan.Topics)
}

// asPattern keeps the dots of a topic's name from matching other characters.
func asPattern(entry string) string {
	if api.ValidateName(entry) == nil {
		return regexp.QuoteMeta(entry)
	}
	return entry
}

func details(warnings []api.Warning) string {
	texts := make([]string, len(warnings))
	for i, warning := range warnings {
		texts[i] = warning.Detail
	}
	return strings.Join(texts, " ")
}

func checkAllMatched(entries []string, taken []api.TopicPlan) error {
	for _, entry := range entries {
		matcher, err := api.Filter{Include: []string{asPattern(entry)}}.Compile()
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(taken, func(topic api.TopicPlan) bool { return matcher.Match(cmp.Or(topic.SourceTopic, topic.Topic)) }) {
			return fmt.Errorf("--topics: %q matches no topic of the source that the mirror may copy; check the name, and topics.exclude", entry)
		}
	}
	return nil
}

// undo removes a mirror whose start was refused, unless it may have topics: those would become writable.
func (c *createCommand) undo(ctx context.Context, client *api.Client, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	topics, err := client.Topics(ctx, c.mirror)
	if err == nil && len(topics) == 0 && len(c.config.Spec.Topics.Include) == 0 && api.CodeOf(cause) != api.CodeUnreachable {
		if _, err := client.DeleteMirror(ctx, c.mirror, api.Options{}); err == nil && client.WaitMirrorDeleted(ctx, c.mirror) == nil {
			return cause
		}
	}
	return fmt.Errorf("mirror %s was created, but its topics were not started; run `%s` after fixing this: %w",
		c.mirror, api.CommandStart.Line(c.mirror, shellescape.Quote(strings.Join(c.topics, ","))), cause)
}

// combine reports two steps as one.
func combine(created, started api.Result) api.Result {
	for _, warning := range created.Plan.Warnings {
		if !slices.Contains(started.Plan.Warnings, warning) {
			started.Plan.Warnings = append(started.Plan.Warnings, warning)
		}
	}
	topics := slices.Concat(started.Plan.Topics, created.Plan.Topics)
	slices.SortStableFunc(topics, func(a, b api.TopicPlan) int { return strings.Compare(a.Topic, b.Topic) })
	started.Plan.Topics = slices.CompactFunc(topics, func(a, b api.TopicPlan) bool { return a.Topic == b.Topic })
	started.Plan.AlignmentSeconds = max(started.Plan.AlignmentSeconds, created.Plan.AlignmentSeconds)
	started.Target.Whole = true
	return started
}
