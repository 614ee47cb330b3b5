package doctor_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/securitytest"
)

// apply gives each printed kafka-acls.sh line to a shell, and the words that it makes to Kafka's own tool, as a super user.
func apply(t *testing.T, printed string, clusters ...*kafkatest.Cluster) {
	t.Helper()
	dir := t.TempDir()
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "kafka-acls.sh"), []byte("#!/bin/sh\nprintf '%s\\0' \"$@\"\n"), 0o700))
	for text := range strings.Lines(printed) {
		if !strings.HasPrefix(strings.TrimSpace(text), "kafka-acls.sh ") {
			continue
		}
		shell := exec.CommandContext(t.Context(), "bash", "-c", text)
		shell.Dir, shell.Env = dir, []string{"PATH=" + dir}
		out, err := shell.Output()
		must.Succeed(t, err)
		args := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
		// The administrator here is whoever uses the plaintext listener.
		i := slices.IndexFunc(clusters, func(c *kafkatest.Cluster) bool { return c.Listener(kafkatest.SCRAMListener)[0] == args[1] })
		if i < 0 || args[3] != "admin.properties" {
			t.Fatalf("the line names another cluster or file: %s", text)
		}
		args[1], args[3] = clusters[i].Bootstrap(), securitytest.File(t, "")
		kafkatest.RunTool(t, kafkatest.Latest, "org.apache.kafka.tools.AclCommand", args...)
	}
}

// grants lists what a report asks for, as "SEVERITY CLUSTER TYPE NAME OPERATIONS". A prefix ends in "…".
func (r report) grants() []string {
	var grants []string
	for _, f := range r.Findings {
		if g := f.Grant; g != nil {
			names := strings.Join(g.Names, ",")
			if g.Prefixed {
				names += "…"
			}
			grants = append(grants, fmt.Sprintf("%s %s %s %s %s", f.Severity, f.Cluster, g.ResourceType, names, strings.Join(g.Operations, ",")))
		}
	}
	return grants
}

func wantGrants(t *testing.T, engine *enginetest.Engine, args []string, want ...string) report {
	t.Helper()
	return waitReport(t, engine, args, func(r report) error {
		if diff := cmp.Diff(want, r.grants()); diff != "" {
			return fmt.Errorf("the grants differ:\n%s%s", diff, r)
		}
		return nil
	})
}

