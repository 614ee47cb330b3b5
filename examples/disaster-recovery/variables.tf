variable "phase" {
  description = "Where the runbook stands. Keep it in version control: it has no default, so that no run can fall back to an earlier phase."
  type        = string

  validation {
    condition     = contains(["normal", "failed_over", "failing_back", "failed_back"], var.phase)
    error_message = "The phases are normal, failed_over, failing_back and failed_back, in that order."
  }
}

variable "drill" {
  description = "Where a drill stands. It changes nothing in the phase."
  type        = string
  default     = "off"

  validation {
    condition     = contains(["off", "copying", "failed_over"], var.drill)
    error_message = "A drill goes from off to copying, to failed_over, and back to off."
  }
}

variable "rebuild" {
  description = "Lets one apply of failing_back delete and copy again the topics that east cannot keep. Give it with -var, and never store it."
  type        = bool
  default     = false
}

variable "east" {
  description = "The primary cluster, and the URL of the engine beside it."
  type        = object({ brokers = list(string), engine = string })
}

variable "west" {
  description = "The standby cluster, and the URL of the engine beside it."
  type        = object({ brokers = list(string), engine = string })
}

variable "topics" {
  description = "Patterns of the topics to protect."
  type        = list(string)
}

variable "acls" {
  description = "Syncs ACLs, so that applications can write only to the cluster that is the primary. Both clusters need an authorizer."
  type        = bool
  default     = true
}

variable "promote_quiet_period" {
  description = "How long west must take no writes before east takes over again."
  type        = string
  default     = "10s"
}

variable "failover_offset_gap" {
  description = "For how long producers may still write to east after a failover. West skips those offsets, and the failback keeps east's topics. Empty is no gap."
  type        = string
  default     = "60s"
}
