package page

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi/page/trend"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func get(t *testing.T, target string, mirrors ...Mirror) (status int, body string) {
	t.Helper()
	mux, reply := http.NewServeMux(), httptest.NewRecorder()
	Register(mux, func(context.Context) (Picture, error) { return Picture{Mirrors: mirrors}, nil })
	mux.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil))
	return reply.Code, html.UnescapeString(reply.Body.String())
}

// broken has topics of one partition each, all failed and each in its own words.
func broken(topics int) Mirror {
	status := api.MirrorStatus{Mirror: "dr", State: api.Mirroring}
	for i := range topics {
		name := fmt.Sprintf("topic-%d", i)
		status.Topics = append(status.Topics, api.TopicStatus{
			Topic: name, State: api.Mirroring, Warnings: []string{"a warning about " + name},
			Partitions: []api.PartitionStatus{{Mirror: "dr", Topic: name, State: api.StateFailed, Cause: api.CauseDiverged, ErrorMessage: name + " differs"}},
		})
	}
	return Mirror{Status: status}
}

func TestEachAddressGetsItsRowsOrAReason(t *testing.T) {
	t.Parallel()
	for target, want := range map[string]struct {
		status int
		text   string
	}{
		"/?page=9223372036854775807": {200, "101–120 of 120"},
		"/?q=11+DIFFERS":             {200, "1–2 of 2"},
		"/?q=topic-11-0":             {200, "1–1 of 1"},
		"/?q=diverged&mirror=dr":     {200, "1–50 of 120"},
		"/?state=PAUSED":             {200, "No partition matches"},
		"/?mirror=gone":              {200, "No partition matches"},
		"/?page=0":                   {400, `page is a number from 1 on, not "0"`},
		"/?state=broken":             {400, "state is one of [FAILED "},
		"/?order=lag":                {400, `order is "name" or left out, not "lag"`},
		"/templates/page.html":       {404, "not found"},
	} {
		if status, body := get(t, target, broken(120)); status != want.status || !strings.Contains(body, want.text) {
			t.Errorf("%s: got %d, want %+v, in %.3000s", target, status, want, body)
		}
	}
}

func TestThePageDoesNotGrowWithTheFailures(t *testing.T) {
	t.Parallel()
	_, few := get(t, "/", broken(100))
	_, many := get(t, "/", broken(5000))
	if strings.Count(many, "<") != strings.Count(few, "<") || !strings.Contains(many, "5,000 partitions") || !strings.Contains(many, "and 4,990 more") {
		t.Errorf("100 failures take %d bytes, and 5,000 this:\n%s", len(few), many)
	}
}

func TestACardShowsThePromotionsUnderWay(t *testing.T) {
	t.Parallel()
	_, body := get(t, "/", Mirror{Status: api.MirrorStatus{Mirror: "dr", Promotions: []api.Promotion{
		{Phase: api.PhaseAwaitingQuiet, Waiting: "the source is quiet for 4s of 10s"},
		{Phase: api.PhaseCatchingUp, Topics: []string{"audit", "orders"}, Waiting: "orders-0 is PAUSED"},
	}}})
	for _, want := range []string{"Promotion of the mirror", "awaiting_quiet</code>: the source is quiet for 4s", "Promotion of 2 topics", "catching_up</code>: orders-0"} {
		if !strings.Contains(body, want) {
			t.Errorf("%q is missing from %s", want, body)
		}
	}
}

func TestACardGivesTheRemedyOnce(t *testing.T) {
	t.Parallel()
	status := broken(2).Status
	status.Topics[0].Partitions[0].SetFailure(api.CauseLoop, api.UnknownOffset, "it is a loop")
	// The second is as an engine of release 0.1.0 reports it.
	old := &status.Topics[1].Partitions[0]
	old.Cause, old.ErrorMessage = api.CauseLoop, "it is a loop. Stop the mirror that runs the other way, then run `kafka-mirror recover`"
	_, body := get(t, "/?state=PAUSED", Mirror{Status: status})
	must.Mention(t, body, "topic-0-0 and 1 more</span> it is a loop<", "kafka-mirror recover --mirror dr --topics topic-0,topic-1 --endpoint ")
	if n := strings.Count(body, "runs the other way"); n != 1 {
		t.Errorf("the remedy is given %d times", n)
	}
}

