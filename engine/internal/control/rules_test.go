package control

import (
	"fmt"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi/auth"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

func TestAMirrorIsPinnedToItsSourceCluster(t *testing.T) {
	t.Parallel()
	b := running(t)
	equal(t, "the pinned cluster", b.stored().SourceClusterID, "east")
	other, _ := newCluster(t, "north")
	b.spec.Source.BootstrapServers = other.ListenAddrs()
	_, err := b.put(api.Mirroring, api.Options{DryRun: true})
	refused(t, err, api.CodeInvalid, "source.bootstrapServers", "north", "east")
}

func TestADestinationWithoutMarkersIsRefused(t *testing.T) {
	t.Parallel()
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.WriteTxnMarkers.Int16(), -1)
	_, err := newBench(t, kfake.MaxVersions(versions)).put(api.Mirroring, api.Options{})
	refused(t, err, api.CodeUnsupported, "", "WriteTxnMarkers")
}

func TestADryRunOnlyWarnsOfAnUnreachableSource(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.fake.Close()
	b.spec.Topics.Include = []string{".*"}
	result := b.ok(b.put(api.Mirroring, api.Options{DryRun: true}))
	equal(t, "the number of warnings", len(result.Plan.Warnings), 1)
	warns(t, result, "The source was not checked", b.src.Bootstrap())
	_, err := b.put(api.Mirroring, api.Options{})
	refused(t, err, api.CodeSource, "source")
	equal(t, "the number of mirrors", len(b.Mirrors()), 0)
}

func TestAReadOnlyCallerPlansButNeitherChangesNorDialsAnythingNew(t *testing.T) {
	t.Parallel()
	b := running(t)
	ctx := auth.WithCaller(t.Context(), auth.Caller{ReadOnly: true})
	other, asked := newCluster(t, "north")
	spec := api.MirrorSpec{Source: api.Source{BootstrapServers: other.ListenAddrs()}, Topics: api.Filter{Include: []string{".*"}}}
	for _, name := range []string{"dr", "new"} {
		warns(t, b.ok(b.PutMirror(ctx, name, spec, api.Options{DryRun: true})), "read-only token")
		warns(t, b.ok(b.PreviewTopic(ctx, name, "orders", api.TopicPreview{Mirror: spec}, api.Options{})), "read-only token")
	}
	equal(t, "the number of requests to the new address", asked.Load(), 0)

	_, err := b.PutTopic(ctx, "dr", "absent", api.TopicSpec{}, api.Options{DryRun: true})
	refused(t, err, api.CodeUnknownTopic, "topic")
	_, err = b.PutTopic(ctx, "dr", "orders", api.TopicSpec{}, api.Options{})
	refused(t, err, api.CodeForbidden, "")
	refused(t, b.StoreClaims(ctx, nil), api.CodeForbidden, "")
}

func TestATopicBelongsToOneMirror(t *testing.T) {
	t.Parallel()
	b := running(t, "orders")
	b.ok(b.PutMirror(t.Context(), "second", b.spec, api.Options{}))
	_, err := b.PutTopic(t.Context(), "second", "orders", api.TopicSpec{}, api.Options{DryRun: true})
	refused(t, err, api.CodeCollision, "topic", `mirror "dr"`)
	b.spec.Topics.Include = []string{".*"}
	_, err = b.PutMirror(t.Context(), "second", b.spec, api.Options{DryRun: true})
	refused(t, err, api.CodeCollision, "topics", `"orders"`)
	if _, err = b.DeleteTopic(t.Context(), "second", "orders", api.Options{}); !api.IsNotFound(err) {
		t.Errorf("deleting another mirror's topic: %v", err)
	}
}

func TestOfTwoChangesToOneGenerationOneWins(t *testing.T) {
	t.Parallel()
	b := running(t)
	var errs [2]error
	var both sync.WaitGroup
	for i, wanted := range []api.DesiredState{api.Paused, api.Stopped} {
		both.Go(func() { _, errs[i] = b.put(wanted, api.Options{IfGeneration: 1}) })
	}
	both.Wait()
	equal(t, "the two outcomes", api.CodeOf(errs[0])+api.CodeOf(errs[1]), api.CodeConflict)
	equal(t, "the generation", b.stored().Generation, 2)
	_, err := b.put(api.Mirroring, api.Options{CreateOnly: true})
	refused(t, err, api.CodeAlreadyExists, "name", "import")
}

