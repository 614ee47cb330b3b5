package api

import "slices"

// topicsInCommand is the most topics that a remedy's command names.
const topicsInCommand = 10

// ProblemSummary stands for all of a mirror's problems of one kind, in a size that does not grow with their number.
type ProblemSummary struct {
	Kind ProblemKind
	// Facts joins the first few details, and counts the rest.
	Facts string
	// Remedy is [ProblemKind.Remedy] with the mirror and the topics filled into its commands.
	Remedy string
}

// String returns the headline, the facts and the remedy as sentences.
func (s ProblemSummary) String() string { return s.Kind.Summary() + ": " + s.Text() }

// Text returns the facts and the remedy, to follow a colon.
func (s ProblemSummary) Text() string {
	if s.Remedy == "" {
		return s.Facts + "."
	}
	return s.Facts + ". " + s.Remedy + "."
}

// SummarizeProblems returns one summary for each kind, the most severe first.
func SummarizeProblems(mirror string, problems []Problem) []ProblemSummary {
	var summaries []ProblemSummary
	for rest := SortProblems(slices.Clone(problems)); len(rest) > 0; {
		kind := rest[0].Kind
		var details, topics []string
		for ; len(rest) > 0 && rest[0].Kind == kind; rest = rest[1:] {
			details, topics = append(details, rest[0].Detail), append(topics, rest[0].Topic)
		}
		if topics = slices.Compact(topics); len(topics) > topicsInCommand || slices.Contains(topics, "") {
			topics = nil
		}
		summaries = append(summaries, ProblemSummary{kind, Some(details, "; "), Addressed(kind.Remedy(), mirror, topics...)})
	}
	return summaries
}

// ProblemsOf returns the problems of the topics, and those of the mirror as a whole.
func ProblemsOf(problems []Problem, topics []string) []Problem {
	sorted := slices.Sorted(slices.Values(topics))
	return slices.DeleteFunc(slices.Clone(problems), func(p Problem) bool {
		_, found := slices.BinarySearch(sorted, p.Topic)
		return !found && p.Topic != ""
	})
}

// WarningsBesideProblems returns the topic's warnings, less those that [MirrorStatus.Problems] repeats.
func (s MirrorStatus) WarningsBesideProblems(topic TopicStatus) []string {
	return slices.DeleteFunc(slices.Clone(topic.Warnings), func(warning string) bool {
		return slices.ContainsFunc(s.Problems, func(p Problem) bool { return p.Topic == topic.Topic && p.Detail == warning })
	})
}
