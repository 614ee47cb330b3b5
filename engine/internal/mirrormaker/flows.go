package mirrormaker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clientprops"
)

const (
	sourceAliasKey = "source.cluster.alias"
	targetAliasKey = "target.cluster.alias"
	serversKey     = "bootstrap.servers"
)

// flow is what MirrorMaker copies from one cluster to another.
type flow struct {
	// origin names the flow in an error.
	origin string
	// source and target are names for the clusters. They are never empty, as an alias may be.
	source, target string
	// records is the config of the MirrorSourceConnector, and checkpoints that of the MirrorCheckpointConnector, if there is one.
	records, checkpoints config
	// strays look like filters of this flow, but MirrorMaker does not read them.
	strays config
}

var (
	legalAlias = regexp.MustCompile(`^[A-Za-z0-9._-]{1,100}$`)

	// connectionKeys are those that a client takes from its cluster's settings. It needs any other under consumer., producer. or admin.
	connectionKeys = regexp.MustCompile(`^(bootstrap\.servers$|security\.protocol$|ssl\.|sasl\.)`)
	// sharedKeys are those of a connector that count at the top of an mm2.properties, and that a mirror depends on.
	sharedKeys = regexp.MustCompile(`^(enabled|transforms|(source|target)\.cluster\.alias|replication\.(factor|policy\..*)|` +
		`(topics|groups)(\.exclude|\.blacklist)?|config\.properties\.(exclude|blacklist)|(topic|group|config\.property)\.filter\.class|` +
		`(refresh\.topics|sync\.topic\.(configs|acls)|sync\.group\.offsets|emit\.checkpoints)\.(enabled|interval\.seconds))$`)
	filterLike = regexp.MustCompile(`(?i)(^|[._-])((topic|group)s?([._-]?(regex|pattern|list))?|(in|ex)cl\w*|(white|black|allow|deny|block)[._-]?list)$|` +
		`(^|[._-])(topics|groups)[._-][a-z]+$`)
	// notFilters matches the keys of Kafka that only look so.
	notFilters = regexp.MustCompile(`(^|\.)(refresh\.(topics|groups)\.enabled|\w+\.storage\.topic|allow\.auto\.create\.topics|exclude\.internal\.topics)$|` +
		`(^|\.)(topic\.creation|transforms|predicates|errors)\.`)
)

func findFlows(documents []*document) (flows []flow, notes []Note, err error) {
	var connectors []*document
	for _, d := range documents {
		if d.isConnector() {
			connectors = append(connectors, d)
			continue
		}
		found, more, err := d.dedicatedFlows()
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", d.name, err)
		}
		flows, notes = append(flows, found...), append(notes, more...)
	}
	found, more := connectorFlows(connectors)
	return append(flows, found...), append(notes, more...), nil
}

// dedicatedFlows gives each flow of an mm2.properties the config that MirrorMakerConfig gives its connectors.
func (d *document) dedicatedFlows() (flows []flow, notes []Note, err error) {
	file, clusters := d.settings, splitList(d.settings.take("clusters", ""))
	switch {
	case len(clusters) == 0:
		return nil, nil, errors.New("it has neither clusters, as an mm2.properties does, nor " + classKey)
	case slices.ContainsFunc(clusters, func(alias string) bool { return !legalAlias.MatchString(alias) }):
		return nil, nil, errors.New(`clusters must be aliases of letters, digits, ".", "_" and "-", with commas between them and no comment after them`)
	}
	clusters = slices.Compact(slices.Sorted(slices.Values(clusters)))
	strays := layered(file)
	maps.DeleteFunc(strays, func(key string, _ *setting) bool { return slices.ContainsFunc(clusters, isFlowKey(key, clusters)) })
	for _, source := range clusters {
		for _, target := range clusters {
			if source == target {
				continue
			}
			arrow := source + "->" + target
			own := file.under(arrow + ".")
			connector := layered(
				config{sourceAliasKey: implied(source), targetAliasKey: implied(target), "enabled": implied("false")},
				file.matching(sharedKeys),
				clusterConfig(file, source, "source."), clusterConfig(file, target, "target."),
				own,
			)
			// MirrorMaker starts nothing for a pair that has neither heartbeats nor a switch of its own.
			beats := layered(file, own).peek("emit.heartbeats.enabled", "true")
			enabled, note := isEnabled(d.name, connector)
			if notes = append(notes, note...); !enabled || own["enabled"] == nil && !strings.EqualFold(beats, "true") {
				own.explain("not carried over, since the flow is not enabled")
				continue
			}
			flows = append(flows, flow{
				origin: d.name + ", flow " + arrow, source: source, target: target, records: connector, checkpoints: connector,
				strays: strayFilters(layered(strays, own)),
			})
		}
	}
	return flows, notes, nil
}

