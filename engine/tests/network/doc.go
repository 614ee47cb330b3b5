// Package network tests how the engine reaches a source: from a rack, by a client ID, and through tunnels and proxies.
package network
