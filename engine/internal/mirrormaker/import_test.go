package mirrormaker_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"golang.org/x/text/encoding/unicode"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clientprops"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/mirrormaker"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/securitytest"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the expected output of the samples")

const (
	// secret is every secret of the tests and samples.
	secret  = "pl4nted"
	oneFlow = "clusters = east, west\neast.bootstrap.servers = east:9092\nwest.bootstrap.servers = west:9092\neast->west.enabled = true\n"
	// connector is the inside of a JSON object.
	connector = `"connector.class": "org.apache.kafka.connect.mirror.MirrorSourceConnector", "source.cluster.bootstrap.servers": "east:9092"`
)

// try imports files with these contents, and checks that no secret comes out.
func try(t *testing.T, contents ...string) (mirrormaker.Result, error) {
	t.Helper()
	var paths []string
	for _, content := range contents {
		paths = append(paths, securitytest.File(t, content))
	}
	result, err := mirrormaker.Import(paths...)
	if shown := fmt.Sprint(result.Terraform, result.Notes, err); strings.Contains(shown, secret) {
		t.Errorf("a secret is shown:\n%s", shown)
	}
	return result, err
}

func imported(t *testing.T, contents ...string) mirrormaker.Result {
	t.Helper()
	result, err := try(t, contents...)
	must.Succeed(t, err)
	return result
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must.Succeed(t, err)
	return string(text)
}

func samples(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob("testdata/*.properties")
	must.Succeed(t, err)
	return append(paths, "testdata/connectors.json")
}

func TestEachSampleGivesItsTerraformAndItsNotes(t *testing.T) {
	for _, path := range samples(t) {
		result, err := mirrormaker.Import(path)
		must.Succeed(t, err)
		got := result.Terraform + "\n"
		for _, note := range result.Notes {
			got += "# " + filepath.ToSlash(note.String()) + "\n"
		}
		expected := strings.TrimSuffix(path, filepath.Ext(path)) + ".tf"
		if *rewrite {
			must.Succeed(t, os.WriteFile(expected, []byte(got), 0o600))
		}
		if diff := cmp.Diff(read(t, expected), got); diff != "" || strings.Contains(got, secret) {
			t.Errorf("%s shows a secret, or differs (-want +got):\n%s", path, diff)
		}
	}
}

func TestAFileAsWindowsSavesItGivesTheSameTerraform(t *testing.T) {
	for _, path := range samples(t) {
		clean := read(t, path)
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		must.Succeed(t, err)
		for _, saved := range []string{wide, "\uFEFF" + strings.ReplaceAll(clean, "\n", " \r\n")} {
			if diff := cmp.Diff(imported(t, clean).Terraform, imported(t, saved).Terraform); diff != "" {
				t.Errorf("%s (-want +got):\n%s", path, diff)
			}
		}
	}
}

func TestTheGuidesExampleIsWhatItsFileGivesAndKeepsConnectsGroups(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```properties\n(.*?)```.*?```terraform\n(.*?)```").FindStringSubmatch(read(t, "../../../templates/guides/from-mirrormaker.md"))
	result := imported(t, blocks[1])
	must.Mention(t, result.Terraform, blocks[2])
	if groups, err := result.Mirrors[0].Spec.Groups.Compile(); err != nil || !groups.Match("connect-warehouse") {
		t.Errorf("the example leaves out the groups of sink connectors: %v", err)
	}
}

func TestEachFormOfConnectsJSONIsRead(t *testing.T) {
	const source = "{" + connector + `, "topics": "orders"}`
	const checkpoint = `{"connector.class": "MirrorCheckpointConnector", "source.cluster.bootstrap.servers": "other:1,east:9092", "groups": "billing"}`
	for _, files := range [][]string{
		{source, checkpoint},
		{checkpoint + "\n" + source},
		{`[{"name": "a", "config": ` + source + `, "tasks": []}, ` + checkpoint + `]`},
		{`{"a": {"info": {"config": ` + source + `}, "status": {}}, "b": {"info": {"config": ` + checkpoint + `}}}`},
		{"connector.class=MirrorSourceConnector\nsource.cluster.bootstrap.servers=east:9092\ntopics=orders", checkpoint},
	} {
		mirrors := imported(t, files...).Mirrors
		if spec := mirrors[0].Spec; len(mirrors) != 1 || spec.TopicPrefix != "source." ||
			!slices.Equal(spec.Topics.Include, []string{"orders"}) || !slices.Equal(spec.Groups.Include, []string{"billing"}) {
			t.Errorf("%q gives %+v", files, mirrors)
		}
	}
}

