# Mirrors the topics of `kafka-mirror sandbox`. To fail over, apply with -var state=stopped.

terraform {
  required_version = ">= 1.11"

  required_providers {
    kafka = { source = "terraform.local/kafka-mirror/kafka" }
  }
}

variable "engine" {
  description = "The engine beside the destination."
  type        = string
  default     = "http://127.0.0.1:7979"
}

variable "source_server" {
  description = "A broker of the source."
  type        = string
  default     = "127.0.0.1:19092"
}

variable "state" {
  description = "mirroring, paused, promoted or stopped."
  type        = string
  default     = "mirroring"
}

provider "kafka" {
  endpoint = var.engine
}

resource "kafka_cluster_mirror" "demo" {
  name   = "demo"
  source = { bootstrap_servers = [var.source_server] }
  groups = { interval = "1s" }
  state  = var.state
}

resource "kafka_mirror_topic" "demo" {
  for_each = toset(["orders", "payments"])

  mirror = kafka_cluster_mirror.demo.name
  topic  = each.key
}
