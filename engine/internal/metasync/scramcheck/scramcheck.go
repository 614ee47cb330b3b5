// Package scramcheck finds the SCRAM users who may use a mirror's topics on the source and cannot log in on the
// destination. Kafka tells nobody a password, so the engine cannot create them.
package scramcheck

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/aclsync"
)

// The reasons for which a cluster will never tell its users.
var (
	ErrHidden      = errors.New("the engine's user lacks Describe on the cluster")
	ErrUnsupported = errors.New("the brokers have no API for that, as Kafka has from 2.8 on")
)

// Users holds the mechanisms of SCRAM users, by name.
type Users map[string][]string

// Mirrored returns the source's users who may use the topics, apart from the mirror's own principal.
func Mirrored(ctx context.Context, source *kgo.Client, spec api.MirrorSpec, topics []string, own string) (Users, error) {
	users, err := describe(ctx, source)
	if len(users) == 0 {
		return nil, err
	}
	grants, err := aclsync.ReadGrants(ctx, source)
	if err != nil {
		return nil, err
	}
	mirrored, err := grants.MirroredUsers(spec, topics)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(users, func(user string, _ []string) bool { return !mirrored(user) || clients.MayBeUser(own, user) })
	return users, nil
}

// Missing returns a problem for each of the users who lacks one of its mechanisms on the destination.
func (u Users) Missing(ctx context.Context, destination *kgo.Client) ([]api.Problem, error) {
	if len(u) == 0 {
		return nil, nil
	}
	present, err := describe(ctx, destination)
	if err != nil {
		return nil, err
	}
	var problems []api.Problem
	for user, mechanisms := range u {
		lacking := slices.DeleteFunc(metasync.Union(mechanisms), func(mechanism string) bool { return slices.Contains(present[user], mechanism) })
		if len(lacking) > 0 {
			problems = append(problems, api.Problem{Kind: api.ProblemUserMissing, Count: 1, Detail: fmt.Sprintf(
				"user %q has no %s password on the destination", user, strings.Join(lacking, " or "))})
		}
	}
	return metasync.BoundProblems(problems), nil
}

func describe(ctx context.Context, client *kgo.Client) (Users, error) {
	if err := mayDescribe(ctx, client); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, metasync.RequestTimeout)
	defer cancel()
	described, err := kadm.NewClient(client).DescribeUserSCRAMs(ctx)
	if err != nil {
		return nil, err
	}
	users := Users{}
	for name, user := range described {
		for _, credential := range user.CredInfos {
			users[name] = append(users[name], credential.Mechanism.String())
		}
	}
	return users, nil
}

// mayDescribe asks what the engine may do, since a request that is denied would be in the cluster's audit log at every refresh.
func mayDescribe(ctx context.Context, client *kgo.Client) error {
	versions, err := lookup.Versions(ctx, client)
	if err != nil {
		return err
	}
	if !versions.HasKey(kmsg.DescribeUserSCRAMCredentials.Int16()) || !versions.HasKey(kmsg.DescribeCluster.Int16()) {
		return ErrUnsupported
	}
	req := kmsg.NewPtrDescribeClusterRequest()
	req.IncludeClusterAuthorizedOperations = true
	resp, err := metasync.Ask(ctx, client, req)
	if err != nil {
		return err
	}
	if err := lookup.BrokerError(resp.ErrorCode, resp.ErrorMessage); err != nil || resp.ClusterAuthorizedOperations&(1<<kmsg.ACLOperationDescribe) != 0 {
		return err
	}
	return ErrHidden
}
