package page

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

const sourceLost = "The source is unavailable. A failover works now"

func TestWithTheSourceKilledThePageSaysWhatAFailoverLosesAndItsCommandDoesIt(t *testing.T) {
	t.Parallel()
	source, destination := kafkatest.Start(t, kafkatest.Options{}), kafkatest.Destination(t)
	topic, group := kafkatest.Name("orders"), kafkatest.Name("billing")
	source.CreateTopic(t, topic, 3)
	source.Fill(t, topic, 100)
	source.Commit(t, group, topic, 0, 40)
	engine := enginetest.Start(t, destination, enginetest.Options{})
	mirror := engine.CreateMirror(t, api.MirrorSpec{Source: api.Source{BootstrapServers: source.Servers()}, FailoverOffsetGap: "1s"}, topic)
	mirror.WaitCaughtUp(t, source, topic)
	destination.WaitCommitted(t, group, topic, 0, 40)
	b := newBrowser(t)
	b.open(engine.Endpoint())
	b.shows("h1", "1 mirror can fail over now")
	b.shows(".answer", "Records it would lose 0 When", "s ago The copy is complete up to then", "s old")
	b.photographBoth("healthy")

	// An open transaction keeps its records from being copied.
	source.Transactor(t).Produce(t, kafkatest.Records(topic, 1, 700))
	b.shows(".answer", "Records it would lose 700 When")
	killed := time.Now()
	source.Kill()
	b.shows("h1", sourceLost)
	t.Logf("the page told of the killed source after %s", time.Since(killed).Round(100*time.Millisecond))
	b.shows(".answer", "Records it would lose 700 When", "Any written since would be lost too", "s ago The copy is complete", "s old")
	status := mirror.WaitStatus(t, "the group sync fails too", func(status api.MirrorStatus) error { return taskFails(status, api.TaskGroups) })
	for _, task := range status.Tasks {
		if task.LastSuccess.After(killed.Add(time.Second)) {
			t.Errorf("the %s task claims a success at %s, and the source was killed at %s", task.Task, task.LastSuccess, killed)
		}
	}
	b.shows(".tasks", "Topics waits for the source", "Groups waits for the source")
	b.photographBoth("source-dead")
	described := engine.CLI(t, "describe")
	must.Mention(t, described, mirror.Name+": "+sourceLost, "Records not yet mirrored: 700", "kafka-mirror stop --mirror "+mirror.Name)
	for place, text := range map[string]string{"the page": evaluate[string](b, "document.body.innerText"), "describe": described} {
		if n := strings.Count(text, " on the source: ") + strings.Count(text, "source: dial"); n != 1 || strings.Contains(text, "ot ready") {
			t.Errorf("%s has the source's error %d times, or says not ready:\n%s", place, n, text)
		}
	}

	b.runCommand(".answer")
	destination.Fill(t, topic, 1)
	leftBehind := func() string {
		b.shows("h1", "Failed over, and left at least 700 records behind")
		b.shows(".mirror", "STOPPED 3", "Offset gap")
		b.shows("#rows", "offset gap: the stop skipped offsets")
		return evaluate[string](b, "document.querySelector('.answer').innerText")
	}
	before := leftBehind()
	if must.Mention(t, before, "≥ 700", "What it took after that is unknown"); strings.Count(before, " UTC") != 3 {
		t.Errorf("a time is missing from %q", before)
	}
	b.photographBoth("failed-over")

	engine.Kill()
	b.shows("#offline", "Cannot reach the engine")
	engine.Restart(t)
	b.until("document.getElementById('offline').innerText === ''")
	if after := leftBehind(); after != before {
		t.Errorf("the restart changed %q to %q", before, after)
	}
}

func TestASourceThatHangsIsShownAndSoIsALossThatNoEngineKnows(t *testing.T) {
	t.Parallel()
	source, destination := kafkatest.Source(t), kafkatest.Destination(t)
	topic, proxy := source.NewTopic(t, 3), source.Proxy(t)
	source.Fill(t, topic, 10)
	engine := enginetest.Start(t, destination, enginetest.Options{})
	mirror := engine.CreateMirror(t, enginetest.Spec(proxy.Cluster), topic)
	mirror.WaitCaughtUp(t, source, topic)
	b := newBrowser(t)
	b.open(engine.Endpoint())
	b.shows("h1", "1 mirror can fail over now")

	hung := time.Now()
	proxy.Hang()
	b.shows("h1", sourceLost)
	t.Logf("the page told of the hung source after %s", time.Since(hung).Round(100*time.Millisecond))

	proxy.Down()
	source.Fill(t, topic, 700)
	engine.Terminate(t)
	engine.Restart(t)
	b.shows("main", sourceLost, "Records it would lose Unknown", "Recovery point Unknown", "Group offsets Unknown")
	b.runCommand(".answer")
	b.shows("main", "whether records were left behind is unknown", "Records left behind Unknown")
	must.Mention(t, engine.CLI(t, "describe"), "Records left behind are unknown for "+topic)
}

func taskFails(status api.MirrorStatus, name api.Task) error {
	if !slices.ContainsFunc(status.Tasks, func(task api.TaskStatus) bool { return task.Task == name && task.LastError != "" }) {
		return fmt.Errorf("the tasks are %+v", status.Tasks)
	}
	return nil
}
