package job

import (
	"cmp"
	"slices"

	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// An MPI call need not be waiting: the application's own code may run on top of it,
// as an attribute's callback, a reduction, an error handler or a signal handler.

// readCallback notes what runs on top of a path's MPI call.
func (ps *Paths) readCallback(p *Path) {
	if !p.InMPI {
		return
	}
	top := callbackIn(p)
	p.CalledBack, p.Unowned = top >= 0, isUnowned(p)
	if top < 0 {
		return
	}
	// A callback that waits in MPI itself is left to stand for the outer call.
	if inner := known.Locate(p.Frames[:top+1]); !inner.InMPI || known.KindOf(inner.Call) == known.Local && inner.Call != "" {
		p.callback = &Path{Handler: -1, CalledBack: true, Beneath: p}
		ps.read(p.callback, p.Frames, known.Site{})
	}
}

// callbackIn returns the index of the outermost frame of a callback or a handler, or -1.
func callbackIn(p *Path) int {
	isApplications := func(module *snapshot.Module) bool {
		return slices.ContainsFunc(p.Frames[p.Caller:], func(f *snapshot.Frame) bool { return ModuleName(f) != "" && f.Module.Path == module.Path }) &&
			known.OwnerOfModule(module) == known.Application
	}
	inLibrary := false
	for i := p.Caller - 1; i >= 0; i-- {
		f, owner := p.Frames[i], p.Owners[i]
		switch {
		case f.Signal:
			return max(i-1, 0)
		case f.Module == nil || owner == known.Profiler:
		case owner == known.MPI:
			inLibrary = inLibrary || !isApplications(f.Module)
		case !inLibrary:
		case f.Raw != "" && p.Frames[i+1].Callee == f.Raw: // called by name, as a program's own malloc is
			return -1
		case isApplications(f.Module), owner == known.Interpreter, known.OwnerOfModule(f.Module) == known.Library:
			return i
		}
	}
	return -1
}

// isUnowned reports whether the code that runs inside the call is not known to be
// MPI's. It may be a callback in a library of its own or in a static executable,
// or one that left no frame because it ended in a jump to the C library.
func isUnowned(p *Path) bool {
	i := slices.IndexFunc(p.Owners[:p.Caller], func(owner known.Owner) bool { return owner != known.System })
	if i < 0 {
		return false
	}
	if p.Owners[i] != known.MPI && p.Owners[i] != known.Profiler && p.Owners[i] != known.GPU {
		return true
	}
	// Only the native unwinder gives a function's start, and the names of direct calls with it.
	byPointer := p.Frames[i].Start != 0 && p.Frames[i].Callee == "" && !p.Frames[i].Inlined
	return i > 0 && byPointer && p.Sleep != known.NoSleep && p.Sleep != known.SleepLock
}

// outer returns the path of the MPI call that a callback runs in, or else the path itself.
func (p *Path) outer() *Path {
	if p.Beneath != nil {
		return p.Beneath
	}
	return p
}

// HandledSignal returns the signal whose handler the member is in, where that is known.
func (m *Member) HandledSignal() snapshot.Signal {
	return cmp.Or(m.Signal, snapshot.Signal(snapshot.Lookup(m.Facts, snapshot.HandledSignal)))
}

// InHandler reports whether the member stays in a signal handler, above the frame that was interrupted.
func (m *Member) InHandler() bool {
	return m.Path.Handler >= 0 && m.Path.Handler+1 < len(m.Path.Frames) && m.Steady && m.Signal == ""
}
