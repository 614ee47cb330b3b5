terraform {
  required_version = ">= 1.11"

  required_providers {
    kafka = { source = "terraform.local/kafka-mirror/kafka" }
  }
}

# A provider connects only when it has a resource, so east's may be down
# during a failover.
provider "kafka" {
  alias    = "east"
  endpoint = var.east.engine
}

provider "kafka" {
  alias    = "west"
  endpoint = var.west.engine
}

resource "kafka_cluster_mirror" "east_to_west" {
  provider = kafka.west
  count    = var.phase == "failed_back" ? 0 : 1

  name   = "east-to-west"
  source = { bootstrap_servers = var.east.brokers }
  topics = { include = var.topics }
  acls   = { enabled = var.acls }

  withhold_existing_writes = var.acls
  failover_offset_gap      = var.failover_offset_gap == "" ? null : var.failover_offset_gap

  state               = var.phase == "normal" ? "mirroring" : "stopped"
  deletion_protection = var.phase == "normal"
}

resource "kafka_cluster_mirror" "west_to_east" {
  provider = kafka.east
  count    = contains(["failing_back", "failed_back"], var.phase) ? 1 : 0

  name   = "west-to-east"
  source = { bootstrap_servers = var.west.brokers }
  topics = { include = var.topics }
  acls   = { enabled = var.acls }

  withhold_existing_writes = var.acls
  rebuild_version          = var.rebuild ? 1 : 0
  promote_quiet_period     = var.promote_quiet_period

  state               = var.phase == "failed_back" ? "promoted" : "mirroring"
  deletion_protection = var.phase == "failing_back"
}

# West copies its own topics under a prefix, while east_to_west keeps running.
resource "kafka_cluster_mirror" "drill" {
  provider = kafka.west
  count    = var.drill == "off" ? 0 : 1

  name   = "drill"
  source = { bootstrap_servers = var.west.brokers }
  topics = { include = var.topics }
  acls   = { enabled = var.acls }

  topic_prefix      = "drill."
  group_prefix      = "drill."
  delete_on_destroy = true

  state = var.drill == "failed_over" ? "stopped" : "mirroring"
}
