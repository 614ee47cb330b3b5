package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/control"
)

const (
	namesPerCommand = 50
	// unknownPrincipal is for the reader to replace. kafka-acls.sh refuses it, since it has no type.
	unknownPrincipal = "PRINCIPAL"
)

// missing collects the permissions that one cluster denies.
type missing struct {
	cluster *cluster
	// renamings lead from the names of the copies to those that the cluster's ACLs need.
	renamings map[kmsg.ACLResourceType]api.Renaming
	// stateTopic keeps its name.
	stateTopic string
	// order holds the keys of lacks as they were first added.
	order []resource
	lacks map[resource]lack
}

func (v *visit) newMissing(c *cluster) *missing {
	m := &missing{cluster: c, lacks: map[resource]lack{}, stateTopic: v.StateTopic}
	if c == v.source {
		m.renamings = map[kmsg.ACLResourceType]api.Renaming{
			kmsg.ACLResourceTypeTopic: v.mirror.Spec.TopicRenaming(), kmsg.ACLResourceTypeGroup: v.mirror.Spec.GroupRenaming(),
		}
	}
	return m
}

// resource is what an ACL is on.
type resource struct {
	kind     kmsg.ACLResourceType
	name     string
	prefixed bool
}

// lack is what is missing on one resource, and what for.
type lack struct {
	operations []kmsg.ACLOperation
	purposes   []string
	urgency    urgency
}

func (m *missing) add(kind kmsg.ACLResourceType, s subject, purpose string, operations ...kmsg.ACLOperation) {
	if len(operations) == 0 {
		return
	}
	on := resource{kind, s.grantOn.text, s.grantOn.prefix}
	if renaming := m.renamings[kind]; strings.HasPrefix(on.name, renaming.Add) && !api.InternalTopic(on.name) && on.name != m.stateTopic {
		on.name = renaming.Strip + on.name[len(renaming.Add):]
	}
	if on.prefixed && on.name == "" {
		on = resource{kind: kind, name: "*"}
	}
	l, known := m.lacks[on]
	if !known {
		m.order = append(m.order, on)
	}
	m.lacks[on] = lack{sorted(l.operations, operations), sorted(l.purposes, []string{purpose}), max(l.urgency, s.urgency)}
}

func (m *missing) anyRequired() bool {
	return slices.ContainsFunc(m.order, func(on resource) bool { return m.lacks[on].urgency == required })
}

// findings gives the resources that lack the same one finding, and so one command.
func (m *missing) findings() []api.Finding {
	var firsts []resource
	names := map[string][]string{}
	likeness := func(on resource) string { return fmt.Sprint(on.kind, on.prefixed, m.lacks[on]) }
	for _, on := range m.order {
		like := likeness(on)
		if names[like] == nil {
			firsts = append(firsts, on)
		}
		names[like] = append(names[like], on.name)
	}
	var findings []api.Finding
	for _, first := range firsts {
		for chunk := range slices.Chunk(names[likeness(first)], namesPerCommand) {
			findings = append(findings, m.finding(first, chunk))
		}
	}
	return findings
}

// finding reports names that lack what the first resource does.
func (m *missing) finding(first resource, names []string) api.Finding {
	l, principal := m.lacks[first], m.cluster.way.Principal()
	grant := &api.Grant{Principal: principal, ResourceType: first.kind.String(), Names: names, Prefixed: first.prefixed}
	if first.kind == kmsg.ACLResourceTypeCluster {
		grant.Names = nil
	}
	var words []string
	for _, operation := range l.operations {
		grant.Operations, words = append(grant.Operations, operation.String()), append(words, toolName(operation.String()))
	}
	grant.Command = command(m.cluster.way.String(), grant)

	finding := api.Finding{Check: api.CheckRights, Severity: api.SeverityError, Cluster: m.cluster.side, Grant: grant}
	finding.Message = fmt.Sprintf("%s lacks %s on %s, for %s.",
		cmp.Or(principal, "The engine's principal"), strings.Join(words, ", "), describe(grant), strings.Join(l.purposes, " and "))
	if l.urgency == optional {
		finding.Severity = api.SeverityWarning
		finding.Message += " Nothing that is mirrored now needs it."
	}
	if principal == "" {
		finding.Message += " The principal cannot be derived from the credentials: put its name in place of " + unknownPrincipal + "."
	}
	return finding
}

func describe(grant *api.Grant) string {
	kind := strings.ReplaceAll(strings.ToLower(grant.ResourceType), "_id", " ID")
	switch {
	case grant.Names == nil:
		return "the cluster"
	case grant.Prefixed:
		return fmt.Sprintf("the %ss that begin with %s", kind, control.Quoted(grant.Names))
	case slices.Equal(grant.Names, []string{"*"}):
		return fmt.Sprintf("all %ss (*)", kind)
	default:
		return kind + " " + control.Quoted(grant.Names)
	}
}

// toolName turns DESCRIBE_CONFIGS into DescribeConfigs.
func toolName(operation string) string {
	var name strings.Builder
	for word := range strings.SplitSeq(operation, "_") {
		name.WriteString(word[:1] + strings.ToLower(word[1:]))
	}
	return name.String()
}

func command(servers string, grant *api.Grant) string {
	words := []string{
		"kafka-acls.sh", "--bootstrap-server", servers, "--command-config", "admin.properties",
		"--add", "--allow-principal", cmp.Or(grant.Principal, unknownPrincipal),
	}
	for _, operation := range grant.Operations {
		words = append(words, "--operation", toolName(operation))
	}
	flag := "--" + strings.ReplaceAll(strings.ToLower(grant.ResourceType), "_", "-")
	if grant.Names == nil {
		words = append(words, flag)
	}
	for _, name := range grant.Names {
		words = append(words, flag, name)
	}
	if grant.Prefixed {
		words = append(words, "--resource-pattern-type", "prefixed")
	}
	for i, word := range words {
		words[i] = shellWord(word)
	}
	return strings.Join(words, " ")
}

// shellWord quotes a word. What a terminal would act on is spelt in $'...', so that the line can be shown and copied.
func shellWord(word string) string {
	if !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }) {
		return shellescape.Quote(word)
	}
	var text strings.Builder
	for _, b := range []byte(word) {
		if b < ' ' || b > '~' || strings.IndexByte(`'\!`, b) >= 0 {
			fmt.Fprintf(&text, `\%03o`, b)
		} else {
			text.WriteByte(b)
		}
	}
	return "$'" + text.String() + "'"
}
