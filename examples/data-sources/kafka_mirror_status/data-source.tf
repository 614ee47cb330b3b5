check "standby" {
  data "kafka_mirror_status" "dr" {
    mirror = kafka_cluster_mirror.dr.name
  }

  assert {
    condition     = data.kafka_mirror_status.dr.partition_states == tolist(["MIRRORING"])
    error_message = "Partitions are ${join(", ", data.kafka_mirror_status.dr.partition_states)}."
  }

  assert {
    condition     = try(data.kafka_mirror_status.dr.max_lag < 10000, false)
    error_message = "The standby is behind, or its lag is unknown."
  }
}
