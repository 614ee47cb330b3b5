// Barecopy copies one topic by raw Fetch, restamp and raw Produce, and writes a marker for each of the source's.
// It checks and stores nothing: it marks how fast a mirror that keeps offsets could be.
//
//	barecopy [-merge] SOURCE DESTINATION TOPIC
package main

import (
	"context"
	"flag"
	"log"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
)

var merge = flag.Bool("merge", false, "merge the batches of each fetch, with the engine's encoder")

func main() {
	if flag.Parse(); flag.NArg() != 3 {
		log.Fatal("usage: barecopy [-merge] SOURCE DESTINATION TOPIC")
	}
	log.Fatal(run(context.Background(), flag.Arg(0), flag.Arg(1), flag.Arg(2)))
}

// route is the partitions that share their leaders on both clusters.
type route struct{ from, to []kafka.Leader }

func run(ctx context.Context, source, destination, topic string) error {
	from, err := leaders(ctx, source, topic)
	if err != nil {
		return err
	}
	to, err := leaders(ctx, destination, topic)
	if err != nil {
		return err
	}
	routes := map[[2]int32]route{}
	for i := range from {
		key := [2]int32{from[i].Broker, to[i].Broker}
		routes[key] = route{append(routes[key].from, from[i].Leader), append(routes[key].to, to[i].Leader)}
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, r := range routes {
		// One response is fetched while the one before it is written.
		fetched := make(chan queues)
		group.Go(func() error { return fetch(ctx, source, r.from, fetched) })
		group.Go(func() error { return produce(ctx, destination, r.to, fetched) })
	}
	return group.Wait()
}

func open(servers string, opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(strings.Split(servers, ",")...))...)
}

func leaders(ctx context.Context, servers, topic string) ([]kafka.Partition, error) {
	client, err := open(servers)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	found, err := kafka.NewCluster(kafka.Source, client).Topic(ctx, topic)
	return found.Partitions, err
}

func fetch(ctx context.Context, servers string, partitions []kafka.Leader, out chan<- queues) error {
	client, err := open(servers)
	if err != nil {
		return err
	}
	defer client.Close()
	for next := map[int32]int64{}; ; {
		req := kafka.NewFetch(int32(len(partitions)) << 20)
		req.MaxWaitMillis = 500
		for _, p := range partitions {
			kafka.AddToFetch(req, p, next[p.Partition], 1<<20)
		}
		resp, err := req.RequestWith(ctx, client.Broker(int(partitions[0].Broker)))
		if err != nil {
			return err
		}
		fetched := queues{}
		for _, t := range resp.Topics {
			writes, ends := make([][]write, len(t.Partitions)), make([]int64, len(t.Partitions))
			var planners errgroup.Group
			for i, p := range t.Partitions {
				planners.Go(func() (err error) {
					writes[i], ends[i], err = plan(p.RecordBatches, p.AbortedTransactions)
					return err
				})
			}
			if err := planners.Wait(); err != nil {
				return err
			}
			for i, p := range t.Partitions {
				if len(writes[i]) > 0 {
					fetched[p.Partition], next[p.Partition] = writes[i], ends[i]
				}
			}
		}
		select {
		case out <- fetched:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
