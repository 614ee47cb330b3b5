package cli

import (
	"context"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

const (
	// redrawInterval keeps the screen true to the terminal's size, and to the age of what it shows.
	redrawInterval = time.Second
	// overdue is how late an answer may be before the screen says so.
	overdue = 5 * time.Second
)

// sample is the latest answer, and the error of any attempt since.
type sample struct {
	statuses []api.MirrorStatus
	at       time.Time
	err      error
}

// watch shows samples until ctx ends, starting with one that has shown the flags to be valid.
func (d *describeCommand) watch(ctx context.Context, client *api.Client, latest sample, stdout, stderr io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	samples := make(chan sample)
	var polling sync.WaitGroup
	defer polling.Wait()
	defer cancel()
	first := latest
	polling.Go(func() { d.poll(ctx, client, first, samples) })

	show := d.appender(stdout, stderr)
	var redraw <-chan time.Time
	if takesEscapes(stdout) && !d.engine.json {
		_, _ = io.WriteString(stdout, enterScreen)
		defer func() { _, _ = io.WriteString(stdout, leaveScreen) }()
		show, redraw = func(s sample) error { return d.draw(stdout, s) }, time.Tick(redrawInterval)
	}
	for {
		if code := api.CodeOf(latest.err); code == api.CodeUnauthorized || code == api.CodeForbidden || code == api.CodeMirrorNotFound {
			return latest.err
		}
		if err := show(latest); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case latest = <-samples:
		case <-redraw:
		}
	}
}

func (d *describeCommand) poll(ctx context.Context, client *api.Client, latest sample, samples chan<- sample) {
	for timing.Sleep(ctx, d.interval) == nil {
		statuses, err := d.statuses(ctx, client)
		if ctx.Err() != nil {
			return
		}
		if latest.err = err; err == nil {
			latest = sample{statuses: statuses, at: time.Now()}
		}
		select {
		case samples <- latest:
		case <-ctx.Done():
		}
	}
}

// appender prints each answer below the last, and says once when they stop and when they resume.
func (d *describeCommand) appender(stdout, stderr io.Writer) func(sample) error {
	failing, log := false, newPrinter(stderr)
	return func(s sample) error {
		if s.err != nil && !failing {
			log.line(caution.of("Warning: "), plain.of(s.err.Error()+". Trying again."))
		} else if s.err == nil && failing {
			log.line(plain.of("The engine answers again."))
		}
		switch failing = s.err != nil; {
		case failing:
			return nil
		case d.engine.json:
			return printJSONLine(stdout, d.rows(s.statuses))
		}
		return report(stdout, func(p printer) {
			p.line(strong.of("--- " + s.at.Format(time.RFC3339)))
			d.print(p, s.statuses)
			p.line()
		})
	}
}

// draw replaces the screen in one write, so that it does not flicker.
func (d *describeCommand) draw(terminal io.Writer, s sample) error {
	_, height := terminalSize(terminal)
	p := newPrinter(terminal)
	p.clip, p.width = true, p.width-1
	frame := d.frame(p, s, height, time.Now())
	_, err := io.WriteString(terminal, cursorHome+strings.Join(frame, eraseLineEnd+"\n")+eraseScreenEnd)
	return err
}

// frame returns at most height lines. The table has what the details leave, and at least a third.
func (d *describeCommand) frame(p printer, s sample, height int, now time.Time) []string {
	head := p.render(func(p printer) {
		p.line(plain.of("As of " + s.at.Format(time.TimeOnly) + ", every " + d.interval.String() + ". Ctrl-C ends."))
		switch stale := bad.of("No answer for " + since(s.at, now) + "."); {
		case s.err != nil:
			p.paragraph(2, stale, plain.of(" Trying again: "+s.err.Error()))
		case now.Sub(s.at) > d.interval+overdue:
			p.line(stale)
		default:
			p.line()
		}
		d.printAnswers(p, s.statuses)
	})
	details := p.render(func(p printer) { d.printDetails(p, s.statuses, now, max(height/12, 1)) })
	// Two lines are for the headings, and for the count of what is left out.
	room := max(height-strings.Count(head+details, "\n")-2, height/3)
	table := p.render(func(p printer) { d.printTable(p, s.statuses, room) })
	lines := strings.Split(strings.TrimSuffix(head+table+details, "\n"), "\n")
	if len(lines) > height {
		notice := p.render(func(p printer) { p.line(plain.of("… more than fits; leave --watch out to read it all")) })
		lines = append(lines[:height-1], strings.TrimSuffix(notice, "\n"))
	}
	return lines
}
