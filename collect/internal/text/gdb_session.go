package text

import (
	"strings"

	"hangdump/collect/internal/scan"
)

// passesInStack reports whether gdb prints such a line between frames.
func (w *writer) passesInStack(l *line) bool {
	if isSourceEcho(l.text) && w.trace.depth() == 1 {
		w.state().prompted = true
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
func startsThread(_ *writer, l *line) bool {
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

func readThread(w *writer, l *line) {
	n, rest, _ := threadNumber(l.text)
	tid, name := threadOf(rest)
	w.enterThread(n, tid, name, l)
}

// enterThread begins thread n. Threads count down or up, so one out of turn is
// another process's.
func (w *writer) enterThread(n, tid int, name string, l *line) {
	s := w.state()
	h, headed := w.takeHeading()
	step := n - s.thread
	inTurn := step < 0 && s.step <= 0 || step == 1 && s.step >= 0
	if s.thread == 0 { // after "bt", or the place of the stop
		inTurn, step = s.prompted, 0
	}
	if w.process == nil || w.process.style != gdbStyle || headed || !inTurn {
		w.beginHeaded(gdbStyle, h, l)
		step = 0
	} else if s.thread == 0 && w.trace.depth() == 1 {
		w.trace.path = path{}
	}
	s.thread, s.step, s.prompted = n, step, false
	w.beginThread(tid, name)
	if p := w.process; n == 1 {
		if p.main = tid; p.pid == 0 {
			p.pid = tid
		}
	}
}

// switchThread: "[Switching to thread 2 (Thread 0x7f12 (LWP 4567))]"
func switchThread(w *writer, l *line) {
	if w.process == nil || w.process.style != gdbStyle {
		h, _ := w.takeHeading()
		w.beginHeaded(gdbStyle, h, l)
	}
	w.beginThread(threadOf(l.text))
	w.state().prompted = true
}

// readPrompt: "(gdb) bt"
func readPrompt(w *writer, l *line) {
	_, rest := cutField(l.text)
	command, _ := cutField(rest)
	s := w.state()
	s.banner, s.prompted, s.browsing = false, true, false
	w.trace.broken = true
	switch command {
	case "c", "cont", "continue":
		s.again = w.process != nil
	case "up", "down", "f", "frame":
		s.browsing = true
	case "q", "quit", "detach":
		w.endProcess()
	}
}

// showedStop reports whether the lone frame before this first one was only the
// place at which the debugger stopped.
func (w *writer) showedStop(first *numbered) bool {
	s, t := w.state(), &w.trace
	return len(s.headings) == 0 && (s.prompted && t.broken || t.address == first.address && t.at.frame.name == first.name)
}
