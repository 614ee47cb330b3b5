resource "kafka_mirror_topic" "payments" {
  mirror     = kafka_cluster_mirror.dr.name
  topic      = "payments"
  start_from = "2026-01-01T00:00:00Z"
}
