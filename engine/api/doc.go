// Package api holds the types of the engine's HTTP API and a Go client for it.
//
// A [MirrorSpec] or [TopicSpec] says what is wanted, a [MirrorStatus] what is.
// Every change can be asked for as a dry run, and answers with a [Plan].
// An offset is always the next one to be written or read, never the last.
package api
