package org.apache.kafka.connect.mirror;

import java.util.Arrays;
import java.util.Map;
import java.util.TreeSet;
import org.apache.kafka.common.utils.Utils;

/** Prints what MirrorMaker's own classes make of an mm2.properties and some names. It connects to nothing. */
public class Flows {
    public static void main(String[] args) throws Exception {
        MirrorMakerConfig file = new MirrorMakerConfig(Utils.propsToStringMap(Utils.loadProps(args[0])));
        TreeSet<String> lines = new TreeSet<>();
        for (SourceAndTarget pair : file.clusterPairs()) {
            Map<String, String> settings = file.connectorBaseConfig(pair, MirrorSourceConnector.class);
            MirrorSourceConfig records = new MirrorSourceConfig(settings);
            if (!records.enabled()) {
                continue;
            }
            MirrorCheckpointConfig checkpoints = new MirrorCheckpointConfig(settings);
            ReplicationPolicy policy = records.replicationPolicy();
            MirrorSourceConnector connector = new MirrorSourceConnector(
                new SourceAndTarget(records.sourceClusterAlias(), records.targetClusterAlias()), policy, records.topicFilter(), records.configPropertyFilter());
            String flow = pair.source() + "-to-" + pair.target();
            lines.add(flow + " reads " + records.sourceConsumerConfig("").get("bootstrap.servers").toString().replaceAll("\\w+://|\\s", ""));
            for (String name : Arrays.copyOfRange(args, 1, args.length)) {
                if (connector.shouldReplicateTopic(name) && !policy.isHeartbeatsTopic(name)) {
                    lines.add(flow + " copies " + name + " to " + connector.formatRemoteTopic(name));
                }
                if (!checkpoints.emitCheckpointsInterval().isNegative() && checkpoints.groupFilter().shouldReplicateGroup(name)) {
                    lines.add(flow + " follows " + name);
                }
            }
        }
        lines.forEach(System.out::println);
    }
}
