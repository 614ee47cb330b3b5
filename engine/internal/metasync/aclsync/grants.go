package aclsync

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

const userType = "User:"

// Grants holds the ACLs with which a cluster allows something on topics.
type Grants []state.ACL

// ReadGrants returns a cluster's grants. One without an authorizer allows everything to everybody.
func ReadGrants(ctx context.Context, client *kgo.Client) (Grants, error) {
	resp, err := metasync.Ask(ctx, client, lookup.ACLsRequest(kmsg.ACLResourceTypeTopic))
	if err != nil {
		return nil, err
	}
	switch acls, err := describedACLs(resp); {
	case errors.Is(err, kerr.SecurityDisabled):
		return Grants{{ResourceType: onTopic, Name: wildcard, Principal: anyone, Host: wildcard, Operation: opAll}}, nil
	case err != nil:
		return nil, kerr.ErrorForCode(resp.ErrorCode)
	default:
		return slices.DeleteFunc(acls, func(a state.ACL) bool { return a.Deny }), nil
	}
}

// MirroredUsers returns the test for the users whom a source allows something on one of the mirror's topics, by an ACL
// that the mirror's rules select. It does so with or without ACL sync.
func (g Grants) MirroredUsers(spec api.MirrorSpec, topics []string) (func(user string) bool, error) {
	selects, err := compileRules(spec.ACLs)
	topics = metasync.Union(spec.TopicRenaming().SourceNames(topics))
	byPrincipal := map[string][]state.ACL{}
	for _, a := range g {
		if len(covered(a, topics)) > 0 {
			byPrincipal[a.Principal] = append(byPrincipal[a.Principal], a)
		}
	}
	return func(user string) bool {
		return slices.ContainsFunc(slices.Concat(byPrincipal[userType+user], byPrincipal[anyone]), func(a state.ACL) bool {
			a.Principal = userType + user
			return selects(a)
		})
	}, err
}

// Writers returns the principals that are allowed to write to a topic by an ACL without a wildcard.
func (g Grants) Writers(topic string) (principals []string) {
	for _, a := range g {
		if a.Name != wildcard && a.Principal != anyone && strings.HasPrefix(a.Principal, userType) && grantsWrite(a) && len(covered(a, []string{topic})) > 0 {
			principals = append(principals, a.Principal)
		}
	}
	return principals
}
