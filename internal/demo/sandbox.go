package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// sandbox is a running `kafka-mirror sandbox`, driven through its console.
type sandbox struct {
	engine, source, destination string

	cmd     *exec.Cmd
	input   io.Writer
	answers *bufio.Scanner
	log     strings.Builder
}

func startSandbox(ctx context.Context) (s *sandbox, err error) {
	s = &sandbox{cmd: exec.CommandContext(ctx, "bin/kafka-mirror", "sandbox", "--port=0", "--source-port=0", "--destination-port=0")}
	s.cmd.Stderr, s.cmd.WaitDelay = &s.log, time.Second
	if s.input, err = s.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := s.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
		return nil, fmt.Errorf("%w; run this with make demo", err)
	}
	addresses := map[string]*string{"engine": &s.engine, "source": &s.source, "destination": &s.destination}
	for s.answers = bufio.NewScanner(output); s.answers.Scan(); {
		line := s.answers.Text()
		if line == "ready" {
			return s, nil
		}
		if name, value, _ := strings.Cut(line, ":"); addresses[name] != nil {
			*addresses[name] = strings.TrimSpace(value)
			fmt.Println(line)
		}
	}
	return nil, s.close(errors.New("the sandbox did not start"))
}

func (s *sandbox) command(command string) error {
	if _, err := fmt.Fprintln(s.input, command); err != nil {
		return fmt.Errorf("tell the sandbox to %s: %w", command, err)
	}
	if !s.answers.Scan() || !strings.HasPrefix(s.answers.Text(), "ok:") {
		return fmt.Errorf("the sandbox answered %q to %s", s.answers.Text(), command)
	}
	fmt.Printf("sandbox> %s\n%s\n", command, s.answers.Text())
	return nil
}

// close ends the sandbox, and adds its log to any failure.
func (s *sandbox) close(failure error) error {
	if err := s.cmd.Process.Signal(syscall.SIGTERM); !errors.Is(err, os.ErrProcessDone) {
		failure = errors.Join(failure, err)
	}
	if failure = errors.Join(failure, s.cmd.Wait()); failure != nil {
		return fmt.Errorf("%w\nThe sandbox's log:\n%s", failure, &s.log)
	}
	return nil
}
