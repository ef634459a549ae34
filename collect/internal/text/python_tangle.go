package text

import "strings"

// tangles reads what cannot be read. faulthandler writes word by word and without labels, so the dumps of ranks that share a log run
// through each other in mid-line. Nothing can part them. They are left out until as many stacks
// have ended as have begun.
func tangles() format {
	return format{rules: []rule{
		{starts: startsTangle, read: readTangle, inner: true},
		{first: "TC", starts: startsGarbledHeader, read: (*stream).entangle},
	}}
}

// A tangle is such a stretch of a stream.
type tangle struct {
	open int // stacks
	row  int // of its last line
	// suspected says that a stack has broken off, so that its rest may come amid another.
	suspected bool
}

const threadHeader = "most recent call first"

// isGarbled reports whether a line that begins as a frame has pieces of another.
func isGarbled(text string) bool {
	return containsAny(text[1:], `File "`, " File ", "Timeout (", "hread 0x", "Fatal Python", "Traceback (", threadHeader) ||
		strings.Count(text, ", line ") > 1 || strings.Count(text, `"`) > 2
}

func startsGarbledLine(_ *stream, l *line) bool {
	return hasAnyPrefix(l.text, `File "`, "File   File", "File Timeout (", "File Thread 0x") && isGarbled(l.text)
}

func startsGarbledHeader(_ *stream, l *line) bool {
	return hasAnyPrefix(l.text, "Thread 0x", "Current thread 0x") &&
		containsAny(l.text[1:], "Timeout (", "Fatal Python", " File ", "Thread 0x")
}

// entangle leaves out the process that is being read, and what follows.
func (st *stream) entangle(l *line) {
	if st.joinsTangle(l) {
		return
	}
	st.tangle, st.in.hasPassage = tangle{suspected: true}, true
	// A header begins a stack, and the one before it may be whole.
	if p := st.process; p != nil && p.mainLast && (!st.trace.finished || l.text[0] == 'F' && !st.trace.broken) {
		p.ignored, st.tangle.open = true, 1
	} else if l.text[0] == 'F' {
		st.tangle.open = 1
	}
	st.endProcess()
	st.in.warn(mixedWarning)
	readTangle(st, l)
}

// breakOff notes that a dump is announced amid another, or before the last one that was announced.
func breakOff(st *stream, _ *match, _ *event) {
	row := st.in.message.row
	if st.inUnfinishedDump(row) {
		st.process.ignored = true
		st.tangle, st.in.hasPassage = tangle{open: 1, row: row}, true
		st.in.warn(mixedWarning)
	}
	st.tangle.suspected = st.tangle.suspected || st.tangle.open > 0 || st.notice.row > 0
}

func (st *stream) inUnfinishedDump(row int) bool {
	t := &st.trace
	if st.process == nil || !st.process.mainLast || t.style != pythonStyle || t.finished || t.broken || row != t.row+1 {
		return false
	}
	return t.depth() == 0 || t.at.frame.name != "_bootstrap"
}

func startsTangle(st *stream, l *line) bool {
	const maxDistance = 8 // rows
	if st.tangle.open <= 0 || l.row-st.tangle.row > maxDistance {
		return false
	}
	isTracebacks := strings.HasPrefix(l.text, tracebackHeader) || strings.Contains(l.text, ", in ")
	isMessage := hasAnyPrefix(l.text, "Timeout (", "Fatal Python error:")
	isPiece := !hasBlank(l.text) || containsAny(l.text, "File", ", line", "in ", `"`, "hread 0x", threadHeader)
	return isPiece && !isTracebacks && !isMessage
}

// joinsTangle takes a line that has met its rule before the message above it was read, which began the tangle.
func (st *stream) joinsTangle(l *line) bool {
	joins := startsTangle(st, l)
	if joins {
		readTangle(st, l)
	}
	return joins
}

func readTangle(st *stream, l *line) {
	count := func(word string) int { return strings.Count(l.text, word) }
	// A thread begins in _bootstrap, which is also part of other names.
	threads := count("_bootstrap") - count("_bootstrap_inner") - count("importlib._bootstrap")
	ends := count("<module>") + threads
	st.tangle.open, st.tangle.row = st.tangle.open+count("hread 0x")-ends, l.row
}

// followsEnd reports whether a frame cannot be the caller of a stack that has reached its main module.
func (st *stream) followsEnd(f frame) bool {
	t := &st.trace
	runsModules := containsAny(f.file, "<frozen ", "runpy.py", "importlib")
	mayBeRest := st.tangle.suspected || t.broken && !st.hasHeadings()
	return st.process != nil && st.process.mainLast && t.finished && !runsModules && mayBeRest
}
