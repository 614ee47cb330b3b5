package sandbox_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/cli/sandbox"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

type session struct {
	addresses map[string]string
	commands  chan string
	answers   *bufio.Scanner
}

func start(t *testing.T) *session {
	t.Helper()
	output, console := io.Pipe()
	s := &session{addresses: map[string]string{}, commands: make(chan string, 1), answers: bufio.NewScanner(output)}
	config := sandbox.Config{
		Listener: listen(t), Commands: s.commands, Console: console,
		Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	done := make(chan error, 1)
	go func() {
		done <- sandbox.Run(t.Context(), config)
		_ = console.Close()
	}()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Errorf("the sandbox ended with %v", err)
		}
	})
	for s.answers.Scan() && s.answers.Text() != "ready" {
		name, value, _ := strings.Cut(s.answers.Text(), ":")
		s.addresses[name] = strings.TrimSpace(value)
	}
	return s
}

func (s *session) expect(t *testing.T, command, answer string) {
	t.Helper()
	s.commands <- command
	if !s.answers.Scan() || !strings.HasPrefix(s.answers.Text(), answer) {
		t.Fatalf("%s: got %q, want %q", command, s.answers.Text(), answer)
	}
}

func (s *session) client(t *testing.T) *api.Client {
	t.Helper()
	client, err := api.NewClient(api.ClientConfig{Endpoint: s.addresses["engine"]})
	must.Succeed(t, err)
	return client
}

// waitFor waits for a partition of the mirror's first topic.
func (s *session) waitFor(t *testing.T, what string, check func(api.PartitionStatus) bool) {
	t.Helper()
	client := s.client(t)
	kafkatest.Eventually(t, what, func() error {
		status, err := client.Status(t.Context(), "all")
		if err == nil && (len(status.Topics) == 0 || !slices.ContainsFunc(status.Topics[0].Partitions, check)) {
			return fmt.Errorf("the topics are %+v", status.Topics)
		}
		return err
	})
}

func (s *session) apply(t *testing.T, spec api.MirrorSpec) api.MirrorStatus {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
	defer cancel()
	client := s.client(t)
	result, err := client.PutMirror(ctx, "all", spec, api.Options{})
	if err == nil {
		err = client.Wait(ctx, result.Target)
	}
	status, statusErr := client.Status(ctx, "all")
	if err := errors.Join(err, statusErr); err != nil {
		t.Fatal(err)
	}
	return status
}

func waitPast(t *testing.T, cluster *kafkatest.Cluster, topic string, offset int64) {
	t.Helper()
	kafkatest.Eventually(t, "the application writes "+topic, func() error {
		if end := cluster.StableOffsets(t, topic)[0]; end <= offset {
			return fmt.Errorf("it is at %d", end)
		}
		return nil
	})
}

func TestTheApplicationMovesToTheDestinationAfterAFailover(t *testing.T) {
	t.Parallel()
	s := start(t)
	source, destination := kafkatest.Connect([]string{s.addresses["source"]}), kafkatest.Connect([]string{s.addresses["destination"]})
	s.expect(t, "move", "error: mirror orders and payments")
	s.expect(t, "mvoe", `error: unknown command "mvoe"`)
	spec := enginetest.Spec(source)
	spec.Topics.Include = []string{".*"}
	if s.apply(t, spec).WriteProtected {
		t.Error("the status promises write protection, which the sandbox does not give")
	}

	for _, topic := range []string{"orders", "payments"} {
		waitPast(t, source, topic, source.EndOffsets(t, topic)[0]+10)
		s.expect(t, "pause", "ok")
		kafkatest.WaitMirrored(t, source, destination, topic)
		s.expect(t, "resume", "ok")
	}

	s.expect(t, "kill", "ok")
	s.expect(t, "resume", "error: the source is dead")
	spec.State = api.Stopped
	s.apply(t, spec)
	s.expect(t, "move", "ok")
	close(s.commands)
	for _, topic := range []string{"orders", "payments"} {
		waitPast(t, destination, topic, destination.EndOffsets(t, topic)[0])
	}
}

func TestARebuildMendsACopyOfTransactions(t *testing.T) {
	t.Parallel()
	s := start(t)
	source, destination := kafkatest.Connect([]string{s.addresses["source"]}), kafkatest.Connect([]string{s.addresses["destination"]})
	s.expect(t, "pause", "ok")
	// The log is longer than the first fetch of a comparison, so that fetch is cut short among aborted records.
	transactor := source.Transactor(t)
	for range 300 {
		transactor.Produce(t, kafkatest.Records("payments", 0, 1))
		transactor.Abort(t)
		transactor.Produce(t, kafkatest.Records("payments", 0, 1))
		transactor.Commit(t)
	}
	spec := enginetest.Spec(source)
	spec.Topics.Include = []string{"payments"}
	s.apply(t, spec)
	kafkatest.WaitMirrored(t, source, destination, "payments")

	destination.Produce(t, kafkatest.Records("payments", 0, 1))
	transactor.Produce(t, kafkatest.Records("payments", 0, 2))
	transactor.Abort(t)
	s.expect(t, "resume", "ok")
	s.waitFor(t, "the copy diverges", func(p api.PartitionStatus) bool { return p.Cause.NeedsRebuild() })

	spec.RebuildVersion = 1
	s.apply(t, spec)
	s.expect(t, "pause", "ok")
	end := source.EndOffsets(t, "payments")[0]
	s.waitFor(t, "the copy is mended", func(p api.PartitionStatus) bool { return p.Cause == "" && p.DestinationOffset == end })
	kafkatest.AssertMirrored(t, source, destination, "payments")
}

func TestAFetchThatIsCutShortNamesItsAbortedTransactions(t *testing.T) {
	t.Parallel()
	source := kafkatest.Connect([]string{start(t).addresses["source"]})
	topic, transactor := source.NewTopic(t, 1), source.Transactor(t)
	transactor.Produce(t, kafkatest.Records(topic, 0, 1))
	transactor.Abort(t)
	source.Produce(t, kafkatest.Records(topic, 0, 1))

	client, err := kgo.NewClient(kgo.SeedBrokers(source.Servers()...), kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(1), kgo.FetchMaxPartitionBytes(1))
	must.Succeed(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
	defer cancel()
	fetches := client.PollRecords(ctx, 1)
	must.Succeed(t, fetches.Err())
	if first := fetches.Records()[0].Offset; first != 2 {
		t.Errorf("the first committed record is at %d, want 2", first)
	}
}

func TestAPortThatCannotBeUsedIsNamed(t *testing.T) {
	t.Parallel()
	for _, port := range []int{listen(t).Addr().(*net.TCPAddr).Port, -1, 65536} {
		err := sandbox.Run(t.Context(), sandbox.Config{Listener: listen(t), DestinationPort: port})
		if err == nil || !strings.Contains(err.Error(), "--destination-port") {
			t.Errorf("port %d: got %v, want an error that names the flag", port, err)
		}
	}
}
