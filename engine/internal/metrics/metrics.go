// Package metrics shows one engine's share of the mirrors to Prometheus. It
// keeps no counts of its own: a scrape reads the same report as the API's status.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Handler serves the metrics of the reports, which are by mirror, and those of the process.
func Handler(reports func() map[string]api.EngineReport) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collector{reports},
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// Reports returns a function that asks for the report of every mirror in the view.
func Reports(view *state.View, report func(mirror string, topics []string) api.EngineReport) func() map[string]api.EngineReport {
	return func() map[string]api.EngineReport {
		reports := map[string]api.EngineReport{}
		for _, mirror := range state.Mirrors.All(view) {
			reports[mirror.Name] = report(mirror.Name, nil)
		}
		return reports
	}
}
