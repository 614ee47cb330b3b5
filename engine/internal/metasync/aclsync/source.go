package aclsync

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/groupsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// sourceRead is one attempt to read a source's ACLs. It runs beside the
// reconciler, so that a dead source delays neither a stop nor another mirror.
type sourceRead struct {
	mirror state.Mirror
	// topics holds the desired state of each of the mirror's topics when the attempt began.
	topics map[string]api.DesiredState
	began  time.Time
	cancel context.CancelFunc

	// The rest is set before done is closed.
	done chan struct{}
	acls []state.ACL
	err  error
	// skipped is set when the reading is stored.
	skipped []api.Skip
}

// sourceReader keeps one mirror's readings.
type sourceReader struct {
	running, last *sourceRead
	due           time.Time
}

// current reports that the reading began under the given spec and states.
func (r *sourceRead) current(mirror state.Mirror, topics map[string]api.DesiredState) bool {
	return r != nil && r.mirror.Generation == mirror.Generation && maps.Equal(r.topics, topics)
}

// read stores the readings that have finished, and starts those that are due.
func (a *Task) read(ctx context.Context, s *storedState) {
	a.dropReaders(func(id string) bool { return !s.reads(id) })
	for id, mirror := range s.mirrors {
		if !s.reads(id) {
			continue
		}
		if a.readers[id] == nil {
			a.readers[id] = &sourceReader{}
		}
		reader := a.readers[id]
		a.collect(ctx, s, reader)
		if reader.running == nil && (!reader.last.current(mirror, s.desired[id]) || !time.Now().Before(reader.due)) {
			reader.running = a.startReading(ctx, mirror, s.desired[id])
		}
	}
}

func (a *Task) dropReaders(chosen func(id string) bool) {
	for id, reader := range a.readers {
		if !chosen(id) {
			continue
		}
		if reader.running != nil {
			reader.running.cancel()
		}
		delete(a.readers, id)
	}
}

func (a *Task) startReading(ctx context.Context, mirror state.Mirror, topics map[string]api.DesiredState) *sourceRead {
	ctx, cancel := context.WithCancel(ctx)
	reading := &sourceRead{mirror: mirror, topics: topics, began: time.Now(), cancel: cancel, done: make(chan struct{})}
	a.reading.Go(func() {
		defer timing.Wake(a.changed)
		defer close(reading.done)
		defer cancel()
		acls, err := a.readSource(ctx, mirror)
		reading.acls, reading.err = acls, metasync.FromSource(err)
	})
	return reading
}

func (a *Task) readSource(ctx context.Context, mirror state.Mirror) ([]state.ACL, error) {
	client, err := a.source(mirror)
	if err != nil {
		return nil, err
	}
	if err := metasync.CheckCluster(ctx, client, mirror); err != nil {
		return nil, err
	}
	acls, err := describeACLs(ctx, client, kmsg.ACLResourceTypeAny)
	if err != nil || mirror.Spec.TopicPrefix == "" {
		return acls, err
	}
	destination, err := metasync.DescribeTopics(ctx, a.destination, []string{})
	if err == nil && lookup.Text(destination.ClusterID) == mirror.SourceClusterID {
		acls = asAfterFailover(acls, a.store.View(), mirror)
	}
	return acls, err
}

func (a *Task) collect(ctx context.Context, s *storedState, reader *sourceReader) {
	reading := reader.running
	if reading == nil {
		return
	}
	select {
	case <-reading.done:
	default:
		return
	}
	if reading.err == nil && s.follows(reading.mirror.ID) {
		reading.err = a.storeSnapshot(ctx, s, reading)
	}
	reading.acls = nil
	reader.running, reader.last = nil, reading
	reader.due = metasync.NextRound(reading.began, reading.mirror.Spec.WithDefaults().RefreshInterval.Value(), reading.err)
	a.due = time.Time{}
}

func (a *Task) storeSnapshot(ctx context.Context, s *storedState, reading *sourceRead) error {
	id, view := reading.mirror.ID, a.store.View()
	scope := mirrorScope{spec: reading.mirror.Spec.WithDefaults(), topics: slices.Collect(maps.Keys(s.desired[id]))}
	for name, topic := range s.topics {
		if topic.Source == id {
			scope.topics = append(scope.topics, name)
		}
	}
	scope.topics = metasync.Union(scope.topics)
	scope.groups = groupsync.KnownGroups(view, scope.topics)
	relevant, skipped, err := relevantACLs(reading.acls, scope)
	if err != nil {
		return err
	}
	reading.skipped = skipped
	stored := loadSnapshots(view)[id]
	records, differs := stored.next(id, relevant)
	if !differs {
		return nil
	}
	var writes []metasync.Write
	for _, record := range records {
		writes = append(writes, put(state.SourceACLs, record.ID(), record))
	}
	writes = append(writes, put(state.ACLSnapshots, id, state.ACLSnapshot{Version: stored.version + 1}))
	if err := metasync.Save(ctx, a.store, writes); err != nil {
		return fmt.Errorf("store the source's ACLs: %w", err)
	}
	return nil
}

// loadVersions returns the snapshots without their ACLs.
func loadVersions(view *state.View) map[string]snapshot {
	snapshots := map[string]snapshot{}
	for key, header := range state.ACLSnapshots.At(view, state.ACLHome) {
		snapshots[key.Name] = snapshot{version: header.Version}
	}
	return snapshots
}

func loadSnapshots(view *state.View) map[string]snapshot {
	snapshots := loadVersions(view)
	for _, stored := range state.SourceACLs.At(view, state.ACLHome) {
		s := snapshots[stored.MirrorID]
		s.acls = append(s.acls, stored)
		snapshots[stored.MirrorID] = s
	}
	return snapshots
}

func put[V any](table state.Table[V], name string, record V) metasync.Write {
	return metasync.Write{Home: state.ACLHome, Change: func(tx *state.Tx) { table.Put(tx, state.ACLHome, name, record) }}
}

func drop[V any](table state.Table[V], name string) metasync.Write {
	return metasync.Write{Home: state.ACLHome, Change: func(tx *state.Tx) { table.Delete(tx, state.ACLHome, name) }}
}
