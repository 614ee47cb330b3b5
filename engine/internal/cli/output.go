package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// printable escapes whatever a terminal would act on instead of showing.
// Group names and brokers' error messages are other people's text.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
	}
	return out.String()
}

// printJSON escapes, like [printable], more than JSON requires.
func printJSON[T any](w io.Writer, value T) error {
	var text, out strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return fmt.Errorf("encode the output: %w", err)
	}
	for _, r := range text.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// printLine prints one line, whatever the text holds.
func printLine(w io.Writer, text string) { _, _ = fmt.Fprintln(w, printable(text)) }

// table aligns columns. An empty cell shows as "-", so that fields can be counted.
type table struct{ writer *tabwriter.Writer }

func newTable(w io.Writer, columns ...string) table {
	t := table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	t.row(columns...)
	return t
}

func (t table) row(cells ...string) {
	shown := make([]string, len(cells))
	for i, cell := range cells {
		shown[i] = cmp.Or(printable(cell), "-")
	}
	_, _ = fmt.Fprintln(t.writer, strings.Join(shown, "\t"))
}

func (t table) flush() error { return t.writer.Flush() }

// offsetCell leaves an unknown offset or count empty.
func offsetCell(offset int64) string {
	if offset == api.UnknownOffset {
		return ""
	}
	return strconv.FormatInt(offset, 10)
}
