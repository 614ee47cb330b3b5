// Package page is the read-only status page. It renders a [Picture] as HTML, one
// page of partitions at a time; its script only fetches that HTML again.
package page

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"html/template"
	"net/http"
	"slices"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi/page/trend"
)

// policy lets the page load its own files, and lets no script turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; " +
	"base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var (
	//go:embed assets templates
	files     embed.FS
	templates = template.Must(template.New("page.html").Funcs(formats).ParseFS(files, "templates/*.html"))
)

// Picture is what all engines of a destination know at one time.
type Picture struct {
	DestinationClusterID string
	Peers                []Peer
	// Mirrors is ordered by name.
	Mirrors []Mirror
}

// Peer is another engine. Err is set if it did not answer.
type Peer struct {
	URL string
	Err error
}

// Mirror is one mirror's part of a [Picture].
type Mirror struct {
	// Source holds the bootstrap servers.
	Source  []string
	Status  api.MirrorStatus
	History []trend.Sample
}

// Register serves the page at / and its files under /assets/. Each request for the page calls look.
func Register(mux *http.ServeMux, look func(context.Context) (Picture, error)) {
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		wanted, err := parseFilter(r.URL.Query())
		if err != nil {
			render(w, http.StatusBadRequest, view{BadAddress: err})
			return
		}
		picture, err := look(r.Context())
		if err != nil {
			render(w, http.StatusServiceUnavailable, view{Unavailable: err})
			return
		}
		render(w, http.StatusOK, newView(picture, wanted, newShell(r)))
	})
	for _, path := range []string{"/assets/page.css", "/assets/page.js", "/assets/icon.svg"} {
		mux.Handle("GET "+path, http.FileServerFS(files))
	}
}

func render(w http.ResponseWriter, status int, v view) {
	v.Now = time.Now().UTC()
	var html bytes.Buffer
	if err := templates.Execute(&html, v); err != nil {
		http.Error(w, "cannot render the status page: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w)
}

// view is what the templates read. With an error it holds nothing else.
type view struct {
	BadAddress, Unavailable error
	Now                     time.Time

	DestinationClusterID string
	Peers                []Peer
	Cards                []card
	Table                table
	Shell                shell
}

func newView(picture Picture, wanted filter, sh shell) view {
	v := view{DestinationClusterID: picture.DestinationClusterID, Peers: picture.Peers, Table: newTable(picture.Mirrors, wanted), Shell: sh}
	for _, mirror := range picture.Mirrors {
		v.Cards = append(v.Cards, newCard(mirror, sh))
	}
	return v
}

// Headline answers the question that the page is opened for, for the mirror that most needs a look.
func (v view) Headline() string {
	switch {
	case v.BadAddress != nil:
		return "This address is not valid"
	case v.Unavailable != nil:
		return "The engine is not ready"
	case len(v.Cards) == 0:
		return "No mirrors yet"
	}
	first := slices.MinFunc(v.Cards, func(a, b card) int { return cmp.Compare(a.Verdict.urgency, b.Verdict.urgency) })
	counts := map[urgency]int{}
	for _, c := range v.Cards {
		counts[c.Verdict.urgency]++
	}
	switch urgency := first.Verdict.urgency; {
	case urgency == sound:
		return plural(counts[sound], "mirror") + " can fail over now"
	case urgency == flawed && counts[flawed] == 1:
		return first.Mirror + ": " + first.Failover.Headline() + ", but the copy needs attention"
	case urgency == flawed:
		return plural(counts[sound]+counts[flawed], "mirror") + " can fail over now, but " + count(int64(counts[flawed])) + " need attention"
	case counts[urgency] == 1:
		return first.Mirror + ": " + first.Failover.Headline()
	case urgency == failedOver:
		// Each has its own loss.
		return plural(counts[urgency], "mirror") + " have failed over"
	default:
		return first.Mirror + " and " + count(int64(counts[urgency]-1)) + " more: " + first.Failover.Headline()
	}
}

// Engines counts this engine and the others that hold shards.
func (v view) Engines() int { return len(v.Peers) + 1 }
