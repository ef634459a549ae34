package agent

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/inspect/mpi"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// analysisLimit bounds the work on one stack, which may be the first to need a
// large binary's debug information.
const analysisLimit = 20 * time.Second

// native takes stacks with ptrace and the package unwind.
type native struct {
	unwinder *unwind.Unwinder
	reader   mpi.Reader
	habits   map[int]habit // by thread
}

// A habit is what a thread's last sample needed, as its next one probably will.
type habit struct {
	far     []uint64       // pages of its stack beyond the window
	stopped procfs.Syscall // where it slept when a stop was needed
}

func newNative(unwinder *unwind.Unwinder) (sampler, error) {
	if thisCPU.unwind == nil {
		return nil, errors.New("the native back end cannot walk stacks on this CPU; use --backend gdb")
	}
	return &native{unwinder: unwinder, habits: map[int]habit{}}, nil
}

// A take is the work on one thread's stack.
type take struct {
	*thread
	look *look
	habit
	stop   bool // the next copy needs a stop
	noStop bool // a stop has failed
	copied *stackCopy
	walked *stackCopy // the one that the stack is of, should a later copy fail
}

// sample copies stacks and then walks them. A walk can show that the copy lacks
// registers or pages; then the copy is made again, so that every stack is of one moment.
func (n *native) sample(ctx context.Context, looks []*look) {
	var all []*take
	for _, l := range looks {
		for _, th := range l.threads {
			if th.state != snapshot.Zombie {
				t := &take{thread: th, look: l, habit: n.habits[th.tid]}
				t.stop = !th.entry.Asleep || th.entry == t.stopped && t.mayStop()
				all = append(all, t)
			}
		}
	}

	const rounds = 4
	for round, pending := 1, slices.Clone(all); len(pending) > 0 && round <= rounds; round++ {
		copyAsleep(ctx, pending)
		copyStopped(ctx, pending)
		pending = n.walk(ctx, pending, round == rounds)
	}

	n.readWaits(ctx, all)

	clear(n.habits)
	for _, t := range all {
		n.habits[t.tid] = t.habit
	}
}

func (t *take) dir() procfs.Dir { return procfs.Thread(t.look.pid, t.tid) }

// copyAsleep copies the stacks of sleeping threads, and marks for a stop those
// that keep waking. A thread that was to be stopped is spared if it has fallen
// asleep since; those are looked at last, just before the stop.
func copyAsleep(ctx context.Context, takes []*take) {
	type copied struct {
		stack *stackCopy
		entry procfs.Syscall
	}
	takes = slices.Concat(where(takes, func(t *take) bool { return !t.stop }), where(takes, func(t *take) bool { return t.stop }))
	for i, r := range bounded.Each(ctx, bounded.Patience, inputsOf(takes), func(t takeInput) (copied, error) {
		before := t.entry
		if t.stop {
			if before, _ = t.dir.Syscall(); before == t.entry || callOf(before).stop == harmless {
				return copied{entry: before}, nil
			}
		}
		for try := 0; try < 3 && before.Asleep; try++ {
			stack, err := copyStack(t.tid, t.space, entryRegisters(before), t.far)
			after, _ := t.dir.Syscall()
			if after == before {
				return copied{stack, after}, err
			}
			before = after
		}
		return copied{}, nil
	}) {
		t := takes[i]
		t.fail(r.Err)
		if t.copied, t.stop = r.Value.stack, false; r.Err == nil {
			t.entry, t.stop = r.Value.entry, t.copied == nil && !t.noStop
		}
	}
}

func copyStopped(ctx context.Context, takes []*take) {
	takes = where(takes, func(t *take) bool { return t.stop && t.look.err == nil })
	inputs := inputsOf(takes)
	tids := make([]int, len(takes))
	for i, t := range takes {
		tids[i] = t.tid
	}
	for i, r := range whileStopped(ctx, tids, func(i int, r *registers) (*stackCopy, error) {
		return copyStack(inputs[i].tid, inputs[i].space, r.dwarf(), inputs[i].far)
	}) {
		t := takes[i]
		t.copied = r.Value
		switch {
		case r.Err == nil:
			t.stopped = t.entry
		case errors.Is(r.Err, unix.EPERM) && t.isTaken():
			// It may still sleep, or another hangdump may let go of it.
			t.stop = t.look.tracer == 0
			t.noStop = !t.stop
		default:
			t.fail(r.Err)
			t.stop, t.noStop, t.stopped = false, true, procfs.Syscall{}
		}
	}
}

// isTaken reports whether an attach failed for a reason that says nothing about
// permission: the thread has a tracer, or is ending.
func (t *take) isTaken() bool {
	if tracer := debugger(t.dir()); tracer != 0 {
		t.look.tracer = tracer
		return true
	}
	if t.dir().Number("status", "TracerPid") != 0 || t.dir().Link("exe") == "" {
		time.Sleep(time.Millisecond)
		return true
	}
	// A tracer may have let go just now. Then reading is allowed, and so is ptrace as such.
	_, err := t.dir().Syscall()
	return err == nil && errors.Is(unix.PtraceInterrupt(t.tid), unix.ESRCH)
}

