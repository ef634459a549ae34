package probe

import (
	"context"
	"runtime"
	"slices"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/inspect/mpi/flow"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A pollLoopCheck says whether a poller's code lets it do anything but poll again.
type pollLoopCheck struct {
	loop    flow.PollLoop
	found   bool
	tries   int
	sampled []uint64 // where the application's code was, in every sample
}

// maxTries bounds the searches for one thread's loop. One may fail for lack of a
// register, as the sample of a thread that naps has few.
const maxTries = 8

func (c pollLoopCheck) measure(tid int) snapshot.Measure {
	m := snapshot.Measure{Test: snapshot.PollLoop, TID: tid}
	if c.found && !slices.ContainsFunc(c.sampled, func(pc uint64) bool { return !c.loop.Contains(pc) }) {
		m.Outcome = snapshot.Checked
	}
	return m
}

// checkPollLoops looks for the pollers' loops, and notes where each sample found them.
func checkPollLoops(ctx context.Context, watches []sampledWatch) {
	var searching []*pollLoopCheck
	var stacks [][]flow.LoopFrame
	for _, w := range watches {
		frames, c := applicationFrames(w.thread), &w.loop
		if len(frames) == 0 || w.moved || runtime.GOARCH != "amd64" {
			continue
		}
		if !slices.Contains(c.sampled, frames[0].PC) {
			c.sampled = append(c.sampled, frames[0].PC)
		}
		if w.polls && !c.found && c.tries < maxTries {
			c.tries++
			searching, stacks = append(searching, c), append(stacks, frames)
		}
	}
	for i, r := range bounded.Each(ctx, codeLimit, stacks, flow.FindPollLoop) {
		searching[i].loop, searching[i].found = r.Value, r.Err == nil
	}
}

// applicationFrames returns a thread's frames from the caller of MPI or of the C library outwards.
func applicationFrames(th *Thread) []flow.LoopFrame {
	named := th.Stack.Frames
	first := known.Locate(named).Caller
	for first < len(named) && known.OwnerOf(named[first]) == known.System {
		first++
	}
	var frames []flow.LoopFrame
	for _, f := range th.Trace.Frames[min(th.frameOf(first), len(th.Trace.Frames)):] {
		if f.Module == nil || f.Signal {
			break
		}
		frames = append(frames, flow.LoopFrame{Text: text(*f.Module), PC: f.PC, Register: f.Regs.Get})
	}
	return frames
}

// text is a binary's code at the addresses of one process.
type text unwind.Module

func (t text) ReadAt(p []byte, address int64) (int, error) {
	return t.Binary.ReadAt(p, address-int64(t.Bias))
}

func (t text) Callee(ret uint64) (name string, address uint64) {
	name = t.Binary.Callee(ret - t.Bias)
	if symbol, ok := t.Binary.Lookup(name); ok && name != "" {
		address = symbol.Start + t.Bias
	}
	return name, address
}
