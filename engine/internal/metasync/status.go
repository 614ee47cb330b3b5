package metasync

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// MaxSkips bounds the skips in a task's status, and its problems of one kind.
const MaxSkips = 100

// Outcome is how a round ended.
type Outcome struct {
	Skipped []api.Skip
	Err     error
}

// Recorder keeps a task's status, and logs when the task starts to fail and when it recovers.
type Recorder struct {
	log *slog.Logger

	mu     sync.Mutex
	status api.TaskStatus
}

// NewRecorder returns the recorder of a task that has had no round yet.
func NewRecorder(task api.Task, log *slog.Logger) *Recorder {
	return &Recorder{log: log.With("task", task), status: api.TaskStatus{Task: task}}
}

// Record stores the outcome of a round that worked on the given generation of the mirror.
func (r *Recorder) Record(generation int64, began time.Time, o Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, now := &r.status, time.Now()
	s.ObservedGeneration = generation
	s.LastDurationMillis = now.Sub(began).Milliseconds()
	s.Skipped, s.SourceFailed = BoundSkips(o.Skipped), errors.Is(o.Err, ErrSource)
	if o.Err == nil {
		if s.LastError != "" {
			r.log.Info("sync recovered")
		}
		s.LastSuccess, s.LastError = now, ""
		return
	}
	if s.LastError == "" {
		r.log.Warn("sync failed and is retried", "error", o.Err)
	}
	s.LastErrorAt, s.LastError = now, o.Err.Error()
	s.Errors++
}

// Status returns the status after the rounds so far.
func (r *Recorder) Status() api.TaskStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

// BoundSkips returns the skips in order, each once, and counts those beyond MaxSkips in a last one.
func BoundSkips(skips []api.Skip) []api.Skip {
	skips = slices.Compact(slices.SortedFunc(slices.Values(skips), func(a, b api.Skip) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Reason, b.Reason))
	}))
	if len(skips) <= MaxSkips {
		return skips
	}
	rest := api.Skip{Name: fmt.Sprintf("%d more", len(skips)-MaxSkips), Reason: "not listed"}
	return append(slices.Clone(skips[:MaxSkips]), rest)
}

// BoundProblems orders problems of one kind, and sums up those beyond MaxSkips in a last one.
func BoundProblems(problems []api.Problem) []api.Problem {
	if problems = api.SortProblems(problems); len(problems) <= MaxSkips {
		return problems
	}
	rest := api.Problem{Kind: problems[0].Kind, Detail: fmt.Sprintf("%d more are not listed", len(problems)-MaxSkips)}
	for _, problem := range problems[MaxSkips:] {
		rest.Count += problem.Count
	}
	return append(problems[:MaxSkips:MaxSkips], rest)
}

// SkipAll lists names in one entry, so that thousands of them leave room for the rest.
func SkipAll(names []string, reason string) []api.Skip {
	if len(names) == 0 {
		return nil
	}
	return []api.Skip{{Name: api.Some(Union(names), ", "), Reason: reason}}
}

// AndMore adds to an error the number of further errors that it stands for.
func AndMore(err error, more int) error {
	if more == 0 {
		return err
	}
	return fmt.Errorf("%w (and %d more)", err, more)
}

// Union returns the names in the lists, sorted and each once.
func Union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
