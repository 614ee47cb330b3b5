terraform import kafka_mirror_topic.payments east-to-west/payments
