package text

import (
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// lldb reads the backtraces of LLVM's debugger.
func lldb() format {
	return format{
		rules: []rule{
			{first: "*f", starts: startsLLDBFrame, joins: joinLLDBFrame, read: readLLDBFrame},
			{first: "*t", starts: beginning("thread #", "* thread #"), read: readLLDBThread},
			{first: "P", starts: numberedHeader("Process ", " stopped"), read: func(st *stream, l *line) {
				st.announce(owner{rank: snapshot.NoRank, pid: scan.Atoi(l.text[len("Process "):])}, "", l.row)
			}},
		},
	}
}

// startsLLDBFrame: "* frame #0: 0x00007f12 libc.so.6`poll + 12". PyTorch numbers
// its watchdog's frames in the same way, but with no address before the name.
func startsLLDBFrame(_ *stream, l *line) bool {
	_, rest, ok := numberAfter(strings.TrimPrefix(l.text, "* "), "frame #")
	return ok && strings.HasPrefix(rest, ": 0x")
}

func joinLLDBFrame(_ *stream, held, next *line) joint {
	switch {
	case hasLocation(held.text):
		return joinIf(next.text == "[opt]", spaced)
	case hasAnySuffix(held.text, " at", " +", " [inlined]"), hasAnyPrefix(next.text, "at ", "+ ", "[inlined]"):
		return spaced
	case !strings.Contains(held.text, "`"):
		return joinIf(strings.Contains(next.text, "`"), spaced)
	}
	return joinIf(!closed(held.text), spaced)
}

func readLLDBFrame(st *stream, l *line) {
	var f numbered
	var rest string
	f.number, rest, _ = numberAfter(strings.TrimPrefix(l.text, "* "), "frame #")
	f.address, rest, _ = cutAddress(rest[len(": "):])
	f.module, rest, _ = strings.Cut(skipBlanks(rest), "`")
	rest = strings.TrimSuffix(rest, " [opt]")
	if at := strings.LastIndex(rest, " at "); at >= 0 && !hasBlank(rest[at+len(" at "):]) {
		f.file, f.line = cutLine(rest[at+len(" at "):])
		rest = rest[:at]
	}
	if _, inner, ok := strings.Cut(rest, " [inlined] "); ok {
		rest, f.inlined = inner, true
	}
	if at := strings.LastIndex(rest, " + "); at >= 0 {
		rest = rest[:at]
	}
	if at := findOutside(rest, "("); at > 0 {
		rest = rest[:at]
	}
	if !strings.HasPrefix(rest, "___lldb_unnamed_symbol") {
		f.name = rest
	}
	st.pushNumbered(&f, l)
}

// readLLDBThread: "* thread #1, name = 'app', stop reason = signal SIGSTOP"
func readLLDBThread(st *stream, l *line) {
	n, rest, _ := numberAfter(strings.TrimPrefix(l.text, "* "), "thread #")
	// Attaching shows the first frame of each thread, before any is asked for.
	if s := st.session(); st.process != nil && s.prompted && n <= s.thread && st.trace.depth() <= 1 {
		st.trace.path, st.process.threads, s.thread, s.step = path{}, nil, 0, 0
	}
	_, name, _ := strings.Cut(rest, "name = '")
	name, _, _ = strings.Cut(name, "'")
	st.enterThread(n, 0, name, l)

	_, reason, _ := strings.Cut(rest, "stop reason = ")
	signal := snapshot.Signal("")
	if name, ok := strings.CutPrefix(reason, "signal "); ok {
		signal = snapshot.Signal(strings.Clone(name[:scan.Span(name, scan.IsWord)]))
	} else if strings.HasPrefix(reason, "EXC_BAD_ACCESS") {
		signal = "SIGSEGV"
	}
	if signal != "" && kindBySignal(snapshot.Fault, signal) == snapshot.Fault {
		st.process.signal = signal
		e := st.in.newEvent(snapshot.Fault, l, st.process.owner)
		e.About, e.Signal = e.Reporter, signal
		st.in.logEvent(e)
	}
}
