// Demo is what `make demo` runs: it mirrors the sandbox's topics with Terraform, ends the source and fails over.
// It checks each step by reading the clusters itself, and exits 0 only if all of them held.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const timeout = 3 * time.Minute

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "\nThe demo failed:", err)
		os.Exit(1)
	}
	fmt.Println("\nEvery check held. To try it by hand, see docs/manual/sandbox.md.")
}

type demo struct {
	sandbox             *sandbox
	terraform           *terraform
	source, destination *cluster
	// What the source held when it ended.
	logs      logs
	committed positions
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	dir, err := os.MkdirTemp("", "kafka-mirror-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	heading("Start the sandbox: two in-memory clusters, an engine and an application")
	d := &demo{}
	if d.sandbox, err = startSandbox(ctx); err != nil {
		return err
	}
	defer func() { err = d.sandbox.close(err) }()
	d.source, d.destination = &cluster{d.sandbox.source}, &cluster{d.sandbox.destination}
	if d.terraform, err = newTerraform(ctx, dir, d.sandbox); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{d.mirror, d.compare, d.failOver, d.resume, d.destroy} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func heading(text string) { fmt.Printf("\n== %s\n", text) }

// eventually repeats check until it passes or ctx ends, and then returns the last failure that ctx did not cause.
func eventually(ctx context.Context, check func() error) error {
	for failure := check(); failure != nil; {
		time.Sleep(100 * time.Millisecond)
		err := check()
		if ctx.Err() != nil {
			return failure
		}
		failure = err
	}
	return nil
}
