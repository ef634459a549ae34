package text

import "strings"

// euStack reads the headers of elfutils' eu-stack. Its frames are numbered as
// gdb's are.
func euStack() format {
	return format{rules: []rule{
		{first: "P", starts: numberedHeader("PID ", " - "), read: readEuProcess},
		{first: "T", starts: numberedHeader("TID ", ":"), read: readEuThread},
	}}
}

// euStackState says whether eu-stack prints the process that is being read.
type euStackState struct{ active bool }

func (s *euStackState) endProcess(*stream) { s.active = false }

func (st *stream) inEuStack() bool {
	s := findState[euStackState](st.states)
	return s != nil && s.active
}

func numberedHeader(before, after string) func(*stream, *line) bool {
	return func(_ *stream, l *line) bool {
		_, rest, ok := numberAfter(l.text, before)
		return ok && strings.HasPrefix(rest, after)
	}
}

// readEuProcess: "PID 1234 - process"
func readEuProcess(st *stream, l *line) {
	h, _ := st.popHeading()
	h.pid, _, _ = numberAfter(l.text, "PID ")
	st.beginHeaded(gdbStyle, h, l)
	st.process.main, stateOf[euStackState](&st.states).active = h.pid, true
}

// readEuThread: "TID 1235:"
func readEuThread(st *stream, l *line) {
	tid, _, _ := numberAfter(l.text, "TID ")
	if h, headed := st.popHeading(); st.process == nil || !st.inEuStack() || headed {
		st.beginHeaded(gdbStyle, h, l)
		st.process.main, stateOf[euStackState](&st.states).active = tid, true
	}
	st.beginThread(tid, "")
}

// euSource parts a frame from the line of its source, which -s prints below it.
const euSource = " \v"

func joinEuStack(st *stream, held, next *line) joint {
	if hasBlank(next.text) && !strings.HasPrefix(next.text, "- ") {
		return apart
	}
	_, line := cutLine(next.text)
	switch {
	case next.indent == 0 && st.in.fills(held.width()) && !strings.HasSuffix(held.text, " -") && next.text[0] != '-':
		return tight
	case strings.HasPrefix(next.text, "["): // the build ID of -b
		return spaced
	case strings.Contains(held.text, euSource):
		return joinIf(next.indent == 0 && (line > 0 || strings.HasSuffix(held.text, "/")), tight)
	case line > 0 || next.indent > 0 && strings.Contains(next.text, "/"):
		held.text += euSource
		return tight
	}
	return joinIf(strings.HasSuffix(held.text, " -") || strings.HasPrefix(next.text, "- "), spaced)
}

// euStackFrame reads what follows the address: "- 1 f - /lib/libm.so.6 [id]@0x0+0x1".
func euStackFrame(n numbered) frame {
	f := frame{address: n.address}
	text, source, _ := strings.Cut(n.name, euSource)
	f.file, f.line = cutLine(source)
	if at := strings.LastIndex(text, "["); at >= 0 && strings.Contains(text[at:], "]@0x") {
		text = trimBlanks(text[:at])
	}
	text = " " + skipBlanks(strings.TrimPrefix(text, "- 1"))
	if at := strings.LastIndex(text, " - "); at >= 0 {
		text, f.module = text[:at], text[at+len(" - "):]
	}
	f.name = trimBlanks(text)
	return f
}
