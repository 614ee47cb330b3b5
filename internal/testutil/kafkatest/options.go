package kafkatest

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"
)

// Options describe a cluster. The zero value is one broker of the [Latest] release.
type Options struct {
	Version Version
	// Brokers are numbered from 1. Several get a controller of their own, so that any of them can be killed.
	Brokers int
	// CombinedController saves that JVM: broker 1 is the controller too.
	CombinedController bool
	// Properties are added to every node's server.properties, and win over the defaults.
	Properties map[string]string
	// Racks holds each broker's broker.rack, if they have any.
	Racks []string
	// Listeners come on top of PLAINTEXT, which the brokers and the helpers use.
	Listeners []Listener
	// ReplicationDelay is added to each round trip between two brokers. Clients and the controller are not delayed.
	ReplicationDelay time.Duration
	// JVM holds options for the nodes' JVMs, which win over the defaults.
	JVM []string
	// FormatArgs are added to `kafka-storage format`.
	FormatArgs []string
	// ZooKeeper runs a 3.x release as every 2.x release runs.
	ZooKeeper bool
	// Plugins are compiled and put on the brokers' class path, together with Jars.
	Plugins []Plugin
	Jars    Jars

	// listClasses makes the nodes note the classes that they load, for [Node.archiveClasses].
	listClasses bool
}

func (o Options) usesZooKeeper() bool { return o.ZooKeeper || o.Version.usesZooKeeper() }

func (o Options) jars() Jars { return append(o.Version.Jars(), o.Jars...) }

// Listener is an extra listener on every broker; [Cluster.Listener] gives its addresses.
type Listener struct {
	Name string
	// Protocol is PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.
	Protocol string
	// Host is the advertised name for loopback; 127.0.0.1 if empty.
	Host string
}

// FullSpeed returns JVM options for benchmarks: the optimising compiler and a larger heap.
func FullSpeed() []string {
	return []string{"-XX:TieredStopAtLevel=4", "-XX:-UseSerialGC", "-XX:+UseParallelGC", "-Xms1g", "-Xmx1g"}
}

const (
	plaintextListener  = "PLAINTEXT"
	controllerListener = "CONTROLLER"
)

// commonProperties make internal topics small and background work prompt. Topics keep Kafka's defaults,
// except for smaller index files. A release ignores the names that it does not know.
func commonProperties(brokers int) map[string]string {
	properties := map[string]string{
		"auto.create.topics.enable":        "false",
		"group.initial.rebalance.delay.ms": "0",
		"group.min.session.timeout.ms":     "1000",
		"log.cleaner.backoff.ms":           "1000",
		"log.cleaner.dedupe.buffer.size":   "16777216",
		"log.index.size.max.bytes":         "1048576",
		"log.initial.task.delay.ms":        "1000",
		"log.retention.check.interval.ms":  "1000",
		"log.segment.delete.delay.ms":      "5000",

		"group.coordinator.append.linger.ms":    "0",
		"transaction.state.log.min.isr":         "1",
		"share.coordinator.state.topic.min.isr": "1",
	}
	for _, topic := range []string{"offsets.topic", "transaction.state.log", "share.coordinator.state.topic"} {
		properties[topic+".num.partitions"] = strconv.Itoa(brokers)
		properties[topic+".replication.factor"] = strconv.Itoa(min(brokers, 3))
	}
	return properties
}

// properties returns the node's configuration. quorum is the controller or ZooKeeper.
func (n *Node) properties(quorum *Node) map[string]string {
	if n.role == roleZooKeeper {
		return map[string]string{
			"dataDir": n.DataDir(), "admin.enableServer": "false", "forceSync": "no",
			"clientPort": strconv.Itoa(n.ports[controllerListener].Number), "clientPortAddress": "127.0.0.1",
		}
	}
	properties := commonProperties(n.options.Brokers)
	properties["log.dirs"] = n.DataDir()
	maps.Copy(properties, n.listenerProperties())
	quorumAddress := quorum.ports[controllerListener].Address()
	if n.options.usesZooKeeper() {
		properties["broker.id"] = strconv.Itoa(int(n.ID))
		properties["zookeeper.connect"] = quorumAddress
		properties["zookeeper.connection.timeout.ms"] = "120000"
		properties["zookeeper.session.timeout.ms"] = "18000"
	} else {
		properties["node.id"] = strconv.Itoa(int(n.ID))
		properties["process.roles"] = string(n.role)
		properties["controller.listener.names"] = controllerListener
		properties["controller.quorum.voters"] = fmt.Sprintf("%d@%s", quorum.ID, quorumAddress)
		properties["initial.broker.registration.timeout.ms"] = "180000"
	}
	if n.role != roleController && len(n.options.Racks) > 0 {
		properties["broker.rack"] = n.options.Racks[n.ID-1]
	}
	maps.Copy(properties, n.options.Properties)
	return properties
}

func (n *Node) listenerProperties() map[string]string {
	var bound, advertised, protocols []string
	for _, listener := range n.options.allListeners() {
		protocols = append(protocols, listener.Name+":"+listener.Protocol)
		port, ok := n.ports[listener.Name]
		if !ok {
			continue
		}
		bound = append(bound, listener.Name+"://"+port.Address())
		if listener.Name != controllerListener {
			advertised = append(advertised, listener.Name+"://"+n.address(listener))
		}
	}
	properties := map[string]string{
		"listeners":                      strings.Join(bound, ","),
		"listener.security.protocol.map": strings.Join(protocols, ","),
	}
	if n.relay != nil {
		properties["inter.broker.listener.name"] = replicationListener
	}
	if len(advertised) > 0 {
		properties["advertised.listeners"] = strings.Join(advertised, ",")
	}
	return properties
}

func (o Options) allListeners() []Listener {
	listeners := []Listener{
		{Name: plaintextListener, Protocol: "PLAINTEXT"},
		{Name: controllerListener, Protocol: "PLAINTEXT"},
	}
	if o.ReplicationDelay > 0 {
		listeners = append(listeners, Listener{Name: replicationListener, Protocol: "PLAINTEXT"})
	}
	return append(listeners, o.Listeners...)
}
