package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/control"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi/auth"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

const (
	// forwardedHeader marks a request that an engine passed on. It is never passed on again, so there is no loop.
	forwardedHeader = "Kafka-Mirror-Forwarded"
	retryDelay      = 100 * time.Millisecond
	// ownerPatience covers the takeover of a dead engine's shard, and readyPatience an engine's start.
	ownerPatience = 45 * time.Second
	readyPatience = 5 * time.Second
)

// onceReady answers from this engine's own view.
func (s *Server) onceReady(w http.ResponseWriter, r *http.Request) {
	s.persist(w, r, s.local.ServeHTTP)
}

// atMirrorsOwner answers on the engine that owns the mirror's shard. Changes
// to its topics go there too, so that they are judged by its latest record.
func (s *Server) atMirrorsOwner(w http.ResponseWriter, r *http.Request) {
	s.atOwner(w, r, func() state.Home { return state.MirrorHome(r.PathValue("name")) })
}

func (s *Server) atTopicsOwner(w http.ResponseWriter, r *http.Request) {
	s.atOwner(w, r, func() state.Home { return state.TopicHome(r.PathValue("topic")) })
}

// atCopysOwner is for a path that has a mirror, and the name of a topic on its source.
func (s *Server) atCopysOwner(w http.ResponseWriter, r *http.Request) {
	s.atOwner(w, r, func() state.Home { return s.control.Records.TopicHome(r.PathValue("name"), r.PathValue("topic")) })
}

// atOwner answers on the engine whose view of the home is current. Any other
// could report a record as missing that it has not read yet.
func (s *Server) atOwner(w http.ResponseWriter, r *http.Request, find func() state.Home) {
	s.persist(w, r, func(w http.ResponseWriter, r *http.Request) {
		home := find()
		lease, held := s.config.Store.Lease(home)
		owner, _ := s.config.Store.Owner(home)
		shortage := s.config.Store.Unwritable(home)
		switch {
		case held && lease.Valid():
			s.local.ServeHTTP(w, r)
		case !held && r.Header.Get(forwardedHeader) == "" && slices.Contains(s.config.Store.Owners(), owner):
			s.forward(w, r, home, owner)
		case shortage != nil:
			writeError(w, control.Unwritable(shortage))
		default:
			writeError(w, notReady(errors.New("no engine owns the record's shard right now")))
		}
	})
}

// persist repeats an attempt for a while, as long as it answers "not ready".
func (s *Server) persist(w http.ResponseWriter, r *http.Request, attempt http.HandlerFunc) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, auth.MaxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		writeError(w, api.Errorf(api.CodeTooLarge, "the request's body is larger than %d bytes", auth.MaxBodyBytes))
		return
	} else if err != nil {
		writeError(w, api.Errorf(api.CodeInvalid, "cannot read the request's body: %v", err))
		return
	}
	r = r.Clone(r.Context())
	r.Header.Set(api.RequestIDHeader, cmp.Or(r.Header.Get(api.RequestIDHeader), rand.Text()))
	ctx := control.WithRequestID(r.Context(), requestID(r, body))
	var since time.Time
	for {
		answer, patience := &heldAnswer{out: w, header: http.Header{}}, ownerPatience
		if err := s.config.Ready(); err != nil {
			patience = readyPatience
			writeError(answer, notReady(err))
		} else {
			again := r.Clone(ctx)
			again.Body = io.NopCloser(bytes.NewReader(body))
			attempt(answer, again)
		}
		if !answer.held {
			return
		}
		if since.IsZero() {
			since = time.Now()
		}
		// The engine that forwarded a request repeats it itself, wherever the shard is by then.
		if r.Header.Get(forwardedHeader) != "" || time.Since(since) > patience || timing.Sleep(r.Context(), retryDelay) != nil {
			answer.release()
			return
		}
	}
}

// requestID is the same for each repeat of a request, on any engine. It covers what is asked, so a
// caller that reuses the header for something else, such as a stop, does not resume a promotion.
func requestID(r *http.Request, body []byte) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q %s %q %s", r.Header.Get(api.RequestIDHeader), r.Method, r.URL.Path, body)))
}

func (s *Server) forward(w http.ResponseWriter, r *http.Request, home state.Home, owner string) {
	unreachable := func(w http.ResponseWriter, _ *http.Request, err error) {
		writeError(w, api.Errorf(api.CodeNotReady, "cannot reach the engine at %s, which owns the record's shard: %v; check its --advertise", owner, err))
	}
	target, err := url.Parse(owner)
	if err != nil {
		unreachable(w, r, err)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	var watch sync.WaitGroup
	defer watch.Wait()
	defer cancel()
	// An engine that froze never answers, but it does lose its shard.
	watch.Go(func() {
		_ = timing.Every(retryDelay).Poll(ctx, func() bool { now, _ := s.config.Store.Owner(home); return now != owner })
		cancel()
	})
	proxy := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(target)
			p.Out.Header.Del("Origin")
			p.Out.Header.Set(forwardedHeader, "1")
		},
		Transport: s.config.Peers, FlushInterval: -1, ErrorHandler: unreachable,
		ErrorLog: slog.NewLogLogger(s.config.Log.Handler(), slog.LevelDebug),
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
}

// heldAnswer passes an answer on, unless it is "not ready": that it keeps, so that the request can be repeated.
type heldAnswer struct {
	out     http.ResponseWriter
	header  http.Header
	started bool
	held    bool
	body    bytes.Buffer
}

func (a *heldAnswer) Header() http.Header { return a.header }

func (a *heldAnswer) WriteHeader(status int) {
	if a.started || status < http.StatusOK {
		return
	}
	if a.started, a.held = true, status == http.StatusServiceUnavailable; !a.held {
		a.start(status)
	}
}

func (a *heldAnswer) start(status int) {
	maps.Copy(a.out.Header(), a.header)
	a.out.WriteHeader(status)
}

func (a *heldAnswer) Write(p []byte) (int, error) {
	if a.WriteHeader(http.StatusOK); a.held {
		return a.body.Write(p)
	}
	return a.out.Write(p)
}

func (a *heldAnswer) Flush() {
	if a.WriteHeader(http.StatusOK); !a.held {
		_ = http.NewResponseController(a.out).Flush()
	}
}

func (a *heldAnswer) release() {
	a.start(http.StatusServiceUnavailable)
	_, _ = a.out.Write(a.body.Bytes())
}
