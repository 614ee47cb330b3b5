apiVersion: v2
name: kafka-mirror
description: Engines that mirror Kafka topics into one destination cluster, at identical offsets
type: application
version: 0.1.0
kubeVersion: ">=1.21.0-0"
