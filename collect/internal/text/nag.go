package text

import (
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// nag reads the tracebacks of the NAG Fortran compiler.
func nag() format {
	return format{patterns: []pattern{
		{key: ": Error occurred in ", form: nagFrame + `Error occurred in (?P<name>[\w:]+)$`, then: readNAG},
		{key: ": Called by ", form: nagFrame + `Called by (?P<name>[\w:]+)$`, then: readNAG},
		{kind: snapshot.Fault, key: "Runtime Error: ", form: `^Runtime Error: (.*, line \d+:|\*\*\*)`, open: true, own: true, traced: true},
	}}
}

const nagFrame = `^(?P<file>[^,]+), line (?P<line>\d+): `

// readNAG: "grid.f90, line 88: Called by GRID:SWAP"
func readNAG(st *stream, m *match, _ *event) {
	l := &st.in.message.line
	if strings.Contains(m.key, "Error") {
		st.endProcess()
	}
	st.continues(otherStyle, l)
	name := strings.ToLower(strings.ReplaceAll(m.field("name"), ":", "::"))
	st.push(frame{name: name, file: m.field("file"), line: scan.Atoi(m.field("line")), verbatim: true}, l)
}
