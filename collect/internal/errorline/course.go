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
}

// PassesOn reports whether an error only tells of an earlier one.
func PassesOn(line string) bool { return holdsAny(line, passingOn...) }

// BlamesAnother reports whether a rank only gives up because another has failed.
func BlamesAnother(line string) bool {
	return holdsAny(line, "another rank", "another process", "another task", "other ranks", "other processes", "remote rank failed")
}

func holdsAny(line string, phrases ...string) bool {
	line = strings.ToLower(line)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(line, phrase) })
}

// IsStop reports whether a line ends as Fortran's STOP does with a code other than 0.
func IsStop(line string) bool {
	at := strings.LastIndex(line, "STOP ")
	if at < 0 || at > 0 && line[at-1] != ' ' {
		return false
	}
	code := strings.TrimSpace(line[at+len("STOP "):])
	return scan.All(code, scan.IsDigit) && scan.Atoi(code) != 0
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
		isEnd := !t.Is("exiting", "terminating", "stopping") || i+1 == len(tokens) || strings.TrimSpace(t.Marks()) != "" ||
			tokens[i+1].Is("now", "due", "because", "with", "program", "run", "simulation") // and not "exiting the loop"
		if t.Is(words...) && !isPlainWord && isEnd && !scan.At(tokens, i-1).Is("non", "not", "no") {
			return true
		}
	}
	return false
}
