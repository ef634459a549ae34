// Package mpi reads what the MPI call of a thread waits for: peer, tag,
// root, count and communicator. It only reads, and gives no value that it
// cannot vouch for. docs/internals/mpi.md has the method.
package mpi

import (
	"io"

	"hangdump/collect/internal/inspect/mpi/flow"
	"hangdump/collect/internal/inspect/mpi/objects"
	"hangdump/collect/internal/inspect/mpi/signature"
	"hangdump/collect/internal/memo"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize"
	"hangdump/symbolize/known"
)

// A Reader holds the analyses that all processes of a node share. The zero
// value is ready, and it is safe for concurrent use.
type Reader struct {
	files memo.Map[*symbolize.Binary, *file]
}

// A Thread is one sample of a thread, which may have run on since.
type Thread struct {
	TID   int
	Trace unwind.Trace
	Stack *snapshot.Stack // the trace with its names

	Process *unwind.Process
	// Memory shows the stack as it was in the sample, and the rest as Live does.
	Memory, Live io.ReaderAt
	// Rank and Size are those of the world, by the launcher's word: negative
	// and zero if that is not known.
	Rank, Size int

	library objects.Library // nil until it is opened, and if it is unknown
	flow    *flow.Stack     // nil until a call has been looked for
}

// Waits returns what a thread waits for, and then what else its process has
// posted. There is nothing outside MPI, or if the thread has
// left a blocking call since the sample.
func (r *Reader) Waits(t Thread) []snapshot.Wait {
	defer func() { _ = recover() }() // the decoders of instructions and DWARF panic on some bad input
	return r.read(&t)
}

func (r *Reader) read(t *Thread) (waits []snapshot.Wait) {
	if t.Stack == nil {
		return nil
	}
	name := known.Locate(t.Stack.Frames).Call
	if _, ok := signature.Of(name); !ok {
		return nil
	}
	c := r.findCall(t, name)
	if c == nil {
		return nil
	}
	if waits = c.withLoops(c.waits()); c.kind.Blocks() && c.hasReturned() {
		return nil
	}
	for i := range waits {
		waits[i].TID, waits[i].Seen = t.TID, 1
		if !waits[i].Background {
			waits[i].Call = name
		}
	}
	return waits
}

// file returns nil for a module whose code cannot be analysed.
func (r *Reader) file(m *unwind.Module) *file {
	if m == nil || r.fileOf(m.Binary).flow == nil {
		return nil
	}
	return r.fileOf(m.Binary)
}

func (r *Reader) fileOf(b *symbolize.Binary) *file {
	return r.files.Get(b, func() *file { return newFile(b) })
}
