package clients

import (
	"context"
	"net"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/renamed"
)

// Renamed returns a mirror's source, whose clients know its topics and groups by the names of their copies.
func (s *Sources) Renamed(source Cluster, spec api.MirrorSpec) Cluster {
	source.names = renamed.Of(spec, s.StateTopic)
	return source
}

func (c Cluster) dialRenamed(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := c.dial(ctx, network, address)
	if err != nil || !c.names.Renames() {
		return conn, err
	}
	return renamed.NewConn(conn, c.names), nil
}
