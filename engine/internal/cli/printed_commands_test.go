package cli

import (
	"cmp"
	"errors"
	"fmt"
	"go/scanner"
	"go/token"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

var (
	printedCommand = regexp.MustCompile("`kafka-mirror ([^`]*)`")
	formatVerb     = regexp.MustCompile(`%(\[\d\])?s`)
	placeholder    = regexp.MustCompile(` [A-Z][A-Z_]+( |$)`)
)

// refusal returns why a command line would be refused before it is run, or would need editing.
func refusal(line string) error {
	if placeholder.MatchString(line) {
		return errors.New("it has a placeholder")
	}
	cmd, args, err := newRootCommand("1.2.3", io.Discard).Find(strings.Fields(line))
	if err != nil || slices.Equal(args, []string{"--help"}) {
		return err
	}
	return cmp.Or(cmd.ParseFlags(args), cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

// checkCommands returns how many commands the text has in backquotes.
func checkCommands(t *testing.T, place, text string) int {
	t.Helper()
	found := printedCommand.FindAllStringSubmatch(text, -1)
	for _, command := range found {
		// This one is mentioned as what should be running elsewhere.
		if err := refusal(command[1]); err != nil && command[1] != "serve" {
			t.Errorf("%s: %s does not run as printed: %v", place, command[0], err)
		}
	}
	return len(found)
}

func TestACommandThatDoesNotRunIsNoticed(t *testing.T) {
	for _, line := range []string{"start --rebuild", "start --mirror dr --topics", "offsets --mirror dr --at TIME", "halt", "create --mirror dr"} {
		if refusal(line) == nil {
			t.Errorf("%q is accepted", line)
		}
	}
}

func TestEveryCommandInAMessageRunsAsPrinted(t *testing.T) {
	// The remedies get their flags later, and have a test of their own. Help texts and schemas speak of commands in general.
	general := []string{"api/failure.go", "api/problem.go", "cli/lifecycle.go", "resources/mirror_status.go", "_schema.go", "_test.go"}
	var commands int
	for _, root := range []string{"../..", "../../../resources", "../../../provider"} {
		must.Succeed(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" || slices.ContainsFunc(general, func(end string) bool { return strings.HasSuffix(filepath.ToSlash(path), end) }) {
				return err
			}
			for _, text := range stringLiterals(t, path) {
				if !strings.Contains(text, "[a-z]") {
					commands += checkCommands(t, path, formatVerb.ReplaceAllString(text, "stop"))
				}
			}
			return nil
		}))
	}
	if commands == 0 {
		t.Error("no message with a command was found")
	}
}

func stringLiterals(t *testing.T, path string) (literals []string) {
	t.Helper()
	source, err := os.ReadFile(path)
	must.Succeed(t, err)
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile(path, -1, len(source)), source, nil, 0)
	for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
		if kind == token.STRING && text[0] == '"' {
			literals = append(literals, text)
		}
	}
	return literals
}

func TestEveryRemedyRunsAsPrintedForAnyNumberOfTopics(t *testing.T) {
	for _, topics := range []int{1, 500} {
		for _, kind := range api.ProblemKinds() {
			var problems []api.Problem
			for i := range topics {
				problems = append(problems, api.Problem{Kind: kind, Topic: fmt.Sprint("t", i)})
			}
			checkCommands(t, string(kind), api.SummarizeProblems("dr", problems)[0].Remedy)
		}
		for _, cause := range []api.Cause{
			api.CauseSourceUnavailable, api.CauseSourceClusterChanged, api.CauseSourceTopicDeleted, api.CauseDiverged,
			api.CauseLoop, api.CauseRecordsExpired, api.CauseBatchRefused,
		} {
			var rows []api.PartitionStatus
			for i := range topics {
				rows = append(rows, api.PartitionStatus{Topic: fmt.Sprint("t", i), State: api.StateFailed, Cause: cause})
			}
			failure := statusOf(rows).Failures()[0]
			checkCommands(t, string(cause), failure.Advice+cause.Remedy().OnStart+"`"+failure.Command+"`")
			if named := strings.Contains(failure.Command, " --topics t0"); named == cause.Retried() {
				t.Errorf("%s in %d topics gets %.100q", cause, topics, failure.Command)
			}
		}
	}
}

func TestTheStopOfATopicNamesItsWholeConsistencyGroup(t *testing.T) {
	status := statusOf([]api.PartitionStatus{{Topic: "transfers", State: api.StateFailed, Cause: api.CauseSourceTopicDeleted}})
	status.ConsistencyGroups = []api.ConsistencyStatus{{Topics: []string{"balances", "transfers"}}, {Topics: []string{"other"}}}
	out := runCommand(t, "describe", "--mirror", "dr", "--endpoint", answering(t, http.StatusOK, status)).stdout
	must.Mention(t, out, "kafka-mirror stop --mirror dr --topics balances,transfers --endpoint", "fails over as a whole")
}

func TestACommandInAnErrorGoesToTheSameEngine(t *testing.T) {
	endpoint := answering(t, http.StatusNotFound, api.Errorf(api.CodeMirrorNotFound, "see `kafka-mirror list` or `kafka-mirror stop --mirror dr`"))
	must.Mention(t, runCommand(t, "describe", "--mirror", "dr", "--endpoint", endpoint).stderr,
		"`kafka-mirror list --endpoint "+endpoint+"`", "`kafka-mirror stop --mirror dr --endpoint "+endpoint+"`")
}
