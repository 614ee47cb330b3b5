package metrics

import (
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// counter is a family that sums a value over a topic's partitions.
type counter struct {
	desc  *prometheus.Desc
	value func(partition) int64
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("kafka_mirror_"+name, help, labels, nil)
}

type partition = api.PartitionStatus

func topicCounter(name, help string, value func(partition) int64) counter {
	return counter{describe(name, help, "mirror", "topic"), value}
}

var (
	topics     = describe("topics", "Topics that this engine runs.", "mirror")
	partitions = describe("partitions", "Partitions that this engine runs, by state.", "mirror", "state")
	failed     = describe("failed_partitions", "Partitions in state FAILED, by cause.", "mirror", "topic", "cause")
	lag        = describe("lag_offsets", "The source's high watermark, when last seen, less the destination's log end.", "mirror", "topic", "partition")
	sourceSeen = describe("source_seen_timestamp_seconds", "When the source was last seen, for the partition that was seen longest ago.", "mirror", "topic")

	// Counters are by topic: by partition they would be most of a large engine's series.
	topicCounters = []counter{
		topicCounter("copied_records_total", "Records appended to the destination.", func(p partition) int64 { return p.Copied.Records }),
		topicCounter("copied_bytes_total", "Bytes of batches appended to the destination.", func(p partition) int64 { return p.Copied.Bytes }),
		topicCounter("copied_batches_total", "Batches appended to the destination.", func(p partition) int64 { return p.Copied.Batches }),
		topicCounter("reencoded_batches_total", "Batches that could not pass through unchanged.", func(p partition) int64 { return p.Copied.ReencodedBatches }),
		topicCounter("padding_offsets_total", "Offsets filled with padding.", func(p partition) int64 { return p.Copied.Padding }),
		topicCounter("filler_offsets_total", "Offsets filled with filler.", func(p partition) int64 { return p.Copied.Filler }),
		topicCounter("lost_offsets_total", "Offsets that the source expired before they were copied.", func(p partition) int64 { return p.LostOffsets }),
	}

	syncErrors  = describe("sync_errors_total", "Rounds of a sync task that failed.", "mirror", "task")
	syncSuccess = describe("sync_last_success_timestamp_seconds", "When a round of a sync task last succeeded; 0 if none has.", "mirror", "task")

	// Every state has a series even at zero, so that an alert on one has something to compare.
	states = []api.PartitionState{
		api.StateUnknown, api.StateLogAlignment, api.StateEpochFencing, api.StateULERecovery, api.StateMirroring,
		api.StatePausing, api.StatePaused, api.StateStopping, api.StateStopped, api.StateFailed,
	}
)

type collector struct {
	reports func() map[string]api.EngineReport
}

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{topics, partitions, failed, lag, sourceSeen, syncErrors, syncSuccess} {
		out <- desc
	}
	for _, counter := range topicCounters {
		out <- counter.desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for mirror, report := range c.reports() {
		s := scrape{out, mirror}
		s.states(report.Topics)
		for _, topic := range report.Topics {
			s.counters(topic)
			s.health(topic)
		}
		for _, task := range report.Tasks {
			s.emit(syncErrors, prometheus.CounterValue, task.Errors, string(task.Task))
			s.emit(syncSuccess, prometheus.GaugeValue, max(task.LastSuccess.Unix(), 0), string(task.Task))
		}
	}
}

// scrape emits the series of one mirror.
type scrape struct {
	out    chan<- prometheus.Metric
	mirror string
}

func (s scrape) emit(desc *prometheus.Desc, kind prometheus.ValueType, value int64, labels ...string) {
	series, err := prometheus.NewConstMetric(desc, kind, float64(value), append([]string{s.mirror}, labels...)...)
	if err != nil {
		series = prometheus.NewInvalidMetric(desc, err)
	}
	s.out <- series
}

func (s scrape) states(statuses []api.TopicStatus) {
	counts := map[api.PartitionState]int64{}
	for _, topic := range statuses {
		for _, p := range topic.Partitions {
			counts[p.State]++
		}
	}
	s.emit(topics, prometheus.GaugeValue, int64(len(statuses)))
	for _, state := range states {
		s.emit(partitions, prometheus.GaugeValue, counts[state], string(state))
	}
}

func (s scrape) counters(topic api.TopicStatus) {
	for _, counter := range topicCounters {
		var sum int64
		for _, p := range topic.Partitions {
			sum += counter.value(p)
		}
		s.emit(counter.desc, prometheus.CounterValue, sum, topic.Topic)
	}
}

// health leaves out what is unknown: a lag of zero would be a promise.
func (s scrape) health(topic api.TopicStatus) {
	causes := map[api.Cause]int64{}
	var seen []int64
	for _, p := range topic.Partitions {
		if p.Lag != api.UnknownOffset {
			s.emit(lag, prometheus.GaugeValue, p.Lag, topic.Topic, strconv.Itoa(int(p.Partition)))
		}
		if p.State == api.StateFailed {
			causes[p.Cause]++
		}
		if !p.SourceSeenAt.IsZero() {
			seen = append(seen, p.SourceSeenAt.Unix())
		}
	}
	for cause, count := range causes {
		s.emit(failed, prometheus.GaugeValue, count, topic.Topic, string(cause))
	}
	if len(seen) > 0 {
		s.emit(sourceSeen, prometheus.GaugeValue, slices.Min(seen), topic.Topic)
	}
}
