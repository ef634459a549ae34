package values

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/op"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize"
)

const (
	redZone = 512 // below the stack pointer, where a leaf function may keep its variables
	// maxCallers bounds how far out an argument is traced that its function no longer holds.
	maxCallers = 4
)

// A frame is one activation of a function that has debug information.
type frame struct {
	*unwind.Frame
	*site
	sample *sample
	thread *Thread
	depth  int    // in the thread's trace
	addr   uint64 // in its binary, within the instruction that it is executing
	sp     uint64
	// ofInstant says that its registers come from the stack as it was copied. Else only its globals are read.
	ofInstant bool
}

// frame returns nil if there is nothing to read in it.
func (s *sample) frame(t *Thread, depth int) *frame {
	if depth >= len(t.Trace.Frames) {
		return nil
	}
	f := &frame{Frame: &t.Trace.Frames[depth], sample: s, thread: t, depth: depth}
	if f.Module == nil || f.Signal || f.Guessed {
		return nil
	}
	if f.addr = f.PC - f.Module.Bias; !f.Exact {
		f.addr--
	}
	if f.site = s.site(f.Module, f.addr); f.site == nil {
		return nil
	}
	f.sp, _ = f.Regs.Get(unwind.CPUOf(f.Module.Binary.ELF().Machine).SP)
	f.ofInstant = f.CFA != 0 && f.copied(f.sp, 1) != nil
	return f
}

// A piece is where some bytes of an object are. It has no data if they are nowhere.
type piece struct {
	size       uint64 // 0 for all
	addr       uint64
	data       []byte
	register   int
	inMemory   bool
	inRegister bool
}

// locate finds a variable, and reports whether that took the frame's registers or stack.
func (f *frame) locate(v *symbolize.Variable) (pieces []piece, ofFrame bool) {
	for _, from := range v.Location {
		p := piece{size: from.Size}
		switch from.Kind {
		case symbolize.Constant:
			p.data = from.Bytes
		case symbolize.InRegister:
			p.data, p.register, p.inRegister = f.register(from.Register, max(from.Size, v.Size)), from.Register, true
		case symbolize.InMemory:
			p.addr, p.inMemory = f.run(&from.Program, !v.Tracked, maxCallers)
		case symbolize.Computed:
			if word, ok := f.run(&from.Program, !v.Tracked, maxCallers); ok {
				p.data = binary.LittleEndian.AppendUint64(nil, word)
			}
		}
		ofFrame = ofFrame || from.Kind == symbolize.InRegister || from.Program.UsesBase || len(from.Program.Registers) > 0
		pieces = append(pieces, p)
	}
	return pieces, ofFrame
}

// register returns nil for one that is not known.
func (f *frame) register(n int, objectSize uint64) []byte {
	if !f.ofInstant {
		return nil
	}
	if word, ok := f.Regs.Get(n); ok && n < unwind.NumRegs-1 { // the last is POWER's link register, under another's number
		return binary.LittleEndian.AppendUint64(nil, word)
	}
	return f.Regs.Floats.Get(n, objectSize)
}

// run evaluates a program. Where the variable is untracked, a slot that it loads must have been set.
func (f *frame) run(p *symbolize.Program, untracked bool, callers int) (result uint64, ok bool) {
	defer func() { _ = recover() }() // op panics on a division by zero
	regs := op.DwarfRegisters{StaticBase: f.Module.Bias, ByteOrder: binary.LittleEndian}
	if f.ofInstant {
		regs.CFA = int64(f.CFA)
	}
	for _, n := range p.Registers {
		word, known := f.word(n, callers)
		if !known {
			return 0, false
		}
		regs.AddReg(uint64(n), &op.DwarfRegister{Uint64Val: word})
	}
	if p.UsesBase {
		base, known := f.base()
		if !known {
			return 0, false
		}
		regs.FrameBase = int64(base)
	}
	word, _, err := op.ExecuteStackProgram(regs, p.Code, 8, func(to []byte, addr uint64) (int, error) {
		// What is computed from a frame must be of the frame's own moment.
		got, slot := f.fetch(addr, len(to)), f.factsOf(addr, uint64(len(to)), 0, len(to), untracked)
		mixed := got.late && (p.UsesBase || len(p.Registers) > 0)
		if got.data == nil || mixed || slot.unset || slot.uses.Has(snapshot.MaybeUnset) {
			return 0, io.ErrUnexpectedEOF
		}
		return copy(to, got.data), nil
	})
	return uint64(word), err == nil
}

