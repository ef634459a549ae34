package text

import (
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// petsc reads what PETSc prints on an error or a signal. Its traces are of the calls that
// PETSc itself keeps track of, so they lack the innermost frames.
func petsc() format {
	return format{rules: []rule{{first: "P", starts: beginning(petscMark), joins: joinPETSc, read: readPETSc}}}
}

const petscMark = "PETSC ERROR:"

// petscState follows the box in which PETSc describes an error.
type petscState struct {
	signalled bool   // a signal has been reported, which the box only repeats
	message   string // so far
	lines     int    // of the message that are still to come
	place     place
}

func (s *petscState) endProcess(st *stream) { s.report(st) }

// report logs the error that the box has described.
func (s *petscState) report(st *stream) {
	if s.message != "" && !s.signalled && !strings.Contains(s.message, "Signal received") {
		e := st.in.newEvent(snapshot.Fault, &line{text: petscMark + s.message, place: s.place}, st.label.owner)
		e.About = e.Reporter
		st.in.logEvent(e)
	}
	s.message, s.lines = "", 0
}

var petscFrame = lazily(`^(?:` +
	`\[\d+\] (?P<name>\S+) line (?P<line>\d+) +(?P<file>\S+)|` + // on a signal, until 3.14
	`(?:#(?P<number>\d+) )?(?P<name>.+)\(\) (?:line (?P<line>\d+) in +(?P<file>.+)|at (?P<file>.+):(?P<line>\d+))|` +
	`#(?P<number>\d+) (?P<name>.+?)(?:\(\))?)$`)

func joinPETSc(_ *stream, held, next *line) joint {
	isCut := hasAnySuffix(held.text, " in", "() at") || strings.Contains(held.text, "] ") && strings.Contains(next.text, "/")
	return joinIf(isCut && held.parts == 0 && next.unlabelled() && !hasBlank(next.text), spaced)
}

func readPETSc(st *stream, l *line) {
	s, text := stateOf[petscState](&st.states), trimBlanks(l.text[len(petscMark):])
	switch number, _, isSignal := numberAfter(text, "Caught signal number "); {
	case isSignal:
		st.caughtByPETSc(number, l)
		s.signalled = true
	case strings.HasPrefix(text, "--") && strings.Contains(text, "Error Message"):
		s.report(st)
		s.lines, s.place = 2, l.place // the kind of error, and its particulars
	case strings.HasPrefix(text, "--") && strings.Contains(text, "Stack Frames"):
		s.report(st)
	case s.lines > 0 && text != "" && !hasAnyPrefix(text, "--", "See ", "WARNING!", "#"):
		if s.lines--; s.message == "" {
			s.place = l.place
		} else {
			s.message += ":"
		}
		s.message += " " + strings.TrimRight(text, "!.")
	default:
		s.report(st)
		st.pushPETSc(text, l)
	}
}

func (st *stream) caughtByPETSc(number int, l *line) {
	signal := signalNumbered(number)
	e := st.in.newEvent(kindBySignal(snapshot.Fault, signal), l, st.label.owner)
	e.About, e.Signal = e.Reporter, signal
	st.announce(nobody, signal, l.row)
	st.in.logEvent(e)
}

func (st *stream) pushPETSc(text string, l *line) {
	m := petscFrame().FindStringSubmatch(text)
	if m == nil || strings.Contains(text, "User provided function") { // which stands for no frame
		return
	}
	parts := map[string]string{}
	for i, name := range petscFrame().SubexpNames() {
		parts[name] += m[i]
	}
	if parts["number"] == "1" && st.trace.depth() > 0 {
		st.endProcess()
	}
	st.continues(petscStyle, l)
	st.process.fragment = true
	st.push(frame{name: parts["name"], file: parts["file"], line: scan.Atoi(parts["line"])}, l)
}
