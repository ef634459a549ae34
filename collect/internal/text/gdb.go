package text

import (
	"strconv"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// gdb reads gdb's backtraces, which pstack and gstack print too, and the frames
// of the tools that number theirs in the same way.
func gdb() format {
	return format{
		rules: []rule{
			{first: "#" + digits, starts: startsFrame, joins: joinFrame, resumes: resumesFrame, read: readFrame},
			{first: "T", starts: startsThread, joins: until(endingIn(":")), read: readThread},
			{first: "[", starts: beginning("[Switching to thread "), read: switchThread},
			{first: "(", starts: beginning("(gdb)", "(cuda-gdb)", "(lldb)"), read: readPrompt},
			{first: "[D", starts: beginning("[Inferior ", "Detaching from "), read: func(st *stream, _ *line) { st.endProcess() }},
		},
		patterns: []pattern{
			{key: "Attaching to pro", form: `Attaching to (program: .*,)? process {pid}`, own: true, traced: true},
			// A debugger's own ways of stopping a program are no events.
			{key: " received signal SIG", form: `received signal SIG(INT|STOP|TRAP|TSTP),`},
			{kind: snapshot.Fault, key: " received signal SIG", form: `received signal {signal},`, own: true, traced: true},
			{kind: snapshot.Fault, key: "Program terminated with signal", form: `terminated with signal {signal},`, own: true, traced: true},
		},
	}
}

// startsFrame: "#3  0x00007f12 in f (x=1) at f.c:12", or "0  0x00007f12 in f ()"
// where the paste has lost the first "#".
func startsFrame(st *stream, l *line) bool {
	s, marked := strings.CutPrefix(l.text, "#")
	n, s, ok := scan.CutNumber(s)
	if !ok || s != "" && !isBlank(s[0]) {
		return false
	}
	s = skipBlanks(s)
	if strings.HasPrefix(s, "0x") {
		return marked || n == 0 && strings.HasPrefix(s[2+scan.Span(s[2:], isHex):], " in ")
	}
	// Without an address it may be a list, or the number of a bug report.
	_, _, addressLast := cutLastAddress(s)
	return marked && (addressLast || st.inDebugger() || l.ranks != "" || strings.HasPrefix(s, signalFrame) || looksLikeCall(s))
}

// isNumbered reports whether text begins as a numbered frame does.
func isNumbered(text string) bool { return len(text) > 1 && text[0] == '#' && scan.IsDigit(text[1]) }

// inDebugger reports whether a debugger's stack is being read.
func (st *stream) inDebugger() bool {
	return st.rule != nil && st.held.text[0] == '#' || st.trace.style == gdbStyle && (!st.trace.broken || st.trace.depth() == 0)
}

const signalFrame = "<signal handler called>"

func looksLikeCall(s string) bool {
	at := findOutside(s, " (")
	if at <= 0 {
		return s != "" && !hasBlank(s) && strings.ContainsAny(s, "_:")
	}
	arguments := s[at+2:]
	return !hasBlank(shortName(s[:at])) && (strings.HasPrefix(arguments, ")") || strings.Contains(arguments, "=") || scan.All(arguments, scan.IsWord) || arguments == "")
}

// A numbered is the parts of a numbered frame.
type numbered struct {
	frame
	number    int
	arguments string // and all after them, from the parenthesis on
	bare      bool   // eu-stack and gfortran 4.8 have no "in" after the address
	// addressLast says that the address ends the line, as graphical debuggers have it.
	addressLast bool
}

func parseFrame(text string) (f numbered) {
	f.number, text, _ = scan.CutNumber(strings.TrimPrefix(text, "#"))
	text, f.address, f.addressLast = cutLastAddress(text)
	address, text, addressed := cutAddress(skipBlanks(text))
	if text = skipBlanks(text); addressed {
		f.address = address
		rest, ok := strings.CutPrefix(text, "in ")
		if f.bare = !ok && text != "in"; f.bare {
			f.name = text
			return f
		}
		if text = skipBlanks(rest); !ok {
			text = ""
		}
	}
	if strings.HasPrefix(text, signalFrame) {
		f.signal, f.arguments = true, "()"
		return f
	}
	end := scan.Span(text, scan.IsWord)
	if !strings.HasPrefix(text[end:], " (") || strings.HasPrefix(text[end+1:], anonymousNamespace) {
		end = findOutside(text, " (")
	}
	location := ""
	if end >= 0 && !strings.HasPrefix(text[end:], " (discriminator") {
		f.name, f.arguments = text[:end], text[end+1:]
		location = afterArguments(f.arguments)
		f.inlined = !addressed && !f.addressLast && f.number > 0
	} else {
		f.name, location = withoutArguments(text)
	}
	if file, ok := strings.CutPrefix(location, "at "); ok {
		file, _ = cutField(skipBlanks(file))
		f.file, f.line = cutLine(file)
	} else if module, ok := strings.CutPrefix(location, "from "); ok {
		module, _ = cutField(skipBlanks(module))
		f.module = strings.TrimPrefix(module, "target:")
	}
	if strings.HasPrefix(f.name, "??") {
		f.name = ""
	}
	return f
}

// afterArguments returns what follows the list of arguments. It looks from the
// end, since a string among them may hold anything.
func afterArguments(arguments string) string {
	for end := len(arguments); ; {
		if end = strings.LastIndexByte(arguments[:end], ')'); end < 0 {
			return ""
		}
		if rest := skipBlanks(arguments[end+1:]); rest == "" || hasAnyPrefix(rest, "at ", "from ") {
			return rest
		}
	}
}

// withoutArguments parts lgdb's and gfortran's "f at f.c:12".
func withoutArguments(text string) (name, location string) {
	for _, word := range []string{" at ", " from "} {
		if at := strings.LastIndex(text, word); at >= 0 {
			return text[:at], text[at+1:]
		}
	}
	if name, file, ok := strings.Cut(text, " /"); ok { // a sanitizer's
		return name, "at /" + file
	}
	return strings.TrimSuffix(text, " at"), ""
}

// hasLocation reports whether a frame ends in a line's number or a library.
func hasLocation(text string) bool {
	last := text[strings.LastIndexByte(text, ' ')+1:]
	if before := trimBlanks(text[:len(text)-len(last)]); strings.HasSuffix(before, " from") {
		return isLibrary(last)
	} else if !strings.HasSuffix(before, " at") {
		return false
	}
	_, line := cutLine(last)
	return line > 0
}

func readFrame(st *stream, l *line) {
	f := parseFrame(l.text)
	switch t := &st.trace; {
	case st.inEuStack():
		f.frame = euStackFrame(f)
	case f.arguments == "" && l.ranks == "" && !f.addressLast && (t.style != gdbStyle || f.number <= t.number && t.depth() > 0):
		if f.bare && f.name != "" {
			f.frame = euStackFrame(f)
			break
		}
		st.pushInterleaved(f, l)
		return
	case st.isBrowsing():
		if st.session().browsing = false; st.process == nil { // else it repeats a frame of the stack
			st.in.leaveUnused(l)
		}
		return
	case strings.Contains(f.module, "//"):
		f.module = strings.ReplaceAll(f.module, "//", "/")
	}
	st.pushNumbered(&f, l)
}

// pushNumbered adds a debugger's frame to the trace that its number continues,
// or begins another.
func (st *stream) pushNumbered(f *numbered, l *line) {
	t := &st.trace
	continues := false
	switch {
	case t.style != gdbStyle:
	case t.depth() == 0:
		continues, st.process.fragment = true, st.process.fragment || f.number > 0
	case st.countsDown(f, l):
		continues, t.outermostFirst, st.process.fragment = true, true, f.number > 0
	case t.outermostFirst:
	case f.number == 0 && t.number == 0 && st.showedStop(f):
		t.path, continues = path{}, true
	case t.endsAtRoot(f) && (t.broken || l.gapped || f.number != t.number+1):
	default:
		continues = f.number == t.number+1 || f.number > t.number && !t.broken
	}
	if !continues {
		h, _ := st.popHeading()
		st.beginHeaded(gdbStyle, h, l)
		st.process.fragment = f.number > 0
	} else {
		st.dropHeadings()
	}
	if f.signal && t.argument > 0 && st.process.signal == "" {
		st.process.signal = signalOf(strconv.Itoa(t.argument))
	}
	if f.number == 0 && strings.Contains(f.name, "read") && hasAnyPrefix(f.arguments, "(fd=0,", "(__fd=0,", "(fd=fd@entry=0,") {
		t.block = onStdin
	}
	t.number, t.address, t.argument = f.number, f.address, signalArgument(f.arguments)
	st.push(f.frame, l)
}

// signalArgument returns the 11 of "(signum=11, ...", as a handler gets it, or 0.
func signalArgument(arguments string) int {
	if !strings.HasPrefix(arguments, "(sig") {
		return 0
	}
	_, value, _ := strings.Cut(arguments, "=")
	if n := scan.Atoi(value); n < 32 {
		return n
	}
	return 0
}

var onStdin = &snapshot.Block{Kind: snapshot.OnStdin}
