package cli

import (
	"io"
	"math"
	"os"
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
	// width is the terminal's, in cells.
	width int
	// clip cuts a line at the width, for text that will be drawn over.
	clip bool
}

// newPrinter returns a printer that colours only a terminal, and not under NO_COLOR.
func newPrinter(w io.Writer) printer {
	width, _ := terminalSize(w)
	return printer{out: w, colour: takesEscapes(w) && os.Getenv("NO_COLOR") == "", width: width}
}

func (p printer) onTerminal() bool { return p.width != unlimited }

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

// paragraph is [printer.line] for prose. On a terminal it breaks between words,
// and indents the further lines by hang. A command to be copied belongs on a line.
func (p printer) paragraph(hang int, spans ...span) {
	var line []span
	used := 0
	for _, s := range spans {
		line = append(line, s.tone.of(""))
		for word := range strings.SplitAfterSeq(printable(s.text), " ") {
			if bare := strings.TrimSuffix(word, " "); bare != "" && used > hang && used+runewidth.StringWidth(bare) >= p.width {
				p.line(line...)
				line, used = []span{plain.of(strings.Repeat(" ", hang)), s.tone.of("")}, hang
			}
			line[len(line)-1].text += word
			used += runewidth.StringWidth(word)
		}
	}
	p.line(line...)
}
