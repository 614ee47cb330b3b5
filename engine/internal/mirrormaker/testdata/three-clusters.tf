terraform {
  required_providers {
    kafka = {
      source = "terraform.local/kafka-mirror/kafka"
    }
  }
}

variable "vault_endpoint" {
  description = "The URL of the engine beside vault."
  type        = string
}

variable "vault_token" {
  description = "That engine's token, if it has any."
  type        = string
  sensitive   = true
  ephemeral   = true
  default     = null
}

provider "kafka" {
  alias    = "vault"
  endpoint = var.vault_endpoint
  token    = var.vault_token
}

variable "west_endpoint" {
  description = "The URL of the engine beside west."
  type        = string
}

variable "west_token" {
  description = "That engine's token, if it has any."
  type        = string
  sensitive   = true
  ephemeral   = true
  default     = null
}

provider "kafka" {
  alias    = "west"
  endpoint = var.west_endpoint
  token    = var.west_token
}

variable "east_endpoint" {
  description = "The URL of the engine beside east."
  type        = string
}

variable "east_token" {
  description = "That engine's token, if it has any."
  type        = string
  sensitive   = true
  ephemeral   = true
  default     = null
}

provider "kafka" {
  alias    = "east"
  endpoint = var.east_endpoint
  token    = var.east_token
}

variable "east_to_vault_ca_cert_file" {
  description = "The path of the certificates of the source's trust store, in PEM."
  type        = string
}

variable "east_to_vault_password" {
  description = "The password or secret of the source's user."
  type        = string
  sensitive   = true
  ephemeral   = true
}

resource "kafka_cluster_mirror" "east_to_vault" {
  provider           = kafka.vault
  name               = "east-to-vault"
  replication_factor = 3
  source = {
    bootstrap_servers = ["east-1.invalid:9093", "east-2.invalid:9093"]
    rack              = "eu-west-1a"
    tls = {
      ca_cert = file(var.east_to_vault_ca_cert_file)
    }
    sasl = {
      mechanism           = "SCRAM-SHA-512"
      username            = "mirror"
      password_wo         = var.east_to_vault_password
      password_wo_version = 1
    }
  }
  topics = {
    include = ["orders\\..*", "payments"]
    exclude = [".*[-.]internal", ".*\\.replica", "__.*", "\\..*", "(.*\\.)?heartbeats"]
  }
  groups = {
    include = []
  }
  configs = {
    mode = "check"
  }
}

variable "east_to_west_ca_cert_file" {
  description = "The path of the certificates of the source's trust store, in PEM."
  type        = string
}

variable "east_to_west_password" {
  description = "The password or secret of the source's user."
  type        = string
  sensitive   = true
  ephemeral   = true
}

resource "kafka_cluster_mirror" "east_to_west" {
  provider           = kafka.west
  name               = "east-to-west"
  topic_prefix       = "east."
  replication_factor = 3
  source = {
    bootstrap_servers = ["east-1.invalid:9093", "east-2.invalid:9093"]
    rack              = "eu-west-1a"
    tls = {
      ca_cert = file(var.east_to_west_ca_cert_file)
    }
    sasl = {
      mechanism           = "SCRAM-SHA-512"
      username            = "mirror"
      password_wo         = var.east_to_west_password
      password_wo_version = 1
    }
  }
  topics = {
    include = ["orders\\..*", "payments"]
    exclude = [".*[-.]internal", ".*\\.replica", "__.*", "\\..*", "(.*\\.)?heartbeats", "(.*\\.)?west\\..+"]
  }
  groups = {
    include  = [".*"]
    exclude  = ["console-consumer-.*"]
    interval = "10s"
  }
  acls = {
    enabled = true
    include = [{
      resource_type = "TOPIC"
    }]
    exclude = [{
      operation       = "WRITE"
      permission_type = "ALLOW"
    }]
  }
}

variable "west_to_east_ca_cert_file" {
  description = "The path of the certificates of the source's trust store, in PEM."
  type        = string
}

variable "west_to_east_client_cert_file" {
  description = "The path of the certificate chain of the source's key store, in PEM."
  type        = string
}

variable "west_to_east_client_key" {
  description = "The private key of the source's key store, in PEM and not encrypted."
  type        = string
  sensitive   = true
  ephemeral   = true
}

resource "kafka_cluster_mirror" "west_to_east" {
  provider           = kafka.east
  name               = "west-to-east"
  topic_prefix       = "west_"
  replication_factor = 3
  refresh_interval   = "30s"
  source = {
    bootstrap_servers = ["west.invalid:9093"]
    tls = {
      ca_cert                    = file(var.west_to_east_ca_cert_file)
      skip_hostname_verification = true
      client_cert                = file(var.west_to_east_client_cert_file)
      client_key_wo              = var.west_to_east_client_key
      client_key_wo_version      = 1
    }
  }
  topics = {
    include = [".*"]
    exclude = ["scratch-.*", ".*[-.]internal", "__.*", "\\..*", ".*_internal", "(.*_)?heartbeats", "(.*_)?east_.+"]
  }
  groups = {
    include = [".*"]
    exclude = ["console-consumer-.*", "connect-.*", "__.*"]
  }
  configs = {
    exclude = ["retention\\..*"]
  }
}

# east-to-vault: east.ssl.cipher.suites: not supported, so the engine connects to the source without them; check that this is safe enough
# east-to-vault: east->vault.emit.checkpoints.enabled: checkpoints are off, so no group's offsets follow, and consumers could not resume after a failover; set groups.include
# east-to-west: east.ssl.cipher.suites: not supported, so the engine connects to the source without them; check that this is safe enough
# east-to-west: east->west.sync.topic.acls.enabled: both clusters need an authorizer, and prefixed ACLs follow too. Remove the two rules to have group ACLs copied, and Write granted at a failover
# west-to-east: Connect's groups are excluded, as in MirrorMaker, so sink connectors would lose their place in a failover; to keep it, remove connect-.* from groups.exclude
# testdata/three-clusters.properties: vault->east.topics: not carried over, since the flow is not enabled
# testdata/three-clusters.properties: vault.bootstrap.servers: not carried over; give these to the engine beside vault, in `serve --command-config`
# testdata/three-clusters.properties: tasks.max: not carried over; only MirrorMaker's own topics and workers need these
# testdata/three-clusters.properties: east.consumer.fetch.max.bytes: not carried over; the engine tunes its own clients
