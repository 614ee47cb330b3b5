package reconciler

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"golang.org/x/sync/errgroup"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/reconciler/lifecycle"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/replication"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
)

// Each file in testdata drives a real runner between two in-memory clusters, one step at a time. It then runs again
// once for each of its steps, with a crash after that step, and every "show" must print the same.
// The flag -rewrite renews the expected output. The commands are:
//
//	produce on=CLUSTER       write five records to each of the source's partitions, or three to the destination's
//	add-partition on=CLUSTER
//	delete-topic             on the destination
//	lose-record partition=N  remove it from the state topic
//	commit offset=N          for a group on the destination
//	ask [state=STATE] [recover] [rebuild] [release]
//	                         change the claim, and print the plan's path
//	run [until=(STEP)]       take steps until the topic rests, a step fails, or that step is done
//	crash [unclean]          replace the runner; unclean leaves its requests in flight
//	show                     print what an application would find
func TestScenariosEndAlikeAfterACrashAtAnyStep(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		t.Parallel()
		first := newScenario(t)
		var script []datadriven.TestData
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			output := first.do(t, d)
			script = append(script, datadriven.TestData{Pos: d.Pos, Cmd: d.Cmd, CmdArgs: slices.Clone(d.CmdArgs), Expected: output})
			return output
		})
		// The replays mostly wait, so more of them run at once than -parallel allows.
		var replays errgroup.Group
		replays.SetLimit(6)
		for i, step := range first.taken {
			replays.Go(func() error {
				t.Run(fmt.Sprintf("crash after %d %s", i+1, step), func(t *testing.T) { replay(t, script, i+1) })
				return nil
			})
		}
		_ = replays.Wait()
	})
}

func replay(t *testing.T, script []datadriven.TestData, crashAfter int) {
	s := newScenario(t)
	s.crashAfter = crashAfter
	for _, d := range script {
		if got := s.do(t, &d); d.Cmd == "show" && got != d.Expected {
			t.Fatalf("%s: got\n%swant\n%safter the steps %q", d.Pos, got, d.Expected, s.taken)
		}
	}
}

// scenario is one run of a file.
type scenario struct {
	*rig
	taken      []lifecycle.Step
	crashAfter int
	// sourceEnds is read before each run.
	sourceEnds []int64
}

func newScenario(t *testing.T) *scenario { return &scenario{rig: newRig(t)} }

func (s *scenario) do(t *testing.T, d *datadriven.TestData) string {
	arg := func(key string) string {
		found, _ := d.Arg(key)
		return strings.Join(found.Vals, " ")
	}
	cluster := map[string]*kafkatest.Cluster{"source": s.source, "destination": s.destination}[arg("on")]
	switch d.Cmd {
	case "produce":
		cluster.Fill(t, topicName, map[string]int{"source": 5, "destination": 3}[arg("on")])
	case "add-partition":
		cluster.AddPartitions(t, len(cluster.EndOffsets(t, topicName))+1, topicName)
	case "delete-topic":
		s.deleteTopic(t)
	case "lose-record":
		var partition int
		d.ScanArgs(t, "partition", &partition)
		s.store.Put(func(tx *state.Tx) { replication.Delete(tx, topicName, int32(partition)) })
		s.takeOver(true)
	case "commit":
		var offset int64
		d.ScanArgs(t, "offset", &offset)
		s.destination.Commit(t, groupName, topicName, 0, offset)
	case "ask":
		return s.ask(api.DesiredState(arg("state")), d.HasArg("recover"), d.HasArg("rebuild"), d.HasArg("release"))
	case "run":
		s.sourceEnds = s.source.EndOffsets(t, topicName)
		return s.run(t, lifecycle.Step(arg("until")))
	case "crash":
		s.takeOver(!d.HasArg("unclean"))
	case "show":
		return s.show(t)
	default:
		d.Fatalf(t, "there is no command %q", d.Cmd)
	}
	return ""
}

func (s *scenario) ask(desired api.DesiredState, recovery, rebuild, release bool) string {
	s.changeClaim(func(claim *state.Topic) {
		if claim.Deleting = release; desired != "" {
			claim.Spec.State = desired
		}
		if recovery {
			claim.Requests.Recover.Generation = claim.Generation
		}
		if rebuild {
			claim.Requests.Rebuild.Generation = claim.Generation
		}
	})
	topic := s.runner.topic.describe(s.runner.topic.goals.current().goal, lifecycle.Observed{})
	path := lifecycle.Path(s.shownState(), topic.Failed, topic.Goal)
	return fmt.Sprintf("plan: %v\n", path)
}

func (s *scenario) shownState() api.PartitionState {
	if partitions := s.runner.Status().Partitions; len(partitions) > 0 {
		return partitions[0].State
	}
	return api.StateUnknown
}

