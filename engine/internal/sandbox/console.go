package sandbox

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"
)

// Help lists the console's commands.
const Help = `  pause    stop the application
  resume   start it again
  kill     stop it and end the source, for good
  move     start it on the destination, as after a failover`

// console carries out commands, one at a time.
type console struct {
	out                 io.Writer
	log                 *slog.Logger
	source, destination *kfake.Cluster

	// home is the cluster that the application uses; nil once that is dead.
	home *kfake.Cluster
	// stop ends the application and waits for it.
	stop func()
}

func (c *console) run(ctx context.Context, endpoint string, commands <-chan string) error {
	if err := awaitEngine(ctx, endpoint); err != nil {
		return err
	}
	c.home = c.source
	c.stop = startApplication(ctx, c.home.ListenAddrs(), c.log)
	defer func() { c.stop() }()
	_, _ = fmt.Fprintf(c.out, "engine:      %s\nsource:      %s\ndestination: %s\n\n"+
		"An application writes %s and %s on the source, and reads %s as group %s.\n"+
		"Type a command, or end with Ctrl-C:\n%s\nready\n",
		endpoint, c.source.ListenAddrs()[0], c.destination.ListenAddrs()[0], ordersTopic, paymentsTopic, ordersTopic, group, Help)
	for {
		select {
		case <-ctx.Done():
			return nil
		case line, open := <-commands:
			if !open {
				commands = nil
			} else if command := strings.TrimSpace(line); command != "" {
				_, _ = fmt.Fprintln(c.out, c.do(ctx, command))
			}
		}
	}
}

// do returns its answer once the command has taken effect.
func (c *console) do(ctx context.Context, command string) string {
	switch command {
	case "pause":
		c.stop()
		return "ok: the application is paused"
	case "resume":
		if c.home == nil {
			return "error: the source is dead; fail over, then type move"
		}
		c.restart(ctx)
		return "ok: the application is running"
	case "kill":
		if c.home == c.source {
			c.stop()
			c.home = nil
		}
		c.source.Close()
		return "ok: the source is dead"
	case "move":
		if c.destination.TopicInfo(ordersTopic) == nil || c.destination.TopicInfo(paymentsTopic) == nil {
			return fmt.Sprintf("error: mirror %s and %s to the destination first", ordersTopic, paymentsTopic)
		}
		c.home = c.destination
		c.restart(ctx)
		return "ok: the application is running on the destination"
	default:
		return fmt.Sprintf("error: unknown command %q; type pause, resume, kill or move", command)
	}
}

func (c *console) restart(ctx context.Context) {
	c.stop()
	c.stop = startApplication(ctx, c.home.ListenAddrs(), c.log)
}
