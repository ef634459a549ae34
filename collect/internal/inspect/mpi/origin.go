package mpi

import (
	"slices"

	"hangdump/collect/internal/inspect/mpi/flow"
	"hangdump/collect/internal/inspect/mpi/objects"
	"hangdump/collect/internal/inspect/mpi/signature"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// Limits on what is asked of the application's code.
const (
	maxTraced     = 16 // requests of one call
	maxOrigins    = 4  // of one request
	maxLoopFrames = 12
)

// awaiting returns the wait for a request, with where it was begun.
func (c *call) awaiting(r objects.Request) snapshot.Wait {
	w := waitFor(r)
	d := snapshot.WaitDetail{Origins: c.origins(r)}
	if r.Comm != nil && !r.Comm.Inter {
		if d.Begun = c.library.Begun(r.Comm); r.Direction == snapshot.Collective {
			c.describeBegun(&d, r.Comm)
		}
	}
	if d.Origins != nil || d.Begun.Known() {
		w.Detail = new(d)
	}
	return w
}

// A requestSlot is an element of the array that a call site passes.
type requestSlot struct {
	ret    uint64
	offset int64
}

// origins returns the calls that may have begun a request. No library keeps that,
// so they are those in the caller's code which last wrote the request's variable.
func (c *call) origins(r objects.Request) (origins []snapshot.Start) {
	argument, _ := c.signature.Position(signature.Requests)
	outer := &c.entries[0]
	if argument < 0 || r.Index >= maxTraced || !outer.Direct() {
		return nil
	}
	calls := c.stack.Calls(outer.frame + 1)
	if len(calls) == 0 {
		return nil
	}
	caller, frame := calls[len(calls)-1], c.Trace.Frames[outer.frame+1]
	f, size := c.reader.fileOf(frame.Module.Binary), c.library.HandleSize()
	if outer.binding == inFortran {
		size = 4
	}
	slot := requestSlot{frame.PC - frame.Module.Bias, int64(r.Index * size)}
	writers := slices.Clone(f.writers.Get(slot, func() []uint64 { return caller.Writers(argument, slot.offset, f.roleAt) }))
	writers = slices.DeleteFunc(writers, func(ret uint64) bool {
		name, _ := known.Call(f.Callee(ret))
		direction, _, _ := signature.Begins(name)
		return direction != r.Direction
	})
	if len(writers) > 1 && len(writers) <= maxOrigins {
		route := caller.Route(f.roleAt)
		writers = slices.DeleteFunc(writers, func(ret uint64) bool { return !route.MayHaveMade(ret) })
	}
	if len(writers) > maxOrigins {
		return nil
	}
	slices.Sort(writers)
	for _, ret := range writers {
		name, _ := known.Call(f.Callee(ret))
		site := unwind.Frame{Module: frame.Module, PC: frame.Module.Bias + ret}
		if named := c.Process.Stack(unwind.Trace{Frames: []unwind.Frame{site}}).Frames; len(named) > 0 {
			origins = append(origins, snapshot.Start{Call: name, Frame: named[0]})
		}
	}
	return origins
}

// roleAt says what the call before a return address does to a request's variable.
func (f *file) roleAt(ret uint64) flow.Role {
	callee := f.Callee(ret)
	name, isMPI := known.Call(callee)
	if _, through, ok := signature.Begins(name); ok {
		return flow.Role{Writes: true, Through: through, Inputs: signature.Inputs(name)}
	}
	if isMPI {
		harmless := known.KindOf(name) != known.Begin || name == "MPI_Start" || name == "MPI_Startall"
		return flow.Role{Harmless: harmless, Inputs: signature.Inputs(name)}
	}
	return flow.Role{Harmless: known.OwnerOf(&snapshot.Frame{Raw: callee}) == known.System}
}

// withLoops adds to the awaited waits which of the application's frames stand in loops.
func (c *call) withLoops(waits []snapshot.Wait) []snapshot.Wait {
	var loops []snapshot.Loop
	frames := c.Trace.Frames[c.entries[0].frame+1:]
	for _, frame := range frames[max(len(frames)-maxLoopFrames, 0):] {
		f := c.reader.file(frame.Module)
		if f == nil || frame.Exact || frame.Signal {
			continue
		}
		ret := frame.PC - frame.Module.Bias
		if depth := f.depths.Get(ret, func() int { return f.loopDepth(ret) }); depth > 0 {
			loops = append(loops, snapshot.Loop{Offset: ret, Depth: depth})
		}
	}
	for i := range waits {
		if !waits[i].Background && loops != nil {
			d := *waits[i].Details()
			d.Loops = loops
			waits[i].Detail = &d
		}
	}
	return waits
}

func (f *file) loopDepth(ret uint64) int {
	start, _, ok := f.Extent(ret - 1)
	if !ok || !f.isApplication() {
		return 0
	}
	return f.flow.LoopDepth(start, ret)
}
