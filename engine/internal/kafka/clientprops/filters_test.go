package clientprops

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/securitytest"
)

func TestAFileOfMirrorMakerIsRecognised(t *testing.T) {
	dedicated := string(sure(os.ReadFile("testdata/mm2.properties")))
	for _, text := range []string{
		dedicated,
		"\uFEFF" + strings.ReplaceAll(dedicated, "\n", "\r\n"),
		servers + "a->b.enabled = true",
		servers + "  clusters: a, b",
		"name=east\nconnector.class=org.apache.kafka.connect.mirror.MirrorSourceConnector\n",
		`{"name": "east", "config": {"connector.class": "org.apache.kafka.connect.mirror.MirrorCheckpointConnector"}}`,
	} {
		path := securitytest.File(t, text)
		_, err := ReadMirror(path)
		must.Mention(t, fmt.Sprint(err), "`kafka-mirror import mirrormaker "+path+"`")
	}
}

func TestAnIgnoredKeyNeverWidensAMirror(t *testing.T) {
	for _, key := range []string{
		"topics", "groups", "topic", "mirror.topics", "topics.blacklist", "groups.blacklist", "whitelist", "config.properties.exclude",
		"Topics.Include", "topic.include", "topics.inclde", "topics_exclude", "TOPICS", "topics.excluded", "sync.group.offsets.enabled",
	} {
		wantRefusal(t, servers+key+"=orders", key+" is not supported, and to ignore it could mirror more")
	}
	wantRefusal(t, servers+"topics.exclude=a\ntopics.exclude = b", "topics.exclude is set more than once")
}

func TestAClientsKeysAreNotTakenForFilters(t *testing.T) {
	got, err := ReadMirror(securitytest.File(t, servers+"# a->b\ngroup.id=g\ntopic.metadata.refresh.interval.ms=1\n"+
		"allow.auto.create.topics=false\nexclude.internal.topics=true\ntopics.include=a,\\\n  clusters\n"))
	if err != nil || len(got.Warnings) != 4 {
		t.Errorf("got %q, %v", got.Warnings, err)
	}
}
