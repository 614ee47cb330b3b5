package kafka

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// unansweredAfter is how long markers may go without a reply before the broker is asked whether it will send one.
const unansweredAfter = time.Second

// Client carries requests to a cluster. A request to the client itself may go to any broker.
type Client interface {
	kmsg.Requestor
	// Broker sends to one broker, and never retries.
	Broker(id int32) kmsg.Requestor
	Close()
}

// WriteClient is a client that has at most one request of writes in flight to each broker.
type WriteClient interface {
	Client
	// Write sends a request to a broker. It calls lastCheck, which may change the request, once nothing is left to wait for.
	Write(ctx context.Context, broker int32, req kmsg.Request, lastCheck func()) (kmsg.Response, error)
	// Cut fails the request in flight. Cancelling it would leave the socket open, with later requests stuck behind it.
	Cut(broker int32)
}

// NetworkClient is the [Client] of a real cluster.
type NetworkClient struct{ *kgo.Client }

// Broker implements [Client].
func (c NetworkClient) Broker(id int32) kmsg.Requestor { return c.Client.Broker(int(id)) }

// writeClient is the [WriteClient] of a real cluster.
type writeClient struct {
	NetworkClient
	// sockets holds the broker's ID for each open one.
	sockets registry[net.Conn, int32]
}

func newWriteClient(destination clients.Cluster) (WriteClient, error) {
	c := &writeClient{}
	var err error
	c.Client, err = destination.NewClient(kgo.RequestTimeoutOverhead(replyTimeout), kgo.BrokerMaxWriteBytes(1<<30), kgo.WithHooks(shortLived{}, c))
	return c, err
}

// Write implements [WriteClient].
func (c *writeClient) Write(ctx context.Context, broker int32, req kmsg.Request, lastCheck func()) (kmsg.Response, error) {
	return c.Broker(broker).Request(ctx, checkedRequest{req, lastCheck})
}

// checkedRequest makes a check when the client encodes it, which is after any dial, authentication and throttle, and
// just before the write to the socket. The client would also put its own acks into a bare Produce request.
type checkedRequest struct {
	kmsg.Request
	check func()
}

// AppendTo implements [kmsg.Request].
func (r checkedRequest) AppendTo(dst []byte) []byte {
	r.check()
	return r.Request.AppendTo(dst)
}

// OnBrokerConnect implements [kgo.HookBrokerConnect].
func (c *writeClient) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, socket net.Conn, err error) {
	if err == nil {
		c.sockets.ensure(socket, func() int32 { return broker.NodeID })
	}
}

// OnBrokerDisconnect implements [kgo.HookBrokerDisconnect].
func (c *writeClient) OnBrokerDisconnect(_ kgo.BrokerMetadata, socket net.Conn) {
	c.sockets.remove(socket)
}

// Cut implements [WriteClient].
func (c *writeClient) Cut(broker int32) {
	for socket, to := range c.sockets.snapshot() {
		if to == broker {
			_ = socket.Close()
		}
	}
}

// connection sends a client's requests to one broker.
type connection struct {
	client WriteClient
	broker int32
	// forbids says why a write may no longer be sent.
	forbids func(*write) error
}

// write sends a request, which fill makes of the writes. It returns the answers for those that it had to leave out.
func (c connection) write(ctx context.Context, req kmsg.Request, writes []*write, fill func([]*write)) (kmsg.Response, map[TopicPartition]answer[Ack], error) {
	answers := make(map[TopicPartition]answer[Ack], len(writes))
	fill(writes)
	resp, err := c.client.Write(ctx, c.broker, req, func() {
		for _, w := range writes {
			if err := c.forbids(w); err != nil {
				answers[w.TopicPartition] = answer[Ack]{err: err, given: true}
			}
		}
		if len(answers) > 0 {
			fill(slices.DeleteFunc(slices.Clone(writes), func(w *write) bool { return answers[w.TopicPartition].given }))
		}
	})
	return resp, answers, err
}

// cutIfUnanswerable watches a WriteTxnMarkers request until stop is called. last returns its last write.
//
// Kafka (3.9 and 4.4 alike) replies when the last append completes, or when it has skipped every marker. If it skips
// the last one, because it no longer has the partition, and the others are complete by then, it never replies and
// reads no more from the connection. No order of the markers rules that out, since any partition can leave.
//
// The cut is safe because it concludes nothing. Every marker of the request ends as an unacknowledged write, as on
// any lost connection: none is sent again, and each partition reads its log end, and fences unless its markers are there.
func cutIfUnanswerable(ctx context.Context, to connection, last func() *write) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	timer := time.AfterFunc(unansweredAfter, func() {
		defer close(done)
		for ctx.Err() == nil {
			w := last()
			_, err := w.cluster.Offset(ctx, w.Leader, lookup.HighWatermark)
			if _, refused := errors.AsType[*kerr.Error](err); refused && ctx.Err() == nil {
				to.client.Cut(to.broker)
				return
			}
			_ = timing.Sleep(ctx, unansweredAfter)
		}
	})
	return func() {
		cancel()
		if !timer.Stop() {
			// A late cut would hit the next request.
			<-done
		}
	}
}
