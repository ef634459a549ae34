package text

import (
	"cmp"
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

const (
	maxThreads     = 4096 // of one process
	maxParts       = 64   // of one wrapped line
	maxInterleaved = 256  // traces that run through each other
)

// A style names the program that printed a trace.
type style uint8

const (
	noStyle style = iota
	gdbStyle
	gfortranStyle
	forrtlStyle
	glibcStyle
	ucxStyle
	errorStackStyle
	atpStyle
	pythonStyle
	petscStyle
	juliaStyle
	tracebackStyle
	otherStyle
)

// A stream is the lines that have one label: those of a rank, a process or a host, or all
// that have none. It turns their traces into processes.
type stream struct {
	in    *input
	label label

	held *line // until it is clear that no more of it follows
	rule *rule // that will read it; nil if no line is held

	trace   trace
	process *record
	notice  notice
	repeats bool // the next trace shows the last process once more
	tangle  tangle
	states  states
}

// A trace is the stack of one thread, as far as it has been read.
type trace struct {
	path
	style    style
	address  uint64 // of its last frame
	argument int    // of its last frame, if that can be a signal's number
	number   int    // of its last frame
	row      int    // of its last frame
	broken   bool   // prose stands after its last frame
	headed   bool   // a thread's header has begun it
	// signalled says that the place of the kernel's signal frame has been passed,
	// and finished that the outermost frame has.
	signalled, finished bool
	block               *snapshot.Block // what the innermost frame's arguments show it to wait on
	near                codeLocation
	tid                 int
	name                string
}

// A notice says whose trace comes next, and why.
type notice struct {
	owner
	signal snapshot.Signal
	row    int // 0 if there is no notice
}

func newStream(in *input, from label) *stream {
	from.owner, from.name, from.step = from.clone(), strings.Clone(from.name), ""
	st := in.streamRoom.new()
	st.in, st.label = in, from
	return st
}

// extend joins next to the held line, if it is its rest.
func (st *stream) extend(next *line) bool {
	if st.rule == nil || st.held.parts >= maxParts || len(st.held.text) > maxLine {
		return false
	}
	if more := next.depth - st.held.depth; more > 0 && strings.Count(st.held.text, "<") >= strings.Count(st.held.text, ">")+more {
		next.text = strings.Repeat(">", more) + next.text // they close templates, and quote nothing
	}
	how := st.rule.joins(st, st.held, next)
	if how != apart {
		st.held.join(next, how)
		st.in.last = st
	}
	return how != apart
}

// suspend ends the held line when another stream's line comes, unless its rest can still follow.
func (st *stream) suspend() {
	if st.rule == nil || st.rule.resumes == nil || !st.rule.resumes(st, st.held) {
		st.readHeld()
	} else if st.held.raw != "" {
		st.held.text, st.held.raw, st.held.label = strings.Clone(st.held.text), "", st.label
	}
}

// hold keeps a copy of a line for its rule. Of a large job's streams few hold one at a time, so they pass its room on.
func (st *stream) hold(l *line, r *rule) {
	st.held, st.in.spare = st.in.spare, nil
	if st.held == nil {
		st.held = new(line)
	}
	*st.held, st.rule = *l, r
}

// readHeld reads the held line.
func (st *stream) readHeld() {
	if r, held := st.rule, st.held; r != nil {
		st.rule, st.held = nil, nil
		r.read(st, held)
		st.in.spare = held
	}
}

// beginProcess ends the process that is being read and begins the next.
func (st *stream) beginProcess(s style, l *line) *record {
	st.endProcess()
	st.process = st.newRecord(s, l)
	st.trace.style = s
	return st.process
}

// newRecord returns a process that has all that was announced of it.
func (st *stream) newRecord(s style, l *line) *record {
	const maxDistance = 50 // rows
	n, shared := st.notice, &st.in.notice
	st.notice = notice{}
	isNear := shared.row > 0 && l.row-shared.row < maxDistance
	if n.row == 0 && isNear && (st == st.in.anonymous || shared.owner == nobody) {
		n = *shared
	}
	if n.row == shared.row {
		*shared = notice{}
	}
	var p *record
	if st.label.rank >= 0 { // the others are often only counted, and must not keep an array alive
		p = st.in.recordRoom.new()
	} else {
		p = new(record)
	}
	p.owner, p.style, p.place, p.file = st.label.owner, s, l.place, st.in.name
	if n.row > 0 {
		p.owner, p.signal = p.or(n.owner), n.signal
	}
	p.repeat, st.repeats, st.in.tail.Output.traced = st.repeats, false, true
	return p
}

// continues makes sure that a trace of this style is being read, and reports
// whether it was already.
func (st *stream) continues(s style, l *line) bool {
	quotedAnew := st.process != nil && st.trace.broken && l.depth != st.process.depth
	if st.trace.style == s && st.process != nil && !quotedAnew {
		return true
	}
	st.beginProcess(s, l)
	return false
}

// beginThread begins the trace of another thread of the same process.
func (st *stream) beginThread(tid int, name string) {
	st.endTrace()
	st.trace.style, st.trace.headed = st.process.style, true
	st.trace.tid, st.trace.name = tid, st.in.stacks.intern(maskedName(name))
}

func (st *stream) push(f frame, l *line) {
	if st.trace.depth() == maxDepth {
		st.in.unused.add(1, cmp.Or(l.text, f.name), st.in.name, l.place)
	}
	st.in.stacks.push(&st.trace.path, f)
	st.trace.row, st.trace.broken = l.row, false
}

func (st *stream) endTrace() {
	t := &st.trace
	if t.depth() > 0 && st.process != nil {
		if st.process.threads == nil { // ranks are alike, so this is mostly all the room that it takes
			st.process.threads = make([]snapshot.Thread, 0, st.in.threads)
		}
		st.process.downwards = t.outermostFirst
		st.process.addThread(st.in.Reader, snapshot.Thread{TID: t.tid, Name: t.name, Block: t.block, Samples: st.in.stacks.samples(&t.path)})
	}
	*t = trace{path: path{addresses: t.addresses[:0]}}
}

func (st *stream) endProcess() {
	for _, state := range st.states {
		if state, ok := state.(processState); ok {
			state.endProcess(st)
		}
	}
	st.endTrace()
	if p := st.process; p != nil {
		st.process = nil
		st.in.add(p)
	}
}

// announce notes whose trace comes next.
func (st *stream) announce(who owner, signal snapshot.Signal, row int) {
	if st.trace.style != gfortranStyle { // whose traces run through one another
		st.endProcess()
	}
	const maxDistance = 200 // rows
	isNear := st.notice.row > 0 && row-st.notice.row < maxDistance
	isSameProcess := (who.pid == 0 || who.pid == st.notice.pid) && (who.rank < 0 || who.rank == st.notice.rank)
	if isNear && isSameProcess {
		who = who.or(st.notice.owner)
		if signal == "" {
			signal = st.notice.signal
		}
	}
	st.notice = notice{owner: who.clone(), signal: signal, row: row}
}

// addThread adds a thread. One that was printed before, with or without its
// header, is replaced by the fuller of the two.
func (p *record) addThread(r *Reader, t snapshot.Thread) {
	stack := t.Samples[0].Stack
	i := slices.IndexFunc(p.threads, func(old snapshot.Thread) bool {
		return old.TID == t.TID && t.TID != 0 || old.TID == 0 && t.TID != 0 && old.Samples[0].Stack == stack
	})
	switch {
	case i < 0 && len(p.threads) == maxThreads:
		r.leaveOut(p, []snapshot.Thread{t}, nil)
	case i < 0:
		p.threads = append(p.threads, t)
	default:
		if len(stack.Frames) >= len(p.threads[i].Samples[0].Stack.Frames) {
			p.threads[i], t = t, p.threads[i]
		}
		r.leaveOut(p, []snapshot.Thread{t}, shownFrames{}.add(p.threads[i:i+1]))
	}
}
