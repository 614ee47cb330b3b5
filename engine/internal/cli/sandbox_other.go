//go:build !unix

package cli

func keepRunningInBackground() {}
