package quotasync

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/aclsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Kafka's types of entity.
const (
	userEntity   = "user"
	clientEntity = "client-id"
)

// quotas holds the values of quotas. Kafka takes only values above 0, so 0 stands for none.
type quotas map[state.Quota]float64

// listing is a cluster's client quotas.
type listing struct {
	ofUsers quotas
	// others names the entities that are no named user.
	others []string
}

// lacks says which ACL is missing, if that is the error. The broker's message is a dump of the whole request.
func lacks(operation string, err error) error {
	if errors.Is(err, kerr.ClusterAuthorizationFailed) {
		return fmt.Errorf("the engine's user lacks %s on the cluster; grant it, or turn quota sync off: %w", operation, kerr.ClusterAuthorizationFailed)
	}
	return err
}

func describeQuotas(ctx context.Context, client *kgo.Client) (listing, error) {
	resp, err := metasync.Ask(ctx, client, kmsg.NewPtrDescribeClientQuotasRequest())
	if err != nil {
		return listing{}, err
	}
	return listed(resp)
}

func listed(resp *kmsg.DescribeClientQuotasResponse) (listing, error) {
	found := listing{ofUsers: quotas{}}
	for _, entry := range resp.Entries {
		quota, ofUser := quotaOf(entry.Entity)
		if !ofUser {
			found.others = append(found.others, entityName(entry.Entity))
			continue
		}
		for _, value := range entry.Values {
			quota.Key = value.Key
			found.ofUsers[quota] = value.Value
		}
	}
	return found, lacks("DescribeConfigs", lookup.BrokerError(resp.ErrorCode, resp.ErrorMessage))
}

func quotaOf(entity []kmsg.DescribeClientQuotasResponseEntryEntity) (quota state.Quota, ofUser bool) {
	for _, part := range entity {
		switch part.Type {
		case userEntity:
			quota.User = lookup.Text(part.Name)
		case clientEntity:
			quota.ClientID, quota.DefaultClient = lookup.Text(part.Name), part.Name == nil
		default:
			return quota, false
		}
	}
	return quota, quota.User != ""
}

func entityName(entity []kmsg.DescribeClientQuotasResponseEntryEntity) string {
	parts := make([]string, len(entity))
	for i, part := range entity {
		if parts[i] = "the default " + part.Type; part.Name != nil {
			parts[i] = part.Type + " " + strconv.Quote(*part.Name)
		}
	}
	return strings.Join(metasync.Union(parts), " with ")
}

func alteration(quota state.Quota, value float64) kmsg.AlterClientQuotasRequestEntry {
	entry := kmsg.AlterClientQuotasRequestEntry{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: userEntity, Name: &quota.User}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: quota.Key, Value: value, Remove: value == 0}},
	}
	if quota.DefaultClient {
		entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: clientEntity})
	} else if quota.ClientID != "" {
		entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: clientEntity, Name: &quota.ClientID})
	}
	return entry
}

// alterQuotas changes quotas that all have the same key, since a broker refuses a request that names an entity twice,
// and all of an entity's changes for one that is bad. It returns the errors of those that failed.
func alterQuotas(ctx context.Context, client *kgo.Client, changes quotas, validateOnly bool) (map[state.Quota]error, error) {
	req, key := kmsg.NewPtrAlterClientQuotasRequest(), ""
	req.ValidateOnly = validateOnly
	for quota, value := range changes {
		req.Entries, key = append(req.Entries, alteration(quota, value)), quota.Key
	}
	resp, err := metasync.Ask(ctx, client, req)
	if err != nil {
		return nil, err
	}
	failures := map[state.Quota]error{}
	for _, entry := range resp.Entries {
		var entity []kmsg.DescribeClientQuotasResponseEntryEntity
		for _, part := range entry.Entity {
			entity = append(entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: part.Type, Name: part.Name})
		}
		if quota, _ := quotaOf(entity); entry.ErrorCode != 0 {
			quota.Key = key
			failures[quota] = lacks("AlterConfigs", lookup.BrokerError(entry.ErrorCode, entry.ErrorMessage))
		}
	}
	return failures, nil
}

// awaitQuotas returns once every broker shows the changes, so that no later round takes an old value for somebody else's.
func awaitQuotas(ctx context.Context, client *kgo.Client, changes quotas) error {
	return metasync.Await(ctx, func() error {
		responses, err := metasync.AskEveryBroker(ctx, client, func() lookup.Request[*kmsg.DescribeClientQuotasResponse] {
			return kmsg.NewPtrDescribeClientQuotasRequest()
		})
		for _, resp := range responses {
			shown, err := listed(resp)
			if err != nil {
				return err
			}
			for quota, value := range changes {
				if shown.ofUsers[quota] != value {
					return fmt.Errorf("a broker does not show the change of %s yet", quota)
				}
			}
		}
		return err
	})
}

func readGrants(ctx context.Context, client *kgo.Client) (aclsync.Grants, error) {
	grants, err := aclsync.ReadGrants(ctx, client)
	return grants, lacks("Describe", err)
}

// CheckDescribe fails unless the cluster tells its quotas.
func CheckDescribe(ctx context.Context, client *kgo.Client) error {
	_, err := describeQuotas(ctx, client)
	return err
}

// CheckAlter fails unless the cluster would let its quotas be changed. It changes none.
func CheckAlter(ctx context.Context, client *kgo.Client) error {
	probe := state.Quota{User: "kafka-mirror-rights-check", Key: "producer_byte_rate"}
	failures, err := alterQuotas(ctx, client, quotas{probe: 1 << 30}, true)
	return errors.Join(err, failures[probe])
}
