// Package compare measures the engine beside Apache MirrorMaker 2 and a bare
// copy, on the same backlogs in the same run. It holds only benchmarks.
package compare
