//go:build full

package compare

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/child"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// contender is a program that copies a topic, by the name that -contenders selects it with.
type contender string

const (
	engine    contender = "engine"
	bare      contender = "bare"
	tuned     contender = "mm2-tuned"
	byDefault contender = "mm2-default"
	baseline  contender = "baseline"
)

func (c contender) keepsOffsets() bool { return c != tuned && c != byDefault }

// titles are the contenders' names in the tables and the chart.
var titles = map[contender]string{engine: "kafka-mirror", bare: "bare copy", tuned: "MM2 tuned", byDefault: "MM2 default", baseline: "baseline"}

var (
	contenders      = flag.String("contenders", "engine,bare,mm2-tuned,mm2-default", "the contenders to run, separated by commas")
	baselineProgram = flag.String("baseline", "", "the absolute path of another build of kafka-mirror to run too; it is left out of the tables")
)

// chosen returns those of the candidates that -contenders or -baseline names, in the candidates' order.
func chosen(b *testing.B, candidates ...contender) []contender {
	names := strings.Split(*contenders, ",")
	for _, name := range names {
		if !slices.Contains(shown, contender(name)) {
			b.Fatalf("-contenders names %q, which is not one of %v", name, shown)
		}
	}
	if *baselineProgram != "" {
		names = append(names, string(baseline))
	}
	return slices.DeleteFunc(candidates, func(c contender) bool { return !slices.Contains(names, string(c)) })
}

// job is one topic to be copied until the benchmark ends.
type job struct {
	workload
	source, destination *kafkatest.Cluster
	topic               string
	// programs is the folder for the bare copy's program, which jobs share so that it is linked once.
	programs string
}

// start runs a contender, and returns its process ID. Only an engine has a mirror.
func (j job) start(b *testing.B, contender contender) (pid int, mirror *enginetest.Mirror) {
	if contender == engine || contender == baseline {
		options := enginetest.Options{Shards: 50}
		if contender == baseline {
			options.Program = *baselineProgram
		}
		e := enginetest.Start(b, j.destination, options)
		spec := enginetest.Spec(j.source)
		spec.RefreshInterval, spec.Groups.Interval = "", ""
		return e.PID(), e.CreateMirror(b, spec, j.topic)
	}
	j.destination.CreateTopic(b, j.topic, j.partitions)
	var cmd *exec.Cmd
	if contender == bare {
		cmd = j.bareCopy(b)
	} else {
		cmd = j.mirrorMaker(b, contender == tuned)
	}
	process, err := child.Start(cmd, filepath.Join(b.TempDir(), "log"))
	must.Succeed(b, err)
	b.Cleanup(func() {
		if process.Kill(); b.Failed() {
			b.Log(process.Tail(30))
		}
	})
	return process.PID(), nil
}

func (j job) bareCopy(b *testing.B) *exec.Cmd {
	binary := filepath.Join(j.programs, "barecopy")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-o", binary, "./barecopy").CombinedOutput(); err != nil {
		b.Fatalf("build the bare copy: %v\n%s", err, out)
	}
	return exec.CommandContext(b.Context(), binary, fmt.Sprint("-merge=", j.merged), j.source.Bootstrap(), j.destination.Bootstrap(), j.topic)
}

// mirrorMaker runs MirrorMaker 2 as its own start script does. Beside what a
// small cluster needs, its defaults change in one point: it reads committed.
func (j job) mirrorMaker(b *testing.B, tune bool) *exec.Cmd {
	lines := []string{
		"clusters=FROM,TO", "FROM.bootstrap.servers=" + j.source.Bootstrap(), "TO.bootstrap.servers=" + j.destination.Bootstrap(),
		"FROM->TO.enabled=true", "FROM->TO.topics=" + j.topic, "TO->FROM.emit.heartbeats.enabled=false",
		"replication.policy.class=org.apache.kafka.connect.mirror.IdentityReplicationPolicy",
		"FROM.consumer.isolation.level=read_committed", "offset.storage.partitions=1", "status.storage.partitions=1",
	}
	for _, topic := range []string{"checkpoints.topic", "heartbeats.topic", "offset-syncs.topic", "offset.storage", "status.storage", "config.storage"} {
		lines = append(lines, topic+".replication.factor=1")
	}
	if tune {
		lines = append(lines, "tasks.max=2", "offset.lag.max=100000", "FROM.consumer.max.poll.records=5000",
			"FROM.consumer.receive.buffer.bytes=-1", "TO.producer.send.buffer.bytes=-1",
			"TO.producer.compression.type="+j.codecName(), "TO.producer.batch.size=524288", "TO.producer.linger.ms=20",
			"TO.producer.buffer.memory=67108864", "TO.producer.max.request.size=8388608")
	}
	// The aliases name its internal topics, which no two runs may share.
	properties := strings.NewReplacer("FROM", kafkatest.Name("a"), "TO", kafkatest.Name("b")).Replace(strings.Join(lines, "\n"))
	path := filepath.Join(b.TempDir(), "mm2.properties")
	must.Succeed(b, os.WriteFile(path, []byte(properties), 0o600))
	classpath, err := kafkatest.V3_9.Jars().Classpath(b.Context())
	must.Succeed(b, err)
	return exec.CommandContext(b.Context(), "java", "-cp", classpath, "-Xms256M", "-Xmx2G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
		"-XX:InitiatingHeapOccupancyPercent=35", "-XX:MaxInlineLevel=15", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"org.apache.kafka.connect.mirror.MirrorMaker", path)
}

// awaitRunning returns once the contender has copied a first record of every partition.
func (j job) awaitRunning(b *testing.B, source *kafkatest.Cluster) {
	source.Fill(b, j.topic, 1)
	kafkatest.Eventually(b, "the copy starts", func() error {
		for p, end := range j.destination.EndOffsets(b, j.topic) {
			if end == 0 {
				return fmt.Errorf("partition %d is empty", p)
			}
		}
		return nil
	})
}
