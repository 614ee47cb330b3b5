package page

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

const rowsPerPage = 50

// filter is the page's query: which partitions the table lists. An empty field admits all.
type filter struct {
	Mirror string
	State  api.PartitionState
	// Text is looked for in the partition's name, such as orders-1, its cause, its error and its remarks.
	Text string
	// ByName orders by topic and partition; otherwise the worst come first.
	ByName bool
	Page   int
}

func parseFilter(query url.Values) (filter, error) {
	f := filter{
		Mirror: query.Get("mirror"), State: api.PartitionState(query.Get("state")),
		Text: strings.TrimSpace(query.Get("q")), ByName: query.Get("order") == "name",
	}
	if f.State != "" && !slices.Contains(states, f.State) {
		return f, fmt.Errorf("state is one of %v, not %.40q", states, f.State)
	}
	if order := query.Get("order"); order != "" && !f.ByName {
		return f, fmt.Errorf("order is \"name\" or left out, not %.40q", order)
	}
	var err error
	if f.Page, err = strconv.Atoi(cmp.Or(query.Get("page"), "1")); err != nil || f.Page < 1 {
		return f, fmt.Errorf("page is a number from 1 on, not %.40q", query.Get("page"))
	}
	return f, nil
}

// link is relative, so that it holds behind a proxy that adds a prefix.
func (f filter) link() string {
	query := url.Values{}
	set := func(name, value string, wanted bool) {
		if wanted {
			query.Set(name, value)
		}
	}
	set("mirror", f.Mirror, f.Mirror != "")
	set("state", string(f.State), f.State != "")
	set("q", f.Text, f.Text != "")
	set("order", "name", f.ByName)
	set("page", strconv.Itoa(f.Page), f.Page > 1)
	return "?" + query.Encode() + "#partitions"
}

func (f filter) admits(p *api.PartitionStatus) bool {
	holds := func(text string) bool { return strings.Contains(strings.ToLower(text), strings.ToLower(f.Text)) }
	return (f.Mirror == "" || f.Mirror == p.Mirror) && (f.State == "" || f.State == p.State) &&
		(f.Text == "" || holds(api.PartitionLabel(p.Topic, p.Partition)) || holds(string(p.Cause)) || holds(p.Detail()) || slices.ContainsFunc(remarks(p), holds))
}

func (f filter) compare(a, b *api.PartitionStatus) int {
	if !f.ByName {
		if worse := cmp.Or(slices.Index(states, a.State)-slices.Index(states, b.State), cmp.Compare(b.Lag, a.Lag)); worse != 0 {
			return worse
		}
	}
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

// table is one page of the partitions that a filter admits.
type table struct {
	Filter filter
	// Mirrors and States are what the filter offers.
	Mirrors []string
	States  []api.PartitionState
	Rows    []*api.PartitionStatus
	// First and Last number the rows, from 1, among the Matches.
	First, Last, Matches int64
	Pages                int
}

func newTable(mirrors []Mirror, wanted filter) table {
	t := table{Filter: wanted, States: states}
	var rows []*api.PartitionStatus
	for _, mirror := range mirrors {
		t.Mirrors = append(t.Mirrors, mirror.Status.Mirror)
		for _, topic := range mirror.Status.Topics {
			for i := range topic.Partitions {
				if p := &topic.Partitions[i]; wanted.admits(p) {
					rows = append(rows, p)
				}
			}
		}
	}
	// A link may outlive its mirror, and the form must show why nothing matches.
	if wanted.Mirror != "" && !slices.Contains(t.Mirrors, wanted.Mirror) {
		t.Mirrors = append(t.Mirrors, wanted.Mirror)
	}
	slices.SortFunc(rows, wanted.compare)
	t.Pages = max((len(rows)+rowsPerPage-1)/rowsPerPage, 1)
	t.Filter.Page = min(wanted.Page, t.Pages)
	from := (t.Filter.Page - 1) * rowsPerPage
	t.Rows = rows[from:min(from+rowsPerPage, len(rows))]
	t.First, t.Last, t.Matches = int64(from+1), int64(from+len(t.Rows)), int64(len(rows))
	return t
}

// Turn returns the link to the page that lies some pages on, or back.
func (t table) Turn(pages int) string {
	t.Filter.Page = min(t.Filter.Page+pages, t.Pages)
	return t.Filter.link()
}

// The beginnings of the remarks that a card links to.
const (
	gapRemark  = "offset gap:"
	tailRemark = "kept tail:"
)

// remarks says what a partition's columns do not.
func remarks(p *api.PartitionStatus) []string {
	var list []string
	if a := p.Alignment; a != nil {
		text := a.Step + ": " + count(a.Done) + " of " + count(a.Total) + " offsets"
		if a.SecondsLeft >= 0 {
			text += ", about " + seconds(float64(a.SecondsLeft)) + " to go"
		}
		list = append(list, text)
	}
	if p.OpenTransactionOffset != nil {
		list = append(list, "waits for a transaction that is open on the source, from offset "+count(*p.OpenTransactionOffset))
	}
	if p.LostOffsets > 0 {
		list = append(list, "lost "+count(p.LostOffsets)+" of its offsets, which the source expired before they were copied")
	}
	if gap := p.OffsetGap; gap != nil {
		list = append(list, gapRemark+" the stop skipped offsets "+count(gap.From)+" to "+count(gap.To-1))
	}
	for _, tail := range p.KeptTails {
		list = append(list, tailRemark+" "+tail.Describe())
	}
	if p.Merging {
		list = append(list, "merges batches to keep up")
	}
	return list
}
