package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/control"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
)

const offsetsTopic = "__consumer_offsets"

// The bounds of the search for applications.
const (
	searchWithin     = 20 * time.Second
	searchGroups     = 2000
	groupsPerRequest = 100
	searchPartitions = 10_000
	// recentCommits is how far from its end each partition of __consumer_offsets is read, and recentBytes limits that.
	recentCommits = 500
	recentBytes   = 256 << 10
)

// activity is what the source shows of its clients.
type activity struct {
	// reads holds each consumer group's topics, by its committed offsets.
	reads map[string][]string
	// streams is set for the groups that say that they are Kafka Streams applications.
	streams map[string]bool
	// writes holds the topics of each producer ID, and commits the group whose offsets it has put in a transaction.
	writes  map[int64][]string
	commits map[int64]string
	// transactional holds the producer ID of each transactional ID.
	transactional map[string]int64
}

// onSource returns the activity under the source's own names.
func (a activity) onSource(topics, groups api.Renaming) activity {
	renamed := newActivity()
	for group, read := range a.reads {
		renamed.reads[groups.SourceName(group)], renamed.streams[groups.SourceName(group)] = topics.SourceNames(read), a.streams[group]
	}
	for producer, written := range a.writes {
		renamed.writes[producer] = topics.SourceNames(written)
	}
	// These were read from records, and from a reply that is not renamed.
	renamed.commits, renamed.transactional = a.commits, a.transactional
	return renamed
}

func newActivity() activity {
	return activity{
		reads: map[string][]string{}, streams: map[string]bool{},
		writes: map[int64][]string{}, commits: map[int64]string{}, transactional: map[string]int64{},
	}
}

// search asks the source for its activity. A question that fails takes only its own part away.
type search struct {
	activity
	source *cluster
	// topics are the mirror's, in order.
	topics []string
	// unseen lists what could not be read, and why.
	unseen []string
}

func searchSource(ctx context.Context, source *cluster, topics []string) (activity, []string) {
	ctx, cancel := context.WithTimeout(ctx, searchWithin)
	defer cancel()
	s := search{source: source, topics: topics, activity: newActivity()}
	s.miss("every consumer group", s.readGroups(ctx))
	if len(s.reads) == 0 {
		return s.activity, s.unseen
	}
	s.miss("the groups' assignors", s.readAssignors(ctx))
	s.miss("which groups commit in transactions", s.readCommits(ctx))
	if source.offers(kmsg.ListTransactions) && source.offers(kmsg.DescribeProducers) {
		s.miss("every topic's producers", s.readProducers(ctx))
		s.miss("the transactions", s.readTransactions(ctx))
	} else {
		s.miss("the transactions and the topics that they write to", errors.New("brokers before Kafka 3.0 do not list them"))
	}
	return s.activity, s.unseen
}

func (s *search) miss(what string, err error) {
	if err != nil {
		s.unseen = append(s.unseen, fmt.Sprintf("%s (%s)", what, strings.TrimSuffix(explain(err), ".")))
	}
}

func (s *search) readGroups(ctx context.Context) error {
	admin := kadm.NewClient(s.source.client)
	listed, failure := admin.ListGroups(ctx)
	var names, refused []string
	for _, group := range listed.Sorted() {
		if slices.Contains([]string{"", "consumer", "streams"}, group.ProtocolType) {
			names = append(names, group.Group)
			s.streams[group.Group] = group.ProtocolType == "streams" || strings.EqualFold(group.GroupType, "streams")
		}
	}
	if len(names) > searchGroups {
		failure = fmt.Errorf("only the first %d of %d were read", searchGroups, len(names))
		names = names[:searchGroups]
	}
	for chunk := range slices.Chunk(names, groupsPerRequest) {
		for name, answer := range admin.FetchManyOffsets(ctx, chunk...) {
			switch {
			case errors.Is(answer.Err, kerr.GroupAuthorizationFailed):
				refused = append(refused, name)
			case answer.Err != nil:
				failure = answer.Err
			default:
				s.reads[name] = slices.Sorted(maps.Keys(answer.Fetched))
			}
		}
	}
	if failure == nil && len(refused) > 0 {
		return fmt.Errorf("the user lacks Describe on %s", control.Quoted(sorted(refused)))
	}
	return failure
}

