// Package page tests the status page in headless Chromium: on real engines and
// Kafka, and on example data for what they cannot be made to show at will.
package page
