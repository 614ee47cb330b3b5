package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/coordinator"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/daemon"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/daemon/headroom"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clientprops"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clients"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/secrets"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/supervisor"
)

// minBufferBytes is one batch of Kafka's default size. It also catches a figure that was meant as MiB.
const minBufferBytes = 1 << 20

type serveFlags struct {
	servers, keyFiles     []string
	commandConfig, listen string
	logLevel, logFormat   string
	json                  bool
	// config takes the flags that need no reading or parsing.
	config daemon.Config
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run an engine beside a destination cluster",
		Long: "Run an engine beside a destination cluster. It serves every mirror into that\n" +
			"cluster and keeps its state there. Engines with one destination share the work.",
		Example: "  kafka-mirror serve --bootstrap-server west:9092\n" +
			"  kafka-mirror serve --bootstrap-server west:9093 --command-config west.properties --secret-key-file secret.key \\\n" +
			"    --listen :7979 --tls-cert-file api.crt --tls-key-file api.key --token-file tokens",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.resolve(cmd.ErrOrStderr()); err != nil {
				return err
			}
			if err := f.openListener(); err != nil {
				return err
			}
			f.config.Version = cmd.Root().Version
			headroom.Keep(cmd.Context())
			return daemon.Run(cmd.Context(), f.config)
		},
	}
	f.register(cmd)
	return cmd
}

func (f *serveFlags) register(cmd *cobra.Command) {
	flags, guard, allowed := cmd.Flags(), &f.config.API, &f.config.Allowed
	flags.SortFlags = false
	flags.StringSliceVar(&f.servers, "bootstrap-server", nil, "brokers of the destination, as `host:port`,...")
	flags.StringVar(&f.commandConfig, "command-config", "", "`file` of Java client properties for the destination")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:7979", "`host:port` of the API; beyond loopback it needs TLS and a token")
	flags.StringVar(&guard.Advertise, "advertise", "", "`URL` at which other engines reach this one (default: from --listen)")
	flags.StringVar(&guard.CertFile, "tls-cert-file", "", "PEM `file` with the API's certificate chain")
	flags.StringVar(&guard.KeyFile, "tls-key-file", "", "PEM `file` with the API's private key")
	flags.StringVar(&guard.CAFile, "tls-ca-file", "", "PEM `file` with the CA certificates that verify other engines")
	flags.StringVar(&guard.TokenFile, "token-file", "", "`file` of tokens that may do everything, one a line")
	flags.StringVar(&guard.ReadTokenFile, "read-token-file", "", "`file` of tokens that may only read and plan")
	flags.StringArrayVar(&f.keyFiles, "secret-key-file", nil, "`file` of keys for sources' secrets, 32 bytes in base64 a line; the first encrypts")
	flags.StringArrayVar(&allowed.Directories, "allow-source-dir", nil, "let API callers use the files in this `directory` as a source's credentials")
	flags.StringSliceVar(&allowed.Variables, "allow-source-env", nil, "let API callers use this environment `variable` as a source's password")
	flags.BoolVar(&allowed.CloudIdentity, "allow-cloud-identity", false, "let API callers use the engine's own AWS identity for a source")
	flags.Int64Var(&f.config.MaxBufferBytes, "max-buffer-bytes", supervisor.DefaultMaxBufferBytes, "`bytes` that all mirrors may have fetched and not yet appended")
	flags.BoolVar(&f.config.NoPartitionMetrics, "no-partition-metrics", false, "serve lag by topic only, without a series for each partition")
	flags.StringVar(&f.logLevel, "log-level", "info", "`level`: debug, info, warn or error")
	flags.StringVar(&f.logFormat, "log-format", "text", "`format`: text or json")
	flags.BoolVar(&f.json, "json", false, "the same as --log-format json")
	cmd.MarkFlagsMutuallyExclusive("json", "log-format")
	flags.StringVar(&f.config.StateTopic, "state-topic", coordinator.DefaultTopic, "name of the state topic")
	flags.Int32Var(&f.config.Shards, "shards", coordinator.DefaultShards, "partitions of a new state topic")
	flags.Lookup("state-topic").Hidden, flags.Lookup("shards").Hidden = true, true
}

// resolve completes f.config, so that every bad flag is reported before anything starts.
func (f *serveFlags) resolve(logs io.Writer) error {
	if err := f.resolveLogs(logs); err != nil {
		return err
	}
	if f.config.MaxBufferBytes < minBufferBytes {
		return fmt.Errorf("--max-buffer-bytes is in bytes, and at least %d", minBufferBytes)
	}
	var err error
	if f.config.Keys, err = secrets.ReadKeys(f.keyFiles...); err != nil {
		return fmt.Errorf("--secret-key-file: %w", err)
	}
	for i, directory := range f.config.Allowed.Directories {
		if info, err := os.Stat(directory); err != nil || !info.IsDir() {
			return fmt.Errorf("--allow-source-dir: %s is not a directory", directory)
		}
		if f.config.Allowed.Directories[i], err = filepath.Abs(directory); err != nil {
			return fmt.Errorf("--allow-source-dir: %w", err)
		}
	}
	return f.resolveDestination()
}

func (f *serveFlags) openListener() error {
	address, err := net.ResolveTCPAddr("tcp", f.listen)
	if err != nil {
		return fmt.Errorf("--listen needs host:port: %w", err)
	}
	if err := f.config.API.Permits(address); err != nil {
		return err
	}
	if f.config.Listener, err = net.ListenTCP("tcp", address); err != nil {
		return fmt.Errorf("%w; choose a free host:port with --listen", err)
	}
	return nil
}

func (f *serveFlags) resolveLogs(logs io.Writer) error {
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil {
		return fmt.Errorf("--log-level is debug, info, warn or error, not %q", f.logLevel)
	}
	format := strings.ToLower(f.logFormat)
	if format != "text" && format != "json" {
		return fmt.Errorf("--log-format is text or json, not %q", f.logFormat)
	}
	at := func(level slog.Level) *slog.Logger {
		if f.json || format == "json" {
			return slog.New(slog.NewJSONHandler(logs, &slog.HandlerOptions{Level: level}))
		}
		return slog.New(slog.NewTextHandler(logs, &slog.HandlerOptions{Level: level}))
	}
	// No level hides who changed what.
	f.config.Log, f.config.API.Audit = at(level), at(slog.LevelInfo)
	return nil
}

func (f *serveFlags) resolveDestination() error {
	if len(f.servers) == 0 && f.commandConfig == "" {
		return errors.New("give the destination's brokers with --bootstrap-server")
	}
	settings := api.Source{BootstrapServers: clientprops.Servers(strings.Join(f.servers, ","))}
	if f.commandConfig != "" {
		var warnings []string
		var err error
		if settings, warnings, err = clientprops.ReadClient(f.commandConfig, settings.BootstrapServers); err != nil {
			return fmt.Errorf("--command-config: %w", err)
		}
		if settings.Rack != "" {
			warnings = append(warnings, "client.rack has no effect on the destination, where the engine uses only the leaders")
		}
		for _, warning := range warnings {
			f.config.Log.Warn(warning, "file", f.commandConfig)
		}
	}
	var err error
	f.config.Destination, err = clients.Own(settings)
	if fault, ok := errors.AsType[*api.SourceError](err); ok {
		if fault.Field == "bootstrapServers" {
			return fmt.Errorf("--bootstrap-server: %s", fault.Message)
		}
		return fmt.Errorf("--command-config: %w", clientprops.Reword(fault))
	}
	return err
}
