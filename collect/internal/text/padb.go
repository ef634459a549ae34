package text

import (
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/ranges"
)

// padb reads the stack trees of the parallel debugger padb.
func padb() format {
	return format{rules: []rule{
		{first: "S", starts: beginning("Stack trace(s) for thread"), read: func(w *writer, _ *line) {
			w.in.tree.close(w.in)
			w.in.tree.open = true
		}},
		{first: "[B", starts: startsPadbRanks, joins: until(func(s string) bool { return strings.Contains(s, "]") }), read: readPadbRanks},
		{first: letters + "?.(", starts: startsPadbFrame, joins: joinPadbFrame, read: readPadbFrame, weak: true},
	}}
}

var padbRanks = lazily(`^(?:Branch\d+of\d+,\d+process(?:es)?,[\d.]+%oftotal\[([\d,-]+)\]|\[([\d,-]+)\](?:\(\d+process|\(\d*$|$))`)

// numbersBranch reports whether the number before a line is a depth of padb's.
func (in *input) numbersBranch(rest string) bool {
	rest = skipBlanks(rest)
	return in.tree.numbered || in.tree.open && strings.HasPrefix(rest, "-----") || strings.HasPrefix(rest, "Branch ")
}

// startsPadbRanks: "[0,2-3] (3 processes)" or "Branch 1 of 1, 10 processes, 100% of total [0-9]"
func startsPadbRanks(w *writer, l *line) bool {
	if _, rest, ok := numberAfter(l.text, "Branch "); ok {
		return strings.HasPrefix(rest, " of ")
	}
	if l.text[0] != '[' || len(l.text) == 1 || !scan.IsDigit(l.text[1]) {
		return false
	}
	// Within a tree, a mailer may have wrapped the count away.
	return (w.in.tree.open || strings.Contains(l.text, " process")) && padbRanks().MatchString(squeeze(l.text))
}

func readPadbRanks(w *writer, l *line) {
	m := padbRanks().FindStringSubmatch(squeeze(l.text))
	if m == nil {
		return
	}
	t := &w.in.tree
	t.next, _ = ranges.Parse(m[1] + m[2]) // a damaged set names nobody
	t.open, t.numbered = true, m[1] != ""
}

// startsPadbFrame: "  PMPI_Waitall() at pwaitall.c:70" or "main() at ?:?"
func startsPadbFrame(w *writer, l *line) bool {
	last := l.text[len(l.text)-1]
	if !w.in.tree.open && (last != '?' && !scan.IsDigit(last) || strings.IndexByte(l.text, '(') < 0) {
		return false
	}
	name, rest, ok := cutPadbName(l.text)
	if t := &w.in.tree; !ok && t.open && l.indent > 0 && (len(t.branches) == 0 || l.row-t.place.row < 8) {
		return strings.Contains(l.text, "::") // the beginning of a long C++ name
	}
	if !ok || name == "" || hasBlank(name) && !strings.Contains(name, "::") || isBlank(name[len(name)-1]) {
		return false
	}
	return strings.HasPrefix(rest, " at ") && !hasBlank(rest[len(" at "):]) || w.in.tree.open && (rest == "" || rest == " at")
}

// cutPadbName cuts at the "()" that padb puts after a name, or after a signature.
func cutPadbName(text string) (name, rest string, ok bool) {
	at := strings.LastIndex(text, "()")
	if at < 0 || at+2 < len(text) && !strings.HasPrefix(text[at+2:], " at") {
		return text, "", false
	}
	return text[:at], text[at+2:], true
}

func joinPadbFrame(_ *writer, held, next *line) joint {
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

func readPadbFrame(w *writer, l *line) {
	t := &w.in.tree
	name, location, _ := cutPadbName(l.text)
	f := frame{name: strings.TrimLeft(name, "?")}
	f.file, f.line = cutLine(skipBlanks(strings.TrimPrefix(location, " at")))

	b := branch{indent: l.indent, ranks: t.next, count: -1}
	t.next, t.open = ranges.Set{}, true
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
	t.grow(w.in, f, b, l)
}
