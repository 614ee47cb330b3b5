package control

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/lookup"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync/topicsync"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// DryRun is a dry run whose steps the caller takes one by one, so that it can
// continue after a refusal. It has no way to store anything.
type DryRun struct {
	connector *connector
	clusters  *clusterReview
	change    *changeSet
}

// DryRuns begins dry runs.
type DryRuns struct {
	editor    *editor
	connector *connector
	clusters  *clusterReview
}

// OfStored begins a dry run of a stored mirror. The caller closes it.
func (r *DryRuns) OfStored(m state.Mirror) *DryRun {
	return &DryRun{r.connector, r.clusters, &changeSet{options: api.Options{DryRun: true}, stored: &m, mirror: m}}
}

// OfProposed begins a dry run of a mirror's PUT. The name may be empty. The caller closes it.
func (r *DryRuns) OfProposed(ctx context.Context, name string, spec api.MirrorSpec) (*DryRun, error) {
	if err := cmp.Or(api.Invalid("name", api.ValidateName(cmp.Or(name, "unnamed"))), spec.Validate()); err != nil {
		return nil, err
	}
	c := &changeSet{options: api.Options{DryRun: true}}
	_ = r.editor.load(c, name) // The mirror may be new.
	return &DryRun{r.connector, r.clusters, c}, r.editor.editMirror(ctx, c, name, spec, false)
}

// Close ends the dry run's connection.
func (r *DryRun) Close() { r.change.source.close() }

// Mirror returns the mirror as it would be stored, and whether one of its name is.
func (r *DryRun) Mirror() (m state.Mirror, stored bool) {
	return r.change.mirror, r.change.stored != nil
}

// Source returns the source's connection settings, or why the caller may not or cannot use them, such as [ErrNewSettings].
func (r *DryRun) Source(ctx context.Context) (clients.Cluster, error) {
	return r.connector.cluster(ctx, r.change)
}

// Connect returns a client of the source, unless the ID that it answered with is the wrong cluster's. The steps below need it.
func (r *DryRun) Connect(ctx context.Context, source clients.Cluster, id string) (*kgo.Client, error) {
	if err := r.connector.attach(ctx, r.change, source, id); err != nil {
		return nil, err
	}
	return r.change.source.client, nil
}

// SourceTopics lists the source's topics that could be mirrored, by name.
func (r *DryRun) SourceTopics(ctx context.Context) ([]string, error) {
	return r.connector.sourceTopics(ctx, r.change)
}

// Passed returns those of the topics that the mirror's patterns pass over.
func (r *DryRun) Passed(ctx context.Context, topics []string) (map[string]topicsync.Passed, error) {
	return (&patternReview{r.clusters.records, r.connector, r.clusters.destination}).passed(ctx, r.change, topics)
}

// Compare refuses topics that would make a loop, or of which the destination holds other records.
func (r *DryRun) Compare(ctx context.Context, topics []string) error {
	return r.clusters.checkLogsMatch(ctx, r.change, r.selectTopics(topics))
}

// AlignmentOffsets counts the offsets to be filled before the topics' first records.
func (r *DryRun) AlignmentOffsets(ctx context.Context, topics []string) (int64, error) {
	_, ends, err := destinationEnds(ctx, r.clusters.destination, topics)
	if err != nil {
		return 0, err
	}
	found, err := lookup.Topics(ctx, r.change.source.client, topics)
	if err != nil {
		return 0, r.change.source.failed(ctx, "describe the topics", err)
	}
	starting := r.selectTopics(topics)
	err = estimateAlignment(ctx, r.change, starting, found, ends)
	var offsets int64
	for _, topic := range starting {
		offsets += topic.alignment
	}
	return offsets, err
}

// GapWarnings says what filling the gaps in the rest of the topics' logs will take, where that matters.
func (r *DryRun) GapWarnings(ctx context.Context, topics []string) []api.Warning {
	return r.clusters.surveyGaps(ctx, r.change, r.claimedTopics(topics))
}

func (r *DryRun) selectTopics(topics []string) []*topicChange {
	r.change.topics = nil
	for _, name := range topics {
		r.change.addNew(name)
	}
	return r.change.topics
}
