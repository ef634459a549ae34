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
			{first: "ae", starts: startsPendingRequest, read: readPendingRequest},
			{first: "a", starts: beginning("aborting job:"), read: func(st *stream, _ *line) {
				again := st.trace.style == errorStackStyle
				st.endProcess()
				st.repeats = again
			}},
		},
		leads: []string{"MPICH ERROR", "MPICH2 ERROR", "Abort(", "application called", errorStack},
		patterns: []pattern{
			{kind: snapshot.FatalMPI, key: "Fatal error in ", form: lead + `Fatal error in {call}:`, end: errorStack, own: true, traced: true, then: beginErrorStack},
			{kind: snapshot.AbortCalled, key: "application called MPI_Abort", form: lead + `application called MPI_Abort\([^)]*\) - process {rank}`, own: true},
			{kind: snapshot.TransportError, key: " ERROR [Rank ", form: crayEX, end: errorStack, own: true},
			// With MPIR_CVAR_PROGRESS_TIMEOUT set, MPICH prints "3 pending requests in pool 0" and a trace.
			{kind: snapshot.Watchdog, key: " pending requests in pool", form: `\d pending requests in pool`, own: true, traced: true},
			{kind: snapshot.Assertion, key: "Assertion failed in file", open: true, own: true, traced: true},
		},
	}
}

const errorStack = "error stack:"

var errorRow = lazily(`([A-Za-z_]\w*|\(unknown\)) ?\((\d*)\)[. ]*:`)

// startsErrorRow: "MPIR_Bcast_impl(1452)......: Other MPI error"
func startsErrorRow(st *stream, l *line) bool {
	if strings.HasPrefix(l.text, "(unknown)(") {
		return st.trace.style == errorStackStyle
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
	m := st.in.message.match
	return hasAnyPrefix(l.text, "MPI", "PMPI", "internal_") || st.trace.style == errorStackStyle ||
		st.rule != nil && dots > 0 || st.in.message.open && m != nil && m.kind == snapshot.FatalMPI
}

func joinErrorRow(st *stream, held, next *line) joint {
	switch {
	case !next.unlabelled() || next.gapped && held.depth == 0:
		return apart
	case st.in.fills(held.width()):
		return tight
	}
	return joinIf(!closed(held.text) || strings.HasSuffix(held.text, ":") || wrapsInto(held, next) && !strings.HasSuffix(held.text, "failed"), spaced)
}

// beginErrorStack drops the header that "aborting job:" repeats.
func beginErrorStack(st *stream, _ *match, e *event) {
	if st.repeats {
		e.Kind = ""
	}
}

func readErrorRows(st *stream, l *line) {
	rows := errorRow().FindAllStringSubmatchIndex(l.text, maxDepth)
	for i, row := range rows {
		name := l.text[row[2]:row[3]]
		announced := st.notice.row > 0 || st.in.notice.row > 0
		if !st.continues(errorStackStyle, l) {
			st.trace.outermostFirst = true
			if !announced && !st.process.repeat {
				e := st.in.newEvent(snapshot.FatalMPI, l, st.process.owner)
				e.About = e.Reporter
				e.setFact(snapshot.EventCall, strings.Clone(name))
				st.in.logEvent(e)
			}
		}
		// The line is MPICH's own, and a call can have two rows.
		if t := &st.trace; name[0] != '(' && (t.depth() == 0 || t.at.frame.name != name) {
			st.push(frame{name: name}, l)
		}
		if i == len(rows)-1 {
			stateOf[errorStackState](&st.states).lastRow = &line{text: strings.Clone(l.text[row[0]:]), place: l.place}
		}
	}
}

// errorStackState holds back the latest row of an error stack, since the last holds the real error.
type errorStackState struct{ lastRow *line }

func (s *errorStackState) endProcess(st *stream) {
	if s.lastRow != nil && !st.process.repeat {
		e := st.in.newEvent(snapshot.Detail, s.lastRow, st.process.owner)
		e.About = e.Reporter
		st.in.logEvent(e)
	}
	s.lastRow = nil
}