// isFlowKey returns a test of whether the key belongs to a flow from a cluster.
func isFlowKey(key string, clusters []string) func(source string) bool {
	return func(source string) bool {
		return slices.ContainsFunc(clusters, func(target string) bool { return target != source && strings.HasPrefix(key, source+"->"+target+".") })
	}
}

// implied is a setting that MirrorMaker fills in.
func implied(value string) *setting { return &setting{Property: clientprops.Property{Value: value}} }

// clusterConfig names a cluster's settings for a connector. MirrorMaker repeats the connection for each
// kind of client, so a flow overrides it only under source.consumer., and not under source.cluster.
func clusterConfig(file config, alias, side string) config {
	own := file.under(alias + ".")
	connection := layered(file, own).matching(connectionKeys)
	return layered(connection.prefixed(side+"cluster."), layered(connection, own.under("consumer.")).prefixed(side+"consumer."))
}

func isEnabled(subject string, connector config) (bool, []Note) {
	switch strings.ToLower(connector.take("enabled", "true")) {
	case "true":
		return true, nil
	case "false":
		return false, nil
	default:
		return false, []Note{{subject, []string{connector["enabled"].Key}, "neither true nor false, so MirrorMaker does not run this flow, and it is left out"}}
	}
}

func strayFilters(c config) config {
	strays := c.matching(filterLike)
	maps.DeleteFunc(strays, func(name string, _ *setting) bool {
		return sharedKeys.MatchString(name) || notFilters.MatchString(name)
	})
	return strays
}

// connectorFlows makes a flow of each source connector, with the checkpoint connector between the same clusters.
func connectorFlows(connectors []*document) (flows []flow, notes []Note) {
	var checkpoints []*document
	for _, d := range connectors {
		class := d.settings.class(classKey, "")
		d.settings.take("name", "")
		enabled, note := isEnabled(d.name, d.settings)
		switch notes = append(notes, note...); {
		case !enabled:
			notes = append(notes, d.skip("left out, since it is not enabled"))
		case class == "MirrorSourceConnector":
			source, target := aliases(d.settings)
			flows = append(flows, flow{origin: d.name, source: cmp.Or(source, "source"), target: cmp.Or(target, "target"), records: d.settings, strays: strayFilters(d.settings)})
		case class == "MirrorCheckpointConnector":
			checkpoints = append(checkpoints, d)
		case class == "MirrorHeartbeatConnector":
			notes = append(notes, d.skip("left out; the engine needs no heartbeats, and has the lag in its metrics"))
		default:
			notes = append(notes, d.skip("left out, since it is not one of MirrorMaker's connectors"))
		}
	}
	for _, d := range checkpoints {
		paired := false
		for i := range flows {
			if f := &flows[i]; f.checkpoints == nil && sameClusters(f.records, d.settings) {
				f.checkpoints, f.strays, paired = d.settings, layered(f.strays, strayFilters(d.settings)), true
			}
		}
		if !paired {
			notes = append(notes, d.skip("left out; give it with a MirrorSourceConnector that has its aliases and its source, and no other checkpoint connector"))
			continue
		}
		d.settings.matching(repeatedInCheckpoints).explain("not carried over; the mirror has those of the MirrorSourceConnector")
	}
	return flows, notes
}

var repeatedInCheckpoints = regexp.MustCompile(`^(source\.|target\.|replication\.policy\.|topics|topic\.filter\.)`)

func aliases(connector config) (source, target string) {
	return connector.take(sourceAliasKey, "source"), connector.take(targetAliasKey, "target")
}

func sameClusters(a, b config) bool {
	sourceA, targetA := aliases(a)
	sourceB, targetB := aliases(b)
	serversB := clientprops.Servers(consumerConfig(b).peek(serversKey, ""))
	return sourceA == sourceB && targetA == targetB && slices.ContainsFunc(clientprops.Servers(consumerConfig(a).peek(serversKey, "")),
		func(server string) bool { return slices.Contains(serversB, server) })
}

// consumerConfig is what MirrorConnectorConfig gives the consumer that reads the source.
func consumerConfig(connector config) config {
	return layered(connector.under("source.cluster.").matching(connectionKeys), connector.under("consumer."), connector.under("source.consumer."))
}
