package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

const (
	gutter = "  "
	// narrowestName is how far a name may be shortened to make a table fit.
	narrowestName = 12
)

// column is a table's heading and layout.
type column struct {
	heading string
	// brief replaces the heading on a terminal that is too narrow for the table.
	brief string
	// figures are aligned to the right.
	figures bool
	// optional marks a last column that gives way where the brief headings are not enough.
	optional bool
	// elastic cells lose their middle where lines would be clipped.
	elastic bool
}

var (
	mirrorColumn    = column{heading: "MIRROR", elastic: true}
	topicColumn     = column{heading: "TOPIC", elastic: true}
	partitionColumn = column{heading: "PARTITION", brief: "PART", figures: true}
)

// table is rows under headings. An empty cell shows as "-", so that fields can be counted.
type table struct {
	columns []column
	rows    [][]span
}

func (t *table) add(cells ...span) {
	for i, cell := range cells {
		cells[i].text = cmp.Or(printable(cell.text), "-")
	}
	t.rows = append(t.rows, cells)
}

// table prints at most limit rows, and counts the rest.
func (p printer) table(t table, limit int) {
	shown := t.rows[:min(len(t.rows), limit)]
	headings := make([]span, len(t.columns))
	for i, c := range t.columns {
		headings[i] = strong.of(c.heading)
	}
	rows := slices.Concat([][]span{headings}, shown)
	widths := columnWidths(rows)
	if tableWidth(widths) > p.width {
		for i, c := range t.columns {
			headings[i].text = cmp.Or(c.brief, c.heading)
		}
		widths = columnWidths(rows)
	}
	if last := len(widths) - 1; t.columns[last].optional && tableWidth(widths) > p.width {
		widths = widths[:last]
	}
	for i, c := range t.columns {
		if p.clip && c.elastic {
			widths[i] = min(widths[i], max(widths[i]-(tableWidth(widths)-p.width), narrowestName))
		}
	}
	for _, row := range rows {
		p.line(t.layOut(row[:len(widths)], widths)...)
	}
	p.leftOut("", len(t.rows)-len(shown))
}

// leftOut ends a list that was cut short.
func (p printer) leftOut(indent string, count int) {
	if count <= 0 {
		return
	}
	text := fmt.Sprintf("%s… and %d more", indent, count)
	if !p.clip {
		text += " (--all)"
	}
	p.line(plain.of(text))
}

func columnWidths(rows [][]span) []int {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], runewidth.StringWidth(cell.text))
		}
	}
	return widths
}

func tableWidth(widths []int) int {
	total := len(gutter) * (len(widths) - 1)
	for _, width := range widths {
		total += width
	}
	return total
}

func (t *table) layOut(row []span, widths []int) []span {
	var spans []span
	for i, cell := range row {
		cell.text = withoutMiddle(cell.text, widths[i])
		padding := plain.of(strings.Repeat(" ", max(widths[i]-runewidth.StringWidth(cell.text), 0)))
		if i > 0 {
			spans = append(spans, plain.of(gutter))
		}
		switch {
		case t.columns[i].figures:
			spans = append(spans, padding, cell)
		case i == len(row)-1:
			spans = append(spans, cell)
		default:
			spans = append(spans, cell, padding)
		}
	}
	return spans
}

// withoutMiddle keeps both ends of a name, since a family of topics may differ at either.
func withoutMiddle(name string, width int) string {
	excess := runewidth.StringWidth(name) - width
	if excess <= 0 {
		return name
	}
	head := (width + 1) / 2
	return runewidth.Truncate(name, head, "…") + runewidth.TruncateLeft(name, head+excess, "")
}

// figure leaves an unknown offset or count empty.
func figure[N int | int32 | int64](n N) span {
	if int64(n) == api.UnknownOffset {
		return span{}
	}
	return plain.of(strconv.FormatInt(int64(n), 10))
}
