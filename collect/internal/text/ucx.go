package text

import (
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// ucx reads the backtraces and the messages of UCX.
func ucx() format {
	return format{
		rules: []rule{
			{first: "=", starts: startsUCXTrace, read: readUCXTrace},
			{first: digits, starts: startsUCXFrame, joins: joinUCXFrame, read: readUCXFrame},
		},
		leads: []string{"UCX  "},
		patterns: []pattern{
			{kind: snapshot.Fault, key: "Caught signal ", form: `^Caught signal {signal}(\(|$)`, own: true, traced: true},
			{kind: snapshot.Assertion, key: " Fatal: ", form: `^[\w.]+\.(c|h|inl):\d+ Fatal:`, open: true, own: true, traced: true},
			{kind: snapshot.Assertion, key: " exceeded on ", form: `^[\w.]+\.c:\d+ .*retry count exceeded on`, open: true, own: true, traced: true},
			// The request that failed, with the peer's address.
			{kind: snapshot.Detail, key: " wqe[", form: `QP 0x\w+ wqe\[\d+\]:.*(rlid|dgid|rmac)`, own: true},
			{kind: snapshot.TransportError, key: "UCX ERROR", open: true},
			{kind: snapshot.TransportError, key: "UCX WARN", open: true},
		},
	}
}

// startsUCXTrace: "==== backtrace (tid:  1234) ===="
func startsUCXTrace(_ *stream, l *line) bool {
	return strings.HasPrefix(strings.TrimLeft(l.text, "= "), "backtrace")
}

func readUCXTrace(st *stream, l *line) {
	// The line with the signal has a label, and the trace has none.
	if _, tid, ok := strings.Cut(l.text, "tid:"); ok && st == st.in.anonymous {
		for _, other := range st.in.ordered[max(0, len(st.in.ordered)-maxInterleaved):] {
			if other.notice.row > 0 && other.label.pid == scan.Atoi(skipBlanks(tid)) {
				st.notice = other.notice
			}
		}
	}
	st.beginProcess(ucxStyle, l)
}

// startsUCXFrame: " 5 0x0000000000a1b2c3 f()  f.c:12" or " 5  lib(f+0x1f) [0x7f12]"
func startsUCXFrame(st *stream, l *line) bool {
	_, rest, ok := scan.CutNumber(l.text)
	if !ok || !strings.HasPrefix(rest, " ") {
		return false
	}
	rest = skipBlanks(rest)
	inTrace := st.trace.style == ucxStyle && !st.trace.broken
	if _, after, ok := cutAddress(rest); ok {
		return len(rest)-len(after) == 18 && (inTrace || after == "" || strings.Contains(after, "()"))
	}
	return looksLikeBody(rest) && (inTrace || containsAny(rest, "[0x", "+0x", ".so"))
}

func joinUCXFrame(st *stream, held, next *line) joint {
	_, rest := cutField(held.text)
	if !strings.HasPrefix(rest, "0x") {
		return joinBody(st, held, next)
	}
	_, location, named := strings.Cut(rest, "()")
	if _, number, found := strings.Cut(location, ":"); found && number != "" {
		return joinTail(st, held, next)
	}
	if !named {
		if !hasBlank(rest) { // only the offset has come
			return joinIf(strings.Contains(next.text, "()"), spaced)
		}
		return joinIf(strings.Contains(next.text, "()") || next.text[0] == ')', joinWords(held, next))
	}
	return joinIf(!hasBlank(next.text) && strings.ContainsAny(next.text, ":/"+digits), tight)
}

func readUCXFrame(st *stream, l *line) {
	number, rest, _ := scan.CutNumber(l.text)
	var f frame
	if offset, rest, ok := cutAddress(skipBlanks(rest)); ok {
		if rest == "" && st.trace.style != ucxStyle {
			return // a program's own table
		}
		// The offset is in a module that is not named, so it tells nothing.
		name, location := skipBlanks(rest), ""
		if at := strings.LastIndex(rest, "()"); at >= 0 {
			name, location = trimBlanks(rest[:at]), skipBlanks(rest[at+2:])
		}
		if f.file, f.line = cutLine(location); !strings.HasPrefix(name, "??") {
			f.name = name
		}
		if f.name == "" && offset < firstMovable {
			f.address = offset
		}
	} else if f, _, ok = parseBody(rest); !ok {
		return
	}
	if st.trace.style == ucxStyle && st.trace.depth() > 0 && number <= st.trace.number {
		st.endProcess()
	}
	if !st.continues(ucxStyle, l) {
		st.process.fragment = number > 0
	}
	st.trace.number = number
	st.pushHandled(f, l)
}
