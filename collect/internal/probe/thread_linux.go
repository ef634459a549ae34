package probe

import (
	"slices"
	"time"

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
func (th *Thread) blockingCall(site known.Site) (callSite, bool) {
	if !known.KindOf(site.Call).Blocks() || site.Caller >= len(th.Stack.Frames) {
		return callSite{}, false
	}
	index := th.frameOf(site.Caller)
	if index == 0 || index >= len(th.Trace.Frames) || th.Trace.Frames[index].Exact {
		return callSite{}, false
	}
	return callSite{site.Call, th.Trace.Frames[index].PC, th.Trace.Frames[index-1].CFA}, true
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

// threadWatch keeps one thread's breakpoints from sample to sample. After
// each sign of movement it begins anew, since a thread may come to hang within the
// look. A hit on a poll is no such sign: it only tells a poller from a thread that computes.
type threadWatch struct {
	tid      int
	refused  bool // breakpoints do not work on this node
	measures []snapshot.Measure
	moved    bool      // since the breakpoints were last set
	restedAt time.Time // when they were set after the last movement

	site     callSite
	onReturn *watch

	unblocked bool    // it was seen polling, or outside MPI
	polls     bool    // it is known to poll
	entries   []entry // those that have waited longest for a slot come first
	tried     map[entry]bool
	onEntries []*watch
	loop      pollLoopCheck
}

// observe judges the armed breakpoints by a sample that was taken after arming them.
func (w *threadWatch) observe(th *Thread) {
	var site known.Site
	if th.Stack != nil {
		site = known.LocateWait(th.Stack.Frames)
	}
	halted := !slices.Contains([]snapshot.State{snapshot.Running, snapshot.Sleeping, snapshot.Uninterruptible}, th.State)
	for _, armed := range w.armed() {
		armed.spoiled = armed.spoiled || halted
		armed.slept = armed.slept || th.State != snapshot.Running
		armed.confirmed = armed.confirmed || armed != w.onReturn
		if count, err := armed.read(); err == nil && count.hits > 0 {
			w.hit(armed)
		}
	}
	if th.Stack == nil {
		return
	}

	now, blocked := th.blockingCall(site)
	// A stack that was cut short does not show that the thread has left its call.
	whole := th.Stack.End == snapshot.EndOutermost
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
		w.beginAnew()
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

// beginAnew keeps the hits, and drops what was learnt of the thread's last place.
func (w *threadWatch) beginAnew() {
	w.closeAll()
	w.measures = slices.DeleteFunc(w.measures, func(m snapshot.Measure) bool { return m.Count == 0 })
	w.moved, w.restedAt, w.loop = false, time.Now(), pollLoopCheck{}
	clear(w.tried)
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

// record keeps one hit and one zero for each test and call. The turns of an entry
// breakpoint add up; a return breakpoint that was set anew is about another
// activation, and replaces the old zero.
func (w *threadWatch) record(m snapshot.Measure) {
	i := slices.IndexFunc(w.measures, func(old snapshot.Measure) bool {
		sameCall := old.Call == m.Call || m.Test == snapshot.ReturnBreakpoint && m.Count == 0
		return old.Test == m.Test && sameCall && (old.Count > 0) == (m.Count > 0)
	})
	switch {
	case i < 0:
		w.measures = append(w.measures, m)
	case w.measures[i].Count > 0:
	case m.Test == snapshot.ReturnBreakpoint:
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
	if w.moved {
		return slices.DeleteFunc(w.measures, func(m snapshot.Measure) bool { return m.Count == 0 })
	}
	untried := slices.ContainsFunc(w.entries, func(e entry) bool { return !w.tried[e] && !isPoll(e.call) })
	for i, m := range w.measures {
		if untried && m.Test == snapshot.EntryBreakpoint && m.Outcome == snapshot.Checked && m.Count == 0 {
			w.measures[i].Outcome = snapshot.Doubtful
		}
	}
	if !w.restedAt.IsZero() {
		w.measures = append(w.measures, snapshot.Measure{Test: snapshot.AtRest, Outcome: snapshot.Checked, TID: w.tid, Window: time.Since(w.restedAt)})
	}
	if w.polls {
		w.measures = append(w.measures, w.loop.measure(w.tid))
	}
	return w.measures
}
