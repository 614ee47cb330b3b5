# Give this a root module of its own: beside the mirror, a dead source would block the apply that fails over.
data "kafka_mirror_doctor" "dr" {
  mirror = "east-to-west"

  lifecycle {
    postcondition {
      condition     = self.errors == 0
      error_message = join("\n", [for f in self.findings : "${f.check}: ${f.message}" if f.severity == "error"])
    }
  }
}
