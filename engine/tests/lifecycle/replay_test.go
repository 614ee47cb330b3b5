package lifecycle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// failBack rebuilds the old primary's topics from the new primary, through the engine.
func failBack(t *testing.T, engine *enginetest.Engine, from *kafkatest.Cluster, topics ...string) *enginetest.Mirror {
	t.Helper()
	spec := enginetest.Spec(from)
	spec.RebuildVersion = 1
	for _, topic := range topics {
		spec.Topics.Include = append(spec.Topics.Include, regexp.QuoteMeta(topic))
		engine.DeleteAtCleanup(sideTopic(topic))
	}
	back := engine.CreateMirror(t, spec)
	back.WaitCaughtUp(t, from, topics...)
	return back
}

func listSaved(t *testing.T, engine *enginetest.Engine, topics ...string) []api.SavedRecords {
	t.Helper()
	report, err := engine.API(t).Diverged(patient(t), topics, nil)
	must.Succeed(t, err)
	return report.Saved
}

// wantSaved compares rows, each written as "PARTITION KIND FROM-TO RECORDS REPLAYED".
func wantSaved(t *testing.T, saved []api.SavedRecords, want ...string) {
	t.Helper()
	var got []string
	for _, s := range saved {
		got = append(got, fmt.Sprintf("%d %s %d-%d %d %d", s.Partition, s.Kind, s.Offsets.From, s.Offsets.To, s.Records, s.Replayed))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the saved records are %q, want %q", got, want)
	}
}

// wantReplayed checks that the partition has the records once from an offset on, and nothing else, even for a consumer of uncommitted records.
func wantReplayed(t *testing.T, cluster *kafkatest.Cluster, from int64, incident string, lost []*kgo.Record) {
	t.Helper()
	var want []*kgo.Record
	for i, r := range lost {
		replayed := *r
		replayed.Offset = from + int64(i)
		replayed.Headers = append(slices.Clip(r.Headers), kgo.RecordHeader{Key: "kafka-mirror.replayed", Value: fmt.Appendf(nil, "%s:%d", incident, r.Offset)})
		want = append(want, &replayed)
	}
	must.Succeed(t, kafkatest.Diff(want, kafkatest.From(cluster.Read(t, lost[0].Topic, lost[0].Partition, kafkatest.ReadUncommitted), from)))
}

func TestUnmirroredRecordsAreToldFromHistoryAndReplayedOnce(t *testing.T) {
	t.Parallel()
	p := mirrored(t, 1, 1000)
	p.Run(t, api.CommandStop)
	write(t, p.src, p.topic, 10)
	lost := kafkatest.From(read(t, p.src, p.topic), 1000)
	write(t, p.dst, p.topic, 100)
	p.dst.DeleteRecords(t, p.topic, 0, 1020)
	p.Delete(t, api.Options{})
	east := enginetest.Start(t, p.src, enginetest.Options{StateTopic: p.Engine.Options.StateTopic})
	back := failBack(t, east, p.dst, p.topic)

	saved := listSaved(t, east, p.topic)
	wantSaved(t, saved, "0 history 0-1000 1000 0", "0 unmirrored 1000-1010 10 0")
	incident := saved[1].Incident
	must.Mention(t, east.CLI(t, "diverged", "list", "--topics", p.topic), "1000-1009", "kafka-mirror diverged replay --incident "+incident+" --topics "+p.topic)
	replay := []string{"diverged", "replay", "--incident", incident, "--topics", p.topic}
	if out := east.TryCLI(t, replay...); out.ExitCode != 1 {
		t.Fatalf("a replay into a read-only copy ended with %d", out.ExitCode)
	} else {
		must.Mention(t, out.Stderr, "read-only copy", back.Name)
	}

	back.Run(t, api.CommandPromote)
	must.Mention(t, east.CLI(t, append(replay, "--dry-run")...), "10 records would be appended")
	p.src.AssertEnds(t, p.topic, 1100)
	must.Mention(t, east.CLI(t, replay...), "Appended 10 records")
	back.Delete(t, api.Options{})
	east.Restart(t)
	must.Mention(t, east.CLI(t, replay...), "Appended 0 records")
	wantReplayed(t, p.src, 1100, incident, lost)

	// The next incident leaves other records behind, and its replay takes only those.
	again := p.Engine.CreateMirror(t, p.spec, p.topic)
	again.WaitCaughtUp(t, p.src, p.topic)
	again.Run(t, api.CommandStop)
	write(t, p.src, p.topic, 3)
	lost = kafkatest.From(read(t, p.src, p.topic), 1110)
	write(t, p.dst, p.topic, 1)
	failBack(t, east, p.dst, p.topic).Run(t, api.CommandPromote)
	saved = listSaved(t, east, p.topic)
	wantSaved(t, saved, "0 history 0-1000 1000 0", "0 unmirrored 1000-1010 10 10", "0 unmirrored 1110-1113 3 0")
	if saved[2].Incident == incident || !saved[2].SavedAt.After(saved[1].SavedAt) {
		t.Fatalf("the two incidents are not told apart: %+v", saved)
	}
	var report api.DivergedReport
	must.Succeed(t, json.Unmarshal([]byte(east.CLI(t, "diverged", "replay", "--incident", saved[2].Incident, "--topics", p.topic, "--json")), &report))
	wantSaved(t, report.Saved, "0 unmirrored 1110-1113 3 3")
	wantReplayed(t, p.src, 1111, saved[2].Incident, lost)
}

