// Command kafka-mirror is the mirroring engine and its command-line client.
package main

import (
	"os"
	"runtime/debug"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/cli"
)

// version is set by a release, with -X main.version=.
var version string

func main() { os.Exit(cli.Main(buildVersion())) }

// buildVersion falls back on what Go derives from the module or the checkout.
func buildVersion() string {
	if version != "" {
		return version
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
