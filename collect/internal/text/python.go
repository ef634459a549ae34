package text

import (
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// python reads the stacks of py-spy and of the faulthandler module.
func python() format {
	return format{
		rules: []rule{
			{first: "P", starts: startsSpyProcess, read: readSpyProcess},
			{first: "TCS", starts: startsPythonThread, read: readPythonThread},
			{first: "F", starts: startsGarbledLine, read: readHandlerLine},
			{first: "F", starts: startsHandlerLine, joins: until(isWholeFrame), read: readHandlerLine},
			{first: letters + "<0(", starts: startsSpyFrame, joins: until(endingIn(")")), read: readSpyFrame, weak: true},
		},
		patterns: []pattern{
			{kind: snapshot.Fault, key: "Fatal Python error:", form: `Fatal Python error: {signal}?`, own: true, traced: true, then: breakOff},
			{kind: snapshot.Watchdog, key: "Timeout (", form: `^Timeout \(\d+:[\d:.]+\)!`, own: true, traced: true, then: breakOff},
		},
	}
}

// startsSpyProcess: "Process 1234: python train.py", in which the number is a pid.
func startsSpyProcess(_ *stream, l *line) bool {
	_, rest, ok := numberAfter(l.text, "Process ")
	command, _ := cutField(skipBlanks(strings.TrimPrefix(rest, ":")))
	return ok && strings.HasPrefix(rest, ": ") && (containsAny(command, "python", "/", "::", ".py") || scan.Atoi(l.text[len("Process "):]) >= 1000)
}

func readSpyProcess(st *stream, l *line) {
	h, _ := st.popHeading()
	h.pid, _, _ = numberAfter(l.text, "Process ")
	st.beginHeaded(pythonStyle, h, l)
	st.process.main = h.pid
}

// startsPythonThread: `Thread 1234 (idle): "MainThread"`, or "Current thread 0x7f12
// (most recent call first):"
func startsPythonThread(_ *stream, l *line) bool {
	return hasAnyPrefix(l.text, "Thread ", "Current thread ", "Stack (") && containsAny(l.text, "(idle", "(active", "(most recent call first")
}

func readPythonThread(st *stream, l *line) {
	if strings.Contains(l.text, threadHeader) {
		if st.joinsTangle(l) {
			return
		}
		if st.inUnfinishedDump(l.row) && (st.tangle.suspected || st.trace.depth() == 0) {
			st.entangle(l)
			return
		}
		st.tangle.suspected = st.tangle.suspected || st.inUnfinishedDump(l.row)
	}
	tid, _, _ := numberAfter(l.text, "Thread ")
	_, name := threadOf(l.text)
	h, headed := st.popHeading()
	p := st.process
	// py-spy lists the main thread first, and faulthandler last.
	isNew := p == nil || p.style != pythonStyle || headed || st.trace.finished && p.mainLast ||
		name == "MainThread" && (len(p.threads) > 0 && p.threads[0].Name == name || st.trace.name == name)
	if isNew {
		st.beginHeaded(pythonStyle, h, l)
	}
	st.beginThread(tid, name)
	st.trace.row = l.row
	st.process.mainLast = strings.Contains(l.text, "most recent")
}

var faultFrame = lazily(`^File ?"([^"]*)", ?line ?(\d+|\?+) ?(,?) ?in ?(\S+)`)

func isWholeFrame(text string) bool { return faultFrame().MatchString(text) }

// startsHandlerLine: `File "train.py", line 12 in step`. With a comma before the
// "in" it belongs to an exception's traceback.
func startsHandlerLine(st *stream, l *line) bool {
	if l.text == "File" {
		return st.trace.style == pythonStyle || findState[unwinding](st.states).isOpen(l)
	}
	return strings.HasPrefix(l.text, `File "`)
}

func readHandlerLine(st *stream, l *line) {
	if st.joinsTangle(l) {
		return
	}
	m := faultFrame().FindStringSubmatch(l.text)
	if isGarbled(l.text) && !st.spoilTraceback(l) && !strings.Contains(l.text, ", in ") {
		st.entangle(l)
		return
	}
	if m == nil {
		return
	}
	switch f := (frame{name: m[4], file: squeeze(m[1]), line: scan.Atoi(m[2]), verbatim: true}); {
	case m[3] != "":
		st.pushTraceback(f, l)
	case st.followsEnd(f):
		st.entangle(l)
	default:
		st.pushPython(f, l)
		// An import runs a module too, but further frames follow it.
		st.trace.finished = m[4] == "<module>" || m[4] == "_run_module_as_main"
	}
}

// startsSpyFrame: "step (train.py:12)", and with --native "poll (libc.so.6)"
func startsSpyFrame(st *stream, l *line) bool {
	if strings.HasPrefix(l.text, "Python v") { // "Python v3.11.7 (/usr/bin/python3)"
		return false
	}
	inTrace := st.trace.style == pythonStyle && !st.trace.broken
	if l.text[len(l.text)-1] != ')' {
		name, place, _ := strings.Cut(l.text, " ")
		return inTrace && l.indent > 0 && (place == "" && scan.All(name, scan.IsWord) || strings.HasPrefix(place, "(") && !hasBlank(place))
	}
	at := strings.LastIndex(l.text, " (")
	if at < 0 {
		return inTrace && strings.HasPrefix(l.text, "0x")
	}
	place := l.text[at+2 : len(l.text)-1]
	if hasBlank(place) && !strings.HasPrefix(place, "<") {
		return false
	}
	return inTrace && (strings.ContainsAny(place, ".:") || l.indent > 0) ||
		!hasBlank(l.text[:at]) && (strings.Contains(place, ".py:") || strings.HasPrefix(place, "lib") && isLibrary(place))
}

func readSpyFrame(st *stream, l *line) {
	at := strings.LastIndex(l.text, " (")
	if at < 0 {
		return
	}
	f := frame{name: l.text[:at]}
	place := strings.TrimSuffix(l.text[at+2:], ")")
	if !strings.HasPrefix(place, "<") {
		place = squeeze(place)
	}
	if f.file, f.line = cutLine(place); f.line == 0 && !strings.HasSuffix(f.file, ".py") {
		f.file, f.module = "", place
	}
	f.verbatim = strings.HasSuffix(f.file, ".py") || strings.HasPrefix(f.name, "<")
	if address, _, ok := cutAddress(f.name); ok {
		f.name, f.address = "", address
	}
	st.pushPython(f, l)
}

// pushPython adds a frame. Where the headers were lost, prose parts the stacks.
func (st *stream) pushPython(f frame, l *line) {
	t := &st.trace
	if t.style != pythonStyle || t.broken && t.depth() > 0 && !t.headed {
		h, _ := st.popHeading()
		st.beginHeaded(pythonStyle, h, l)
	} else {
		st.dropHeadings()
	}
	st.push(f, l)
}
