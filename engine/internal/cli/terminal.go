package cli

import (
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// descriptor returns the file descriptor of a stream that is a terminal.
func descriptor[Stream any](stream Stream) (int, bool) {
	file, ok := any(stream).(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

func isTerminal[Stream any](stream Stream) bool {
	_, ok := descriptor(stream)
	return ok
}

// takesEscapes reports whether w is a terminal that can move its cursor and show colour.
func takesEscapes(w io.Writer) bool { return isTerminal(w) && os.Getenv("TERM") != "dumb" }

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

// printer writes text for people. The only escape sequences that it emits are its own colours.
type printer struct {
	out    io.Writer
	colour bool
}

// newPrinter returns a printer that colours only a terminal, and not under NO_COLOR.
func newPrinter(w io.Writer) printer {
	return printer{out: w, colour: takesEscapes(w) && os.Getenv("NO_COLOR") == ""}
}

// line prints one line, whatever the spans hold.
func (p printer) line(spans ...span) {
	var line strings.Builder
	for _, s := range spans {
		text := printable(s.text)
		if p.colour && s.tone != plain && text != "" {
			text = "\x1b[" + string(s.tone) + "m" + text + "\x1b[0m"
		}
		line.WriteString(text)
	}
	_, _ = io.WriteString(p.out, line.String()+"\n")
}
