package agent

import (
	"context"
	"slices"
	"sync"
	"time"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// fallbackBudget bounds the time given to a debugger that nobody asked for.
const fallbackBudget = 10 * time.Second

// backends returns a constructor for each of Backends.
func backends() map[string]func(*unwind.Unwinder) (sampler, error) {
	all := map[string]func(*unwind.Unwinder) (sampler, error){"native": nativeWithFallback}
	for _, t := range tools {
		all[t.name] = func(*unwind.Unwinder) (sampler, error) { return findTool(t) }
	}
	return all
}

func nativeWithFallback(unwinder *unwind.Unwinder) (sampler, error) {
	native, err := newNative(unwinder)
	if err == nil {
		return &fallback{native: native, budget: fallbackBudget}, nil
	}
	if e := anyTool(); e != nil {
		return standIn{e}, nil
	}
	return nil, err
}

// anyTool prefers gdb, which can also walk code that has no unwind tables.
func anyTool() *external {
	var found *external
	for _, t := range tools {
		if e, err := findTool(t); err == nil && (found == nil || t.name == "gdb") {
			found = e
		}
	}
	return found
}

// A standIn is a tool in the place of a native back end that cannot run.
type standIn struct{ *external }

func (s standIn) sample(ctx context.Context, looks []*look) {
	for _, l := range looks {
		l.warning = "the native back end does not know this CPU, so " + s.name + " took the stacks"
	}
	s.external.sample(ctx, looks)
}

// A fallback is the native back end, with a tool for the ranks that it fails on.
type fallback struct {
	native  sampler
	budget  time.Duration
	useless sync.Map // of the pids on which the tool did no better
}

func (f *fallback) sample(ctx context.Context, looks []*look) {
	f.native.sample(ctx, looks)
	failed := slices.DeleteFunc(slices.Clone(looks), func(l *look) bool {
		_, useless := f.useless.Load(l.pid)
		return useless || !needsTool(l)
	})
	if len(failed) == 0 || f.budget <= 0 {
		return
	}
	// A folder of the PATH may lie on a dead mount.
	e, _ := bounded.Call(ctx, bounded.Patience, func() (*external, error) { return anyTool(), nil })
	if e == nil {
		f.budget = 0
		return
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, f.budget)
	defer cancel()
	for _, l := range failed { // one at a time: nobody asked for a debugger's appetite
		if ctx.Err() != nil {
			break
		}
		main := l.threads[0]
		stacks, _ := e.stacks(ctx, l) // on failure the native stack stays
		if stack := stacks[main.tid]; named(stack) > named(main.stack) {
			main.stack, main.trace = stack, unwind.Trace{}
			l.warning = "the native unwinder failed on some ranks, so " + e.name + " took their stacks"
		} else {
			f.useless.Store(l.pid, true)
		}
	}
	f.budget -= time.Since(began)
}

// needsTool reports whether the main thread's stack broke off before it showed
// where the application is, and stopping the whole process would do no harm.
func needsTool(l *look) bool {
	main := l.threads[0]
	if l.err != nil || main.state == snapshot.Zombie || !attachable(l) {
		return false
	}
	if stack := main.stack; stack != nil {
		site := known.Locate(stack.Frames)
		placed := site.InMPI && site.Caller < len(stack.Frames) ||
			slices.ContainsFunc(stack.Frames, func(f *snapshot.Frame) bool { return f.Raw == "main" })
		if placed || stack.End != snapshot.EndNoRule && stack.End != unwind.Corrupt {
			return false
		}
	}
	return !slices.ContainsFunc(l.threads, func(th *thread) bool {
		return th.state == snapshot.Sleeping && !(&take{thread: th, look: l}).mayStop()
	})
}

// named counts the frames that have a name. A debugger that guesses adds many that have none.
func named(stack *snapshot.Stack) int {
	if stack == nil {
		return 0
	}
	n := 0
	for _, frame := range stack.Frames {
		if frame.Function != "" {
			n++
		}
	}
	return n
}