// readAssignors finds the applications that use the classic protocol, while they run.
func (s *search) readAssignors(ctx context.Context) error {
	readers := where(slices.Sorted(maps.Keys(s.reads)), func(group string) bool { return !s.streams[group] && overlap(s.reads[group], s.topics) })
	for chunk := range slices.Chunk(readers, groupsPerRequest) {
		described, err := kadm.NewClient(s.source.client).DescribeGroups(ctx, chunk...)
		for name, group := range described {
			s.streams[name] = group.Protocol == "stream"
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fetchByName is the last version of Fetch that names its topics, and that no replica selector sends elsewhere.
type fetchByName struct{ *kmsg.FetchRequest }

func (fetchByName) MaxVersion() int16 { return 10 }

// readCommits reads the end of __consumer_offsets, the only place that ties a producer to a group.
func (s *search) readCommits(ctx context.Context) error {
	fetches, err := s.recentOffsets(ctx)
	for leader, partitions := range fetches {
		if err != nil {
			break
		}
		err = s.fetchCommits(ctx, leader, partitions)
	}
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return errors.New("the user lacks Read on " + offsetsTopic)
	}
	return err
}

// recentOffsets returns what to fetch from each leader of __consumer_offsets.
func (s *search) recentOffsets(ctx context.Context) (map[int32][]kmsg.FetchRequestTopicPartition, error) {
	metadata, err := lookup.Ask(ctx, s.source.client, lookup.Timeout, lookup.Metadata([]string{offsetsTopic}))
	if err != nil {
		return nil, err
	}
	leaders, wanted := map[int32]int32{}, kmsg.ListOffsetsRequestTopic{Topic: offsetsTopic}
	for _, topic := range metadata.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return nil, err
		}
		for _, p := range topic.Partitions {
			end := kmsg.NewListOffsetsRequestTopicPartition()
			end.Partition, end.Timestamp = p.Partition, -1
			leaders[p.Partition], wanted.Partitions = p.Leader, append(wanted.Partitions, end)
		}
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = append(request.Topics, wanted)
	ends, err := lookup.Ask(ctx, s.source.client, lookup.Timeout, request)
	if err != nil {
		return nil, err
	}
	fetches := map[int32][]kmsg.FetchRequestTopicPartition{}
	for _, topic := range ends.Topics {
		for _, end := range topic.Partitions {
			if err := kerr.ErrorForCode(end.ErrorCode); err != nil {
				return nil, err
			}
			p := kmsg.NewFetchRequestTopicPartition()
			p.Partition, p.FetchOffset, p.PartitionMaxBytes = end.Partition, max(end.Offset-recentCommits, 0), recentBytes
			fetches[leaders[p.Partition]] = append(fetches[leaders[p.Partition]], p)
		}
	}
	return fetches, nil
}

func (s *search) fetchCommits(ctx context.Context, leader int32, partitions []kmsg.FetchRequestTopicPartition) (failure error) {
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.Topics = 64*recentBytes, []kmsg.FetchRequestTopic{{Topic: offsetsTopic, Partitions: partitions}}
	reply, err := s.source.client.Broker(int(leader)).Request(ctx, fetchByName{request})
	response, ok := reply.(*kmsg.FetchResponse)
	if err != nil || !ok {
		return err
	}
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Topic: offsetsTopic}, &topic.Partitions[i], kgo.DefaultDecompressor(), nil)
			if fetched.Err != nil {
				failure = fetched.Err
			}
			for _, record := range fetched.Records {
				var key kmsg.OffsetCommitKey
				if record.Attrs.IsTransactional() && key.ReadFrom(record.Key) == nil && key.Version <= 1 {
					s.commits[record.ProducerID] = key.Group
				}
			}
		}
	}
	return failure
}

// readProducers finds those that have written to the mirror's topics, for as long as the brokers remember them.
func (s *search) readProducers(ctx context.Context) (failure error) {
	topics, err := lookup.Topics(ctx, s.source.client, s.topics)
	if err != nil {
		return err
	}
	request, left := kmsg.NewPtrDescribeProducersRequest(), int32(searchPartitions)
	for _, name := range s.topics {
		if left -= topics[name].Partitions; left < 0 {
			failure = fmt.Errorf("only the first %d partitions were read", searchPartitions)
			break
		}
		topic := kmsg.DescribeProducersRequestTopic{Topic: name}
		for partition := range topics[name].Partitions {
			topic.Partitions = append(topic.Partitions, partition)
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := lookup.Ask(ctx, s.source.client, lookup.Timeout, request)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				failure = fmt.Errorf("topic %q: %w", topic.Topic, err)
			}
			for _, producer := range p.ActiveProducers {
				s.wrote(producer.ProducerID, topic.Topic)
			}
		}
	}
	return failure
}

func (s *search) wrote(producer int64, topic string) {
	if !api.InternalTopic(topic) && !slices.Contains(s.writes[producer], topic) {
		s.writes[producer] = append(s.writes[producer], topic)
	}
}

// readTransactions also finds the topics outside the mirror that an open transaction has written to.
func (s *search) readTransactions(ctx context.Context) error {
	admin := kadm.NewClient(s.source.client)
	listed, err := admin.ListTransactions(ctx, nil, nil)
	var open []string
	for _, t := range listed.Sorted() {
		if s.transactional[t.TxnID] = t.ProducerID; t.State == "Ongoing" && len(open) < searchGroups {
			open = append(open, t.TxnID)
		}
	}
	if err != nil || len(open) == 0 {
		return err
	}
	described, err := admin.DescribeTransactions(ctx, open...)
	for _, t := range described {
		for topic := range t.Topics {
			s.wrote(t.ProducerID, topic)
		}
	}
	return err
}

func overlap(names, sortedNames []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return has(sortedNames, name) })
}
