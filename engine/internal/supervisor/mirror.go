package supervisor

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/configsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/groupsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/quotasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/scramcheck"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/topicsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication/logdiff"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// reopenAfter is how soon settings that could not be opened are tried again. A file that they name may exist by then.
const reopenAfter = 5 * time.Second

var errMirrorGone = errors.New("the mirror was deleted")

// mirror is the connections and tasks of one mirror on this engine.
type mirror struct {
	supervisor *Supervisor
	name, id   string
	log        *slog.Logger
	shared     reconciler.Mirror
	syncTasks  []metasync.Task
	limiter    replication.Limiter
	cancel     context.CancelFunc
	tasks      sync.WaitGroup
	// runners counts the topics that use the mirror. The supervisor's mutex guards it.
	runners int

	mu sync.Mutex
	// opened is the record that link, or linkErr, came from.
	opened   state.Mirror
	openedAt time.Time
	link     *reconciler.Link
	linkErr  error
	closed   bool
}

// open returns the mirror's running parts, and starts them if need be. The caller holds s.mu.
func (s *Supervisor) open(name, id string) (*mirror, error) {
	if m := s.mirrors[id]; m != nil {
		return m, nil
	}
	appender, err := kafka.NewAppender(s.config.Destination, &s.paces)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	m := &mirror{supervisor: s, name: name, id: id, log: s.config.Log.With("mirror", name), cancel: cancel}
	env := metasync.Env{
		Store: s.config.Store, Mirror: name, Source: m.sourceClient, Destination: s.client, StateTopic: s.config.StateTopic,
		ISR: s.config.ISR, Log: m.log, Lanes: s.lanes, SourcePrincipal: m.sourcePrincipal,
	}
	m.shared = reconciler.Mirror{
		Link: m.currentLink, Cluster: s.config.Destination, Destination: s.destination, Appender: appender,
		Configs: configsync.New(env), Groups: groupsync.New(env), ISR: s.config.ISR, Gates: new(reconciler.Gates),
	}
	m.shared.Gates.Update(s.view, name, id)
	m.syncTasks = []metasync.Task{topicsync.New(env), m.shared.Configs, m.shared.Groups, quotasync.New(env, s.quotas), scramcheck.New(env)}
	for _, task := range m.syncTasks {
		m.tasks.Go(func() { task.Run(ctx) })
	}
	m.tasks.Go(func() { m.monitor(ctx) })
	s.mirrors[id] = m
	return m, nil
}

func (m *mirror) close() {
	m.cancel()
	m.mu.Lock()
	m.closed = true
	m.dropLink()
	m.mu.Unlock()
	m.tasks.Wait()
	m.shared.Appender.Close()
}

func (m *mirror) record() (state.Mirror, bool) {
	record, _ := state.Mirrors.Get(m.supervisor.view, state.MirrorHome(m.name), "")
	return record, record.ID == m.id
}

// source serves the ACL sync and the consistency groups, which may see a new mirror before the supervisor does.
func (s *Supervisor) source(record state.Mirror) (*kafka.Cluster, error) {
	s.mu.Lock()
	m, err := s.open(record.Name, record.ID)
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	link, err := m.currentLink()
	if err != nil {
		return nil, err
	}
	return link.Source, nil
}

func (s *Supervisor) sourceClient(record state.Mirror) (*kgo.Client, error) {
	source, err := s.source(record)
	if err != nil {
		return nil, err
	}
	return source.Client(), nil
}

func (m *mirror) sourceClient() (*kgo.Client, error) {
	link, err := m.currentLink()
	if err != nil {
		return nil, err
	}
	return link.Source.Client(), nil
}

func (m *mirror) sourcePrincipal() string {
	link, err := m.currentLink()
	if err != nil {
		return ""
	}
	return link.Cluster.Principal()
}

// lastLink returns the connection as it is, or nil.
func (m *mirror) lastLink() *reconciler.Link {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.link
}

// currentLink returns the connection for the stored settings, and replaces one for earlier settings.
func (m *mirror) currentLink() (*reconciler.Link, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	record, ok := m.record()
	if !ok || m.closed {
		return nil, errMirrorGone
	}
	before := m.opened
	same := slices.Equal(record.Secrets, before.Secrets) &&
		(record.Generation == before.Generation || reflect.DeepEqual(record.Spec.Source, before.Spec.Source))
	if m.opened = record; !same || m.link == nil && time.Since(m.openedAt) >= reopenAfter {
		m.dropLink()
		m.openedAt = time.Now()
		m.link, m.linkErr = m.openLink(record)
	}
	if record.Generation != before.Generation {
		// A new rate limit applies before any of the mirror's topics continues.
		m.limiter.Set(m.share(record))
	}
	return m.link, m.linkErr
}

func (m *mirror) openLink(record state.Mirror) (*reconciler.Link, error) {
	s := m.supervisor
	cluster, err := s.config.Sources.Open(record)
	if err != nil {
		return nil, err
	}
	client, err := cluster.NewClient(kgo.BrokerMaxReadBytes(1 << 30))
	if err != nil {
		return nil, err
	}
	source := kafka.NewCluster(kafka.Source, client)
	fetchers, err := replication.NewFetchers(cluster, source, s.budget, &m.limiter)
	if err != nil {
		client.Close()
		return nil, err
	}
	checker := logdiff.New(logdiff.Config{
		Source: client, Destination: s.client, View: s.view, StateTopic: s.config.StateTopic, Renaming: record.Spec.TopicRenaming(),
	})
	return &reconciler.Link{Cluster: cluster, Source: source, Fetchers: fetchers, Checker: checker}, nil
}

// dropLink closes the link in the background, so that a source that hangs holds up nobody. The caller holds m.mu.
func (m *mirror) dropLink() {
	if link := m.link; link != nil {
		m.link = nil
		m.tasks.Go(func() {
			link.Fetchers.Close()
			link.Source.Client().Close()
		})
	}
}
