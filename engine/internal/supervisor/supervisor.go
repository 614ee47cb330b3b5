// Package supervisor is the part of KIP-1279's MirrorMetadataManager that reacts to changes of the stored state
// and owns the connections to each source. The periodic sync of topics, configs, groups and ACLs is in
// package metasync, and the state changes of one topic are in package reconciler.
//
// A [Supervisor] starts and stops each mirror's clients and sync tasks, and runs a [reconciler.Runner]
// for each mirrored topic in the shards that this engine owns.
package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/consistency/point"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/isr"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/aclsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/quotasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// DefaultMaxBufferBytes is the default of [Config.MaxBufferBytes].
const DefaultMaxBufferBytes = 32 << 20

// Config is what a supervisor works with.
type Config struct {
	Store       state.Store
	Destination clients.Cluster
	// StateTopic is the name that a source's own state topic would have.
	StateTopic string
	Sources    *clients.Sources
	// MaxBufferBytes bounds what all mirrors have fetched and not yet appended.
	MaxBufferBytes int64
	// ISR is run by the supervisor, which knows the topics.
	ISR *isr.Watch
	// PeerProgress asks another engine what [Supervisor.Progress] tells.
	PeerProgress func(ctx context.Context, url, mirror string, q consistency.Question) ([]point.Snapshot, error)
	Log          *slog.Logger
}

// Supervisor is the part of an engine that acts on the stored specs.
type Supervisor struct {
	config      Config
	view        *state.View
	client      *kgo.Client
	lanes       *clients.Pool
	destination *kafka.Cluster
	budget      *replication.Budget
	paces       kafka.Paces
	acls        metasync.Task
	quotas      *quotasync.Target
	groups      *consistency.Service
	woken       chan struct{}

	mu sync.Mutex
	// mirrors is keyed by ID, since a deleted mirror's topics may outlast it.
	mirrors map[string]*mirror
	shards  map[int32]*shard
	runners map[state.Home]*reconciler.Runner
}

// New returns a supervisor, which connects on first use.
func New(config Config) (*Supervisor, error) {
	client, err := config.Destination.NewClient(kgo.BrokerMaxReadBytes(1 << 30))
	if err != nil {
		return nil, err
	}
	s := &Supervisor{
		config: config, view: config.Store.View(), client: client, destination: kafka.NewCluster(kafka.Destination, client),
		budget: replication.NewBudget(cmp.Or(config.MaxBufferBytes, DefaultMaxBufferBytes)), woken: make(chan struct{}, 1), lanes: config.Destination.NewPool(),
		mirrors: map[string]*mirror{}, shards: map[int32]*shard{}, runners: map[state.Home]*reconciler.Runner{},
	}
	s.acls = aclsync.New(config.Store, s.sourceClient, client, config.Log)
	s.quotas = &quotasync.Target{Client: client, Principal: config.Destination.Principal(), StateTopic: config.StateTopic}
	s.groups = consistency.New(consistency.Config{Store: config.Store, Source: s.source, Local: s.Progress, Peer: config.PeerProgress, Log: config.Log})
	return s, nil
}

// Run follows the mirrors until ctx ends, which must be after every Serve has returned.
func (s *Supervisor) Run(ctx context.Context) error {
	defer s.client.Close()
	defer s.lanes.Close()
	defer s.view.Watch(s.changed)()
	var tasks sync.WaitGroup
	tasks.Go(func() { s.acls.Run(ctx) })
	tasks.Go(func() { s.groups.Run(ctx) })
	tasks.Go(func() { s.watchISR(ctx) })
	tasks.Go(func() { s.logLosses(ctx) })
	for {
		s.reconcile(ctx)
		select {
		case <-s.woken:
		case <-ctx.Done():
			tasks.Wait()
			s.closeMirrors(func(*mirror) bool { return true })
			return nil
		}
	}
}

// changed passes a change in the view on to whatever it concerns.
func (s *Supervisor) changed(key state.Key) {
	switch key.Table {
	case state.Owners.Name():
		// Any runner may depend on a shard that has lost records.
		if !s.view.LostAt(key.Home).IsZero() {
			s.wakeRunners(func(state.Topic) bool { return true })
		}
	case state.Mirrors.Name():
		timing.Wake(s.woken)
		s.wakeRunners(func(claim state.Topic) bool { return state.MirrorHome(claim.Mirror) == key.Home })
	case state.Consistencies.Name():
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, m := range s.mirrors {
			if state.MirrorHome(m.name) == key.Home {
				m.shared.Gates.Update(s.view, m.name, m.id)
			}
		}
	case state.Topics.Name():
		timing.Wake(s.woken)
		s.mu.Lock()
		defer s.mu.Unlock()
		if runner := s.runners[key.Home]; runner != nil {
			runner.Wake()
		} else if owner := s.shards[s.config.Store.Shard(key.Home)]; owner != nil {
			owner.note(key.Home)
		}
	}
}

