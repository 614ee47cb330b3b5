terraform {
  required_providers {
    kafka = {
      source = "terraform.local/kafka-mirror/kafka"
    }
  }
}

variable "b_endpoint" {
  description = "The URL of the engine beside b."
  type        = string
}

variable "b_token" {
  description = "That engine's token, if it has any."
  type        = string
  sensitive   = true
  ephemeral   = true
  default     = null
}

provider "kafka" {
  alias    = "b"
  endpoint = var.b_endpoint
  token    = var.b_token
}

variable "c_endpoint" {
  description = "The URL of the engine beside c."
  type        = string
}

variable "c_token" {
  description = "That engine's token, if it has any."
  type        = string
  sensitive   = true
  ephemeral   = true
  default     = null
}

provider "kafka" {
  alias    = "c"
  endpoint = var.c_endpoint
  token    = var.c_token
}

variable "a_endpoint" {
  description = "The URL of the engine beside a."
  type        = string
}

variable "a_token" {
  description = "That engine's token, if it has any."
  type        = string
  sensitive   = true
  ephemeral   = true
  default     = null
}

provider "kafka" {
  alias    = "a"
  endpoint = var.a_endpoint
  token    = var.a_token
}

resource "kafka_cluster_mirror" "a_to_b" {
  provider     = kafka.b
  name         = "a-to-b"
  topic_prefix = "a."
  source = {
    bootstrap_servers = ["a.invalid:1"]
  }
  topics = {
    include = ["(orders|payments)(\\..*)?"]
    exclude = ["(?i)SCRATCH-.*|PAYMENTS", ".*[-.]internal", "__.*", "\\..*", "(.*\\.)?heartbeats", "(.*\\.)?b\\..+"]
  }
  groups = {
    include = [".*"]
    exclude = ["console-consumer-.*", "connect-.*", "__.*"]
  }
}

resource "kafka_cluster_mirror" "a_to_c" {
  provider     = kafka.c
  name         = "a-to-c"
  topic_prefix = "east."
  source = {
    bootstrap_servers = ["flow.invalid:1"]
  }
  topics = {
    include = [".*"]
    exclude = [".*[-.]internal", "__.*", "\\..*", "(.*\\.)?heartbeats", "(.*\\.)?c\\..+"]
  }
  groups = {
    include = [".*"]
    exclude = ["console-consumer-.*", "connect-.*", "__.*"]
  }
}

resource "kafka_cluster_mirror" "b_to_a" {
  provider     = kafka.a
  name         = "b-to-a"
  topic_prefix = "b."
  source = {
    bootstrap_servers = ["consumer.invalid:1"]
  }
  topics = {
    include = [".*"]
    exclude = ["(?i)SCRATCH-.*|PAYMENTS", ".*[-.]internal", "__.*", "\\..*", "(.*\\.)?heartbeats", "(.*\\.)?a\\..+"]
  }
  groups = {
    include = ["billing", "connect-.*"]
    exclude = ["console-.*"]
  }
}

resource "kafka_cluster_mirror" "c_to_a" {
  provider = kafka.a
  name     = "c-to-a"
  source = {
    bootstrap_servers = ["shared.invalid:1"]
  }
  topics = {
    include = ["orders.*"]
    exclude = ["(?i)SCRATCH-.*|PAYMENTS", ".*[-.]internal", "__.*", "\\..*", ".*internal", "heartbeats"]
  }
  groups = {
    include = [".*"]
    exclude = ["console-consumer-.*", "connect-.*", "__.*"]
  }
}

# a-to-b: MirrorMaker only writes checkpoints for these groups; the engine commits their offsets on the destination
# a-to-b: Connect's groups are excluded, as in MirrorMaker, so sink connectors would lose their place in a failover; to keep it, remove connect-.* from groups.exclude
# a-to-b: MirrorMaker copies topic ACLs by default, and this mirror copies none; set acls.enabled if both clusters have an authorizer
# a-to-c: MirrorMaker only writes checkpoints for these groups; the engine commits their offsets on the destination
# a-to-c: Connect's groups are excluded, as in MirrorMaker, so sink connectors would lose their place in a failover; to keep it, remove connect-.* from groups.exclude
# a-to-c: MirrorMaker copies topic ACLs by default, and this mirror copies none; set acls.enabled if both clusters have an authorizer
# b-to-a: MirrorMaker only writes checkpoints for these groups; the engine commits their offsets on the destination
# b-to-a: MirrorMaker copies topic ACLs by default, and this mirror copies none; set acls.enabled if both clusters have an authorizer
# c-to-a: MirrorMaker only writes checkpoints for these groups; the engine commits their offsets on the destination
# c-to-a: Connect's groups are excluded, as in MirrorMaker, so sink connectors would lose their place in a failover; to keep it, remove connect-.* from groups.exclude
# c-to-a: MirrorMaker copies topic ACLs by default, and this mirror copies none; set acls.enabled if both clusters have an authorizer
# testdata/precedence.properties: b->a.groups.blacklist: not carried over: overridden by another key, not read by MirrorMaker in this place, or without a counterpart here
# testdata/precedence.properties: a->b.consumer.bootstrap.servers, a->b.source.cluster.bootstrap.servers, consumer.bootstrap.servers: not carried over; a mirror connects as MirrorMaker's consumer of the source does, which does not use these
# testdata/precedence.properties: b.bootstrap.servers: not carried over; give these to the engine beside b, in `serve --command-config`
# testdata/precedence.properties: b->a.emit.heartbeats.enabled, emit.heartbeats.enabled: not carried over; only MirrorMaker's own topics and workers need these
