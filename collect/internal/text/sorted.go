package text

import (
	"strings"

	"hangdump/collect/internal/scan"
)

// areRanksInOrder reports whether labels that begin as a counter's are ranks all the same:
// the ranks print in turn, or somebody has sorted their last lines. Then labels or lines recur.
func areRanksInOrder(head string) bool {
	const sampled = 2048 // lines
	labels, texts, lines, depth := map[int]bool{}, map[string]bool{}, 0, 0
	for raw := range strings.Lines(head) {
		raw, quoting := unquote(strings.TrimSuffix(raw, "\n"))
		n, text, ok := scan.CutNumber(strings.TrimLeft(raw, "[ \t"))
		if !ok || !hasAnyPrefix(text, ":", "]") {
			continue
		}
		if text = trimBlanks(text[1:]); text == "" || (Line{Text: text}).IsFrame() || likeness(text) != noFrame || lines == sampled {
			break
		}
		if lines > 0 && quoting != depth { // a quotation counts anew
			break
		}
		if depth = quoting; labels[n] {
			return true
		}
		labels[n], texts[withoutOwnRank(text, n)], lines = true, true, lines+1
	}
	return lines > 2 && 2*len(texts) <= lines+1
}

// withoutOwnRank cuts a line short at "rank 3", if that is its label's number.
func withoutOwnRank(text string, rank int) string {
	words := scan.AppendTokens(nil, text, scan.Runs)
	for i, t := range words {
		if next := scan.At(words, i+1); isRankWord(t.Lower) && next.IsNumber() && scan.Atoi(next.Text) == rank {
			return text[:len(text)-len(t.Rest)] + next.Rest
		}
	}
	return text
}
