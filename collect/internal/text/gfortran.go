package text

import (
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

// gfortran reads libgfortran's backtraces. Their frames are numbered as gdb's
// are, without arguments.
func gfortran() format {
	return format{
		rules: []rule{{first: "a", starts: startsSource, joins: joinSource, read: readSource, weak: true}},
		heads: []string{"Program received signal"},
		patterns: []pattern{
			{kind: snapshot.Fault, key: "Program received signal", form: `Program received signal {signal}:`, open: true, own: true, traced: true},
			{kind: snapshot.Fault, key: "Fortran runtime error:", open: true, own: true, traced: true},
			{kind: snapshot.Fault, key: "Program aborted. Backtrace", signal: "SIGABRT", own: true, traced: true},
			{kind: snapshot.Fault, key: "Operating system error:", form: `^Operating system error:`, own: true, traced: true},
			{kind: snapshot.Fault, key: "Error allocating ", form: `Error allocating \d+ bytes`, own: true, traced: true},
			{kind: snapshot.Fault, key: "ERROR STOP", form: `^ERROR STOP`, own: true, traced: true},
			{kind: snapshot.Detail, key: "At line ", form: `^At line \d+ of file`, own: true},
		},
	}
}

// gfortranState holds the traces of one stream that run through each other without labels.
// Only the frames' numbers and addresses tell them apart.
type gfortranState struct{ open []*openTrace }

// gfortranSources holds the locations that an input has shown, by function and place in a page.
// Those stand for one line in every process.
type gfortranSources struct{ bySite map[frame]string }

// An openTrace is a trace that may get more frames.
type openTrace struct {
	*record
	stack    path
	last     numbered // held back until its location has had time to come
	row      int
	near     codeLocation
	finished bool
}

func (t *openTrace) site() frame { return frame{name: t.last.name, address: t.last.address & pageMask} }

// pushInterleaved: "#1  0x7f12 in __grid_MOD_swap"
func (st *stream) pushInterleaved(f numbered, l *line) {
	if st.trace.style != gfortranStyle {
		st.endProcess()
		st.trace.style = gfortranStyle
	}
	s := stateOf[gfortranState](&st.states)
	var best *openTrace
	for _, t := range s.open {
		isNext := f.number == t.last.number+1 && !t.finished && l.depth <= t.depth
		if isNext && (best == nil || t.near.fit(f.address) >= best.near.fit(f.address)) {
			best = t
		}
	}
	if best == nil && f.number > 0 && len(s.open) == 1 && f.number > s.open[0].last.number {
		best = s.open[0] // frames were left out
	}
	if best == nil {
		best = s.begin(st, f, l)
	} else {
		st.in.stacks.push(&best.stack, best.last.frame)
	}
	best.near.note(f.address)
	best.finished = f.address == 1<<64-1
	if best.finished {
		f.address = 0
	}
	intern := st.in.stacks.intern
	f.name, f.file, f.module = intern(f.name), intern(f.file), intern(f.module)
	best.last, best.row = f, l.row
}

func (s *gfortranState) begin(st *stream, f numbered, l *line) *openTrace {
	t := &openTrace{record: st.newRecord(gfortranStyle, l)}
	t.fragment = f.number > 0
	if n := len(s.open); n > 0 && t.signal == "" { // one header can stand above several traces
		t.signal = s.open[n-1].signal
	}
	if len(s.open) == maxInterleaved || len(s.open) > 0 && st.label.rank >= 0 {
		s.open[0].end(st)
		s.open = slices.Delete(s.open, 0, 1)
	}
	s.open = append(s.open, t)
	return t
}

func (t *openTrace) end(st *stream) {
	if !t.finished {
		st.in.stacks.push(&t.stack, t.last.frame)
	}
	// A lone frame without a name is as likely a line of something else.
	if n := t.stack.depth(); n > 1 || n == 1 && t.signal != "" {
		t.threads = []snapshot.Thread{{Samples: st.in.stacks.samples(&t.stack)}}
		st.in.add(t.record)
	} else if n == 1 {
		st.in.leaveOut(t.record, []snapshot.Thread{{Samples: st.in.stacks.samples(&t.stack)}}, nil)
	}
}

func (s *gfortranState) endProcess(st *stream) {
	for _, t := range s.open {
		t.end(st)
	}
	s.open = nil
}

// startsSource: "	at /src/grid.f90:88"
func startsSource(st *stream, l *line) bool {
	rest, ok := strings.CutPrefix(l.text, "at")
	return ok && (rest == "" || rest[0] == ' ') && (st.trace.style == gfortranStyle || st.rule != nil) && !isWholeCall(rest)
}

// isWholeCall tells the frames that begin with "at", as in "at Pool.take(Pool.java:12)", from a location.
func isWholeCall(text string) bool { return strings.HasSuffix(text, ")") && endsInPlace(text) }

func joinSource(st *stream, held, next *line) joint {
	if held.text == "at" {
		return joinIf(!hasBlank(next.text), spaced)
	}
	if hasLocation(" x " + held.text) {
		return joinTail(st, held, next)
	}
	return joinIf(!hasBlank(next.text), tight)
}

// readSource gives a location to the frame that has waited longest for one. Where
// frames of different functions wait, it can be either's, and is left out.
func readSource(st *stream, l *line) {
	s := findState[gfortranState](st.states)
	if s == nil {
		return
	}
	sources := stateOf[gfortranSources](&st.in.states)
	location, _ := cutField(skipBlanks(l.text[len("at"):]))
	file, line := cutLine(location)
	var oldest *openTrace
	doubtful := false
	for _, t := range s.open {
		lacksSource := t.last.name != "" && t.last.file == ""
		isStale := len(s.open) > 1 && l.row-t.row > 16*len(s.open)
		if !lacksSource || isStale || l.depth > t.depth {
			continue
		}
		if known, ok := sources.bySite[t.site()]; ok && known == location {
			oldest, doubtful = t, false
			break
		} else if ok {
			continue
		}
		doubtful = doubtful || oldest != nil && oldest.last.name != t.last.name
		if oldest == nil || t.row < oldest.row {
			oldest = t
		}
	}
	if oldest == nil || doubtful {
		return
	}
	oldest.last.file, oldest.last.line = st.in.stacks.intern(file), line
	if len(s.open) > 1 {
		if sources.bySite == nil {
			sources.bySite = map[frame]string{}
		}
		sources.bySite[oldest.site()] = st.in.stacks.intern(location)
	}
}
