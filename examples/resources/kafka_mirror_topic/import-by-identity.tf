import {
  to       = kafka_mirror_topic.payments
  identity = { mirror = "east-to-west", topic = "payments" }
}
