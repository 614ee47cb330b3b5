package page

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi/page/trend"
)

// The size of a chart's viewBox. The style sheet stretches it.
const (
	chartWidth  = 900
	chartHeight = 100
)

// chart is one measure of a mirror's lag over the last minutes.
type chart struct {
	Title, Peak, Top string
	Minutes          int
	// Line, Area and Shade are SVG paths. Shade covers the times of partial or missing samples.
	Line, Area, Shade string
}

// measure is a way to read a lag.
type measure struct {
	title  string
	value  func(trend.Lag) float64
	format func(float64) string
	// top returns the end of an axis that holds the peak.
	top func(peak float64) float64
}

var measures = []measure{
	{"Lag in records", func(l trend.Lag) float64 { return float64(l.Records) }, func(v float64) string { return count(int64(v)) }, roundUp},
	{"Lag in time", func(l trend.Lag) float64 { return l.Seconds }, seconds, roundUpSeconds},
}

func charts(history []trend.Sample) []chart {
	list := make([]chart, len(measures))
	for i, m := range measures {
		list[i] = chart{Title: m.title}
		if len(history) > 0 {
			list[i].draw(m, history)
		}
	}
	return list
}

func (c *chart) draw(m measure, history []trend.Sample) {
	end := history[len(history)-1].At
	// A young engine's few samples would be a speck on the full span.
	window := min(end.Sub(history[0].At).Truncate(time.Minute)+time.Minute, trend.Span)
	for end.Sub(history[0].At) > window {
		history = history[1:]
	}
	var peak float64
	for _, s := range history {
		peak = max(peak, m.value(s.Lag))
	}
	top := m.top(peak)
	c.Minutes, c.Peak, c.Top = int(window.Minutes()), m.format(peak), m.format(top)

	x := func(at time.Time) float64 { return chartWidth * (1 - float64(end.Sub(at))/float64(window)) }
	var points, shade strings.Builder
	before := history[0].At.Add(-trend.Step)
	for _, s := range history {
		fmt.Fprintf(&points, " L%.0f,%.1f", x(s.At), chartHeight*(1-m.value(s.Lag)/top))
		if s.Partial() || s.At.Sub(before) > trend.Step {
			fmt.Fprintf(&shade, "M%.0f,0 V%d H%.0f V0 Z", max(x(before), 0), chartHeight, x(s.At))
		}
		before = s.At
	}
	c.Line = "M" + strings.TrimPrefix(points.String(), " L") + " h0"
	c.Area = fmt.Sprintf("%s V%d H%.0f Z", c.Line, chartHeight, x(history[0].At))
	c.Shade = shade.String()
}

// roundUp returns the first of 10, 20, 50, 100 and so on that is not below v.
func roundUp(v float64) float64 {
	power := math.Pow10(int(math.Log10(max(v, 10))))
	for _, factor := range []float64{1, 2, 5} {
		if v <= factor*power {
			return factor * power
		}
	}
	return 10 * power
}

func roundUpSeconds(v float64) float64 {
	for _, top := range []float64{5, 10, 30, 60, 120, 300, 600, 1800} {
		if v <= top {
			return top
		}
	}
	return math.Ceil(v/3600) * 3600
}