// fail gives up the process if it may not be read. Other errors cost one stack.
func (t *take) fail(err error) {
	if errors.Is(err, fs.ErrPermission) && (t.tid == t.look.via || t.dir().Link("exe") != "") {
		t.look.err = err
	}
}

// A takeInput is what work that may be abandoned gets of a take.
type takeInput struct {
	tid    int
	dir    procfs.Dir
	entry  procfs.Syscall
	stop   bool
	far    []uint64
	space  *procfs.Maps
	view   *view
	copied *stackCopy
}

func inputsOf(takes []*take) []takeInput {
	inputs := make([]takeInput, len(takes))
	for i, t := range takes {
		inputs[i] = takeInput{t.tid, t.dir(), t.entry, t.stop, t.far, t.look.maps, t.look.binaries, t.copied}
	}
	return inputs
}

// walk unwinds the copies, and returns the takes that need another.
func (n *native) walk(ctx context.Context, takes []*take, last bool) (again []*take) {
	type walked struct {
		trace  unwind.Trace
		stack  *snapshot.Stack
		missed []uint64
	}
	for i, r := range bounded.Each(ctx, analysisLimit, inputsOf(takes), func(t takeInput) (w walked, _ error) {
		if t.copied == nil {
			return w, nil
		}
		// Live memory only shows which pages to copy next time. It may have changed since.
		scout := t.copied.over(t.view)
		if w.trace = t.view.Unwind(t.copied.regs, scout); len(scout.missed) > 0 {
			w.trace, w.missed = t.view.Unwind(t.copied.regs, t.copied.over(nil)), scout.missed
		}
		w.stack = n.unwinder.Stack(w.trace)
		return w, nil
	}) {
		t, w := takes[i], r.Value
		switch {
		case r.Err != nil || t.look.err != nil:
			continue
		case w.stack == nil:
			if t.stop && !t.noStop {
				again = append(again, t)
			}
			continue
		}
		t.trace, t.stack, t.walked = w.trace, w.stack, t.copied
		t.far = slices.Concat(w.missed, t.far)
		t.far = t.far[:min(len(t.far), mostFarPages)]
		if wantsStop := !t.stop && t.needsRegisters() && t.mayStop(); !last && (wantsStop || len(w.missed) > 0) {
			t.stop = t.stop || wantsStop
			again = append(again, t)
		}
	}
	return again
}

// readWaits reads the arguments of the MPI calls. The ranks are running again.
func (n *native) readWaits(ctx context.Context, takes []*take) {
	takes = where(takes, func(t *take) bool { return t.walked != nil && t.look.err == nil })
	threads := make([]mpi.Thread, len(takes))
	for i, t := range takes {
		live := t.look.binaries
		threads[i] = mpi.Thread{
			TID: t.tid, Trace: t.trace, Stack: t.stack, Rank: t.look.rank, Size: t.look.size,
			Process: live.Process, Memory: t.walked.over(live), Live: live,
		}
	}
	for i, r := range bounded.Each(ctx, analysisLimit, threads, func(t mpi.Thread) ([]snapshot.Wait, error) { return n.reader.Waits(t), nil }) {
		takes[i].waits = r.Value
	}
}

// needsRegisters reports whether a stop would add to what was read without one:
// the rest of the stack, or the arguments of an MPI call.
func (t *take) needsRegisters() bool {
	if t.stopEffect() == harmless {
		kind := known.KindOf(known.Locate(t.stack.Frames).Call)
		return t.trace.End == unwind.NeedsRegister || kind.Blocks() && kind != known.Init && kind != known.Finalize
	}
	// Libraries expect EINTR, and applications often do not. Their own frame must do.
	last := t.trace.Frames[len(t.trace.Frames)-1].Module
	return t.trace.End == unwind.NeedsRegister && (last == nil || last.Path != t.look.executable)
}

func (t *take) mayStop() bool { return !t.noStop && t.stopEffect() != harmful }

// stopEffect says what a stop would do to a thread that does not run.
func (t *take) stopEffect() stopEffect {
	call := callOf(t.entry)
	switch {
	case t.state == snapshot.Stopped:
		return harmless
	case t.state != snapshot.Sleeping:
		return harmful
	case call.object != descriptor || call.stop == harmful:
		return call.stop
	}
	switch link := t.dir().Link("fd/" + strconv.Itoa(int(int32(t.entry.Args[0])))); {
	case strings.HasPrefix(link, "pipe:"):
		return harmless // a reader sleeps only while it has got nothing
	case strings.HasPrefix(link, "/") && !strings.HasPrefix(link, "/dev/"):
		return harmful // a file system may fail the call, or never let the thread reach its stop
	default:
		return interrupts
	}
}
