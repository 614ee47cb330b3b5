terraform {
  required_version = ">= 1.11"

  required_providers {
    kafka = { source = "terraform.local/kafka-mirror/kafka" }
  }
}

provider "kafka" {
  endpoint = var.engine
}

resource "kafka_cluster_mirror" "migration" {
  name   = "old-to-new"
  source = { bootstrap_servers = var.old_brokers }

  promote_quiet_period = var.promote_quiet_period
}

resource "kafka_mirror_topic" "this" {
  for_each = var.topics

  mirror = kafka_cluster_mirror.migration.name
  topic  = each.key
  state  = contains(var.moved, each.key) ? "promoted" : "mirroring"
}

check "ready_to_move" {
  data "kafka_mirror_status" "migration" {
    mirror = kafka_cluster_mirror.migration.name
  }

  assert {
    condition     = !contains(data.kafka_mirror_status.migration.partition_states, "FAILED")
    error_message = "A partition has failed; see `kafka-mirror describe --mirror old-to-new`."
  }

  assert {
    condition = alltrue([
      for topic in data.kafka_mirror_status.migration.topic_status :
      try(topic.lag < 1000, false) if topic.state == "mirroring"
    ])
    error_message = "A topic is still catching up, so its promotion would have to wait."
  }
}
