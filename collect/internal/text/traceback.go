package text

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

const tracebackHeader = "Traceback (most recent call last)"

// tracebacks reads those of Python's exceptions. The rule for their frames is faulthandler's,
// and traceback_run.go decides what each stands for.
func tracebacks() format {
	return format{
		heads: []string{tracebackHeader},
		rules: []rule{
			{first: "T", starts: beginning(tracebackHeader), read: readTracebackHeader},
			{first: "DT", starts: beginning("During handling of the above exc", "The above exception was the direct"),
				read: readChain, inner: true},
			{first: letters, starts: startsException, read: readException, inner: true},
		},
	}
}

// A traceback is a stack of Python's, outermost first, and the exception that ended it.
type traceback struct {
	owner
	place
	frames *node // the innermost; nil if they ran through another's
	// taskLabel says that the rank is only that of srun's label, which may be a launcher's.
	taskLabel bool
	localRank bool // the rank is counted within its node
	// uncaught says that it has gone through the whole program, or seems to: a module may print one
	// that it has caught. isFatal says that it surely has.
	uncaught, isFatal bool
	exception         string // its type; "" if its line never came
	said              *event // that line
	cause             *event // the library's message in the exception, if it is a known one
	follows           *traceback
}

// An unwinding is the traceback that a stream is printing.
type unwinding struct {
	current *traceback
	path    path
	row     int  // of its last line
	indent  int  // of its frames
	gapped  bool // a blank line stands before its last frame, as in a paste that has one before each line
	// mixed says that processes print at once, without labels. Nothing tells when the last has
	// finished, so that lasts until the stream has been free of tracebacks for a while.
	mixed   bool
	last    *traceback
	chained bool // the next one was raised while the last was handled
}

// isOpen reports whether a line can belong to the current traceback.
func (u *unwinding) isOpen(l *line) bool {
	const maxDistance = 48 // rows; Python quotes several lines of a call, and marks each
	return u != nil && u.current != nil && (l.row-u.row <= maxDistance || !l.unlabelled())
}

func (st *stream) beginTraceback(u *unwinding, l *line) {
	st.endTraceback(u)
	st.in.hasPassage = true
	t := &traceback{owner: st.label.or(st.in.owner), place: l.place, taskLabel: l.rank >= 0 && !strings.Contains(l.raw, "[rank")}
	all := stateOf[raisings](&st.in.states)
	if all.isAnnounced(l) {
		t.owner, t.localRank, t.taskLabel = all.announced.owner, all.announcedLocal, false
	} else if h := st.tracebackHeading(); t.rank < 0 {
		t.owner = t.or(h.owner).clone()
	}
	if u.chained && u.last != nil {
		t.follows, t.owner, t.localRank, t.taskLabel = u.last, u.last.owner, u.last.localRank, u.last.taskLabel
	}
	*u = unwinding{current: t, row: l.row, last: u.last}
	all.latest, all.announced = nil, notice{}
}

// tracebackHeading reads "Rank 3:" or "=== rank 3 ===". Any other line above a traceback is the program's output.
func (st *stream) tracebackHeading() heading {
	h := heading{owner: nobody}
	if s := findState[headings](st.states); s != nil && len(s.lines) > 0 {
		if text := s.lines[len(s.lines)-1]; hasAnySuffix(text, ":", "==", "--") || text[0] == '#' {
			h, _ = st.in.readHeading(text)
		}
	}
	st.dropHeadings()
	return h
}

func readTracebackHeader(st *stream, l *line) {
	u := stateOf[unwinding](&st.states)
	const maxDistance = 8                                                  // rows
	if u.last != nil && u.last.said.clock == l.clock && u.current == nil { // it has cut the exception's line short
		u.last.uncaught, u.current = false, u.last
		u.row, u.mixed = l.row, true
	}
	isAmid := u.isOpen(l) && l.row-u.row <= maxDistance && l.depth == u.current.depth
	if isAmid && (u.mixed || !l.gapped || u.gapped) && !stateOf[raisings](&st.in.states).isAnnounced(l) {
		u.row, u.mixed = l.row, true
		return
	}
	st.beginTraceback(u, l)
}

func readChain(st *stream, _ *line) { stateOf[unwinding](&st.states).chained = true }

