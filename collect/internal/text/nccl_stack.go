package text

import (
	"strings"

	"hangdump/collect/internal/scan"
)

// failedCollectives reads the stack from which PyTorch enqueued a collective that then timed out.
func failedCollectives() format {
	return format{
		rules:    []rule{{first: "#", starts: startsEnqueuer, read: readEnqueuer}},
		patterns: []pattern{{key: "Stack trace of the failed collective:", then: announceCollective}},
	}
}

// An enqueuer is whose stack comes next. Only its heading has the rank's label.
type enqueuer struct{ notice }

func announceCollective(st *stream, _ *match, e *event) {
	stateOf[enqueuer](&st.in.states).notice = notice{owner: ownerOf(e.Reporter), row: st.in.message.row}
}

// startsEnqueuer: "#2 fetch from /srv/stage.py:307"
func startsEnqueuer(_ *stream, l *line) bool {
	if !isNumbered(l.text) || !scan.IsDigit(l.text[len(l.text)-1]) {
		return false
	}
	_, rest := cutField(l.text)
	if strings.HasPrefix(rest, "0x") {
		return false
	}
	_, rest = cutField(rest)
	return strings.HasPrefix(rest, "from ") && containsAny(rest, ".py:", ">:")
}

func readEnqueuer(st *stream, l *line) {
	number, rest := cutField(l.text)
	name, rest := cutField(rest)
	if number == "#0" || st.trace.style != tracebackStyle {
		p := st.beginProcess(tracebackStyle, l)
		if s := stateOf[enqueuer](&st.in.states); s.row > 0 && l.row-s.row <= 4 {
			p.owner, s.row = s.or(p.owner), 0
		}
		p.fragment = number != "#0"
		// The program may have enqueued it through any binding.
		if file, _ := cutLine(rest); !p.fragment && !strings.HasSuffix(file, "distributed_c10d.py") {
			st.push(frame{module: "libnccl"}, l)
		}
	}
	file, row := cutLine(strings.TrimPrefix(rest, "from "))
	st.push(frame{name: name, file: file, line: row, verbatim: true}, l)
}