func TestConnectorsWithTheSameAliasesKeepTheirOwnClusters(t *testing.T) {
	result := imported(t, "{"+connector+`, "target.cluster.bootstrap.servers": "west:1"}`, "{"+connector+`, "target.cluster.bootstrap.servers": "north:1"}`,
		`{"connector.class": "MirrorCheckpointConnector", "source.cluster.bootstrap.servers": "south:1"}`)
	must.Mention(t, result.Terraform, `"source-to-target"`, `"source-to-target-2"`, "= kafka.target\n", "= kafka.target_2\n")
	for _, mirror := range result.Mirrors {
		if groups := mirror.Spec.WithDefaults().Groups.Include; len(groups) > 0 {
			t.Errorf("%s takes the groups %q from another cluster's connector", mirror.Name, groups)
		}
	}
}

func TestWhatCannotBeCarriedOverNeverWidensAMirror(t *testing.T) {
	topics := func(spec api.MirrorSpec) []string { return spec.Topics.Include }
	groups := func(spec api.MirrorSpec) []string { return spec.Groups.Include }
	for line, include := range map[string]func(api.MirrorSpec) []string{
		"topics = (?!pii).*":                          topics,
		"topics = *":                                  topics,
		"topics.exclude = pii-(?!public).*":           topics,
		"topics.exclude = pii-[a-z&&[^x]]":            topics,
		"topics.exclude = pii-[0-9]{1,3}":             topics,
		"topics.exclude = pii # not these":            topics,
		`topics.exclude = "pii"`:                      topics,
		"topics.exclude = pii\ntopics.exclude = more": topics,
		"topics.exclude = ${file:/run/a:pii}":         topics,
		"topic.filter.class = com.example.Filter":     topics,
		"east->west.transforms = mask":                topics,
		"refresh.topics.enabled = false":              topics,
		"east.consumer.auto.offset.reset = latest":    topics,
		"topics.include = orders":                     topics,
		"topics.exlude = pii":                         topics,
		"Topics = orders":                             topics,
		"east.topics = orders":                        topics,
		"East->West.topics = orders":                  topics,
		"east->west.topic.whitelist = orders":         topics,
		"groups.exclude = (?<=a)b":                    groups,
		"east->west.group.filter.class = com.a.B":     groups,
		"east->west.groups.include = billing":         groups,
	} {
		result := imported(t, oneFlow+line)
		key, _, _ := strings.Cut(line, " ")
		if got := include(result.Mirrors[0].Spec); !slices.Equal(got, []string{clientprops.Elsewhere}) || !slices.ContainsFunc(result.Notes, func(n mirrormaker.Note) bool {
			return slices.Contains(n.Keys, key) && strings.Contains(n.Text, "is a variable")
		}) {
			t.Errorf("%s: the mirror includes %q, with the notes %q", line, got, result.Notes)
		}
	}
}

func TestASyncThatIsOffStaysOff(t *testing.T) {
	for _, line := range []string{"sync.group.offsets.enabled = FALSE", "emit.checkpoints.enabled = false", "emit.checkpoints.interval.seconds = -1", "groups ="} {
		if got := imported(t, oneFlow+line).Mirrors[0].Spec.WithDefaults().Groups.Include; len(got) > 0 {
			t.Errorf("%s: the groups are %q", line, got)
		}
	}
	for _, line := range []string{"sync.topic.configs.enabled = false", "config.property.filter.class = a.B", "config.properties.exclude = (?!a).*"} {
		if got := imported(t, oneFlow+line).Mirrors[0].Spec.Configs.Mode; got != api.ConfigCheck {
			t.Errorf("%s: the configs' mode is %q", line, got)
		}
	}
}

