terraform {
  required_providers {
    kafka = {
      source = "terraform.local/kafka-mirror/kafka"
    }
  }
}

variable "east_to_west_username" {
  description = "The username, which MirrorMaker's configuration does not show."
  type        = string
}

variable "east_to_west_password" {
  description = "The password or secret of the source's user."
  type        = string
  sensitive   = true
  ephemeral   = true
}

resource "kafka_cluster_mirror" "east_to_west" {
  name         = "east-to-west"
  topic_prefix = "east."
  source = {
    bootstrap_servers = ["east.invalid:9093"]
    tls               = {}
    sasl = {
      mechanism           = "OAUTHBEARER"
      username            = var.east_to_west_username
      password_wo         = var.east_to_west_password
      password_wo_version = 1
      oauth = {
        token_url = "https://issuer.invalid/token"
        scopes    = ["kafka"]
        extensions = {
          logicalCluster = "lkc-1"
        }
      }
    }
  }
  topics = {
    include = ["orders", "payments"]
    exclude = [".*[-.]internal", ".*\\.replica", "__.*", "\\..*", "(.*\\.)?heartbeats", "(.*\\.)?west\\..+"]
  }
  groups = {
    include = ["billing"]
    exclude = ["console-consumer-.*", "connect-.*", "__.*"]
  }
}

# testdata/connectors.json, connector beats: left out; the engine needs no heartbeats, and has the lag in its metrics
# testdata/connectors.json, connector warehouse: left out, since it is not one of MirrorMaker's connectors
# east-to-west: MirrorMaker only writes checkpoints for these groups; the engine commits their offsets on the destination
# east-to-west: Connect's groups are excluded, as in MirrorMaker, so sink connectors would lose their place in a failover; to keep it, remove connect-.* from groups.exclude
# testdata/connectors.json, connector east-records: target.cluster.bootstrap.servers: not carried over; give these to the engine beside west, in `serve --command-config`
# testdata/connectors.json, connector east-records: value.converter: not carried over; records pass through unchanged
# testdata/connectors.json, connector east-groups: emit.checkpoints.interval.seconds: not carried over; only MirrorMaker's own topics and workers need these
# testdata/connectors.json, connector east-groups: source.cluster.bootstrap.servers: not carried over; the mirror has those of the MirrorSourceConnector
