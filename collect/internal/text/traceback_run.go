package text

import (
	"fmt"
	"path/filepath"
	"slices"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

const (
	maxTracebacks = 1 << 18 // of one run
	// maxCaught bounds those that the program has only logged, which it may do in every step.
	maxCaught = 4096

	mixedWarning = "Some of Python's stacks ran through each other, and were left out. " +
		"Give each rank a file of its own, as torchrun's --redirects does."
)

// raisings holds the tracebacks of a run until its end. A healthy program prints them too, so
// what one stands for depends on what else the run tells.
type raisings struct {
	list   []*traceback
	latest *traceback
	caught int

	announced      notice // whose comes next
	announcedLocal bool
}

func (r *raisings) isAnnounced(l *line) bool {
	return r.announced.row > 0 && l.row-r.announced.row <= 2
}

func (r *raisings) add(in *input, t *traceback) {
	r.latest = t
	if !t.uncaught && t.rank < 0 {
		if r.caught++; r.caught > maxCaught {
			return
		}
	}
	if len(r.list) == maxTracebacks {
		in.warn(fmt.Sprintf("Only the first %d of Python's tracebacks were kept.", maxTracebacks))
		return
	}
	r.list = append(r.list, t)
}

// settleTracebacks comes after all else of a run has been logged.
func (in *input) settleTracebacks() {
	r := findState[raisings](in.states)
	if r == nil {
		return
	}
	for _, st := range in.ordered {
		if u := findState[unwinding](st.states); u != nil {
			st.endTraceback(u)
		}
	}
	launcher := stateOf[elastic](&in.states)
	list := joinChains(in, r.list)
	*r = raisings{}

	lastTrouble := in.runs.current.lastTrouble()
	someWait := slices.ContainsFunc(list, func(t *traceback) bool { return t.cause != nil || t.communicates() })
	someRanked := slices.ContainsFunc(list, func(t *traceback) bool { return t.rank >= 0 })
	isAlone, ended := len(list) == 1 && in.runs.current.empty() && in.processes == 0, map[int]bool{}
	for _, t := range list {
		if t.taskLabel && launcher.isTask {
			t.forgetRank()
		}
		if t.uncaught && !t.isFatal && t.follows == nil && t.cause == nil && !t.isInterrupt() && in.runs.current.waitsLater(t) {
			t.uncaught = false
		}
		if ended[t.rank] { // torchrun has started it anew, or repeats its traceback
			t.frames = nil
		}
		ended[t.rank] = t.rank >= 0 && (ended[t.rank] || t.uncaught && t.frames != nil && !t.isLaunchers() && !t.isHelpers())
		switch {
		case t.isLaunchers(), t.isHelpers() && (t.isInterrupt() || t.rank < 0):
		case t.cause != nil:
			in.addWaiter(t)
		case t.said == nil:
			if someWait && t.frames != nil && (t.communicates() || isEntry(outermost(t.frames))) {
				in.addTraceback(t, "")
			}
		case t.isInterrupt():
			if t.rank >= 0 || !someRanked {
				in.logRaised(t, snapshot.Terminated, "SIGINT")
				in.addTraceback(t, "SIGINT")
			}
		case t.uncaught && (t.rank >= 0 || t.clock < lastTrouble):
			in.logRaised(t, snapshot.Exception, "")
			in.addTraceback(t, "")
		case t.clock < lastTrouble, t.uncaught && isAlone:
			if t.uncaught {
				t.said.setFact(snapshot.EventPlace, t.ownPlace())
			}
			in.logRaised(t, snapshot.Detail, "")
		}
	}
}

// lastTrouble returns the clock of the last line that tells of an exit or of a wait, or 0.
func (r *run) lastTrouble() (clock int) {
	for _, e := range r.list {
		switch e.Kind {
		case snapshot.RankExited, snapshot.RankDied, snapshot.AbortCalled, snapshot.TaskFailed, snapshot.CleanedUp,
			snapshot.PeerLost, snapshot.NCCLTimeout, snapshot.WaitTimeout, snapshot.Stall:
			clock = max(clock, e.clock)
		}
	}
	return clock
}

// waitsLater reports whether the rank has lived to give up a wait further down.
func (r *run) waitsLater(t *traceback) bool {
	return slices.ContainsFunc(r.list, func(e *event) bool {
		gaveUp := e.Kind == snapshot.WaitTimeout || e.Kind == snapshot.NCCLTimeout || e.Kind == snapshot.PeerLost
		isOwn := func(ranks ranges.Set) bool { return ranks.Contains(t.rank) }
		return gaveUp && e.clock > t.clock && (isOwn(e.Reporter.Ranks) || slices.ContainsFunc(e.moreReporters, isOwn))
	})
}

// joinChains leaves one traceback of an exception and those that were raised while it was handled.
// The first tells what went wrong, and the last whether the program ended of it.
func joinChains(in *input, list []*traceback) []*traceback {
	handled := map[*traceback]bool{}
	for _, t := range list {
		first := t.follows
		if first == nil || first.said == nil || t.said == nil {
			continue
		}
		handled[first] = true
		// "raise Other(...) from error" only explains it, but a collective in a handler is a second failure.
		hidesFailure := first.cause == nil && t.cause != nil && t.cause.Operation.Library != snapshot.VLLM && !first.communicates()
		if first.cause != nil || first.isInterrupt() || hidesFailure {
			t.frames = in.stacks.graft(t.frames, first.frames)
			t.exception, t.said, t.cause = first.exception, first.said, first.cause
		}
	}
	return slices.DeleteFunc(list, func(t *traceback) bool { return handled[t] })
}

// graft completes the frames of a handled exception, which begin at its handler, with the handler's callers.
func (s *stacks) graft(outer, inner *node) *node {
	if outer == nil || inner == nil {
		return inner
	}
	handler := outermost(inner)
	for outer.depth > 0 && (outer.frame.name != handler.name || outer.frame.file != handler.file) {
		outer = outer.parent
	}
	if outer.depth == 0 {
		return inner
	}
	var frames []frame
	for ; inner.depth > 0; inner = inner.parent {
		frames = append(frames, inner.frame)
	}
	whole := path{at: outer.parent}
	for _, f := range slices.Backward(frames) {
		s.push(&whole, f)
	}
	return whole.at
}

func (t *traceback) forgetRank() {
	t.rank = snapshot.NoRank
	if t.cause != nil {
		t.cause.Reporter = t.party()
	}
}

func (t *traceback) communicates() bool {
	return t.has(func(f frame) bool {
		return filepath.Base(f.file) == "distributed_c10d.py" &&
			known.IsTorchOperation(&snapshot.Frame{Function: f.name, File: f.file})
	})
}

func (in *input) logRaised(t *traceback, kind snapshot.EventKind, signal snapshot.Signal) {
	e := t.said
	e.Kind, e.Signal, e.Reporter, e.About = kind, signal, t.party(), t.party()
	e.setFact(snapshot.EventException, t.exception)
	if t.isGeneral() && t.communicates() {
		e.setFact(snapshot.EventDoubt, snapshot.DoubtCommunication)
	} else if t.localRank {
		e.setFact(snapshot.EventDoubt, snapshot.DoubtLocalRank)
	} else if !t.isFatal {
		e.setFact(snapshot.EventDoubt, snapshot.DoubtCaught)
	}
	in.logEvent(e)
}

// addWaiter adds the stack of a process that waited in a library. Python's frames need not show
// that, as in a backward pass, and without a frame of the library it would pass for the culprit.
func (in *input) addWaiter(t *traceback) {
	if t.frames == nil {
		return
	}
	if !t.communicates() {
		module := map[snapshot.Library]string{snapshot.Gloo: "libgloo", snapshot.NCCL: "libnccl"}[t.cause.Operation.Library]
		if module == "" {
			t.cause.setFact(snapshot.EventPlace, t.ownPlace())
			return
		}
		inner := path{at: t.frames}
		in.stacks.push(&inner, frame{module: module})
		t.frames = inner.at
	}
	in.addTraceback(t, "")
}

// ownPlace returns the innermost "file:line" of the program's own, or "".
func (t *traceback) ownPlace() (place string) {
	t.has(func(f frame) bool {
		if model := f.model(); known.OwnerOf(&model) == known.Application {
			place = fmt.Sprintf("%s:%d", filepath.Base(model.File), f.line)
		}
		return place != ""
	})
	return place
}

func (in *input) addTraceback(t *traceback, signal snapshot.Signal) {
	if t.frames == nil {
		return
	}
	samples := in.stacks.samples(&path{at: t.frames, outermostFirst: true})
	p := &record{owner: t.owner, place: t.place, style: tracebackStyle, signal: signal, threads: []snapshot.Thread{{Samples: samples}}}
	in.add(p)
}

// dropEchoes removes the nameless prints of stacks that ranks have also printed under their own
// labels: faulthandler's before a timeout, or a traceback before torchrun's copy of it.
func (r *run) dropEchoes() {
	stackOf := func(p *record) *snapshot.Stack { return p.threads[0].Samples[0].Stack }
	var ranked map[*snapshot.Stack]int
	for _, p := range r.records {
		if p.style == tracebackStyle && p.rank >= 0 {
			if ranked == nil {
				ranked = map[*snapshot.Stack]int{}
			}
			ranked[stackOf(p)]++
		}
	}
	if ranked != nil {
		r.records = slices.DeleteFunc(r.records, func(p *record) bool { return p.owner == nobody && ranked[stackOf(p)] > 0 })
	}
}
