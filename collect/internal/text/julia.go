package text

import (
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// julia reads the traces that Julia prints on a signal, and below an error that ends the program.
func julia() format {
	return format{
		ownsBracket: isJuliasNumber,
		rules: []rule{
			{first: "A", starts: startsJuliaEnd, read: func(st *stream, _ *line) { st.endProcess() }},
			{first: "S", starts: func(_ *stream, l *line) bool { return l.text == "Stacktrace:" }, read: beginJuliaError},
			{first: "[", starts: startsJuliaCall, joins: joinJuliaCall, read: readJuliaCall},
			{first: letters + "#!+-*/<>=", starts: startsJuliaFrame, read: readJuliaFrame},
		},
		patterns: []pattern{{
			kind: snapshot.Fault, key: "signal ",
			form: `^(\[{pid}\])? signal (\({signal}(\.-?\d+)?\)|{signal}(\(-?\d+\))?): [A-Z][A-Za-z/]+\d?$`,
			own:  true, traced: true,
		}},
	}
}

// isJuliasNumber reports whether "[n]" is a process id or a frame's number, and not Hydra's label.
func isJuliasNumber(in *input, l *line, n int, rest string) bool {
	if after, ok := strings.CutPrefix(rest, " signal "); ok {
		return after != "" && (after[0] == '(' || scan.IsDigit(after[0])) && (l.rank >= 0 || !isHydrasBeforeSignal(after, n))
	}
	st := in.peek(&l.label)
	s := findState[juliaError](st.states)
	return s != nil && s.next > 0 && (n == s.next || n == s.next+1 && st.rule != nil) // the call before may still be held
}

// isHydrasBeforeSignal tells Hydra's "[3] signal (15): Terminated" of a release that prints no process id.
func isHydrasBeforeSignal(signal string, n int) bool {
	const lowestPID = 300 // the kernel keeps those below for itself, outside containers
	return signal[0] == '(' && n < lowestPID
}

func startsJuliaEnd(_ *stream, l *line) bool {
	return strings.HasPrefix(l.text, "Allocations: ") && strings.Contains(l.text, "(Pool:")
}

// startsJuliaFrame: "step! at /src/model.jl:12 [inlined]", "poll at /lib/libc.so.6 (unknown line)"
func startsJuliaFrame(st *stream, l *line) bool {
	if c := l.text[len(l.text)-1]; c != ')' && c != ']' && !scan.IsDigit(c) && st.trace.style != juliaStyle {
		return false
	}
	if strings.HasPrefix(l.text, "unknown function (ip: ") {
		return true
	}
	blank := strings.IndexByte(l.text, ' ')
	if blank < 0 || !hasAnyPrefix(l.text[blank:], " at ", " expansion at ", " scope at ") {
		return false
	}
	f := parseJuliaFrame(l.text)
	isTraced := st.trace.style == juliaStyle && !st.trace.broken
	return f.module != "" || f.line > 0 && (isTraced || st.in.announcesJulia() || strings.HasSuffix(f.file, ".jl") && !hasBlank(f.file))
}

// announcesJulia reports whether the line before is one that Julia prints above a trace.
func (in *input) announcesJulia() bool {
	return strings.HasPrefix(in.recent.latest(), "in expression starting at ")
}

func parseJuliaFrame(text string) (f frame) {
	text, f.inlined = strings.CutSuffix(text, " [inlined]")
	name, location, _ := strings.Cut(text, " at ")
	if module, ok := strings.CutSuffix(location, " (unknown line)"); ok {
		f.name, f.module = name, module
	} else if strings.HasPrefix(name, "unknown function") {
		if !strings.HasPrefix(location, "(") {
			f.module = location
		}
	} else {
		f.name = name
		f.file, f.line = cutLine(location)
	}
	f.verbatim = strings.HasSuffix(f.file, ".jl") || hasBlank(f.name)
	return f
}

func readJuliaFrame(st *stream, l *line) {
	if strings.HasPrefix(l.text, "unknown function (ip: (nil))") { // ends each thread's trace, the main thread's last
		if st.trace.style == juliaStyle {
			st.beginThread(0, "")
		}
		return
	}
	if st.trace.style != juliaStyle || st.trace.broken && st.trace.depth() > 0 {
		h, _ := st.popHeading()
		st.beginHeaded(juliaStyle, h, l)
		st.process.mainLast = true
	}
	// What has neither name nor file is a stub through which Julia calls a compiled method.
	if f := parseJuliaFrame(l.text); f.name != "" || f.module != "" {
		st.push(f, l)
	}
}

// juliaError follows the numbered calls below "Stacktrace:".
type juliaError struct{ next int }

func beginJuliaError(st *stream, l *line) {
	p := st.beginProcess(otherStyle, l)
	stateOf[juliaError](&st.states).next = 1
	// An error that is caught and shown has no "ERROR:" above it, and the program goes on.
	message, found := st.in.recent.beginningWith("ERROR: ", l)
	if p.ignored = !found; !found {
		return
	}
	e := st.in.newEvent(snapshot.Fault, &message, st.label.owner)
	if e.About = e.Reporter; strings.Contains(message.text, "InterruptException") {
		e.Kind, e.Signal, p.signal, p.fragment = snapshot.Terminated, "SIGINT", "SIGINT", true
	}
	st.in.logEvent(e)
}

// startsJuliaCall: "[2] step!(m::Model)", with "@ Main ~/model.jl:12" below it or " at model.jl:12" after it.
func startsJuliaCall(st *stream, l *line) bool {
	s := findState[juliaError](st.states)
	_, rest, ok := numberAfter(l.text, "[")
	return s != nil && s.next > 0 && ok && strings.HasPrefix(rest, "] ") && st.process != nil
}

func joinJuliaCall(_ *stream, held, next *line) joint {
	return joinIf(held.parts == 0 && strings.HasPrefix(next.text, "@ "), spaced)
}

func readJuliaCall(st *stream, l *line) {
	n, call, _ := numberAfter(l.text, "[")
	call, inlined := strings.CutSuffix(call[len("] "):], " [inlined]")
	f := frame{inlined: inlined, verbatim: true}
	f.file, f.line = cutLine(call[strings.LastIndexByte(call, ' ')+1:])
	for _, end := range []string{" @ ", " at ", "("} {
		call, _, _ = strings.Cut(call, end)
	}
	f.name = call
	stateOf[juliaError](&st.states).next = n + 1
	st.push(f, l)
}

func (s *juliaError) endProcess(*stream) { s.next = 0 }
