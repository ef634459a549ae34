package text

import (
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// glibc reads what backtrace_symbols prints: bare, as glibc and MPICH use it, or
// numbered by Open MPI's and MVAPICH's signal handlers.
func glibc() format {
	fault := func(key, form string) pattern {
		return pattern{kind: snapshot.Fault, key: key, form: form, signal: "SIGABRT", own: true, traced: true}
	}
	return format{
		rules: []rule{
			{first: "[", starts: startsHandlerFrame, joins: joinBody, read: readHandlerFrame},
			{starts: startsBody, joins: joinBody, read: readBody, weak: true},
			{first: "=", starts: beginning("======= Backtrace:", "======= Memory map:"), read: func(st *stream, _ *line) { st.endProcess() }},
		},
		ownsBracket: numbersFrame,
		patterns: []pattern{
			fault("glibc detected ", ""),
			fault("*** Error in `", ""),
			fault("double free or corruption", ""),
			fault("stack smashing detected", ""),
			fault("buffer overflow detected", ""),
			fault("(): invalid ", heapCheck),
			fault("(): unaligned ", heapCheck),
			fault("(): double free", heapCheck),
			fault("(): too many chunks", heapCheck),
			fault("(): mismatching ", heapCheck),
			fault("(): memory corruption", heapCheck),
			fault("corrupted", heapCheck+`|corrupted (double-linked list|size vs\. prev_size)`),
			fault("invalid fastbin entry", ""),
			fault("break adjusted to free malloc space", ""),
			fault("Fatal glibc error:", ""),
			fault("***: terminated", ""),
			fault("%n in writable segment detected", ""),
			fault("invalid %N$ use detected", ""),
			fault("terminate called ", `^terminate called (after|without)`),
			{kind: snapshot.Detail, key: "what(): ", form: `^what\(\): .{0,40}?(bad_alloc|rror|nvalid|ailed|range)`, own: true},
			{kind: snapshot.Fault, key: "Caught error: ", form: `Caught error: .*\(signal {signal}\)`, own: true, traced: true},
		},
	}
}

// heapCheck is the form of the messages with which the allocator ends a process whose heap is damaged.
const heapCheck = `(alloc|free|_chunk|_consolidate|_shutdown|mallinfo|malloc_info)\(\): ` +
	`(invalid|unaligned|double free|too many chunks|mismatching|[a-z ]*corrupt)`

// cutHandlerNumber reads Open MPI's "[ 3]" and MVAPICH's "[print_backtrace]  3:".
func cutHandlerNumber(text string) (n int, body string, ok bool) {
	if rest, ok := strings.CutPrefix(text, "[print_backtrace]"); ok {
		n, body, ok = scan.CutNumber(skipBlanks(rest))
		return n, skipBlanks(strings.TrimPrefix(body, ":")), ok
	}
	n, body, ok = scan.CutNumber(skipBlanks(text[1:]))
	body, closed := strings.CutPrefix(body, "]")
	return n, skipBlanks(body), ok && closed
}

// numbersFrame reports whether "[n]" is a frame's number, and not Hydra's label.
func numbersFrame(in *input, l *line, n int, rest string) bool {
	if l.pid != 0 {
		return true
	}
	st := in.peek(&l.label)
	if st.rule != nil && st.held.text[0] == '[' {
		last, _, _ := cutHandlerNumber(st.held.text)
		return n == last+1
	}
	return st.trace.style == glibcStyle && st.trace.number == n-1 && n > 1 && looksLikeBody(skipBlanks(rest))
}

func startsHandlerFrame(_ *stream, l *line) bool {
	_, body, ok := cutHandlerNumber(l.text)
	return ok && (body == "" || l.pid != 0 && body[0] != '*' || looksLikeBody(body))
}

// looksLikeBody reports whether text can be "lib(f+0x1f) [0x7f12]", or its beginning.
func looksLikeBody(text string) bool {
	first, rest := cutField(text)
	return strings.Contains(first, "[0x") || strings.HasPrefix(rest, "[0x") || rest == "" && strings.ContainsAny(first, "/(")
}

func startsBody(st *stream, l *line) bool {
	text := l.text
	if text[len(text)-1] == ']' {
		return strings.Contains(text, "[0x") && looksLikeBody(text)
	}
	pending := findState[pendingFrames](st.in.states)
	isAwaited := pending != nil && len(pending.labels) > 0
	inTrace := st.trace.style == glibcStyle && !st.trace.broken
	if isAwaited || inTrace || st.rule != nil && strings.HasSuffix(st.held.text, "]") {
		return looksLikeBody(text)
	}
	return (text[0] == '/' || text[0] == '.') && strings.Contains(text, "+0x") && !hasBlank(text)
}

func joinBody(_ *stream, held, next *line) joint {
	whole := strings.HasSuffix(held.text, "]") && strings.Contains(held.text, "[0x")
	if whole || held.parts > 6 || !next.unlabelled() {
		return apart
	}
	_, rest := cutField(next.text)
	return joinIf(rest == "" || strings.HasPrefix(rest, "[") || strings.HasPrefix(rest, "+0x"), spaced)
}

// parseBody reads "lib(f+0x1f) [0x7f12]", in which all but the address may be
// absent, and macOS's "3   lib   0x7f12 f + 31".
func parseBody(text string) (f frame, address uint64, ok bool) {
	if fields := strings.Fields(text); len(fields) >= 4 && scan.All(fields[0], scan.IsDigit) {
		address, _, ok = cutAddress(fields[2])
		return frame{module: fields[1], name: fields[3], address: address}, address, ok
	}
	text = squeeze(text)
	at := strings.LastIndex(text, "[0x")
	if at >= 0 {
		address, _, _ = cutAddress(text[at+1:])
		text = text[:at]
	}
	module, symbol, named := strings.Cut(text, "(")
	f = frame{module: module, address: address}
	name, offset, _ := strings.Cut(strings.TrimSuffix(symbol, ")"), "+")
	f.name = name
	if name == "" {
		if n, _, ok := cutAddress(offset); ok {
			f.address, f.relative = n, true
		}
	}
	return f, address, at >= 0 || named && offset != ""
}

func readHandlerFrame(st *stream, l *line) {
	n, body, _ := cutHandlerNumber(l.text)
	st.in.pending().expect(pendingLabel{st, n, l.place})
	if body != "" {
		l.text = body
		readBody(st, l)
	}
}

func readBody(st *stream, l *line) {
	f, address, ok := parseBody(l.text)
	if b := (body{f, address, l.place}); ok && !st.in.pending().offer(st, b) {
		st.pushBody(-1, b)
	}
}

// pushBody adds a frame, whose number is -1 if it has none.
func (st *stream) pushBody(number int, b body) {
	t, l := &st.trace, &line{place: b.place}
	if t.style == glibcStyle && (number >= 0 && number <= t.number || number < 0 && t.finished) {
		st.endProcess()
	}
	if !st.continues(glibcStyle, l) {
		st.process.fragment = number > 0 && st.process.signal == ""
	}
	t.number = number
	t.finished = b.name == "_start" || t.depth() > 0 && t.at.frame.name == "__libc_start_main"
	t.near.note(b.address)
	b.signal = number == 0 && b.name == "" && IsCLibrary(b.module) // only handlers number their frames
	st.pushHandled(b.frame, l)
}

// trampolineNames are what backtrace_symbols calls the C library's return from a signal handler,
// as in "libc.so.6(killpg+0x40)" and UCX's "__funlockfile()". glibc does not export __restore_rt, so
// it gets the name of the symbol before it, which differs by release and between libc and libpthread.
var trampolineNames = []string{"killpg", "sigaction", "_L_unlock", "funlockfile", "__restore_rt"}

// pushHandled adds a frame of a trace that a signal handler printed, and marks
// the kernel's frame: the first in the C library after the handler's own.
func (st *stream) pushHandled(f frame, l *line) {
	t := &st.trace
	// UCX's and PSM's libraries, MVAPICH's print_backtrace and error_sighandler, Open MPI's show_stackframe.
	isHandler := containsAny(f.module, "libucs", "libinfinipath") || containsAny(f.name, "backtrace", "handle", "stackframe")
	if !t.signalled && !isHandler {
		isNameless := f.name == "" && IsCLibrary(f.module) && (st.process.signal != "" || t.depth() > 0)
		f.signal = f.signal || isNameless || containsAny(f.name, trampolineNames...)
		t.signalled = true
	}
	st.push(f, l)
}
