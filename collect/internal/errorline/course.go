package errorline

import (
	"slices"
	"strings"

	"hangdump/collect/internal/scan"
)

// passingOn are the words with which a caller hands on an error that it was given.
var passingOn = []string{
	"passing error", "returned error", "returned an error", "returned with error", "did not return", "called from", "called by",
	"propagat", "see above", "previous error", "earlier error", "error above", "errors above", "traceback", "backtrace",
	"another rank", "another process", "another task", "other rank", "other process",
}

// PassesOn reports whether an error only tells of an earlier one.
func PassesOn(line string) bool {
	line = strings.ToLower(line)
	return !strings.Contains(line, "fatal called") && // WRF's first line
		slices.ContainsFunc(passingOn, func(words string) bool { return strings.Contains(line, words) })
}

// GivesUp reports whether an error, or a line just below it, says that the program does not go on.
func GivesUp(line string) bool {
	return says(line, "fatal", "critical", "panic", "abort", "aborted", "aborting", "stop", "stopping", "exiting", "terminating", "quitting")
}

// GoesOn reports whether an error, or the line below it, says that the program gets over it.
func GoesOn(line string) bool {
	return says(line, "retry", "retrying", "continuing", "ignored", "ignoring", "skipping", "fallback", "falling", "recovered", "recovering")
}

func says(line string, words ...string) bool {
	var room [32]scan.Token
	tokens := scan.AppendTokens(room[:0], line, scan.Words)
	for i, t := range tokens {
		isPlainWord := t.Is("critical", "stop") && t.Text != strings.ToUpper(t.Text) && !scan.At(tokens, i+1).Is("error")
		if t.Is(words...) && !isPlainWord && !scan.At(tokens, i-1).Is("non", "not", "no") {
			return true
		}
	}
	return false
}
