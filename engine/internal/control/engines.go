package control

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi/auth"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// reportTimeout keeps an engine that hangs from holding up a stop.
const reportTimeout = 2 * time.Second

// Engine is one engine's part in a request that spans shards.
type Engine interface {
	Report(ctx context.Context, mirror string, topics []string) (api.EngineReport, error)
	SyncGroups(ctx context.Context, mirror string, topics []string) ([]api.Skip, error)
	StoreClaims(ctx context.Context, writes []ClaimWrite) error
}

// engines reaches the engines of this destination, this one included.
type engines struct {
	shards state.Store
	local  *LocalEngine
	peer   func(url string) Engine
}

// owner returns the engine that holds a home's shard. While none is known it returns this one, which will refuse.
func (e *engines) owner(home state.Home) Engine {
	if _, held := e.shards.Lease(home); !held {
		if url, ok := e.shards.Owner(home); ok && slices.Contains(e.shards.Owners(), url) {
			return e.peer(url)
		}
	}
	return e.local
}

func (e *engines) gather(ctx context.Context, m state.Mirror, only []string) observation {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	peers := e.shards.Owners()
	answers, errs := make([]api.EngineReport, len(peers)), make([]error, len(peers))
	var group sync.WaitGroup
	for i, url := range peers {
		group.Go(func() { answers[i], errs[i] = e.peer(url).Report(ctx, m.Name, only) })
	}
	own, _ := e.local.Report(ctx, m.Name, only)
	group.Wait()
	seen := observation{reports: []api.EngineReport{own}}
	for i, url := range peers {
		if errs[i] != nil {
			seen.silent = append(seen.silent, url)
		} else {
			seen.reports = append(seen.reports, answers[i])
		}
	}
	seen.tasks = mergeTasks(seen.reports)
	return seen
}

// syncGroups has each engine copy the group offsets of its own topics once more.
func (e *engines) syncGroups(ctx context.Context, mirror string, topics []string) error {
	byOwner := map[string][]string{}
	for _, name := range topics {
		url, _ := e.shards.Owner(state.TopicHome(name))
		byOwner[url] = append(byOwner[url], name)
	}
	var group errgroup.Group
	for _, topics := range byOwner {
		group.Go(func() error {
			skipped, err := e.owner(state.TopicHome(topics[0])).SyncGroups(ctx, mirror, topics)
			if api.IsUnavailable(err) && ctx.Err() == nil {
				return api.Errorf(api.CodeNotReady, "the group offsets could not be synced: %s", message(err))
			} else if err != nil {
				return promoteFailed("the group offsets could not be synced: %s", message(err))
			}
			var unsynced []string
			for _, skip := range skipped {
				unsynced = append(unsynced, fmt.Sprintf("%q", skip.Name)+because(skip.Reason))
			}
			if len(unsynced) > 0 {
				return promoteFailed("these groups are not synced: %s. Fix the cause or exclude them, and promote again", list(unsynced))
			}
			return nil
		})
	}
	return group.Wait()
}

// Supervisor runs the topics of this engine's shards.
type Supervisor interface {
	// Report describes the topics, or all for nil.
	Report(mirror string, topics []string) api.EngineReport
	// SyncGroups copies the topics' group offsets now, and returns the groups that it could not.
	SyncGroups(ctx context.Context, mirror string, topics []string) ([]api.Skip, error)
}

// LocalEngine is this engine's implementation of [Engine].
type LocalEngine struct {
	records         *Records
	shards          state.Store
	supervisor      Supervisor
	ready, writable func() error
}

// Report returns this engine's share of a mirror's status, for the topics or all for nil.
func (l *LocalEngine) Report(_ context.Context, mirror string, topics []string) (api.EngineReport, error) {
	report := l.supervisor.Report(mirror, topics)
	if err := l.ready(); err != nil {
		report.NotReady = err.Error()
	} else if err := l.writable(); err != nil {
		report.Unwritable = err.Error()
	}
	m, err := l.records.mirror(mirror)
	if err != nil || topics != nil {
		return report, nil // The mirror's record may not have reached this engine yet.
	}
	// Discovery may just have claimed a topic here that the asking engine cannot see yet.
	reported := map[string]bool{}
	for _, topic := range report.Topics {
		reported[topic.Topic] = true
	}
	report.Topics = slices.Clip(report.Topics)
	for _, claim := range l.records.view.Claims(m.ID) {
		if _, held := l.shards.Lease(state.TopicHome(claim.Name)); held && !reported[claim.Name] {
			report.Topics = append(report.Topics, l.records.unreported(m, claim))
		}
	}
	return report, nil
}

// SyncGroups copies the group offsets of topics that this engine holds.
func (l *LocalEngine) SyncGroups(ctx context.Context, mirror string, topics []string) ([]api.Skip, error) {
	if auth.ReadOnly(ctx) {
		return nil, errReadOnly
	}
	skipped, err := l.supervisor.SyncGroups(ctx, mirror, topics)
	// The supervisor passes over topics that are another engine's.
	for _, topic := range topics {
		if _, held := l.shards.Lease(state.TopicHome(topic)); !held {
			return nil, api.Errorf(api.CodeNotReady, "topic %q moved to another engine meanwhile; promote again", topic)
		}
	}
	if err != nil {
		return nil, api.Errorf(api.CodePromoteFailed, "%v", err)
	}
	return skipped, nil
}

// StoreClaims writes claims of one shard that this engine holds, all or none.
func (l *LocalEngine) StoreClaims(ctx context.Context, writes []ClaimWrite) error {
	if auth.ReadOnly(ctx) {
		return errReadOnly
	}
	if len(writes) == 0 {
		return nil
	}
	home := state.TopicHome(writes[0].Claim.Name)
	for _, w := range writes {
		if err := validateTopic(w.Claim.Mirror, w.Claim.Name, w.Claim.Spec); err != nil {
			return err
		}
		if l.shards.Shard(state.TopicHome(w.Claim.Name)) != l.shards.Shard(home) {
			return api.Errorf(api.CodeInvalid, "topic %q is in another shard than %q; send each shard's claims on their own", w.Claim.Name, writes[0].Claim.Name)
		}
	}
	return update(ctx, l.shards, home, func(tx *state.Tx) error {
		for _, w := range writes {
			at := state.TopicHome(w.Claim.Name)
			current, ok := state.Topics.Get(tx, at, "")
			if ok != (w.Replaces != 0) || ok && (current.Generation != w.Replaces || current.MirrorID != w.Claim.MirrorID) {
				return changedMeanwhile(topicSubject(w.Claim.Name))
			}
			if w.Claim.Generation != w.Replaces {
				state.Topics.Put(tx, at, "", w.Claim)
			}
		}
		return nil
	})
}
