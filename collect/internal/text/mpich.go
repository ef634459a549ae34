package text

import (
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// mpich reads the error stacks and messages of MPICH and its offspring.
func mpich() format {
	const (
		// "Abort(1) on node 3 (rank 3 in comm 0)", in which the node is the world's rank.
		abort  = `(Abort\(-?\d+\) (on node {rank} )?(\(rank \d+ in comm -?\d+\))?:)`
		crayEX = `MPICH2? ERROR \[Rank {rank}\] (\[[^\]]*\])*? \[{host}\] (\[unknown\])? - `
		crayXC = `Rank {rank} \[[^\]]*\] \[{host}\] `
		lead   = `(` + crayEX + `(Abort\(-?\d+\)[^:]*:)?|` + crayXC + `|` + abort + `)?`
	)
	return format{
		rules: []rule{
			{first: letters + "(", starts: startsErrorRow, joins: joinErrorRow, read: readErrorRows},
			{first: "a", starts: beginning("aborting job:"), read: func(w *writer, _ *line) {
				again := w.trace.style == errorStackStyle
				w.endProcess()
				w.state().again = again
			}},
		},
		leads: []string{"MPICH ERROR", "MPICH2 ERROR", "Abort(", "application called", errorStack},
		patterns: []pattern{
			{kind: snapshot.FatalMPI, key: "Fatal error in ", form: lead + `Fatal error in {call}:`, end: errorStack, own: true, traced: true, then: beginErrorStack},
			{kind: snapshot.AbortCalled, key: "application called MPI_Abort", form: lead + `application called MPI_Abort\([^)]*\) - process {rank}`, own: true},
			{kind: snapshot.TransportError, key: " ERROR [Rank ", form: crayEX, end: errorStack, own: true},
			{kind: snapshot.Watchdog, key: " pending requests in pool", form: `\d pending requests in pool`, own: true, traced: true},
			{kind: snapshot.Assertion, key: "Assertion failed in file", open: true, own: true, traced: true},
		},
	}
}

const errorStack = "error stack:"

var errorRow = lazily(`([A-Za-z_]\w*|\(unknown\)) ?\((\d*)\)[. ]*:`)

// startsErrorRow: "MPIR_Bcast_impl(1452)......: Other MPI error"
func startsErrorRow(w *writer, l *line) bool {
	if strings.HasPrefix(l.text, "(unknown)(") {
		return w.trace.style == errorStackStyle
	}
	n := scan.Span(l.text, scan.IsWord)
	_, rest, ok := numberAfter(strings.TrimPrefix(l.text[n:], " "), "(")
	rest, closes := strings.CutPrefix(rest, ")")
	if !ok || !closes || n == 0 {
		return false
	}
	dots := scan.Span(rest, func(c byte) bool { return c == '.' })
	if !strings.HasPrefix(rest[dots:], ":") && (dots < len(rest) || dots == 0) {
		return false
	}
	m := w.in.message.match
	return hasAnyPrefix(l.text, "MPI", "PMPI", "internal_") || w.trace.style == errorStackStyle ||
		w.rule != nil && dots > 0 || w.in.message.open && m != nil && m.kind == snapshot.FatalMPI
}

func joinErrorRow(w *writer, held, next *line) joint {
	switch {
	case !next.unlabelled() || next.gapped && held.depth == 0:
		return apart
	case w.in.fills(held.width()):
		return tight
	}
	return joinIf(!closed(held.text) || strings.HasSuffix(held.text, ":") || wrapsInto(held, next) && !strings.HasSuffix(held.text, "failed"), spaced)
}

// beginErrorStack drops the header that "aborting job:" repeats.
func beginErrorStack(w *writer, _ *match, e *event) {
	if w.session != nil && w.session.again {
		e.Kind = ""
	}
}

func readErrorRows(w *writer, l *line) {
	rows := errorRow().FindAllStringSubmatchIndex(l.text, maxDepth)
	for i, row := range rows {
		name := l.text[row[2]:row[3]]
		announced := w.notice.row > 0 || w.in.notice.row > 0
		if !w.continues(errorStackStyle, l) {
			w.trace.outermostFirst = true
			if !announced && !w.process.repeat {
				e := w.in.newEvent(snapshot.FatalMPI, l, w.process.owner)
				e.About = e.Reporter
				e.setFact(snapshot.EventCall, strings.Clone(name))
				w.in.logEvent(e)
			}
		}
		// The line is MPICH's own, and a call can have two rows.
		if t := &w.trace; name[0] != '(' && (t.depth() == 0 || t.at.frame.name != name) {
			w.push(frame{name: name}, l)
		}
		if i == len(rows)-1 {
			s := w.state()
			s.lastRow = &line{text: strings.Clone(l.text[row[0]:]), place: l.place}
		}
	}
}

// endErrorStack logs the last row, which holds the real error.
func (w *writer) endErrorStack() {
	if s := w.session; s != nil && s.lastRow != nil {
		if !w.process.repeat {
			e := w.in.newEvent(snapshot.Detail, s.lastRow, w.process.owner)
			e.About = e.Reporter
			w.in.logEvent(e)
		}
		s.lastRow = nil
	}
}
