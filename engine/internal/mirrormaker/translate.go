package mirrormaker

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clientprops"
)

// translation makes a mirror of a flow. It keeps the first fault, which lets its steps be written as plain assignments.
type translation struct {
	flow
	name  string
	notes []Note
	err   error
}

func (t *translation) mirror() (Mirror, error) {
	if !legalAlias.MatchString(t.source) || !legalAlias.MatchString(t.target) {
		return Mirror{}, errors.New(`a cluster's alias must be letters, digits, ".", "_" and "-"`)
	}
	spec := api.MirrorSpec{
		Source: t.connection(), TopicPrefix: t.prefix(), Topics: t.topics(), Groups: t.groups(), Configs: t.configs(), ACLs: t.acls(),
		ReplicationFactor: t.replicationFactor(),
		RefreshInterval:   t.interval(t.records, "refresh.topics", "sync.topic.configs", "sync.topic.acls"),
	}
	target := layered(t.records.under("target.cluster."), t.records.under("producer.override.")).matching(connectionKeys)
	target.explain(fmt.Sprintf("not carried over; give these to the engine beside %s, in `serve --command-config`", t.target))
	return Mirror{Name: t.name, Spec: spec, destination: destination{t.target, target.peek(serversKey, "")}}, t.err
}

func (t *translation) failf(format string, args ...any) {
	t.err = cmp.Or(t.err, fmt.Errorf(format, args...))
}

// note tells of the settings, some of which may be unset.
func (t *translation) note(text string, settings ...*setting) {
	var keys []string
	for _, s := range settings {
		if s != nil {
			s.told, keys = true, append(keys, s.Key)
		}
	}
	slices.Sort(keys)
	t.notes = append(t.notes, Note{t.name, slices.Compact(keys), text})
}

// notOff is true for an unset key.
func (t *translation) notOff(c config, name string) bool {
	value := strings.ToLower(c.take(name, "true"))
	if value != "true" && value != "false" {
		t.failf("%s is true or false; the line holds only the value, without quotes or a comment", c[name].Key)
	}
	return value == "true"
}

// number is 0 for an unset key.
func (t *translation) number(c config, name string) int64 {
	number, err := strconv.ParseInt(c.take(name, "0"), 10, 64)
	if err != nil {
		t.failf("%s needs a whole number in plain digits, without quotes or a comment", c[name].Key)
	}
	return number
}

// runs reports whether one of MirrorMaker's periodic tasks has not been turned off, by its switch or by a negative interval.
func (t *translation) runs(c config, task string) bool {
	return t.notOff(c, task+".enabled") && t.number(c, task+".interval.seconds") >= 0
}

// switches returns the settings that turn a task on or off.
func switches(c config, task string) []*setting {
	return []*setting{c[task+".enabled"], c[task+".interval.seconds"]}
}

// interval returns the shortest that is set for the tasks, or nothing for the engine's default.
func (t *translation) interval(c config, tasks ...string) api.Duration {
	var set []*setting
	var lengths []int64
	for _, task := range tasks {
		name := task + ".interval.seconds"
		if seconds := t.number(c, name); c[name] != nil && seconds >= 0 {
			set, lengths = append(set, c[name]), append(lengths, seconds)
		}
	}
	if len(set) == 0 {
		return ""
	}
	seconds := min(max(slices.Min(lengths), int64(api.MinDuration/time.Second)), int64(api.MaxDuration/time.Second))
	if slices.ContainsFunc(lengths, func(length int64) bool { return length != seconds }) {
		t.note(fmt.Sprintf("the mirror has one interval for these, from 1s to 24h, and it is %ds", seconds), set...)
	}
	return api.Duration(fmt.Sprint(seconds, "s"))
}

const (
	policyKey      = "replication.policy.class"
	prefixedPolicy = "DefaultReplicationPolicy"
)

func (t *translation) keepsNames() bool {
	policy := t.records.class(policyKey, prefixedPolicy)
	return policy == "IdentityReplicationPolicy" || policy == "LegacyReplicationPolicy"
}

func (t *translation) separator() string { return t.records.take("replication.policy.separator", ".") }

func (t *translation) prefix() string {
	if t.keepsNames() {
		return ""
	}
	if t.records.class(policyKey, prefixedPolicy) != prefixedPolicy {
		t.note("only this Java class knows the names of the copies, so topic_prefix is a variable", t.records[policyKey])
		return clientprops.Elsewhere
	}
	alias, _ := aliases(t.records)
	prefix := alias + t.separator()
	if prefix != "" && api.ValidatePrefix(prefix) != nil {
		t.failf(`the source's alias and replication.policy.separator make no valid prefix: use letters, digits, ".", "_" and "-", and no "_" at the start`)
	}
	return prefix
}

func (t *translation) replicationFactor() int16 {
	const name = "replication.factor"
	factor := t.number(t.records, name)
	if factor < -1 || factor > math.MaxInt16 {
		t.failf("%s is a number of replicas, or -1 for the destination's default", t.records[name].Key)
	}
	return int16(max(factor, 0))
}

func (t *translation) configs() api.Configs {
	var configs api.Configs
	// MirrorMaker's default exclusions are among the configs that the engine never copies.
	exclude, known := t.patterns(t.records, exclusionKey(t.records, "config.properties"), "", "configs are only compared")
	if !t.defaultFilter(t.records, "config.property", "DefaultConfigPropertyFilter", "configs are only compared") || !known || !t.runs(t.records, "sync.topic.configs") {
		configs.Mode = api.ConfigCheck
	}
	if len(exclude) > 0 {
		configs.Exclude = exclude
	}
	return configs
}

// acls is on only where the file says so. MirrorMaker's default passes over a cluster without an authorizer, and the engine does not.
func (t *translation) acls() api.ACLs {
	const task = "sync.topic.acls"
	switch {
	case !t.runs(t.records, task):
		return api.ACLs{}
	case t.records[task+".enabled"] == nil:
		t.note("MirrorMaker copies topic ACLs by default, and this mirror copies none; set acls.enabled if both clusters have an authorizer")
		return api.ACLs{}
	}
	t.note("both clusters need an authorizer, and prefixed ACLs follow too. Remove the two rules to have group ACLs copied, and Write granted at a failover", t.records[task+".enabled"])
	return api.ACLs{
		Enabled: true,
		Include: []api.ACLRule{{ResourceType: "TOPIC"}},
		Exclude: []api.ACLRule{{Operation: "WRITE", PermissionType: "ALLOW"}},
	}
}
