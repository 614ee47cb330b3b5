terraform {
  required_providers {
    kafka = { source = "terraform.local/kafka-mirror/kafka" }
  }
}

provider "kafka" {
  endpoint = "http://127.0.0.1:7979"
}
