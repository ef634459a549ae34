package text

import (
	"strings"

	"hangdump/collect/snapshot"
)

// atp reads the walkbacks of Cray's Abnormal Termination Processing.
func atp() format {
	return format{
		rules: []rule{{starts: startsWalkbackFrame, read: readWalkbackFrame}},
		patterns: []pattern{
			{key: "Stack walkback for", form: `Stack walkback for Rank {rank} starting`, then: func(st *stream, _ *match, e *event) {
				p := st.beginProcess(atpStyle, &st.in.message.line)
				p.rank, st.trace.outermostFirst = e.About.Ranks.Min(), true
			}},
			{key: "Stack walkback for", form: `Stack walkback for Rank \d+ done`, then: func(st *stream, _ *match, _ *event) { st.trace.finished = true }},
			{kind: snapshot.Fault, key: "Process died with signal", form: `Process died with signal {signal}:`, then: func(st *stream, _ *match, e *event) {
				if st.trace.style == atpStyle {
					st.process.signal, e.About = e.Signal, st.process.party()
					st.endProcess()
				}
			}},
		},
	}
}

// startsWalkbackFrame: "  swap$grid_@grid.f90:88" or "  main@0x4012a0"
func startsWalkbackFrame(st *stream, l *line) bool {
	m := &st.in.message
	opens := m.open && m.match != nil && m.match.key == "Stack walkback for" && strings.Contains(m.text, "starting")
	return (opens || st.trace.style == atpStyle && !st.trace.finished) && containsAny(l.text, "@", "_at_")
}

func readWalkbackFrame(st *stream, l *line) {
	if st.trace.style != atpStyle {
		return
	}
	text := l.text
	at, width := strings.LastIndexByte(text, '@'), 1
	if at < 0 {
		at, width = strings.LastIndex(text, "_at_"), len("_at_")
	}
	f := frame{name: text[:at]}
	if address, _, ok := cutAddress(text[at+width:]); ok {
		f.address = address
	} else {
		f.file, f.line = cutLine(text[at+width:])
	}
	if !strings.HasPrefix(f.name, "[empty]") {
		st.push(f, l)
	}
}
