package mpi

import (
	"slices"

	"hangdump/collect/internal/inspect/mpi/objects"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A State is what a thread in MPI shows of its whole process. What was not read is nil.
type State struct {
	Queues *snapshot.Queues
	Route  *snapshot.Route
}

// WaitsAndState is Waits, and also returns the state of the thread's process. That is read
// only if the thread is in MPI: a rank that is not leaves its messages in the transport.
func (r *Reader) WaitsAndState(t Thread) (waits []snapshot.Wait, state State) {
	defer func() { _ = recover() }() // as in Waits
	if waits = r.read(&t); t.Stack == nil {
		return waits, state
	}
	name := known.Locate(t.Stack.Frames).Call
	if name == "" || known.KindOf(name) == known.Init {
		return waits, state
	}
	if t.library == nil {
		t.library = r.libraryOnStack(&t)
	}
	if t.library != nil {
		state.Queues = t.library.Queues()
	}
	if kind := known.KindOf(name); kind.Blocks() || kind == known.Poll {
		state.Route = r.route(&t, name)
	}
	return waits, state
}

// libraryOnStack is for a call whose arguments are not read, such as MPI_Finalize.
func (r *Reader) libraryOnStack(t *Thread) objects.Library {
	i := slices.IndexFunc(t.Trace.Frames, func(f unwind.Frame) bool {
		return f.Module != nil && known.IsMPILibrary(f.Module.Path) && !isNoMPI(f.Module)
	})
	if i < 0 {
		return nil
	}
	return r.open(t, t.Trace.Frames[i].Module)
}

// imageAround is for objects.Process.
func (r *Reader) imageAround(p *unwind.Process, addr uint64) (image objects.Span, data []objects.Span) {
	m := p.ModuleAt(addr)
	if m == nil {
		return image, nil
	}
	image.Start = m.Bias
	for _, span := range r.fileOf(m.Binary).Data() {
		image.End = m.Bias + span.End
		data = append(data, objects.Span{Start: m.Bias + span.Start, End: image.End})
	}
	return image, data
}
