package cli

import (
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
)

// tone is what a colour means. Its value is the parameter of the terminal's SGR sequence.
type tone string

const (
	plain   tone = ""
	strong  tone = "1"
	bad     tone = "31"
	good    tone = "32"
	caution tone = "33"
)

// gravity orders tones by how much attention they ask for.
func (t tone) gravity() int { return slices.Index([]tone{caution, bad}, t) + 1 }

// span is text in one tone. The text may be anyone's: it is escaped when it is printed.
type span struct {
	tone tone
	text string
}

func (t tone) of(text string) span { return span{t, text} }

// unlimited is the width and the height of anything but a terminal.
const unlimited = math.MaxInt32

// printer writes text for people. The only escape sequences that it emits are its own colours.
type printer struct {
	out    io.Writer
	colour bool
	// draws is set for a terminal that shows progress bars.
	draws bool
	// width is the terminal's, in cells.
	width int
	// clip cuts a line at the width, for text that will be drawn over.
	clip bool
}

// newPrinter returns a printer that colours only a terminal, and not under NO_COLOR.
func newPrinter(w io.Writer) printer {
	width, _ := terminalSize(w)
	return printer{out: w, colour: takesEscapes(w) && os.Getenv("NO_COLOR") == "", draws: takesEscapes(w), width: width}
}

// render returns what write prints, laid out for the printer's own writer.
func (p printer) render(write func(printer)) string {
	var text strings.Builder
	p.out = &text
	write(p)
	return text.String()
}

// report prints a command's result in one write, whose failure is the command's.
func report(w io.Writer, write func(printer)) error {
	_, err := io.WriteString(w, newPrinter(w).render(write))
	return err
}

// line prints one line, whatever the spans hold.
func (p printer) line(spans ...span) {
	var line strings.Builder
	room := p.width
	for _, s := range spans {
		text := printable(s.text)
		if p.clip {
			if room <= 0 {
				break
			}
			width := runewidth.StringWidth(text)
			text, room = runewidth.Truncate(text, room, "…"), room-width
		}
		if p.colour && s.tone != plain && text != "" {
			text = "\x1b[" + string(s.tone) + "m" + text + "\x1b[0m"
		}
		line.WriteString(text)
	}
	_, _ = io.WriteString(p.out, line.String()+"\n")
}

// wordPattern matches a word with the space after it. A command in backquotes counts as one.
var wordPattern = regexp.MustCompile("(?:`[^`]*`|[^ ])* ?")

// paragraph is [printer.line] for prose. On a terminal it breaks between words,
// and indents the further lines by hang; clipped, it has at most two.
// A command to be copied belongs on a line.
func (p printer) paragraph(hang int, spans ...span) {
	var line []span
	used, broken := 0, false
	for _, s := range spans {
		line = append(line, s.tone.of(""))
		for _, word := range wordPattern.FindAllString(printable(s.text), -1) {
			bare := runewidth.StringWidth(strings.TrimSuffix(word, " "))
			if full := bare > 0 && used > hang && used+bare >= p.width; full && (!p.clip || !broken) {
				broken = true
				p.line(line...)
				line, used = []span{plain.of(strings.Repeat(" ", hang)), s.tone.of("")}, hang
			}
			line[len(line)-1].text += word
			used += runewidth.StringWidth(word)
		}
	}
	p.line(line...)
}
