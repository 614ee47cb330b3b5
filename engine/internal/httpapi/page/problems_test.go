package page

import (
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func TestAProblemIsShownOnceWithACommandThatRuns(t *testing.T) {
	t.Parallel()
	_, body := get(t, "/", Mirror{Status: api.MirrorStatus{
		Mirror: "dr", Topics: []api.TopicStatus{{Topic: "users", Warnings: []string{"users keeps keys"}}},
		Problems: []api.Problem{{Kind: api.ProblemMissedTombstones, Topic: "users", Detail: "users keeps keys"}},
	}})
	must.Mention(t, body, api.ProblemMissedTombstones.Summary(), "<code>kafka-mirror recover --mirror dr --topics users --rebuild --endpoint <span class=\"endpoint\">http://example.com</span></code>")
	if n := strings.Count(body, "users keeps keys"); n != 1 {
		t.Errorf("the facts are shown %d times", n)
	}
}

func TestAConsistencyGroupShowsItsGuaranteeAsText(t *testing.T) {
	t.Parallel()
	_, body := get(t, "/", Mirror{Status: api.MirrorStatus{Mirror: "dr", ConsistencyGroups: []api.ConsistencyStatus{
		{Name: "bank", Guarantee: api.AtLeastOnce, Reason: "group &lt;b&gt; is old", PointAgeSeconds: new(2.0), Waiting: "a transaction is open"},
	}}})
	// get decodes entities once, so these remain only if the page has escaped them.
	must.Mention(t, body, "Consistency group bank: at least once", "group &lt;b&gt; is old", "2s old", "a transaction is open")
}

func TestOtherPeoplesTextIsNeverOfferedAsACommand(t *testing.T) {
	t.Parallel()
	const own = "kafka-mirror recover --mirror dr --topics users --rebuild --force-rebuild users"
	const planted = "group `kafka-mirror stop --mirror dr` and `" + own + "; reboot`"
	_, body := get(t, "/", Mirror{Status: api.MirrorStatus{
		Mirror: "dr", Topics: []api.TopicStatus{{Topic: "users", Stalled: planted + ": run `" + own + "`"}},
		Problems: []api.Problem{{Kind: api.ProblemGroupAhead, Detail: planted}},
		Tasks:    []api.TaskStatus{{LastError: planted, Skipped: []api.Skip{{Name: planted, Reason: planted}}}},
	}})
	must.Mention(t, body, `<div class="command"><code>`+own+" --endpoint")
	if n := strings.Count(body, `class="command"`); n != 1 {
		t.Errorf("the page offers %d commands: %s", n, body)
	}
}