func TestTheHeadlineIsThatOfTheMirrorWhichMostNeedsALook(t *testing.T) {
	t.Parallel()
	works, lost := api.FailoverStatus{Outlook: api.OutlookWorks}, api.FailoverStatus{Outlook: api.OutlookWorks, SourceOutage: &api.SourceOutage{Whole: true}}
	done := api.FailoverStatus{Outlook: api.OutlookDone, LeftBehind: &api.Loss{Records: 700}}
	for want, answers := range map[string][]api.FailoverStatus{
		"2 mirrors can fail over now":                                    {works, done, works},
		"m1: A failover works now, but the copy needs attention":         {works, {Outlook: api.OutlookWorks, Caveats: []string{"1 partition is PAUSED"}}},
		"m1 and 1 more: The source is unavailable. A failover works now": {works, lost, lost},
		"m1: A failover is blocked":                                      {lost, {Outlook: api.OutlookBlocked}},
		"m1: It is not known whether a failover would complete":          {works, {Outlook: api.OutlookUnknown}},
		"m1: A failover is under way":                                    {done, {Outlook: api.OutlookUnderWay}},
		"m0: The failover is held up":                                    {{Outlook: api.OutlookUnderWay, Reason: "no replicas"}},
		"m0: Failed over, and left at least 700 records behind":          {done},
	} {
		var mirrors []Mirror
		for i, answer := range answers {
			mirrors = append(mirrors, Mirror{Status: api.MirrorStatus{Mirror: fmt.Sprint("m", i), Failover: answer}})
		}
		_, body := get(t, "/", mirrors...)
		must.Mention(t, body, "<title>"+want+" · ", want+"</h1>")
	}
}

func TestOnlyAPromotionShowsALossOfZeroAfterAFailover(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		loss api.Loss
		want string
	}{
		{api.Loss{Promoted: true}, "0"},
		{api.Loss{}, "Unknown"},
		{api.Loss{Records: 700}, "≥ 700"},
		{api.Loss{Promoted: true, UnknownTopics: []string{"orders"}}, "Unknown"},
		{api.Loss{Records: 700, UnknownTopics: []string{"orders"}}, "≥ 700"},
	} {
		if got := leftBehind(&c.loss)[0].Value; got != c.want {
			t.Errorf("%+v is shown as %q, want %q", c.loss, got, c.want)
		}
	}
}

func TestOffsetGapsAndKeptTailsAreCountedAndCanBeFound(t *testing.T) {
	t.Parallel()
	m := broken(3)
	m.Status.Topics[0].Partitions[0].OffsetGap = &api.OffsetRange{From: 1000, To: 7000}
	m.Status.Topics[1].Partitions[0].KeptTails = []api.KeptTail{{OffsetRange: api.OffsetRange{From: 10, To: 20}, Incident: "dr-1"}}
	for query, want := range map[string]string{"offset+gap%3A": "skipped offsets 1,000 to 6,999", "kept+tail%3A": "offsets 10 to 19"} {
		_, body := get(t, "/?q="+query, m)
		must.Mention(t, body, "1–1 of 1<", want, "&q="+query+`#partitions">1 partition<`, "kafka-mirror diverged list --endpoint")
	}
}

func TestAChartPlotsItsSamplesAndShadesThePartialOnes(t *testing.T) {
	t.Parallel()
	at := func(second, records int64, known int) trend.Sample {
		return trend.Sample{At: time.Unix(second, 0), Lag: trend.Lag{Records: records, Known: known, Topics: 1}}
	}
	got := charts([]trend.Sample{at(0, 0, 1), at(5, 150, 0), at(10, 100, 1), at(30, 50, 1)})[0]
	const line = "M450,100.0 L525,25.0 L600,50.0 L900,75.0 h0"
	want := chart{
		Title: "Lag in records", Peak: "150", Top: "200", Minutes: 1,
		Line: line, Area: line + " V100 H450 Z", Shade: "M450,0 V100 H525 V0 ZM600,0 V100 H900 V0 Z",
	}
	if got != want {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}
