list "kafka_mirror_topic" "orders" {
  provider = kafka
  limit    = 1000

  config {
    mirrors = ["east-to-west"]
    topics  = ["payments", "orders\\..*"]
  }
}
