import {
  to       = kafka_cluster_mirror.dr
  identity = { name = "east-to-west" }
}
