package renamed

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// firstFetchByID is the first version of Fetch without topic names. Its replies are passed on without being decoded.
	firstFetchByID = 13
	groupKey       = 0
)

// nameless reports a request that names no topic and no group, and whose reply needs no change.
func nameless(req kmsg.Request) bool {
	switch req.(type) {
	case *kmsg.ApiVersionsRequest, *kmsg.SASLHandshakeRequest, *kmsg.SASLAuthenticateRequest, *kmsg.DescribeClusterRequest,
		*kmsg.DescribeACLsRequest, *kmsg.ListTransactionsRequest, *kmsg.DescribeClientQuotasRequest, *kmsg.DescribeUserSCRAMCredentialsRequest:
		return true
	case *kmsg.FetchRequest:
		return req.GetVersion() >= firstFetchByID
	}
	return false
}

// request renames in place. It refuses a request that it does not know, whose names would reach the source unchanged.
func (o *outbound) request(req kmsg.Request) error {
	if !o.topicRequest(req) && !o.groupRequest(req) {
		return fmt.Errorf("a mirror with a prefix cannot send %s to its source", kmsg.NameForKey(req.Key()))
	}
	return o.err
}

func (o *outbound) topicRequest(req kmsg.Request) (known bool) {
	switch r := req.(type) {
	case *kmsg.MetadataRequest:
		each(r.Topics, func(t *kmsg.MetadataRequestTopic) { o.topic(t.Topic) })
	case *kmsg.FetchRequest:
		each(r.Topics, func(t *kmsg.FetchRequestTopic) { o.topic(&t.Topic) })
		each(r.ForgottenTopics, func(t *kmsg.FetchRequestForgottenTopic) { o.topic(&t.Topic) })
	case *kmsg.ListOffsetsRequest:
		each(r.Topics, func(t *kmsg.ListOffsetsRequestTopic) { o.topic(&t.Topic) })
	case *kmsg.OffsetForLeaderEpochRequest:
		each(r.Topics, func(t *kmsg.OffsetForLeaderEpochRequestTopic) { o.topic(&t.Topic) })
	case *kmsg.DescribeProducersRequest:
		each(r.Topics, func(t *kmsg.DescribeProducersRequestTopic) { o.topic(&t.Topic) })
	case *kmsg.DescribeConfigsRequest:
		each(r.Resources, func(resource *kmsg.DescribeConfigsRequestResource) {
			if resource.ResourceType == kmsg.ConfigResourceTypeTopic {
				o.topic(&resource.ResourceName)
			}
		})
	case *kmsg.DescribeTransactionsRequest:
	default:
		return false
	}
	return true
}

func (o *outbound) groupRequest(req kmsg.Request) (known bool) {
	switch r := req.(type) {
	case *kmsg.FindCoordinatorRequest:
		if r.CoordinatorType == groupKey {
			o.group(&r.CoordinatorKey)
			each(r.CoordinatorKeys, o.group)
		}
	case *kmsg.OffsetFetchRequest:
		o.group(&r.Group)
		each(r.Topics, func(t *kmsg.OffsetFetchRequestTopic) { o.topic(&t.Topic) })
		each(r.Groups, func(g *kmsg.OffsetFetchRequestGroup) {
			o.group(&g.Group)
			each(g.Topics, func(t *kmsg.OffsetFetchRequestGroupTopic) { o.topic(&t.Topic) })
		})
	case *kmsg.DescribeShareGroupOffsetsRequest:
		each(r.Groups, func(g *kmsg.DescribeShareGroupOffsetsRequestGroup) {
			o.group(&g.GroupID)
			each(g.Topics, func(t *kmsg.DescribeShareGroupOffsetsRequestGroupTopic) { o.topic(&t.Topic) })
		})
	case *kmsg.DescribeGroupsRequest:
		each(r.Groups, o.group)
	case *kmsg.ListGroupsRequest:
	default:
		return false
	}
	return true
}

// reply renames the reply to a request in place.
func (i inbound) reply(req kmsg.Request, resp kmsg.Response) {
	if find, ok := req.(*kmsg.FindCoordinatorRequest); !ok || find.CoordinatorType == groupKey {
		i.topicReply(resp)
		i.groupReply(resp)
	}
}

func (i inbound) topicReply(resp kmsg.Response) {
	switch r := resp.(type) {
	case *kmsg.MetadataResponse:
		keep(&r.Topics, func(t *kmsg.MetadataResponseTopic) bool { return i.topic(t.Topic) })
	case *kmsg.FetchResponse:
		keep(&r.Topics, func(t *kmsg.FetchResponseTopic) bool { return i.topic(&t.Topic) })
	case *kmsg.ListOffsetsResponse:
		keep(&r.Topics, func(t *kmsg.ListOffsetsResponseTopic) bool { return i.topic(&t.Topic) })
	case *kmsg.OffsetForLeaderEpochResponse:
		keep(&r.Topics, func(t *kmsg.OffsetForLeaderEpochResponseTopic) bool { return i.topic(&t.Topic) })
	case *kmsg.DescribeProducersResponse:
		keep(&r.Topics, func(t *kmsg.DescribeProducersResponseTopic) bool { return i.topic(&t.Topic) })
	case *kmsg.DescribeConfigsResponse:
		keep(&r.Resources, func(resource *kmsg.DescribeConfigsResponseResource) bool {
			return resource.ResourceType != kmsg.ConfigResourceTypeTopic || i.topic(&resource.ResourceName)
		})
	case *kmsg.DescribeTransactionsResponse:
		each(r.TransactionStates, func(s *kmsg.DescribeTransactionsResponseTransactionState) {
			keep(&s.Topics, func(t *kmsg.DescribeTransactionsResponseTransactionStateTopic) bool { return i.topic(&t.Topic) })
		})
	}
}

func (i inbound) groupReply(resp kmsg.Response) {
	switch r := resp.(type) {
	case *kmsg.FindCoordinatorResponse:
		keep(&r.Coordinators, func(c *kmsg.FindCoordinatorResponseCoordinator) bool { return i.group(&c.Key) })
	case *kmsg.OffsetFetchResponse:
		keep(&r.Topics, func(t *kmsg.OffsetFetchResponseTopic) bool { return i.topic(&t.Topic) })
		keep(&r.Groups, func(g *kmsg.OffsetFetchResponseGroup) bool {
			keep(&g.Topics, func(t *kmsg.OffsetFetchResponseGroupTopic) bool { return i.topic(&t.Topic) })
			return i.group(&g.Group)
		})
	case *kmsg.DescribeShareGroupOffsetsResponse:
		keep(&r.Groups, func(g *kmsg.DescribeShareGroupOffsetsResponseGroup) bool {
			keep(&g.Topics, func(t *kmsg.DescribeShareGroupOffsetsResponseGroupTopic) bool { return i.topic(&t.Topic) })
			return i.group(&g.GroupID)
		})
	case *kmsg.DescribeGroupsResponse:
		keep(&r.Groups, func(g *kmsg.DescribeGroupsResponseGroup) bool { return i.group(&g.Group) })
	case *kmsg.ListGroupsResponse:
		keep(&r.Groups, func(g *kmsg.ListGroupsResponseGroup) bool { return i.group(&g.Group) })
	}
}
