variable "engine" {
  description = "URL of the engine beside the new cluster."
  type        = string
}

variable "old_brokers" {
  description = "Bootstrap servers of the old cluster."
  type        = list(string)
}

variable "topics" {
  description = "Every topic to migrate."
  type        = set(string)
}

variable "moved" {
  description = "The topics whose clients have been stopped, to continue on the new cluster. Keep it in version control."
  type        = set(string)
}

variable "promote_quiet_period" {
  description = "How long a topic must take no writes on the old cluster before it moves."
  type        = string
  default     = "10s"
}
