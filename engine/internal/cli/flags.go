package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/secrets"
)

// engineFlags are those of every command that calls an engine. The token has
// no flag of its own, because other users can read a command line.
type engineFlags struct {
	endpoint, tokenFile, caCertFile string
	json                            bool
}

func (f *engineFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(nonEmpty{&f.endpoint}, "endpoint", "the engine's `URL` (default $"+api.EndpointVariable+", or "+api.DefaultEndpoint+")")
	flags.Var(nonEmpty{&f.tokenFile}, "token-file", "a `FILE` with the API token (default: the token in $"+api.TokenVariable+")")
	flags.Var(nonEmpty{&f.caCertFile}, "ca-cert-file", "a PEM `FILE` with the CA certificates to trust for an https endpoint")
	flags.BoolVar(&f.json, "json", false, "print JSON")
}

func (f *engineFlags) client() (*api.Client, error) {
	config := api.ClientConfig{
		Endpoint: cmp.Or(f.endpoint, os.Getenv(api.EndpointVariable), api.DefaultEndpoint),
		Token:    os.Getenv(api.TokenVariable),
	}
	if f.tokenFile != "" {
		token, err := secrets.ReadToken(f.tokenFile)
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
		config.Token = token
	}
	if f.caCertFile != "" {
		pem, err := secrets.ReadFile(f.caCertFile)
		if err != nil {
			return nil, fmt.Errorf("--ca-cert-file: %w", err)
		}
		// An empty file must be refused, not read as a request for the system's CA certificates.
		config.CACert = secrets.Text(pem) + "\n"
	}
	return api.NewClient(config)
}

// engineFlagsOf returns those that a command was given.
func engineFlagsOf(cmd *cobra.Command) engineFlags {
	given := func(name string) string {
		value, _ := cmd.Flags().GetString(name)
		return value
	}
	return engineFlags{endpoint: given("endpoint"), tokenFile: given("token-file"), caCertFile: given("ca-cert-file")}
}

// flags is the end of a command line that goes to the same engine as the one that is running.
func (f *engineFlags) flags() (line string) {
	for _, flag := range [][]string{{"--endpoint", f.endpoint}, {"--token-file", f.tokenFile}, {"--ca-cert-file", f.caCertFile}} {
		if flag[1] != "" {
			line += " " + shellescape.QuoteCommand(flag)
		}
	}
	return line
}

// commandLine is a command to copy into a shell.
func (f *engineFlags) commandLine(args ...string) string {
	return "kafka-mirror " + shellescape.QuoteCommand(args) + f.flags()
}

var clientCommand = regexp.MustCompile("`kafka-mirror (list|describe|diverged|[a-z]+ --mirror )[^`]*")

// addressed points the commands that a text gives at the same engine.
func (f *engineFlags) addressed(text string) string {
	return clientCommand.ReplaceAllStringFunc(text, func(command string) string { return strings.TrimSuffix(command, f.flags()) + f.flags() })
}

// The most that a terminal is shown without --all.
const (
	terminalRows  = 60
	terminalNotes = 10
)

// allFlag lifts the limits on what a terminal is shown. A pipe or a file always gets everything.
type allFlag bool

func (f *allFlag) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar((*bool)(f), "all", false, "on a terminal, list every partition and note, however many")
}

func (f *allFlag) limits(p printer) (rows, notes int) {
	if *f || p.width == unlimited {
		return unlimited, unlimited
	}
	return terminalRows, terminalNotes
}

// selection is a mirror, and some of its topics or, without any, all.
type selection struct {
	mirror string
	topics []string
}

func (s *selection) String() string {
	if len(s.topics) == 0 {
		return "mirror " + s.mirror
	}
	return strings.Join(s.topics, ", ") + " of mirror " + s.mirror
}

func (s *selection) register(cmd *cobra.Command) {
	s.registerMirror(cmd)
	s.registerTopics(cmd, "only these topics")
}

func (s *selection) registerMirror(cmd *cobra.Command) {
	cmd.Flags().Var(nonEmpty{&s.mirror}, "mirror", "the mirror's `NAME` (required)")
	cobra.CheckErr(cmd.MarkFlagRequired("mirror"))
}

func (s *selection) registerTopics(cmd *cobra.Command, usage string) {
	cmd.Flags().Var(patternList{&s.topics}, "topics", usage+": a `LIST` of names or patterns, with commas between them")
}

var errEmpty = errors.New("it is empty")

// nonEmpty is a string flag that refuses "". An unset shell variable must not
// send a command to the default engine.
type nonEmpty struct{ value *string }

func (nonEmpty) Type() string     { return "string" }
func (f nonEmpty) String() string { return *f.value }

func (f nonEmpty) Set(text string) error {
	if text == "" {
		return errEmpty
	}
	*f.value = text
	return nil
}

// patternList is a flag that may be repeated. It refuses "", which would widen
// a command to the whole mirror.
type patternList struct{ patterns *[]string }

func (patternList) Type() string     { return "list" }
func (f patternList) String() string { return strings.Join(*f.patterns, ",") }

func (f patternList) Set(text string) error {
	for _, pattern := range splitPatterns(text) {
		if pattern = strings.TrimSpace(pattern); pattern == "" {
			return errors.New("a name is empty; leave the flag out to cover the whole mirror")
		}
		if err := api.ValidatePattern(pattern); err != nil {
			return err
		}
		*f.patterns = append(*f.patterns, pattern)
	}
	return nil
}

// splitPatterns splits at commas, but not at one inside a repetition such as {1,3}.
func splitPatterns(text string) []string {
	var patterns []string
	open := false
	for part := range strings.SplitSeq(text, ",") {
		if open {
			patterns[len(patterns)-1] += "," + part
		} else {
			patterns = append(patterns, part)
		}
		last := patterns[len(patterns)-1]
		open = strings.LastIndex(last, "{") > strings.LastIndex(last, "}")
	}
	return patterns
}
