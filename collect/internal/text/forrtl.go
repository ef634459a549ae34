package text

import (
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// forrtl reads the tracebacks of Intel's Fortran run-time library.
func forrtl() format {
	header := func(codes string, signal snapshot.Signal) pattern {
		return pattern{kind: snapshot.Fault, key: "forrtl: ", form: `forrtl: (error|severe) \((` + codes + `)\)`, open: signal == "", own: true, traced: true, signal: signal}
	}
	return format{
		rules: []rule{
			{first: "I", starts: startsForrtlTable, read: readForrtlTable},
			{starts: startsForrtlRow, joins: joinForrtlRow, read: readForrtlRow},
		},
		heads: []string{"forrtl: "},
		patterns: []pattern{
			header("78", "SIGTERM"),
			header("69", "SIGINT"),
			header("79", "SIGQUIT"),
			header("76", "SIGABRT"),
			header("174", "SIGSEGV"),
			header("168", "SIGILL"),
			header("65|7[1-5]", "SIGFPE"),
			header(`\d+`, ""),
			// A warning has a traceback too, but the program goes on.
			{key: "forrtl: ", form: `forrtl: (warning|info)`, then: func(st *stream, _ *match, _ *event) {
				st.endProcess()
				stateOf[forrtlState](&st.states).warned = true
			}},
		},
	}
}

// forrtlState says whether the next table is a mere warning's.
type forrtlState struct{ warned bool }

// forrtlColumn is the width at which images and routines are cut.
const forrtlColumn = 17

// startsForrtlTable: "Image              PC                Routine ..."
func startsForrtlTable(_ *stream, l *line) bool {
	rest, ok := strings.CutPrefix(l.text, "Image ")
	return ok && strings.HasPrefix(skipBlanks(rest), "PC ")
}

func readForrtlTable(st *stream, l *line) {
	s := findState[forrtlState](st.states)
	isWarning := s != nil && s.warned && st.notice.row == 0
	if st.trace.style == forrtlStyle && st.notice.row == 0 && st.process.signal != "" && !isWarning {
		// Several ranks' headers can come before their tables.
		st.announce(nobody, st.process.signal, l.row)
	}
	st.beginProcess(forrtlStyle, l).ignored = isWarning
	if s != nil {
		s.warned = false
	}
}

// startsForrtlRow: "brook.exe   00000000004372B0  sums_mp_total_   212  sums.f90"
func startsForrtlRow(st *stream, l *line) bool {
	blank := strings.IndexByte(l.text[:min(len(l.text), 64)], ' ')
	if blank < 0 {
		return false
	}
	rest := skipBlanks(l.text[blank:])
	n := scan.Span(rest, func(c byte) bool { return scan.IsDigit(c) || c >= 'A' && c <= 'F' })
	if n < len(rest) && !isBlank(rest[n]) {
		return false
	}
	// An address has 16 digits and begins with 0; a 32-bit program's has 8.
	if st.trace.style == forrtlStyle && !st.trace.broken {
		return n == 16 || n == 8 && len(strings.Fields(rest)) == 4
	}
	if n != 16 || rest[0] != '0' {
		return false
	}
	_, rest = cutField(skipBlanks(rest[n:]))
	line, _ := cutField(rest)
	return line == "Unknown" || scan.All(line, scan.IsDigit) || line == "" && st.trace.style == forrtlStyle
}

func joinForrtlRow(st *stream, held, next *line) joint {
	if !next.unlabelled() || strings.Trim(next.text, ".") == "" {
		return apart
	}
	have, more := strings.Fields(held.text), strings.Fields(next.text)
	last := have[len(have)-1]
	switch inWord := next.indent == 0 && !held.endsInBlank(); {
	case inWord && last != "Unknown" && last+more[0] == "Unknown":
		return tight
	case inWord && len(have)+len(more) == 6 && last != "Unknown" && st.in.fills(held.width()):
		return tight
	case len(have)+len(more) == 5:
		return joinIf(more[len(more)-1] == "Unknown" || strings.Contains(more[len(more)-1], "."), spaced)
	}
	return apart
}

func readForrtlRow(st *stream, l *line) {
	image, rest := cutField(l.text)
	pc, rest := cutField(rest)
	routine, rest := cutField(rest)
	line, rest := cutField(rest)
	source, _ := cutField(rest)

	f := frame{module: image, line: scan.Atoi(line)}
	f.address, _ = cutHex(pc)
	if routine != "Unknown" {
		f.name, f.cut = routine, len(routine) >= forrtlColumn
	}
	if source != "Unknown" {
		f.file = source
	}
	if image == "Unknown" {
		f.module = ""
	}
	t, isHandler := &st.trace, strings.HasPrefix(routine, "for__signal_handl")
	if t.style == forrtlStyle && isHandler && t.depth() > 5 {
		st.endProcess()
	}
	if !st.continues(forrtlStyle, l) {
		st.process.fragment = st.process.signal == "" && !isHandler
	}
	// Below the handler's own frames lies the kernel's, which is in the C library.
	if !t.signalled && st.process.signal != "" && t.depth() < 8 && IsCLibrary(image) && f.name == "" {
		f.signal, t.signalled = true, true
	}
	st.push(f, l)
}

// IsCLibrary reports whether a module is glibc, whose file names differ by release.
func IsCLibrary(module string) bool {
	return hasAnyPrefix(module[strings.LastIndexByte(module, '/')+1:], "libc.", "libc-", "libpthread")
}