// pushTraceback adds the next inner frame.
func (st *stream) pushTraceback(f frame, l *line) {
	u := stateOf[unwinding](&st.states)
	// What traceback.print_stack prints has no header, and no exception ends it.
	beginsAnew := u.isOpen(l) && !u.mixed && u.path.depth() > 0 && f == outermost(u.path.at)
	if !u.isOpen(l) || beginsAnew && isEntry(f) {
		st.beginTraceback(u, l)
	}
	u.row, u.indent, u.gapped = l.row, l.indent, l.gapped
	st.in.stacks.push(&u.path, f)
}

// spoilTraceback notes a line in which two writers ran through each other, and reports whether it is a traceback's.
func (st *stream) spoilTraceback(l *line) bool {
	u := findState[unwinding](st.states)
	if !u.isOpen(l) || strings.Contains(l.text, "most recent call first") {
		return false
	}
	u.row, u.mixed = l.row, true
	return true
}

func startsException(st *stream, l *line) bool {
	u := findState[unwinding](st.states)
	if !u.isOpen(l) {
		return false
	}
	hasFrames := u.mixed || u.path.depth() > 0 || st.rule != nil // the first may still be held
	return hasFrames && (u.indent == 0 || l.indent < u.indent) && exceptionType(l.text) != ""
}

// exceptionType reads "ValueError" off "ValueError: bad shape", or "queue.Empty". It returns "" for other lines.
func exceptionType(text string) string {
	n := scan.Span(text, func(c byte) bool { return scan.IsWord(c) || c == '.' })
	full, rest := text[:n], text[n:]
	name := full[strings.LastIndexByte(full, '.')+1:]
	if name == "" || rest != "" && rest != ":" && !strings.HasPrefix(rest, ": ") {
		return ""
	}
	isCapital := func(c byte) bool { return c >= 'A' && c <= 'Z' }
	isClass := isCapital(name[0]) && strings.ToUpper(name) != name
	switch {
	case strings.HasSuffix(name, "Warning"), name == "Error" && name == full:
		return ""
	case name == "Exception", full == "socket.timeout", name != full && strings.HasSuffix(name, "error"),
		isClass && (name != full || scan.Any(name[1:], isCapital)):
		return name
	}
	return ""
}

func readException(st *stream, l *line) {
	in, u := st.in, stateOf[unwinding](&st.states)
	t := u.current
	if t == nil { // the message above this line has ended its run
		return
	}
	if u.mixed {
		t = &traceback{owner: t.owner, place: l.place, taskLabel: t.taskLabel}
		u.row = l.row
	} else {
		u.current = nil
	}
	t.exception, t.said = in.stacks.intern(exceptionType(l.text)), in.newEvent("", l, t.owner)
	if !u.mixed {
		t.frames = u.path.at
	}
	// PyTorch labels the traceback of an exception that nothing has caught. torchrun's --tee may put
	// the same label before every line, but has no blank after it.
	t.isFatal = !u.mixed && t.rank >= 0 && strings.Contains(l.raw, fmt.Sprintf("[rank%d]: ", t.rank))
	t.uncaught = t.isFatal || t.frames != nil && isEntry(outermost(t.frames))
	if t.beginsFailure() {
		in.setAside()
	}
	u.last = t
	stateOf[raisings](&in.states).add(in, t)
	mayBeLibrarys := t.isGeneral() && (t.communicates() || strings.HasSuffix(l.text, ":"))
	if !in.matchMessage(l) && !t.isLaunchers() && !mayBeLibrarys {
		in.recent.note(l)
		in.tail.Output.note(l)
	}
}

// endTraceback ends one whose exception has not come.
func (st *stream) endTraceback(u *unwinding) {
	if t := u.current; t != nil && u.mixed {
		st.in.warn(mixedWarning)
	} else if t != nil && u.path.depth() > 0 {
		t.frames = u.path.at
		stateOf[raisings](&st.in.states).add(st.in, t)
	}
	u.current = nil
}

// beginsFailure tells an exception from those that trail the end of a run.
func (t *traceback) beginsFailure() bool {
	trails := t.isInterrupt() || t.isLaunchers() || containsAny(t.said.Text, "by peer", "by signal", "Broken pipe", "failed to recv")
	return t.uncaught && !trails
}

// isGeneral reports whether the exception is of a type in which the libraries pass on any error.
func (t *traceback) isGeneral() bool { return containsAny(t.exception, "Runtime", "Dist") }