func TestAnInterruptedReplayAppendsEachRecordOnce(t *testing.T) {
	t.Parallel()
	p := mirrored(t, 2, 5)
	other := p.src.NewTopic(t, 1)
	p.PutTopic(t, other, api.TopicSpec{})
	p.Run(t, api.CommandStop)
	write(t, p.src, other, 2)
	// Each partition's tail takes several batches.
	for partition := range int32(2) {
		records := kafkatest.Records(p.topic, partition, 40)
		for _, r := range records {
			r.Value = bytes.Repeat(r.Value, 50_000/len(r.Value))
		}
		p.src.Produce(t, records)
	}
	lost := func(partition int32) []*kgo.Record {
		return kafkatest.From(p.src.Read(t, p.topic, partition, kafkatest.ReadCommitted), 5)
	}
	first, second := lost(0), lost(1)
	link := p.src.Proxy(t)
	east := enginetest.Start(t, p.src, enginetest.Options{StateTopic: p.Engine.Options.StateTopic, Bootstrap: link.Bootstrap()})
	failBack(t, east, p.dst, p.topic, other).Run(t, api.CommandPromote)
	saved := listSaved(t, east, p.topic, other)
	incident := saved[0].Incident
	if len(saved) != 3 || saved[1].Incident != incident || saved[2].Incident != incident {
		t.Fatalf("one failback of two topics is not one incident: %+v", saved)
	}
	replay := func(dryRun bool) (api.DivergedReport, error) {
		return east.API(t).Replay(patient(t), p.topic, api.ReplayRequest{Incident: incident}, dryRun, nil)
	}
	interrupt := func(hold *kafkatest.Hold) {
		ended := make(chan error, 1)
		go func() { _, err := replay(false); ended <- err }()
		hold.Wait(t)
		_, err := replay(false)
		refused(t, err, api.CodeConflict, "another replay")
		east.Kill()
		refused(t, <-ended, api.CodeUnreachable, "")
		east.Restart(t)
	}

	// The engine dies after a batch was appended, and before it could store that.
	interrupt(link.HoldReply(kafkatest.Writes(p.topic)))
	landed := p.src.EndOffsets(t, p.topic)[0] - 5
	planned, err := replay(true)
	must.Succeed(t, err)
	if landed == 0 || landed == 40 || planned.Appended != 80-landed {
		t.Fatalf("%d records were appended, and the dry run would add %d", landed, planned.Appended)
	}
	// It dies with a batch in flight, which arrives after the whole replay.
	late := link.HoldRequest(kafkatest.Writes(p.topic))
	interrupt(late)
	// A reply is lost, and the engine goes on by itself.
	link.HoldReply(kafkatest.Writes(p.topic)).Drop()
	done, err := replay(false)
	must.Succeed(t, err)
	late.Release()
	late.WaitAnswered(t)

	wantSaved(t, done.Saved, "0 unmirrored 5-45 40 40", "1 unmirrored 5-45 40 40")
	wantReplayed(t, p.src, 5, incident, first)
	wantReplayed(t, p.src, 5, incident, second)
	p.src.AssertEnds(t, other, 0)
}

