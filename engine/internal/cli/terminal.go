package cli

import (
	"io"
	"os"

	"golang.org/x/term"
)

// The control sequences that are sent to a terminal, beside colours.
const (
	eraseLineEnd   = "\x1b[K"
	eraseScreenEnd = "\x1b[J"
	cursorHome     = "\x1b[H"
	// The alternate screen leaves the shell's own lines as they were.
	enterScreen = "\x1b[?1049h"
	leaveScreen = "\x1b[?1049l"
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

// terminalSize is [unlimited] both ways for anything but a terminal.
func terminalSize(w io.Writer) (width, height int) {
	fd, ok := descriptor(w)
	if !ok {
		return unlimited, unlimited
	}
	if width, height, err := term.GetSize(fd); err == nil && width > 0 && height > 0 {
		return width, height
	}
	// A serial line, or a container's terminal, may not know its size.
	return 80, 24
}