// run prints each step with what it found, and with the phases and the first partition's state where they have changed.
func (s *scenario) run(t *testing.T, until lifecycle.Step) string {
	var out strings.Builder
	var observed lifecycle.Observed
	g, last := s.runner.topic.goals.current().goal, s.standing()
	for range 50 {
		before := s.runner.topic.describe(g, observed)
		step := lifecycle.NextStep(before)
		found, rested, err := s.take(t, step, g, observed)
		if err != nil {
			return fmt.Sprintf("%s%s: error: %v\n", &out, step, err)
		}
		s.compareWithPrediction(t, before, step, found)
		line := string(step)
		if found != lifecycle.Nothing {
			line += ": " + string(found)
		}
		if now := s.standing(); now != last {
			line, last = fmt.Sprintf("%-30s%s", line, now), now
		}
		fmt.Fprintln(&out, line)
		observed, s.taken = observed.With(step, found), append(s.taken, step)
		if len(s.taken) == s.crashAfter {
			s.takeOver(true)
			g, observed, rested = s.runner.topic.goals.current().goal, lifecycle.Observed{}, false
		}
		if staged := s.runner.topic.records.staged.Load(); rested && staged != nil {
			t.Errorf("%q rests with %d changes that are not stored", step, len(*staged))
		}
		if rested || step == until {
			return out.String()
		}
	}
	t.Fatalf("the topic does not come to rest:\n%s", &out)
	return ""
}

func (s *scenario) standing() string {
	stored := s.runner.topic.describe(goal{}, lifecycle.Observed{}).Stored
	return strings.Join(strings.Fields(fmt.Sprintln(stored.Phase, stored.Rebuilding, s.shownState())), " ")
}

func (s *scenario) compareWithPrediction(t *testing.T, before lifecycle.Topic, step lifecycle.Step, found lifecycle.Finding) {
	if !slices.Contains(step.Findings(), found) {
		t.Errorf("%q found %q, which it does not list", step, found)
	}
	want, got := lifecycle.Predict(before, step, found), s.runner.topic.describe(goal{}, lifecycle.Observed{})
	if got.Phase != want.Phase || got.Rebuilding != want.Rebuilding {
		t.Errorf("%q left %+v, but a plan expects %+v", step, got.Stored, want.Stored)
	}
}

// take carries out a step. It interrupts one that rests once there is nothing left to do.
func (s *scenario) take(t *testing.T, step lifecycle.Step, g goal, observed lifecycle.Observed) (found lifecycle.Finding, rested bool, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// The step clears this when it reports its generation, so that it is not interrupted before.
	s.runner.topic.status.waitFor("the test")
	done := make(chan struct{})
	go func() {
		defer close(done)
		found, err = s.runner.take(ctx, step, g, observed)
	}()
	for {
		select {
		case <-done:
			return found, false, err
		case <-time.After(10 * time.Millisecond):
		}
		if step == lifecycle.AwaitOtherGoal || step.Rests() && s.atRest(t, step) {
			cancel()
			<-done
			return found, found == lifecycle.Nothing, nil
		}
	}
}

func (s *scenario) atRest(t *testing.T, step lifecycle.Step) bool {
	status := s.runner.Status()
	if status.Waiting != "" {
		return false
	}
	if step != lifecycle.CopyRecords {
		return true
	}
	failed := func(p api.PartitionStatus) bool { return p.State == api.StateFailed && p.RetryAttempt < 0 }
	copied := func(p api.PartitionStatus, end int64) bool {
		return p.State == api.StateMirroring && p.DestinationOffset == end
	}
	if !slices.ContainsFunc(status.Partitions, func(p api.PartitionStatus) bool { return !failed(p) }) {
		return true
	}
	return s.runner.topic.records.copy().Rebuild == nil && slices.EqualFunc(status.Partitions, s.sourceEnds, copied) &&
		slices.Equal(s.destination.EndOffsets(t, topicName), s.sourceEnds)
}

func (s *scenario) show(t *testing.T) string {
	var out strings.Builder
	status, copied := s.runner.Status(), s.stored().copy()
	_, claimed := state.Topics.Get(s.store.View(), state.TopicHome(topicName), "")
	fmt.Fprintf(&out, "claimed: %t, writable: %t, config overrides: %t\n", claimed, copied.Writable, len(copied.Configs.Held) > 0)
	if !s.destination.HasTopic(t, topicName) {
		return out.String() + "the destination has no topic\n"
	}
	for _, p := range status.Partitions {
		ours, theirs := s.destination.Read(t, topicName, p.Partition, kafkatest.ReadCommitted), s.source.Read(t, topicName, p.Partition, kafkatest.ReadCommitted)
		same := min(len(ours), len(theirs))
		for kafkatest.Diff(ours[:same], theirs[:same]) != nil {
			same--
		}
		if copied.Rebuild != nil {
			// A new owner shows the stored failure until it takes the rebuild up.
			p.State, p.Cause = "", ""
		}
		fmt.Fprintf(&out, "%s holds %d of the source's %d records, and %d others\n",
			strings.TrimSpace(fmt.Sprintln(p.Partition, p.State, p.Cause)), same, len(theirs), len(ours)-same)
	}
	if side := api.SideTopic(topicName); s.destination.HasTopic(t, side) {
		// A crash may save a record twice.
		keys := map[string]bool{}
		for partition := range s.destination.EndOffsets(t, side) {
			for _, record := range s.destination.Read(t, side, int32(partition), kafkatest.ReadCommitted) {
				keys[string(record.Key)] = true
			}
		}
		fmt.Fprintf(&out, "saved records: %d\n", len(keys))
	}
	if limit := s.destination.TopicConfigs(t, topicName)[sizeLimit]; limit == state.ClosedLimit {
		fmt.Fprintln(&out, "closed to producers")
	}
	if offset := s.destination.Committed(t, groupName, topicName, 0); offset >= 0 {
		fmt.Fprintf(&out, "committed offset: %d\n", offset)
	}
	if copied.Refusal != nil {
		fmt.Fprintln(&out, "a rebuild was refused")
	}
	return out.String()
}