func (t *traceback) isInterrupt() bool { return t.exception == "KeyboardInterrupt" }

func outermost(n *node) frame {
	for n.depth > 1 {
		n = n.parent
	}
	return n.frame
}

// isEntry reports whether a traceback that begins with this frame has gone through the whole program.
func isEntry(f frame) bool {
	switch filepath.Base(f.file) {
	case "process.py":
		return f.name == "_bootstrap"
	case "spawn.py":
		return f.name == "_wrap"
	}
	return f.name == "<module>" || f.name == "_run_module_as_main" ||
		strings.HasSuffix(f.file, "elastic/multiprocessing/errors/__init__.py")
}

// has reports whether any frame fits.
func (t *traceback) has(fits func(frame) bool) bool {
	for n := t.frames; n != nil && n.depth > 0; n = n.parent {
		if fits(n.frame) {
			return true
		}
	}
	return false
}

// launcherErrors are those with which a launcher passes on its ranks' failure, or its own end.
var launcherErrors = []string{"ChildFailedError", "ProcessRaisedException", "ProcessExitedException"}

func (t *traceback) isLaunchers() bool {
	return slices.Contains(launcherErrors, t.exception) || t.has(func(f frame) bool {
		waitsForRanks := f.name == "join" && strings.HasSuffix(f.file, "multiprocessing/spawn.py")
		return waitsForRanks || hasAnySuffix(f.file, "distributed/run.py", "distributed/launch.py", "distributed/launcher/api.py",
			"accelerate/commands/launch.py", "deepspeed/launcher/runner.py", "deepspeed/launcher/launch.py",
			"horovod/runner/launch.py")
	})
}

// isHelpers reports whether it is of a process that a rank has started, and that a terminal's signal reaches too.
func (t *traceback) isHelpers() bool {
	return t.has(func(f frame) bool {
		return f.name == "_worker_loop" || containsAny(f.file, "/compile_worker/", "concurrent/futures/process.py",
			"/wandb/sdk/service/")
	})
}

// carrier ties a library's message to the exception that carries it, and returns that, or nil.
// The message may be on the exception's line, or on one of the next.
func (st *stream) carrier(e *event) *traceback {
	const maxDistance = 8 // rows
	all := findState[raisings](st.in.states)
	if all == nil {
		return nil
	}
	t := all.latest
	if t != nil && t.said != nil && t.said.clock == e.clock && t.rank == ownerOf(e.Reporter).rank {
		return t
	}
	if st != st.in.anonymous {
		u := findState[unwinding](st.states)
		if u == nil || u.current != nil {
			return nil
		}
		t = u.last
	}
	if t == nil || t.said == nil || e.clock < t.said.clock || e.clock > t.said.clock+maxDistance {
		return nil
	}
	isNewLine := exceptionType(e.Text) != "" || hasAnyPrefix(e.Text, "[E", "[W", "what():", "terminate ")
	if e.clock > t.said.clock && !strings.HasPrefix(e.Text, "nccl") && (isNewLine || !t.isGeneral()) {
		return nil
	}
	return t
}

// inLibrary is the then of a library's message that an exception may carry.
func inLibrary(library snapshot.Library, operation string) func(*stream, *match, *event) {
	return func(st *stream, _ *match, e *event) {
		e.Operation.Library, e.Operation.Name = library, operation
		st.attach(e)
	}
}

// attach makes the event the cause of the exception that carries it. One cause is enough.
func (st *stream) attach(e *event) {
	// Where nothing catches it in C++, the run-time library's line comes first, and is no fault of this process.
	if abort := st.in.runs.current.recent(snapshot.Fault, e.Reporter); abort != nil && e.clock-abort.clock <= 4 &&
		strings.HasPrefix(abort.Text, "terminate called") && containsAny(abort.Text, "gloo::", "c10::Dist", "runtime_error") {
		abort.Kind, abort.Signal = snapshot.Detail, ""
	}
	t := st.carrier(e)
	switch {
	case t == nil:
	case t.cause != nil:
		e.Kind = ""
	default:
		t.cause, e.Reporter = e, t.party()
		isJoining := func(f frame) bool { return f.name == snapshot.JoinGroup || f.name == "next_rendezvous" }
		if e.Operation.Name == "" && t.has(isJoining) {
			e.Operation.Name = snapshot.JoinGroup
		}
	}
}
