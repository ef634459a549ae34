package agent

import (
	"slices"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A callSite is one activation of a blocking MPI call.
type callSite struct {
	call       string
	returnsTo  uint64 // in the application, so past any binding or profiler
	stackLevel uint64
}

// blockingCall returns the blocking MPI call that a thread is in, if its caller is known.
func (th *thread) blockingCall(site known.Site) (callSite, bool) {
	if !known.KindOf(site.Call).Blocks() || site.Caller >= len(th.stack.Frames) {
		return callSite{}, false
	}
	// The stack has a frame for each inlined call, and the trace has not. Only
	// the innermost of such a group made the call that the return address follows.
	index := 0
	for _, frame := range th.stack.Frames[:site.Caller] {
		if !frame.Inlined {
			index++
		}
	}
	if index == 0 || index >= len(th.trace.Frames) || th.trace.Frames[index].Exact {
		return callSite{}, false
	}
	return callSite{site.Call, th.trace.Frames[index].PC, th.trace.Frames[index-1].CFA}, true
}

// A watch is a breakpoint, and what later samples say about trusting its zero.
type watch struct {
	breakpoint
	test      snapshot.Test
	entry          // for a return breakpoint, the call and its return address
	confirmed bool // a sample after arming found the thread where the breakpoint is of use
	spoiled   bool // the thread was stopped, or somewhere else
	slept     bool // which excuses it from running
}

// threadWatch keeps one thread's breakpoints from sample to sample. The first
// sign of movement answers the question, and ends them all. A hit on a poll is
// no such sign: it only tells a poller from a thread that computes.
type threadWatch struct {
	tid      int
	refused  bool // breakpoints do not work on this node
	measures []snapshot.Measure
	moved    bool

	site     callSite
	onReturn *watch

	unblocked bool    // it was seen polling, or outside MPI
	polls     bool    // it is known to poll
	entries   []entry // those that have waited longest for a slot come first
	tried     map[entry]bool
	onEntries []*watch
}

// observe judges the armed breakpoints by a sample that was taken after arming them.
func (w *threadWatch) observe(th *thread) {
	var site known.Site
	if th.stack != nil {
		site = known.Locate(th.stack.Frames)
	}
	halted := !slices.Contains([]snapshot.State{snapshot.Running, snapshot.Sleeping, snapshot.Uninterruptible}, th.state)
	for _, armed := range w.armed() {
		armed.spoiled = armed.spoiled || halted
		armed.slept = armed.slept || th.state != snapshot.Running
		armed.confirmed = armed.confirmed || armed != w.onReturn
		if count, err := armed.read(); err == nil && count.hits > 0 {
			w.hit(armed)
		}
	}
	if th.stack == nil {
		return
	}

	now, blocked := th.blockingCall(site)
	// A stack that was cut short does not show that the thread has left its call.
	whole := th.stack.End == snapshot.EndOutermost
	switch {
	case w.onReturn == nil:
	case now == w.site:
		w.onReturn.confirmed = true
	case blocked || whole:
		w.onReturn.spoiled = true
		w.close(w.onReturn)
		w.onReturn = nil
	}
	if w.onReturn == nil {
		w.site = now
	}
	w.unblocked = w.unblocked || !known.KindOf(site.Call).Blocks()
	w.polls = w.polls || isPoll(site.Call)
}

func (w *threadWatch) hit(armed *watch) {
	if isPoll(armed.call) {
		w.polls = true
	} else {
		w.moved = true
	}
}

func (w *threadWatch) armed() []*watch {
	if w.onReturn == nil {
		return w.onEntries
	}
	return append([]*watch{w.onReturn}, w.onEntries...)
}

// rearm sets the breakpoints for the time until the next sample.
func (w *threadWatch) rearm() {
	if w.moved {
		w.closeAll()
		return
	}
	free := slots
	if w.site.call != "" {
		free--
	}
	if w.polls {
		w.entries = slices.DeleteFunc(w.entries, func(e entry) bool { return isPoll(e.call) })
	}
	// Where there are more calls than slots, each interval watches the next few.
	turn := w.entries[:min(free, len(w.entries))]
	w.entries = slices.Concat(w.entries[len(turn):], turn)
	w.onEntries = slices.DeleteFunc(w.onEntries, func(armed *watch) bool {
		over := !slices.Contains(turn, armed.entry)
		if over {
			w.close(armed)
		}
		return over
	})
	for _, e := range turn {
		w.tried[e] = true
		if !slices.ContainsFunc(w.onEntries, func(armed *watch) bool { return armed.entry == e }) {
			if armed := w.arm(snapshot.EntryBreakpoint, e); armed != nil {
				w.onEntries = append(w.onEntries, armed)
			}
		}
	}
	if w.site.call != "" && w.onReturn == nil {
		w.onReturn = w.arm(snapshot.ReturnBreakpoint, entry{w.site.call, w.site.returnsTo})
	}
}

func (w *threadWatch) arm(test snapshot.Test, e entry) *watch {
	if !w.refused {
		b, err := arm(w.tid, e.address)
		if err == nil {
			return &watch{breakpoint: b, test: test, entry: e}
		}
		if procfs.IsGone(err) {
			return nil
		}
	}
	w.record(snapshot.Measure{Test: test, Outcome: snapshot.Refused, TID: w.tid, Call: e.call})
	return nil
}

func (w *threadWatch) close(armed *watch) {
	count, err := armed.read()
	armed.close()
	m := snapshot.Measure{Test: armed.test, TID: w.tid, Call: armed.call, Window: count.window, Count: count.hits}
	if count.hits > 0 || err == nil && armed.confirmed && !armed.spoiled && (count.ran || armed.slept) {
		m.Outcome = snapshot.Checked
	}
	if count.hits > 0 {
		w.hit(armed)
	}
	w.record(m)
}

// record keeps one measure for each test and call. The turns of an entry
// breakpoint add up; a return breakpoint that was set anew is about another
// activation, and replaces the old one.
func (w *threadWatch) record(m snapshot.Measure) {
	i := slices.IndexFunc(w.measures, func(old snapshot.Measure) bool {
		return old.Test == m.Test && (old.Call == m.Call || m.Test == snapshot.ReturnBreakpoint)
	})
	switch {
	case i < 0:
		w.measures = append(w.measures, m)
	case w.measures[i].Count > 0:
	case m.Test == snapshot.ReturnBreakpoint || m.Count > 0:
		w.measures[i] = m
	case w.measures[i].Outcome == m.Outcome:
		w.measures[i].Window += m.Window
	default:
		w.measures[i].Outcome = snapshot.Doubtful
	}
}

func (w *threadWatch) closeAll() {
	for _, armed := range w.armed() {
		w.close(armed)
	}
	w.onReturn, w.onEntries = nil, nil
}

// finish returns the measures. Silence at the entries proves nothing if some
// never had their turn.
func (w *threadWatch) finish() []snapshot.Measure {
	w.closeAll()
	untried := slices.ContainsFunc(w.entries, func(e entry) bool { return !w.tried[e] && !isPoll(e.call) })
	for i, m := range w.measures {
		if untried && m.Test == snapshot.EntryBreakpoint && m.Outcome == snapshot.Checked && m.Count == 0 {
			w.measures[i].Outcome = snapshot.Doubtful
		}
	}
	return w.measures
}
