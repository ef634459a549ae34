package agent

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// analysisLimit bounds the work on one stack, which may be the first to need a
// large binary's debug information.
const analysisLimit = 20 * time.Second

// native copies stacks without disturbing any call, and walks them with the package unwind.
type native struct {
	unwinder  *unwind.Unwinder
	perf      perf
	histories map[int]history // by thread
}

// A history is what the earlier samples of a thread have shown.
type history struct {
	activity
	farPages []uint64     // of its stack, beyond the first copy, that walks have needed
	last     unwind.Trace // kept only if it reached beyond what perf copied
}

func newNative(unwinder *unwind.Unwinder) (sampler, error) {
	if thisCPU.unwind == nil {
		return nil, errors.New("the native back end cannot walk stacks on this CPU; use --backend gdb")
	}
	return &native{unwinder: unwinder, histories: map[int]history{}}, nil
}

// A capture is the work on one thread's stack, in one sample.
type capture struct {
	thread *thread
	sample *sample
	copier copier
	copied *stackCopy // in this round
	err    error      // why there is none
}

// sample copies stacks and then walks them. A walk can show that the copy lacks
// registers or pages; then the copy is made again, so that every stack is of one moment.
func (n *native) sample(ctx context.Context, samples []*sample) {
	var all []*capture
	for _, ps := range samples {
		for _, th := range ps.threads {
			if th.state != snapshot.Zombie {
				c := copier{tid: th.tid, dir: procfs.Thread(ps.pid, th.tid), maps: ps.maps, history: n.histories[th.tid]}
				all = append(all, &capture{thread: th, sample: ps, copier: c})
			}
		}
	}

	const rounds = 4
	for round, pending := 1, all; len(pending) > 0 && round <= rounds; round++ {
		copySleepers(ctx, pending)
		n.copyOthers(ctx, pending)
		pending = n.walk(ctx, pending)
	}

	clear(n.histories)
	for _, c := range all {
		n.histories[c.thread.tid] = c.copier.history
	}
}

// A copyResult is a copy, and the copier as it was afterwards.
type copyResult struct {
	stack  *stackCopy
	copier *copier // nil if it was abandoned
}

// copySleepers copies the stacks that need no waiting, which are most.
func copySleepers(ctx context.Context, captures []*capture) {
	type sleeper struct {
		copier
		entry procfs.Syscall
		state snapshot.State
	}
	captures = where(captures, func(c *capture) bool { return c.thread.entry.Asleep && !c.copier.allRegisters })
	sleepers := make([]sleeper, len(captures))
	for i, c := range captures {
		sleepers[i] = sleeper{c.copier, c.thread.entry, c.thread.state}
	}
	for i, r := range bounded.Each(ctx, bounded.Patience, sleepers, func(s sleeper) (copyResult, error) {
		if s.state == snapshot.Sleeping || s.state == snapshot.Uninterruptible {
			s.sleptIn(effectOfStop(s.dir, s.entry))
		}
		stack, err := s.copyAsleep(s.entry)
		return copyResult{stack, &s.copier}, err
	}) {
		captures[i].accept(r.Value, r.Err)
	}
}

// copyOthers waits for all the other threads at once: on a crowded node, each gets a CPU only now and then.
func (n *native) copyOthers(ctx context.Context, captures []*capture) {
	captures = where(captures, func(c *capture) bool { return c.copied == nil && c.err == nil && c.sample.err == nil })
	// Looking costs CPU, which the threads need too.
	pause := max(200*time.Microsecond, time.Duration(len(captures))*100*time.Microsecond)
	results := make([]bounded.Result[copyResult], len(captures))
	var group sync.WaitGroup
	for i, c := range captures {
		copier := c.copier
		group.Go(func() {
			results[i].Value, results[i].Err = bounded.Call(ctx, 3*copyLimit+stopLimit, func() (copyResult, error) {
				stack, err := copier.copy(ctx, &n.perf, pause)
				return copyResult{stack, &copier}, err
			})
		})
	}
	group.Wait()
	for i, r := range results {
		captures[i].accept(r.Value, r.Err)
	}
}

