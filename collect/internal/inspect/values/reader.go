// Package values reads the numbers in the variables of an application's frames. It only
// reads, and leaves out what it cannot vouch for. docs/internals/sampling.md has the method.
package values

import (
	"io"
	"path"
	"slices"
	"unique"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/internal/memo"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize"
	"hangdump/symbolize/known"
)

// Bounds on one sample of one process.
const (
	maxFound   = 1024
	maxThreads = 4
	maxFrames  = 32 // of the application, in one thread
)

// A Reader holds the work that all processes of a node share. The zero
// value is ready, and it is safe for concurrent use.
type Reader struct {
	sites     memo.Map[address, *site]
	functions memo.Map[address, *function]
	passed    memo.Map[passing, *symbolize.Program]
}

type address struct {
	binary *symbolize.Binary
	addr   uint64
}

// A Process is one sample of a process.
type Process struct {
	// Memory may have changed since the threads were sampled, and may hold anything.
	Memory     io.ReaderAt
	Executable *unwind.Module // nil if it is not known
	Threads    []Thread
}

// A Thread is one sample of a thread.
type Thread struct {
	Trace unwind.Trace // without guessed frames
	Stack *snapshot.Stack
	// Instant is the memory that was copied together with the registers, and no other.
	Instant io.ReaderAt
}

// A Found is one variable in one sample.
type Found struct {
	Variable unique.Handle[snapshot.Variable]
	snapshot.Reading
	missed bool // some earlier sample lacked it
}

// A site is what is known of one address in the code.
type site struct {
	symbolize.Scope
	functions []string // the name of each call in Locals; "" if it is not the application's
	function  func() *function
	facts     memo.Map[question, facts]
}

// site returns nil for code that is not the application's, or that has no variables.
func (r *Reader) site(m *unwind.Module, addr uint64) *site {
	return r.sites.Get(address{m.Binary, addr}, func() *site {
		module := &snapshot.Module{Path: m.Path}
		if known.OwnerOfModule(module) != known.Application {
			return nil
		}
		s := new(site)
		for _, f := range m.Binary.Frames(addr) {
			named := &snapshot.Frame{Module: module, Raw: f.Raw, Function: f.Name, File: path.Clean(f.File)}
			if f.Line == 0 || known.OwnerOf(named) != known.Application {
				f.Name = ""
			}
			s.functions = append(s.functions, f.Name)
		}
		if !slices.ContainsFunc(s.functions, func(name string) bool { return name != "" }) {
			return nil
		}
		if s.Scope = m.Binary.Variables(addr); len(s.Locals) != len(s.functions) {
			return nil
		}
		s.function = func() *function { return r.function(m.Binary, addr) }
		return s
	})
}

// Read returns the variables of a process. Of several calls of one function,
// it reads the innermost, and that of a thread in MPI before any other.
func (r *Reader) Read(p Process) (found []Found) {
	defer func() { _ = recover() }() // the decoders of instructions and DWARF panic on some bad input
	s := &sample{
		Reader: r, executable: p.Executable, later: newLaterMemory(mem.NewReader(p.Memory)),
		index: map[unique.Handle[snapshot.Variable]]int{}, globals: map[global]bool{},
	}
	frames := s.frames(p.Threads)
	// What is nearest to the code comes first, in case there is too much.
	met := map[string]bool{}
	for _, f := range frames {
		for i, name := range f.functions {
			if name != "" && !met[name] {
				met[name] = true
				s.readAll(f, name, f.Locals[i], func(*symbolize.Variable) bool { return true })
			}
		}
	}
	for _, f := range frames {
		s.readAll(f, "", f.Globals, func(v *symbolize.Variable) bool { return v.Used })
	}
	s.followPointers()
	for _, f := range frames {
		s.readAll(f, "", f.Globals, func(v *symbolize.Variable) bool { return !v.Used })
	}
	s.followPointers()
	return s.result()
}

// frames returns the application's frames that have debug information.
func (s *sample) frames(threads []Thread) (frames []*frame) {
	var inMPI, others []Thread
	for _, t := range threads {
		if t.Stack != nil && known.Locate(t.Stack.Frames).InMPI {
			inMPI = append(inMPI, t)
		} else {
			others = append(others, t)
		}
	}
	read := 0
	for _, t := range slices.Concat(inMPI, others) {
		before := len(frames)
		for i := 0; i < len(t.Trace.Frames) && len(frames)-before < maxFrames; i++ {
			if f := s.frame(&t, i); f != nil {
				frames = append(frames, f)
			}
		}
		if len(frames) > before {
			read++
		}
		if read == maxThreads {
			break
		}
	}
	return frames
}
