// Package monitoring tests the engine's metrics on real Kafka, and the alert rules, the dashboard and the manual's
// page on a real Prometheus that scrapes an engine.
package monitoring
