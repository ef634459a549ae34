package mpi

import (
	"encoding/binary"
	"io"
	"path"
	"slices"
	"strings"

	"hangdump/collect/internal/inspect/mpi/flow"
	"hangdump/collect/internal/inspect/mpi/objects"
	"hangdump/collect/internal/inspect/mpi/signature"
	"hangdump/collect/internal/unwind"
	"hangdump/symbolize/known"
)

// A binding is a way to pass a call's arguments.
type binding uint8

const (
	inC       binding = iota // by value
	inFortran                // by reference
)

// An entry is a proven entry into an MPI function. Only there does a signature
// apply: a wrapper or a tail call may have rearranged everything.
type entry struct {
	*flow.Call
	name    string // in its C spelling
	symbol  string
	binding binding
	frame   int
}

// A call is the MPI call that a thread is in.
type call struct {
	*Thread
	reader    *Reader
	stack     *flow.Stack
	name      string
	kind      known.Kind
	signature signature.Signature
	entries   []entry // outermost first: bindings, profilers, the library
	// posted caches the library's answer.
	posted     []objects.Request
	postedAll  bool
	postedRead bool
}

// findCall returns nil unless the thread is shown to have entered the named call.
func (r *Reader) findCall(t *Thread, name string) *call {
	stack, entries := r.entries(t)
	t.flow = stack
	first := slices.IndexFunc(entries, func(e entry) bool { return e.name == name })
	if first < 0 {
		return nil
	}
	entries = entries[first:]
	// A profiler may put a barrier before a call, and a library may build one call
	// on another. Then the inner call is what the thread waits in. Files, windows and
	// new communicators are the exception: their inner calls use private communicators.
	if inner := entries[len(entries)-1].name; !usesPrivateComms(name) {
		name = inner
	}
	parameters, ok := signature.Of(name)
	if !ok {
		return nil
	}
	c := &call{Thread: t, reader: r, stack: stack, name: name, kind: known.KindOf(name), signature: parameters}
	last := len(entries) - 1
	for entries[last].name != name {
		last--
	}
	first = last
	for first > 0 && entries[first-1].name == name {
		first--
	}
	c.entries = entries[first : last+1]
	c.library = c.openLibrary()
	return c
}

func usesPrivateComms(call string) bool {
	return slices.ContainsFunc([]string{"File_", "Win_", "Comm_", "Intercomm_", "Cart_", "Graph_", "Dist_graph_"},
		func(prefix string) bool { return strings.HasPrefix(call, "MPI_"+prefix) })
}

// entries returns the entries into MPI functions on a stack, outermost first.
func (r *Reader) entries(t *Thread) (stack *flow.Stack, entries []entry) {
	frames := make([]flow.Frame, len(t.Trace.Frames))
	named := make([]bool, len(frames)) // the frames that are worth an analysis
	for i := range frames {
		from := &t.Trace.Frames[i]
		frames[i] = flow.Frame{Exact: from.Exact, CFA: from.CFA, Register: from.Regs.Get}
		f := r.file(from.Module)
		if f == nil || from.Signal {
			continue
		}
		addr := from.PC - from.Module.Bias
		frames[i].Place = flow.Place{File: f.flow, Bias: from.Module.Bias, Addr: addr}
		if !from.Exact {
			if i > 0 && f.callsMPI(addr) {
				named[i-1] = true
			}
			addr--
		}
		frames[i].Entry, named[i] = f.function(addr).Start, f.function(addr).isMPI
	}
	stack = flow.NewStack(frames, t.Memory, func(addr uint64) (flow.Place, bool) {
		m := t.Process.ModuleAt(addr)
		if f := r.file(m); f != nil {
			return flow.Place{File: f.flow, Bias: m.Bias, Addr: addr - m.Bias}, true
		}
		return flow.Place{}, false
	})
	const maxEntries = 16
	for i := len(frames) - 1; i >= 0 && len(entries) < maxEntries; i-- {
		if !named[i] {
			continue
		}
		for _, c := range stack.Calls(i) {
			if e := r.file(t.Process.ModuleAt(c.Entry.Bias + c.Entry.Addr)).entryAt(c.Entry.Addr); e.name != "" {
				e.Call, e.frame = c, i
				entries = append(entries, e)
			}
		}
	}
	return stack, entries
}

