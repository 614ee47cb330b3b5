// Package races_test holds single requests in a proxy, so that each race of the
// append protocol happens on a real broker exactly as it is written down.
package races_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

// setting is who goes on after a request has lost its sender, and what the broker remembers.
type setting string

const (
	sameOwner setting = "same owner"
	newOwner  setting = "new owner"
	twoOwners setting = "two live owners"
	expired   setting = "expired producer"
)

// batchRecords is the number of records in each batch that [stage.write] adds.
const batchRecords = 3

// forgetful drops a producer within moments once its last record is a day old.
var forgetful = sync.OnceValues(func() ([]*kafkatest.Cluster, error) {
	return kafkatest.LaunchAll(context.Background(), kafkatest.Options{
		Properties: map[string]string{"producer.id.expiration.check.interval.ms": "200"},
	})
})

// stage is one partition that is mirrored through a proxy, and has copied its first three records.
type stage struct {
	t                   *testing.T
	setting             setting
	source, destination *kafkatest.Cluster
	proxy, toSource     *kafkatest.Proxy
	mirror              *enginetest.Mirror
	topic               string
	// age is how old the records are that the source gets.
	age time.Duration
	// frozen is the owner that has lost the partition and does not know it.
	frozen *enginetest.Engine
}

func inEverySetting(t *testing.T, race func(*stage)) {
	inSettings(t, race, sameOwner, newOwner, twoOwners, expired)
}

func inSettings(t *testing.T, race func(*stage), settings ...setting) {
	t.Parallel()
	for _, setting := range settings {
		t.Run(string(setting), func(t *testing.T) {
			t.Parallel()
			race(newStage(t, setting))
		})
	}
}

func newStage(t *testing.T, setting setting) *stage {
	if setting != expired {
		return newStageOn(t, setting, kafkatest.Destination(t), 0)
	}
	clusters, err := forgetful()
	if err != nil {
		t.Fatal(err)
	}
	return newStageOn(t, setting, clusters[0], 30*24*time.Hour)
}

func newStageOn(t *testing.T, setting setting, destination *kafkatest.Cluster, age time.Duration) *stage {
	s := &stage{t: t, setting: setting, source: kafkatest.Source(t), destination: destination, age: age}
	s.toSource = s.source.Proxy(t)
	s.proxy, s.topic = s.destination.Proxy(t), s.source.NewTopic(t, 1, "retention.ms=-1")
	s.write()
	engine := enginetest.Start(t, s.destination, enginetest.Options{Bootstrap: s.proxy.Bootstrap(), Shards: 1})
	s.mirror = engine.CreateMirror(t, s.spec(), s.topic)
	s.mirror.WaitCaughtUp(t, s.source, s.topic)
	s.forget()
	return s
}

// spec keeps the source's batches as they are, so that each is a request of its own.
func (s *stage) spec() api.MirrorSpec {
	spec := enginetest.Spec(s.toSource.Cluster)
	spec.Batching = api.BatchingPreserve
	return spec
}

func (s *stage) records(count int) []*kgo.Record {
	records := kafkatest.Records(s.topic, 0, count)
	for _, record := range records {
		record.Timestamp = time.Now().Add(-s.age)
	}
	return records
}

// write adds a batch to the source.
func (s *stage) write() { s.source.Produce(s.t, s.records(batchRecords)) }

// abort has the engine write padding and no batch.
func (s *stage) abort() {
	transaction := s.source.Transactor(s.t)
	transaction.Produce(s.t, s.records(1))
	transaction.Abort(s.t)
	s.mirror.WaitCaughtUp(s.t, s.source, s.topic)
}

// lostMarker has the engine pad a gap, and returns that request, which no longer has a sender.
func (s *stage) lostMarker() *kafkatest.Hold {
	marker := s.proxy.HoldRequest(kafkatest.Pads(s.topic))
	transaction := s.source.Transactor(s.t)
	transaction.Produce(s.t, s.records(1))
	transaction.Commit(s.t)
	marker.Wait(s.t)
	s.forget()
	return marker
}

// orphan takes a held request from its sender, in the way of the setting.
func (s *stage) orphan(hold *kafkatest.Hold) {
	hold.Wait(s.t)
	switch engine := s.mirror.Engine; {
	case s.setting == newOwner:
		engine.Kill()
		engine.Restart(s.t)
	case s.setting == twoOwners && s.frozen == nil:
		engine.Freeze()
		s.frozen = engine
		s.mirror.Engine = enginetest.Start(s.t, s.destination, engine.Options)
	default:
		hold.Cut(s.t)
	}
}

// land delivers a held request, and wakes the owner that sent it.
func (s *stage) land(hold *kafkatest.Hold) {
	hold.Wait(s.t)
	hold.Release()
	hold.WaitAnswered(s.t)
	if s.frozen != nil {
		s.frozen.Thaw()
	}
}

// forget waits, where the broker is to forget the producer, until it has.
func (s *stage) forget() {
	if s.setting != expired {
		return
	}
	admin := s.destination.Admin(s.t)
	kafkatest.Eventually(s.t, "the producer expires", func() error {
		described, err := admin.DescribeProducers(s.t.Context(), kadm.TopicsSet{s.topic: {0: {}}})
		if err == nil && len(described.SortedProducers()) > 0 {
			err = errors.New("the broker still has it")
		}
		return err
	})
}

// wantMirrored checks that the partition goes on as if nothing had happened.
func (s *stage) wantMirrored() {
	s.write()
	s.mirror.WaitCaughtUp(s.t, s.source, s.topic)
}

// wantOvershoot checks that the partition fails over a marker too many, with every record in its place.
func (s *stage) wantOvershoot(records int) {
	s.write()
	s.mirror.WaitFailed(s.t, s.topic, 0, api.CauseDiverged)
	s.wantFirstRecords(records)
}

// wantFirstRecords checks that the copy has so many of the source's records, at their offsets, and no other.
func (s *stage) wantFirstRecords(records int) {
	want := s.source.Read(s.t, s.topic, 0, kafkatest.ReadCommitted)[:records]
	if err := kafkatest.Diff(want, s.destination.Read(s.t, s.topic, 0, kafkatest.ReadUncommitted)); err != nil {
		s.t.Error(err)
	}
}