func TestThePrintedGrantsTakeUsersWithoutRightsToAWorkingMirror(t *testing.T) {
	t.Parallel()
	source, destination := secured(t)
	user, app, prefix := kafkatest.Name("new"), kafkatest.Name("app"), kafkatest.Name("shop")+"-"
	orders, group := prefix+"orders", prefix+"readers"
	source.SetUser(t, user, securitytest.Password)
	destination.SetUser(t, user, securitytest.Password)
	source.CreateUsedTopic(t, orders, group, app)

	engine := enginetest.Start(t, destination, enginetest.Options{
		NoWait: true, Bootstrap: destination.Listener(kafkatest.SCRAMListener)[0],
		Args: []string{keyFlag(t), "--command-config", securitytest.File(t, kafkatest.LoginProperties(user, securitytest.Password))},
	})
	kafkatest.Eventually(t, "the engine listens", func() error {
		if _, err := engine.API(t).DoctorProposal(t.Context(), api.Proposal{}); api.CodeOf(err) != api.CodeInvalid {
			return fmt.Errorf("an empty proposal gets %w", err)
		}
		return nil
	})
	flags := []string{"--mirror", "m", "--mirror-config", securitytest.File(t, fmt.Sprintf(
		"%sbootstrap.servers=%s\ntopics.include=%s.*\ngroups.include=%[3]s.*\nacls.include=TOPIC;.*;WRITE;ALLOW;User:%s\n",
		kafkatest.LoginProperties(user, securitytest.Password), source.Listener(kafkatest.SCRAMListener)[0], prefix, app))}
	state := engine.Options.StateTopic
	wantGrants(t, engine, flags,
		"error source TOPIC "+prefix+"… READ,DESCRIBE_CONFIGS",
		"error source CLUSTER  DESCRIBE",
		"error source GROUP "+prefix+"… DESCRIBE",
		"error destination TOPIC "+prefix+"… READ,WRITE,CREATE,DELETE,ALTER,ALTER_CONFIGS",
		"error destination GROUP "+prefix+"… READ",
		"error destination CLUSTER  ALTER",
		"error destination TOPIC "+state+" READ,WRITE,CREATE,DESCRIBE_CONFIGS",
		"error destination GROUP "+state+" READ",
		"error destination TRANSACTIONAL_ID "+state+"-… WRITE",
		"warning destination TOPIC __kafka_mirror_diverged.… WRITE,CREATE",
	).finds(t, "error connectivity destination", "cannot read its state")

	printed := engine.TryCLI(t, append([]string{"doctor"}, flags...)...)
	t.Log(printed.Stdout)
	apply(t, printed.Stdout, source, destination)
	waitReport(t, engine, flags, spotless).finds(t, "ok topics", orders)

	engine.CLI(t, append([]string{"create"}, flags...)...)
	mirror, existing := &enginetest.Mirror{Name: "m", Engine: engine}, []string{"--mirror", "m"}
	mirror.WaitCaughtUp(t, source, orders)
	destination.WaitCommitted(t, group, orders, 0, 15)
	waitReport(t, engine, existing, spotless).finds(t, "ok failover", "A failover works now")

	// Rights that are taken away show one by one, and so does a writer.
	committing := kafkatest.Allow(user, kadm.OpRead).Groups(prefix).ResourcePatternType(kadm.ACLPatternPrefixed)
	trimming := kafkatest.Allow(user, kadm.OpDelete).Topics(prefix).ResourcePatternType(kadm.ACLPatternPrefixed)
	destination.CreateACLs(t, kafkatest.Allow("intruder", kadm.OpWrite).Topics(orders))
	destination.DeleteACLs(t, committing)
	destination.DeleteACLs(t, trimming)
	broken := wantGrants(t, engine, existing, "error destination TOPIC "+prefix+"… DELETE", "error destination GROUP "+prefix+"… READ")
	broken.finds(t, "error failover", "lacks ACLs")
	broken.finds(t, "warning write_protection", "User:intruder")
	destination.CreateACLs(t, committing)
	destination.CreateACLs(t, trimming)
	wantGrants(t, engine, existing)

	mirror.Run(t, api.CommandStop)
	destination.SetUser(t, app, securitytest.Password)
	destination.As(app, securitytest.Password).Produce(t, kafkatest.Records(orders, 0, 1))
	doctor(t, engine, existing...).passes(t)
}

func TestAGrantForAnAwkwardGroupNameGrantsThatName(t *testing.T) {
	t.Parallel()
	source, destination := secured(t)
	user, topic := kafkatest.Name("reader"), source.NewTopic(t, 1)
	source.SetUser(t, user, securitytest.Password)
	source.Fill(t, topic, 1)
	groups := []string{"-" + topic + " it's $(x) `y`; \"z\" *!", topic + "\nsecond\x1b[31m 'line' \\"}
	for _, group := range groups {
		source.Commit(t, group, topic, 0, 1)
	}
	source.CreateACLs(t, kafkatest.Allow(user, kadm.OpRead, kadm.OpDescribeConfigs).Topics(topic))
	// This right lists the groups, and does not show their offsets.
	source.CreateACLs(t, kafkatest.Allow(user, kadm.OpDescribe).Clusters())

	engine := enginetest.Start(t, destination, enginetest.Options{Args: []string{keyFlag(t)}})
	flags := []string{"--topics", topic, "--mirror-config", securitytest.File(t, fmt.Sprintf(
		"%sbootstrap.servers=%s\ngroups.include=(?s).*%s.*\n", kafkatest.LoginProperties(user, securitytest.Password), source.Listener(kafkatest.SCRAMListener)[0], topic))}
	wantGrants(t, engine, flags, "warning source GROUP "+strings.Join(groups, ",")+",* DESCRIBE")

	printed := engine.CLI(t, append([]string{"doctor"}, flags...)...)
	if strings.Contains(printed, "\x1b") {
		t.Errorf("an escape reached the output: %q", printed)
	}
	apply(t, printed, source)
	admin := source.Admin(t)
	kafkatest.Eventually(t, "the user's groups are the awkward ones", func() error {
		results, err := admin.DescribeACLs(t.Context(), kafkatest.Allow(user, kadm.OpDescribe).Groups())
		var names []string
		for _, result := range results {
			for _, acl := range result.Described {
				names = append(names, acl.Name)
			}
		}
		if slices.Sort(names); !slices.Equal(names, append([]string{"*"}, groups...)) {
			return errors.Join(err, fmt.Errorf("they are %q", names))
		}
		return nil
	})
}
