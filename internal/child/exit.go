package child

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// lifeline is a pipe that nobody writes to. The kernel closes it when this process ends, however it ends.
var lifeline = sync.OnceValues(func() ([2]*os.File, error) {
	read, write, err := os.Pipe()
	return [2]*os.File{read, write}, err
})

// afterExit leaves a shell waiting that runs script, with arg as $0, once this process has ended.
func afterExit(script, arg string) (dismiss func(), err error) {
	pipe, err := lifeline()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	shell := exec.CommandContext(ctx, "sh", "-c", "read -r _; "+script, arg)
	shell.Stdin = pipe[0]
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	if err := shell.Start(); err != nil {
		cancel()
		return nil, fmt.Errorf("start a clean-up shell: %w", err)
	}
	return sync.OnceFunc(func() {
		cancel()
		_ = shell.Wait() // it reports the kill
	}), nil
}

// TempDir makes a folder that goes when remove is called, or else shortly after this process ends.
func TempDir(prefix string) (dir string, remove func(), err error) {
	dir, err = os.MkdirTemp("", prefix)
	if err != nil {
		return "", nil, err
	}
	// The pause lets the children that write to the folder die first.
	dismiss, err := afterExit(`sleep 1; rm -rf "$0"`, dir)
	if err != nil {
		_ = os.Remove(dir)
		return "", nil, err
	}
	return dir, func() {
		_ = os.RemoveAll(dir)
		dismiss()
	}, nil
}
