package text

import (
	"slices"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// hangWarnings reads what any library says of a hang in a warning or an error:
// "MPICH WARNING: ... suspects a hang", "Warning: no progress for 300 s, possible deadlock".
func hangWarnings() format {
	var patterns []pattern
	for _, key := range []string{
		" hang", " hung", "eadlock", "EADLOCK", "livelock", " stuck", " stalled", "o progress", "make progress", "making progress",
	} {
		patterns = append(patterns, pattern{
			kind: snapshot.HangWarning, key: key, open: true, own: true, then: keepIfOnHang,
			form: `(^(PE|[Rr]ank) {rank}:.*?)?(WARN|ERROR|FATAL|[Ww]arning[:\]!]|[Ee]rror[:\]!]).*` + key,
		})
	}
	return format{patterns: patterns}
}

// ofLibrary fits the names of the libraries in which ranks wait, and of their settings.
var ofLibrary = lazily(ofTransport + `|(?i:mpich|pmix?\b|gasnet|shmem|hcoll|[nr]ccl)|\b[A-Z]+(_[A-Z\d]+){2,}\b`)

// keepIfOnHang drops a line that is no library's, whose key is only part of a word, or that
// tells how a hang is avoided. It is then the program's output like any other.
func keepIfOnHang(st *stream, _ *match, e *event) {
	words := scan.AppendTokens(nil, e.Text, scan.Words)
	at := slices.IndexFunc(words, func(t scan.Token) bool {
		return t.Is("hang", "hangs", "hung", "deadlock", "deadlocked", "livelock", "stuck", "stalled", "progress") ||
			t.Is("hanging") && !strings.HasPrefix(t.Rest, " node") // of a mesh
	})
	isPrecaution := func(t scan.Token) bool { return t.Is("avoid", "prevent", "can", "could", "if", "potentially") }
	if at < 0 || slices.ContainsFunc(words[max(0, at-5):at], isPrecaution) || !ofLibrary().MatchString(e.Text) {
		e.Kind = ""
		st.in.tail.Output.note(&st.in.message.line)
	}
}
