// Package inspect reads what one process is doing from its memory and stacks.
// Live ranks and cores both come here, so a reader serves both. It only reads,
// and works on any system.
package inspect

import (
	"io"
	"slices"
	"sync"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/internal/inspect/mpi"
	"hangdump/collect/internal/inspect/mpi/objects"
	"hangdump/collect/internal/inspect/python"
	"hangdump/collect/internal/inspect/values"
	"hangdump/collect/internal/memo"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A Process is one sample of a process.
type Process struct {
	Binaries *unwind.Process
	// Memory may have changed since the threads were sampled, and may hold anything.
	Memory     io.ReaderAt
	Executable string // its path among the binaries
	Threads    []Thread
	// Rank and Size are those of its world, by the launcher's word: negative and zero if not known.
	Rank, Size int
	// Group is the same for processes that run one program in one world, whose
	// facts are then read only once. It may be "".
	Group string
	// Values asks for the values of its variables.
	Values bool
}

// A Thread is one sample of a thread.
type Thread struct {
	TID   int
	Trace unwind.Trace
	// Stack is the trace with its names, if the caller has made that already.
	Stack *snapshot.Stack
	// Memory shows the stack as it was in the sample, over the process's memory. Nil stands for the latter alone.
	Memory io.ReaderAt
	// Instant shows only what was copied together with the registers. Nil says that nothing has changed since.
	Instant io.ReaderAt
}

// A Result is what the readers have found in a process.
type Result struct {
	Stacks []*snapshot.Stack // one for each thread
	Waits  []snapshot.Wait
	mpi.State
	Facts []snapshot.Fact // of its program

	ProcessFacts []snapshot.Fact
	Python       map[int]*PythonThread // by thread id
	Torch        *python.Torch         // nil without torch.distributed
	Recording    *snapshot.Recording
	Values       []values.Found
	Warnings     []string
}

// readers run in this order, and each may use what the earlier ones have found.
var readers = []func(*Inspector, *Process, *Result){
	nameFrames, readMPIWaits, readMPIStanding, readMPISetup, readPython, readTorch, readRecorders,
	readValues, readPythonValues,
}

// An Inspector holds the work that processes with the same binaries share.
// The zero value is ready, and it is safe for concurrent use.
type Inspector struct {
	mpi    mpi.Reader
	setups memo.Map[string, []snapshot.Fact] // by group
	values values.Reader
	// variables has their addresses in the files, or 0.
	variables memo.Map[variable, uint64]

	mutex  sync.Mutex
	shared snapshot.Interner
}

// Read runs every reader on a process. What cannot be read is left out.
func (in *Inspector) Read(p Process) (r Result) {
	for _, read := range readers {
		read(in, &p, &r)
	}
	return r
}

func nameFrames(_ *Inspector, p *Process, r *Result) {
	for _, t := range p.Threads {
		if t.Stack == nil {
			t.Stack = p.Binaries.Stack(t.Trace)
		}
		r.Stacks = append(r.Stacks, t.Stack)
	}
}

func readMPIWaits(in *Inspector, p *Process, r *Result) {
	for i, t := range p.Threads {
		if t.Memory == nil {
			t.Memory = p.Memory
		}
		thread := mpi.Thread{
			TID: t.TID, Trace: t.Trace.Certain(), Stack: r.Stacks[i], Rank: p.Rank, Size: p.Size,
			Process: p.Binaries, Memory: t.Memory, Live: p.Memory,
		}
		var waits []snapshot.Wait
		if r.State == (mpi.State{}) { // it is the process's, so one thread's look at it is enough
			waits, r.State = in.mpi.WaitsAndState(thread)
		} else {
			waits = in.mpi.Waits(thread)
		}
		r.Waits = append(r.Waits, waits...)
	}
}

func readMPIStanding(in *Inspector, p *Process, r *Result) {
	finalizing := slices.ContainsFunc(r.Stacks, func(s *snapshot.Stack) bool {
		return s != nil && known.KindOf(known.Locate(s.Frames).Call) == known.Finalize
	})
	process := objects.Process{Memory: p.Memory, Rank: p.Rank, Size: p.Size}
	r.Waits = append(r.Waits, in.mpi.Standing(process, p.Binaries.Program(p.Executable, known.IsMPILibrary), finalizing)...)
}

func readMPISetup(in *Inspector, p *Process, r *Result) {
	read := func() []snapshot.Fact {
		isMPI := func(path string) bool { return known.MPIPartOf(path) != known.NoPart }
		return mpi.Setup(mem.NewReader(p.Memory), p.Binaries.Program(p.Executable, isMPI))
	}
	if p.Group == "" {
		r.Facts = append(r.Facts, read()...)
	} else {
		r.Facts = append(r.Facts, in.setups.Get(p.Group, read)...)
	}
}

func readValues(in *Inspector, p *Process, r *Result) {
	if !p.Values {
		return
	}
	process := values.Process{Memory: p.Memory}
	if modules := p.Binaries.Program(p.Executable, func(string) bool { return false }); len(modules) > 0 {
		process.Executable = modules[0]
	}
	for i, t := range p.Threads {
		if t.Instant == nil {
			t.Instant = p.Memory
		}
		process.Threads = append(process.Threads, values.Thread{Trace: t.Trace.Certain(), Stack: r.Stacks[i], Instant: t.Instant})
	}
	r.Values = in.values.Read(process)
}
