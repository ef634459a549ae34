package text

import (
	"strings"

	"hangdump/collect/internal/scan"
)

// splitGlued cuts a line short where another writer's begins in mid-line. It returns
// that rest, and the label that the rest has unless it brings its own. It leaves
// the keywords of what remains in in.hits.
func (in *input) splitGlued(l *line) (rest string, from *label) {
	in.hits = in.hits[:0]
	text := l.text
	if isNumbered(text) { // by far the most common line of a dump
		if at := nextFrame(text); at > 0 {
			l.text = text[:at]
			return text[at:], new(l.label)
		}
		return "", &unlabelled
	}

	if isLocal(text) && in.peek(&l.label).inDebugger() {
		return "", &unlabelled // the value of a variable may be any text
	}

	at, from := in.labelInside(text), &unlabelled
	if at < len(text) && l.rank >= 0 && !strings.HasPrefix(text[at:], "[rank") {
		from = &label{owner: owner{rank: l.rank}}
	}
	// The chunker has searched the line as the file has it. Search again unless text is the end of
	// a line in which it found nothing.
	if !strings.HasSuffix(in.quiet, text) {
		in.hits = in.grammar.openers.find(text[:at], in.hits)
	}
	for i, h := range in.hits {
		if end := h.at + len(errorStack); strings.HasPrefix(text[h.at:], errorStack) && end < at {
			at, from, in.hits = end, new(l.label), in.hits[:i+1] // a mailer has run the rows into their header
			break
		}
		if h.value == openerHead && h.at > 0 {
			at, from, in.hits = h.at, new(l.label), in.hits[:i]
			if before := text[:at]; len(before) > 2 && strings.HasSuffix(before, ": ") && scan.IsDigit(before[at-3]) {
				from = &unlabelled // its label has run into the other's last number
			}
			break
		}
	}
	if at == len(text) {
		return "", &unlabelled
	}
	l.text = trimBlanks(text[:at])
	return text[at:], from
}

// labelInside returns where "[host:pid] " or "[rank0]:" stands in mid-line, or
// the length of the text.
func (in *input) labelInside(text string) int {
	for at := 1; at < len(text); at++ {
		next := strings.IndexByte(text[at:], '[')
		if next < 0 {
			break
		}
		at += next
		inner, rest, ok := strings.Cut(text[at+1:min(len(text), at+160)], "]")
		if !ok {
			continue
		}
		if _, after, ok := numberAfter(inner, "rank"); ok && after == "" && strings.HasPrefix(rest, ":") {
			return at
		}
		who, ok := processLabel(inner)
		endsLine := ok && rest == "" && in.peek(&label{owner: who}) != in.unseen
		// So begin the lines of Open MPI's and UCX's signal handlers.
		if endsLine || ok && hasAnyPrefix(rest, " [", " **", " Signal", " Failing", " Caught") {
			return at
		}
	}
	return len(text)
}

// nextFrame returns where a second frame begins in a line that a mailer has
// reflowed, or 0.
func nextFrame(text string) int {
	at := strings.IndexByte(text[1:], '#') + 1
	if at == 0 || text[at-1] != ' ' {
		return 0
	}
	if n, rest, ok := scan.CutNumber(text[at+1:]); !ok || n != scan.Atoi(text[1:])+1 || !strings.HasPrefix(rest, " ") {
		return 0
	}
	return at
}
