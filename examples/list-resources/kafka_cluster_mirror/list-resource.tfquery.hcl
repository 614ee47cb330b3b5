list "kafka_cluster_mirror" "all" {
  provider = kafka
}

list "kafka_cluster_mirror" "failed_over" {
  provider = kafka

  config {
    names  = ["east-.*"]
    states = ["promoted", "stopped"]
  }
}