// accept takes in a copier's result. It gives up the process if that may not be read; other errors cost one stack.
func (c *capture) accept(r copyResult, err error) {
	if r.copier != nil {
		c.copier = *r.copier
	}
	c.copied, c.err = r.stack, err
	switch {
	case r.stack != nil:
		// A thread that was stopped in its sleep is still in that call.
		if r.stack.asleep.Asleep || r.stack.regs.PC != c.thread.entry.PC {
			c.thread.entry = r.stack.asleep
		}
	case c.thread.copied != nil:
	case errors.Is(err, errNoSafeWay):
		c.sample.warning = "some samples lack a thread's stack: " + err.Error()
	case errors.Is(err, fs.ErrPermission) && (c.thread.tid == c.sample.liveTID || c.copier.dir.Link("exe") != ""):
		c.sample.err = err
	}
}

// A walk is what one copy has shown.
type walk struct {
	trace  unwind.Trace
	stack  *snapshot.Stack
	missed []uint64 // the pages that the copy lacked
	late   bool     // the trace reaches beyond what perf copied
}

// walk unwinds the copies, and returns the captures that need another.
func (n *native) walk(ctx context.Context, captures []*capture) (again []*capture) {
	type input struct {
		copied *stackCopy
		view   *view
		last   unwind.Trace
	}
	captures = where(captures, func(c *capture) bool { return c.copied != nil && c.sample.err == nil })
	inputs := make([]input, len(captures))
	for i, c := range captures {
		inputs[i] = input{c.copied, c.sample.binaries, c.copier.last}
	}
	for i, r := range bounded.Each(ctx, analysisLimit, inputs, func(in input) (walk, error) {
		w := walkCopy(in.view, in.copied, in.last)
		w.stack = n.unwinder.Stack(w.trace)
		return w, nil
	}) {
		if r.Err == nil && captures[i].record(r.Value) {
			again = append(again, captures[i])
		}
	}
	return again
}

func walkCopy(v *view, copied *stackCopy, last unwind.Trace) walk {
	withLive := copied.over(v)
	w := walk{trace: v.Unwind(copied.regs, withLive)}
	w.missed = withLive.missed
	switch {
	case copied.isSampled():
		// Perf copies no more than the top of a stack, so the rest can only be read later, and checked.
		w.late = slices.ContainsFunc(w.trace.Frames, func(f unwind.Frame) bool { return f.CFA > copied.sampled.End })
		v.Doubt(w.trace, copied.sampled.End, last)
	case len(w.missed) > 0:
		// Live memory only shows which pages to copy next time. It may have changed since.
		w.trace = v.Unwind(copied.regs, copied.over(nil))
	}
	return w
}

// record keeps the result of a walk, and reports whether another copy would give a better one.
func (c *capture) record(w walk) (again bool) {
	c.thread.trace, c.thread.stack = w.trace.Certain(), w.stack
	c.thread.copied, c.copied = c.copied, nil

	h := &c.copier.history
	h.farPages = slices.Concat(w.missed, h.farPages)
	h.farPages = h.farPages[:min(len(h.farPages), mostFarPages)]
	unconfirmed := w.late && (len(h.last.Frames) == 0 || w.trace.End == unwind.Corrupt)
	h.last = unwind.Trace{}
	if w.late {
		h.last = w.trace
	}
	kind := known.KindOf(known.Locate(w.stack.Frames).Call)
	hasArguments := kind.Blocks() && kind != known.Init && kind != known.Finalize
	h.inMPI = hasArguments || kind == known.Poll

	guessed := len(c.thread.trace.Frames) < len(w.trace.Frames)
	stopped := c.thread.state == snapshot.Stopped // it loses nothing by it, and its variables may lie in any register
	lacksRegisters := c.thread.copied.asleep.Asleep && (hasArguments || stopped || guessed || w.trace.End == unwind.NeedsRegister)
	halted := c.thread.state == snapshot.Frozen || c.sample.tracer != 0
	if lacksRegisters && !halted && !c.copier.allRegisters && len(w.missed) == 0 {
		c.copier.allRegisters = true
		return true
	}
	return len(w.missed) > 0 || unconfirmed
}