func (f *frame) word(n, callers int) (uint64, bool) {
	if n >= symbolize.AtEntry {
		return f.atEntry(n-symbolize.AtEntry, callers)
	}
	data := f.register(n, 0)
	return mem.Block(data).Word(0), data != nil
}

// base returns the address that the frame's variables are counted from.
func (f *frame) base() (uint64, bool) {
	if len(f.FrameBase) != 1 || f.FrameBase[0].Program.UsesBase {
		return 0, false
	}
	switch at := &f.FrameBase[0]; at.Kind {
	case symbolize.InMemory:
		return f.run(&at.Program, false, 0)
	case symbolize.InRegister:
		// LLVM names a register that holds it only between the prologue and the epilogue.
		if !f.Exact || f.function().isSetUp(f.addr) {
			return f.word(at.Register, 0)
		}
	}
	return 0, false
}

type passing struct {
	address  // a return address
	register int
	to       address
}

// atEntry returns what a register held when the function was called, by its caller's record of the call.
func (f *frame) atEntry(register, callers int) (uint64, bool) {
	if callers == 0 || f.TailCalls {
		return 0, false
	}
	caller := f.sample.frame(f.thread, f.depth+1)
	if caller == nil || caller.Exact || !caller.ofInstant {
		return 0, false
	}
	key := passing{address{caller.Module.Binary, caller.addr + 1}, register, address{f.Module.Binary, f.addr}}
	program := f.sample.passed.Get(key, key.find)
	if program == nil {
		return 0, false
	}
	return caller.run(program, false, callers-1)
}

// find returns nil unless the call leads straight to the function: one between them would have passed its own arguments.
func (p passing) find() *symbolize.Program {
	callee := p.binary.Callee(p.addr)
	function, _ := p.to.binary.Function(p.to.addr)
	isCold := strings.HasPrefix(function.Name, callee+".cold")
	if callee == "" || !isCold && !slices.Contains(p.to.binary.Names(function.Start), callee) {
		return nil
	}
	if program, ok := p.binary.Passed(p.addr, p.register); ok {
		return &program
	}
	return nil
}

// A fetched is some bytes of memory. It has no data if they cannot be had.
type fetched struct {
	data     []byte
	late     bool // they were read after the thread had run on
	changing bool // two reads of them differed
}

func (f *frame) fetch(addr uint64, size int) fetched {
	if !mem.IsAddress(addr) {
		return fetched{}
	}
	if data := f.copied(addr, size); data != nil {
		return fetched{data: data}
	}
	if f.thread.holds(addr) {
		return fetched{} // the stack may belong to other calls by now
	}
	return f.sample.later.fetch(addr, size)
}

// copied returns bytes as they were when the registers were read, or nil.
func (f *frame) copied(addr uint64, size int) []byte {
	data := make([]byte, size)
	if n, _ := f.thread.Instant.ReadAt(data, int64(addr)); n < size {
		return nil
	}
	return data
}

// holds reports whether an address lies in one of the thread's frames.
func (t *Thread) holds(addr uint64) bool {
	for i := range t.Trace.Frames {
		f := &t.Trace.Frames[i]
		if f.Module == nil || f.Signal { // a handler may run on another stack
			continue
		}
		sp, _ := f.Regs.Get(unwind.CPUOf(f.Module.Binary.ELF().Machine).SP)
		if sp-redZone <= addr && addr < f.CFA+redZone {
			return true
		}
	}
	return false
}

// lasts reports whether the frame is still on the stack: its return address and its caller's frame are as they were.
func (f *frame) lasts() bool {
	const most = 256
	size := uint64(8)
	if outer := f.thread.Trace.Frames[f.depth+1:]; len(outer) > 0 && outer[0].CFA > f.CFA {
		size = min(8+outer[0].CFA-f.CFA, most)
	}
	then := f.copied(f.CFA-8, int(size))
	return then != nil && bytes.Equal(f.sample.later.from.Read(f.CFA-8, len(then)), then)
}
