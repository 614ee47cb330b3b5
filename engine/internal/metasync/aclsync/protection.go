package aclsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Check names the authorizer or ACL that ACL sync lacks, if any. It changes nothing.
// A nil source is not checked.
func Check(ctx context.Context, source, destination *kgo.Client) error {
	if _, err := describeACLs(ctx, destination, kmsg.ACLResourceTypeCluster); err != nil {
		return fmt.Errorf("ACL sync cannot read the destination's ACLs: %w", err)
	}
	req := kmsg.NewPtrDescribeClusterRequest()
	req.IncludeClusterAuthorizedOperations = true
	resp, err := metasync.Ask(ctx, destination, req)
	if err == nil {
		err = lookup.BrokerError(resp.ErrorCode, resp.ErrorMessage)
	}
	if err == nil && resp.ClusterAuthorizedOperations&(1<<kmsg.ACLOperationAlter) == 0 {
		err = aclError(kerr.ClusterAuthorizationFailed.Code, nil, "Alter")
	}
	if err != nil {
		return fmt.Errorf("ACL sync cannot create ACLs on the destination: %w", err)
	}
	if source == nil {
		return nil
	}
	if _, err := describeACLs(ctx, source, kmsg.ACLResourceTypeCluster); err != nil {
		return fmt.Errorf("ACL sync cannot read the ACLs of the %w", metasync.FromSource(err))
	}
	return nil
}

// Protection says whether the destination refuses applications' writes to some topics.
type Protection struct {
	// At most one of Protected and Unknown is set.
	Protected, Unknown bool
	// Reason says why the topics are not protected, or why that is not known.
	Reason string
}

func unknownProtection(because string) Protection {
	return Protection{Unknown: true, Reason: "the engine cannot tell who may write, because " + because}
}

// WriteProtection judges by the destination's ACLs, where those decide. way is how the client reaches the destination.
// It ignores super users and those who may alter the cluster, such as the engine: they can grant themselves anything.
func WriteProtection(ctx context.Context, way clients.Cluster, destination *kgo.Client, topics []string) Protection {
	if way.UsesMSKIAM() {
		return unknownProtection("the destination uses MSK IAM, where IAM policies decide that and Kafka's ACLs do not")
	}
	acls, err := describeACLs(ctx, destination, kmsg.ACLResourceTypeAny)
	if errors.Is(err, kerr.SecurityDisabled) {
		return Protection{Reason: "the destination has no authorizer, so a foreign write is detected but not prevented"}
	}
	if err != nil {
		return unknownProtection("the destination's ACLs cannot be read: " + err.Error())
	}
	topics = metasync.Union(topics)
	for grant, topic := range openToWrites(acls, topics) {
		return Protection{Reason: fmt.Sprintf("topic %q can be written to on the destination: remove %s", topic, describeACL(grant))}
	}
	if topic, found := withoutACL(acls, topics); found && mayAllowEveryone(ctx, destination) {
		return Protection{Reason: fmt.Sprintf("topic %q has no ACL on the destination, whose brokers set %s", topic, allowEveryone)}
	}
	if class, _ := metasync.AnyBrokersConfig(ctx, destination, "authorizer.class.name"); class != "" && !isKafkasAuthorizer(class) {
		return unknownProtection("the destination's authorizer is " + class + ", which may allow more than Kafka's ACLs do")
	}
	return Protection{Protected: true}
}

func isKafkasAuthorizer(class string) bool {
	return class == "org.apache.kafka.metadata.authorizer.StandardAuthorizer" || class == "kafka.security.authorizer.AclAuthorizer"
}

// openToWrites yields each Allow that lets an application write to one of the sorted topics, with that topic.
func openToWrites(acls []state.ACL, topics []string) iter.Seq2[state.ACL, string] {
	var grants, denies []state.ACL
	administrators := map[string]bool{}
	for _, a := range acls {
		switch {
		case a.ResourceType == onCluster && !a.Deny && a.Principal != anyone:
			administrators[a.Principal] = administrators[a.Principal] || slices.Contains([]string{opAll, opAlter, "CLUSTER_ACTION"}, a.Operation)
		case a.ResourceType == onTopic && grantsWrite(a):
			grants = append(grants, a)
		case a.ResourceType == onTopic && aboutWrite(a):
			denies = append(denies, a)
		}
	}
	slices.SortFunc(grants, func(a, b state.ACL) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Principal, b.Principal))
	})
	return func(yield func(state.ACL, string) bool) {
		for _, grant := range grants {
			for _, topic := range covered(grant, topics) {
				overrides := func(deny state.ACL) bool {
					return (deny.Principal == grant.Principal || deny.Principal == anyone) && (deny.Host == grant.Host || deny.Host == wildcard) &&
						len(covered(deny, []string{topic})) > 0
				}
				if !administrators[grant.Principal] && !slices.ContainsFunc(denies, overrides) && !yield(grant, topic) {
					return
				}
			}
		}
	}
}

func withoutACL(acls []state.ACL, topics []string) (topic string, found bool) {
	guarded := map[string]bool{}
	for _, a := range acls {
		if a.ResourceType == onTopic {
			for _, topic := range covered(a, topics) {
				guarded[topic] = true
			}
		}
	}
	for _, topic := range topics {
		if !guarded[topic] {
			return topic, true
		}
	}
	return "", false
}

const allowEveryone = "allow.everyone.if.no.acl.found"

// mayAllowEveryone reports that a broker sets the option, as far as the engine may see. Brokers hide its value.
func mayAllowEveryone(ctx context.Context, client *kgo.Client) bool {
	value, found := metasync.AnyBrokersConfig(ctx, client, allowEveryone)
	return found && value != "false"
}
