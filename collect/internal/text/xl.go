package text

import (
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// xl reads the tracebacks of IBM's XL Fortran.
func xl() format {
	return format{
		rules: []rule{
			{first: "OL", starts: beginning("Offset 0x", "Location 0x"), joins: joinXL, read: readXL},
			{first: "T", starts: func(_ *stream, l *line) bool { return l.text == "Traceback:" },
				read: func(st *stream, l *line) { st.beginProcess(otherStyle, l) }},
			{first: "-", starts: beginning("--- End of call chain"), read: func(st *stream, _ *line) { st.endProcess() }},
		},
		patterns: []pattern{
			{kind: snapshot.Fault, key: "Signal received:", form: `Signal received: {signal} -`, own: true, traced: true},
		},
	}
}

var xlFrame = lazily(`^(?:Offset0x[[:xdigit:]]+inprocedure([^,]+)(?:,nearline(\d+)infile(.+))?|Location0x([[:xdigit:]]+))`)

func joinXL(_ *stream, held, next *line) joint {
	unfinished := hasAnySuffix(held.text, ",", " in", " procedure", " near", " line", " file", "/")
	return joinIf(unfinished || strings.Contains(held.text, ",") && !strings.Contains(held.text, " file ") && strings.Contains(next.text, "."), spaced)
}

// readXL: "Offset 0x000001a4 in procedure __grid_NMOD_swap, near line 88 in file grid.f90"
func readXL(st *stream, l *line) {
	if m := xlFrame().FindStringSubmatch(squeeze(l.text)); m != nil {
		st.continues(otherStyle, l)
		address, _ := cutHex(m[4])
		st.push(frame{name: m[1], line: scan.Atoi(m[2]), file: m[3], address: address}, l)
	}
}
