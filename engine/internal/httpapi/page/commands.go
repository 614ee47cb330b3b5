package page

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// shell makes commands that go to the engine which the reader has opened.
type shell struct {
	// endpoint is quoted. The page's script corrects it behind a proxy that ends TLS or adds a prefix.
	endpoint string
	// NeedsToken is set if the reader had to give a token.
	NeedsToken bool
}

func newShell(r *http.Request) shell {
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	return shell{shellescape.Quote(scheme + r.Host), r.Header.Get("Authorization") != ""}
}

// command is a line to copy, which lacks only --endpoint.
type command struct{ Line, Endpoint string }

// Command returns a line with the engine's address.
func (s shell) Command(line string) command { return command{line, s.endpoint} }

// prose is a text whose commands stand below it, each on a line of its own.
type prose struct {
	// Parts holds the text at even places, and at odd ones the short names of the commands that it mentions.
	Parts    []string
	Commands []command
}

// plainText is prose for text that may be anyone's.
func plainText(text string) prose { return prose{Parts: []string{text}} }

var (
	// quotedCommand admits nothing that a shell would interpret.
	quotedCommand = regexp.MustCompile("`(kafka-mirror [a-z]+(?: [\\w.,-]+)*)`")
	addressPart   = regexp.MustCompile(`^kafka-mirror | --(mirror|topics) \S+`)
)

// prose takes the commands that begin with prefix out of a text.
func (s shell) prose(text, prefix string) prose {
	var p prose
	from := 0
	for _, at := range quotedCommand.FindAllStringSubmatchIndex(text, -1) {
		if line := text[at[2]:at[3]]; strings.HasPrefix(line, prefix) {
			p.Parts, from = append(p.Parts, text[from:at[0]], addressPart.ReplaceAllString(line, "")), at[1]
			p.Commands = append(p.Commands, s.Command(line))
		}
	}
	p.Parts = append(p.Parts, text[from:])
	return p
}

// remedy is prose for a remedy, which holds no text but the engine's own. first, if not empty, leads its commands.
func (s shell) remedy(advice, first string) prose {
	p := s.prose(advice+".", "")
	if first != "" {
		p.Commands = slices.Insert(slices.DeleteFunc(p.Commands, func(c command) bool { return c.Line == first }), 0, s.Command(first))
	}
	return p
}
