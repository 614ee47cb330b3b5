package api

import (
	"regexp"
	"slices"
	"strings"
)

// Line returns the command as it is typed, for some of a mirror's topics or, without any, all. Names need no quotes.
func (c Command) Line(mirror string, topics ...string) string {
	line := "kafka-mirror " + string(c) + " --mirror " + mirror
	if len(topics) > 0 {
		line += " --topics " + strings.Join(topics, ",")
	}
	return line
}

var commandInText = regexp.MustCompile("`kafka-mirror ([a-z]+)([^`]*`)")

// Addressed fills the mirror and any topics into each [Command] that a text gives in backquotes without a mirror.
func Addressed(text, mirror string, topics ...string) string {
	return commandInText.ReplaceAllStringFunc(text, func(quoted string) string {
		parts := commandInText.FindStringSubmatch(quoted)
		command, rest := Command(parts[1]), parts[2]
		if !slices.Contains(Commands(), command) || strings.Contains(rest, " --mirror ") {
			return quoted
		}
		return "`" + command.Line(mirror, topics...) + rest
	})
}