func TestDeletingAnOverrideLeavesTheTopicToItsPatternWithItsLatch(t *testing.T) {
	t.Parallel()
	b := running(t, "orders", "payments")
	b.spec.Topics.Include = []string{"orders"}
	b.ok(b.put(api.Mirroring, api.Options{}))
	b.ok(b.putTopic("orders", api.TopicSpec{State: api.Stopped}, api.Options{}))

	kept := b.ok(b.DeleteTopic(t.Context(), "dr", "orders", api.Options{})).Topic
	equal(t, "orders", *kept, api.Topic{Mirror: "dr", Name: "orders", Generation: 3, Spec: api.TopicSpec{}.WithDefaults(), Latch: api.Stopped})
	result := b.ok(b.DeleteTopic(t.Context(), "dr", "payments", api.Options{}))
	warns(t, result, "writable", "MIRRORING → STOPPING → STOPPED")
	equal(t, "payments is being deleted", result.Topic.Deleting, true)
}

func TestAProtectedMirrorCannotBeDeleted(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.spec.DeletionProtection = true
	b.ok(b.put(api.Mirroring, api.Options{}))
	_, err := b.DeleteMirror(t.Context(), "dr", api.Options{DryRun: true})
	refused(t, err, api.CodeProtected, "deletionProtection")
}

func TestTheStartingPointIsFixedOnceTheCopyHasBegun(t *testing.T) {
	t.Parallel()
	b := running(t)
	b.src.Fill(t, "orders", 30)
	b.ok(b.putTopic("orders", api.TopicSpec{StartFrom: "2020-01-01T01:00:00+01:00"}, api.Options{}))
	b.established("orders", state.Partition{})
	b.ok(b.putTopic("orders", api.TopicSpec{StartFrom: "2020-01-01T00:00:00Z"}, api.Options{}))
	_, err := b.putTopic("orders", api.TopicSpec{StartFrom: api.Latest}, api.Options{DryRun: true})
	refused(t, err, api.CodeIllegalTransition, "startFrom")

	b.src.Fill(t, "payments", 30)
	plan := b.ok(b.putTopic("payments", api.TopicSpec{StartFrom: api.Latest}, api.Options{DryRun: true})).Plan
	equal(t, "the offsets to align", plan.Topics[0].AlignmentOffsets, 30)
	b.discovered("payments")
	warns(t, b.ok(b.putTopic("payments", api.TopicSpec{StartFrom: api.Latest}, api.Options{CreateOnly: true})), "has no effect")
}

func TestATopicIsPreviewedUnderAMirrorThatDoesNotExistYet(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	result := b.ok(b.PreviewTopic(t.Context(), "dr", "orders", api.TopicPreview{Mirror: b.spec}, api.Options{}))
	equal(t, "the action", result.Plan.Topics[0].Action, api.ActionTake)
	_, err := b.PreviewTopic(t.Context(), "dr", "absent", api.TopicPreview{Mirror: b.spec}, api.Options{})
	refused(t, err, api.CodeUnknownTopic, "topic", `"absent"`)
	equal(t, "the number of mirrors", len(b.Mirrors()), 0)
}

func TestStartTakesWhatItsPatternsMatchOrNothing(t *testing.T) {
	t.Parallel()
	b := running(t)
	b.src.CreateTopic(t, "__hidden", 1)
	_, err := b.run(api.CommandStart, "orders", "ordrs")
	refused(t, err, api.CodeUnknownTopic, "", `"ordrs"`)
	equal(t, "the number of topics", len(b.view.Claims(b.stored().ID)), 0)
	b.ok(b.run(api.CommandStart, ".*"))
	equal(t, "the topics", fmt.Sprint(b.claimNames(b.stored())), "[orders payments]")
}

func TestANameSelectsOnlyItselfThoughItIsAPatternToo(t *testing.T) {
	t.Parallel()
	selected, missing := Choose([]string{"a.b", "a_b", "c1", "c2"}, []string{"c.", "a.b", "c1", "d.*"}, api.Renaming{})
	equal(t, "the choice", fmt.Sprint(selected, missing), "[a.b c1 c2] [d.*]")
}
