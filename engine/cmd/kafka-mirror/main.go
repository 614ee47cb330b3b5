// Command kafka-mirror is the mirroring engine and its command-line client.
package main

import (
	"os"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/cli"
)

func main() { os.Exit(cli.Main()) }
