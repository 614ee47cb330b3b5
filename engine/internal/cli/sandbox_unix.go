//go:build unix

package cli

import (
	"os/signal"
	"syscall"
)

// keepRunningInBackground makes a background job's read of the terminal fail, where it would suspend the process.
func keepRunningInBackground() { signal.Ignore(syscall.SIGTTIN) }
