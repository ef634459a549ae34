package text

import (
	"strings"

	"hangdump/collect/internal/scan"
)

// A session is what a debugger's prompts and thread headers have shown so far.
type session struct {
	prompted bool // someone types at its prompt
	browsing bool // the last command shows one frame, not a stack
	thread   int  // the number of the last thread
	step     int  // by how much that has changed
}

func (s *session) endProcess(*stream) { s.thread, s.step = 0, 0 }

func (st *stream) session() *session { return stateOf[session](&st.states) }

func (st *stream) isBrowsing() bool {
	s := findState[session](st.states)
	return s != nil && s.browsing
}

// passesInStack reports whether gdb prints such a line between frames.
func (st *stream) passesInStack(l *line) bool {
	if isSourceEcho(l.text) && st.trace.depth() == 1 {
		st.session().prompted = true
		return false
	}
	return isLocal(l.text) || hasAnyPrefix(l.text, "No locals", "No symbol table", "}", "{", "Backtrace stopped", "(More stack")
}

// isLocal: "count = 12", as "bt full" prints a variable.
func isLocal(text string) bool {
	n := scan.Span(text, scan.IsWord)
	return n > 0 && strings.HasPrefix(text[n:], " = ")
}

// isSourceEcho: "29	../sysdeps/unix/poll.c: No such file or directory."
func isSourceEcho(text string) bool {
	_, rest, ok := scan.CutNumber(text)
	return ok && hasAnyPrefix(rest, "\t", "  ")
}

// startsThread: `Thread 3 (Thread 0x7f12 (LWP 4567) "name"):`
func startsThread(_ *stream, l *line) bool {
	_, rest, ok := threadNumber(l.text)
	return ok && (rest == "" || rest == ":" || hasAnyPrefix(rest, " (Thread", " (LWP", " (process", " (thread"))
}

func threadNumber(text string) (n int, rest string, ok bool) {
	n, rest, ok = numberAfter(text, "Thread ")
	if inner, after, qualified := numberAfter(rest, "."); ok && qualified {
		return inner, after, true
	}
	return n, rest, ok
}

// threadOf returns the id and the name in a thread's header.
func threadOf(header string) (tid int, name string) {
	for _, word := range []string{"LWP", "process"} {
		if _, rest, ok := strings.Cut(header, word); ok {
			tid = scan.Atoi(skipBlanks(rest))
			break
		}
	}
	if _, rest, ok := strings.Cut(header, `"`); ok {
		name, _, _ = strings.Cut(rest, `"`)
	}
	return tid, name
}

func readThread(st *stream, l *line) {
	n, rest, _ := threadNumber(l.text)
	tid, name := threadOf(rest)
	st.enterThread(n, tid, name, l)
}

// enterThread begins thread n. Threads count down or up, so one out of turn is
// another process's.
func (st *stream) enterThread(n, tid int, name string, l *line) {
	s := st.session()
	h, headed := st.popHeading()
	step := n - s.thread
	inTurn := step < 0 && s.step <= 0 || step == 1 && s.step >= 0
	if s.thread == 0 { // after "bt", or the place of the stop
		inTurn, step = s.prompted, 0
	}
	if st.process == nil || st.process.style != gdbStyle || headed || !inTurn {
		st.beginHeaded(gdbStyle, h, l)
		step = 0
	} else if s.thread == 0 && st.trace.depth() == 1 {
		st.trace.path = path{}
	}
	s.thread, s.step, s.prompted = n, step, false
	st.beginThread(tid, name)
	if p := st.process; n == 1 {
		if p.main = tid; p.pid == 0 {
			p.pid = tid
		}
	}
}

// switchThread: "[Switching to thread 2 (Thread 0x7f12 (LWP 4567))]"
func switchThread(st *stream, l *line) {
	if st.process == nil || st.process.style != gdbStyle {
		h, _ := st.popHeading()
		st.beginHeaded(gdbStyle, h, l)
	}
	st.beginThread(threadOf(l.text))
	st.session().prompted = true
}

// readPrompt: "(gdb) bt"
func readPrompt(st *stream, l *line) {
	_, rest := cutField(l.text)
	command, _ := cutField(rest)
	s := st.session()
	s.prompted, s.browsing = true, false
	stateOf[headings](&st.states).inBanner = false
	st.trace.broken = true
	switch command {
	case "c", "cont", "continue":
		st.repeats = st.process != nil
	case "up", "down", "f", "frame":
		s.browsing = true
	case "q", "quit", "detach":
		st.endProcess()
	}
}

// showedStop reports whether the lone frame before this first one was only the
// place at which the debugger stopped.
func (st *stream) showedStop(first *numbered) bool {
	s, t := st.session(), &st.trace
	isSameFrame := t.address == first.address && t.at.frame.name == first.name
	return !st.hasHeadings() && (s.prompted && t.broken || isSameFrame)
}