func (s *Supervisor) wakeRunners(concerned func(claim state.Topic) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, runner := range s.runners {
		if concerned(runner.Claim) {
			runner.Wake()
		}
	}
}

// reconcile opens and closes mirrors as their records come and go, and finishes their deletion.
func (s *Supervisor) reconcile(ctx context.Context) {
	stored := map[string]bool{}
	for _, record := range state.Mirrors.All(s.view) {
		stored[record.ID] = true
		s.mu.Lock()
		_, err := s.open(record.Name, record.ID)
		s.mu.Unlock()
		if err == nil && record.Deleting {
			err = s.finishDeletion(ctx, record)
		}
		if err != nil && ctx.Err() == nil {
			s.config.Log.Warn("could not act on the mirror", "mirror", record.Name, "error", err)
		}
	}
	s.closeMirrors(func(m *mirror) bool { return !stored[m.id] && m.runners == 0 })
}

func (s *Supervisor) finishDeletion(ctx context.Context, record state.Mirror) error {
	home := state.MirrorHome(record.Name)
	lease, ok := s.config.Store.Lease(home)
	// A shard that lost records may have listed a topic of this mirror.
	if !ok || len(s.view.Claims(record.ID)) > 0 || len(s.view.LostShards(record.Reviewed)) > 0 {
		return nil
	}
	return lease.Update(ctx, func(tx *state.Tx) error {
		if latest, _ := state.Mirrors.Get(tx, home, ""); latest.ID == record.ID && latest.Deleting {
			state.Mirrors.Delete(tx, home, "")
		}
		return nil
	})
}

func (s *Supervisor) closeMirrors(done func(*mirror) bool) {
	var closing []*mirror
	s.mu.Lock()
	for id, m := range s.mirrors {
		if done(m) {
			closing = append(closing, m)
			delete(s.mirrors, id)
		}
	}
	s.mu.Unlock()
	for _, m := range closing {
		m.close()
	}
}

// find returns a stored mirror's running parts, or nil, and its runners among the topics; nil is all.
func (s *Supervisor) find(name string, topics []string) (*mirror, []*reconciler.Runner) {
	record, _ := s.view.Mirror(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	var runners []*reconciler.Runner
	add := func(runner *reconciler.Runner) {
		if runner != nil && runner.Claim.MirrorID == record.ID {
			runners = append(runners, runner)
		}
	}
	for _, name := range topics {
		add(s.runners[state.TopicHome(name)])
	}
	if topics == nil {
		for _, runner := range s.runners {
			add(runner)
		}
	}
	return s.mirrors[record.ID], runners
}

// Report returns this engine's share of a mirror's status, for the topics or, with nil, for all.
func (s *Supervisor) Report(name string, topics []string) api.EngineReport {
	m, runners := s.find(name, topics)
	report := api.EngineReport{Problems: s.lostState(name)}
	for _, runner := range runners {
		report.Topics = append(report.Topics, runner.Status())
		report.Problems = append(report.Problems, runner.Problems()...)
	}
	slices.SortFunc(report.Topics, func(a, b api.TopicStatus) int { return strings.Compare(a.Topic, b.Topic) })
	if m != nil {
		for _, task := range append(slices.Clone(m.syncTasks), s.acls) {
			status, problems := task.Report(name, topics)
			report.Tasks, report.Problems = append(report.Tasks, status...), append(report.Problems, problems...)
		}
		report.ConsistencyGroups = s.groups.Status(m.id)
		if link := m.lastLink(); link != nil {
			report.Fetchers = link.Fetchers.Status()
			if silence := link.Cluster.Silence(); silence != nil {
				report.SourceSilence = silence.Error()
			}
		}
		report.Problems = append(report.Problems, m.throttled()...)
		report.Problems = append(report.Problems, m.internalShortages()...)
	}
	return report
}

// Progress answers a consistency group's coordinator for this engine's share of its topics.
func (s *Supervisor) Progress(mirror string, q consistency.Question) []point.Snapshot {
	record, _ := state.Consistencies.Get(s.view, state.MirrorHome(mirror), q.Group)
	topics := []string{}
	for _, member := range record.Members {
		topics = append(topics, member.Name)
	}
	_, runners := s.find(mirror, topics)
	all := []point.Snapshot{}
	for _, runner := range runners {
		all = append(all, runner.Progress(q.Details)...)
	}
	return all
}

// Shards counts the shards whose topics this engine runs.
func (s *Supervisor) Shards() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.shards)
}

// Buffered returns the bytes that were fetched and not yet appended, and their limit.
func (s *Supervisor) Buffered() (used, limit int64) { return s.budget.Usage() }

// SyncGroups copies the group offsets of this engine's share of the topics now, and returns the groups that it could not.
func (s *Supervisor) SyncGroups(ctx context.Context, name string, topics []string) ([]api.Skip, error) {
	m, _ := s.find(name, []string{})
	if m == nil {
		return nil, fmt.Errorf("this engine does not run the mirror %q yet", name)
	}
	return m.shared.Groups.SyncNow(ctx, topics)
}
