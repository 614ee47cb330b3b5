// Package control holds the rules for reading and changing mirrors, which the provider and the CLI share.
//
// [Service] takes every change along the same path. The editor applies the request to copies of the stored records, which
// gives a change set. The reviews check that against both clusters, and the planner gives it its generations and its
// plan. Unless it is a dry run, the writer stores it by compare-and-set, and the topics' runners carry it out. A change
// that promotes topics goes to the [Promoter] instead, which stores it once it has proven that nothing is lost.
//
// A change is expected on the engine that owns the mirror's shard, and a read on the one that owns the record's.
// Errors are [api.Error] values.
package control

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/quotasync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Config is what the parts work with.
type Config struct {
	Store state.Store
	// ClusterID returns the destination's.
	ClusterID   func() string
	StateTopic  string
	Destination *kgo.Client
	// DestinationCluster is the way to the brokers that Destination is a client of.
	DestinationCluster clients.Cluster
	Sources            *clients.Sources
	Supervisor         Supervisor
	// Ready says why this engine cannot read its state, and Writable why it cannot write all of it.
	Ready, Writable func() error
	// Preflight, if set, checks what a change needs of the clusters.
	Preflight func(context.Context, Start) ([]api.Warning, error)
	// Peer returns the engine at an advertised URL.
	Peer func(url string) Engine
}

// Parts are the entry points of the package.
type Parts struct {
	Records  *Records
	Status   *StatusReader
	Changes  *Service
	DryRuns  *DryRuns
	Local    *LocalEngine
	Promoter *Promoter
}

// New puts the parts together. It starts nothing.
func New(config Config) Parts {
	shards, destination := config.Store, config.Destination
	records := &Records{shards.View()}
	local := &LocalEngine{records, shards, config.Supervisor, config.Ready, config.Writable}
	engines := &engines{shards, local, config.Peer}
	observer, writer, planner := &observer{records, shards, engines}, &writer{records, shards, engines}, &planner{records}
	connector := &connector{config.Sources, config.ClusterID, config.StateTopic}
	editor := &editor{records, config.Sources, connector}

	losses, patterns := &lossReview{records, destination}, &patternReview{records, connector, destination}
	quotas := &quotasync.Target{Client: destination, Principal: config.DestinationCluster.Principal(), StateTopic: config.StateTopic}
	clusters := &clusterReview{records, connector, destination, config.StateTopic, quotas, config.Preflight}
	repairs := &repairReview{records, observer, destination}
	failovers := &failoverReview{records, observer, connector, planner, reportsWithin}
	groups := &consistencyReview{records, connector}
	// A review may rely on what those before it have added to the change.
	reviews := []review{
		losses.reviewLoss, clusters.checkRestarts, clusters.checkConnection, clusters.checkDestination, clusters.checkACLSync, clusters.checkQuotaSync,
		patterns.addMatched, checkCopyNames, patterns.checkOverlaps, patterns.warnOfUnprefixedGroups, patterns.warnOfReach,
		groups.checkMembers, groups.checkSplits,
		repairs.chooseRepairs, clusters.checkSettings, clusters.checkStarts, repairs.checkRebuilds, estimateCopies,
		clusters.warnOfLostHistory, clusters.warnOfGroupResets, clusters.warnOfExistingWrites,
		failovers.checkPromotion, repairs.chooseAcknowledgements, failovers.warnOfFailover, failovers.warnOfSourceWrites, clusters.warnOfGaps,
		clusters.warnOfDeletions,
	}
	promoter := &Promoter{
		deps: promotionDeps{records, shards, engines, observer, failovers, planner, writer, destination}, running: map[string]*promotion{},
	}
	return Parts{
		Records: records, Status: &StatusReader{records, observer, promoter, destination, config.DestinationCluster},
		DryRuns: &DryRuns{editor, connector, clusters},
		Changes: &Service{records, editor, reviews, planner, writer, promoter}, Local: local, Promoter: promoter,
	}
}
