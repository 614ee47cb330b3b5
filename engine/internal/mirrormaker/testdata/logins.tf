terraform {
  required_providers {
    kafka = {
      source = "terraform.local/kafka-mirror/kafka"
    }
  }
}

variable "_1st_site_to_west_topic_prefix" {
  description = "What the names of the copies begin with, or null to keep the source's names."
  type        = string
}

variable "_1st_site_to_west_bootstrap_servers" {
  description = "Brokers of the source, each as host:port."
  type        = list(string)
}

variable "_1st_site_to_west_username" {
  description = "The username, which MirrorMaker's configuration does not show."
  type        = string
}

variable "_1st_site_to_west_password" {
  description = "The password or secret of the source's user."
  type        = string
  sensitive   = true
  ephemeral   = true
}

variable "_1st_site_to_west_topics" {
  description = "The topics to mirror, as RE2 patterns. MirrorMaker's selection could not be carried over."
  type        = list(string)
}

resource "kafka_cluster_mirror" "_1st_site_to_west" {
  name         = "1st-site-to-west"
  topic_prefix = var._1st_site_to_west_topic_prefix
  source = {
    bootstrap_servers = var._1st_site_to_west_bootstrap_servers
    client_id         = "mm2"
    tls = {
      min_version = "TLSv1.3"
    }
    sasl = {
      mechanism           = "PLAIN"
      username            = var._1st_site_to_west_username
      password_wo         = var._1st_site_to_west_password
      password_wo_version = 1
    }
  }
  topics = {
    include = var._1st_site_to_west_topics
    exclude = [".*[-.]internal", ".*\\.replica", "__.*", "\\..*", "(.*\\.)?heartbeats", "(.*\\.)?west\\..+"]
  }
  groups = {
    include = []
  }
}

variable "hidden_to_west_username" {
  description = "The username, which MirrorMaker's configuration does not show."
  type        = string
}

variable "hidden_to_west_password" {
  description = "The password or secret of the source's user."
  type        = string
  sensitive   = true
  ephemeral   = true
}

variable "hidden_to_west_token_url" {
  description = "The token_url, which MirrorMaker's configuration does not show."
  type        = string
}

resource "kafka_cluster_mirror" "hidden_to_west" {
  name         = "hidden-to-west"
  topic_prefix = "hidden."
  source = {
    bootstrap_servers = ["hidden.invalid:9093"]
    tls               = {}
    sasl = {
      mechanism           = "OAUTHBEARER"
      username            = var.hidden_to_west_username
      password_wo         = var.hidden_to_west_password
      password_wo_version = 1
      oauth = {
        token_url = var.hidden_to_west_token_url
      }
    }
  }
  topics = {
    include = [".*"]
    exclude = [".*[-.]internal", ".*\\.replica", "__.*", "\\..*", "(.*\\.)?heartbeats", "(.*\\.)?west\\..+"]
  }
  groups = {
    include = []
  }
}

variable "kerberos_to_west_krb5_conf_file" {
  description = "The path of the krb5.conf."
  type        = string
}

variable "kerberos_to_west_keytab" {
  description = "The keytab of the source's principal, in base64."
  type        = string
  sensitive   = true
  ephemeral   = true
}

resource "kafka_cluster_mirror" "kerberos_to_west" {
  name         = "kerberos-to-west"
  topic_prefix = "kerberos."
  source = {
    bootstrap_servers = ["kerberos.invalid:9093"]
    tls               = {}
    sasl = {
      mechanism = "GSSAPI"
      username  = "mm2@EXAMPLE.COM"
      kerberos = {
        config            = file(var.kerberos_to_west_krb5_conf_file)
        service_name      = "kafka"
        keytab_wo         = var.kerberos_to_west_keytab
        keytab_wo_version = 1
      }
    }
  }
  topics = {
    include = [".*"]
    exclude = [".*[-.]internal", ".*\\.replica", "__.*", "\\..*", "(.*\\.)?heartbeats", "(.*\\.)?west\\..+"]
  }
  groups = {
    include = []
  }
}

variable "msk_to_west_password" {
  description = "The password or secret of the source's user."
  type        = string
  sensitive   = true
  ephemeral   = true
}

variable "msk_to_west_session_token" {
  description = "The session token of the source's temporary keys."
  type        = string
  sensitive   = true
  ephemeral   = true
}

resource "kafka_cluster_mirror" "msk_to_west" {
  name         = "msk-to-west"
  topic_prefix = "msk."
  source = {
    bootstrap_servers = ["msk.invalid:9098"]
    tls               = {}
    sasl = {
      mechanism           = "AWS_MSK_IAM"
      username            = "id"
      password_wo         = var.msk_to_west_password
      password_wo_version = 1
      aws = {
        role_arn         = "arn:aws:iam::1:role/mirror"
        region           = "aws-global"
        session_token_wo = var.msk_to_west_session_token
      }
    }
  }
  topics = {
    include = [".*"]
    exclude = [".*[-.]internal", ".*\\.replica", "__.*", "\\..*", "(.*\\.)?heartbeats", "(.*\\.)?west\\..+"]
  }
  groups = {
    include = []
  }
}

# 1st-site-to-west: 1st-site.sasl.jaas.config: the source's JAAS configuration is not in the file, so its user and secret are variables; add any other option of it yourself
# 1st-site-to-west: 1st-site.bootstrap.servers: this is not a list of host:port, so bootstrap_servers is a variable
# 1st-site-to-west: 1st-site.consumer.client.id: MirrorMaker adds its flow and task to this ID, and the engine uses it as it is; check the source's quotas
# 1st-site-to-west: 1st-site->west.replication.policy.class: only this Java class knows the names of the copies, so topic_prefix is a variable
# 1st-site-to-west: 1st-site->west.topics: this is too long, or is not the same pattern in RE2, which has no lookahead and needs ".*" for any text; topics.include is a variable for you to set
# 1st-site-to-west: emit.checkpoints.enabled: checkpoints are off, so no group's offsets follow, and consumers could not resume after a failover; set groups.include
# hidden-to-west: the source's JAAS configuration is not in the file, so its user and secret are variables; add any other option of it yourself
# hidden-to-west: emit.checkpoints.enabled: checkpoints are off, so no group's offsets follow, and consumers could not resume after a failover; set groups.include
# kerberos-to-west: emit.checkpoints.enabled: checkpoints are off, so no group's offsets follow, and consumers could not resume after a failover; set groups.include
# msk-to-west: emit.checkpoints.enabled: checkpoints are off, so no group's offsets follow, and consumers could not resume after a failover; set groups.include
# testdata/logins.properties: west.bootstrap.servers: not carried over; give these to the engine beside west, in `serve --command-config`
# testdata/logins.properties: config.providers, config.providers.file.class: not carried over; what a provider supplies is a variable