// findEntry says which call starts at an address, if its names agree on one.
// Linkers give one address to functions whose code is the same.
func (f *file) findEntry(addr uint64) (found entry) {
	for _, symbol := range f.Names(addr) {
		name, isCall := known.Call(symbol)
		if !isCall || strings.ContainsAny(symbol, ".:") { // a compiler's clone has its own signature
			continue
		}
		e := entry{name: name, symbol: symbol}
		bare := strings.TrimPrefix(strings.TrimPrefix(symbol, "__wrap_"), "P")
		switch lower := strings.ToLower(symbol); {
		case bare == name, bare == name+"_c":
		case strings.HasSuffix(lower, "_cdesc"), !known.IsMPILibrary(f.Path()):
			continue // an application may have an mpi_send of its own
		case strings.HasPrefix(symbol, "internal_") && hasStandardABI(f.Path()):
			continue // it gets MPICH's own handles
		case strings.HasPrefix(symbol, "internal_"): // MPICH's public functions jump here
		default:
			e.binding = inFortran
		}
		if found.name != "" && (found.name != e.name || found.binding != e.binding) {
			return entry{}
		}
		found = e
	}
	return found
}

// openLibrary takes the library that was entered. A thread that has got no further
// than a binding or a profiler gets the only one that its process has loaded.
func (c *call) openLibrary() objects.Library {
	inner := c.entries[len(c.entries)-1].Entry
	modules := []*unwind.Module{c.Process.ModuleAt(inner.Bias + inner.Addr)}
	if isNoMPI(modules[0]) {
		modules = slices.DeleteFunc(c.Process.Modules(), func(m *unwind.Module) bool { return !known.IsMPILibrary(m.Path) || isNoMPI(m) })
	}
	if len(modules) != 1 {
		return nil
	}
	return c.reader.open(c.Thread, modules[0])
}

func hasStandardABI(library string) bool { return strings.Contains(path.Base(library), "_abi") }

func isNoMPI(m *unwind.Module) bool {
	_, ok := m.Binary.Lookup("PMPI_Init")
	return !ok
}

func (r *Reader) open(t *Thread, m *unwind.Module) objects.Library {
	return r.fileOf(m.Binary).build.Open(objects.Process{
		Memory: t.Memory, Bias: m.Bias, Rank: t.Rank, Size: t.Size, StandardABI: hasStandardABI(m.Path),
		UCXSendBits: func(addr uint64) (int, bool) { return r.ucxSendBits(t.Process, addr) },
		ImageAround: func(addr uint64) (objects.Span, []objects.Span) { return r.imageAround(t.Process, addr) },
	})
}

func (r *Reader) ucxSendBits(p *unwind.Process, addr uint64) (int, bool) {
	m := p.ModuleAt(addr)
	if m == nil {
		return 0, false
	}
	return r.fileOf(m.Binary).ucxSendBits()
}

// cpu returns the CPU that the call runs on.
func (c *call) cpu() *unwind.CPU {
	return unwind.CPUOf(c.Trace.Frames[c.entries[0].frame].Module.Binary.ELF().Machine)
}

// hasReturned reports whether the thread has been seen to leave the call, after
// which what its arguments point to may belong to another.
func (c *call) hasReturned() bool {
	for _, e := range c.entries {
		slot, then, found := c.returnSlot(e.frame)
		if !found {
			return true
		}
		if now, ok := read(c.Live, slot, 8); !ok || now != then {
			return true
		}
	}
	return false
}

// returnSlot finds where a frame has saved its return address. That is just below the CFA
// on x86-64, above it on POWER, and anywhere in the frame on arm64, perhaps with a signature.
func (c *call) returnSlot(frame int) (slot, holds uint64, found bool) {
	const aboveCFA, maxFrame, addressBits = 16, 16 << 10, 1<<39 - 1
	if frame+1 >= len(c.Trace.Frames) {
		return 0, 0, false
	}
	f, ret := &c.Trace.Frames[frame], c.Trace.Frames[frame+1].PC
	sp, _ := f.Regs.Get(c.cpu().SP)
	for slot = f.CFA + aboveCFA; slot >= sp && slot+maxFrame > f.CFA && slot > 0; slot -= 8 {
		if holds, ok := read(c.Memory, slot, 8); ok && (holds^ret)&addressBits == 0 {
			return slot, holds, true
		}
	}
	return 0, 0, false
}

func read(memory io.ReaderAt, addr uint64, size int) (uint64, bool) {
	var b [8]byte
	n, _ := memory.ReadAt(b[:size], int64(addr))
	return binary.LittleEndian.Uint64(b[:]), n == size
}
