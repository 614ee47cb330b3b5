package control

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// neededAPIs are those that a broker which only speaks Kafka's protocol may lack.
var neededAPIs = []kmsg.Key{
	kmsg.WriteTxnMarkers, kmsg.DescribeProducers, kmsg.InitProducerID, kmsg.DeleteRecords,
	kmsg.IncrementalAlterConfigs, kmsg.DescribeConfigs, kmsg.CreateTopics, kmsg.CreatePartitions,
}

func destinationUnavailable(doing string, err error) error {
	return api.Errorf(api.CodeDestination, "cannot %s on the destination: %v", doing, err)
}

// checkDestination makes sure that a new mirror will be able to keep offsets equal.
func (s *Service) checkDestination(ctx context.Context, d *draft) error {
	if d.stored != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	// The first broker that answers stands for all; one that is down must not block the mirror.
	brokers, err := kadm.NewClient(s.config.Destination).ListBrokers(ctx)
	for _, b := range brokers {
		if err = checkBroker(ctx, s.config.Destination.Broker(int(b.NodeID))); err == nil || api.CodeOf(err) != "" {
			return err
		}
	}
	return destinationUnavailable("check the brokers", err)
}

func checkBroker(ctx context.Context, broker *kgo.Broker) error {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "kafka-mirror", "1"
	response, err := request.RequestWith(ctx, broker)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return err
	}
	versions := kversion.FromApiVersionsResponse(response)
	var missing []string
	for _, key := range neededAPIs {
		missing = appendIf(missing, !versions.HasKey(key.Int16()), key.Name())
	}
	if len(missing) > 0 {
		return api.Errorf(api.CodeUnsupported, "the destination lacks the Kafka APIs %s, without which offsets cannot be kept equal; "+
			"use Apache Kafka 3.0 or later as the destination", list(missing))
	}
	return checkMarkerRight(ctx, broker)
}

// checkMarkerRight asks for a marker in a topic that cannot exist. A broker
// checks the right before it looks for the topic, so nothing is written.
func checkMarkerRight(ctx context.Context, broker *kgo.Broker) error {
	marker := kmsg.NewWriteTxnMarkersRequestMarker()
	marker.Topics = []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "kafka-mirror rights check", Partitions: []int32{0}}}
	request := kmsg.NewPtrWriteTxnMarkersRequest()
	request.Markers = append(request.Markers, marker)
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return err
	}
	for _, m := range response.Markers {
		for _, t := range m.Topics {
			if len(t.Partitions) > 0 && t.Partitions[0].ErrorCode == kerr.ClusterAuthorizationFailed.Code {
				return api.Errorf(api.CodeUnsupported, "the engine's user may not write transaction markers on the destination, "+
					"which keep offsets equal; grant it Alter on the cluster (before Kafka 3.8: ClusterAction)")
			}
		}
	}
	return nil
}

// checkTopicRights makes sure that the engine may create those topics that the destination lacks, and write the others.
func (s *Service) checkTopicRights(ctx context.Context, topics []string, present map[string]topicInfo) error {
	var absent, faults []string
	for _, name := range topics {
		info, ok := present[name]
		if !ok {
			absent = append(absent, name)
		} else if missing := info.lacks(kmsg.ACLOperationDescribe, kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribeConfigs); missing != nil {
			faults = append(faults, fmt.Sprintf("%s on topic %q", strings.Join(missing, ", "), name))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	// Only the right is judged here: a policy may refuse this bare request and accept the real one.
	for len(absent) > 0 {
		batch := absent[:min(len(absent), 1000)]
		absent = absent[len(batch):]
		answers, err := kadm.NewClient(s.config.Destination).ValidateCreateTopics(ctx, 1, -1, nil, batch...)
		if err != nil {
			return destinationUnavailable("check the right to create topics", err)
		}
		for _, answer := range answers.Sorted() {
			faults = appendIf(faults, errors.Is(answer.Err, kerr.TopicAuthorizationFailed), fmt.Sprintf("CREATE on topic %q", answer.Topic))
		}
	}
	if len(faults) > 0 {
		return api.Errorf(api.CodeUnsupported, "the engine's user lacks rights on the destination; grant it %s", reasons(faults))
	}
	return nil
}
