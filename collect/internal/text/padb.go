package text

import (
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/ranges"
)

// padb reads the stack trees of the parallel debugger padb.
func padb() format {
	return format{ownsNumber: numbersBranch, ownsBracket: isSetOfOne, rules: []rule{
		{first: "S", starts: beginning("Stack trace(s) for thread"), read: func(st *stream, _ *line) {
			st.in.tree().prune(st.in, 0)
			stateOf[padbState](&st.in.states).open = true
		}},
		{first: "[B", starts: startsPadbRanks, joins: until(func(s string) bool { return strings.Contains(s, "]") }), read: readPadbRanks},
		{first: letters + "?.(", starts: startsPadbFrame, joins: joinPadbFrame, read: readPadbFrame, weak: true},
	}}
}

var padbRanks = lazily(`^(?:Branch\d+of\d+,\d+process(?:es)?,[\d.]+%oftotal\[([\d,-]+)\]|\[([\d,-]+)\](?:\(\d+process|\(\d*$|$))`)

// padbState is what padb's headers have said.
type padbState struct {
	next     ranges.Set // the ranks of the next frame
	open     bool       // a header or a frame has been seen
	numbered bool       // each frame has its depth before it
}

func (in *input) inPadb() bool {
	s := findState[padbState](in.states)
	return s != nil && s.open
}

// numbersBranch reports whether the number before a line is a depth of padb's.
func numbersBranch(in *input, _ *line, _ int, rest string) bool {
	rest = skipBlanks(rest)
	if s := findState[padbState](in.states); s != nil && (s.numbered || strings.HasPrefix(rest, "-----")) {
		return true
	}
	return strings.HasPrefix(rest, "Branch ")
}

// isSetOfOne reports whether "[3]" is a set of one rank, as in "[3] (1 processes)".
func isSetOfOne(_ *input, _ *line, _ int, rest string) bool {
	return strings.HasPrefix(rest, " (1 process")
}

// startsPadbRanks: "[0,2-3] (3 processes)" or "Branch 1 of 1, 10 processes, 100% of total [0-9]"
func startsPadbRanks(st *stream, l *line) bool {
	if _, rest, ok := numberAfter(l.text, "Branch "); ok {
		return strings.HasPrefix(rest, " of ")
	}
	if l.text[0] != '[' || len(l.text) == 1 || !scan.IsDigit(l.text[1]) {
		return false
	}
	// Within a tree, a mailer may have wrapped the count away.
	return (st.in.inPadb() || strings.Contains(l.text, " process")) && padbRanks().MatchString(squeeze(l.text))
}

func readPadbRanks(st *stream, l *line) {
	m := padbRanks().FindStringSubmatch(squeeze(l.text))
	if m == nil {
		return
	}
	s := stateOf[padbState](&st.in.states)
	s.next, _ = ranges.Parse(m[1] + m[2]) // a damaged set names nobody
	s.open, s.numbered = true, m[1] != ""
}

// startsPadbFrame: "  PMPI_Waitall() at pwaitall.c:70" or "main() at ?:?"
func startsPadbFrame(st *stream, l *line) bool {
	last := l.text[len(l.text)-1]
	if !st.in.inPadb() && (last != '?' && !scan.IsDigit(last) || strings.IndexByte(l.text, '(') < 0) {
		return false
	}
	name, rest, ok := cutPadbName(l.text)
	if !ok && st.in.inPadb() && l.indent > 0 {
		t := st.in.tree()
		isInTree := len(t.branches) == 0 || t.grewWithin(8, l)
		return isInTree && strings.Contains(l.text, "::") // the beginning of a long C++ name
	}
	if !ok || name == "" || hasBlank(name) && !strings.Contains(name, "::") || isBlank(name[len(name)-1]) {
		return false
	}
	return strings.HasPrefix(rest, " at ") && !hasBlank(rest[len(" at "):]) || st.in.inPadb() && (rest == "" || rest == " at")
}

// cutPadbName cuts at the "()" that padb puts after a name, or after a signature.
func cutPadbName(text string) (name, rest string, ok bool) {
	at := strings.LastIndex(text, "()")
	if at < 0 || at+2 < len(text) && !strings.HasPrefix(text[at+2:], " at") {
		return text, "", false
	}
	return text[:at], text[at+2:], true
}

func joinPadbFrame(_ *stream, held, next *line) joint {
	if _, _, ok := cutPadbName(held.text); !ok {
		return joinIf(held.parts < 16 && next.indent == 0 && next.text[0] != '-', joinWords(held, next))
	}
	if strings.HasSuffix(held.text, "()") {
		return joinIf(strings.HasPrefix(next.text, "at ") || next.text == "at", spaced)
	}
	if strings.HasSuffix(held.text, " at") {
		return joinIf(!hasBlank(next.text), spaced)
	}
	_, location, _ := strings.Cut(held.text, "() at ")
	return joinIf(!strings.Contains(location, ":") && !hasBlank(next.text), tight)
}

func readPadbFrame(st *stream, l *line) {
	t, s := st.in.tree(), stateOf[padbState](&st.in.states)
	name, location, _ := cutPadbName(l.text)
	f := frame{name: strings.TrimLeft(name, "?")}
	f.file, f.line = cutLine(skipBlanks(strings.TrimPrefix(location, " at")))

	b := branch{indent: l.indent, ranks: s.next, count: -1}
	s.next, s.open = ranges.Set{}, true
	// Wrapping loses the indent of a deep frame. Only a header begins a branch,
	// and a branch hangs below the last frame that has all its ranks.
	n := len(t.branches)
	isRoot := f.name == "main" || f.name == "start_thread" || f.name == "_start" || f.name == "clone"
	switch {
	case n == 0 || isRoot && b.indent <= t.branches[0].indent:
	case b.ranks.IsZero():
		b.indent = max(b.indent, t.branches[n-1].indent+1)
	default:
		for n > 0 && !t.branches[n-1].ranks.IsZero() && !b.ranks.Minus(t.branches[n-1].left).IsZero() {
			n--
		}
		if n > 0 && !t.branches[n-1].ranks.IsZero() {
			b.indent = t.branches[n-1].indent + 1
		}
	}
	t.grow(st.in, f, b, l)
}
