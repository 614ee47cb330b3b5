package coordinator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
)

const (
	protocolType = "consumer"
	leaveTimeout = 2 * time.Second
)

// group speaks the classic consumer group protocol. The client library's own
// consumer will not do: it does not tell when a heartbeat that succeeded was
// sent, and it sends none while it joins.
type group struct {
	coordinator *locator
	// name is also the topic's.
	name     string
	shards   int32
	balancer kgo.GroupBalancer
}

func (g *group) errorFor(code int16) error {
	err := kerr.ErrorForCode(code)
	if errors.Is(err, kerr.NotCoordinator) || errors.Is(err, kerr.CoordinatorNotAvailable) {
		g.coordinator.refresh()
	}
	return err
}

// rebalance joins as the owner of some shards, and returns those that the session is to own.
func (g *group) rebalance(ctx context.Context, s *session, owned []int32) ([]int32, error) {
	for {
		joined, err := g.join(ctx, s, owned)
		if err != nil {
			return nil, fmt.Errorf("join group %s: %w", g.name, err)
		}
		assigned, err := g.sync(ctx, s, joined)
		if err == nil {
			return assigned, nil
		}
		if !errors.Is(err, kerr.RebalanceInProgress) && !errors.Is(err, kerr.IllegalGeneration) {
			return nil, fmt.Errorf("get an assignment from group %s: %w", g.name, err)
		}
	}
}

func (g *group) join(ctx context.Context, s *session, owned []int32) (*kmsg.JoinGroupResponse, error) {
	for {
		id := s.identity()
		req := kmsg.NewPtrJoinGroupRequest()
		req.Group, req.MemberID, req.ProtocolType = g.name, id.memberID, protocolType
		req.SessionTimeoutMillis = int32(id.timeout.Milliseconds())
		req.RebalanceTimeoutMillis = int32(rebalanceTimeout.Milliseconds())
		req.Protocols = []kmsg.JoinGroupRequestProtocol{{
			Name:     g.balancer.ProtocolName(),
			Metadata: g.balancer.JoinGroupMetadata([]string{g.name}, map[string][]int32{g.name: owned}, id.generation),
		}}
		resp, err := req.RequestWith(ctx, g.coordinator)
		if err != nil {
			return nil, err
		}
		switch err := g.errorFor(resp.ErrorCode); {
		case err == nil:
			s.setIdentity(identity{resp.MemberID, resp.Generation, id.timeout})
			return resp, nil
		case errors.Is(err, kerr.MemberIDRequired):
			s.setIdentity(identity{resp.MemberID, noGeneration, id.timeout})
			// Only now, so that the group is never empty: an empty one delays its next rebalance.
			g.removeDead(ctx)
		case errors.Is(err, kerr.InvalidSessionTimeout) && id.timeout < longestSession:
			if id.generation != noGeneration {
				// The broker's limit has changed. It still goes by the old time-out, so this session cannot take a longer one.
				s.end(err)
				return nil, err
			}
			s.setIdentity(identity{id.memberID, noGeneration, min(id.timeout*5/3, longestSession)})
		default:
			return nil, err
		}
	}
}

func (g *group) sync(ctx context.Context, s *session, joined *kmsg.JoinGroupResponse) ([]int32, error) {
	req := kmsg.NewPtrSyncGroupRequest()
	req.Group, req.MemberID, req.Generation = g.name, joined.MemberID, joined.Generation
	req.ProtocolType, req.Protocol = new(protocolType), joined.Protocol
	if joined.LeaderID == joined.MemberID {
		plan, err := g.balance(joined.Members)
		if err != nil {
			return nil, fmt.Errorf("share out the shards: %w", err)
		}
		req.GroupAssignment = plan.IntoSyncAssignment()
	}
	sent := time.Now()
	resp, err := req.RequestWith(ctx, g.coordinator)
	if err == nil {
		err = g.errorFor(resp.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	assigned, err := g.balancer.ParseSyncAssignment(resp.MemberAssignment)
	if err != nil {
		return nil, err
	}
	s.synced(sent)
	return assigned[g.name], nil
}

func (g *group) balance(members []kmsg.JoinGroupResponseMember) (kgo.IntoSyncAssignment, error) {
	balancer, _, err := g.balancer.MemberBalancer(members)
	if err != nil {
		return nil, err
	}
	fallible, ok := balancer.(kgo.GroupMemberBalancerOrError)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	return fallible.BalanceOrError(map[string]int32{g.name: g.shards})
}

// heartbeat tells the session the outcome, and returns an error only if the group could not be asked.
func (g *group) heartbeat(ctx context.Context, s *session) error {
	id := s.identity()
	if id.generation == noGeneration {
		return nil
	}
	req := kmsg.NewPtrHeartbeatRequest()
	req.Group, req.MemberID, req.Generation = g.name, id.memberID, id.generation
	sent := time.Now()
	resp, err := lookup.Ask(ctx, g.coordinator, shortestSession/2, req)
	if err == nil {
		err = g.errorFor(resp.ErrorCode)
		s.onHeartbeat(id.generation, sent, err)
	}
	if err == nil || errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.UnknownMemberID) {
		return nil
	}
	return fmt.Errorf("send a heartbeat to group %s: %w", g.name, err)
}

// remove takes a member out of the group. If it fails, the member's session runs out instead.
func (g *group) remove(ctx context.Context, memberID string) {
	_, _ = lookup.Ask(ctx, g.coordinator, leaveTimeout, &kmsg.LeaveGroupRequest{Group: g.name, Members: []kmsg.LeaveGroupRequestMember{{MemberID: memberID}}})
}