func TestKeysThatOnlyLookLikeFiltersAreNamedAndChangeNothing(t *testing.T) {
	for _, key := range []string{
		"west->east.topic", "refresh.groups.enabled", "east.offset.storage.topic", "east.consumer.exclude.internal.topics",
		"east->west.topic.creation.groups", "offset-syncs.topic.location", "east.consumer.group.id", "made.up",
	} {
		result := imported(t, oneFlow+key+" = "+secret)
		if result.Terraform != imported(t, oneFlow).Terraform || !slices.ContainsFunc(result.Notes, func(n mirrormaker.Note) bool { return slices.Contains(n.Keys, key) }) {
			t.Errorf("%s gives the notes %q and:\n%s", key, result.Notes, result.Terraform)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const username = "a\"\n} ${var.x} $${y} %{ if true } \\ \x1b[31m"
	jaas := `PlainLoginModule required password="` + secret + `" username="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(username) + `";`
	quoted := strings.ReplaceAll(fmt.Sprintf("%q", jaas), `\x1b`, `\u001b`)
	result := imported(t, "{"+connector+`, "consumer.security.protocol": "SASL_SSL", "consumer.sasl.mechanism": "PLAIN", "consumer.sasl.jaas.config": `+quoted+"}")
	file, diags := hclsyntax.ParseConfig([]byte(result.Terraform), "main.tf", hcl.InitialPos)
	if diags.HasErrors() || strings.Contains(result.Terraform, "\x1b") {
		t.Fatalf("%v in:\n%s", diags, result.Terraform)
	}
	blocks := file.Body.(*hclsyntax.Body).Blocks
	// The password's variable is unknown here, and the rest has its value.
	source, _ := blocks[len(blocks)-1].Body.Attributes["source"].Expr.Value(nil)
	if got := source.GetAttr("sasl").GetAttr("username").AsString(); got != username {
		t.Errorf("the user is %q, want %q", got, username)
	}
}

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	for content, want := range map[string]string{
		"":                                     "neither clusters",
		"clusters =":                           "neither clusters",
		"// east\n{" + connector + "}":         "not valid JSON near line 1",
		"bootstrap.servers=a:1":                "neither clusters",
		"clusters = a, b":                      "no flow is enabled",
		"clusters = a, b # two":                "clusters must be aliases",
		"clusters = a, b\na->b.enabled = true": "the source has no bootstrap.servers",
		"clusters = a, b\na->b.enabled = yes":  "a->b.enabled: neither true nor false",
		"apiVersion: kafka.strimzi.io/v1\n":    "Kubernetes resource",
		oneFlow + "east -> west.topics = a":    "a space before its arrow",
		oneFlow + secret:                       "line 5 is not key=value",
		oneFlow + "topics = a,\\\neast.ssl.key.password = " + secret:                                                  "topics seems to run on",
		oneFlow + "sync.topic.acls.enabled = no":                                                                      "sync.topic.acls.enabled is true or false",
		oneFlow + "replication.factor = 3 # copies":                                                                   "replication.factor needs a whole number",
		oneFlow + "replication.factor = 70000":                                                                        "replication.factor is a number of replicas",
		oneFlow + "replication.policy.separator = /":                                                                  "make no valid prefix",
		oneFlow + "east.security.protocol = TLS":                                                                      "security.protocol is not one of",
		oneFlow + "east.security.protocol = SASL_SSL\neast.sasl.mechanism = PLAIN\neast.sasl.jaas.config = " + secret: "is not one login module",
		oneFlow + "security.protocol = SASL_SSL\nsasl.mechanism = OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url = https://u:" + secret + "@a/token": "must hold no credentials",
		"{\n" + connector + ",\n\"a\": " + secret + "}": "not valid JSON near line 3",
		"{" + connector:                                    "not valid JSON",
		`{"name": "a"}`:                                    "no object with connector.class",
		"{" + connector + `, "topics": ["a"]}`:             "topics is a list",
		"{" + connector + `, "enabled": false}`:            "it is not enabled",
		"{" + connector + `, "target.cluster.alias": "/"}`: "a cluster's alias",
	} {
		if _, err := try(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}
