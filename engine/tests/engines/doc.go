// Package engines tests several engines on one destination: sharing shards, handing them over and taking them over.
package engines
