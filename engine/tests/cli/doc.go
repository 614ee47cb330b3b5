// Package cli tests the client commands against an engine on real brokers.
package cli
