check "standby" {
  data "kafka_mirror_status" "dr" {
    mirror = kafka_cluster_mirror.dr.name
  }

  assert {
    condition     = data.kafka_mirror_status.dr.failover.outlook == "works"
    error_message = data.kafka_mirror_status.dr.failover.summary
  }

  # An unknown recovery point is null, and fails the check.
  assert {
    condition     = try(data.kafka_mirror_status.dr.failover.at_stake.recovery_point_age_seconds <= 60, false)
    error_message = "A failover could lose more than 60 seconds. ${data.kafka_mirror_status.dr.failover.summary}"
  }

  assert {
    condition     = data.kafka_mirror_status.dr.partition_states == tolist(["MIRRORING"])
    error_message = "Partitions are ${join(", ", data.kafka_mirror_status.dr.partition_states)}."
  }

  assert {
    condition     = try(data.kafka_mirror_status.dr.max_lag < 10000, false)
    error_message = "The standby is behind, or its lag is unknown."
  }

  assert {
    condition     = alltrue([for group in data.kafka_mirror_status.dr.consistency_groups : group.guarantee == "exactly_once"])
    error_message = "A consistency group would not fail over exactly once."
  }
}