func TestAnInterruptedReplaySkipsNothingWhenItsFirstOriginalsExpire(t *testing.T) {
	t.Parallel()
	p := withGap(t, 1)
	p.srcLink.Down()
	lost := kafkatest.Records(p.topic, 0, 30)
	for _, r := range lost {
		r.Value = bytes.Repeat(r.Value, 50_000/len(r.Value))
	}
	p.src.Produce(t, lost)
	p.Run(t, api.CommandStop)
	link := p.src.Proxy(t)
	east := enginetest.Start(t, p.src, enginetest.Options{StateTopic: p.Engine.Options.StateTopic, Bootstrap: link.Bootstrap()})
	back := east.CreateMirror(t, enginetest.Spec(p.dst), p.topic)
	end := waitEqualEnds(t, back, p.dst, p.topic).DestinationOffset
	back.Run(t, api.CommandPromote)
	request := api.ReplayRequest{Incident: listSaved(t, east, p.topic)[0].Incident}

	// The engine dies after a batch was appended, and before it could store that.
	hold, ended := link.HoldReply(kafkatest.Writes(p.topic)), make(chan error, 1)
	go func() { _, err := east.API(t).Replay(patient(t), p.topic, request, false, nil); ended <- err }()
	hold.Wait(t)
	east.Kill()
	refused(t, <-ended, api.CodeUnreachable, "")
	p.src.DeleteRecords(t, p.topic, 0, busyRecords+3)
	east.Restart(t)
	report, err := east.API(t).Replay(patient(t), p.topic, request, false, nil)
	must.Succeed(t, err)

	must.Mention(t, fmt.Sprint(report.Warnings), "may be replayed twice")
	replayed := kafkatest.From(read(t, p.src, p.topic), end)
	for _, want := range lost {
		if !slices.ContainsFunc(replayed, func(r *kgo.Record) bool { return bytes.Equal(r.Key, want.Key) && bytes.Equal(r.Value, want.Value) }) {
			t.Errorf("the record from offset %d was not replayed", want.Offset)
		}
	}
}

func TestAForeignWriteIsReplayedOnlyIfItsKindIsNamed(t *testing.T) {
	t.Parallel()
	p := newPair(t, 1)
	p.src.SetTopicConfigs(t, p.topic, "cleanup.policy=compact")
	p.src.Fill(t, p.topic, 5)
	p.PutTopic(t, p.topic, api.TopicSpec{})
	p.WaitCaughtUp(t, p.src, p.topic)
	write(t, p.dst, p.topic, 2)
	foreign := kafkatest.From(read(t, p.dst, p.topic), 5)
	p.WaitFailed(t, p.topic, 0, api.CauseDiverged)
	p.Rebuild(t)
	p.WaitCaughtUp(t, p.src, p.topic)
	p.Run(t, api.CommandStop)
	write(t, p.dst, sideTopic(p.topic), 1)

	saved := listSaved(t, p.Engine, p.topic)
	wantSaved(t, saved, "0 conflicting 5-7 2 0")
	_, err := p.Engine.API(t).Replay(patient(t), p.topic, api.ReplayRequest{Incident: saved[0].Incident}, false, nil)
	refused(t, err, api.CodeTopicNotFound, "no unmirrored records")
	out := p.Engine.TryCLI(t, "diverged", "replay", "--incident", saved[0].Incident, "--topics", p.topic, "--kind", "conflicting")
	must.Mention(t, out.Stderr, "Old values will replace newer ones", "no rebuild saved", "offset 2")
	wantReplayed(t, p.dst, 5, saved[0].Incident, foreign)
}

func TestWhatARefusedRebuildSavedIsNeverReplayedAsUnmirrored(t *testing.T) {
	t.Parallel()
	p := mirrored(t, 1, 5)
	p.Run(t, api.CommandStop)
	write(t, p.dst, p.topic, 2)
	saving := p.dstLink.HoldReply(kafkatest.Writes(sideTopic(p.topic)))
	restart := func() (api.Result, error) {
		return p.Engine.API(t).Run(patient(t), p.Name, api.CommandStart, api.CommandRequest{Rebuild: true}, api.Options{})
	}
	refusedRestart, err := restart()
	must.Succeed(t, err)
	saving.Wait(t)
	write(t, p.dst, p.topic, 1)
	saving.Release()
	refused(t, p.Engine.API(t).Wait(patient(t), refusedRestart.Target), api.CodeStalled, "in use")
	p.Run(t, api.CommandStop)
	saved := listSaved(t, p.Engine, p.topic)
	if wantSaved(t, saved, "0 unmirrored 5-7 2 0"); !saved[0].InPlace {
		t.Fatal("the records do not count as still in place")
	}
	must.Mention(t, p.Engine.CLI(t, "diverged", "replay", "--incident", saved[0].Incident, "--topics", p.topic), "Appended 0 records")

	_, err = restart()
	must.Succeed(t, err)
	p.WaitCaughtUp(t, p.src, p.topic)
	wantSaved(t, listSaved(t, p.Engine, p.topic), "0 unconfirmed 5-7 2 0", "0 unmirrored 5-8 3 0")
}
