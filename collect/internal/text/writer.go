package text

import (
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

const (
	maxThreads = 4096 // of one process
	maxParts   = 64   // of one wrapped line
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
	otherStyle
)

// A writer is one source of lines: a rank, a process, a host, or all that has no
// label. It turns their traces into processes.
type writer struct {
	in         *input
	key, label label

	held line  // until it is clear that no more of it follows
	rule *rule // that will read it

	trace   trace
	process *record
	notice  notice
	session *session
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
	near                vicinity
	tid                 int
	name                string
}

// A notice says whose trace comes next, and why.
type notice struct {
	owner
	signal snapshot.Signal
	row    int // 0 if there is no notice
}

// A session is the state that only some formats need. Most writers have none.
type session struct {
	headings []string // the last lines of prose
	banner   bool     // a debugger is starting up
	prompted bool     // someone types at its prompt
	browsing bool     // the last command shows one frame, not a stack
	// again says that the next trace shows the last process once more.
	again bool
	// thread is the number of the last thread, and step how it has changed.
	thread, step int
	byTID        bool // eu-stack

	strands []*strand
	muted   bool  // the next trace is a mere warning's
	lastRow *line // of an error stack
}

func newWriter(in *input, from label) *writer {
	from.owner, from.name, from.step = from.clone(), strings.Clone(from.name), ""
	return &writer{in: in, key: from.key(), label: from}
}

func (w *writer) state() *session {
	if w.session == nil {
		w.session = &session{}
	}
	return w.session
}

// extend joins next to the held line, if it is its rest.
func (w *writer) extend(next *line) bool {
	if w.rule == nil || w.held.parts >= maxParts || len(w.held.text) > maxLine {
		return false
	}
	if more := next.depth - w.held.depth; more > 0 && strings.Count(w.held.text, "<") >= strings.Count(w.held.text, ">")+more {
		next.text = strings.Repeat(">", more) + next.text // they close templates, and quote nothing
	}
	how := w.rule.joins(w, &w.held, next)
	if how != apart {
		w.held.join(next, how)
		w.in.last = w
	}
	return how != apart
}

// park ends the held line when another writer's comes, unless a debugger may
// have wrapped it itself: then the rest has a label, and can come later.
func (w *writer) park() {
	if w.rule == nil || w.held.text[0] != '#' || hasLocation(w.held.text) && (w.session == nil || !w.session.byTID) {
		w.release()
	} else if w.held.raw != "" {
		w.held.text, w.held.raw, w.held.label = strings.Clone(w.held.text), "", w.label
	}
}

// release reads the held line.
func (w *writer) release() {
	if r := w.rule; r != nil {
		w.rule = nil
		r.read(w, &w.held)
		if w != w.in.anonymous { // or it would keep the chunk alive
			w.held.text, w.held.raw, w.held.label = "", "", unlabelled
		}
	}
}

// beginProcess ends the process that is being read and begins the next.
func (w *writer) beginProcess(s style, l *line) *record {
	w.endProcess()
	w.process = w.newRecord(s, l)
	w.trace.style = s
	return w.process
}

// newRecord returns a process that has all that was announced of it.
func (w *writer) newRecord(s style, l *line) *record {
	n, shared := w.notice, &w.in.notice
	w.notice = notice{}
	if n.row == 0 && shared.row > 0 && l.row-shared.row < 50 && (w == w.in.anonymous || shared.owner == nobody) {
		n = *shared
	}
	if n.row == shared.row {
		*shared = notice{}
	}
	p := &record{owner: w.label.owner, style: s, place: l.place}
	if n.row > 0 {
		p.owner, p.signal = p.or(n.owner), n.signal
	}
	if w.session != nil {
		p.repeat, w.session.again = w.session.again, false
	}
	return p
}

// continues makes sure that a trace of this style is being read, and reports
// whether it was already.
func (w *writer) continues(s style, l *line) bool {
	quotedAnew := w.process != nil && w.trace.broken && l.depth != w.process.depth
	if w.trace.style == s && w.process != nil && !quotedAnew {
		return true
	}
	w.beginProcess(s, l)
	return false
}

// beginThread begins the trace of another thread of the same process.
func (w *writer) beginThread(tid int, name string) {
	w.endTrace()
	w.trace.style, w.trace.headed = w.process.style, true
	w.trace.tid, w.trace.name = tid, w.in.stacks.keep(maskedName(name))
}

func (w *writer) push(f frame, l *line) {
	w.in.stacks.push(&w.trace.path, f)
	w.trace.row, w.trace.broken = l.row, false
}

func (w *writer) endTrace() {
	t := &w.trace
	if t.depth() > 0 && w.process != nil && len(w.process.threads) < maxThreads {
		if w.process.threads == nil { // ranks are alike, so this is mostly all the room that it takes
			w.process.threads = make([]snapshot.Thread, 0, w.in.threads)
		}
		w.process.addThread(snapshot.Thread{TID: t.tid, Name: t.name, Samples: w.in.stacks.samples(&t.path)})
	}
	*t = trace{path: path{addresses: t.addresses[:0]}}
}

func (w *writer) endProcess() {
	w.endErrorStack()
	w.endStrands()
	w.endTrace()
	if p := w.process; p != nil {
		w.process = nil
		w.in.add(p)
	}
	if s := w.session; s != nil {
		s.thread, s.step, s.byTID = 0, 0, false
	}
}

// announce notes whose trace comes next.
func (w *writer) announce(who owner, signal snapshot.Signal, row int) {
	if w.trace.style != gfortranStyle { // whose traces run through one another
		w.endProcess()
	}
	if w.notice.row > 0 && row-w.notice.row < 200 && (who.pid == 0 || who.pid == w.notice.pid) && (who.rank < 0 || who.rank == w.notice.rank) {
		who = who.or(w.notice.owner)
		if signal == "" {
			signal = w.notice.signal
		}
	}
	w.notice = notice{owner: who.clone(), signal: signal, row: row}
}

// addThread adds a thread. One that was printed before, with or without its
// header, is replaced by the fuller of the two.
func (p *record) addThread(t snapshot.Thread) {
	stack := t.Samples[0].Stack
	i := slices.IndexFunc(p.threads, func(old snapshot.Thread) bool {
		return old.TID == t.TID && t.TID != 0 || old.TID == 0 && t.TID != 0 && old.Samples[0].Stack == stack
	})
	switch {
	case i < 0:
		p.threads = append(p.threads, t)
	case len(stack.Frames) >= len(p.threads[i].Samples[0].Stack.Frames):
		p.threads[i] = t
	}
}
